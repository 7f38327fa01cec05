// What is drawn over the picture while a tool is in use. White on a dark edge shows on anything.

/** @typedef {[number, number]} Position */

/**
 * @param {CanvasRenderingContext2D} context
 * @param {Path2D} path
 */
function outline(context, path, width = 2) {
  Object.assign(context, { lineCap: "round", lineJoin: "round" });
  Object.assign(context, { strokeStyle: "#000a", lineWidth: width + 2 }).stroke(path);
  Object.assign(context, { strokeStyle: "#fff", lineWidth: width }).stroke(path);
}

/**
 * @param {CanvasRenderingContext2D} context
 * @param {Position} centre
 * @param {number} radius
 * @param {string} [colour] To fill it with.
 */
export function drawRing(context, centre, radius, colour) {
  const path = new Path2D();
  path.arc(...centre, radius, 0, 2 * Math.PI);
  if (colour) Object.assign(context, { fillStyle: colour }).fill(path);
  outline(context, path, 1.5);
}

/**
 * @param {CanvasRenderingContext2D} context
 * @param {Position[]} positions
 */
function drawPath(context, positions) {
  const path = new Path2D();
  for (const position of positions) path.lineTo(...position);
  outline(context, path);
}

/**
 * @param {CanvasRenderingContext2D} context
 * @param {Position} start
 * @param {Position} end
 * @param {string} colour Of the dot at its start.
 */
export function drawArrow(context, start, end, colour) {
  const [across, down] = [end[0] - start[0], end[1] - start[1]];
  if (Math.hypot(across, down) > 16) {
    /** @type {(turn: number) => Position} */
    const barb = (turn) => {
      const angle = Math.atan2(down, across) + turn;
      return [end[0] - 11 * Math.cos(angle), end[1] - 11 * Math.sin(angle)];
    };
    drawPath(context, [start, end, barb(0.5), end, barb(-0.5)]);
  }
  drawRing(context, start, 6, colour);
}

/**
 * Draw the points of a gesture or a polygon.
 * @param {CanvasRenderingContext2D} context
 * @param {import("./tools.js").Tool} tool
 * @param {Position[]} positions
 * @param {string} colour Of the segment that it starts in.
 */
export function drawTrail(context, tool, positions, colour) {
  const [first, last] = [positions[0], positions[positions.length - 1]];
  if (tool.trail === "box") {
    drawPath(context, [first, [first[0], last[1]], last, [last[0], first[1]], first]);
  } else if (tool.name === "polygon") {
    drawPath(context, [...positions, first]);
    for (const [index, corner] of positions.entries())
      drawRing(context, corner, index ? 3 : 6, colour);
  } else if (tool.trail) {
    drawPath(context, positions);
    drawRing(context, first, 5, colour);
  } else drawArrow(context, first, last, colour);
}

/**
 * @param {CanvasRenderingContext2D} context
 * @param {Position[]} positions Along a doubtful border.
 */
export function drawDoubt(context, positions) {
  for (const [radius, fillStyle] of /** @type {const} */ ([
    [4, "#fff"],
    [2.5, "#ff2d95"],
  ])) {
    const path = new Path2D();
    for (const [x, y] of positions) {
      path.moveTo(x + radius, y);
      path.arc(x, y, radius, 0, 2 * Math.PI);
    }
    Object.assign(context, { fillStyle }).fill(path);
  }
}
