// A picture with overlays, which can be zoomed and panned.

import { h } from "../common/dom.js";
import { SQUARE_FROM } from "./overlay.js";

/** @import { Overlay, View } from "./overlay.js" */
/** @import { Picture } from "./picture.js" */

const MAX_SCALE = 64;
/** Overlays are rendered at no more pixels than this, however dense the screen is. */
const OVERLAY_PIXELS = 2_400_000;
/** If rendering takes longer, a moving view stretches the last frame until it comes to rest. */
const FRAME_MILLISECONDS = 12;

export class Viewer {
  /** @type {Picture | null} */
  picture = null;
  /** @type {Overlay[]} */
  overlays = [];
  /** @type {((context: CanvasRenderingContext2D) => void)[]} Each draws on top, in CSS pixels. */
  marks = [];
  /** @type {View} */
  view = { scale: 1, x: 0, y: 0 };
  /** @type {(() => void)[]} Each is called when the view has moved. */
  followers = [];
  /** The room that a fitted picture leaves at the top, right, bottom and left. */
  margins = [12, 12, 12, 12];
  /** How much of the picture shows under the overlays, from 0 to 1. */
  brightness = 1;
  #isFitted = true;
  #frame = 0;
  #rest = 0;
  #cost = 0;

  /** @param {string} label */
  constructor(label) {
    this.canvas = h("canvas", { role: "img", "aria-label": label });
    this.element = h("div", { class: "viewer" }, this.canvas);
    new ResizeObserver(() => {
      if (this.#isFitted) this.fit();
      this.refresh();
    }).observe(this.element);
  }

  /** @param {Picture | null} picture */
  show(picture) {
    const isNew = picture !== this.picture;
    this.picture = picture;
    if (isNew) this.fit();
    this.refresh();
  }

  get #fittedScale() {
    const [height, width] = this.picture?.shape ?? [1, 1];
    const [top, right, bottom, left] = this.margins;
    const { clientWidth, clientHeight } = this.element;
    const scale = Math.min(
      (clientWidth - left - right) / width,
      (clientHeight - top - bottom) / height,
    );
    return Math.max(0.001, Math.min(scale, MAX_SCALE));
  }

  /** Show the whole picture. */
  fit() {
    const [height, width] = this.picture?.shape ?? [1, 1];
    this.centre([height / 2, width / 2], this.#fittedScale, true);
  }

  /**
   * @param {number[]} point
   * @param {number} scale
   */
  centre([row, column], scale = this.view.scale, isFitted = false) {
    const [top, right, bottom, left] = this.margins;
    const x = (this.element.clientWidth + left - right) / 2 - scale * column;
    this.look(
      { scale, x, y: (this.element.clientHeight + top - bottom) / 2 - scale * row },
      isFitted,
    );
  }

  /**
   * Zoom about a position on the canvas, by default its middle.
   * @param {number} factor
   */
  zoom(factor, x = this.element.clientWidth / 2, y = this.element.clientHeight / 2) {
    const { view } = this;
    const scale = Math.max(this.#fittedScale / 2, Math.min(MAX_SCALE, view.scale * factor));
    const ratio = scale / view.scale;
    this.look({ scale, x: x - (x - view.x) * ratio, y: y - (y - view.y) * ratio });
  }

  /**
   * @param {number} across
   * @param {number} down
   */
  pan(across, down) {
    this.look({ ...this.view, x: this.view.x + across, y: this.view.y + down });
  }

  /** @param {Viewer} other Show what it shows. */
  follow(other) {
    this.#take(other.view, other.#isFitted);
  }

  /** @param {View} view */
  look(view, isFitted = false) {
    this.#take(view, isFitted);
    for (const follow of this.followers) follow();
  }

  /**
   * @param {View} view The picture is kept from leaving the canvas altogether.
   * @param {boolean} isFitted
   */
  #take({ scale, x, y }, isFitted) {
    const [height, width] = this.picture?.shape ?? [1, 1];
    /** @type {(start: number, size: number, room: number) => number} */
    const kept = (start, size, room) => Math.max(60 - size * scale, Math.min(start, room - 60));
    const { clientWidth, clientHeight } = this.element;
    this.view = { scale, x: kept(x, width, clientWidth), y: kept(y, height, clientHeight) };
    this.#isFitted = isFitted;
    const isSlow = this.#cost > FRAME_MILLISECONDS;
    for (const overlay of this.overlays) overlay.stale ||= !isSlow;
    clearTimeout(this.#rest);
    if (isSlow) this.#rest = setTimeout(() => this.refresh(), 90);
    this.draw();
  }

  /**
   * The (row, column) of the pixel at a position on the canvas. It may lie outside the picture.
   * @param {number} x
   * @param {number} y
   */
  pixelAt(x, y) {
    const { view } = this;
    return [Math.floor((y - view.y) / view.scale), Math.floor((x - view.x) / view.scale)];
  }

  /**
   * @param {number[]} point
   * @returns {[number, number]} The (x, y) of the pixel's middle on the canvas.
   */
  positionOf([row, column]) {
    const { scale, x, y } = this.view;
    return [x + scale * (column + 0.5), y + scale * (row + 0.5)];
  }

  /** @param {number[]} point The nearest pixel of the picture. */
  nearest(point) {
    const shape = this.picture?.shape ?? [1, 1];
    return point.map((place, axis) => Math.max(0, Math.min(place, shape[axis] - 1)));
  }

  /** @param {number[]} point */
  contains(point) {
    return `${this.nearest(point)}` === `${point}`;
  }

  /** @param {...Overlay} overlays Those that have changed; by default all. */
  refresh(...overlays) {
    for (const overlay of overlays.length ? overlays : this.overlays) overlay.stale = true;
    this.draw();
  }

  /** Draw again with the next frame. */
  draw() {
    this.#frame ||= requestAnimationFrame(() => {
      this.#frame = 0;
      this.#paint();
    });
  }

  #paint() {
    const { canvas, picture, view } = this;
    const { clientWidth, clientHeight } = this.element;
    const context = canvas.getContext("2d");
    if (!context || !clientWidth || !clientHeight) return;
    const [width, height] = [clientWidth, clientHeight].map((n) =>
      Math.round(n * devicePixelRatio),
    );
    if (canvas.width !== width || canvas.height !== height)
      Object.assign(canvas, { width, height });
    context.setTransform(devicePixelRatio, 0, 0, devicePixelRatio, 0, 0);
    context.clearRect(0, 0, clientWidth, clientHeight);
    if (!picture?.bitmap) return;

    const size = /** @type {const} */ ([
      picture.shape[1] * view.scale,
      picture.shape[0] * view.scale,
    ]);
    context.imageSmoothingEnabled = view.scale < SQUARE_FROM;
    context.imageSmoothingQuality = view.scale < 1 ? "medium" : "low";
    context.drawImage(picture.bitmap, view.x, view.y, ...size);
    if (this.brightness < 1) {
      context.fillStyle = `rgb(0 0 0 / ${1 - this.brightness})`;
      context.fillRect(view.x, view.y, ...size);
    }
    context.imageSmoothingQuality = "low";
    this.#paintOverlays(context, clientWidth, clientHeight);
    for (const mark of this.marks) {
      context.save();
      mark(context);
      context.restore();
    }
  }

  /**
   * @param {CanvasRenderingContext2D} context
   * @param {number} width
   * @param {number} height
   */
  #paintOverlays(context, width, height) {
    const { scale, x, y } = this.view;
    const density = Math.min(devicePixelRatio, 1.5, Math.sqrt(OVERLAY_PIXELS / (width * height)));
    const dense = { scale: scale * density, x: x * density, y: y * density };
    const shown = this.overlays.filter((overlay) => overlay.visible);
    const stale = shown.filter((overlay) => overlay.stale);
    const began = performance.now();
    for (const overlay of stale) {
      overlay.render(
        dense,
        Math.ceil(width * density),
        Math.ceil(height * density),
        this.picture?.plane ?? 0,
        Math.max(1, Math.round(density)),
      );
    }
    if (stale.length === shown.length) this.#cost = performance.now() - began;
    for (const { canvas, view } of shown) {
      if (!view) continue;
      const ratio = scale / view.scale;
      const [left, top] = [x - view.x * ratio, y - view.y * ratio];
      context.drawImage(canvas, left, top, canvas.width * ratio, canvas.height * ratio);
    }
  }
}
