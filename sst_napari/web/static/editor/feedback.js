// A practice annotation beside its reference.

import { linkedPanes, segmentsOverlay } from "../canvas/panes.js";
import { button, h, logo } from "../common/dom.js";

/**
 * Show the page until the annotator goes on.
 * @param {import("../canvas/picture.js").Picture} picture
 * @param {import("../common/wire.js").Message} message
 */
export async function feedback(picture, { parts, scores }) {
  const life = new AbortController();
  const panes = [
    { title: "Yours", overlay: await segmentsOverlay(parts.own, picture) },
    { title: "The reference", overlay: await segmentsOverlay(parts.reference, picture) },
  ];
  const badges = scores.map((/** @type {any} */ own) =>
    h("span", { class: "badge", "data-tip": own.tip }, own.title, h("b", {}, own.text)),
  );
  const header = h(
    "header",
    { class: "top" },
    logo(),
    h("h2", {}, "How your practice compares"),
    h("div", { class: "row wrap grow" }, badges),
    button("Next image", () => life.abort(), { kind: "primary" }),
  );
  const page = h("div", { class: "feedback" }, header, linkedPanes(picture, panes, life.signal));
  document.body.append(page);
  await new Promise((resolve) => life.signal.addEventListener("abort", resolve));
  page.remove();
}
