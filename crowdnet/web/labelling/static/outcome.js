// What training gained, in plain words and pictures, and the command to count with.

import { html, plural, svg, toast } from "../shared/dom.js";
import { button } from "./covers.js";

const WORST_FRAMES = 3;
const people = (count) => `${count.toFixed(1)} people`;
const card = (title, text, ...rest) =>
  html("section", { class: "card stack" }, html("div", {}, html("h2", {}, title), html("p", { class: "muted" }, text)), rest);

export function outcomeCards(outcome, app) {
  return [verdict(outcome, app), command(outcome), comparison(outcome), chart(outcome), worst(outcome, app)];
}

function verdict({ before, after, frames, kept_start: keptStart }, app) {
  const mean = frames.reduce((sum, frame) => sum + frame.truth, 0) / frames.length;
  const better = !keptStart && before - after >= 0.1;
  const title = better ? `Off by ${people(after)} a frame, down from ${before.toFixed(1)}` : "Training did not lower the error";
  let advice = "";
  if (!better && before <= Math.max(0.3, 0.05 * mean)) advice = "The ready model already counts this view well.";
  else if (!better) advice = "Check the frames below for missed heads, then label more.";
  if (keptStart) advice += " Your model keeps the ready model's weights, with intervals set for this camera.";
  const bar = (name, error, kind) => [
    html("span", {}, name),
    html("progress", { class: kind, value: error, max: Math.max(before, after, 0.1), "aria-hidden": "true" }),
    html("b", {}, people(error)),
  ];
  return html("section", { class: "card stack" },
    html("h1", {}, title),
    advice && html("p", {}, advice),
    html("div", { class: "errors" }, bar("Ready model", before, "before"), bar("Your model", after, "after")),
    html("p", { class: "muted" },
      `This is the average error on your ${plural(frames.length, "frame")}, which hold ${people(mean)} each. `,
      "Every frame was counted by a trial fit that had not seen it. On another day, or in other light, expect more."),
    app.state.picking.can_add && html("div", { class: "row" },
      button("Label ten more", () => app.more()),
      html("span", { class: "muted small" }, "Your model picks them, and proposes their heads.")));
}

function command({ command: text, usage, needs_login: needsLogin, report }) {
  const line = html("pre", { id: "command" }, text);
  const copy = async () => {
    getSelection().selectAllChildren(line);
    await navigator.clipboard?.writeText(text).then(() => toast("Copied."), () => {});
  };
  return card("Count with it", usage,
    html("div", { class: "command" }, line, button("Copy", copy, "primary")),
    needsLogin && html("p", { class: "muted small" }, "The address is shown without its user, password and keys. Put them back."),
    html("p", { class: "muted small" }, "The full report is ", html("code", {}, report), "."));
}

function picture(url, [width, height], points, ...caption) {
  const radius = Math.max(width, height) / Math.max(75, 6 * Math.sqrt(points.length));
  const circles = () => points.map(([cx, cy]) => svg("circle", { cx, cy, r: radius }));
  return html("figure", { class: "stack" },
    svg("svg", { viewBox: `0 0 ${width} ${height}`, role: "img", "aria-label": `A frame with ${plural(points.length, "ring")}` },
      svg("image", { href: url, width, height, preserveAspectRatio: "none" }),
      svg("g", { class: "rim" }, circles()), circles()),
    html("figcaption", { class: "small" }, caption));
}

function comparison({ spares }) {
  const side = (spare, name, { points, count }) =>
    picture(`spares/${spare.id}.jpg`, spare.size, points, html("b", {}, name), `: ${people(count)}`);
  const pairs = spares.map((spare) => [side(spare, "Ready model", spare.before), side(spare, "Your model", spare.after)]);
  return pairs.length > 0 && card("Before and after", "On frames that you did not label.", html("div", { class: "pictures pairs" }, pairs));
}

function chart({ frames }) {
  const [width, height, left, bottom] = [Math.min(840, innerWidth - 66), 220, 36, 10];
  const most = Math.max(4, ...frames.flatMap((frame) => [frame.truth, frame.before, frame.after]));
  const magnitude = 10 ** Math.floor(Math.log10(most / 4));
  const step = [1, 2, 5, 10].map((n) => n * magnitude).find((n) => most / n <= 5);
  const levels = Array.from({ length: Math.ceil(most / step) + 1 }, (_, n) => n * step);
  const y = (count) => height - bottom - ((height - 2 * bottom) * count) / levels.at(-1);
  const slot = (width - left) / frames.length;
  const grid = levels.map((level) => [
    svg("line", { x1: left, x2: width, y1: y(level), y2: y(level) }),
    svg("text", { x: left - 8, y: y(level) + 4, "text-anchor": "end" }, level),
  ]);
  const marks = frames.map(({ title, truth, before, after }, index) => {
    const [x, half] = [left + slot * (index + 0.5), Math.min(12, 0.4 * slot)];
    return svg("g", {},
      svg("title", {}, `${title}: you ${truth}, ready model ${before.toFixed(1)}, your model ${after.toFixed(1)}`),
      svg("line", { x1: x, x2: x, y1: y(Math.min(truth, before, after)), y2: y(Math.max(truth, before, after)) }),
      svg("line", { class: "truth", x1: x - half, x2: x + half, y1: y(truth), y2: y(truth) }),
      svg("circle", { class: "before", cx: x, cy: y(before), r: Math.min(4.5, half) }),
      svg("circle", { class: "after", cx: x, cy: y(after), r: Math.min(4.5, half) }));
  });
  const legend = Object.entries({ truth: "Your count", before: "Ready model", after: "Your model" });
  return card("Frame by frame", "People in each of your frames, in the order of filming. Nearer to the dash is better.",
    svg("svg", { class: "chart", viewBox: `0 0 ${width} ${height}`, role: "img", "aria-label": "Counts of each frame" }, grid, marks),
    html("div", { class: "row legend small" }, legend.map(([kind, name]) => html("span", { class: kind }, name))));
}

function worst({ frames }, app) {
  const error = (frame) => Math.abs(frame.after - frame.truth);
  const wrong = frames.filter((frame) => frame.id && error(frame) >= 0.5).sort((a, b) => error(b) - error(a));
  const pictures = wrong.slice(0, WORST_FRAMES).map((frame) =>
    picture(`frames/${frame.id}/card.jpg`, frame.size, frame.points,
      html("b", {}, `You: ${frame.truth}.`), ` Your model: ${frame.after.toFixed(1)}. `,
      html("a", { href: "#label", onclick: () => app.steps.label.open(frame.id) }, "Check it")));
  const text = "The rings are yours. A large error often means that a head was missed.";
  return pictures.length > 0 && card("Where it was furthest off", text, html("div", { class: "pictures" }, pictures));
}
