// The study's images: add them, find them, assign them, and open them for review.

import { button, checkbox, counted, emptyState, fill, h, select } from "../common/dom.js";
import { acceptDrops, chooseFiles } from "../common/files.js";
import { attempting, dialog, notify } from "../common/popups.js";
import { query } from "../common/wire.js";
import { avatar, badge, page, reviewAddress, thumbnail } from "./parts.js";
import { dropZone, upload } from "./uploading.js";

/** @import { State } from "./state.js" */

const AT_ONCE = 60;
const AVATARS = 4;
/** @type {Record<string, [title: string, keeps: (image: any, needed: number) => unknown]>} */
const FILTERS = {
  all: ["All images", () => true],
  open: ["Not complete", (image, needed) => !image.role && image.finished.length < needed],
  complete: ["Complete", (image, needed) => !image.role && image.finished.length >= needed],
  flagged: ["Flagged", (image) => Object.keys(image.flags).length],
  returned: ["Sent back", (image) => Object.keys(image.returned).length],
  assigned: ["Assigned", (image) => image.assigned.length],
  reference: ["Practice and checks", (image) => image.role],
};
export const ROLES = { "": "Ordinary image", practice: "Practice image", check: "Hidden check" };

/** @param {import("./main.js").Context} context */
export function images({ state, signal }) {
  const take = (/** @type {File[]} */ files) => upload(state, files);
  const titles = Object.fromEntries(
    Object.entries(FILTERS).map(([name, [title]]) => [name, title]),
  );
  const search = h("input", {
    type: "search",
    placeholder: "Search by name",
    "aria-label": "Search",
  });
  const filter = select(titles, "all", { "aria-label": "Show" });
  const order = select({ name: "By name", agreement: "Least agreed first" }, "name", {
    "aria-label": "Order",
  });
  const selection = h("div", { class: "row" });
  const toolbar = h(
    "div",
    { class: "row wrap toolbar" },
    search,
    filter,
    order,
    h("span", { class: "grow" }),
    selection,
  );
  const body = h("div", { class: "stack wide" });
  const count = h("span");
  const zone = dropZone(state);
  /** @type {Set<string>} */
  const chosen = new Set();
  /** @type {any[]} */
  let found = [];
  let shown = AT_ONCE;

  const showSelection = () => {
    const clear = () => {
      chosen.clear();
      draw();
    };
    const all = () => {
      for (const { id } of found) chosen.add(id);
      draw();
    };
    const actions = [
      h("b", {}, `${chosen.size} selected`),
      button("Assign", () => assign(state, [...chosen], clear), { icon: "user-check" }),
      button("Set role", () => askForRole(state, [...chosen], clear), { icon: "graduation-cap" }),
      button("Clear the selection", clear, { icon: "x", bare: true, kind: "quiet" }),
    ];
    fill(selection, chosen.size ? actions : button("Select all", all, { kind: "quiet" }));
  };
  /** @type {(id: string, isChosen: boolean) => void} */
  const choose = (id, isChosen) => {
    if (isChosen) chosen.add(id);
    else chosen.delete(id);
    showSelection();
  };
  const draw = () => {
    /** @type {any[]} */
    const all = state.status.images;
    const text = search.value.trim().toLowerCase();
    const keeps = FILTERS[filter.value][1];
    found = all.filter(
      (image) => image.id.toLowerCase().includes(text) && keeps(image, neededFor(state, image)),
    );
    if (order.value === "agreement")
      found.sort((a, b) => (scoreOf(state, a) ?? 2) - (scoreOf(state, b) ?? 2));
    const tiles = found
      .slice(0, shown)
      .map((image) => tile(state, image, chosen.has(image.id), choose));
    const more = () => {
      shown += AT_ONCE;
      draw();
    };
    count.textContent = `${counted(all.length, "image")}. Open one to review it.`;
    toolbar.hidden = !all.length;
    const none = all.length
      ? emptyState("search", "No image matches", "Change the search or the filter.")
      : zone;
    fill(
      body,
      tiles.length ? h("div", { class: "tiles" }, tiles) : none,
      found.length > shown && button("Show more", more),
    );
    showSelection();
  };
  toolbar.addEventListener("input", draw);
  state.follow(draw, signal);
  const add = button("Add images", () => chooseFiles(take), { icon: "upload", kind: "primary" });
  return acceptDrops(
    page("Images", count, [add], toolbar, body),
    (files) => zone.isConnected || take(files),
  );
}

/**
 * @param {State} state
 * @param {any} image
 */
function neededFor(state, image) {
  return image.assigned.length || state.study.settings.annotators_per_image;
}

/**
 * @param {State} state
 * @param {any} image
 * @returns {number | undefined}
 */
function scoreOf({ agreement }, { id }) {
  return agreement?.images && Object.hasOwn(agreement.images, id)
    ? agreement.images[id]
    : undefined;
}

/**
 * @param {State} state
 * @param {any} image
 * @param {boolean} isChosen
 * @param {(id: string, isChosen: boolean) => void} choose
 */
function tile(state, image, isChosen, choose) {
  const { id, finished, role, assigned } = image;
  const box = h("input", { type: "checkbox", checked: isChosen, "aria-label": `Select ${id}` });
  box.addEventListener("change", () => choose(id, box.checked));
  const marks = h(
    "span",
    { class: "marks" },
    role === "practice" && badge("Practice", "info", "graduation-cap"),
    role === "check" && badge("Check", "info", "shield-check"),
    Object.keys(image.flags).length > 0 && badge("Flagged", "warn", "flag"),
    Object.keys(image.returned).length > 0 && badge("Sent back", "warn", "corner-up-left"),
    assigned.length > 0 && badge("Assigned", "", "user-check"),
    image.has_consensus && !role && badge("Consensus", "good", "check"),
  );
  const score = scoreOf(state, image);
  const progress = role
    ? `${finished.length} done`
    : `${finished.length} of ${neededFor(state, image)}`;
  const details = h(
    "span",
    { class: "details" },
    h(
      "span",
      { class: "row" },
      h("b", { class: "clipped grow" }, id),
      typeof score === "number" &&
        h("span", { class: "badge", "data-tip": state.agreement.score.title }, score.toFixed(2)),
    ),
    h(
      "span",
      { class: "row" },
      h("small", { class: "grow" }, progress),
      h("span", { class: "avatars" }, finished.slice(0, AVATARS).map(avatar)),
    ),
  );
  return h(
    "div",
    { class: "tile" },
    h("a", { href: reviewAddress(id) }, thumbnail(id), marks, details),
    h("label", {}, box),
  );
}

/**
 * @param {State} state
 * @param {string[]} items
 * @param {() => void} [done]
 */
export function assign(state, items, done) {
  /** @type {any[]} */
  const all = state.status.images;
  const now = items.length === 1 ? all.find(({ id }) => id === items[0]).assigned : [];
  /** @type {Set<string>} */
  const names = new Set(now);
  const boxes = state.status.people.map((/** @type {any} */ { name }) =>
    checkbox(name, names.has(name), (isOn) => (isOn ? names.add(name) : names.delete(name))),
  );
  const run = async () => {
    for (let start = 0; start < items.length; start += 300) {
      await state.change("images/assign", {
        items: items.slice(start, start + 300),
        annotators: [...names],
      });
    }
    done?.();
  };
  const text = "Only the people whom you tick get them. With nobody ticked, the queue decides.";
  dialog(
    `Assign ${counted(items.length, "image")}`,
    [h("p", { class: "muted" }, text), h("div", { class: "notes" }, boxes)],
    { label: "Assign", run },
  );
}

/**
 * @param {State} state
 * @param {string[]} items
 * @param {() => void} done
 */
function askForRole(state, items, done) {
  const role = select(ROLES, "practice", { "aria-label": "Role" });
  const text =
    "Everyone gets these. A practice image shows its reference afterwards, and a hidden check " +
    "scores each annotator against it. The reference is the image's stored consensus.";
  const run = async () => {
    for (const item of items)
      await state.change(query("images/role", { item }), { role: role.value || null });
    done();
  };
  dialog(
    `The role of ${counted(items.length, "image")}`,
    [h("p", { class: "muted" }, text), role],
    { label: "Set role", run },
  );
}

/**
 * Make the list that shows and changes one image's role.
 * @param {State} state
 * @param {any} image
 */
export function roleList(state, image) {
  const list = select(ROLES, image.role ?? "", { "aria-label": "Role" });
  const change = async () => {
    const role = list.value;
    list.value = image.role ?? "";
    await state.change(query("images/role", { item: image.id }), { role: role || null });
    notify("The role is changed.", "good");
  };
  list.addEventListener("change", attempting(change));
  return list;
}
