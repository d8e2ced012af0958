// Step 3: train, follow its progress, and see what it gained.

import { byId, fill, html, icon, plural, toast, update } from "../shared/dom.js";
import { request } from "./api.js";
import { button, spinner } from "./covers.js";
import { isOpen } from "./label.js";
import { outcomeCards } from "./outcome.js";

const STAGES = {
  prepare: "Reading your labels",
  trials: "Trial fits, to measure the error on frames that they have not seen",
  train: "Training on all your frames",
  finish: "Setting the intervals and exporting",
};
const ENOUGH_FRAMES = 15;

/** Training reports only now and then, so the bar creeps towards the next report. */
export function shareDone({ share, ahead, seconds, elapsed }) {
  const expected = share > 0.2 ? ((ahead - share) * seconds) / share : 30;
  return share + (ahead - share) * (1 - Math.exp((-1.8 * (elapsed - seconds)) / (expected || 1)));
}

function timeLeft({ share, seconds, elapsed }) {
  const clock = `${Math.floor(elapsed / 60)}:${String(Math.floor(elapsed % 60)).padStart(2, "0")}`;
  if (share < 0.2) return `${clock} so far`;
  const minutes = Math.round((seconds / share - elapsed) / 60);
  return `${clock} so far, ${minutes < 1 ? "under a minute" : `about ${plural(minutes, "minute")}`} left`;
}

const notice = (text, tone) => text && html("p", { class: `notice ${tone}` }, text);

export class TrainStep {
  keys = {};
  #outcome = null;
  #bar = html("progress", { "aria-label": "Training" });
  #clock = html("span", { class: "muted small" });

  constructor(app) {
    this.app = app;
  }

  async refresh() {
    const { training, drawing } = this.app.state;
    const wanted = JSON.stringify([training.model, drawing.shapes.map((shape) => shape.kind)]);
    if (!training.model || wanted === this.loaded) return;
    [this.loaded, this.#outcome] = [wanted, null];
    this.#outcome = await request("api/outcome").catch((error) => {
      this.loaded = null;
      return { failure: error.message };
    });
    this.render();
  }

  async #ask(action) {
    await this.app.outbox.drained();
    await request(`api/training/${action}`, {}).catch((error) => toast(error.message, "bad"));
    await this.app.poll();
  }

  render() {
    const { training, frames, picking } = this.app.state;
    const { progress, ...steady } = training;
    const states = frames.map((frame) => frame.state);
    const upToDate = training.model && !training.running && !training.outdated && !training.error;
    byId("run").hidden = Boolean(upToDate);
    update(byId("run"), [steady, progress.stage, states], () => (training.running ? this.#running() : this.#invitation()));
    this.#bar.value = shareDone(progress);
    fill(this.#clock, timeLeft(progress));
    const shown = training.model && !training.running;
    update(byId("outcome"), [shown, this.#outcome, picking.can_add], () => {
      if (!shown) return null;
      if (!this.#outcome) return html("div", { class: "card row" }, spinner(), "Comparing it with the ready model…");
      return notice(this.#outcome.failure, "bad") || outcomeCards(this.#outcome, this.app);
    });
  }

  #running() {
    const now = Object.keys(STAGES).indexOf(this.app.state.training.progress.stage);
    const stages = Object.values(STAGES).map((text, index) =>
      html("li", { class: index === now && "now" }, index < now ? icon("check") : index === now ? spinner() : html("i"), text));
    return [
      html("h1", {}, "Learning your camera"),
      html("p", { class: "muted" }, "You can close this tab, or draw zones meanwhile. Leave the command running."),
      html("ol", { class: "stages" }, stages),
      this.#bar,
      html("div", { class: "row spread" }, this.#clock, button("Stop", () => this.#ask("stop"))),
    ];
  }

  #invitation() {
    const { confirmed, state: { training, frames } } = this.app;
    const open = frames.filter(isOpen);
    const changed = open.filter((frame) => frame.state === "changed").length;
    const unconfirmed = open.length - changed;
    const caveats = [
      unconfirmed > 0 && `${plural(unconfirmed, "frame is", "frames are")} not confirmed, and will be left out.`,
      changed > 0 && `${plural(changed, "frame has", "frames have")} changes that are not confirmed, and will be used without them.`,
      confirmed < ENOUGH_FRAMES && "About twenty frames give a better model, and a surer measure of its error.",
    ].filter(Boolean);
    const [title, text, action] = this.#wording();
    const start = button(action, () => this.#ask("start"), "primary");
    start.disabled = Boolean(training.obstacle);
    return [
      html("h1", {}, title),
      html("p", { class: "muted" }, text),
      training.error && html("pre", { class: "notice bad", role: "alert" }, training.error),
      notice(withCode(training.obstacle), "warn") || notice(caveats.join(" "), ""),
      html("div", { class: "row" }, start, open.length > 0 && html("a", { class: "button", href: "#label" }, "Go on labelling")),
    ];
  }

  #wording() {
    const { confirmed, state: { training } } = this.app;
    const frames = plural(confirmed, "confirmed frame");
    if (training.error) return ["Training failed", "Your labels are safe. This is what it said:", "Try again"];
    if (training.resumable) return ["Training was stopped", "It can go on from where it last saved.", "Go on training"];
    if (training.model) return ["Your labels have changed", `The model below is from before. Train again, on ${frames}.`, "Train again"];
    const learns = confirmed ? `It learns from your ${frames}` : "It learns from the frames that you confirm";
    return ["Train a counter for this camera", `${learns}, in a few minutes, on this computer.`, "Train"];
  }
}

/** Set what stands between backticks as code. */
const withCode = (text) => text && text.split("`").map((part, index) => (index % 2 ? html("code", {}, part) : part));
