// Talk to the server. An edit waits in the browser's storage until the server has saved it, so
// neither a closed tab nor a stopped server loses one.

const RETRY_MS = 1000;
export const OFFLINE =
  "crowdnet is not running. Run the same command again: your edits are kept, and this page goes on by itself.";

/** The server has answered, and will never take this request. */
export class Refusal extends Error {}

export async function request(url, body) {
  const headers = { "Content-Type": "application/json" };
  const options = body ? { method: "POST", headers, body: JSON.stringify(body) } : {};
  const answer = await fetch(url, options).catch(() => Promise.reject(new Error(OFFLINE)));
  const content = await answer.json().catch(() => ({}));
  if (answer.ok) return content;
  const known = typeof content.detail === "string";
  const reason = known ? content.detail : `crowdnet failed (${answer.status}); see its terminal.`;
  throw answer.status < 500 ? new Refusal(reason) : new Error(reason);
}

/** The browser's storage for one label folder. It may be full or turned off. */
export class Memory {
  constructor(folderId) {
    this.prefix = `crowdnet/${folderId}/`;
  }

  set(name, value) {
    try {
      if (value == null) localStorage.removeItem(this.prefix + name);
      else localStorage.setItem(this.prefix + name, JSON.stringify(value));
      return true;
    } catch {
      return false;
    }
  }

  /** The values whose names start with `name`, in the order of their names. */
  all(name) {
    try {
      const keys = Object.keys(localStorage).filter((key) => key.startsWith(this.prefix + name));
      return keys.sort().map((key) => JSON.parse(localStorage.getItem(key)));
    } catch {
      return [];
    }
  }
}

/** Sends edits one at a time, in order, until each is saved or refused. */
export class Outbox {
  sent = 0;
  trouble = "";
  #waiting = [];
  #drained = Promise.resolve();

  constructor(folderId, memory, onChange) {
    Object.assign(this, { folderId, memory, onChange });
    for (const edit of memory.all("edit/")) this.#enqueue(edit).catch(() => {});
    addEventListener("beforeunload", (event) => {
      if (this.#waiting.some((entry) => !entry.stored)) event.preventDefault();
    });
  }

  get busy() {
    return this.#waiting.length > 0;
  }

  async drained() {
    while (this.busy) await this.#drained;
  }

  send(url, body) {
    const id = `${Date.now()}-${String(this.sent).padStart(8, "0")}-${Math.random()}`;
    return this.#enqueue({ url, body: { ...body, id, folder: this.folderId } });
  }

  #enqueue(edit) {
    const name = `edit/${edit.body.id}`;
    this.sent += 1;
    this.#waiting.push({ stored: this.memory.set(name, edit) });
    const answer = this.#drained.then(() => this.#deliver(edit)).finally(() => {
      this.memory.set(name, null);
      this.#waiting.shift();
      this.trouble = "";
      this.onChange();
    });
    this.#drained = answer.catch(() => {});
    queueMicrotask(this.onChange);
    return answer;
  }

  async #deliver({ url, body }) {
    for (;;) {
      try {
        return await request(url, body);
      } catch (error) {
        if (error instanceof Refusal) throw error;
        this.trouble = error.message;
        this.onChange();
        await new Promise((resolve) => setTimeout(resolve, RETRY_MS));
      }
    }
  }
}
