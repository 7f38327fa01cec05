// Mouse, trackpad, pen and touch on a viewer. What is not zooming or panning goes to a tool.

import { isTyping } from "../common/keys.js";

/**
 * @typedef {object} Tool Points are (row, column), and may lie outside the picture.
 * @property {(point: number[], event: PointerEvent) => boolean} [press] Says if it takes the drag.
 * @property {(point: number[]) => void} [drag]
 * @property {(point: number[]) => void} [release]
 * @property {() => void} [cancel]
 * @property {(point: number[]) => void} [click] For a press that it did not take.
 * @property {(point: number[] | null) => void} [hover]
 * @property {(by: number) => void} [wheel] During a drag.
 */

/** Screen pixels that a pointer may move in a click. */
const CLICK_SLACK = 4;

export class Pointers {
  /** @type {Map<number, number[]>} The position of each pointer that is down. */
  #down = new Map();
  /** @type {{id: number, start: number[], hasMoved: boolean, isTaken: boolean} | null} */
  #first = null;
  #holdsSpace = false;
  /** Once a pen has been used, fingers only move the view, so that a palm paints nothing. */
  #hasPen = false;
  #wheel = { zooms: true, time: 0, turned: 0 };

  /**
   * @param {import("./viewer.js").Viewer} viewer
   * @param {Tool} tool
   * @param {AbortSignal} signal
   */
  constructor(viewer, tool, signal) {
    this.viewer = viewer;
    this.tool = tool;
    const { canvas } = viewer;
    canvas.addEventListener("pointerdown", (event) => this.#press(event));
    canvas.addEventListener("pointermove", (event) => this.#move(event));
    canvas.addEventListener("pointerup", (event) => this.#release(event));
    canvas.addEventListener("pointercancel", (event) => this.#release(event));
    canvas.addEventListener("pointerleave", () => tool.hover?.(null));
    canvas.addEventListener("wheel", (event) => this.#turn(event), { passive: false });
    canvas.addEventListener("contextmenu", (event) => event.preventDefault());
    addEventListener("keydown", (event) => this.#space(event), { signal });
    addEventListener("keyup", (event) => this.#space(event), { signal });
    addEventListener("blur", () => this.#holdSpace(false), { signal });
  }

  /** @param {KeyboardEvent} event */
  #space(event) {
    if (event.key !== " " || isTyping(event) || !this.viewer.canvas.matches(":hover")) {
      if (event.key === " ") this.#holdSpace(false);
      return;
    }
    event.preventDefault();
    this.#holdSpace(event.type === "keydown");
  }

  /** @param {boolean} held */
  #holdSpace(held) {
    this.#holdsSpace = held;
    this.viewer.element.classList.toggle("panning", held);
  }

  /**
   * @param {MouseEvent} event
   * @returns {[number, number]}
   */
  #position(event) {
    const box = this.viewer.canvas.getBoundingClientRect();
    return [event.clientX - box.left, event.clientY - box.top];
  }

  /** @param {PointerEvent} event */
  #press(event) {
    this.#hasPen ||= event.pointerType === "pen";
    const isPalm = this.#hasPen && event.pointerType === "touch";
    if (isPalm && this.#first?.isTaken) return;
    if (event.pointerType === "pen") this.#down.clear();
    const start = this.#position(event);
    this.viewer.canvas.setPointerCapture(event.pointerId);
    this.#down.set(event.pointerId, start);
    if (this.#down.size > 1) {
      if (this.#first?.isTaken) this.tool.cancel?.();
      this.#first = null;
      return;
    }
    const pans = event.button !== 0 || this.#holdsSpace || isPalm;
    const isTaken = !pans && !!this.tool.press?.(this.viewer.pixelAt(...start), event);
    this.#first = { id: event.pointerId, start, hasMoved: pans, isTaken };
  }

  /** @param {PointerEvent} event */
  #move(event) {
    const { viewer, tool } = this;
    const [x, y] = this.#position(event);
    const before = this.#down.get(event.pointerId);
    if (!before) return this.#down.size || tool.hover?.(viewer.pixelAt(x, y));
    this.#down.set(event.pointerId, [x, y]);
    const first = this.#first;
    if (first) first.hasMoved ||= Math.hypot(x - first.start[0], y - first.start[1]) > CLICK_SLACK;
    if (first?.isTaken) {
      const steps = event.getCoalescedEvents?.() ?? [];
      for (const step of first.hasMoved ? [...steps.slice(0, -1), event] : []) {
        tool.drag?.(viewer.pixelAt(...this.#position(step)));
      }
      return;
    }
    const other = [...this.#down].find(([id]) => id !== event.pointerId)?.[1];
    if (!other) return first?.hasMoved !== false && viewer.pan(x - before[0], y - before[1]);
    const [was, is] = [before, [x, y]].map((at) => Math.hypot(at[0] - other[0], at[1] - other[1]));
    viewer.pan((x - before[0]) / 2, (y - before[1]) / 2);
    viewer.zoom(is / (was || is || 1) || 1, (x + other[0]) / 2, (y + other[1]) / 2);
  }

  /** @param {PointerEvent} event */
  #release(event) {
    this.#down.delete(event.pointerId);
    const first = this.#first;
    if (first?.id !== event.pointerId) return;
    this.#first = null;
    const [x, y] = first.hasMoved ? this.#position(event) : first.start;
    if (event.type === "pointercancel") this.tool.cancel?.();
    else if (first.isTaken) this.tool.release?.(this.viewer.pixelAt(x, y));
    else if (!first.hasMoved) this.tool.click?.(this.viewer.pixelAt(x, y));
  }

  /**
   * A wheel or a pinch zooms, and two fingers on a trackpad pan. A wheel moves in large notches.
   * @param {WheelEvent} event
   */
  #turn(event) {
    event.preventDefault();
    const wheel = this.#wheel;
    const down = event.deltaY * (event.deltaMode ? 33 : 1);
    if (event.timeStamp - wheel.time > 250) {
      const notch = /** @type {WheelEvent & {wheelDeltaY?: number}} */ (event).wheelDeltaY;
      wheel.zooms = !event.deltaX && (Math.abs(down) >= 50 || (notch ?? 1) % 120 === 0);
    }
    wheel.time = event.timeStamp;
    if (this.#first?.isTaken && this.tool.wheel) {
      wheel.turned += down;
      if (Math.abs(wheel.turned) < 50) return;
      this.tool.wheel(-Math.sign(wheel.turned));
      wheel.turned = 0;
    } else if (event.ctrlKey || wheel.zooms) {
      const amount = Math.max(-0.25, Math.min(0.25, down / (event.ctrlKey ? 100 : 500)));
      this.viewer.zoom(Math.exp(-amount), ...this.#position(event));
    } else this.viewer.pan(-event.deltaX, -down);
  }
}
