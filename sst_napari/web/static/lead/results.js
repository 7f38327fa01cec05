// Training a model on the study, and downloading what the study has made.

import { banner, button, fill, h, icon, meter } from "../common/dom.js";
import { download } from "../common/files.js";
import { keepDoing } from "../common/pacing.js";
import { attempting, dialog } from "../common/popups.js";
import { ask, query } from "../common/wire.js";
import { card, page, table } from "./parts.js";

const DOCUMENTS = [
  ["report", "file-text", "Report", "One HTML page, with charts"],
  ["agreement", "table", "Agreement table", "CSV, with a row for each annotation"],
  ["measurements", "table", "Measurements", "CSV, with a row for each object"],
];
const EXPORTS = [
  ["png", "images", "PNG", "Label images"],
  ["tiff", "layers", "TIFF", "Calibrated, for Fiji"],
  ["coco", "package", "COCO", "Run-length masks"],
  ["coco-polygons", "pentagon", "COCO polygons", "For Label Studio and Detectron2"],
  ["geojson", "pentagon", "GeoJSON", "For QuPath"],
  ["rois", "lasso", "ImageJ ROIs", "For the ROI Manager"],
  ["nifti", "layers", "NIfTI", "For ITK-SNAP and 3D Slicer"],
  ["probabilities", "images", "Probabilities", "The share of annotators at each pixel"],
  ["staple", "stamp", "STAPLE", "A consensus that weighs the annotators"],
  ["mat", "package", "MATLAB", "In BSDS500's layout"],
];

/** @param {import("./main.js").Context} context */
export async function results({ state, signal }) {
  const training = h("div", { class: "stack" });
  let shown = "";
  const look = async () => {
    const run = await ask("training");
    if (JSON.stringify(run) === shown) return;
    shown = JSON.stringify(run);
    if (!run.step) await state.refresh();
    const act = (/** @type {string} */ route) => attempting(() => ask(route, {}).then(look));
    const model = h(
      "span",
      { class: "muted" },
      "The model in use is ",
      h("b", {}, state.study.settings.model),
      ".",
    );
    const busy = [
      h(
        "div",
        { class: "row" },
        icon("loader-circle"),
        h("b", { class: "grow" }, `${run.step}…`),
        button("Stop", act("training/stop")),
      ),
      meter(run.share),
    ];
    const idle = [
      run.problem && banner("bad", "triangle-alert", "Nothing was trained", run.problem),
      run.summary &&
        banner(
          run.in_use ? "good" : "info",
          run.in_use ? "circle-check" : "info",
          run.in_use ? "The new model is in use" : "The model is unchanged",
          run.summary,
        ),
      run.rows?.length > 0 && table(["On held-out images", "Before", "After"], run.rows),
      h(
        "div",
        { class: "row go" },
        button("Train", act("training/start"), { icon: "brain", kind: "primary" }),
        model,
      ),
    ];
    fill(training, run.step ? busy : idle);
  };
  await look();
  keepDoing(look, 1000, signal);
  return page(
    "Train and export",
    "Only finished work counts. Annotators can go on meanwhile.",
    [],
    card(
      "Train a model",
      "It learns from your annotators, and takes over only if it does better on images that it has not seen.",
      training,
    ),
    card("Report and tables", "", h("div", { class: "downloads" }, DOCUMENTS.map(downloader))),
    card(
      "Labels",
      "Each is a ZIP file of the whole study.",
      h("div", { class: "downloads" }, EXPORTS.map(downloader)),
    ),
  );
}

/** @param {string[]} row */
function downloader([kind, symbol, title, note]) {
  const medal = h("span", { class: "medal" }, icon(symbol));
  const fetchIt = async () => {
    own.disabled = true;
    fill(medal, icon("loader-circle"));
    try {
      const notes = await download(query("download", { kind }));
      if (notes.length)
        dialog("About this download", [
          h(
            "ul",
            { class: "notes" },
            notes.map((text) => h("li", {}, text)),
          ),
        ]);
    } finally {
      own.disabled = false;
      fill(medal, icon(symbol));
    }
  };
  const words = h("span", { class: "title grow" }, h("b", {}, title), h("small", {}, note));
  const own = h(
    "button",
    { class: "button download", onclick: attempting(fetchIt) },
    medal,
    words,
    icon("download"),
  );
  return own;
}
