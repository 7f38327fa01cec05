// Adding images to the study.

import { button, counted, fill, h, icon, meter } from "../common/dom.js";
import { acceptDrops, chooseFiles } from "../common/files.js";
import { dialog, messageOf } from "../common/popups.js";
import { ask, query } from "../common/wire.js";

/** @import { State } from "./state.js" */

const CLUTTER = /^(\..*|thumbs\.db|desktop\.ini)$/i;

/** @param {State} state */
export function dropZone(state) {
  const take = (/** @type {File[]} */ files) => upload(state, files);
  const zone = h(
    "div",
    { class: "drop-zone" },
    h("div", { class: "medal" }, icon("image-plus")),
    h("b", {}, "Drop images or a folder here"),
    h("small", {}, "PNG, JPEG, TIFF, and the files that microscopes write"),
    button("Choose files", () => chooseFiles(take), { icon: "upload", kind: "primary" }),
  );
  return acceptDrops(zone, take);
}

/**
 * Send files one by one. The dialog names each that was renamed or left out, and why.
 * @param {State} state
 * @param {File[]} chosen
 */
export async function upload(state, chosen) {
  const files = chosen.filter(({ name }) => !CLUTTER.test(name));
  const progress = h("div", { class: "stack", role: "status" });
  const notes = h("ul", { class: "notes" });
  const box = dialog("Adding images", [progress, notes]);
  /** @param {string[]} texts */
  const note = (texts) => notes.append(...texts.map((text) => h("li", {}, text)));
  const batch = `${Date.now()}`;
  const { limits } = state.study;
  for (const [index, file] of files.entries()) {
    if (!box.open) break;
    const name = h("p", { class: "clipped" }, `${index + 1} of ${files.length}: ${file.name}`);
    fill(progress, name, meter(index / files.length));
    try {
      const remedy = "copy it into the study's folder";
      if (file.size > limits.upload)
        throw new Error(`It has over ${limits.upload / 1e9} GB; ${remedy}.`);
      await ask(query("uploads/image", { batch, name: file.name }), file);
    } catch (error) {
      note([`${file.name} was not added. ${messageOf(error)}`]);
    }
  }
  fill(progress, h("p", { class: "row" }, icon("loader-circle"), "Looking at the images…"));
  try {
    const result = await state.change(query("images/add", { batch }));
    note(result.notes);
    fill(
      progress,
      h("p", { class: "row" }, icon("circle-check"), `Added ${counted(result.added, "image")}.`),
    );
  } catch (error) {
    fill(progress, h("p", { class: "problem" }, messageOf(error)));
  }
}
