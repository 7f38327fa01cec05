// The options of the tool in hand, and of how segments are shown, with their keys.

import { css } from "../canvas/colours.js";
import { checkbox, field, h, segmented, slider } from "../common/dom.js";
import { FAINT_FILL } from "./stage.js";
import { PICK } from "./tools.js";

/** @import { Hand } from "./hand.js" */
/** @import { Stage } from "./stage.js" */

const STRONG_FILL = 0.55;

/**
 * @param {Hand} hand
 * @param {number} largest The largest brush.
 */
export function paintOptions(hand, largest) {
  const { tool, ink, layer, isBrush } = hand;
  const size = h("small", { class: "number size" }, `${hand.size} px`);
  const range = { min: 0, max: Math.log(largest), value: Math.log(hand.size) };
  const sizer = slider("Brush size", range, (value) => {
    hand.size = Math.round(Math.exp(value));
    size.textContent = `${hand.size} px`;
  });
  Object.assign(sizer.dataset, { title: "Brush size", key: "[ ]" });

  const inks = segmented(
    { auto: "Auto", new: "New", pick: "Pick" },
    tool === PICK || typeof ink === "number" ? "pick" : (ink ?? "auto"),
    (choice) => chooseInk(hand, choice),
  );
  const [auto, fresh, pick] = inks.querySelectorAll("button");
  auto.dataset.tip = "Paint with the segment that the stroke begins in.";
  Object.assign(fresh.dataset, { title: "New", key: "M", tip: "Paint a new segment next." });
  Object.assign(pick.dataset, { title: "Pick", key: PICK.key, tip: PICK.help });
  if (typeof ink === "number") {
    pick.prepend(
      h("i", { class: "swatch", style: { background: css(hand.session.colourOf(ink)) } }),
    );
  }
  const hasInk = layer === "segments" && (usesInk(hand) || tool === PICK);
  return [isBrush && sizer, isBrush && size, hasInk && inks];
}

/** @param {Hand} hand */
function usesInk({ tool }) {
  return tool.kind === "paint" && tool.name !== "eraser";
}

/**
 * @param {Hand} hand
 * @param {"auto" | "new" | "pick"} choice
 */
function chooseInk(hand, choice) {
  if (choice === "pick") return hand.take("pick");
  hand.ink = choice === "new" ? "new" : null;
  hand.take(usesInk(hand) ? hand.tool.name : "brush");
}

/** @param {Stage} stage */
export function displayOptions(stage) {
  /** @param {Partial<Stage>} values */
  const set = (values) => Object.assign(stage, values).show();
  const shown = checkbox("Show them", stage.showsLabels, (showsLabels) => set({ showsLabels }));
  const fills = slider("Fill", { min: 0, max: 1, value: stage.fill }, (fill) => set({ fill }));
  return [
    h("h3", {}, "Segments"),
    h("div", { class: "row between" }, shown, h("kbd", {}, "V")),
    field(h("span", { class: "row between" }, "From outlines to fill", h("kbd", {}, "X")), fills),
  ];
}

/**
 * @param {Stage} stage
 * @param {number} largest The largest brush.
 * @param {() => void} resized
 */
export function optionKeys(stage, largest, resized) {
  const { hand } = stage;
  /** @param {number} by */
  const resize = (by) => {
    hand.size = Math.max(1, Math.min(largest, hand.size + by * Math.ceil(hand.size / 6)));
    stage.viewer.draw();
    resized();
  };
  const otherFill = () => (stage.fill < STRONG_FILL ? STRONG_FILL : FAINT_FILL);
  return {
    "[": () => resize(-1),
    "]": () => resize(1),
    M: () => chooseInk(hand, "new"),
    V: () => Object.assign(stage, { showsLabels: !stage.showsLabels }).show(),
    X: () => Object.assign(stage, { fill: otherFill() }).show(),
  };
}
