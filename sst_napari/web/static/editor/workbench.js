// The editor as a whole page: a header, one strip of tools, the picture, and a bar of options.

import { PlaneSlider, viewControls, zoomKeys } from "../canvas/controls.js";
import { button, fill, h } from "../common/dom.js";
import { bindKeys, showKey } from "../common/keys.js";
import { integers } from "../common/wire.js";
import { Curtain } from "./curtain.js";
import { drawDoubt } from "./marks.js";
import { displayOptions, optionKeys, paintOptions } from "./options.js";
import { Stage } from "./stage.js";
import { AT_POINTER, LABEL, PAN, SIZED } from "./tools.js";

/** @import { Tool } from "./tools.js" */

/** These have their buttons in the header and in the bar of options. */
const IN_HEADER = ["undo", "redo", "back", "skip", "finish"];
const IN_BAR = ["smaller", "larger"];

export class Workbench {
  header = h("header", { class: "top" });
  banners = h("div", { class: "banners" });
  aside = h("aside", { class: "choices", hidden: true });
  /** @type {Tool[]} Those of this page alone, which lead the strip. */
  ownTools = [];
  /** @type {Record<string, () => unknown>} */
  ownKeys = {};
  #strip = h("nav", { class: "strip", "aria-label": "Tools" });
  #hint = h("div", { class: "hint row grow" });
  #options = h("div", { class: "row" });
  #optionsFor = "";
  /** @type {Record<string, HTMLButtonElement>} */
  #buttons = {};
  #keys = new AbortController();
  /** @type {{text: string, pixels: number[][], pointer: number[]} | null} */
  #doubt = null;

  /**
   * @param {import("./session.js").Session} session
   * @param {any} basics
   * @param {AbortSignal} signal
   */
  constructor(session, basics, signal) {
    this.session = session;
    this.basics = basics;
    /** @type {Stage} */
    this.stage = new Stage(session, basics, () => this.#showTool(), signal);
    this.hand = this.stage.hand;
    this.curtain = new Curtain(session);
    const { viewer } = this.stage;
    this.planes = new PlaneSlider(() => {
      this.hand.cancel();
      this.#forgetDoubt();
      viewer.refresh();
    });
    viewer.element.append(this.planes.element, this.curtain.element);
    viewer.marks.push((context) => {
      drawDoubt(context, this.#doubt?.pixels.map((pixel) => viewer.positionOf(pixel)) ?? []);
    });
    const controls = viewControls(viewer, () => displayOptions(this.stage));
    const sheet = h("div", { class: "sheet" }, this.banners, viewer.element);
    this.element = h(
      "div",
      { class: "workbench" },
      this.header,
      h("main", {}, this.#strip, sheet, this.aside),
      h("footer", { class: "bottom" }, this.#hint, this.#options, controls),
    );

    session.on("status", () => this.#enableButtons());
    session.on("doubt", (message) => this.#showDoubt(message));
    session.on("changed", () => this.#forgetDoubt());
    session.on("opened", ({ isAnother }) => isAnother && this.#meetPicture());
    viewer.canvas.addEventListener("pointerdown", () => {
      if (document.activeElement instanceof HTMLElement) document.activeElement.blur();
    });
  }

  /** Suit the brush, the strip and the plane slider to a new picture. */
  #meetPicture() {
    const { picture } = this.session;
    const before = this.planes.picture;
    this.planes.show(picture);
    if (picture && `${picture.shape}` !== `${before?.shape}`) {
      this.hand.size = Math.max(2, Math.round(Math.max(...picture.shape) / 50));
    }
    if (!!picture?.isVolume !== !!before?.isVolume) this.use(this.hand.layer);
    this.#forgetDoubt();
  }

  /**
   * Make the button of a tool, which does what its key does.
   * @param {string} name
   * @param {{bare?: boolean, kind?: string}} [look]
   */
  button(name, look = { bare: true, kind: "quiet" }) {
    const { title, icon, key, help, kind } = this.hand.tools[name];
    /** @param {MouseEvent} event The second click of a double one would finish the next image. */
    const act = (event) => {
      if (AT_POINTER.includes(name)) this.hand.take(name);
      else if (kind !== "queue" || event.detail < 2) this.#run(name);
    };
    this.#buttons[name] = button(title, act, { icon, key, tip: help, ...look });
    return this.#buttons[name];
  }

  /** @param {string} name */
  #run(name) {
    const { hand, session } = this;
    const { kind } = hand.tools[name];
    if (IN_BAR.includes(name)) return hand.wheel(name === "larger" ? 1 : -1);
    if (kind !== "edit" && kind !== "queue") return hand.take(name);
    if (name === "undo" && hand.points.length && !hand.isDown) return this.#dropCorner();
    hand.cancel();
    if (kind === "queue") return session.move(name);
    if (name === "doubt") return session.canEdit && session.send("doubt");
    if (!AT_POINTER.includes(name)) return session.edit({ layer: hand.layer, tool: name });
    const pointer = this.#doubt?.pointer ?? hand.pointer;
    if (!pointer || !this.stage.viewer.contains(pointer)) return hand.take(name);
    session.edit({ layer: hand.layer, tool: name, points: [pointer] });
  }

  /** The tools of the strip for the layer in hand, in groups. */
  get #groups() {
    /** @type {Tool[]} */
    const table = this.basics.tools;
    const shown = table.filter(
      ({ name, needs_volume }) =>
        ![...IN_HEADER, ...IN_BAR].includes(name) &&
        (!needs_volume || this.session.picture?.isVolume),
    );
    const of = (/** @type {string[]} */ ...kinds) =>
      shown.filter(({ kind }) => kinds.includes(kind));
    if (this.hand.layer === "classes") return [[LABEL, PAN], of("paint")];
    return [this.ownTools, [...of("drag", "click"), PAN], of("paint"), of("edit")];
  }

  /** @param {string} layer Edit this one: build its strip, and bind its keys. */
  use(layer) {
    const { hand, stage } = this;
    hand.layer = layer;
    const groups = this.#groups.filter((group) => group.length);
    fill(
      this.#strip,
      groups.map((group) =>
        h(
          "div",
          {},
          group.map(({ name }) => this.button(name)),
        ),
      ),
    );
    hand.take(layer === "classes" ? "label" : (this.ownTools[0]?.name ?? "move"));
    stage.show();
    this.#enableButtons();

    /** @type {Record<string, (event: KeyboardEvent) => unknown>} */
    const keys = {
      ...zoomKeys(stage.viewer),
      ...optionKeys(stage, 2 * this.basics.limits.radius, () => this.#showTool(true)),
      ...this.planes.keys,
      ...this.ownKeys,
      Enter: () => hand.closePolygon(),
      Backspace: () => this.#dropCorner(),
      "Control-Y": () => this.#run("redo"),
      Escape: () => {
        hand.cancel();
        this.#forgetDoubt();
      },
    };
    const others = IN_HEADER.filter((name) => this.#buttons[name]);
    if (layer === "segments") others.push(...IN_BAR, "pick");
    for (const { name, key, kind } of [...groups.flat(), ...others.map((own) => hand.tools[own])]) {
      keys[key] = (event) => (event.repeat && kind === "queue") || this.#run(name);
    }
    this.#keys.abort();
    this.#keys = new AbortController();
    bindKeys(keys, this.#keys.signal, this.element);
  }

  #dropCorner() {
    if (!this.hand.isDown) this.hand.points.pop();
    this.stage.viewer.draw();
  }

  #showTool(afresh = false) {
    const { tool, preview, ink, layer } = this.hand;
    for (const own of this.#strip.querySelectorAll("button")) {
      own.ariaPressed = own === this.#buttons[tool.name] ? "true" : null;
    }
    const { title, key, help } = this.#doubt ? this.hand.tools.doubt : tool;
    const sizes = `Piece ${preview.choice + 1} of ${preview.count}. The wheel changes its size.`;
    const isMarking = layer === "classes" && ["brush", "fill"].includes(tool.name);
    const usual = isMarking ? "Give pixels the class that is chosen on the right." : help;
    const text = this.#doubt?.text ?? (preview.count > 1 ? sizes : usual);
    fill(this.#hint, h("b", {}, title), h("kbd", {}, showKey(key)), h("span", {}, text));
    const state = `${tool.name} ${ink} ${layer} ${this.session.opened?.item}`;
    if (state === this.#optionsFor && !afresh) return;
    this.#optionsFor = state;
    const options = SIZED.includes(tool.name)
      ? IN_BAR.map((name) => this.button(name, { kind: "quiet" }))
      : paintOptions(this.hand, 2 * this.basics.limits.radius);
    fill(this.#options, options);
  }

  #enableButtons() {
    const { session } = this;
    const state = session.sheets[this.hand.layer]?.state;
    const enabled = {
      undo: state?.undo || session.unanswered.length > 0,
      redo: state?.redo,
      finish: session.isOnline,
      skip: session.isOnline,
    };
    for (const [name, isEnabled] of Object.entries(enabled)) {
      if (this.#buttons[name]) this.#buttons[name].disabled = !(isEnabled && session.canEdit);
    }
    this.#strip.inert = !session.opened?.item;
  }

  /** @param {import("../common/wire.js").Message} message */
  async #showDoubt({ parts, drawn, chance, pointer, plane }) {
    if (plane.length) await this.planes.goTo(plane[0]);
    const flat = await integers(parts.pixels);
    const pixels = Array.from({ length: flat.length / 2 }, (_, k) => [
      flat[2 * k],
      flat[2 * k + 1],
    ]);
    const verdict = drawn ? "should not be there" : "is missing";
    const text = `${Math.round(100 * chance)}% likely that the marked border ${verdict}.`;
    this.#doubt = { text, pixels, pointer };
    const { viewer } = this.stage;
    const [x, y] = viewer.positionOf(pointer);
    const { clientWidth, clientHeight } = viewer.element;
    if (x < 0 || y < 0 || x > clientWidth || y > clientHeight) viewer.centre(pointer);
    viewer.draw();
    this.#showTool();
  }

  #forgetDoubt() {
    this.#doubt = null;
    this.stage.viewer.draw();
    this.#showTool();
  }
}
