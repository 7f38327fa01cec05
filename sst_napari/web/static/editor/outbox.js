// The edits that the server has not yet stored. They outlast the page, in the browser's storage.

/**
 * @typedef {object} Edit As messages.py has it.
 * @property {"edit"} type
 * @property {string} page
 * @property {number} number
 * @property {string} item
 * @property {number[]} plane
 * @property {string} layer
 * @property {string} tool
 * @property {number[][]} [points]
 * @property {number} [radius]
 * @property {number | "new" | null} [label]
 * @property {string} [name]
 * @property {string} [result]
 * @property {string[]} [legend]
 */
/**
 * @typedef {object} Entry
 * @property {Edit} edit
 * @property {number} time
 * @property {number} [guess] The label that a stroke is shown with until it is confirmed.
 * @property {"new" | "waiting" | "sent" | "answered"} stage A new one has never been sent.
 */

const KEEP_MILLISECONDS = 30 * 24 * 3600 * 1000;

export class Outbox {
  /** @type {Entry[]} Oldest first. */
  entries = [];
  /** Whether the browser's storage has taken all of them. */
  isKept = true;
  #page = crypto.getRandomValues(new Uint32Array(2)).join("-");
  #number = 0;

  /**
   * Take over what earlier pages left. If one is still open, the server applies each edit once.
   * @param {string | null} owner Whose edits they are; with none, nothing is kept.
   */
  constructor(owner) {
    this.prefix = owner && `edit ${JSON.stringify(owner)} `;
    for (const key of Object.keys(localStorage)) {
      if (!this.prefix || !key.startsWith(this.prefix)) continue;
      const entry = JSON.parse(localStorage[key]);
      if (Date.now() - entry.time > KEEP_MILLISECONDS) localStorage.removeItem(key);
      else this.entries.push({ ...entry, stage: "waiting" });
    }
    this.entries.sort((a, b) => a.time - b.time || a.edit.number - b.edit.number);
  }

  /**
   * @param {Omit<Edit, "type" | "page" | "number">} fields
   * @param {number} [guess]
   */
  add(fields, guess) {
    const time = performance.timeOrigin + performance.now(); // It never runs backwards.
    /** @type {Entry} */
    const entry = {
      edit: { ...fields, type: "edit", page: this.#page, number: ++this.#number },
      time,
      guess,
      stage: "new",
    };
    this.isKept ||= !this.entries.length;
    this.entries.push(entry);
    this.store(entry);
  }

  /** @param {Entry} entry */
  store(entry) {
    try {
      if (this.prefix) localStorage.setItem(this.#key(entry), JSON.stringify(entry));
    } catch {
      this.isKept = false;
    }
  }

  /** @param {Record<string, any>} message One that names an edit's page and number. */
  find({ page, number }) {
    return this.entries.find(({ edit }) => edit.page === page && edit.number === number);
  }

  /**
   * @param {(entry: Entry) => boolean} isDone
   * @param {boolean} forGood If not, the next page tries them again.
   */
  drop(isDone, forGood = true) {
    const done = this.entries.filter(isDone);
    this.entries = this.entries.filter((entry) => !done.includes(entry));
    if (forGood) for (const entry of done) localStorage.removeItem(this.#key(entry));
  }

  /** @param {Entry} entry */
  #key({ edit }) {
    return `${this.prefix}${edit.page} ${edit.number}`;
  }
}
