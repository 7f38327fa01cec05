// The tool in hand: it turns presses and drags into edits, and draws itself meanwhile.

import { css } from "../canvas/colours.js";
import { drawRing, drawTrail } from "./marks.js";
import { Preview } from "./preview.js";
import { LABEL, PAN, PICK, TAKE } from "./tools.js";

/** @import { Tool } from "./tools.js" */

/** Screen pixels within which two clicks are in the same place. */
const SNAP = 8;

export class Hand {
  layer = "segments";
  /** @type {number | "new" | null} What to paint segments with; null leaves it to the stroke. */
  ink = null;
  /** The chosen class with its label, or the chosen annotator. */
  choice = { name: "", label: 0 };
  /** The brush's diameter in pixels. */
  size = 12;
  /** @type {number[] | null} */
  pointer = null;
  /** @type {number[][]} Those of the gesture or the polygon under way. */
  points = [];
  isDown = false;
  /** @type {Tool | null} */
  #beforePick = null;

  /**
   * @param {import("./session.js").Session} session
   * @param {import("../canvas/viewer.js").Viewer} viewer
   * @param {{tools: Tool[], limits: {points: number}}} basics
   * @param {() => void} changed Called when the tool, its options or its preview change.
   */
  constructor(session, viewer, { tools, limits }, changed) {
    this.session = session;
    this.viewer = viewer;
    this.limits = limits;
    this.changed = changed;
    this.tools = Object.fromEntries(
      [...tools, PAN, PICK, LABEL, TAKE].map((own) => [own.name, own]),
    );
    this.tool = this.tools.move;
    this.preview = new Preview(session, () => {
      viewer.draw();
      changed();
    });
    viewer.marks.push((context) => this.#draw(context));
    session.on("changed", () => this.isDown || this.preview.hide());
    session.on("opened", ({ isAnother }) => {
      if (isAnother) Object.assign(this, { ink: null, points: [], isDown: false });
    });
  }

  /** @param {string} name */
  take(name) {
    this.cancel();
    if (name === "pick" && this.tool !== PICK) this.#beforePick = this.tool;
    this.tool = this.tools[name];
    this.viewer.element.style.setProperty("--cursor", this.tool === PAN ? "grab" : "crosshair");
    this.changed();
  }

  get isBrush() {
    return this.tool.name === "brush" || this.tool.name === "eraser";
  }

  get #isGesture() {
    return this.tool.kind === "drag" || this.tool.kind === "click";
  }

  get #showsPiece() {
    return this.#isGesture && !this.tool.trail;
  }

  /** @param {number[]} point The segment at the pixel nearest to it, in the plane on show. */
  segmentAt(point) {
    const { sheets, plane } = this.session;
    if (!sheets.segments) return 0;
    const [row, column] = this.viewer.nearest(point);
    const [height, width] = sheets.segments.shape;
    return sheets.segments.labels[((plane[0] ?? 0) * height + row) * width + column];
  }

  /** @param {number[]} point */
  press(point) {
    const { session, tool, layer } = this;
    if (!session.canEdit) return false;
    if (this.isBrush) {
      const { plane } = session;
      session.stroke = {
        layer,
        plane,
        points: [],
        radius: this.size / 2,
        guess: this.#guess(point),
      };
    } else if (!this.#isGesture || !(tool.may_overshoot || this.viewer.contains(point)))
      return false;
    else this.points = [(tool.trail === "line" && this.points[0]) || this.viewer.nearest(point)];
    this.isDown = true;
    this.drag(point);
    return true;
  }

  /** @param {number[]} point */
  drag(point) {
    const { stroke, sheets } = this.session;
    if (!this.isDown) return;
    this.pointer = point;
    const points = stroke?.points ?? this.points;
    const next = stroke ? point : this.viewer.nearest(point);
    if (points.length > 1 && `${points.at(-1)}` === `${next}`) return;
    if (stroke) {
      points.push(next);
      sheets[stroke.layer].brush({ ...stroke, points: points.slice(-2) });
      this.viewer.refresh();
    } else if (this.tool.trail === "path") points.push(next);
    else points[1] = next;
    if (this.#showsPiece) this.preview.ask(this.tool.name, [...points]);
    if (points.length >= this.limits.points) this.#complete();
    this.viewer.draw();
  }

  /** @param {number[]} point */
  release(point) {
    this.drag(point);
    if (this.isDown) this.#complete();
  }

  #complete() {
    const { session, tool, points } = this;
    const { stroke } = session;
    this.isDown = false;
    if (stroke) {
      session.stroke = null;
      return this.#paint({ points: stroke.points, radius: stroke.radius }, stroke.guess);
    }
    const isFirstClick = tool.trail === "line" && this.#isNear(points[0], points[1]);
    this.points = isFirstClick ? [points[0]] : [];
    this.preview.end();
    if (!isFirstClick) session.edit({ layer: this.layer, tool: tool.name, points });
    this.viewer.draw();
  }

  /** @param {number[]} point */
  click(point) {
    const { tool, session } = this;
    if (!session.canEdit) return;
    if (tool.name === "polygon") return this.#addCorner(point);
    if (!this.viewer.contains(point)) return;
    if (tool === PICK) {
      this.ink = this.segmentAt(point) || null;
      this.take(this.#beforePick?.kind === "paint" ? this.#beforePick.name : "brush");
    } else if (tool.name === "fill") this.#paint({ points: [point] });
    else if (tool.kind === "point" || tool.kind === "edit") {
      session.edit({ layer: this.layer, tool: tool.name, points: [point], name: this.choice.name });
    }
  }

  /** @param {number[] | null} point */
  hover(point) {
    this.pointer = point;
    if (this.isBrush || this.points.length) this.viewer.draw();
  }

  /** @param {number} by Take a larger or a smaller piece, during a drag or after it. */
  wheel(by) {
    if (this.isDown && this.#showsPiece) this.preview.ask(this.tool.name, [...this.points], by);
    else if (!this.isDown)
      this.session.edit({ layer: this.layer, tool: by > 0 ? "larger" : "smaller" });
  }

  /** Give up what is under way. */
  cancel() {
    const { session } = this;
    const { stroke } = session;
    this.preview.end();
    if (this.isDown && this.#showsPiece) session.send("cancel");
    Object.assign(this, { points: [], isDown: false });
    session.stroke = null;
    if (stroke) session.repaint(stroke.layer);
    this.preview.hide();
  }

  closePolygon() {
    if (this.tool.name !== "polygon" || this.points.length < 3) return;
    this.#paint({ points: this.points.splice(0) });
    this.viewer.draw();
  }

  /** @param {number[]} point A click on the first or the last corner closes the polygon. */
  #addCorner(point) {
    const { points } = this;
    const isOnEnd = [...points.slice(0, 1), ...points.slice(-1)].some((end) =>
      this.#isNear(end, point),
    );
    if (!isOnEnd) points.push(point);
    if (isOnEnd || points.length >= this.limits.points) this.closePolygon();
    this.viewer.draw();
  }

  /**
   * @param {number[]} one
   * @param {number[]} other
   */
  #isNear(one, other) {
    return Math.hypot(one[0] - other[0], one[1] - other[1]) * this.viewer.view.scale < SNAP;
  }

  /**
   * @param {{points: number[][], radius?: number}} shape
   * @param {number} [guess]
   */
  #paint(shape, guess) {
    const { layer, ink } = this;
    const paint = layer === "classes" ? { name: this.choice.name } : { label: ink };
    this.session.edit({ layer, tool: this.tool.name, ...shape, ...paint }, guess);
    if (ink === "new" && layer === "segments" && this.tool.name !== "eraser") {
      this.ink = null;
      this.changed();
    }
  }

  /** @param {number[]} point The label that the server is likely to give a stroke from here. */
  #guess(point) {
    if (this.tool.name === "eraser") return 0;
    if (this.layer === "classes") return this.choice.label;
    const known = this.ink ?? this.segmentAt(point);
    if (known && known !== "new") return known;
    const guesses = this.session.unanswered.map(({ guess }) => (guess ?? 0) + 1);
    return Math.max(this.session.sheets.segments.state.new, ...guesses);
  }

  /** @param {CanvasRenderingContext2D} context */
  #draw(context) {
    const { viewer, pointer, tool } = this;
    /** @type {(own: Tool, points: number[][]) => void} */
    const trail = (own, points) => {
      const label = this.segmentAt(points[0]);
      const positions = points.map((point) => viewer.positionOf(point));
      drawTrail(context, own, positions, label ? css(this.session.colourOf(label)) : "#888");
    };
    if (this.points.length) {
      trail(tool, this.isDown || !pointer ? this.points : [...this.points, pointer]);
    }
    if (this.isBrush && pointer) {
      drawRing(context, viewer.positionOf(pointer), (this.size / 2) * viewer.view.scale);
    }
    context.globalAlpha = 0.55;
    for (const { edit } of this.session.unanswered) {
      if (edit.points?.length && !edit.radius && !edit.result)
        trail(this.tools[edit.tool], edit.points);
    }
  }
}
