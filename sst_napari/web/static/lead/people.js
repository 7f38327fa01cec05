// The annotators, and everyone's links.

import { button, emptyState, field, fill, h, icon, meter } from "../common/dom.js";
import { attempting, dialog, notify } from "../common/popups.js";
import { avatar, badge, card, duration, page, table } from "./parts.js";

/** @import { State } from "./state.js" */

const ONCE = "It is shown only now. Whoever has it can work under that name, so send it privately.";

/** @param {import("./main.js").Context} context */
export function people({ state, signal }) {
  const body = h("div");
  const add = () => button("Invite", () => invite(state), { icon: "user-plus", kind: "primary" });
  state.follow(() => {
    const rows = state.status.people.map((/** @type {any} */ person) => row(state, person));
    const header = [
      "Annotator",
      "Link",
      "Images",
      "Median time",
      "Check score",
      "Last finished",
      "",
    ];
    const none = emptyState(
      "users",
      "Nobody is invited yet",
      "Each annotator gets a personal link.",
    );
    fill(body, h("section", { class: "card flush" }, rows.length ? table(header, rows) : none));
  }, signal);
  const replace = () =>
    dialog(
      "Replace your link?",
      [h("p", {}, "Your earlier links stop working, in every browser but this one.")],
      {
        label: "Replace",
        run: async () =>
          showLink(
            "Your new link",
            (await state.change("people/lead")).link,
            "It is shown only now, and it opens everything.",
          ),
      },
    );
  const own = card(
    "Your own link",
    "If it is lost, or someone else has seen it, replace it.",
    h("div", {}, button("Replace my link", replace, { icon: "key-round" })),
  );
  return page("People", "Annotators see only their own work.", [add()], body, own);
}

/**
 * @param {State} state
 * @param {any} person
 */
function row(state, person) {
  const { name, has_link, check_score, last_saved } = person;
  const link = person.is_online
    ? badge("At work", "good")
    : has_link
      ? badge("Valid", "info")
      : badge(has_link === false ? "Revoked" : "None", has_link === false ? "bad" : "");
  const checks = Object.keys(person.checks).length;
  const score =
    check_score === null
      ? "–"
      : h(
          "span",
          { class: "row", "data-tip": `Against the reference, over ${checks} checks` },
          check_score.toFixed(2),
          meter(check_score),
        );
  const revoke = () =>
    dialog(
      `Revoke the link of ${name}?`,
      [h("p", {}, "It stops working at once. Their work stays in the study.")],
      {
        label: "Revoke",
        kind: "danger",
        run: () => state.change("people/revoke", { name }),
      },
    );
  const renew = () => (has_link ? askToReplace(state, name) : attempting(giveLink)(state, name));
  return [
    h("span", { class: "row" }, avatar(name), h("b", {}, name)),
    link,
    `${person.finished}${person.drafts ? `, and ${person.drafts} begun` : ""}`,
    duration(person.median_seconds),
    score,
    last_saved
      ? new Date(last_saved).toLocaleString("en", { dateStyle: "medium", timeStyle: "short" })
      : "–",
    h(
      "span",
      { class: "row actions" },
      button(`New link for ${name}`, renew, { icon: "link", bare: true, kind: "quiet" }),
      has_link && button(`Revoke ${name}`, revoke, { icon: "user-x", bare: true, kind: "quiet" }),
    ),
  ];
}

/** @param {State} state */
export function invite(state) {
  const input = h("input", { required: true, maxlength: 40, autocomplete: "off" });
  const run = () => {
    const name = input.value.normalize().trim();
    const hasLink = state.status.people.some(
      (/** @type {any} */ own) => own.name === name && own.has_link,
    );
    return hasLink ? askToReplace(state, name) : giveLink(state, name);
  };
  dialog(
    "Invite an annotator",
    [field("Name", input, "Their work is stored and reported under it.")],
    { label: "Make a link", run },
  );
}

/**
 * @param {State} state
 * @param {string} name
 */
function askToReplace(state, name) {
  const text = h("p", {}, "The one that they have stops working. Their work stays theirs.");
  dialog(`Replace the link of ${name}?`, [text], {
    label: "Replace",
    run: () => giveLink(state, name),
  });
}

/**
 * @param {State} state
 * @param {string} name
 */
async function giveLink(state, name) {
  const made = await state.change("people/invite", { name });
  showLink(`The link for ${made.name}`, made.link, ONCE);
}

/**
 * @param {string} title
 * @param {string} link
 * @param {string} note
 */
function showLink(title, link, note) {
  const input = h("input", {
    readonly: true,
    value: link,
    "aria-label": "Link",
    onfocus: () => input.select(),
  });
  const copy = attempting(async () => {
    await navigator.clipboard.writeText(link);
    notify("The link is copied.", "good");
  });
  const open = h(
    "a",
    { class: "button bare", href: link, target: "_blank", "aria-label": "Open it" },
    icon("external-link"),
  );
  const isLocal =
    /^http:/.test(link) &&
    h(
      "small",
      {},
      "This address works only on the server's own computer. The manual shows how to serve to others.",
    );
  dialog(title, [
    h(
      "div",
      { class: "row" },
      input,
      button("Copy", copy, { icon: "copy", kind: "primary" }),
      open,
    ),
    h("p", { class: "muted" }, note),
    isLocal,
  ]);
}

/** @param {State} state Go to the annotator's page, first taking a name if this browser has none. */
export async function annotateMyself(state) {
  if ((await state.change("people/me")).name) return location.assign("annotate");
  /** @param {string} name */
  const join = async (name) => {
    const { link } = await state.change("people/invite", { name });
    location.assign(`join${new URL(link).hash}`);
  };
  if (state.study.is_demo) return join("Guest");
  const input = h("input", { required: true, maxlength: 40 });
  const note = "You become an annotator like the others. Any link that this name has is replaced.";
  dialog("Annotate yourself", [field("Your name", input, note)], {
    label: "Go on",
    run: () => join(input.value),
  });
}
