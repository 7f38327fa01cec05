// An image's channels, and the bitmap that they make under the user's contrast.

import { ask, inflate, wholeLabels } from "../common/wire.js";
import { fromHex } from "./colours.js";

/**
 * @typedef {object} Channel
 * @property {string} name
 * @property {string} colour
 * @property {number} low The level that is shown as black.
 * @property {number} high The level that is shown at full strength.
 * @property {number} top The highest level.
 * @property {number} offset A stored value is offset + gain × level.
 * @property {number} gain
 * @property {boolean} [hidden]
 */

export class Picture {
  /** @type {{values: Uint16Array | Uint8ClampedArray, start: number, stride: number}[]} */
  #values = [];
  /** @type {ImageBitmap | null} */
  bitmap = null;
  /** The plane of a volume that `bitmap` shows. */
  plane = 0;

  /** @param {import("../common/wire.js").Message} message */
  constructor(message) {
    /** @type {number[]} */
    this.shape = message.shape.slice(-2);
    this.isVolume = message.shape.length > 2;
    /** @type {number} */
    this.depth = this.isVolume ? message.shape[0] : 1;
    /** @type {Channel[]} */
    this.channels = message.channels;
    /** @type {Channel[]} */
    this.defaults = structuredClone(message.channels);
    /** @type {[step: number, unit: string] | null} */
    this.pixelSize = message.pixel_size;
    this.isColour = "colour" in message.parts;
  }

  /** @param {string} route */
  static async load(route) {
    const message = await ask(route);
    const picture = new Picture(message);
    if (picture.isColour) {
      picture.bitmap = await createImageBitmap(new Blob([message.parts.colour]));
      return picture;
    }
    for (const part of Object.values(message.parts)) {
      const values = new Uint16Array(await inflate(part, 2));
      picture.#values.push({ values, start: 0, stride: 1 });
    }
    await picture.compose(Math.floor(picture.depth / 2));
    return picture;
  }

  /** @param {Uint8Array<ArrayBuffer>} part Read labels of this picture, of all its planes. */
  labels(part) {
    return wholeLabels(part, [this.depth * this.shape[0], this.shape[1]]);
  }

  /** Whether the user has changed how it is shown. */
  get isAdjusted() {
    return JSON.stringify(this.channels) !== JSON.stringify(this.defaults);
  }

  /** @param {Picture} other Take over its settings, if it has the same kind of channels. */
  async follow(other) {
    const kinds = [this, other].map(({ channels }) => JSON.stringify(channels.map((c) => c.name)));
    if (!other.isAdjusted || kinds[0] !== kinds[1]) return;
    for (const [index, own] of this.channels.entries()) {
      const [theirs, before] = [other.channels[index], other.defaults[index]];
      Object.assign(own, { hidden: theirs.hidden, colour: theirs.colour });
      for (const end of /** @type {const} */ (["low", "high"])) {
        const level = (theirs.offset + theirs.gain * theirs[end] - own.offset) / own.gain;
        if (theirs[end] !== before[end]) own[end] = Math.max(0, Math.min(own.top, level));
      }
    }
    await this.compose();
  }

  /** Make `bitmap` again, by adding up the channels in their colours. */
  async compose(plane = this.plane) {
    const [height, width] = this.shape;
    if (!this.#values.length && this.bitmap) {
      const context = new OffscreenCanvas(width, height).getContext("2d");
      if (!context) return;
      context.drawImage(this.bitmap, 0, 0);
      const values = context.getImageData(0, 0, width, height).data;
      this.#values = [0, 1, 2].map((start) => ({ values, start, stride: 4 }));
    }
    const image = new ImageData(width, height);
    const pixels = image.data;
    new Int32Array(pixels.buffer).fill(255 << 24);
    for (const [index, { low, high, top, colour, hidden }] of this.channels.entries()) {
      const { values, start, stride } = this.#values[index];
      for (const [primary, strength] of fromHex(colour).entries()) {
        if (hidden || !strength) continue;
        const table = new Uint8ClampedArray(top + 1);
        for (let level = 0; level <= top; level++) {
          table[level] = strength * Math.min(1, (level - low) / (high - low || 1));
        }
        for (
          let out = primary, read = start + plane * height * width;
          out < pixels.length;
          out += 4, read += stride
        ) {
          pixels[out] += table[values[read]];
        }
      }
    }
    const bitmap = await createImageBitmap(image);
    this.bitmap?.close();
    Object.assign(this, { bitmap, plane });
  }
}
