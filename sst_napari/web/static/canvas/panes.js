// Several views of one picture, side by side, which zoom and pan together.

import { h } from "../common/dom.js";
import { bindKeys } from "../common/keys.js";
import { segmentPaint } from "./colours.js";
import { PlaneSlider, viewControls, zoomKeys } from "./controls.js";
import { Overlay } from "./overlay.js";
import { Pointers } from "./pointers.js";
import { Viewer } from "./viewer.js";

/**
 * @typedef {object} Pane
 * @property {string} title
 * @property {Overlay} overlay
 * @property {import("../common/dom.js").Child[]} [details] Shown after the title.
 * @property {number} [brightness]
 */

/**
 * @param {Uint8Array<ArrayBuffer>} part
 * @param {import("./picture.js").Picture} picture
 */
export async function segmentsOverlay(part, picture) {
  return new Overlay(await picture.labels(part), picture.shape, (label) =>
    segmentPaint(label, 0.22),
  );
}

/**
 * @param {import("./picture.js").Picture} picture
 * @param {Pane[]} panes
 * @param {AbortSignal} signal
 */
export function linkedPanes(picture, panes, signal) {
  const viewers = panes.map(({ title }) => new Viewer(title));
  const figures = panes.map(({ title, overlay, details, brightness }, index) => {
    const viewer = viewers[index];
    Object.assign(viewer, {
      overlays: [overlay],
      brightness: brightness ?? 1,
      margins: [0, 0, 0, 0],
    });
    viewer.element.style.setProperty("--cursor", "grab");
    viewer.show(picture);
    viewer.followers.push(() => {
      for (const other of viewers) if (other !== viewer) other.follow(viewer);
    });
    new Pointers(viewer, {}, signal);
    const caption = h("figcaption", { class: "row" }, h("b", { class: "clipped" }, title), details);
    return h("figure", {}, caption, viewer.element);
  });
  const element = h("div", { class: "panes" }, figures);
  new ResizeObserver(() => arrange(element, panes.length, picture.shape)).observe(element);
  const refresh = () => {
    for (const viewer of viewers) viewer.refresh();
  };
  const planes = new PlaneSlider(refresh);
  planes.show(picture);
  bindKeys({ ...zoomKeys(viewers[0]), ...planes.keys }, signal);
  return h(
    "div",
    { class: "linked" },
    element,
    planes.element,
    viewControls(viewers[0], undefined, refresh),
  );
}

/**
 * Choose the number of columns that shows the pictures largest.
 * @param {HTMLElement} grid
 * @param {number} count
 * @param {number[]} shape
 */
function arrange(grid, count, [height, width]) {
  const sizes = Array.from({ length: Math.min(count, 4) }, (_, index) => {
    const room = Math.max(180, grid.clientHeight / Math.ceil(count / (index + 1)) - 56);
    return Math.min(grid.clientWidth / (index + 1) / width, room / height);
  });
  grid.style.gridTemplateColumns = `repeat(${sizes.indexOf(Math.max(...sizes)) + 1}, minmax(0, 1fr))`;
}
