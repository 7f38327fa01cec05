// One image that is being explored: what the user has chosen, and what the server has answered.

import { Picture } from "../canvas/picture.js";
import { latestOnly } from "../common/pacing.js";
import { attempting, notify } from "../common/popups.js";
import { ask, floats, integers, query } from "../common/wire.js";

/**
 * @typedef {object} Structure A tree, whose nodes are its leaves and then its merges.
 * @property {number} leaves
 * @property {boolean} sawTruths
 * @property {Int32Array} children Two for each merge.
 * @property {Int32Array} parents -1 for the root.
 * @property {Float32Array} places Each node's x and y in the dendrogram.
 * @property {[number, string][]} marks The height and the text of each mark on its axis.
 * @property {Int32Array} areas
 * @property {Int32Array[]} cuts Each leaf's label in cuts at three heights, from the lowest.
 * @property {Int32Array} uncertainty For each leaf, from 0 to 255.
 */
/**
 * @typedef {object} Sample
 * @property {Int32Array} leaves Each leaf's label.
 * @property {Int32Array | null} pieces Each piece's label, in a sample of the mixture.
 * @property {Float32Array} marginals
 * @property {number} segments
 */

/** @typedef {{key: string, name: string, bias_range: number, figures: Record<string, string>}} Opened */

const SCORE_AFTER_MILLISECONDS = 250;

/** It sends the events "structure", "sample", "scores", "truths" and "focus". */
export class Exploration extends EventTarget {
  bias = 0;
  seed = 0;
  showsBest = false;
  usesMixture = true;
  /** How many swaps are in force. */
  position = 0;
  /** @type {{nodes: number[], objective: number}[]} */
  swaps = [];
  /** The objective before the first swap. */
  origin = 0;
  isSwapping = false;
  /** @type {{model: string, trees: number, superpixels: Int32Array, pieces: Int32Array} | null} */
  prediction = null;
  /** @type {Structure | null} */
  structure = null;
  /** @type {Sample | null} */
  sample = null;
  /** @type {Map<string, Int32Array>} */
  truths = new Map();
  /** @type {{header: string[], rows: string[][], tips: string[], error: Int32Array} | null} */
  scores = null;
  /** @type {number[]} The nodes that were clicked, of which two can be swapped. */
  picks = [];
  /** @type {number[]} Those whose regions are lit. */
  lit = [];
  /** @type {number | null} The leaf whose path to the root is shown. */
  leaf = null;
  #structureAt = -1;
  #timer = 0;

  /**
   * @param {Opened} opened
   * @param {Picture} picture
   */
  constructor({ key, name, bias_range, figures }, picture) {
    super();
    this.key = key;
    this.name = name;
    this.biasRange = bias_range;
    this.figures = figures;
    this.picture = picture;
  }

  /** @param {Opened} opened */
  static async of(opened) {
    const own = new Exploration(
      opened,
      await Picture.load(query("explore/picture", { key: opened.key })),
    );
    await own.#readTruths();
    return own;
  }

  /**
   * @param {string} route
   * @param {Record<string, unknown>} [values]
   */
  route(route, values = {}) {
    const given = Object.entries(values).filter(([, value]) => value !== null);
    return query(route, { key: this.key, ...Object.fromEntries(given) });
  }

  /** What names the sample to the server. */
  get asked() {
    const { bias, usesMixture, position, showsBest, seed } = this;
    return { bias, position: usesMixture ? null : position, seed: showsBest ? null : seed };
  }

  /** @param {string} type */
  #tell(type) {
    this.dispatchEvent(new Event(type));
  }

  /** @param {File[]} files */
  async addTruths(files) {
    for (const file of files) {
      await attempting(ask)(this.route("uploads/truth", { name: file.name }), file);
    }
    await this.#readTruths();
    this.#score();
  }

  async #readTruths() {
    const { names, parts } = await ask(this.route("explore/truths"));
    for (const name of names)
      this.truths.set(name, await this.picture.labels(parts[`truth ${name}`]));
    this.#tell("truths");
  }

  /** @param {string | null} model With none, the one that suits the picture. */
  async predict(model) {
    const found = await ask(this.route("explore/predict"), { model });
    const superpixels = await this.picture.labels(found.parts.superpixels);
    const pieces = await this.picture.labels(found.parts.pieces);
    Object.assign(this, { structure: null, sample: null, scores: null, swaps: [], position: 0 });
    this.prediction = { ...found, superpixels, pieces };
    this.#structureAt = -1;
    await Promise.all([this.#update(), this.#readTruths()]);
  }

  /** @param {Partial<Pick<Exploration, "bias" | "seed" | "showsBest" | "usesMixture" | "position">>} values */
  set(values) {
    Object.assign(this, values);
    return this.#update();
  }

  #update = latestOnly(
    attempting(async () => {
      if (!this.prediction) return;
      const { position } = this;
      const [drawn, structure] = await Promise.all([
        ask(this.route("explore/draw", this.asked)),
        position !== this.#structureAt && this.#readStructure(position),
      ]);
      const { leaves, pieces, marginals } = drawn.parts;
      this.sample = {
        ...drawn,
        leaves: await integers(leaves),
        pieces: pieces ? await integers(pieces) : null,
        marginals: await floats(marginals),
      };
      if (structure) {
        const lit = this.swaps[position - 1]?.nodes ?? [];
        Object.assign(this, { structure, picks: [], lit, leaf: null });
        this.#structureAt = position;
        this.#tell("structure");
      }
      this.#tell("sample");
      clearTimeout(this.#timer);
      this.#timer = setTimeout(this.#score, SCORE_AFTER_MILLISECONDS);
    }),
  );

  /**
   * @param {number} position
   * @returns {Promise<Structure>}
   */
  async #readStructure(position) {
    const answer = await ask(this.route("explore/structure", { position }));
    const { parts, leaves, marks, saw_truths: sawTruths } = answer;
    const children = await integers(parts.children);
    const parents = new Int32Array(2 * leaves - 1).fill(-1);
    for (const [index, child] of children.entries()) parents[child] = leaves + (index >> 1);
    const [areas, uncertainty] = await Promise.all([parts.areas, parts.uncertainty].map(integers));
    const places = await floats(parts.places);
    const flat = await integers(parts.cuts);
    const cuts = [0, 1, 2].map((level) => flat.subarray(level * leaves, (level + 1) * leaves));
    return { cuts, leaves, sawTruths, children, parents, places, marks, areas, uncertainty };
  }

  /** @type {unknown[]} What the scores that are on show were made from. */
  #scored = [];

  #score = latestOnly(
    attempting(async () => {
      const { position, bias, structure } = this;
      const basis = [bias, structure, ...this.truths.values()];
      if (!structure || !this.truths.size || basis.every((own, k) => own === this.#scored[k]))
        return;
      const found = await ask(this.route("explore/scores", { position, bias }));
      this.scores = { ...found, error: await integers(found.parts.error) };
      this.#scored = basis;
      this.#tell("scores");
    }),
  );

  /**
   * Swap the two picked nodes, or make the best swap, or go on until none helps.
   * @param {"picked" | "step" | "run"} kind
   * @param {boolean} guided By the truths, and not by the model.
   */
  async swap(kind, guided) {
    if (this.isSwapping) return;
    this.isSwapping = true;
    this.#tell("focus");
    try {
      do {
        const { position } = this;
        const asked = {
          position,
          guided,
          count: kind === "run" ? 100 : 1,
          nodes: kind === "picked" ? this.picks : null,
        };
        const { before, swaps } = await ask(this.route("explore/swap"), asked);
        if (!swaps.length) return notify("No swap improves this tree any more.");
        this.swaps = [...this.swaps.slice(0, position), ...swaps];
        if (!position) this.origin = before;
        this.#structureAt = -1;
        await this.set({ position: this.swaps.length, usesMixture: false });
      } while (kind === "run" && this.isSwapping);
    } finally {
      this.isSwapping = false;
      this.#tell("focus");
    }
  }

  /** @param {number | null} node Light its two children while the pointer is on it. */
  pointAt(node) {
    const { leaves = 0, children = [] } = this.structure ?? {};
    const row = 2 * ((node ?? 0) - leaves);
    this.lit = node === null ? this.picks : row < 0 ? [node] : [children[row], children[row + 1]];
    this.#tell("focus");
  }

  /** @param {number | null} node Pick it, as the first or the second of two; null picks none. */
  pick(node) {
    this.picks = node === null ? [] : this.picks.length === 1 ? [...this.picks, node] : [node];
    this.pointAt(null);
  }

  /** @param {number | null} leaf */
  showPath(leaf) {
    Object.assign(this, { leaf, picks: [], lit: leaf === null ? [] : [leaf] });
    this.#tell("focus");
  }

  /** For each node, 1 or 2 if it lies under the first or the second that is lit, and else 0. */
  litNodes() {
    const parents = this.structure?.parents ?? [];
    const marks = new Int32Array(parents.length);
    for (let node = parents.length - 1; node >= 0; node--) {
      marks[node] = this.lit.indexOf(node) + 1 || (marks[parents[node]] ?? 0);
    }
    return marks;
  }
}
