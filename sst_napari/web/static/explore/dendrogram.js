// The tree as a dendrogram. A merged node has its segment's colour, and a cut one is grey.

import { colourOf, css } from "../canvas/colours.js";
import { fill, h } from "../common/dom.js";

export const LIT_COLOURS = [
  [255, 217, 0],
  [0, 229, 255],
];
const PATH_COLOUR = "#ff2d95";
/** How near the pointer must come to a node, and the margin, in screen pixels. */
const [REACH, MARGIN] = [14, 10];
const HINT = "Point at a node to light its children, or click the image. The wheel zooms.";

export class Dendrogram {
  #canvas = h("canvas", { role: "img", "aria-label": "The dendrogram" });
  #caption = h("small", { class: "clipped number" }, HINT);
  #axis = h("span", { class: "axis" });
  element = h(
    "div",
    { class: "dendrogram" },
    this.#axis,
    h("div", {}, this.#canvas),
    this.#caption,
  );
  /** The share of the leaves that is left of the view, and the share that is in it. */
  #start = 0;
  #span = 1;
  #frame = 0;
  /** @type {number | null} */
  #pointed = null;
  #hasDragged = false;

  /**
   * @param {import("./exploration.js").Exploration} exploration
   * @param {AbortSignal} signal
   */
  constructor(exploration, signal) {
    this.exploration = exploration;
    const canvas = this.#canvas;
    const draw = () => this.#draw();
    for (const type of ["sample", "focus"]) exploration.addEventListener(type, draw, { signal });
    addEventListener("themechange", draw, { signal });
    new ResizeObserver(draw).observe(canvas);
    canvas.addEventListener("pointermove", (event) => this.#move(event));
    canvas.addEventListener("pointerleave", () => this.#point(null));
    canvas.addEventListener("pointerdown", () => {
      this.#hasDragged = false;
    });
    canvas.addEventListener(
      "click",
      (event) => this.#hasDragged || exploration.pick(this.#nodeAt(event)),
    );
    canvas.addEventListener("dblclick", () => this.#look(0, 1));
    canvas.addEventListener("wheel", (event) => this.#zoom(event), { passive: false });
  }

  /**
   * @param {number} start
   * @param {number} span
   */
  #look(start, span) {
    this.#span = span;
    this.#start = Math.max(0, Math.min(start, 1 - span));
    this.#draw();
  }

  /** @param {WheelEvent} event */
  #zoom(event) {
    event.preventDefault();
    const least = Math.min(1, 12 / (this.exploration.structure?.leaves ?? 1));
    const span = Math.max(least, Math.min(1, this.#span * Math.exp(event.deltaY / 400)));
    const width = this.#canvas.clientWidth;
    this.#look(
      this.#start + ((this.#span - span) * event.offsetX + span * event.deltaX) / width,
      span,
    );
  }

  /** @param {PointerEvent} event */
  #move(event) {
    if (!event.buttons) return this.#point(this.#nodeAt(event));
    this.#hasDragged ||= Math.abs(event.movementX) > 1;
    this.#look(this.#start - (this.#span * event.movementX) / this.#canvas.clientWidth, this.#span);
  }

  /** @param {number | null} node */
  #point(node) {
    const { structure, sample } = this.exploration;
    if (node === this.#pointed || !structure || !sample) return;
    this.#pointed = node;
    this.exploration.pointAt(node);
    this.#caption.textContent =
      node === null
        ? HINT
        : `Node ${node}: marginal ${sample.marginals[node].toFixed(3)}, ` +
          `${structure.areas[node].toLocaleString("en")} pixels. Click two nodes to swap them.`;
  }

  /** @returns {(node: number) => [number, number]} Where a node is on the canvas. */
  #placer() {
    const { places = [], leaves = 1 } = this.exploration.structure ?? {};
    const [width, height] = [this.#canvas.clientWidth, this.#canvas.clientHeight].map(
      (size) => size - 2 * MARGIN,
    );
    return (node) => [
      MARGIN + (width * ((places[2 * node] + 0.5) / leaves - this.#start)) / this.#span,
      MARGIN + height * (1 - places[2 * node + 1]),
    ];
  }

  /** @param {MouseEvent} event */
  #nodeAt({ offsetX, offsetY }) {
    const place = this.#placer();
    let [nearest, least] = [/** @type {number | null} */ (null), REACH];
    for (const node of this.exploration.structure?.parents.keys() ?? []) {
      const [x, y] = place(node);
      const distance = Math.hypot(x - offsetX, y - offsetY);
      if (distance < least) [nearest, least] = [node, distance];
    }
    return nearest;
  }

  #draw() {
    this.#frame ||= requestAnimationFrame(() => {
      this.#frame = 0;
      this.#paint();
    });
  }

  #paint() {
    const canvas = this.#canvas;
    const { structure, sample, leaf, lit } = this.exploration;
    const context = canvas.getContext("2d");
    canvas.width = canvas.clientWidth * devicePixelRatio;
    canvas.height = canvas.clientHeight * devicePixelRatio;
    if (!context || !structure || !sample) return;
    context.scale(devicePixelRatio, devicePixelRatio);
    const { leaves, children, parents } = structure;
    const place = this.#placer();
    const ticks = structure.marks.map(([y, text]) => {
      const top = `${MARGIN + (canvas.clientHeight - 2 * MARGIN) * (1 - y)}px`;
      return h("small", { class: "number", style: { top } }, text);
    });
    fill(this.#axis, h("small", { class: "title" }, "marginal"), ticks);
    const marks = this.exploration.litNodes();
    /** @type {(path: Path2D, node: number) => void} The line from a node up and across to its parent. */
    const stem = (path, node) => {
      const [[x, y], parent] = [place(node), place(parents[node])];
      path.moveTo(x, y);
      path.lineTo(x, parent[1]);
      path.lineTo(...parent);
    };

    /** By label; 0 is for what is cut, and -1 and -2 for what is lit. */
    const paths = new Map([0, -1, -2].map((label) => [label, new Path2D()]));
    const labels = new Int32Array(parents.length);
    labels.set(sample.leaves);
    for (let node = leaves; node < parents.length; node++) {
      const pair = children.subarray(2 * (node - leaves), 2 * (node - leaves + 1));
      labels[node] = labels[pair[0]] === labels[pair[1]] ? labels[pair[0]] : 0;
      for (const child of pair) {
        const key = -marks[child] || labels[node];
        const path = paths.get(key) ?? new Path2D();
        paths.set(key, path);
        stem(path, child);
      }
    }
    for (const [key, path] of [...paths].sort((a, b) => Number(a[0] < 0) - Number(b[0] < 0))) {
      const colour = key < 0 ? LIT_COLOURS[-key - 1] : key > 0 && colourOf(key);
      context.strokeStyle = colour ? css(colour) : getComputedStyle(canvas).color;
      context.lineWidth = key < 0 ? 2 : 1;
      context.globalAlpha = lit.length && key >= 0 ? 0.45 : 1;
      context.stroke(path);
    }
    context.globalAlpha = 1;
    const way = new Path2D();
    for (let node = leaf ?? -1; parents[node] >= 0; node = parents[node]) stem(way, node);
    Object.assign(context, { strokeStyle: PATH_COLOUR, lineWidth: 2 }).stroke(way);
    for (const [index, node] of lit.entries()) {
      const dot = new Path2D();
      dot.arc(...place(node), 4.5, 0, 2 * Math.PI);
      Object.assign(context, { fillStyle: css(LIT_COLOURS[index]) }).fill(dot);
      Object.assign(context, { strokeStyle: "#000a", lineWidth: 1 }).stroke(dot);
    }
  }
}
