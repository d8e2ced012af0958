// Step 2: draw and name zones, lines and the region, over a map of where heads were seen.

import { byId, fill, html, icon, toast, update } from "../shared/dom.js";
import { request } from "./api.js";
import { loading, message, noFrames } from "./covers.js";
import { contains, dimOutside, headMap, plate, stroke, trace } from "./paint.js";
import { distance, loadImage, nearest, Viewport } from "./viewport.js";

const PALETTE = ["#5ad1ff", "#7cf29c", "#c9a6ff", "#5ff0dc", "#b8e962", "#9db4ff"];
const KINDS = ["zone", "line", "region"]; // in the order of the files
const HINTS = {
  zone: "Click each corner of the zone, then the first one again.",
  region: "Click each corner of the part to be counted, then the first one again. The model that you train ignores the rest.",
  line: "Click both ends of the line. Put it where heads pass, not feet.",
  selected: "Drag a corner or the whole shape. Drag a small dot to add a corner, and click a corner to remove it.",
  selectedLine: "Drag an end or the whole line. People who follow the arrow count as “in”.",
  none: "The glow shows where heads were seen. Choose what to draw, or click a shape to change it.",
};

const middle = (points) => [0, 1].map((axis) => points.reduce((sum, p) => sum + p[axis], 0) / points.length);
const midpoints = (corners) => corners.map((corner, n) => middle([corner, corners[(n + 1) % corners.length]]));
const same = (a, b) => a && b && a.name === b.name && (a.kind === "region") === (b.kind === "region");

/** The point `gap` inside a line's first segment. If that runs down, inside is to the right. */
function beside([a, b], gap) {
  const [step, [x, y]] = [gap / (distance(a, b) || 1), middle([a, b])];
  return [x + (b[1] - a[1]) * step, y - (b[0] - a[0]) * step];
}

function distanceToLine(points, point) {
  return Math.min(...points.slice(1).map((b, index) => {
    const a = points[index];
    const along = [0, 1].reduce((sum, axis) => sum + (point[axis] - a[axis]) * (b[axis] - a[axis]), 0);
    const share = Math.min(1, Math.max(0, along / distance(a, b) ** 2));
    return distance(point, a.map((value, axis) => value + share * (b[axis] - value)));
  }));
}

export class ZonesStep {
  #selected = null;
  #sketch = null;
  #pointer = null;
  #heads = [];
  #map = null;
  #mapHidden = false;
  #failed = false;
  #done = [];
  #undone = [];

  constructor(app) {
    this.app = app;
    this.view = new Viewport(byId("zones-canvas"), this);
    this.#sketch = app.memory.all("sketch")[0] ?? null;
    this.keys = {
      Enter: "sketch-finish", Escape: "sketch-cancel", h: "glow", undo: "zones-undo", redo: "zones-redo",
      Delete: "shape-delete", Backspace: "shape-delete",
    };
    const actions = {
      "sketch-finish": () => this.#finish(),
      "sketch-cancel": () => this.#setSketch(null),
      "zones-undo": () => this.#undo(),
      "zones-redo": () => this.#done.push(this.#apply(...this.#undone.pop())),
      glow: () => (this.#mapHidden = !this.#mapHidden),
    };
    for (const [id, action] of Object.entries(actions)) {
      byId(id).addEventListener("click", () => (action(), this.render()));
    }
    for (const button of this.#kindButtons) {
      const { kind } = button.dataset;
      button.addEventListener("click", () => this.#setSketch(this.#sketch?.kind === kind ? null : { kind, points: [] }));
    }
    addEventListener("pagehide", () => document.activeElement.dispatchEvent(new Event("change")));
  }

  get #kindButtons() {
    return document.querySelectorAll("[data-kind]");
  }

  get #shapes() {
    return this.app.state.drawing.shapes;
  }

  get #chosen() {
    return this.#shapes.find((shape) => same(shape, this.#selected));
  }

  async refresh() {
    const { drawing, revision } = this.app.state;
    if (!drawing.frame || revision === this.revision) return;
    this.revision = revision;
    try {
      const [{ heads }, image] = await Promise.all([request("api/heads"), loadImage(`frames/${drawing.frame}/full.jpg`)]);
      [this.#heads, this.#map, this.#failed] = [heads, headMap(heads, drawing.size), false];
      if (image.src !== this.view.image?.src) this.view.show(image, drawing.size);
    } catch {
      [this.revision, this.#failed] = [null, true];
    }
    this.render();
  }

  // Edits

  /** Put one shape in the place of another; either may be null. Returns the edit that undoes it. */
  #apply(old, shape) {
    const [shapes, reverse] = [this.#shapes, [shape, old]];
    const index = shapes.findIndex((other) => same(other, old));
    shapes.splice(index < 0 ? shapes.length : index, index < 0 ? 0 : 1, ...(shape ? [shape] : []));
    shapes.sort((a, b) => KINDS.indexOf(a.kind) - KINDS.indexOf(b.kind));
    this.#selected = shape;
    this.app.outbox.send("api/shapes", { old, new: shape }).then(
      (answer) => {
        if (answer.mended) toast("Its edges crossed, so it was untangled.");
        if (this.#selected === shape) this.#selected = answer.shape ?? shape;
        reverse[0] = answer.shape ?? shape;
      },
      (refusal) => {
        toast(refusal.message, "bad");
        this.#done = this.#done.filter((edit) => edit !== reverse);
        this.#selected = old;
      },
    );
    return reverse;
  }

  #edit(old, shape) {
    this.#done.push(this.#apply(old, shape));
    this.#undone = [];
    this.app.render();
  }

  #undo() {
    const sketch = this.#sketch;
    if (sketch?.points.length) this.#setSketch({ ...sketch, points: sketch.points.slice(0, -1) });
    else this.#undone.push(this.#apply(...this.#done.pop()));
  }

  #setSketch(sketch) {
    [this.#sketch, this.#selected] = [sketch, null];
    this.app.memory.set("sketch", sketch);
    this.render();
  }

  #finish() {
    const { kind, points } = this.#sketch;
    const names = this.#shapes.map((shape) => shape.name);
    let number = 1;
    while (names.includes(`${kind}_${number}`)) number += 1;
    this.#setSketch(null);
    this.#edit(null, { kind, name: `${kind}_${number}`, points });
    if (kind !== "region") byId("shapes").querySelector(".selected input").select();
  }

  // The viewport's tool

  #shapeAt(point, reach) {
    const hit = ({ kind, points }) => (kind === "line" ? distanceToLine(points, point) < reach : contains(points, point));
    const hits = this.#shapes.filter(hit).reverse();
    return ["line", "zone", "region"].flatMap((kind) => hits.filter((shape) => shape.kind === kind))[0];
  }

  tap(point, reach) {
    if (this.#sketch) return this.#extendSketch(this.view.inside(point), reach);
    const shape = this.#chosen;
    const corner = shape ? nearest(shape.points, point, reach) : -1;
    if (corner < 0) this.#selected = this.#shapeAt(point, reach);
    else if (shape.points.length > 3) this.#edit(shape, { ...shape, points: shape.points.toSpliced(corner, 1) });
    this.render();
  }

  #extendSketch(point, reach) {
    const { kind, points } = this.#sketch;
    // The last corner again is the second half of a double click.
    if (points.length && nearest([points[0], points.at(-1)], point, reach) >= 0) {
      if (points.length > 2) this.#finish();
      return;
    }
    this.#setSketch({ kind, points: [...points, point] });
    if (kind === "line" && points.length) this.#finish();
  }

  grab(start, reach) {
    const shape = !this.#sketch && this.#chosen;
    if (!shape) return null;
    const { points, kind } = shape;
    const corner = nearest(points, start, reach);
    const edge = kind === "line" ? -1 : nearest(midpoints(points), start, reach);
    let moved = (to) => this.#shifted(points, start, to);
    if (corner >= 0) moved = (to) => points.with(corner, this.view.inside(to));
    else if (edge >= 0) moved = (to) => points.toSpliced(edge + 1, 0, this.view.inside(to));
    else if (this.#shapeAt(start, reach) !== shape) return null;
    const cancel = () => (this.dragged = null);
    return {
      move: (to) => (this.dragged = { ...shape, points: moved(to) }),
      drop: () => (this.#edit(shape, this.dragged), cancel()),
      cancel,
    };
  }

  /** All the points moved alike, as far as the picture's edges allow. */
  #shifted(points, from, to) {
    const shift = [0, 1].map((axis) => {
      const values = points.map((point) => point[axis]);
      return Math.min(Math.max(to[axis] - from[axis], -Math.min(...values)), this.view.size[axis] - Math.max(...values));
    });
    return points.map(([x, y]) => this.view.inside([x + shift[0], y + shift[1]]));
  }

  hover(point, reach) {
    this.#pointer = point;
    if (this.#sketch) return this.view.redraw(), "crosshair";
    if (!point) return "default";
    const shape = this.#shapeAt(point, reach);
    if (this.#chosen && nearest(this.#chosen.points, point, reach) >= 0) return "grab";
    return shape ? (shape === this.#chosen ? "move" : "pointer") : "default";
  }

  #colour(shape, index) {
    return shape.kind === "region" ? "#ffffff" : PALETTE[index % PALETTE.length];
  }

  paint(context) {
    const { view } = this;
    const shapes = this.#shapes.map((shape) => (same(shape, this.dragged) ? this.dragged : shape));
    if (this.#map && !this.#mapHidden) {
      // On a grey picture, no colour of the scene can be taken for the glow.
      Object.assign(context, { globalCompositeOperation: "saturation", fillStyle: "#000" });
      context.fillRect(...view.origin, ...view.size.map((side) => side * view.scale));
      context.globalCompositeOperation = "source-over";
      view.cover(this.#map);
    }
    dimOutside(view, shapes.filter((shape) => shape.kind === "region").map((shape) => shape.points));
    shapes.forEach((shape, index) => this.#paintShape(context, shape, this.#colour(shape, index)));
    if (!this.#sketch) return;
    const colour = this.#colour(this.#sketch, shapes.length);
    const corners = this.#sketch.points.map((point) => view.toScreen(point));
    trace(context, this.#pointer ? [...corners, view.toScreen(view.inside(this.#pointer))] : corners);
    stroke(context, colour, 2);
    this.#paintHandles(context, corners, colour, 5);
  }

  #paintShape(context, shape, colour) {
    const corners = shape.points.map((point) => this.view.toScreen(point));
    const selected = same(shape, this.#selected);
    trace(context, corners, shape.kind !== "line");
    context.fillStyle = `${colour}${selected ? "38" : "20"}`;
    if (shape.kind === "zone") context.fill();
    context.setLineDash(shape.kind === "region" ? [8, 7] : []);
    stroke(context, colour, selected ? 3 : 2);
    context.setLineDash([]);
    if (shape.kind === "zone") plate(context, shape.name, middle(corners), colour);
    if (shape.kind === "line") {
      const shaft = [middle(corners.slice(0, 2)), beside(corners, 34)];
      const neck = [beside(corners, 16), shaft[1]];
      trace(context, [...shaft, beside(neck, 7), shaft[1], beside(neck, -7)]);
      stroke(context, colour, 2.5);
      plate(context, shape.name, corners[0].map((value, axis) => 0.8 * value + 0.2 * corners[1][axis]), colour);
    }
    if (!selected) return;
    if (shape.kind !== "line") this.#paintHandles(context, midpoints(corners), colour, 3);
    this.#paintHandles(context, corners, "#ffffff", 6);
  }

  #paintHandles(context, points, colour, radius) {
    for (const point of points) {
      context.beginPath();
      context.arc(...point, radius, 0, 2 * Math.PI);
      stroke(context, colour, 1);
      context.fillStyle = colour;
      context.fill();
    }
  }

  // The page

  render() {
    const [{ drawing, picking }, sketch, chosen] = [this.app.state, this.#sketch, this.#chosen];
    for (const button of this.#kindButtons) {
      button.ariaPressed = button.dataset.kind === sketch?.kind;
      button.disabled = !this.view.image || Boolean(drawing.problem);
    }
    const selection = chosen ? (chosen.kind === "line" ? "selectedLine" : "selected") : "none";
    fill(byId("zones-hint"), drawing.frame && HINTS[sketch?.kind ?? selection]);
    Object.assign(byId("shapes-problem"), { hidden: !drawing.problem, textContent: drawing.problem });
    Object.assign(byId("sketch-finish"), { hidden: !sketch || sketch.kind === "line", disabled: !(sketch?.points.length > 2) });
    Object.assign(byId("sketch-cancel"), { hidden: !sketch, disabled: !sketch });
    byId("to-train").hidden = Boolean(sketch);
    byId("zones-undo").disabled = !this.#done.length && !sketch?.points.length;
    byId("zones-redo").disabled = !this.#undone.length;
    byId("glow").ariaPressed = this.#mapHidden;
    update(byId("zones-cover"), [!drawing.frame && picking, !this.view.image, this.#failed], () => {
      if (!drawing.frame) return noFrames(this.app);
      return !this.view.image && (this.#failed ? message("The picture cannot be shown", "It is tried again.") : loading());
    });
    this.#renderList();
    this.view.redraw();
  }

  /** Rows are kept and brought up to date, so that a name that is being typed stays as it is. */
  #renderList() {
    const list = byId("shapes");
    update(list, this.#shapes.map((shape) => shape.kind), () => this.#shapes.map((shape, index) => this.#row(shape.kind, index)));
    this.#shapes.forEach((shape, index) => {
      const [row, selected] = [list.children[index], same(shape, this.#selected)];
      const input = row.querySelector("input");
      row.classList.toggle("selected", Boolean(selected));
      row.style.setProperty("--colour", this.#colour(shape, index));
      row.querySelector(".delete").id = selected ? "shape-delete" : "";
      if (input !== document.activeElement || input.value === input.defaultValue) input.value = shape.name;
      input.defaultValue = shape.name;
      const [note, tone] = this.#note(shape);
      Object.assign(row.lastChild, { textContent: note, className: tone });
    });
  }

  #row(kind, index) {
    const shape = () => this.#shapes[index];
    const rename = ({ target }) => {
      const name = target.value.trim();
      if (name && name !== shape().name) this.#edit(shape(), { ...shape(), name });
    };
    const flip = () => this.#edit(shape(), { ...shape(), points: shape().points.toReversed() });
    const tool = (name, title, onclick) => html("button", { class: `quiet square ${name}`, title, "aria-label": title, onclick }, icon(name));
    const select = () => {
      if (!this.#sketch) this.#selected = shape();
      this.render();
    };
    return html("li", { onfocusin: select, onpointerdown: select },
      icon(kind),
      html("input", {
        "aria-label": `Name of the ${kind}`, maxlength: 80, spellcheck: "false", onchange: rename,
        onkeydown: ({ key }) => key === "Enter" && this.view.canvas.focus(),
      }),
      html("div", { class: "row" },
        kind === "line" && tool("flip", "Swap in and out", flip),
        tool("delete", "Delete", () => this.#edit(shape(), null))),
      html("p"));
  }

  /** What a shape holds. One with no heads was most likely drawn on the floor. */
  #note({ kind, points }) {
    const { size } = this.app.state.drawing;
    const heads = this.#heads.map(([x, y]) => [x * size[0], y * size[1]]);
    const isLine = kind === "line";
    const near = heads.filter((head) => (isLine ? distanceToLine(points, head) < Math.min(...size) / 12 : contains(points, head)));
    if (heads.length && !near.length) return ["No heads were seen here. Is it drawn at the feet?", "warn"];
    if (isLine) return ["The arrow points in.", ""];
    if (!heads.length) return ["No heads were seen yet.", ""];
    return [`Holds ${Math.max(1, Math.round((100 * near.length) / heads.length))}% of the heads seen.`, ""];
  }
}
