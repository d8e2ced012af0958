// Choose the dates for a camera's summary or its CSV.

import { byId } from "../shared/dom.js";

const DAY = 86_400_000;
const [dialog, from, to] = ["history", "from", "to"].map(byId);
let today;

function choose(days) {
  to.value = today;
  from.value = new Date(Date.parse(today) - (days - 1) * DAY).toISOString().slice(0, 10);
  follow();
}

function follow() {
  to.min = from.value;
  const days = to.value === today ? (Date.parse(today) - Date.parse(from.value)) / DAY + 1 : 0;
  for (const preset of byId("presets").children) {
    preset.setAttribute("aria-pressed", Number(preset.dataset.days) === days);
  }
}

/** `day` is today where the cameras are, which may not be today for the browser. */
export function openHistory(name, day) {
  const path = `cameras/${encodeURIComponent(name)}`;
  today = day;
  byId("history-title").textContent = `The history of ${name}`;
  byId("open-summary").formAction = `${path}/summary`;
  byId("open-rows").formAction = `api/${path}/rows.csv`;
  choose(1);
  dialog.showModal();
}

for (const preset of byId("presets").children) {
  preset.addEventListener("click", () => choose(Number(preset.dataset.days)));
}
byId("dates").addEventListener("input", follow);
byId("close-history").addEventListener("click", () => dialog.close());
