// The explored image, with its sample or one of the maps, and the regions that are lit.

import { heatLegend, heatPaint, outlined, segmentPaint, WHITE } from "../canvas/colours.js";
import { viewControls } from "../canvas/controls.js";
import { CLEAR, Overlay, rgba } from "../canvas/overlay.js";
import { Pointers } from "../canvas/pointers.js";
import { Viewer } from "../canvas/viewer.js";
import { fill, h } from "../common/dom.js";
import { LIT_COLOURS } from "./dendrogram.js";

export const TRUTH = "truth ";
/** @type {import("../canvas/overlay.js").Paint[]} For the tree's cuts, from its leaves upwards. */
const TREE_LINES = [
  [0, rgba(WHITE, 0.14)],
  [0, rgba(WHITE, 0.55), rgba([0, 0, 0], 0.12)],
  [0, rgba(WHITE, 1), rgba([0, 0, 0], 0.3)],
];

function lineLegend() {
  const wedge = h("i", { class: "wedge" });
  return h("small", { class: "row legend" }, "Marginal across a border: 1", wedge, "0");
}

export class ExploreView {
  viewer = new Viewer("The image and its sample");
  /** "sample", "uncertainty", "error", "picture", or `TRUTH` and a ground truth's name. */
  shown = "sample";
  showsTree = true;
  #legend = h("div", { class: "floating map-legend", hidden: true });

  /**
   * @param {import("./exploration.js").Exploration} exploration
   * @param {AbortSignal} signal
   */
  constructor(exploration, signal) {
    const { viewer } = this;
    const { picture } = exploration;
    const blank = new Int32Array(1);
    this.exploration = exploration;
    this.main = new Overlay(blank, picture.shape, () => CLEAR);
    this.lines = TREE_LINES.map(
      (paint) => new Overlay(blank, picture.shape, (label) => (label ? paint : CLEAR)),
    );
    this.lit = new Overlay(blank, picture.shape, (mark) =>
      mark
        ? outlined(LIT_COLOURS[mark - 1], ["uncertainty", "error"].includes(this.shown) ? 0 : 0.45)
        : CLEAR,
    );
    viewer.overlays = [...this.lines, this.main, this.lit];
    viewer.element.append(this.#legend, viewControls(viewer));
    viewer.show(picture);
    /** @param {number[]} point */
    const click = ([row, column]) => {
      const leaf = viewer.contains([row, column])
        ? exploration.prediction?.superpixels[row * picture.shape[1] + column]
        : null;
      exploration.showPath(leaf === exploration.leaf ? null : (leaf ?? null));
    };
    new Pointers(viewer, { click }, signal);
    for (const type of ["sample", "scores", "truths"])
      exploration.addEventListener(type, () => this.show(), { signal });
    for (const type of ["structure", "focus"])
      exploration.addEventListener(type, () => this.#light(), { signal });
    this.show();
    this.#light();
  }

  show() {
    const { shown, main, lines, viewer } = this;
    const { prediction, sample, structure, scores, truths } = this.exploration;
    const truth = truths.get(shown.slice(TRUTH.length));
    const levels =
      shown === "uncertainty" ? structure?.uncertainty : shown === "error" && scores?.error;
    const segments = (/** @type {number} */ label) => segmentPaint(label, 0.22);
    main.visible = true;
    if (shown.startsWith(TRUTH) && truth)
      Object.assign(main, { labels: truth, table: null, paint: segments });
    else if (levels && prediction)
      Object.assign(main, { labels: prediction.superpixels, table: levels, paint: heatPaint });
    else if (shown === "sample" && sample && prediction) {
      const labels = sample.pieces ? prediction.pieces : prediction.superpixels;
      Object.assign(main, { labels, table: sample.pieces ?? sample.leaves, paint: segments });
    } else main.visible = false;
    viewer.brightness = levels ? 0.6 : 1;
    const showsLines = this.showsTree && !!structure && shown === "sample";
    const heat = shown === "error" ? heatLegend("none", "worst") : heatLegend("sure", "varies");
    fill(this.#legend, levels ? heat : lineLegend()).hidden = !levels && !showsLines;
    for (const [level, own] of lines.entries()) {
      const table = structure?.cuts[level];
      own.visible = showsLines;
      if (table && table !== own.table)
        Object.assign(own, { labels: prediction?.superpixels, table, stale: true });
    }
    viewer.refresh(main, this.lit);
  }

  #light() {
    const { exploration, lit } = this;
    lit.visible = exploration.lit.length > 0 && !!exploration.structure;
    if (lit.visible)
      Object.assign(lit, {
        labels: exploration.prediction?.superpixels,
        table: exploration.litNodes(),
      });
    this.viewer.refresh(lit);
  }
}
