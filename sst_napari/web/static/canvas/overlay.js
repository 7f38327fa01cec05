// Labels drawn at the screen's resolution, so that the cost does not grow with the image and
// outlines stay thin at any zoom.

/** @typedef {[fill: number, line: number, rim?: number]} Paint Colours, as `rgba` packs them. */
/** @typedef {{scale: number, x: number, y: number}} View A screen position is x + scale × column. */

const SMOOTH_FROM = 1.2;
/** From this zoom on, pixels are shown as the squares that they are. */
export const SQUARE_FROM = 10;

/**
 * @param {number[]} colour Red, green and blue, from 0 to 255.
 * @param {number} opacity
 */
export function rgba([red, green, blue], opacity) {
  return (Math.round(255 * opacity) << 24) | (blue << 16) | (green << 8) | red;
}

/** @type {Paint} */
export const CLEAR = [0, 0];

/** The label at each screen pixel, shared by all overlays. */
let seen = new Int32Array(0);

export class Overlay {
  /** The pixel of the first label, and the pixels from one label to the next. */
  origin = [0, 0];
  steps = [1, 1];
  /** @type {ArrayLike<number> | null} From the labels that are stored to those that are shown. */
  table = null;
  visible = true;
  /** Whether it has changed since it was last rendered. */
  stale = true;
  /** @type {View | null} The view that it was last rendered for, in its canvas's pixels. */
  view = null;
  canvas = document.createElement("canvas");
  /** @type {ImageData | null} */
  #pixels = null;
  /** The labels of the plane that is being rendered. */
  #flat = /** @type {Int32Array} */ (new Int32Array(0));

  /**
   * @param {Int32Array} labels Of one plane, or of each of a volume's in turn.
   * @param {number[]} shape Of one plane.
   * @param {(label: number) => Paint} paint
   */
  constructor(labels, shape, paint) {
    this.labels = labels;
    this.shape = shape;
    this.paint = paint;
  }

  /**
   * Draw the part that is in view on `canvas`.
   * @param {View} view
   * @param {number} width
   * @param {number} height
   * @param {number} plane
   * @param {number} weight The width of a line, in the canvas's pixels.
   */
  render(view, width, height, plane, weight) {
    this.#flat = this.labels.subarray((plane * this.shape[0] * this.shape[1]) % this.labels.length);
    const [step] = this.steps;
    const scale = view.scale * step;
    const [y, x] = [view.y, view.x].map(
      (start, axis) => start + view.scale * (this.origin[axis] + (1 - step) / 2),
    );
    const [left, top] = [x, y].map((start) => Math.max(0, Math.round(start)));
    const across = Math.max(1, Math.min(width, Math.round(x + scale * this.shape[1])) - left);
    const down = Math.max(1, Math.min(height, Math.round(y + scale * this.shape[0])) - top);
    if (seen.length < across * down) seen = new Int32Array(across * down);
    const local = { scale, x: x - left, y: y - top };
    if (scale > SMOOTH_FROM && view.scale < SQUARE_FROM) this.#interpolate(local, across, down);
    else this.#sample(local, across, down);

    if (this.#pixels?.width !== across || this.#pixels.height !== down) {
      this.#pixels = new ImageData(across, down);
      Object.assign(this.canvas, { width: across, height: down });
    }
    colour(new Int32Array(this.#pixels.data.buffer), across, down, this.paint, weight);
    this.canvas.getContext("2d")?.putImageData(this.#pixels, 0, 0);
    this.view = { scale: view.scale, x: view.x - left, y: view.y - top };
    this.stale = false;
  }

  /**
   * Give each screen pixel its nearest label.
   * @param {View} view
   * @param {number} width
   * @param {number} height
   */
  #sample({ scale, x, y }, width, height) {
    const { table, shape } = this;
    const labels = this.#flat;
    const columns = Int32Array.from({ length: width }, (_, place) =>
      clamp(Math.floor((place + 0.5 - x) / scale), shape[1]),
    );
    for (let line = 0, out = 0; line < height; line++) {
      const start = clamp(Math.floor((line + 0.5 - y) / scale), shape[0]) * shape[1];
      for (let place = 0; place < width; place++) {
        const label = labels[start + columns[place]];
        seen[out++] = table ? table[label] : label;
      }
    }
  }

  /**
   * Let the four nearest labels vote by their distance, which takes the stairs out of a border.
   * @param {View} view
   * @param {number} width
   * @param {number} height
   */
  #interpolate({ scale, x, y }, width, height) {
    const { table, shape } = this;
    const labels = this.#flat;
    /** @param {number} index */
    const read = (index) => (table ? table[labels[index]] : labels[index]);
    for (let line = 0; line < height; line++) {
      const row = (line + 0.5 - y) / scale - 0.5;
      const v = row - Math.floor(row);
      const above = clamp(Math.floor(row), shape[0]) * shape[1];
      const below = clamp(Math.floor(row) + 1, shape[0]) * shape[1];
      let column = Math.floor((0.5 - x) / scale - 0.5);
      let b = read(above + clamp(column, shape[1]));
      let d = read(below + clamp(column, shape[1]));
      for (let place = 0, out = line * width; place < width; column++) {
        const stop = Math.min(width, Math.ceil((column + 1.5) * scale + x - 0.5));
        const next = clamp(column + 1, shape[1]);
        const a = b;
        const c = d;
        b = read(above + next);
        d = read(below + next);
        const isPlain = a === b && a === c && a === d;
        for (; place < stop; place++) {
          seen[out++] = isPlain ? a : vote(a, b, c, d, (place + 0.5 - x) / scale - 0.5 - column, v);
        }
      }
    }
  }
}

/**
 * @param {number} index
 * @param {number} count
 */
function clamp(index, count) {
  return index < 0 ? 0 : index < count ? index : count - 1;
}

/**
 * The label with most weight at (u, v) of a square, whose corners have a and b above c and d.
 * @type {(a: number, b: number, c: number, d: number, u: number, v: number) => number}
 */
function vote(a, b, c, d, u, v) {
  const ofB = u * (1 - v);
  const ofC = (1 - u) * v;
  const ofD = u * v;
  const forA = (1 - u) * (1 - v) + (a === b ? ofB : 0) + (a === c ? ofC : 0) + (a === d ? ofD : 0);
  const forB = ofB + (b === c ? ofC : 0) + (b === d ? ofD : 0);
  const forC = ofC + (c === d ? ofD : 0);
  const most = Math.max(forA, forB, forC, ofD);
  return most === forA ? a : most === forB ? b : most === forC ? c : d;
}

/**
 * Colour what was seen: with a label's line beside another label, its rim one pixel further in,
 * and its fill elsewhere.
 * @param {Int32Array} pixels
 * @param {number} width
 * @param {number} height
 * @param {(label: number) => Paint} paint
 * @param {number} weight
 */
function colour(pixels, width, height, paint, weight) {
  const far = weight + 1;
  /** @type {Map<number, Paint>} */
  const paints = new Map();
  const labels = seen;
  let last = labels[0];
  let [fill, line, rim = fill] = paint(last);
  for (let row = 0; row < height; row++) {
    const [up, down] = [row, height - 1 - row].map((room) => width * Math.min(room, weight));
    const [farUp, farDown] = [row, height - 1 - row].map((room) => width * Math.min(room, far));
    const start = row * width;
    const end = start + width - 1;
    for (let place = start; place <= end; place++) {
      const label = labels[place];
      if (label !== last) {
        const own = paints.get(label) ?? paint(label);
        paints.set(label, own);
        last = label;
        fill = own[0];
        line = own[1];
        rim = own[2] ?? fill;
      }
      const isOnLine =
        labels[place - up] !== label ||
        labels[place + down] !== label ||
        (place - weight >= start && labels[place - weight] !== label) ||
        (place + weight <= end && labels[place + weight] !== label);
      const isOnRim =
        labels[place - farUp] !== label ||
        labels[place + farDown] !== label ||
        (place - far >= start && labels[place - far] !== label) ||
        (place + far <= end && labels[place + far] !== label);
      pixels[place] = isOnLine ? line : isOnRim ? rim : fill;
    }
  }
}
