// Today's people. Time with no count is a gap, and never a zero.

import { html, svg } from "../shared/dom.js";

const HEIGHT = 100;
const STEP = 5; // minutes, which are about one pixel

/** The mean of each step, in runs that have no gap. */
function runsOf(minutes) {
  const [runs, steps] = [[], new Map()];
  for (const [minute, people] of minutes) {
    const start = minute - (minute % STEP);
    steps.set(start, [...(steps.get(start) ?? []), people]);
  }
  for (const [start, inside] of steps) {
    const point = [start, inside.reduce((sum, people) => sum + people) / inside.length];
    if (runs.at(-1)?.at(-1)[0] === start - STEP) runs.at(-1).push(point);
    else runs.push([point]);
  }
  return runs;
}

export function curve({ length, minutes }, capacity, now) {
  const most = Math.max(0, ...minutes.map(([, people]) => people));
  const top = 1.1 * Math.max(most, capacity ?? 0, 1);
  const y = (people) => (HEIGHT * (1 - people / top)).toFixed(1);
  const along = (run) => [...run, [run.at(-1)[0] + STEP, run.at(-1)[1]]].map(([x, people]) => `${x},${y(people)}`).join(" ");
  const runs = runsOf(minutes);
  const caption = minutes.length ? `Today: ${Math.round(most)} in the busiest minute` : "Nothing counted today";
  return [
    html("figcaption", { class: "muted small" }, caption),
    svg("svg", { viewBox: `0 0 ${length} ${HEIGHT}`, preserveAspectRatio: "none", role: "img", "aria-label": caption },
      svg("rect", { class: "elapsed", width: now + 1, height: HEIGHT }),
      capacity !== undefined && svg("path", { class: "limit", d: `M0,${y(capacity)}H${length}` }),
      svg("path", { class: "area", d: runs.map((run) => `M${run[0][0]},${HEIGHT} ${along(run)}V${HEIGHT}Z`).join("") }),
      svg("path", { class: "edge", d: runs.map((run) => `M${along(run)}`).join("") })),
    html("div", { class: "hours muted", "aria-hidden": "true" },
      ["00", "06", "12", "18", "24"].map((hour) => html("span", {}, `${hour}:00`))),
  ];
}
