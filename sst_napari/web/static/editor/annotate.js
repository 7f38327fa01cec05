// The annotator's page.

import { palettes } from "../canvas/colours.js";
import {
  banner,
  button,
  emptyState,
  field,
  fill,
  h,
  icon,
  logo,
  meter,
  segmented,
} from "../common/dom.js";
import { attempting, dialog, messageOf, popover, startTooltips } from "../common/popups.js";
import { themeButton } from "../common/theme.js";
import { ask, query } from "../common/wire.js";
import { imagesPanel, showChoices, startsPanel } from "./choices.js";
import { feedback } from "./feedback.js";
import { saveBadge } from "./saving.js";
import { Session } from "./session.js";
import { welcome } from "./welcome.js";
import { Workbench } from "./workbench.js";

const LOOK_AGAIN_MILLISECONDS = 10_000;
const STARTS = {
  sample: "A suggestion",
  best: "The model's best guess",
  superpixels: "Bare superpixels",
};
const QUIET = { bare: true, kind: "quiet" };

class AnnotatorPage {
  title = h("div", { class: "title" });
  progress = h("div", { class: "progress" });
  layers = segmented({ segments: "Segments", classes: "Classes" }, "segments", (own) =>
    this.use(own),
  );
  flag = button("Flag this image", () => this.askForFlag(), { icon: "flag", ...QUIET });
  predict = button(
    "Fill in the rest",
    () => this.session.edit({ layer: "classes", tool: "predict" }),
    {
      icon: "sparkles",
      kind: "predict",
      tip: "Learn from your own marks, and give every unmarked region a class. You can undo it.",
    },
  );
  /** @type {Record<string, any>} */
  about = {};
  timer = 0;

  /** @param {any} basics */
  constructor(basics) {
    const { signal } = new AbortController();
    const socket = query("annotate/desk", { name: basics.name });
    const picture = (/** @type {string} */ item) => query("annotate/picture", { item });
    const session = new Session({ socket, picture, owner: `${basics.id} ${basics.name}` }, signal);
    const bench = new Workbench(session, basics, signal);
    this.basics = basics;
    this.session = session;
    this.bench = bench;
    session.expect(basics.upcoming);

    const help = attempting(async () =>
      this.instead(welcome(await ask("annotate/welcome"), "Continue")),
    );
    const again = button("Begin again", () => {}, { icon: "rotate-ccw", ...QUIET });
    const starts = startsPanel(STARTS, (name) => {
      this.use("segments");
      session.edit({ layer: "segments", tool: "restart", name });
    });
    Object.assign(this.layers.dataset, { title: "Segments or classes", key: "K" });
    this.layers.hidden = true;
    fill(
      bench.header,
      logo(),
      this.title,
      popover(
        button("Your images", () => {}, { icon: "images", ...QUIET }),
        () => [imagesPanel(session)],
      ),
      this.progress,
      saveBadge(session),
      h("span", { class: "grow" }),
      this.layers,
      h(
        "div",
        { class: "cluster" },
        bench.button("undo"),
        bench.button("redo"),
        popover(again, starts),
      ),
      h(
        "div",
        { class: "cluster" },
        this.flag,
        button("Instructions", help, { icon: "circle-help", ...QUIET }),
        themeButton(),
      ),
      bench.button("back", { kind: "slim" }),
      bench.button("skip", { kind: "slim" }),
      bench.button("finish", { kind: "primary finish" }),
    );
    bench.ownKeys.K = () => {
      if (session.sheets.classes) this.use(bench.hand.layer === "classes" ? "segments" : "classes");
    };
    session.on("opened", (message) => this.show(message));
    session.on("about", ({ about }) => this.describe(about));
    session.on("feedback", (message) => {
      if (session.picture)
        this.instead(feedback(session.picture, message)).then(() => session.move("resume"));
    });
    session.on("status", () => {
      const isBusy = session.unanswered.some(({ edit }) => edit.tool === "predict");
      this.predict.disabled = isBusy;
      this.predict.firstChild?.replaceWith(icon(isBusy ? "loader-circle" : "sparkles"));
    });
    this.use("segments");
    fill(document.body, bench.element);
  }

  /** @param {"segments" | "classes"} layer */
  use(layer) {
    this.layers.show(layer);
    this.bench.use(layer);
    this.showClasses();
  }

  showClasses() {
    /** @type {{name: string, colour: string, listed: boolean}[]} */
    const classes = this.bench.hand.layer === "classes" ? this.session.opened?.classes : [];
    const labelled = classes.map((own, index) => ({ ...own, label: index + 1 }));
    showChoices(
      this.bench,
      "Classes",
      labelled.filter((own) => own.listed),
      () => this.session.picture?.isVolume || this.bench.aside.append(this.predict),
    );
  }

  /** @param {import("../common/wire.js").Message} message */
  show({ item, counts, about }) {
    const { bench, session, basics } = this;
    const total = counts.finished + counts.pending;
    const study = h("small", { class: "clipped" }, `${basics.study} · ${basics.name}`);
    document.title = `${item ?? "All done"} · ${basics.study}`;
    fill(this.title, h("b", { class: "clipped" }, item ?? "All done"), study);
    const count = h("small", { class: "number" }, `${counts.finished} of ${total} done`);
    fill(this.progress, count, meter(counts.finished / total));
    this.layers.hidden = !session.sheets.classes;
    if (this.layers.hidden && bench.hand.layer === "classes") this.use("segments");
    this.showClasses();
    this.describe(about);
    this.flag.disabled = !item;
    clearTimeout(this.timer);
    if (item) return;
    const text = counts.finished
      ? "Thank you. All your work is stored. If more images come, they open here."
      : "There is nothing for you to annotate now. If images come, they open here.";
    bench.curtain.show(emptyState("circle-check", "You are all done", text));
    this.timer = setTimeout(() => session.line.send({ type: "resume" }), LOOK_AGAIN_MILLISECONDS);
  }

  /** @param {Record<string, any>} about */
  describe(about) {
    this.about = about;
    this.flag.ariaPressed = `${about.flag !== null}`;
    const isReturned = about.returned !== null;
    fill(
      this.bench.banners,
      isReturned && banner("warn", "corner-up-left", "Sent back to you", about.returned),
      about.is_practice &&
        banner("info", "graduation-cap", "Practice", "You will see the reference afterwards."),
      about.advice &&
        !about.is_finished &&
        banner("info", "info", "No suggestion for this image", about.advice),
      about.is_finished &&
        !isReturned &&
        banner("good", "circle-check", "Done before", "Changes count once you finish it again."),
    );
  }

  askForFlag() {
    const comment = h(
      "textarea",
      { rows: 4, maxlength: this.basics.limits.comment },
      this.about.flag,
    );
    /** @param {string | null} text */
    const send = (text) => {
      if (!this.session.isOnline) throw new Error("A flag needs the server; try when it is back.");
      this.session.send("flag", { comment: text });
    };
    const remove = attempting(() => {
      send(null);
      box.close();
    });
    const box = dialog(
      "Flag this image",
      [
        field(
          "What should the study's lead know?",
          comment,
          "You can still finish or skip the image.",
        ),
        this.about.flag !== null && button("Remove my flag", remove, { icon: "trash" }),
      ],
      { label: "Flag", run: () => send(comment.value) },
    );
  }

  /** @param {Promise<unknown>} page The editor is hidden until this one is left. */
  async instead(page) {
    this.bench.element.hidden = true;
    await page;
    this.bench.element.hidden = false;
  }
}

try {
  const basics = await ask("annotate/welcome");
  Object.assign(palettes, basics.palettes);
  document.title = basics.study;
  startTooltips();
  if (sessionStorage.getItem("started") !== basics.name) await welcome(basics, "Start");
  sessionStorage.setItem("started", basics.name);
  new AnnotatorPage(basics);
} catch (error) {
  const problem = emptyState("triangle-alert", "The study cannot be opened", messageOf(error));
  fill(document.body, h("main", { class: "centred" }, problem));
}
