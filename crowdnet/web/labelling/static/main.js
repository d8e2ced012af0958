// The page as a whole: the server's state, the three steps, and the keys.

import { byId, fill, toast } from "../shared/dom.js";
import { Memory, Outbox, request } from "./api.js";
import { LabelStep } from "./label.js";
import { shareDone, TrainStep } from "./train.js";
import { ZonesStep } from "./zones.js";

const POLL_MS = 1000;
const ZOOM_KEYS = { "+": "in", "=": "in", "-": "out", 0: "fit" };

class App {
  state = null;
  #trouble = "";
  #polls = 0;

  get stepName() {
    const name = location.hash.slice(1);
    return Object.hasOwn(this.steps, name) ? name : "label";
  }

  get confirmed() {
    return this.state.frames.filter((frame) => ["confirmed", "changed"].includes(frame.state)).length;
  }

  #begin(state) {
    this.state = state;
    this.memory = new Memory(state.folder_id);
    this.outbox = new Outbox(state.folder_id, this.memory, () => (this.outbox.busy ? this.#renderSaving() : this.poll()));
    this.steps = { label: new LabelStep(this), zones: new ZonesStep(this), train: new TrainStep(this) };
    fill(byId("source"), state.title);
    fill(byId("folder"), state.folder);
    document.title = `${state.title} · crowdnet label`;
    addEventListener("hashchange", () => this.#refresh());
    addEventListener("keydown", (event) => this.#key(event));
    byId("help-open").addEventListener("click", () => byId("help").showModal());
    // After a click, Enter should still confirm the frame, and not press that button again.
    addEventListener("click", (event) => event.detail && event.target.closest("button, a")?.blur());
    this.render();
  }

  async poll() {
    const [poll, sent] = [++this.#polls, this.outbox?.sent];
    const state = await request("api/state").catch((error) => error);
    if (poll !== this.#polls) return;
    this.#trouble = state instanceof Error ? state.message : "";
    if (!this.#trouble && !this.state) this.#begin(state);
    this.#renderSaving();
    if (this.#trouble) return;
    if (state.folder_id !== this.state.folder_id) return location.reload();
    // A state from before the last edit would take that edit back for a moment.
    if (this.outbox.busy || this.outbox.sent !== (sent ?? 0)) return;
    this.state = state;
    this.#refresh();
  }

  async more() {
    await request("api/more", {}).catch((error) => toast(error.message, "bad"));
    location.hash = "label";
    this.steps.label.awaitFrames();
    await this.poll();
  }

  #refresh() {
    this.render();
    this.steps[this.stepName].refresh();
  }

  render() {
    const { frames, drawing, training } = this.state;
    for (const name of Object.keys(this.steps)) {
      byId(name).hidden = name !== this.stepName;
      document.querySelector(`nav [href="#${name}"]`).ariaCurrent = name === this.stepName ? "step" : null;
    }
    const wanted = frames.filter((frame) => frame.state !== "skipped").length;
    fill(byId("label-tally"), wanted > 0 && `${this.confirmed}/${wanted}`);
    fill(byId("zones-tally"), drawing.shapes.length || "");
    const trained = training.model && !training.outdated && "✓";
    fill(byId("train-tally"), training.running ? `${Math.floor(100 * shareDone(training.progress))}%` : trained);
    this.steps[this.stepName].render();
  }

  #renderSaving() {
    const trouble = this.outbox?.trouble || this.#trouble;
    if (byId("trouble").textContent !== trouble) fill(byId("trouble"), trouble);
    byId("trouble").hidden = !trouble;
    if (this.outbox) fill(byId("saved"), this.outbox.busy ? (trouble ? "Not saved yet" : "Saving…") : "Saved");
  }

  /** A key presses a button, so it does nothing while that button is disabled. */
  #key(event) {
    const step = this.steps[this.stepName];
    let key = event.key.length === 1 ? event.key.toLowerCase() : event.key;
    if (event.target.closest("input, dialog") || event.altKey || step.view?.busy) return;
    if (key === "Enter" && event.target.closest("button, a")) return;
    if (event.ctrlKey || event.metaKey) key = { z: event.shiftKey ? "redo" : "undo", y: "redo" }[key];
    const id = key === "?" ? "help-open" : step.keys[key];
    if (!id && !(ZOOM_KEYS[key] && step.view)) return;
    event.preventDefault();
    // A key that is held down must not confirm frames that nobody has looked at.
    if (!id) step.view.zoom(ZOOM_KEYS[key]);
    else if (!event.repeat || /previous|next|undo|redo/.test(id)) byId(id)?.click();
  }
}

const app = new App();
for (;;) {
  if (!document.hidden || !app.state) await app.poll();
  await new Promise((resolve) => setTimeout(resolve, app.state?.picking.busy ? POLL_MS / 3 : POLL_MS));
}
