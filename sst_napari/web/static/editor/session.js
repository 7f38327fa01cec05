// What the server's desk has open, as this page knows it, and the edits on their way there.

import { colourOf, palettes } from "../canvas/colours.js";
import { Picture } from "../canvas/picture.js";
import { messageOf, notify } from "../common/popups.js";
import { integers } from "../common/wire.js";
import { Line } from "./line.js";
import { Outbox } from "./outbox.js";
import { Sheet } from "./sheet.js";

/** @import { Message } from "../common/wire.js" */
/** @import { Edit, Entry } from "./outbox.js" */

/** So many edits may wait for their answer at once. */
const IN_FLIGHT = 32;
/** In bytes, well within the server's limit on a message. */
const LARGEST_RESULT = 1_000_000;
/** The record has to name the help that these gave, so they are made again as they were asked. */
const ON_RECORD = ["restart", "predict"];
/** The messages after which another image is open. */
const MOVES = ["resume", "finish", "skip", "back", "jump", "discard"];

export class Session {
  /** @type {Message | null} The server's account of what is open. */
  opened = null;
  /** @type {Picture | null} */
  picture = null;
  /** @type {Record<string, Sheet>} */
  sheets = {};
  /** @type {import("./sheet.js").Stroke | null} The one that is being drawn. */
  stroke = null;
  isOnline = false;
  /** Whether another image is on its way. Nothing can be edited meanwhile. */
  isMoving = true;
  /** Why the draft cannot be saved, if it cannot. */
  saveProblem = "";
  /** @type {Record<string, ((message: any) => unknown)[]>} */
  #listeners = {};
  /** @type {Map<string, Promise<Picture>>} */
  #pictures = new Map();
  /** @type {Map<number, number>} Of the segments that have not the colour of their number. */
  #colours = new Map();

  /**
   * @param {object} options
   * @param {string} options.socket The desk's route.
   * @param {(item: string) => string} options.picture The route of an item's picture.
   * @param {string | null} options.owner See `Outbox`.
   * @param {AbortSignal} signal
   */
  constructor({ socket, picture, owner }, signal) {
    this.pictureRoute = picture;
    this.outbox = new Outbox(owner);
    const up = () => this.line.send({ type: "resume" });
    const message = (/** @type {Message} */ own) => this.#receive(own);
    /** @type {Line} */
    this.line = new Line(socket, { up, down: (why) => this.#down(why), message }, signal);
    const warn = (/** @type {Event} */ event) => {
      const isAtRisk = !this.outbox.isKept || !this.isOnline || this.saveProblem;
      if (owner && this.outbox.entries.length && isAtRisk) event.preventDefault();
    };
    addEventListener("beforeunload", warn, { signal });
  }

  /**
   * Listen for a type of message, or for "status", "labels" or "down".
   * @param {string} type
   * @param {(message: any) => unknown} listener
   */
  on(type, listener) {
    this.#listeners[type] = [...(this.#listeners[type] ?? []), listener];
  }

  /**
   * @param {string} type
   * @param {unknown} [value]
   */
  #emit(type, value) {
    return Promise.all((this.#listeners[type] ?? []).map((listener) => listener(value)));
  }

  get canEdit() {
    return !this.isMoving && !!this.opened?.item;
  }

  /** The plane that is on show, as messages name it: nothing for a flat image. */
  get plane() {
    return this.picture?.isVolume ? [this.picture.plane] : [];
  }

  /** The open image's edits that the server has not answered. */
  get unanswered() {
    const item = this.opened?.item;
    return this.outbox.entries.filter((own) => own.stage !== "answered" && own.edit.item === item);
  }

  /** @param {number} label A segment's. */
  colourOf(label) {
    return colourOf(this.#colours.get(label) ?? ((label - 1) % palettes.distinct) + 1);
  }

  /** @param {string[]} items Fetch their pictures now, and let go of all others. */
  expect(items) {
    const known = this.#pictures;
    const load = (/** @type {string} */ item) => Picture.load(this.pictureRoute(item));
    this.#pictures = new Map(items.map((item) => [item, known.get(item) ?? load(item)]));
    for (const [item, picture] of this.#pictures) picture.catch(() => this.#pictures.delete(item));
  }

  /**
   * Send a message about the plane that is on show.
   * @param {string} type
   * @param {object} [fields]
   */
  send(type, fields) {
    this.line.send({ type, item: this.opened?.item, plane: this.plane, ...fields });
  }

  /**
   * Ask to leave the open image, after all the edits so far.
   * @param {string} type
   * @param {string} [to] The image to jump to.
   */
  move(type, to) {
    if (this.isMoving && type !== "resume") return;
    if (!this.isOnline && type !== "resume") {
      return notify("That needs the server. Your edits are kept until it is back.", "bad");
    }
    this.#pump(Number.POSITIVE_INFINITY);
    this.isMoving = true;
    if (["back", "resume", "jump"].includes(type)) this.line.send({ type, to });
    else this.send(type);
    this.#emit("status");
  }

  /**
   * @param {Omit<Edit, "type" | "page" | "number" | "item" | "plane">} fields
   * @param {number} [guess] For a stroke that is on show already.
   */
  edit(fields, guess) {
    if (!this.opened || !this.canEdit) return;
    const last = this.unanswered.at(-1);
    const isUnsent = last?.stage === "new" && last.edit.layer === fields.layer;
    if (fields.tool === "undo" && isUnsent && !["undo", "redo"].includes(last.edit.tool)) {
      this.outbox.drop((entry) => entry === last);
      this.repaint(fields.layer);
    } else this.outbox.add({ ...fields, item: this.opened.item, plane: this.plane }, guess);
    this.#pump();
    this.#emit("status");
  }

  /**
   * Show the server's labels, and over them the strokes that it has yet to confirm.
   * @param {string} layer
   * @param {Int32Array} [runs] What it has changed.
   */
  repaint(layer, runs) {
    const sheet = this.sheets[layer];
    if (!sheet) return;
    sheet.confirm(runs);
    for (const { edit, guess } of this.unanswered) {
      if (edit.layer === layer && guess !== undefined) {
        sheet.brush({ points: [], radius: 0, ...edit, guess });
      }
    }
    if (this.stroke?.layer === layer) sheet.brush(this.stroke);
    this.#emit("labels", layer);
  }

  /** Send what has not been sent. An edit of another image goes alone, since it opens that. */
  #pump(most = IN_FLIGHT) {
    let count = 0;
    for (const entry of this.isOnline ? this.outbox.entries : []) {
      if (entry.stage === "answered") continue;
      if (entry.stage !== "sent") this.line.send(entry.edit);
      entry.stage = "sent";
      if (++count >= most || entry.edit.item !== this.opened?.item) break;
    }
  }

  /** @param {string} refusal */
  #down(refusal) {
    this.isOnline = false;
    // An edit that the server refuses outright would otherwise hold up every later page too.
    const refused = refusal && this.outbox.entries.find(({ stage }) => stage === "sent");
    this.outbox.drop((entry) => entry === refused);
    for (const entry of this.outbox.entries) if (entry.stage !== "new") entry.stage = "waiting";
    if (refusal) this.#emit("problem", { text: refusal, isFinal: true });
    this.#emit("down");
    this.#emit("status");
  }

  /** @param {Message} message */
  async #receive(message) {
    const { type, text, item, applied } = message;
    if (type === "beat") return;
    if (type === "opened" && !(await this.#open(message))) return;
    if (type === "changed") await this.#change(message);
    if (type === "saved") {
      this.outbox.drop(
        ({ edit }) => edit.item === item && edit.number <= applied[edit.layer]?.[edit.page],
      );
      this.saveProblem = "";
    }
    if (type === "unsaved") this.saveProblem = text;
    if (type === "unapplied") {
      this.outbox.drop(({ edit }) => edit.item === item, false);
      notify(`Some edits of ${item} are kept in this browser. ${text}`, "bad");
      this.move("resume");
    }
    if (type === "notice") notify(text);
    if (type === "problem" && MOVES.includes(message.about)) this.isMoving = !message.open;
    await this.#emit(type, message);
    this.#pump();
    this.#emit("status");
  }

  /** @param {Message} message */
  async #open(message) {
    const { item, layers, parts, upcoming = [], notices = [] } = message;
    const isAnother = item !== this.opened?.item;
    this.isMoving ||= isAnother;
    this.expect([item, ...this.#pictures.keys()].filter(Boolean));
    let picture = null;
    try {
      picture = (await this.#pictures.get(item)) ?? null;
    } catch (error) {
      this.#emit("problem", { text: messageOf(error), open: false });
      return false;
    }
    if (picture && this.picture && picture !== this.picture) await picture.follow(this.picture);
    /** @type {Record<string, Sheet>} */
    const sheets = {};
    for (const name of Object.keys(layers)) {
      if (picture)
        sheets[name] = new Sheet(await picture.labels(parts[name]), picture.shape, layers[name]);
    }
    Object.assign(this, { picture, sheets, opened: message, isMoving: false, isOnline: true });
    this.#colours = new Map(message.colours);
    message.isAnother = isAnother;
    if (isAnother) this.stroke = null;
    for (const name of Object.keys(layers)) this.repaint(name);
    for (const text of item || isAnother ? notices : []) notify(text);
    this.expect([item, ...upcoming].filter(Boolean));
    return true;
  }

  /** @param {Message} message */
  async #change(message) {
    const { item, layer, state, repeated, parts } = message;
    const runs = parts.runs.length ? await integers(parts.runs) : undefined;
    const entry = this.outbox.find(message);
    if (entry) entry.stage = "answered";
    if (entry && !repeated) this.#keepResult(entry, parts.runs);
    if (item !== this.opened?.item || !this.sheets[layer]) return;
    this.sheets[layer].state = state;
    for (const [label, colour] of message.colours) this.#colours.set(label, colour);
    this.repaint(layer, runs);
  }

  /**
   * A server that is killed forgets what a gesture or an undo depended on. So it is the outcome,
   * which the user has seen, that is sent again.
   * @param {Entry} entry
   * @param {Uint8Array} runs
   */
  #keepResult(entry, runs) {
    if (!runs.length) return this.outbox.drop((own) => own === entry);
    if (ON_RECORD.includes(entry.edit.tool) || runs.length > LARGEST_RESULT) return;
    entry.edit.result = btoa(Array.from(runs, (byte) => String.fromCharCode(byte)).join(""));
    if (entry.edit.layer === "classes") {
      entry.edit.legend = this.opened?.classes.map((/** @type {any} */ own) => own.name);
    }
    this.outbox.store(entry);
  }
}
