// The lineages of a tree: lines from its root, with an arrow and a name at each end.

import { INK } from "../base/dom.js";
import { scene } from "../model/scene.js";

const HEAD = 10; // of an arrow, in pixels

/** @type {(frame: import("../base/frame.js").Frame, dims: number[]) => void} */
export function drawTree(frame, dims) {
  if (!scene.lineages || dims.length < 2) return;
  const lines = scene.lineages.map(({ points }) => points.map((point) => dims.map((dim) => point[dim])));
  frame.lines(lines, INK, 1.5, 0.9);
  for (const [i, line] of lines.entries()) {
    const [[x0, y0], [x, y]] = line.slice(-2).map((place) => frame.toPixels(place));
    const back = Math.atan2(y0 - y, x0 - x);
    const barb = (/** @type {number} */ turn) =>
      frame.toPlace([x + HEAD * Math.cos(back + turn), y + HEAD * Math.sin(back + turn)]);
    frame.lines([[barb(-0.45), line[line.length - 1], barb(0.45)]], INK, 2);
    nameAt(frame, scene.lineages[i].name, line[line.length - 1]);
  }
  const root = lines[0][0].map((value) => [value]);
  frame.dots(root, [0], { colour: INK, radius: 5 });
  nameAt(frame, "root", lines[0][0]);
}

/**
 * Above a place, and within the frame.
 * @type {(frame: import("../base/frame.js").Frame, name: string, place: number[]) => void}
 */
export function nameAt(frame, name, place) {
  const [{ context }, text] = [frame, frame.fitted(name, 140)];
  const [[x, y], half, [left, right]] = [frame.toPixels(place), context.measureText(text).width / 2 + 2, frame.ends[0]];
  if (x < left || x > right) return;
  const middle = Math.min(Math.max(x, left + half), right - half);
  Object.assign(context, { fillStyle: INK, strokeStyle: "white", lineWidth: 3, globalAlpha: 1, textAlign: "center" });
  context.strokeText(text, middle, y - 13);
  context.fillText(text, middle, y - 13);
}
