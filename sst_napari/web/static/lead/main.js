// The lead's pages: the frame around them, and which of them the address names.

import { palettes } from "../canvas/colours.js";
import { button, emptyState, fill, h, icon, logo } from "../common/dom.js";
import { attempting, messageOf, startTooltips } from "../common/popups.js";
import { themeButton } from "../common/theme.js";
import { explore } from "../explore/page.js";
import { images } from "./images.js";
import { overview } from "./overview.js";
import { annotateMyself, people } from "./people.js";
import { results } from "./results.js";
import { review } from "./review.js";
import { settings } from "./settings.js";
import { State } from "./state.js";

/**
 * @typedef {object} Context What a page is made with.
 * @property {State} state
 * @property {URLSearchParams} parameters
 * @property {AbortSignal} signal Aborted when the page is left.
 */

/** @type {Record<string, [string, string, (context: Context) => HTMLElement | Promise<HTMLElement>]>} */
const PAGES = {
  overview: ["Overview", "layout-dashboard", overview],
  images: ["Images", "images", images],
  people: ["People", "users", people],
  results: ["Train and export", "package", results],
  settings: ["Settings", "settings", settings],
  explore: ["Explore", "network", explore],
  review: ["Review", "", review],
};

const state = new State();
const main = h("main");
const name = h("b", { class: "clipped" });
let life = new AbortController();

/** @param {string} page */
function link(page) {
  const [title, symbol] = PAGES[page];
  return h(
    "a",
    { class: "button quiet", href: `#${page}`, "aria-label": title },
    icon(symbol),
    h("span", {}, title),
  );
}

async function route() {
  life.abort();
  life = new AbortController();
  const { signal } = life;
  const [wanted, search] = location.hash.slice(1).split("?");
  const page = Object.hasOwn(PAGES, wanted) ? wanted : "overview";
  for (const own of document.querySelectorAll("nav a")) {
    const isHere = own.getAttribute("href") === `#${page === "review" ? "images" : page}`;
    own.ariaCurrent = isHere ? "page" : null;
  }
  let content;
  try {
    await state.refresh();
    document.title = `${PAGES[page][0]} · ${state.study.study}`;
    content = await PAGES[page][2]({ state, parameters: new URLSearchParams(search), signal });
  } catch (error) {
    const again = button("Try again", route);
    content = emptyState("triangle-alert", "This page cannot be shown", messageOf(error), again);
  }
  if (!signal.aborted) fill(main, content).scrollTo(0, 0);
}

state.addEventListener("change", () => {
  Object.assign(palettes, state.study.palettes);
  name.textContent = state.study.study;
});
const annotate = button(
  "Annotate",
  attempting(() => annotateMyself(state)),
  { icon: "pen-tool", kind: "quiet" },
);
annotate.ariaLabel = "Annotate";
const navigation = h(
  "nav",
  {},
  h(
    "header",
    { class: "row" },
    logo(),
    h("div", { class: "title" }, name, h("small", {}, "sst-napari")),
  ),
  ["overview", "images", "people", "results", "settings"].map(link),
  h("hr"),
  annotate,
  link("explore"),
  h("footer", {}, themeButton()),
);
fill(document.body, h("div", { class: "frame" }, navigation, main));
// A file that is dropped beside its place must not replace the page.
for (const type of ["dragover", "drop"]) addEventListener(type, (event) => event.preventDefault());
addEventListener("hashchange", route);
startTooltips();
route();
