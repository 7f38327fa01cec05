// How far the study is, and how well its annotators agree.

import { banner, button, counted, fill, h, icon, meter } from "../common/dom.js";
import { chartCard, countsChart } from "./charts.js";
import {
  badge,
  card,
  copyButton,
  duration,
  page,
  reviewAddress,
  table,
  thumbnail,
} from "./parts.js";
import { invite } from "./people.js";
import { dropZone } from "./uploading.js";

const DAYS = 14;
const LISTED = 5;
const DEMO =
  "Its scenes have generated annotations, and its photos wait for yours. Try Annotate and Explore " +
  "on the left.";

/** @param {import("./main.js").Context} context */
export function overview({ state, signal }) {
  const body = h("div", { class: "stack wide" });
  const zone = dropZone(state);
  state.follow(() => {
    const { status, study, agreement } = state;
    const problems = [...new Set([...status.problems, ...(agreement?.problems ?? [])])];
    fill(
      body,
      study.is_demo && banner("info", "info", "This is a demo", DEMO),
      problems
        .slice(0, LISTED)
        .map((text) => banner("bad", "triangle-alert", "A file has a problem", text)),
      status.images.length && status.people.length ? figures(state) : firstSteps(state, zone),
    );
  }, signal);
  const add = button("Invite", () => invite(state), { icon: "user-plus", kind: "primary" });
  return page("Overview", "Progress and agreement, as they are now.", [add], body);
}

/**
 * @param {import("./state.js").State} state
 * @param {HTMLElement} zone
 */
function firstSteps(state, zone) {
  const count = state.status.images.length;
  const instructions = h(
    "a",
    { class: "button", href: "#settings" },
    icon("settings"),
    "Open the settings",
  );
  const add = button("Invite someone", () => invite(state), { icon: "user-plus" });
  return [
    card(
      "1. Add images",
      count
        ? `${counted(count, "image")} so far. You can add more at any time.`
        : "You can add more at any time.",
      zone,
    ),
    h(
      "div",
      { class: "cards" },
      card(
        "2. Say what to annotate",
        "Name the study, write its instructions, and list any classes.",
        h("div", {}, instructions),
      ),
      card(
        "3. Invite annotators",
        "Each gets a personal link, and needs nothing but a browser.",
        h("div", {}, add),
      ),
    ),
  ];
}

/** @param {import("./state.js").State} state */
function figures({ status, agreement }) {
  /** @type {any[]} */
  const people = status.people;
  const seconds = people.flatMap((own) => own.seconds).sort((a, b) => a - b);
  const median = (seconds[(seconds.length - 1) >> 1] + seconds[seconds.length >> 1]) / 2;
  const online = people.filter((own) => own.is_online).length;
  const { overall, score, charts = [], tables = [] } = agreement ?? {};
  const interval = overall?.interval
    ?.map((/** @type {number} */ end) => end.toFixed(2))
    .join(" to ");
  const compared =
    overall && `${counted(overall.images, "image")}${interval ? `, 95%: ${interval}` : ""}`;
  /** @type {(title: string, value: string, note: string | Node, tip?: string) => HTMLElement} */
  const figure = (title, value, note, tip) =>
    h(
      "section",
      { class: "card figure", "data-tip": tip },
      h("small", {}, title),
      h("b", { class: "number" }, value),
      h("small", {}, note),
    );
  const done = countsChart(
    "Images done",
    people.map((own) => [own.name, own.finished]),
  );
  return [
    h(
      "div",
      { class: "figures" },
      figure(
        "Annotations",
        `${status.annotations} of ${status.needed}`,
        meter(status.annotations / status.needed),
      ),
      figure(
        `Agreement${score ? ` (${score.title})` : ""}`,
        overall?.mean.toFixed(3) ?? "–",
        compared ?? (agreement ? "Needs two people on one image" : "Comparing…"),
        score?.tip,
      ),
      figure(
        "Time per image",
        duration(seconds.length ? median : null),
        "The median, without pauses",
      ),
      figure("Annotators", `${people.length}`, `${online || "None"} at work now`),
    ),
    h(
      "div",
      { class: "cards" },
      Object.keys(status.per_day).length > 0 && chartCard(perDay(status.per_day)),
      attention(status, agreement),
      chartCard(done),
      charts.map((/** @type {any} */ chart) => chartCard(chart)),
    ),
    ...tables
      .filter((/** @type {any} */ own) => ["Masks", "Agreement"].includes(own.title))
      .map((/** @type {any} */ own) =>
        card(
          `${own.title} in full`,
          own.caption,
          table(own.header, own.rows),
          copyButton(() => [own.header, ...own.rows]),
        ),
      ),
  ];
}

/** @param {Record<string, number>} counts By the day, in UTC. */
function perDay(counts) {
  const days = Array.from(
    { length: DAYS },
    (_, index) => new Date(Date.now() - (DAYS - 1 - index) * 864e5),
  );
  const names = days.map((day) =>
    day.toLocaleDateString("en", { month: "short", day: "numeric", timeZone: "UTC" }),
  );
  return countsChart(
    "Annotations by day",
    days.map((day, index) => [names[index], counts[day.toISOString().slice(0, 10)] ?? 0]),
    [names[0], "Today"],
  );
}

/**
 * The flagged images, and then those that people agree on least.
 * @param {any} status
 * @param {any} agreement
 */
function attention(status, agreement) {
  /** @type {[string, string, HTMLElement][]} */
  const entries = [];
  for (const { id, flags } of status.images) {
    for (const [name, text] of Object.entries(flags))
      entries.push([id, `${name}: ${text}`, badge("Flagged", "warn", "flag")]);
  }
  const ranked = Object.entries(agreement?.images ?? {}).filter(([, value]) => value !== null);
  for (const [id, value] of ranked.sort((a, b) => a[1] - b[1]).slice(0, LISTED)) {
    entries.push([id, `Agreement (${agreement.score.title})`, badge(value.toFixed(2))]);
  }
  const rows = entries.slice(0, LISTED - 1).map(([id, note, mark]) => {
    const words = h(
      "span",
      { class: "title grow" },
      h("b", { class: "clipped" }, id),
      h("small", { class: "clipped" }, note),
    );
    return h("a", { class: "row listed", href: reviewAddress(id) }, thumbnail(id), words, mark);
  });
  const none = h(
    "p",
    { class: "muted" },
    "Flagged images, and those that people agree on least, appear here.",
  );
  return card("Worth a look", "", h("div", {}, rows.length ? rows : none));
}
