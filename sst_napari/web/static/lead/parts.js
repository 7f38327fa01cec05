// What the lead's pages are put together from.

import { colourOf, css } from "../canvas/colours.js";
import { button, h, icon } from "../common/dom.js";
import { attempting, notify } from "../common/popups.js";
import { query } from "../common/wire.js";

/** @import { Child } from "../common/dom.js" */

/**
 * @param {string} title
 * @param {Child} subtitle
 * @param {Child[]} actions
 * @param {...Child} content
 */
export function page(title, subtitle, actions, ...content) {
  const words = h(
    "div",
    { class: "grow" },
    h("h1", {}, title),
    h("p", { class: "muted" }, subtitle),
  );
  return h("div", { class: "page" }, h("header", { class: "row wrap" }, words, actions), content);
}

/**
 * @param {string} title
 * @param {string} caption
 * @param {...(Child | Child[])} content
 */
export function card(title, caption, ...content) {
  const header = h("header", {}, h("h2", {}, title), caption && h("small", {}, caption));
  return h("section", { class: "card" }, header, ...content);
}

/**
 * @param {Child[]} header
 * @param {Child[][]} rows
 */
export function table(header, rows) {
  const head = h(
    "thead",
    {},
    h(
      "tr",
      {},
      header.map((title) => h("th", {}, title)),
    ),
  );
  const body = h(
    "tbody",
    {},
    rows.map((row) =>
      h(
        "tr",
        {},
        row.map((cell) => h("td", {}, cell)),
      ),
    ),
  );
  return h("div", { class: "table" }, h("table", {}, head, body));
}

/**
 * Make a button that copies a table's text, for a spreadsheet.
 * @param {() => string[][]} rows With the header first.
 */
export function copyButton(rows) {
  /** @param {string} cell A spreadsheet must not take a name for a formula. */
  const plain = (cell) => cell.replace(/\s+/g, " ").replace(/^(?=[=@]|[-+]\D)/, "'");
  const copy = async () => {
    await navigator.clipboard.writeText(
      rows()
        .map((row) => row.map(plain).join("\t"))
        .join("\n"),
    );
    notify("The table is copied.", "good");
  };
  return button("Copy the table", attempting(copy), { icon: "copy", bare: true, kind: "quiet" });
}

/**
 * @param {string} text
 * @param {string} [tone]
 * @param {string} [symbol]
 */
export function badge(text, tone = "", symbol = "") {
  return h("span", { class: `badge ${tone}` }, symbol && icon(symbol), text);
}

/** @param {string} name */
export function avatar(name) {
  const letters = [...name];
  const words = name.split(/[\s,]+/).filter(Boolean);
  const initials = words.slice(0, 2).map((word) => [...word][0].toUpperCase());
  const hash = letters.reduce((sum, letter) => (31 * sum + (letter.codePointAt(0) ?? 0)) % 9973, 0);
  const own = h("span", { class: "avatar", "data-tip": name }, initials.join(""));
  own.style.setProperty("--tone", css(colourOf(hash + 1)));
  return own;
}

/** @param {string} item */
export function thumbnail(item) {
  const image = h("img", { src: `api/${query("thumbnail", { item })}`, alt: "", loading: "lazy" });
  image.addEventListener("error", () => image.replaceWith(icon("triangle-alert")));
  return h("span", { class: "thumbnail" }, image);
}

/** @param {string} item */
export function reviewAddress(item) {
  return `#${query("review", { item })}`;
}

/** @param {number | null} seconds */
export function duration(seconds) {
  if (seconds === null) return "–";
  const whole = Math.round(seconds);
  return whole < 100 ? `${whole} s` : `${Math.floor(whole / 60)} min ${whole % 60} s`;
}
