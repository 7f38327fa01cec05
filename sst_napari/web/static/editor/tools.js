// The few tools that only a page has. All others come from the server's table.

/**
 * @typedef {object} Tool
 * @property {string} name
 * @property {string} title
 * @property {string} icon
 * @property {"drag" | "click" | "paint" | "edit" | "queue" | "point" | "view"} kind
 *   One of kind "point" is held, and makes its edit where the picture is clicked.
 * @property {string} key
 * @property {string} help
 * @property {"path" | "line" | "box" | null} [trail]
 * @property {boolean} [may_overshoot] Whether its drag may begin beside the image.
 * @property {boolean} [needs_volume]
 */

/** @type {(title: string, kind: Tool["kind"], key: string, icon: string, help: string) => Tool} */
function tool(title, kind, key, icon, help) {
  return { name: title.toLowerCase(), title, kind, key, icon, help };
}

export const PAN = tool(
  "Pan",
  "view",
  "Z",
  "hand",
  "Drag the picture. With any tool, hold Space or use two fingers.",
);
export const PICK = tool("Pick", "point", "L", "pipette", "Click the segment to paint with.");
export const LABEL = tool(
  "Label",
  "point",
  "Q",
  "tags",
  "Click a segment, to give all of it the chosen class.",
);
export const TAKE = tool(
  "Take",
  "point",
  "A",
  "stamp",
  "Click a region, to take the chosen annotator's version of it.",
);

/** Their keys act under the pointer. A finger has none, so they can also be held and clicked. */
export const AT_POINTER = ["finer", "coarser"];
/** Gestures that offer pieces of several sizes. */
export const SIZED = ["move", "split", "add"];
