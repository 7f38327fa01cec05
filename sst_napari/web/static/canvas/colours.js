// How labels are coloured. The palettes are the server's, and so the window's.

import { h } from "../common/dom.js";
import { CLEAR, rgba } from "./overlay.js";

/** @import { Paint } from "./overlay.js" */

export const WHITE = [255, 255, 255];
/** @type {{labels: number[][], distinct: number, heat: number[][]}} */
export const palettes = { labels: [WHITE], distinct: 1, heat: [WHITE] };

/** @param {number} colour From 1, as the server numbers them. */
export function colourOf(colour) {
  return palettes.labels[(colour - 1) % palettes.labels.length];
}

/** @param {number[]} colour */
export function css(colour) {
  return `rgb(${colour.join(" ")})`;
}

/** @param {string} text Such as "#ff8000". */
export function fromHex(text) {
  return [1, 3, 5].map((start) => Number.parseInt(text.slice(start, start + 2), 16));
}

/**
 * A faint fill with a bright outline, whose dark rim makes it show on a bright picture too.
 * @param {number[]} colour
 * @param {number} opacity Of the fill.
 * @returns {Paint}
 */
export function outlined(colour, opacity) {
  const bright = colour.map((value) => Math.round(value + 0.35 * (255 - value)));
  const dark = colour.map((value) => Math.round(0.3 * value));
  return [rgba(colour, opacity), rgba(bright, 1), rgba(dark, 0.55)];
}

/**
 * Paint segments, and leave the background clear.
 * @param {number} colour
 * @param {number} opacity
 */
export function segmentPaint(colour, opacity) {
  return colour > 0 ? outlined(colourOf(colour), opacity) : CLEAR;
}

/**
 * Paint a level from 0 to 255, more opaque as it rises.
 * @param {number} level
 * @returns {Paint}
 */
export function heatPaint(level) {
  const colour = rgba(palettes.heat[level], 0.92 * Math.sqrt(level / 255));
  return [colour, colour];
}

/**
 * Say what the two ends of the heat colours mean.
 * @param {string} low
 * @param {string} high
 */
export function heatLegend(low, high) {
  const stops = [0, 64, 128, 192, 255].map((level) => css(palettes.heat[level]));
  const bar = h("i", { style: { background: `linear-gradient(to right, ${stops.join(", ")})` } });
  return h("small", { class: "row legend" }, low, bar, high);
}
