// Getting files from the user, and to them.

import { h } from "./dom.js";
import { notify } from "./popups.js";
import { refusal } from "./wire.js";

/**
 * Open the system's dialog for files.
 * @param {(files: File[]) => unknown} take
 */
export function chooseFiles(take) {
  const input = h("input", { type: "file", multiple: true });
  input.addEventListener("change", () => take([...(input.files ?? [])]));
  input.click();
}

/**
 * Let files, or folders of them, be dropped on an element. It is `dropping` meanwhile.
 * @param {HTMLElement} element
 * @param {(files: File[]) => unknown} take
 */
export function acceptDrops(element, take) {
  element.addEventListener("dragover", ({ dataTransfer }) => {
    element.classList.toggle("dropping", dataTransfer?.types.includes("Files"));
  });
  element.addEventListener("dragleave", () => element.classList.remove("dropping"));
  element.addEventListener("drop", async ({ dataTransfer }) => {
    element.classList.remove("dropping");
    const found = [...(dataTransfer?.items ?? [])].map((item) => {
      const entry = item.webkitGetAsEntry();
      return entry?.isDirectory ? filesIn(entry) : (item.getAsFile() ?? []);
    });
    const files = (await Promise.all(found)).flat();
    if (files.length) take(files);
  });
  return element;
}

/**
 * List a folder's files. Folders within it often hold masks, so they are named and left out.
 * @param {any} folder
 * @returns {Promise<File[]>}
 */
async function filesIn(folder) {
  const reader = folder.createReader();
  const entries = [];
  do {
    entries.push(await new Promise((resolve, reject) => reader.readEntries(resolve, reject)));
  } while (entries.at(-1).length);
  const visible = entries.flat().filter(({ name }) => !name.startsWith("."));
  const inner = visible.filter(({ isFile }) => !isFile).map(({ name }) => name);
  if (inner.length) notify(`The folders within ${folder.name} were left out: ${inner.join(", ")}.`);
  const files = visible.filter(({ isFile }) => isFile);
  return Promise.all(
    files.map((entry) => new Promise((resolve, reject) => entry.file(resolve, reject))),
  );
}

/**
 * Save what a route answers, under the name that it gives.
 * @param {string} route Relative to /api/.
 * @returns {Promise<string[]>} The server's remarks on it.
 */
export async function download(route) {
  const response = await fetch(`api/${route}`);
  if (!response.ok) throw await refusal(response);
  const name = response.headers.get("Content-Disposition")?.match(/filename="(.*)"/)?.[1];
  const href = URL.createObjectURL(await response.blob());
  h("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
  return JSON.parse(response.headers.get("X-Notes") ?? "[]");
}
