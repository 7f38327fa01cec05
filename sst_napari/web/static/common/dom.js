// Elements are built from nodes and never from markup, so that users' text stays text.

/** @typedef {Node | string | number | null | undefined | false} Child */

/**
 * Make an element. A property that starts with "on" is a listener; the rest are attributes.
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Record<string, any>} [properties]
 * @param {...(Child | Child[])} children
 * @returns {HTMLElementTagNameMap[Tag]}
 */
export function h(tag, properties = {}, ...children) {
  return fill(configure(document.createElement(tag), properties), ...children);
}

/**
 * Make an SVG element.
 * @param {string} tag
 * @param {Record<string, any>} [properties]
 * @param {...(Child | Child[])} children
 */
export function svg(tag, properties = {}, ...children) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  return fill(configure(element, properties), ...children);
}

/**
 * @template {HTMLElement | SVGElement} Made
 * @param {Made} element
 * @param {Record<string, any>} properties
 */
function configure(element, properties) {
  for (const [name, value] of Object.entries(properties)) {
    if (value === undefined || value === null) continue;
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (name === "style") Object.assign(element.style, value);
    else if (typeof value !== "boolean" || name.startsWith("aria-")) {
      element.setAttribute(name, String(value));
    } else element.toggleAttribute(name, value);
  }
  return element;
}

/**
 * Replace an element's children.
 * @template {Element} Parent
 * @param {Parent} parent
 * @param {...(Child | Child[])} children
 */
export function fill(parent, ...children) {
  const shown = children.flat().filter((child) => child || child === 0);
  parent.replaceChildren(...shown.map((child) => (child instanceof Node ? child : String(child))));
  return parent;
}

/** @param {string} name One of vendor/lucide.svg. */
export function icon(name) {
  const use = svg("use", { href: `static/vendor/lucide.svg#${name}` });
  return svg("svg", { class: `icon icon-${name}`, "aria-hidden": true }, use);
}

/**
 * Make a button with an icon, a label or both. With `bare`, the label is only its tooltip.
 * @param {string} label
 * @param {(event: MouseEvent) => unknown} action
 * @param {{icon?: string, kind?: string, bare?: boolean, tip?: string, key?: string}} [options]
 */
export function button(label, action, options = {}) {
  const properties = {
    type: "button",
    class: `button ${options.kind ?? ""} ${options.bare ? "bare" : ""}`,
    "aria-label": options.bare ? label : null,
    "data-title": options.bare || options.key ? label : null,
    "data-tip": options.tip,
    "data-key": options.key,
    onclick: action,
  };
  const text = options.bare ? null : h("span", {}, label);
  return h("button", properties, options.icon && icon(options.icon), text);
}

/**
 * Make a row of choices, of which one is pressed.
 * @template {string} Choice
 * @param {Record<Choice, string>} titles
 * @param {NoInfer<Choice>} chosen
 * @param {(choice: Choice) => unknown} choose
 */
export function segmented(titles, chosen, choose) {
  const choices = /** @type {Choice[]} */ (Object.keys(titles));
  const buttons = choices.map((choice) =>
    button(titles[choice], () => {
      show(choice);
      choose(choice);
    }),
  );
  /** @param {Choice | ""} choice */
  function show(choice) {
    for (const [place, own] of buttons.entries()) own.ariaPressed = `${choices[place] === choice}`;
  }
  show(chosen);
  return Object.assign(h("div", { class: "segmented", role: "group" }, buttons), { show });
}

/**
 * @param {string} label
 * @param {{min: number, max: number, step?: number, value: number}} range
 * @param {(value: number) => unknown} change
 */
export function slider(label, range, change) {
  const input = h("input", { type: "range", "aria-label": label, step: "any", ...range });
  input.addEventListener("input", () => change(input.valueAsNumber));
  return input;
}

/**
 * Put a title above a control, and a note below it.
 * @param {Child} title
 * @param {Child} control
 * @param {string} [note]
 */
export function field(title, control, note) {
  const below = note && h("small", {}, note);
  return h("label", { class: "field" }, h("span", {}, title), control, below);
}

/**
 * @param {Child} title
 * @param {boolean} checked
 * @param {(checked: boolean) => unknown} change
 */
export function checkbox(title, checked, change) {
  const input = h("input", { type: "checkbox", checked, onchange: () => change(input.checked) });
  return h("label", { class: "check" }, input, h("span", {}, title));
}

/**
 * @param {Record<string, string>} titles
 * @param {string} chosen
 * @param {Record<string, any>} [properties]
 */
export function select(titles, chosen, properties = {}) {
  const options = Object.entries(titles).map(([value, title]) =>
    h("option", { value, selected: value === chosen }, title),
  );
  return h("select", properties, options);
}

/** @param {number} share From 0 to 1. */
export function meter(share) {
  const bar = h("i", { style: { width: `${100 * Math.min(share || 0, 1)}%` } });
  return h("span", { class: "meter" }, bar);
}

/**
 * Say that there is nothing here, and what to do about it.
 * @param {string} symbol
 * @param {string} title
 * @param {string} text
 * @param {...Child} actions
 */
export function emptyState(symbol, title, text, ...actions) {
  return h(
    "div",
    { class: "empty" },
    h("div", { class: "medal" }, icon(symbol)),
    h("h2", {}, title),
    h("p", {}, text),
    h("div", { class: "row" }, actions),
  );
}

/**
 * @param {number} count
 * @param {string} noun
 */
export function counted(count, noun) {
  return `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
}

export function logo() {
  return h("img", { class: "logo", src: "static/logo.svg", alt: "" });
}

/**
 * Make a coloured line that tells something about what is on show.
 * @param {"info" | "good" | "warn" | "bad"} tone
 * @param {string} symbol
 * @param {string} title
 * @param {string} text
 * @param {...Child} actions
 */
export function banner(tone, symbol, title, text, ...actions) {
  const words = h("p", { class: "prose grow" }, h("b", {}, title), text);
  return h("div", { class: `banner ${tone}` }, icon(symbol), words, actions);
}
