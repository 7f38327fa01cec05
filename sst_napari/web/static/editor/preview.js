// The piece that a drag would take. One question is under way at a time, and always the latest.

import { WHITE } from "../canvas/colours.js";
import { CLEAR, Overlay, rgba } from "../canvas/overlay.js";
import { wholeLabels } from "../common/wire.js";

export class Preview {
  overlay = new Overlay(new Int32Array(1), [1, 1], (label) =>
    label ? [rgba(WHITE, 0.5), rgba(WHITE, 1)] : CLEAR,
  );
  /** Which of how many sizes is shown. */
  choice = 0;
  count = 0;
  /** @type {{tool: string, points: number[][], by: number} | null} */
  #wanted = null;
  /** @type {number | null} The drag that the server is being asked about. */
  #asked = null;
  #drag = 0;

  /**
   * @param {import("./session.js").Session} session
   * @param {() => void} changed
   */
  constructor(session, changed) {
    this.session = session;
    this.changed = changed;
    this.overlay.visible = false;
    session.on("piece", (message) => this.#take(message));
    for (const type of ["down", "problem", "opened"]) {
      session.on(type, () => {
        this.#asked = null;
        this.hide();
      });
    }
  }

  /**
   * @param {string} tool
   * @param {number[][]} points
   * @param {number} by How many sizes larger than the last.
   */
  ask(tool, points, by = 0) {
    this.#wanted = { tool, points, by: Math.max(-50, Math.min(50, by + (this.#wanted?.by ?? 0))) };
    this.#send();
  }

  /** End the drag. Its piece stays until `hide`, so that nothing flickers before the edit shows. */
  end() {
    if (this.#wanted?.by) this.session.send("drag", this.#wanted);
    this.#wanted = null;
    this.#drag++;
  }

  hide() {
    this.overlay.visible = false;
    this.count = 0;
    this.changed();
  }

  #send() {
    if (!this.#wanted || this.#asked !== null || !this.session.isOnline) return;
    this.session.send("drag", this.#wanted);
    [this.#asked, this.#wanted] = [this.#drag, null];
  }

  /** @param {import("../common/wire.js").Message} message */
  async #take({ parts, shape, origin, steps, choice, count }) {
    const labels = parts.mask && (await wholeLabels(parts.mask, shape));
    if (labels) Object.assign(this.overlay, { labels, shape, origin, steps, stale: true });
    if (this.#asked === this.#drag) {
      Object.assign(this, { choice, count });
      this.overlay.visible = count > 0;
      this.changed();
    }
    this.#asked = null;
    this.#send();
  }
}
