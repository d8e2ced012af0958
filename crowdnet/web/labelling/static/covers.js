// What stands in place of the picture while there is none.

import { html, plural } from "../shared/dom.js";

export const message = (title, text, ...rest) =>
  html("div", { class: "stack" }, html("h2", {}, title), html("p", { class: "muted" }, text), rest);

export const spinner = () => html("div", { class: "spinner" });

/** It appears late, so that a quick load does not flash. */
export const loading = () =>
  html("div", { class: "stack late", role: "status", "aria-label": "Loading" }, spinner());

export const button = (text, onclick, kind = "") => html("button", { class: kind, onclick }, text);

export function pickingText({ live, wanted, looked, to_look: toLook, next_in: nextIn }) {
  if (!live && !toLook) return "Reading the footage…";
  if (!live) return looked < toLook ? `Looked at ${looked} of ${toLook} frames` : "Finding the heads…";
  const left = `${plural(wanted, "more frame")} to come`;
  return nextIn < -10 ? `${left}. Waiting for the camera…` : `${left}, the next in ${Math.max(1, nextIn)} s`;
}

/** For a folder that has no frame to work on yet. */
export function noFrames(app) {
  const { picking } = app.state;
  if (picking.busy) {
    const text = "Busy ones and quiet ones, far apart in time, and those that the model is unsure of.";
    const bar = picking.to_look > 0 && html("progress", { value: picking.looked, max: picking.to_look });
    return message("Picking frames", text, bar || spinner(), html("p", { class: "muted small" }, pickingText(picking)));
  }
  const again = picking.can_add && button("Try again", () => app.more(), "primary");
  return message("No frames to label", picking.error || "The footage has no usable frames.", again);
}
