// What covers the picture while there is none to edit: progress, a problem, or the end.

import { button, emptyState, fill, h, meter } from "../common/dom.js";
import { notify } from "../common/popups.js";

/** A shorter wait is not shown. */
const PATIENCE_MILLISECONDS = 350;

export class Curtain {
  element = h("div", { class: "curtain", hidden: true });
  #timer = 0;
  /** Whether it shows something other than a wait. */
  #isFixed = false;

  /** @param {import("./session.js").Session} session */
  constructor(session) {
    const retry = () => {
      this.#wait("Opening the image");
      session.move("resume");
    };
    session.on("opened", ({ item }) => item && this.show(null));
    session.on("busy", ({ step, share }) => this.#wait(step, share));
    session.on("problem", ({ text, open, isFinal }) => {
      if (open) return notify(text, "bad");
      const again = button("Try again", isFinal ? () => location.reload() : retry);
      this.show(emptyState("triangle-alert", "This cannot go on yet", text, again));
    });
    session.on("status", () => {
      if (!session.isMoving && !this.#isFixed) this.show(null);
      else if (this.element.hidden) {
        this.#timer ||= setTimeout(() => this.#wait("Opening the image"), PATIENCE_MILLISECONDS);
      }
    });
    this.#wait("Opening the image");
  }

  /** @param {HTMLElement | null} content */
  show(content, isFixed = content !== null) {
    clearTimeout(this.#timer);
    this.#timer = 0;
    this.#isFixed = isFixed;
    fill(this.element, content).hidden = !content;
  }

  /**
   * @param {string} step
   * @param {number} [share]
   */
  #wait(step, share) {
    this.show(emptyState("loader-circle", `${step}…`, "", !!share && meter(share)), false);
  }
}
