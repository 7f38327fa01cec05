// The controls that float on a viewer: zoom, a scale bar, contrast and channels.

import { button, checkbox, fill, h, icon, slider } from "../common/dom.js";
import { latestOnly } from "../common/pacing.js";
import { popover } from "../common/popups.js";

/** @import { Child } from "../common/dom.js" */
/** @import { Channel } from "./picture.js" */
/** @import { Viewer } from "./viewer.js" */

const ZOOM_STEP = 1.4;

/** The slider through a volume's planes. For a flat picture it is hidden. */
export class PlaneSlider {
  /** @type {import("./picture.js").Picture | null} */
  picture = null;
  #input = slider("Plane", { min: 0, max: 0, step: 1, value: 0 }, (plane) => this.goTo(plane));
  #number = h("small", { class: "number" });
  element = h(
    "div",
    { class: "floating planes", hidden: true },
    icon("layers"),
    this.#input,
    this.#number,
  );
  keys = {
    Left: () => this.goTo(this.#input.valueAsNumber - 1),
    Right: () => this.goTo(this.#input.valueAsNumber + 1),
  };

  /** @param {() => void} changed Called once another plane is ready. */
  constructor(changed) {
    this.compose = latestOnly(() => this.picture?.compose(this.#input.valueAsNumber).then(changed));
    Object.assign(this.element.dataset, { title: "Plane", key: "← →" });
  }

  /** @param {import("./picture.js").Picture | null} picture */
  show(picture) {
    this.picture = picture;
    this.element.hidden = !picture?.isVolume;
    this.#input.max = `${(picture?.depth ?? 1) - 1}`;
    this.#set(picture?.plane ?? 0);
  }

  /** @param {number} plane */
  async goTo(plane) {
    this.#set(plane);
    if (this.picture?.isVolume) await this.compose();
  }

  /** @param {number} plane */
  #set(plane) {
    this.#input.valueAsNumber = plane;
    fill(this.#number, `${this.#input.valueAsNumber + 1} / ${this.picture?.depth}`);
  }
}

/**
 * @param {Viewer} viewer
 * @returns {Record<string, () => void>}
 */
export function zoomKeys(viewer) {
  const closer = () => viewer.zoom(ZOOM_STEP);
  return { "+": closer, "=": closer, "-": () => viewer.zoom(1 / ZOOM_STEP), 0: () => viewer.fit() };
}

/**
 * @param {Viewer} viewer
 * @param {() => Child[]} [above] What the display panel has above the contrast.
 * @param {() => void} [redraw] Called when the picture looks different.
 */
export function viewControls(viewer, above = () => [], redraw = () => viewer.draw()) {
  const keys = zoomKeys(viewer);
  /** @type {(label: string, icon: string, key: string) => HTMLButtonElement} */
  const small = (label, icon, key) =>
    button(label, keys[key] ?? (() => {}), { icon, key, bare: true, kind: "quiet" });
  const bar = h("span", { class: "scale-bar" });
  viewer.followers.push(() => showScale(viewer, bar));
  return h(
    "div",
    { class: "floating view-controls" },
    bar,
    small("Zoom out", "zoom-out", "-"),
    small("Zoom in", "zoom-in", "+"),
    small("Fit to the screen", "maximize", "0"),
    popover(small("Display", "sliders-horizontal", ""), () => [
      ...above(),
      contrastPanel(viewer, redraw),
    ]),
  );
}

/**
 * @param {Viewer} viewer
 * @param {HTMLElement} bar
 */
function showScale(viewer, bar) {
  const size = viewer.picture?.pixelSize;
  bar.hidden = !size;
  if (!size) return;
  const most = (90 * size[0]) / viewer.view.scale;
  const power = 10 ** Math.floor(Math.log10(most));
  const length = power * ([5, 2].find((times) => times * power <= most) ?? 1);
  const line = h("i", { style: { width: `${(90 * length) / most}px` } });
  fill(bar, `${Number(length.toPrecision(1))} ${size[1]}`, line);
}

/**
 * @param {Viewer} viewer
 * @param {() => void} redraw
 */
function contrastPanel({ picture }, redraw) {
  if (!picture) return null;
  const panel = h("div", { class: "stack" });
  const compose = latestOnly(() => picture.compose().then(redraw));
  const reset = () => {
    picture.channels = structuredClone(picture.defaults);
    build();
    compose();
  };
  const build = () => {
    const { channels, isColour } = picture;
    const title = h("h3", { class: "grow" }, channels.length > 1 ? "Channels" : "Contrast");
    const undo = button("Reset", reset, { icon: "rotate-ccw", bare: true, kind: "quiet" });
    const rows = isColour
      ? [
          h(
            "div",
            { class: "row" },
            channels.map((own) => switchFor(own, compose)),
          ),
          rangeFor(channels, compose),
        ]
      : channels.map((own) =>
          h(
            "div",
            {},
            channels.length > 1 && switchFor(own, compose, true),
            rangeFor([own], compose),
          ),
        );
    fill(panel, h("div", { class: "row" }, title, undo), rows);
  };
  build();
  return panel;
}

/**
 * @param {Channel} channel
 * @param {() => void} changed
 */
function switchFor(channel, changed, hasColour = false) {
  const shown = checkbox(channel.name, !channel.hidden, (checked) => {
    channel.hidden = checked ? undefined : true;
    changed();
  });
  const colour = h("input", { type: "color", value: channel.colour, "aria-label": "Colour" });
  colour.addEventListener("input", () => {
    channel.colour = colour.value;
    changed();
  });
  shown.classList.add("grow");
  return h("div", { class: "row grow" }, shown, hasColour && colour);
}

/**
 * Sliders for the black and the white of some channels, with their stored values.
 * @param {Channel[]} channels
 * @param {() => void} changed
 */
function rangeFor(channels, changed) {
  const [first] = channels;
  const ends = /** @type {const} */ ([
    ["low", "Black"],
    ["high", "White"],
  ]);
  const cells = ends.flatMap(([end, title]) => {
    const stored = () => Number((first.offset + first.gain * first[end]).toPrecision(5));
    const value = h("small", { class: "number" }, stored());
    const range = { min: 0, max: first.top, step: 1, value: first[end] };
    const control = slider(`${title} of ${first.name}`, range, (level) => {
      for (const channel of channels) channel[end] = level;
      fill(value, stored());
      changed();
    });
    return [h("small", {}, title), control, value];
  });
  return h("div", { class: "contrast" }, cells);
}
