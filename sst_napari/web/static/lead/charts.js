// Charts of bars, in the form that the report's have.

import { h } from "../common/dom.js";
import { card } from "./parts.js";

/**
 * @typedef {object} Chart As charts.py has it.
 * @property {string} title
 * @property {{label: string, text: string, length: number, interval?: number[] | null}[]} bars
 * @property {boolean} [is_histogram]
 * @property {string[]} [ends] What stands below the ends of a histogram.
 */

/** @param {number} share */
function percent(share) {
  return `${100 * Math.max(0, Math.min(1, share))}%`;
}

/**
 * @param {Chart} chart
 * @param {string} [caption]
 */
export function chartCard(chart, caption = "") {
  return card(chart.title, caption, chart.is_histogram ? columns(chart) : rows(chart));
}

/** @param {Chart} chart */
function rows({ bars }) {
  const cells = bars.flatMap(({ label, text, length, interval }) => {
    const bar = h("i", { style: { width: percent(length) } });
    const whisker =
      interval &&
      h("u", { style: { left: percent(interval[0]), right: percent(1 - interval[1]) } });
    return [
      h("span", { class: "clipped" }, label),
      h("span", { class: "track" }, bar, whisker),
      h("span", { class: "number" }, text),
    ];
  });
  return h("div", { class: "bars" }, cells);
}

/** @param {Chart} chart */
function columns({ bars, ends = ["0", "0.5", "1"] }) {
  const cells = bars.map(({ label, text, length }) =>
    h(
      "span",
      { "data-tip": `${label}: ${text || 0}` },
      h("small", {}, text),
      h("i", { style: { height: percent(0.86 * length) } }),
    ),
  );
  const axis = h(
    "div",
    { class: "row between" },
    ends.map((end) => h("small", {}, end)),
  );
  return h("div", {}, h("div", { class: "columns" }, cells), axis);
}

/**
 * Chart some counts, of which the largest fills the card.
 * @param {string} title
 * @param {[label: string, count: number][]} counts
 * @param {string[]} [ends] If given, the bars stand.
 * @returns {Chart}
 */
export function countsChart(title, counts, ends) {
  const most = Math.max(1, ...counts.map(([, count]) => count));
  const bars = counts.map(([label, count]) => ({
    label,
    text: count || !ends ? `${count}` : "",
    length: count / most,
  }));
  return { title, bars, is_histogram: !!ends, ends };
}
