// Step 1: correct the model's points, frame by frame.

import { byId, fill, html, icon, plural, toast, update } from "../shared/dom.js";
import { request } from "./api.js";
import { button, loading, message, noFrames, pickingText, spinner } from "./covers.js";
import { COLOURS, contains, dimOutside, rings, stroke, trace } from "./paint.js";
import { distance, loadImage, nearest, Viewport } from "./viewport.js";

const BADGES = {
  new: ["Proposed by the model", ""],
  draft: ["Not confirmed", "warn"],
  changed: ["Changes not confirmed", "warn"],
  confirmed: ["Confirmed", "good"],
  skipped: ["Skipped", ""],
};
/** The decision that puts a frame back into the state that it had. */
const RESTORES = { new: "reopen", draft: "reopen", confirmed: "confirm", skipped: "skip" };

export const isOpen = (frame) => ["new", "draft", "changed"].includes(frame.state);

function without(points, others) {
  const gone = new Set(others.map(String));
  return points.filter((point) => !gone.has(String(point)));
}

export class LabelStep {
  /** The frame that is wanted, and that frame with its points once it has loaded. */
  id = null;
  frame = null;
  #failure = "";
  #finished = false;
  #peeking = false;
  #hovered = -1;
  #done = [];
  #undone = [];
  #thumbnails = new Map();

  constructor(app) {
    this.app = app;
    this.view = new Viewport(byId("label-canvas"), this);
    this.keys = {
      ArrowLeft: "previous", a: "previous", ArrowRight: "next", d: "next",
      Enter: "confirm", n: "nobody", s: "skip", h: "peek", undo: "undo", redo: "redo",
    };
    const actions = {
      previous: () => this.#step(-1),
      next: () => this.#step(1),
      confirm: () => this.#decide("confirm"),
      nobody: () => this.#decide("confirm", this.frame.points),
      skip: () => this.#decide("skip"),
      undo: () => this.#retrace(this.#done, this.#undone),
      redo: () => this.#retrace(this.#undone, this.#done),
      peek: () => (this.#peeking = !this.#peeking),
    };
    for (const [id, action] of Object.entries(actions)) {
      byId(id).addEventListener("click", () => (action(), this.render()));
    }
  }

  get #frames() {
    return this.app.state.frames;
  }

  get #index() {
    return this.#frames.findIndex((frame) => frame.id === this.id);
  }

  /** Called with each new state of the server, which another tab may have changed. */
  refresh() {
    const next = this.#frames.find(isOpen);
    // Earlier labels come in first, and the work begins with the frames that follow them.
    if (this.#index < 0 && (next || (this.#frames.length && !this.app.state.picking.busy))) {
      const last = this.#frames.find((frame) => frame.id === this.app.memory.all("frame")[0]);
      this.open((last && isOpen(last) ? last : (next ?? this.#frames[0])).id);
    } else if (this.#finished && next) this.open(next.id);
    else if (this.#failure) this.open(this.id);
    else if (this.frame && this.frame.revision !== this.#frames[this.#index].revision) this.#reload();
  }

  /** Go to the next frame that needs work, as soon as there is one. */
  awaitFrames() {
    this.#finished = !this.#frames.some(isOpen);
  }

  async open(id) {
    const opening = (this.opening = Symbol());
    [this.id, this.frame, this.#finished, this.#hovered] = [id, null, false, -1];
    this.app.memory.set("frame", id);
    this.render();
    this.#thumbnails.get(id)?.scrollIntoView({ block: "nearest", inline: "nearest" });
    try {
      await this.app.outbox.drained(); // the proposals learn from the edits before
      const [frame, image] = await Promise.all([request(`api/frames/${id}`), loadImage(`frames/${id}/full.jpg`)]);
      if (opening !== this.opening) return;
      [this.frame, this.#failure] = [frame, ""];
      this.view.show(image, frame.size);
      const following = this.#frames[this.#index + 1];
      if (following) loadImage(`frames/${following.id}/full.jpg`).catch(() => {});
    } catch (error) {
      if (opening !== this.opening) return;
      this.#failure = error.name === "EncodingError" ? "Its image is missing or damaged." : error.message;
    }
    this.render();
  }

  async #reload() {
    const { frame, app: { outbox } } = this;
    const sent = outbox.sent;
    const fresh = await request(`api/frames/${frame.id}`).catch(() => null);
    if (!fresh || frame !== this.frame || outbox.busy || outbox.sent !== sent || this.view.busy) return;
    this.frame = fresh;
    this.render();
  }

  #step(by) {
    const frame = this.#frames[this.#index + by];
    if (frame) this.open(frame.id);
  }

  // Edits

  #apply({ removed = [], added = [], decision = null }) {
    const { frame } = this;
    const before = { id: frame.id, removed: added, added: removed, decision: decision && RESTORES[frame.state] };
    const shown = frame.proposed || decision === "confirm" ? frame.points : null;
    this.app.outbox.send(`api/frames/${frame.id}`, { shown, removed, added, decision }).then(
      (answer) => this.#answered(frame, answer),
      (refusal) => toast(refusal.message, "bad"),
    );
    frame.points = [...without(frame.points, [...removed, ...added]), ...added];
    frame.proposed &&= !removed.length && !added.length && decision !== "confirm";
    const labelled = ["confirmed", "changed"].includes(frame.state) && !decision;
    frame.state = { confirm: "confirmed", skip: "skipped" }[decision] ?? (labelled ? "changed" : "draft");
    Object.assign(this.#frames[this.#index], { state: frame.state, people: frame.points.length });
    this.#hovered = -1;
    this.app.render();
    return before;
  }

  #answered(frame, { conflict, phantom_in: others }) {
    if (others) toast(`The same thing is in ${plural(others, "other frame")}, and is removed there too.`);
    if (!conflict) return;
    toast("Another tab has changed this frame. Check it, and confirm it again.", "warn");
    this.open(frame.id);
  }

  #edit(change) {
    this.#done.push(this.#apply(change));
    this.#undone = [];
    this.render();
  }

  async #retrace(from, to) {
    const change = from.at(-1);
    if (change.id !== this.id || !this.frame) await this.open(change.id);
    if (this.frame?.id !== change.id || from.at(-1) !== change) return;
    this.#finished = false;
    to.push(this.#apply(from.pop()));
    this.render();
  }

  #decide(decision, removed = []) {
    const remedy = { confirmed: "Undo brings it back.", changed: "Confirm it to bring it back." }[this.frame.state];
    if (remedy && decision === "skip") toast(`That frame is no longer a label. ${remedy}`);
    this.#edit({ decision, removed });
    const index = this.#index;
    const next = [...this.#frames.slice(index + 1), ...this.#frames.slice(0, index)].find(isOpen);
    if (next) this.open(next.id);
    else this.#finished = true;
  }

  // The viewport's tool

  /** Rings shrink where they would hide a crowd, and grow again with the zoom. */
  get #radius() {
    const [width, height] = this.view.size;
    const room = Math.sqrt((width * height) / (this.frame.points.length + 1)) * this.view.scale;
    return Math.round(Math.min(8, Math.max(3, room / 6)));
  }

  #under(point, reach, event) {
    if (!this.frame || !point || event.shiftKey || this.#peeking) return -1;
    return nearest(this.frame.points, point, reach * Math.max(0.6, this.#radius / 8));
  }

  tap(point, reach, event) {
    if (!this.frame) return;
    const [index, spot] = [this.#under(point, reach, event), this.view.inside(point)];
    if (this.#peeking) this.#peeking = false;
    else if (index >= 0) this.#edit({ removed: [this.frame.points[index]] });
    else if (distance(spot, point) < reach && nearest(this.frame.points, spot, 0) < 0) this.#edit({ added: [spot] });
    this.render();
  }

  grab(point, reach, event) {
    const index = this.#under(point, reach, event);
    if (index < 0) return null;
    const { points } = this.frame;
    const from = points[index];
    const cancel = () => (points[index] = from);
    const drop = () => {
      const to = points[index];
      cancel();
      if (this.frame?.points === points && nearest(points, to, 0) < 0) this.#edit({ removed: [from], added: [to] });
    };
    this.#hovered = -1;
    return { move: (to) => (points[index] = this.view.inside(to)), drop, cancel };
  }

  hover(point, reach, event) {
    const index = this.#under(point, reach, event);
    if (index !== this.#hovered) this.view.redraw();
    this.#hovered = index;
    return index < 0 ? "crosshair" : "pointer";
  }

  /** The region's polygons, in this frame's pixels. */
  get #region() {
    const { shapes, size } = this.app.state.drawing;
    const scaled = (corner) => corner.map((value, axis) => (value * this.frame.size[axis]) / size[axis]);
    return shapes.filter((shape) => shape.kind === "region").map((shape) => shape.points.map(scaled));
  }

  paint(context) {
    const { frame, view } = this;
    if (!frame || this.#peeking) return;
    dimOutside(view, this.#region);
    for (const phantom of frame.phantoms) {
      if (nearest(frame.points, phantom, 8 / view.scale) >= 0) continue;
      const [x, y] = view.toScreen(phantom);
      trace(context, [[x - 4, y - 4], [x + 4, y + 4], [x, y], [x - 4, y + 4], [x + 4, y - 4]]);
      stroke(context, COLOURS.faint, 1.5);
    }
    const colour = { confirmed: COLOURS.confirmed, skipped: COLOURS.faint }[frame.state] ?? COLOURS.proposed;
    const hovered = frame.points[this.#hovered];
    rings(view, frame.points.filter((point) => point !== hovered), colour, this.#radius);
    if (hovered) rings(view, [hovered], COLOURS.doomed, this.#radius + 2);
  }

  // The page

  render() {
    const { frame, app } = this;
    const [index, listed] = [this.#index, this.#frames[this.#index]];
    const [text, tone] = BADGES[listed?.state] ?? [];
    fill(byId("frame-title"), listed?.title);
    fill(byId("frame-state"), listed && html("span", { class: `badge ${tone}` }, text));
    fill(byId("frame-hint"), frame && this.#hint());
    fill(byId("people"), frame && this.#tally());
    fill(byId("confirm").firstChild, frame?.state === "changed" || frame?.problem ? "Replace label" : "Confirm");
    const enabled = {
      previous: index > 0, next: index < this.#frames.length - 1,
      confirm: frame && !this.#finished, nobody: frame && !this.#finished, skip: frame && !this.#finished,
      undo: this.#done.length, redo: this.#undone.length,
    };
    for (const [id, value] of Object.entries(enabled)) byId(id).disabled = !value;
    byId("peek").ariaPressed = this.#peeking;
    const waiting = (!listed || this.#finished) && [app.state.picking, app.confirmed];
    update(byId("label-cover"), [waiting, !frame, this.#failure], () => this.#cover());
    this.#renderStrip();
    this.view.redraw();
  }

  #hint() {
    const { problem, counted, phantoms, state } = this.frame;
    if (problem) return `Its label file cannot be used: ${problem}`;
    if (counted !== null) return `Your table gives ${plural(counted, "person", "people")}. Confirm the heads to train on this frame.`;
    if (state === "changed") return "Training uses the earlier label until you replace it.";
    const click = matchMedia("(pointer: coarse)").matches ? "Tap" : "Click";
    const marks = phantoms.length ? " A × marks what you removed before." : "";
    return `${click} a head to add it, or a ring to remove it. Drag to move.${marks}`;
  }

  #tally() {
    const [{ points }, region] = [this.frame, this.#region];
    const counted = region.length ? points.filter((p) => region.some((corners) => contains(corners, p))) : points;
    const noun = counted.length === 1 ? " person" : " people";
    return [html("b", {}, counted.length.toLocaleString("en")), noun, region.length > 0 && " in the region"];
  }

  #cover() {
    const { app } = this;
    if (this.#index < 0) return app.state.picking.busy || !this.#frames.length ? noFrames(app) : loading();
    if (this.#failure) return message("This frame cannot be shown", this.#failure);
    if (!this.#finished) return !this.frame && loading();
    const { picking } = app.state;
    const confirmed = `You have confirmed ${plural(app.confirmed, "frame")}.`;
    const link = (text, href, kind = "") => html("a", { class: `button ${kind}`, href }, text);
    const actions = html("div", { class: "row" },
      button("Look again", () => this.open(this.id), "quiet"),
      link("Draw zones", "#zones"),
      link("Train", "#train", "primary"));
    const card = picking.busy
      ? message("More frames are coming", `${confirmed} ${pickingText(picking)}`, spinner(), actions)
      : message("Every frame is done", `${confirmed} Zones and lines are optional.`, actions);
    card.classList.add("card", "over");
    return card;
  }

  #renderStrip() {
    const buttons = this.#frames.map((frame, index) => this.#thumbnail(frame, index));
    update(byId("frames"), this.#frames.map((frame) => frame.id), () => buttons.map((node) => html("li", {}, node)));
    const { picking } = this.app.state;
    update(byId("strip-end"), [picking, buttons.length > 0], () => buttons.length > 0 && [
      picking.busy && [spinner(), html("p", { class: "muted small" }, pickingText(picking))],
      picking.error && html("p", { class: "notice warn small" }, picking.error),
      picking.can_add && !picking.busy && button("Label ten more", () => this.app.more()),
    ]);
  }

  #thumbnail({ id, title, state, people }, index) {
    if (!this.#thumbnails.has(id)) {
      const image = html("img", { src: `frames/${id}/thumbnail.jpg`, alt: "", loading: "lazy" });
      this.#thumbnails.set(id, html("button", { onclick: () => this.open(id) }, image, html("span")));
    }
    const node = this.#thumbnails.get(id);
    const [text, tone] = BADGES[state];
    const badge = { confirmed: [icon("check"), people], skipped: "skipped", new: null }[state];
    Object.assign(node, { className: state, title, ariaLabel: `Frame ${index + 1}, ${title}: ${text}` });
    node.ariaCurrent = id === this.id ? "true" : null;
    update(node.lastChild, [state, people, index], () => [
      html("span", { class: "number" }, index + 1),
      state !== "new" && html("span", { class: `badge ${tone}` }, badge ?? "edited"),
    ]);
    return node;
  }
}
