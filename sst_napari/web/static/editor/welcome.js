// The first page: the study's instructions, and a short tour of the gestures on a sample picture.

import { button, counted, fill, h, icon, logo } from "../common/dom.js";
import { bindKeys, showKey } from "../common/keys.js";
import { themeButton } from "../common/theme.js";
import { drawArrow, drawRing } from "./marks.js";
import { Session } from "./session.js";
import { Stage } from "./stage.js";

const NO_INSTRUCTIONS =
  "Each image opens with a suggested segmentation. Correct it until it shows what you see, and " +
  "go on to the next.";
const LAST_WORD =
  "That is all: begin in what stays, and end on what changes. There are brushes too, and the " +
  "wheel makes a piece larger or smaller.";
const DEMO_MILLISECONDS = 2200;

/**
 * Show the page until its one button is pressed.
 * @param {any} basics
 * @param {string} label The button's.
 * @returns {Promise<void>}
 */
export async function welcome(basics, label) {
  const life = new AbortController();
  const { finished, pending } = basics.counts;
  const go = button(label, () => life.abort(), { kind: "primary large" });
  go.append(icon("arrow-right"));
  const done = finished ? `, ${finished.toLocaleString("en")} done` : "";
  const brief = h(
    "section",
    { class: "brief" },
    h("h3", {}, `Welcome, ${basics.name}`),
    h("h1", {}, basics.study),
    h("p", { class: "prose" }, basics.instructions || NO_INSTRUCTIONS),
    h(
      "div",
      { class: "row go" },
      go,
      h("span", { class: "muted" }, `${counted(pending, "image")} to do${done}`),
    ),
    h(
      "small",
      { class: "row" },
      icon("cloud-check"),
      "Your work is kept as you go. Stop at any time.",
    ),
  );
  const header = h(
    "header",
    { class: "row" },
    logo(),
    h("b", { class: "grow" }, "sst-napari"),
    themeButton(),
  );
  const page = h(
    "div",
    { class: "welcome" },
    header,
    h("main", {}, brief, tour(basics, life.signal)),
  );
  document.body.append(page);
  await new Promise((resolve) => life.signal.addEventListener("abort", resolve));
  page.remove();
}

/**
 * @param {any} basics
 * @param {AbortSignal} signal
 */
function tour(basics, signal) {
  /** @type {{tool: string, text: string, points: number[][]}[]} */
  const lessons = basics.lessons;
  const picture = () => "annotate/tour-picture";
  const session = new Session({ socket: "annotate/tour", picture, owner: null }, signal);
  const { hand, viewer } = Object.assign(new Stage(session, basics, () => {}, signal), {
    fill: 0.18,
  });
  viewer.margins = [0, 0, 0, 0];
  const steps = h("ol", { class: "steps" });
  const text = h("p", { class: "grow", "aria-live": "polite" });
  const undo = () => session.edit({ layer: "segments", tool: "undo" });
  const undoButton = button("Undo", undo, {
    icon: "undo-2",
    bare: true,
    kind: "quiet",
    key: "Control-Z",
  });
  bindKeys({ "Control-Z": undo, Escape: () => hand.cancel() }, signal);
  let current = 0;

  const show = () => {
    const learnt = lessons.map(({ tool, points }) => {
      const isJoined = hand.segmentAt(points[0]) === hand.segmentAt(points[1]);
      return session.canEdit && isJoined !== (tool === "split");
    });
    current = learnt.indexOf(false);
    const lesson = lessons[current];
    if (lesson && hand.tool.name !== lesson.tool) hand.take(lesson.tool);
    const items = lessons.map(({ tool }, index) => {
      const own = hand.tools[tool];
      const state = { class: learnt[index] ? "learnt" : null, "aria-current": index === current };
      const symbol = icon(learnt[index] ? "circle-check" : own.icon);
      return h("li", state, symbol, own.title, h("kbd", {}, showKey(own.key)));
    });
    fill(steps, items);
    text.textContent = lesson?.text ?? LAST_WORD;
    undoButton.disabled = !session.sheets.segments?.state.undo;
    viewer.draw();
  };
  session.on("opened", show);
  session.on("changed", show);
  show();

  const isStill = matchMedia("(prefers-reduced-motion: reduce)").matches;
  viewer.marks.push((context) => {
    if (current < 0 || hand.isDown || signal.aborted) return;
    const [start, end] = lessons[current].points.map((point) => viewer.positionOf(point));
    const time = isStill ? 1 : Math.min(1, 1.6 * ((performance.now() / DEMO_MILLISECONDS) % 1));
    const share = time * time * (3 - 2 * time);
    /** @type {[number, number]} */
    const tip = [start[0] + share * (end[0] - start[0]), start[1] + share * (end[1] - start[1])];
    drawRing(context, tip, 15, "#fff4");
    drawArrow(context, start, tip, "#5753dc");
    if (!isStill) viewer.draw();
  });
  const heading = h(
    "header",
    { class: "row between wrap" },
    h("h2", {}, "Try the gestures"),
    steps,
  );
  return h(
    "section",
    { class: "tour" },
    heading,
    viewer.element,
    h("footer", { class: "row" }, text, undoButton),
  );
}
