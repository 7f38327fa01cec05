// The controls beside the explored image: samples, what is shown, scores and swaps.

import {
  button,
  checkbox,
  counted,
  fill,
  h,
  segmented,
  select,
  slider,
  svg,
} from "../common/dom.js";
import { chooseFiles, download } from "../common/files.js";
import { bindKeys } from "../common/keys.js";
import { attempting } from "../common/popups.js";
import { copyButton } from "../lead/parts.js";
import { TRUTH } from "./view.js";

/** @import { Exploration } from "./exploration.js" */
/** @import { Child } from "../common/dom.js" */

const BIAS_KEY_STEP = 0.25;
const PLAY_MILLISECONDS = 500;

/**
 * @param {Exploration} exploration
 * @param {import("./view.js").ExploreView} view
 * @param {AbortSignal} signal
 */
export function panel(exploration, view, signal) {
  /** @type {(types: string[], draw: () => unknown) => void} */
  const follow = (types, draw) => {
    for (const type of types) exploration.addEventListener(type, draw, { signal });
    draw();
  };
  /** @type {(title: string, content: Child[]) => HTMLElement} */
  const section = (title, content) => h("section", { class: "stack" }, h("h3", {}, title), content);
  return h(
    "aside",
    {},
    section("Samples", samples(exploration, follow, signal)),
    section("Show", shown(exploration, view, follow)),
    section("Swaps", swaps(exploration, follow)),
    section("Against the ground truths", scores(exploration, follow)),
  );
}

/** @typedef {(types: string[], draw: () => unknown) => void} Follow */

/**
 * @param {Exploration} own
 * @param {Follow} follow
 * @param {AbortSignal} signal
 */
function samples(own, follow, signal) {
  const range = { min: -own.biasRange, max: own.biasRange, step: 0.05, value: own.bias };
  const bias = slider("Bias", range, (value) => own.set({ bias: value }));
  const value = h("span", { class: "grow number muted" });
  const count = h("span", { class: "number" });
  const another = () => own.set({ seed: own.seed + 1, showsBest: false });
  let timer = 0;
  const toggle = () => {
    clearInterval(timer);
    timer = timer ? 0 : setInterval(another, PLAY_MILLISECONDS);
    play.ariaPressed = `${timer !== 0}`;
  };
  signal.addEventListener("abort", () => clearInterval(timer));
  const play = button("Play", toggle, {
    icon: "play",
    bare: true,
    key: "Shift-N",
    tip: "Draw samples in a loop.",
  });
  const best = button("Best", () => own.set({ showsBest: !own.showsBest }), {
    tip: "The one best segmentation.",
  });
  const source = segmented({ mixture: "Mixture", tree: "One tree" }, "mixture", (choice) =>
    own.set(choice === "mixture" ? { usesMixture: true, position: 0 } : { usesMixture: false }),
  );
  source.dataset.tip =
    "The mixture's samples vary as people do. The dendrogram and the swaps are about its first tree.";
  /** @param {number} by */
  const nudge = (by) => {
    bias.valueAsNumber += by;
    own.set({ bias: bias.valueAsNumber });
  };
  bindKeys(
    {
      N: another,
      "Shift-N": toggle,
      ",": () => nudge(-BIAS_KEY_STEP),
      ".": () => nudge(BIAS_KEY_STEP),
    },
    signal,
  );
  follow(["sample"], () => {
    value.textContent = own.bias.toFixed(2);
    count.textContent = own.sample ? counted(own.sample.segments, "segment") : "";
    best.ariaPressed = `${own.showsBest}`;
    source.show(own.usesMixture ? "mixture" : "tree");
  });
  const draw = button("New sample", another, { icon: "dices", kind: "primary grow", key: "N" });
  const ends = h(
    "div",
    { class: "row between" },
    h("small", {}, "Finer"),
    h("small", {}, "Coarser"),
  );
  return [
    h("div", {}, h("div", { class: "row" }, h("b", {}, "Bias"), value, count), bias, ends),
    h("div", { class: "row" }, draw, play, best),
    source,
  ];
}

/**
 * @param {Exploration} own
 * @param {import("./view.js").ExploreView} view
 * @param {Follow} follow
 */
function shown(own, view, follow) {
  const place = h("div", { class: "grow" });
  follow(["truths"], () => {
    const titles = {
      sample: "The sample",
      uncertainty: "Uncertainty",
      ...(own.truths.size ? { error: "Error" } : {}),
      ...Object.fromEntries([...own.truths.keys()].map((name) => [TRUTH + name, `Truth: ${name}`])),
      picture: "The image alone",
    };
    const list = select(titles, view.shown, { "aria-label": "Show" });
    list.addEventListener("change", () => Object.assign(view, { shown: list.value }).show());
    fill(place, list);
  });
  const lines = checkbox("Tree", true, (showsTree) => Object.assign(view, { showsTree }).show());
  lines.dataset.tip = "Nested borders: the higher in the tree two regions merge, the bolder.";
  return [h("div", { class: "row go" }, place, lines)];
}

/**
 * @param {Exploration} own
 * @param {Follow} follow
 */
function scores(own, follow) {
  const body = h("div");
  const copy = copyButton(() => (own.scores ? [own.scores.header, ...own.scores.rows] : []));
  follow(["scores", "truths"], () => {
    copy.hidden = !own.scores;
    if (!own.truths.size)
      return fill(
        body,
        h("p", { class: "muted" }, "Add label images, or a BSDS500 .mat file, to score the tree."),
      );
    if (!own.scores) return fill(body, h("p", { class: "muted" }, "Scoring…"));
    const head = h(
      "tr",
      {},
      own.scores.header.map((title) => h("th", {}, title)),
    );
    const { tips } = own.scores;
    const rows = own.scores.rows.map((cells, row) =>
      h(
        "tr",
        { "data-tip": tips[row] },
        cells.map((text) => h("td", {}, text)),
      ),
    );
    fill(body, h("table", { class: "scores number" }, head, rows));
  });
  const add = () => chooseFiles(attempting((files) => own.addTruths(files)));
  return [
    body,
    h(
      "div",
      { class: "row" },
      button("Add ground truths", add, { icon: "plus", kind: "grow" }),
      copy,
    ),
  ];
}

/**
 * @param {Exploration} own
 * @param {Follow} follow
 */
function swaps(own, follow) {
  let isGuided = false;
  const swap = attempting((/** @type {"picked" | "step" | "run"} */ kind) =>
    own.swap(kind, isGuided),
  );
  const step = button("Step", () => swap("step"), { kind: "grow", tip: "Make the best swap." });
  const run = button("Run", () => swap("run"), { kind: "grow", tip: "Swap until none helps." });
  const stop = button("Stop", () => Object.assign(own, { isSwapping: false }), { kind: "grow" });
  const picked = button("Swap the two nodes", () => swap("picked"), { icon: "arrow-left-right" });
  const saveIt = () =>
    download(own.route("explore/tree", { position: own.position, bias: own.bias }));
  const save = button("Download this tree", attempting(saveIt), { icon: "download", bare: true });
  const guide = checkbox("Guided by the ground truths", false, (checked) => {
    isGuided = checked;
  });
  const history = slider("History", { min: 0, max: 0, step: 1, value: 0 }, (position) =>
    own.set({ position, usesMixture: false }),
  );
  const curve = svg("polyline", { "vector-effect": "non-scaling-stroke" });
  const caption = h("small", { class: "number" });
  const past = h(
    "div",
    {},
    svg("svg", { class: "curve", viewBox: "0 -0.1 1 1.2", preserveAspectRatio: "none" }, curve),
    history,
    caption,
  );
  follow(["structure", "focus", "truths"], () => {
    const { swaps: made, position, isSwapping } = own;
    const objectives = [own.origin, ...made.map(({ objective }) => objective)];
    const [least, most] = [Math.min(...objectives), Math.max(...objectives)];
    curve.setAttribute(
      "points",
      objectives
        .map((value, k) => `${k / (made.length || 1)},${(most - value) / (most - least || 1)}`)
        .join(" "),
    );
    Object.assign(history, { max: made.length, value: position, disabled: isSwapping });
    caption.textContent = `${position} of ${counted(made.length, "swap")}: distance ${objectives[0].toFixed(4)} → ${objectives[position].toFixed(4)}`;
    past.hidden = !made.length;
    guide.hidden = !own.truths.size;
    picked.hidden = own.picks.length < 2;
    [run.hidden, stop.hidden, step.disabled] = [isSwapping, !isSwapping, isSwapping];
  });
  return [h("div", { class: "row" }, step, run, stop, save), picked, guide, past];
}
