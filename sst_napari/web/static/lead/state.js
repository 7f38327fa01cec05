// What the server last said about the study. Pages listen for "change", and draw it again.

import { keepDoing } from "../common/pacing.js";
import { ask } from "../common/wire.js";

const STATUS_MILLISECONDS = 4000;

export class State extends EventTarget {
  /** @type {any} The settings, and what every page needs. */
  study;
  /** @type {any} Progress, by person and by image. */
  status;
  /** @type {any} It takes longer, so it comes later. */
  agreement = null;
  #told = "";
  #isComparing = false;

  async refresh() {
    [this.study, this.status] = await Promise.all([ask("study"), ask("status")]);
    this.#tell();
  }

  /**
   * Ask a route that changes something, and show the outcome.
   * @param {string} route
   * @param {object} body
   */
  async change(route, body = {}) {
    try {
      return await ask(route, body);
    } finally {
      await this.refresh();
    }
  }

  /**
   * Draw now, and again whenever something has changed, until the signal is aborted.
   * @param {() => unknown} draw
   * @param {AbortSignal} signal
   */
  follow(draw, signal) {
    this.addEventListener("change", draw, { signal });
    const look = () => Promise.all([this.refresh(), void this.#compare()]);
    keepDoing(look, STATUS_MILLISECONDS, signal);
    this.#compare();
    draw();
  }

  async #compare() {
    if (this.#isComparing) return;
    this.#isComparing = true;
    const failed = (/** @type {Error} */ error) => this.agreement ?? { problems: [error.message] };
    this.agreement = await ask("agreement").catch(failed);
    this.#isComparing = false;
    this.#tell();
  }

  #tell() {
    const now = JSON.stringify([this.study, this.status, this.agreement]);
    if (now !== this.#told) this.dispatchEvent(new Event("change"));
    this.#told = now;
  }
}
