// The lists from which a class, an annotator, a starting point or an image is chosen.

import { button, fill, h } from "../common/dom.js";
import { attempting } from "../common/popups.js";
import { ask } from "../common/wire.js";

/**
 * @param {import("./workbench.js").Workbench} bench
 * @param {string} title
 * @param {{name: string, label: number, colour?: string}[]} choices With none, the list is hidden.
 * @param {() => void} [changed]
 */
export function showChoices(bench, title, choices, changed = () => {}) {
  const { aside, hand } = bench;
  aside.hidden = !choices.length;
  if (aside.hidden) return;
  hand.choice = choices.find(({ name }) => name === hand.choice.name) ?? choices[0];
  const buttons = choices.map((choice) => {
    const choose = () => {
      hand.choice = choice;
      showChoices(bench, title, choices, changed);
    };
    const own = button(choice.name, choose, { kind: "quiet" });
    own.ariaPressed = `${choice === hand.choice}`;
    if (choice.colour)
      own.prepend(h("i", { class: "swatch", style: { background: choice.colour } }));
    return own;
  });
  fill(aside, h("h3", {}, title), buttons);
  changed();
}

/**
 * Make what builds the popover of other starting points.
 * @param {Record<string, string>} titles
 * @param {(name: string) => void} begin
 */
export function startsPanel(titles, begin) {
  const choices = Object.entries(titles).map(([name, title]) => {
    const own = button(title, () => {
      begin(name);
      own.parentElement?.hidePopover();
    });
    return own;
  });
  const note = h("small", {}, "This is one step, which you can undo.");
  return () => [h("h3", {}, "Begin again from"), ...choices, note];
}

/**
 * Make the popover from which an annotator goes to any of their images.
 * @param {import("./session.js").Session} session
 */
export function imagesPanel(session) {
  const list = h("div", { class: "images" });
  const panel = h("div", { class: "stack" }, h("h3", {}, "Your images"), list);
  /** @param {[string, boolean]} image */
  const entry = ([item, isDone]) => {
    const go = () => {
      panel.parentElement?.hidePopover();
      session.move("jump", item);
    };
    const own = button(item, go, {
      icon: isDone ? "circle-check" : "square-dashed",
      kind: "quiet",
    });
    own.ariaPressed = `${item === session.opened?.item}`;
    return own;
  };
  attempting(async () => fill(list, (await ask("annotate/images")).map(entry)))();
  return panel;
}
