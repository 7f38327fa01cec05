// A session's picture and labels on a viewer, with a hand that edits them.

import { fromHex, outlined, WHITE } from "../canvas/colours.js";
import { CLEAR, Overlay, rgba } from "../canvas/overlay.js";
import { Pointers } from "../canvas/pointers.js";
import { Viewer } from "../canvas/viewer.js";
import { Hand } from "./hand.js";

/** @import { Paint } from "../canvas/overlay.js" */

export const FAINT_FILL = 0.14;

export class Stage {
  viewer = new Viewer("The image and its segments");
  /** How strongly segments are filled, from 0 to 1. */
  fill = FAINT_FILL;
  showsLabels = true;
  /** @type {Overlay | null} Someone else's segments, to be shown as white lines. */
  guide = null;
  #segments = new Overlay(new Int32Array(1), [1, 1], (label) => this.#segmentPaint(label));
  #classes = new Overlay(new Int32Array(1), [1, 1], (label) => this.#classPaint(label));
  /** The segment under the pointer. */
  #lit = 0;

  /**
   * @param {import("./session.js").Session} session
   * @param {any} basics
   * @param {() => void} changed See `Hand`.
   * @param {AbortSignal} signal
   */
  constructor(session, basics, changed, signal) {
    this.session = session;
    /** @type {Hand} */
    this.hand = new Hand(session, this.viewer, basics, changed);
    new Pointers(this.viewer, this.hand, signal);
    session.on("opened", () => this.show());
    session.on("labels", (layer) => {
      this.viewer.refresh(layer === "classes" ? this.#classes : this.#segments);
    });
    for (const type of ["pointermove", "pointerleave"]) {
      this.viewer.canvas.addEventListener(type, () => this.#light());
    }
  }

  /** Show the session's image, and the layer that the hand is on. */
  show() {
    const { session, viewer, hand } = this;
    const overlays = { classes: this.#classes, segments: this.#segments };
    for (const [name, overlay] of Object.entries(overlays)) {
      const sheet = session.sheets[name];
      if (sheet) Object.assign(overlay, { labels: sheet.labels, shape: sheet.shape });
      overlay.visible = !!sheet && this.showsLabels && (name === "segments" || name === hand.layer);
    }
    viewer.overlays = [...Object.values(overlays), this.guide ?? [], hand.preview.overlay].flat();
    viewer.show(session.picture);
  }

  #light() {
    const { pointer, isDown, isBrush, tool } = this.hand;
    const points = pointer && !isBrush && tool.kind !== "view" && this.viewer.contains(pointer);
    const lit = points ? this.hand.segmentAt(pointer) : 0;
    if (isDown || lit === this.#lit) return;
    this.#lit = lit;
    this.viewer.refresh(this.#segments);
  }

  /**
   * @param {number} label
   * @returns {Paint}
   */
  #segmentPaint(label) {
    const more = label === this.#lit ? 0.16 : 0;
    if (label <= 0) return CLEAR;
    if (this.hand.layer === "classes") return [rgba(WHITE, more), rgba(WHITE, 0.4)];
    return outlined(this.session.colourOf(label), Math.min(1, this.fill + more));
  }

  /** @param {number} label */
  #classPaint(label) {
    const own = this.session.opened?.classes?.[label - 1];
    return own ? outlined(fromHex(own.colour), Math.max(0.45, this.fill)) : CLEAR;
  }
}
