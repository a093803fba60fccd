// The lineages of a tree: lines from its root, with an arrow and a name at each end.

import { INK } from "../base/dom.js";
import { clamp, last } from "../base/numbers.js";
import { scene } from "../model/scene.js";

/** In pixels. */
export const MAX_NAME_WIDTH = 220;
const NAME_RISE = 13; // pixels above its place
const NAME_HEIGHT = 14; // pixels
const BARB_LENGTH = 10; // pixels
const BARB_ANGLE = 0.45; // radians

/** @typedef {import("../base/frame.js").Frame} Frame */

/**
 * Draw the scene's lineages, if it has any and both axes are latent.
 * @type {(frame: Frame, dims: number[]) => void}
 */
export function drawTree(frame, dims) {
  if (!scene.lineages || dims.length < 2) return;
  const lines = scene.lineages.map(({ points }) => points.map((point) => dims.map((dim) => point[dim])));
  frame.lines(lines, INK, 1.5, 0.9);
  for (const [i, line] of lines.entries()) {
    drawArrowhead(frame, line[line.length - 2], last(line));
    drawName(frame, scene.lineages[i].name, last(line));
  }
  const [root] = lines[0];
  frame.dot(root, { colour: INK, radius: 5 });
  drawName(frame, "root", root);
}

/**
 * Draw the head of an arrow that goes from one place to another.
 * @type {(frame: Frame, from: number[], tip: number[]) => void}
 */
function drawArrowhead(frame, from, tip) {
  const [fromX, fromY] = frame.toPixels(from);
  const [x, y] = frame.toPixels(tip);
  const backwards = Math.atan2(fromY - y, fromX - x);
  const barbEnd = (/** @type {number} */ angle) =>
    frame.toPlace([x + BARB_LENGTH * Math.cos(angle), y + BARB_LENGTH * Math.sin(angle)]);
  frame.lines([[barbEnd(backwards - BARB_ANGLE), tip, barbEnd(backwards + BARB_ANGLE)]], INK, 2);
}

/**
 * Write a name above a place and within the frame, on a white ground.
 * @type {(frame: Frame, name: string, place: number[]) => void}
 */
function drawName(frame, name, place) {
  const { context } = frame;
  const { left, right } = frame.box;
  const [x, y] = frame.toPixels(place);
  if (x < left || x > right) return;
  const text = frame.truncate(name, MAX_NAME_WIDTH);
  const halfWidth = frame.textWidth(text) / 2 + 2;
  const middle = clamp(x, left + halfWidth, right - halfWidth);
  Object.assign(context, { fillStyle: "white", globalAlpha: 0.85 });
  context.fillRect(middle - halfWidth, y - NAME_RISE - NAME_HEIGHT / 2, 2 * halfWidth, NAME_HEIGHT);
  Object.assign(context, { fillStyle: INK, globalAlpha: 1, textAlign: "center" });
  context.fillText(text, middle, y - NAME_RISE);
}
