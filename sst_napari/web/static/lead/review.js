// One image's annotations side by side, with the map of where they differ.

import { heatLegend, heatPaint } from "../canvas/colours.js";
import { Overlay } from "../canvas/overlay.js";
import { linkedPanes, segmentsOverlay } from "../canvas/panes.js";
import { Picture } from "../canvas/picture.js";
import { banner, button, counted, field, fill, h, icon } from "../common/dom.js";
import { attempting, dialog, notify } from "../common/popups.js";
import { ask, query } from "../common/wire.js";
import { assign, roleList } from "./images.js";
import { duration, reviewAddress } from "./parts.js";

/** @import { State } from "./state.js" */

/** @param {import("./main.js").Context} context */
export async function review({ state, parameters, signal }) {
  const item = parameters.get("item") ?? "";
  const [picture, found] = await Promise.all([
    Picture.load(query("picture", { item })),
    ask(query("review", { item })),
  ]);
  const { parts } = found;
  /** @type {import("../canvas/panes.js").Pane[]} */
  const panes = [];
  if (parts.disagreement) {
    const overlay = new Overlay(await picture.labels(parts.disagreement), picture.shape, heatPaint);
    panes.push({
      title: "Disagreement",
      overlay,
      brightness: 0.6,
      details: [heatLegend("agree", "differ")],
    });
  }
  for (const version of found.versions) {
    const overlay = await segmentsOverlay(parts[`version ${version.name}`], picture);
    panes.push({ title: version.name, overlay, details: versionDetails(state, item, version) });
  }
  if (parts.consensus)
    panes.push({ title: "Consensus", overlay: await segmentsOverlay(parts.consensus, picture) });
  if (!panes.length) {
    panes.push({
      title: "Nobody has finished this image yet",
      overlay: new Overlay(new Int32Array(1), [1, 1], heatPaint),
    });
  }

  const header = h("header", { class: "row wrap" });
  const banners = h("div", { class: "stack" });
  state.follow(() => {
    /** @type {any[]} */
    const all = state.status.images;
    const place = all.findIndex(({ id }) => id === item);
    const image = all[place];
    /** @type {(label: string, symbol: string, other: any) => HTMLElement} */
    const step = (label, symbol, other) =>
      h(
        "a",
        {
          class: "button bare",
          href: other && reviewAddress(other.id),
          "aria-label": label,
          "data-title": label,
        },
        icon(symbol),
      );
    const facts = [
      counted(image.finished.length, "annotation"),
      image.drafting.length && `${image.drafting.length} begun`,
      image.assigned.length && `assigned to ${image.assigned.join(", ")}`,
    ];
    fill(
      header,
      step("Previous image", "chevron-left", all[place - 1]),
      step("Next image", "chevron-right", all[place + 1]),
      h(
        "div",
        { class: "title grow" },
        h("h1", { class: "clipped" }, item),
        h("small", { class: "clipped" }, facts.filter(Boolean).join(" · ")),
      ),
      roleList(state, image),
      button("Assign", () => assign(state, [item]), { icon: "user-check" }),
      h(
        "a",
        { class: "button", href: `#${query("explore", { item })}` },
        icon("network"),
        "Explore",
      ),
      h(
        "a",
        { class: "button primary", href: query("consensus", { item }) },
        icon("pen-tool"),
        "Edit consensus",
      ),
    );
    const dismiss = attempting((/** @type {string} */ annotator) =>
      state.change(query("review/dismiss", { item }), { annotator }),
    );
    fill(
      banners,
      Object.entries(image.flags).map(([name, text]) =>
        banner(
          "warn",
          "flag",
          `Flagged by ${name}`,
          text,
          button("Dismiss", () => dismiss(name), { kind: "quiet" }),
        ),
      ),
      Object.entries(image.returned).map(([name, text]) =>
        banner("info", "corner-up-left", `Sent back to ${name}`, text),
      ),
    );
  }, signal);
  return h("div", { class: "page filling" }, header, banners, linkedPanes(picture, panes, signal));
}

/**
 * @param {State} state
 * @param {string} item
 * @param {{name: string, seconds: number, gestures: number, strokes: number}} version
 */
function versionDetails(state, item, { name, seconds, gestures, strokes }) {
  const sendBack = () => {
    const comment = h("textarea", {
      rows: 4,
      required: true,
      maxlength: state.study.limits.comment,
    });
    const run = () =>
      state.change(query("review/return", { item }), { annotator: name, comment: comment.value });
    const note = "It comes next in their queue. This version counts until they finish another.";
    dialog(`Send back to ${name}`, [field("What should they change?", comment, note)], {
      label: "Send back",
      run,
    });
  };
  const take = attempting(async () => {
    await ask(query("review/take", { item }), { annotator: name });
    notify(`The consensus is now the version of ${name}.`, "good");
    dispatchEvent(new Event("hashchange"));
  });
  const effort = seconds ? `${duration(seconds)}, ${counted(gestures + strokes, "edit")}` : "";
  return [
    h("small", { class: "grow clipped" }, effort),
    button(`Take the version of ${name} as the consensus`, take, {
      icon: "stamp",
      bare: true,
      kind: "quiet",
    }),
    button(`Send back to ${name}`, sendBack, { icon: "corner-up-left", bare: true, kind: "quiet" }),
  ];
}
