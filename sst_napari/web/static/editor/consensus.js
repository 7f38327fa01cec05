// The lead's page for editing one image's consensus.

import { palettes, WHITE } from "../canvas/colours.js";
import { CLEAR, Overlay, rgba } from "../canvas/overlay.js";
import { button, fill, h, icon } from "../common/dom.js";
import { dialog, popover, startTooltips } from "../common/popups.js";
import { themeButton } from "../common/theme.js";
import { ask, query } from "../common/wire.js";
import { showChoices, startsPanel } from "./choices.js";
import { saveBadge } from "./saving.js";
import { Session } from "./session.js";
import { TAKE } from "./tools.js";
import { Workbench } from "./workbench.js";

const item = new URLSearchParams(location.search).get("item") ?? "";
const review = `./#${query("review", { item })}`;
const basics = await ask("study");
Object.assign(palettes, basics.palettes);
document.title = `Consensus of ${item}`;
startTooltips();

const { signal } = new AbortController();
const picture = () => query("picture", { item });
const owner = `${basics.id}/consensus`;
const session = new Session(
  { socket: query("consensus", { item }), picture, owner: `${owner}/${item}` },
  signal,
);
const bench = new Workbench(session, basics, signal);
const { hand, stage } = bench;
hand.tools.finish = {
  ...hand.tools.finish,
  title: "Store consensus",
  help: "Store it, and go back.",
};
stage.fill = 0.22;

const again = button("Begin again", () => {}, { icon: "rotate-ccw", bare: true, kind: "quiet" });
const starts = startsPanel({ majority: "The majority", staple: "STAPLE" }, (tool) =>
  session.edit({ layer: "segments", tool }),
);
const discard = () =>
  dialog("Discard these edits?", [h("p", {}, "The consensus stays as it was last stored.")], {
    label: "Discard",
    kind: "danger",
    run: () => session.move("discard"),
  });
fill(
  bench.header,
  h(
    "a",
    { class: "button bare quiet", href: review, "aria-label": "To the review" },
    icon("arrow-left"),
  ),
  h("div", { class: "title" }, h("b", { class: "clipped" }, item), h("small", {}, "Consensus")),
  saveBadge(session),
  h("span", { class: "grow" }),
  h(
    "div",
    { class: "cluster" },
    bench.button("undo"),
    bench.button("redo"),
    popover(again, starts),
    themeButton(),
  ),
  button("Discard", discard),
  bench.button("finish", { kind: "primary" }),
);

session.on("closed", () => location.assign(review));
session.on("opened", ({ versions, parts, isAnother }) => {
  /** Show the chosen annotator's borders over the consensus. */
  const guide = async () => {
    if (!session.picture) return;
    const labels = await session.picture.labels(parts[`version ${hand.choice.name}`]);
    stage.guide = new Overlay(labels, session.picture.shape, (label) =>
      label > 0 ? [0, rgba(WHITE, 0.8)] : CLEAR,
    );
    stage.show();
  };
  const choices = versions.map((/** @type {string} */ name) => ({ name, label: 0 }));
  bench.ownTools = choices.length ? [TAKE] : [];
  if (isAnother) bench.use("segments");
  showChoices(bench, "White lines show", choices, guide);
});
bench.use("segments");
fill(document.body, bench.element);
