// The list beside the picture, from which a class or an annotator is chosen.

import { button, fill, h } from "../common/dom.js";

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
