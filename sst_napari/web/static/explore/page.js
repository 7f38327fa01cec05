// The page for exploring: drop an image on it, with its ground truths.

import { zoomKeys } from "../canvas/controls.js";
import { button, fill, h, icon, meter, select } from "../common/dom.js";
import { acceptDrops, chooseFiles, download } from "../common/files.js";
import { bindKeys } from "../common/keys.js";
import { keepDoing } from "../common/pacing.js";
import { attempting, dialog, messageOf, popover } from "../common/popups.js";
import { ask, query } from "../common/wire.js";
import { page } from "../lead/parts.js";
import { Dendrogram } from "./dendrogram.js";
import { Exploration } from "./exploration.js";
import { panel } from "./panel.js";
import { ExploreView } from "./view.js";

/** @type {Exploration | null} It stays while other pages are looked at. */
let current = null;

/** @param {import("../lead/main.js").Context} context */
export async function explore({ state, parameters, signal }) {
  const root = h("div", { class: "explore" });
  let life = new AbortController();
  /** The demo downloads nothing unasked. */
  const firstModel = state.study.is_demo ? state.study.settings.model : null;

  /** @type {(opened: Promise<any>, truths?: File[], model?: string | null) => Promise<void>} */
  const open = async (opened, truths = [], model = firstModel) => {
    const own = await Exploration.of(await opened);
    await own.addTruths(truths);
    current = own;
    show(model);
  };
  const openFiles = attempting(async (/** @type {File[]} */ files) => {
    /** @param {File} image */
    const begin = (image) => {
      const truths = files.filter((file) => file !== image);
      return open(ask(query("uploads/explore", { name: image.name }), image), truths);
    };
    const candidates = files
      .filter(({ name }) => !/\.mat$/i.test(name))
      .sort((a, b) => b.size - a.size);
    if (!candidates.length && current) return current.addTruths(files);
    if (candidates.length < 2 && !current) return begin(candidates[0] ?? files[0]);
    const titles = Object.fromEntries(candidates.map(({ name }, index) => [index, name]));
    const list = select(
      { ...titles, ...(current ? { open: `The open one, ${current.name}` } : {}) },
      "0",
      { "aria-label": "The image" },
    );
    dialog(
      "Which is the image?",
      [list, h("p", { class: "muted" }, "Any other files are its ground truths.")],
      {
        label: "Open",
        run: () =>
          list.value === "open" ? current?.addTruths(files) : begin(candidates[Number(list.value)]),
      },
    );
  });

  /** @param {string | null} model The one to predict with, if there is no tree yet. */
  const show = (model) => {
    life.abort();
    life = new AbortController();
    if (signal.aborted) return;
    const close = () => {
      current = null;
      history.replaceState(null, "", "#explore");
      show(null);
    };
    const sample = attempting((/** @type {string} */ name) =>
      open(ask("explore/sample", { name })),
    );
    const alive = AbortSignal.any([life.signal, signal]);
    fill(
      root,
      current
        ? workspace(current, state.study.models, model, close, alive)
        : invitation(openFiles, sample),
    );
  };

  const item = parameters.get("item");
  if (item === null) show(firstModel);
  else await open(ask(query("explore/item", { item }), {}), [], state.study.settings.model);
  return acceptDrops(root, openFiles);
}

/**
 * @param {(files: File[]) => unknown} openFiles
 * @param {(name: string) => unknown} sample
 */
function invitation(openFiles, sample) {
  const zone = h(
    "div",
    { class: "drop-zone" },
    h("div", { class: "medal" }, icon("network")),
    h("b", {}, "Drop an image here, with any ground truths"),
    h(
      "small",
      {},
      "Truths are label images, or a BSDS500 .mat file. Nothing is added to the study.",
    ),
    button("Choose files", () => chooseFiles(openFiles), { icon: "upload", kind: "primary" }),
    h(
      "div",
      { class: "row wrap muted" },
      "Or try",
      button("A photo", () => sample("photo")),
      button("A scene with four truths", () => sample("scene")),
    ),
  );
  return page("Explore", "An image's superpixels, samples, tree, scores and swaps.", [], zone);
}

/**
 * @param {Exploration} own
 * @param {string[]} models
 * @param {string | null} first The model to predict with, if there is no tree yet.
 * @param {() => void} close
 * @param {AbortSignal} signal
 */
function workspace(own, models, first, close, signal) {
  const view = new ExploreView(own, signal);
  const side = panel(own, view, signal);
  const facts = h("small", { class: "clipped" });
  const busy = h("div", { class: "floating busy", role: "status", hidden: true });
  const list = select(Object.fromEntries(models.map((name) => [name, name])), "", {
    "aria-label": "Model",
  });
  const describe = () => {
    const { prediction, structure, picture } = own;
    const size = `${picture.shape[1]} × ${picture.shape[0]}`;
    facts.textContent = structure
      ? `${size} · ${structure.leaves.toLocaleString("en")} superpixels`
      : size;
    list.value = models.find((name) => name.split("/").at(-1) === prediction?.model) ?? "";
    side.inert = !structure;
  };
  /** @param {string | null} model */
  const predict = async (model) => {
    const waiting = new AbortController();
    /** @param {[string, number]} progress */
    const tell = ([step, share]) => {
      if (waiting.signal.aborted) return;
      fill(
        busy,
        h("span", { class: "row" }, icon("loader-circle"), `${step}…`),
        share > 0 && meter(share),
      ).hidden = false;
    };
    tell(["Segmenting", 0]);
    keepDoing(() => ask(own.route("explore/progress")).then(tell), 400, waiting.signal);
    list.disabled = side.inert = true;
    const problem = await own.predict(model).then(() => "", messageOf);
    waiting.abort();
    const offline = button("Use the offline model", () => predict("offline"));
    fill(busy, h("p", { class: "problem" }, problem), model !== "offline" && offline).hidden =
      !problem;
    list.disabled = false;
    describe();
  };
  list.addEventListener("change", () => predict(list.value));
  bindKeys(zoomKeys(view.viewer), signal);
  view.viewer.element.append(busy);
  describe();
  if (!own.prediction) predict(first);
  const header = h(
    "header",
    { class: "row" },
    h("div", { class: "title grow" }, h("b", { class: "clipped" }, own.name), facts),
    h("label", { class: "row muted" }, "Model", list),
    popover(
      button("Figure", () => {}, { icon: "download" }),
      () => figuresPanel(own),
    ),
    button("Another image", close, { icon: "image-plus" }),
  );
  return h(
    "div",
    { class: "exploring" },
    header,
    view.viewer.element,
    new Dendrogram(own, signal).element,
    side,
  );
}

/** @param {Exploration} own */
function figuresPanel(own) {
  const rows = Object.entries(own.figures).map(([name, title]) => {
    const buttons = ["png", "svg"].map((kind) => {
      const save = () => download(own.route("explore/figure", { name, kind, ...own.asked }));
      return button(kind.toUpperCase(), attempting(save), { kind: "quiet" });
    });
    const isEmpty = name === "swaps" && !own.position;
    return !isEmpty && h("div", { class: "row" }, h("span", { class: "grow" }, title), buttons);
  });
  return [h("h3", {}, "Save a figure"), ...rows];
}
