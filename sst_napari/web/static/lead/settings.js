// The study's settings. Each is stored by itself, as soon as it is changed.

import { button, field, fill, h, select } from "../common/dom.js";
import { attempting, notify } from "../common/popups.js";
import { card, page } from "./parts.js";

const STACKS = { false: "Annotated plane by plane", true: "Annotated as volumes" };
const STARTS = {
  sample: "A sample of their own",
  best: "The model's best segmentation",
  superpixels: "Bare superpixels",
};

/** @param {import("./main.js").Context} context */
export function settings({ state, signal }) {
  const { settings: now, models, folder } = state.study;
  /**
   * @template {HTMLInputElement | HTMLSelectElement | HTMLTextAreaElement} Control
   * @param {string} name
   * @param {Control} control
   * @param {(text: string) => unknown} read
   */
  const bound = (name, control, read = (text) => text) => {
    const store = async () => {
      if (!control.reportValidity()) return;
      await state.change("settings", { [name]: read(control.value) });
      notify("The change is stored.", "good");
    };
    control.addEventListener("change", attempting(store));
    return control;
  };
  const number = { type: "number", required: true };
  const share = h("input", {
    ...number,
    min: 0,
    max: 100,
    value: Math.round(100 * now.unassisted_share),
  });
  const count = h("input", { ...number, min: 1, max: 100, value: now.annotators_per_image });
  const modelList = select(
    Object.fromEntries(models.map((/** @type {string} */ own) => [own, own])),
    now.model,
  );
  return page(
    "Settings",
    `The study is the plain folder ${folder}.`,
    [],
    card(
      "What annotators read",
      "",
      field(
        "Name of the study",
        bound(
          "name",
          h("input", { value: now.name, placeholder: state.study.study, maxlength: 200 }),
        ),
      ),
      field(
        "Instructions",
        bound("instructions", h("textarea", { rows: 5, maxlength: 20_000 }, now.instructions)),
      ),
    ),
    card(
      "The queue and its suggestions",
      "",
      h(
        "div",
        { class: "cards" },
        field(
          "Annotators for each image",
          bound("annotators_per_image", count, Number),
          "The queue completes images early, so that agreement shows soon.",
        ),
        field("Model", bound("model", modelList), "Only photo needs a download."),
        field(
          "Stacks of planes",
          bound("volumes", select(STACKS, `${now.volumes}`), JSON.parse),
          "Choose before anyone begins.",
        ),
        field(
          "Annotators begin from",
          bound("start", select(STARTS, now.start)),
          "People who accept one suggestion agree perfectly, so samples are fairer.",
        ),
        field(
          "Images without a suggestion, in percent",
          bound("unassisted_share", share, (text) => Number(text) / 100),
          "They show how much the suggestions inflate agreement.",
        ),
      ),
    ),
    card(
      "Classes",
      "With any, annotators can also say what each region is. Marks keep a class that you remove.",
      classes(state, signal),
    ),
  );
}

/**
 * @param {import("./state.js").State} state
 * @param {AbortSignal} signal
 */
function classes(state, signal) {
  const list = h("div", { class: "row wrap" });
  const change = attempting((/** @type {object} */ body) => state.change("classes", body));
  const draw = () => {
    const chips = state.study.classes.map((/** @type {string[]} */ [name, colour]) => {
      const picker = h("input", {
        type: "color",
        value: colour,
        "aria-label": `Colour of ${name}`,
      });
      picker.addEventListener("change", () =>
        change({ action: "recolour", name, colour: picker.value }),
      );
      const remove = button(`Remove ${name}`, () => change({ action: "remove", name }), {
        icon: "x",
        bare: true,
        kind: "quiet",
      });
      return h("span", { class: "row chip" }, picker, name, remove);
    });
    fill(list, chips).hidden = !chips.length;
  };
  state.addEventListener("change", draw, { signal });
  draw();
  const input = h("input", {
    required: true,
    maxlength: 200,
    placeholder: "A new class",
    "aria-label": "A new class",
  });
  /** @param {SubmitEvent} event */
  const add = (event) => {
    event.preventDefault();
    change({ action: "add", name: input.value });
    input.value = "";
  };
  return [
    list,
    h(
      "form",
      { class: "row toolbar", onsubmit: add },
      input,
      h("button", { class: "button" }, "Add class"),
    ),
  ];
}
