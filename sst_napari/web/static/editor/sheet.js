// The server's labels, with the strokes that it has not yet confirmed laid over them.

import { putRuns } from "../common/wire.js";

/** @typedef {{layer: string, plane: number[], points: number[][], radius: number, guess: number}} Stroke */

export class Sheet {
  /** @type {[start: number, labels: Int32Array][]} What the strokes have covered. */
  #covered = [];

  /**
   * @param {Int32Array} labels Of every plane, one after another.
   * @param {number[]} shape Of one plane.
   * @param {{undo: boolean, redo: boolean, new: number}} state
   */
  constructor(labels, shape, state) {
    this.labels = labels;
    this.shape = shape;
    this.state = state;
  }

  /** @param {Int32Array} [runs] Take the strokes off, and put in what the server has changed. */
  confirm(runs) {
    for (const [start, labels] of this.#covered.splice(0).reverse()) this.labels.set(labels, start);
    if (runs) putRuns(this.labels, this.shape[1], runs);
  }

  /** @param {Stroke} stroke Show it, with the pixels that `painting.brush` will give it. */
  brush({ plane, points, radius, guess }) {
    const [height, width] = this.shape;
    for (const [index, end] of points.entries()) {
      const start = points[Math.max(index - 1, 0)];
      const top = Math.max(0, Math.ceil(Math.min(start[0], end[0]) - radius));
      const bottom = Math.min(height - 1, Math.max(start[0], end[0]) + radius);
      for (let row = top; row <= bottom; row++) {
        const edges = crossings(row, start, end, radius);
        const offset = ((plane[0] ?? 0) * height + row) * width;
        const left = offset + Math.max(0, Math.ceil(Math.min(...edges)));
        const right = offset + Math.min(width, Math.floor(Math.max(...edges)) + 1);
        if (left >= right || this.labels.subarray(left, right).every((x) => x === guess)) continue;
        this.#covered.push([left, this.labels.slice(left, right)]);
        this.labels.fill(guess, left, right);
      }
    }
  }
}

/**
 * The columns at which a row crosses the two discs at a line's ends, and the two sides between.
 * @param {number} row
 * @param {number[]} start
 * @param {number[]} end
 * @param {number} radius
 */
function crossings(row, start, end, radius) {
  const [down, across] = [end[0] - start[0], end[1] - start[1]];
  const scale = radius / Math.hypot(down, across);
  const columns = [];
  for (const [y, x] of [start, end]) {
    const half = Math.sqrt(radius ** 2 - (row - y) ** 2);
    if (half >= 0) columns.push(x - half, x + half);
  }
  for (const side of down ? [-scale, scale] : []) {
    const along = (row - start[0] - side * across) / down;
    if (along >= 0 && along <= 1) columns.push(start[1] - side * down + along * across);
  }
  return columns;
}
