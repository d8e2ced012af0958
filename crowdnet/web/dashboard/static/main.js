// Ask for the site's state every second, and show it.

import { byId, html, plural, update } from "../shared/dom.js";
import { Card } from "./card.js";
import { openHistory } from "./history.js";

const POLL = 1000;
const PATIENCE = 8000;
const FEW_CAMERAS = 8;
const MOST_FIRING = 5;
const MOST_CLEARED = 20;

const cards = new Map();
let site, today;

function when(clock) {
  const [day, time] = [clock.slice(0, 10), clock.slice(11, 16)];
  return day === site.today ? time : `${day} ${time}`;
}

function showNotices(notices) {
  update(byId("notices"), notices, () =>
    notices.map(([tone, text]) => html("p", { class: `notice ${tone}` }, text)));
}

function showAlerts() {
  // An alert about the history concerns every camera, so it is never folded away.
  const firing = site.alerts.filter((alert) => !alert.cleared).sort((a, b) => !!a.camera - !!b.camera);
  const cleared = site.alerts.filter((alert) => alert.cleared).slice(0, MOST_CLEARED);
  const line = (alert) =>
    html("p", { class: "notice bad alert" },
      html("b", {}, alert.text), html("span", { class: "muted small" }, `since ${when(alert.fired)}`));
  const isOpen = byId("firing").querySelector("details")?.open;
  update(byId("firing"), [firing, site.today], () => [
    firing.slice(0, MOST_FIRING).map(line),
    firing.length > MOST_FIRING &&
      html("details", { open: isOpen },
        html("summary", {}, plural(firing.length - MOST_FIRING, "more alert")),
        html("div", { class: "stack" }, firing.slice(MOST_FIRING).map(line))),
  ]);
  byId("past").hidden = !cleared.length;
  update(byId("cleared"), [cleared, site.today], () =>
    cleared.map((alert) =>
      html("li", { class: "alert" }, alert.text.replace(/^Cleared: /, ""),
        html("span", { class: "muted small" }, `${when(alert.fired)} to ${when(alert.cleared)}`))));
  document.title = `${firing.length ? `(${firing.length}) ` : ""}crowdnet`;
}

function showCameras() {
  const names = site.cameras.map((camera) => camera.name);
  update(byId("cameras"), names, () => {
    cards.forEach((card) => card.close());
    cards.clear();
    for (const name of names) cards.set(name, new Card(name, () => openHistory(name, today)));
    return [...cards.values()].map((card) => card.node);
  });
  const sought = byId("filter").value.trim().toLowerCase();
  for (const camera of site.cameras) {
    const card = cards.get(camera.name);
    card.node.hidden = !camera.name.toLowerCase().includes(sought) && camera.status !== sought;
    card.show(camera, site);
  }
  byId("filter").hidden = names.length <= FEW_CAMERAS;
  byId("none").hidden = [...cards.values()].some((card) => !card.node.hidden);
  const counting = site.cameras.filter((camera) => camera.count !== null).length;
  const firing = site.alerts.filter((alert) => !alert.cleared).length;
  const alerts = firing ? `, ${plural(firing, "alert")}` : "";
  byId("tally").textContent = `${counting} of ${names.length} counting${alerts}`;
}

function show() {
  today = site.today;
  const busy = `This computer is busy, so occupancy is counted every ${site.slowed_to} seconds, for all cameras alike.`;
  byId("site").textContent = site.name;
  showNotices([site.slowed_to && busy, ...site.problems].filter(Boolean).map((text) => ["warn", text]));
  showAlerts();
  showCameras();
}

/** The numbers on the page are no longer true, so they go. */
function showLost() {
  showNotices([["bad", "crowdnet does not answer. This page keeps trying."]]);
  byId("tally").textContent = "No answer";
  cards.forEach((card) => card.showLost());
}

async function poll() {
  const started = performance.now();
  if (!document.hidden) {
    let fresh;
    try {
      const answer = await fetch("api/site", { signal: AbortSignal.timeout(PATIENCE) });
      if (answer.status === 401) return location.reload();
      if (answer.ok) fresh = await answer.json();
    } catch {
      // It is shown below, like any other answer that is of no use.
    }
    byId("loading").hidden = true;
    site = fresh;
    if (site) show();
    else showLost();
  }
  setTimeout(poll, Math.max(POLL / 4, POLL - (performance.now() - started)));
}

byId("filter").addEventListener("input", () => site && showCameras());
poll();
