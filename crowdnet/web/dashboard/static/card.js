// One camera's card. Only a card that is in view asks for its picture and its curve.

import { fill, html, plural, update } from "../shared/dom.js";
import { curve } from "./curve.js";

const CURVE_EVERY = 20_000;
const TONES = { ok: "good", moved: "warn", offline: "bad", connecting: "", unknown: "" };
const MEANINGS = {
  blind: "The picture shows no scene.",
  frozen: "The camera repeats one picture.",
  damaged: "Part of the picture's data was lost.",
  moved: "This is not the view that the model was trained on.",
};
const GAPS = {
  starting: "In and out are about to be counted.",
  busy: "In and out are a gap: this computer is too busy to follow people.",
  slow: "In and out are a gap: the camera sends under 3 frames a second.",
  "no picture": "In and out are a gap until the picture is usable.",
};

const cardOf = new WeakMap();
const observer = new IntersectionObserver((entries) => {
  for (const entry of entries) cardOf.get(entry.target).setInView(entry.isIntersecting);
}, { rootMargin: "100px" });

const whole = (number) => Math.round(number).toLocaleString("en");

function gauge(people, capacity) {
  if (capacity === undefined || people === null) return null;
  const tone = Math.round(people) > capacity ? "bad" : people > 0.85 * capacity ? "warn" : "";
  return html("progress", { class: tone, max: capacity || 1, value: people, "aria-label": "Share of the capacity" });
}

function figures(camera) {
  const { count, capacity } = camera;
  const range = count === null ? "no count" : `${whole(camera.low)} to ${whole(camera.high)}`;
  const limit = (zone) => (Object.hasOwn(capacity, zone) ? capacity[zone] : undefined);
  const zones = Object.entries(camera.zones).map(([zone, people]) => [
    html("div", { class: "figure zone" },
      html("span", {}, zone),
      html("span", {},
        html("b", {}, people === null ? "–" : whole(people)),
        limit(zone) !== undefined && html("span", { class: "muted" }, ` of ${whole(limit(zone))}`))),
    gauge(people, limit(zone)),
  ]);
  const lines = Object.entries(camera.lines).map(([line, totals]) =>
    html("div", { class: "figure line" },
      html("span", {}, line),
      html("span", { class: "muted" },
        html("b", {}, whole(totals.in_today)), " in, ", html("b", {}, whole(totals.out_today)), " out today")));
  return [
    html("div", { class: "figure now" },
      html("span", {},
        html("b", { class: count === null ? "count none" : "count" }, count === null ? "–" : whole(count)),
        count !== null && (Math.round(count) === 1 ? " person " : " people "),
        html("span", { class: "muted interval", title: "The 90% interval" }, ` ${range}`)),
      capacity.count !== undefined && html("span", { class: "muted" }, `capacity ${whole(capacity.count)}`)),
    gauge(count, capacity.count),
    zones,
    lines,
  ];
}

function notes(camera) {
  const isSlowed = camera.count !== null && !camera.tracking && camera.every >= 1.5;
  const gap = GAPS[camera.gap];
  return [
    camera.problem && camera.problem !== "connecting" && ["bad", camera.problem],
    MEANINGS[camera.status] && ["warn", MEANINGS[camera.status]],
    gap && camera.status !== "offline" && [camera.gap === "starting" ? "" : "warn", gap],
    isSlowed && ["", `Counted every ${plural(Math.round(camera.every), "second")}.`],
  ].filter(Boolean);
}

export class Card {
  constructor(name, openHistory) {
    const path = `cameras/${encodeURIComponent(name)}`;
    this.api = `api/${path}`;
    this.badge = html("span");
    const onload = () => {
      this.image.hidden = !this.pictured;
      if (this.pictured) fill(this.blank);
    };
    const onerror = () => this.showNoPicture("No picture");
    this.image = html("img", { alt: `The current picture of ${name}`, hidden: true, onload, onerror });
    this.blank = html("span", { class: "muted" });
    this.figures = html("div", { class: "figures" });
    this.notes = html("div", { class: "stack notes" });
    this.curve = html("figure", { class: "curve" });
    this.curveAsked = -Infinity;
    this.node = html("article", { class: "card camera", "aria-label": name },
      html("a", { class: "picture", href: `${this.api}/overlay.jpg`, target: "_blank" }, this.image, this.blank),
      html("div", { class: "body" },
        html("div", { class: "figure" }, html("h2", {}, name), this.badge),
        this.figures, this.notes, this.curve,
        html("div", { class: "pair" },
          html("button", { onclick: openHistory }, "Summary and CSV"),
          html("a", { class: "button", href: `${path}/label/` }, "Zones and labels"))));
    cardOf.set(this.node, this);
    observer.observe(this.node);
  }

  close() {
    observer.unobserve(this.node);
  }

  setInView(inView) {
    this.inView = inView;
    if (this.camera) this.show(this.camera, this.site);
  }

  show(camera, site) {
    const isFirst = !this.camera;
    Object.assign(this, { camera, site });
    const status = camera.problem === "connecting" ? "connecting" : camera.status;
    const isOver = camera.alerts.some((alert) => alert.kind === "capacity");
    this.showStatus(status, isOver);
    if (!this.inView && !isFirst) return;
    const { count, low, high, zones, lines, capacity } = camera;
    update(this.figures, [count, low, high, zones, lines, capacity], () => figures(camera));
    this.showNotes(notes(camera));
    if (camera.status === "offline") this.showNoPicture(status === "offline" ? "No picture" : "Connecting");
    else if (this.inView) this.loadPicture();
    if (this.inView) this.loadCurve();
  }

  showLost() {
    if (!this.camera) return;
    const zones = Object.fromEntries(Object.keys(this.camera.zones).map((zone) => [zone, null]));
    const unknown = { ...this.camera, count: null, zones };
    update(this.figures, "lost", () => figures(unknown));
    this.camera = null;
    this.showStatus("unknown", false);
    this.showNotes([]);
    this.showNoPicture("No picture");
  }

  showStatus(status, isOver) {
    update(this.badge, [status, isOver], () => [
      isOver && html("span", { class: "badge bad" }, "over capacity"), " ",
      html("span", { class: `badge status ${TONES[status] ?? "warn"}` }, status),
    ]);
  }

  showNotes(shown) {
    update(this.notes, shown, () =>
      shown.map(([tone, text]) => html("p", { class: tone ? `notice small ${tone}` : "muted small" }, text)));
  }

  showNoPicture(text) {
    this.image.hidden = true;
    this.pictured = null;
    fill(this.blank, text);
  }

  /** One at a time, so that a slow network gets fewer pictures and not a queue of them. */
  loadPicture() {
    if (!this.image.complete || this.pictured === this.camera.time) return;
    this.pictured = this.camera.time;
    const height = Math.min(720, Math.round((this.node.clientWidth * devicePixelRatio * 9) / 16));
    this.image.src = `${this.api}/overlay.jpg?height=${height}&time=${this.pictured}`;
  }

  async loadCurve() {
    const isYoung = !this.today?.minutes.length && this.camera.count !== null;
    if (performance.now() - this.curveAsked < (isYoung ? CURVE_EVERY / 10 : CURVE_EVERY)) return;
    this.curveAsked = performance.now();
    const [capacity, minute] = [this.camera.capacity.count, this.site.minute];
    const answer = await fetch(`${this.api}/today`).catch(() => null);
    if (!answer?.ok) return;
    this.today = await answer.json();
    fill(this.curve, curve(this.today, capacity, minute));
  }
}
