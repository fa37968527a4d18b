// Keeping a page up to date, for as long as it is open and can be seen.

import { events, explain } from "./api.js";
import { h, patch } from "./dom.js";
import { notice } from "./parts.js";

const INTERVAL_MS = 2000;
/** After this long without an answer, what is shown may be untrue. */
const STALE_MS = 8000;

export class Live {
  #timer = 0;
  #current = new AbortController();
  #leave;
  #load;
  /** Says why the page is out of date, when it is. */
  element = h("div", { class: "trouble" });

  /** @param {AbortSignal} leave @param {(signal: AbortSignal) => Promise<void>} load */
  constructor(leave, load, interval = INTERVAL_MS) {
    this.#leave = leave;
    this.#load = load;
    this.interval = interval;
    leave.addEventListener("abort", () => this.#stop());
    const whileOpen = { signal: leave };
    document.addEventListener("visibilitychange", () => this.refresh(), whileOpen);
    events.addEventListener("changed", () => this.refresh(), whileOpen);
    queueMicrotask(() => this.refresh());
  }

  #stop() {
    clearTimeout(this.#timer);
    this.#current.abort();
  }

  /** Loads now. An earlier load is given up, so that its answer cannot come last. */
  async refresh() {
    this.#stop();
    if (this.#leave.aborted || document.hidden) return;
    const { signal } = (this.#current = new AbortController());
    const started = performance.now();
    const waiting = notice("warn", "Waiting for the cluster…");
    this.#timer = setTimeout(
      () => this.element.firstChild ?? patch(this.element, waiting),
      STALE_MS,
    );
    try {
      await this.#load(signal);
      patch(this.element);
    } catch (error) {
      if (!signal.aborted) patch(this.element, notice("bad", explain(error)));
    }
    if (signal.aborted) return;
    clearTimeout(this.#timer);
    // A slow cluster is asked less often.
    const rest = Math.max(this.interval, 2 * (performance.now() - started));
    this.#timer = setTimeout(() => this.refresh(), rest);
  }
}
