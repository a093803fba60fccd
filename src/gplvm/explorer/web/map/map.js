// The picture of the embedding: points and their error bars, over the model's uncertainty.
//
// A `place` is a pair of values in the units of the axes. A `side` is 0 for the horizontal axis, and 1 for the other.

import { byId, INK, PROBE, SOFT } from "../base/dom.js";
import { Frame } from "../base/frame.js";
import { clamp, isInPolygon, isInRange, lengthOf, scatteredSample, sum } from "../base/numbers.js";
import { formatCount } from "../base/text.js";
import { decoder } from "../model/decoder.js";
import { nameOf, unusualRows } from "../model/rows.js";
import { allRows, FEW_POINTS, nRows, scene } from "../model/scene.js";
import { distinctRows, pointNoun, subjectLabelOf } from "../model/subjects.js";
import { drawDistortion } from "./distortion.js";
import { PicturePlane } from "./plane.js";
import { drawTree, MAX_NAME_WIDTH } from "./tree.js";
import { UncertaintyImage } from "./uncertainty.js";

const MIN_BARS = 10; // rows with error bars
const MAX_BARS = 300;
const TOTAL_BAR_LENGTH = 8; // of all the error bars together, in widths of the map
const MAX_RINGS = 100; // around unusual rows, beyond which they would hide the rest
const MIN_ZOOM = 0.01;
const MAX_ZOOM = 1e6;
const SETTLE_MS = 200; // for which the view must rest before its background is computed
const UNSELECTED_OPACITY = 0.15;

const hasFewPoints = distinctRows.length <= FEW_POINTS;
const nameOfPoint = scene.named ? nameOf : subjectLabelOf;

/** The scatter plot of the rows in one plane, which can be zoomed and searched. */
export class LatentMap {
  frame = new Frame("map", "The map, with a point for each row");
  /** @type {Group[]} the rows by colour, in the order of drawing */
  groups = [];
  /** @type {Uint8Array | null} a mask of the rows */
  selected = null;
  /** @type {number[][]} places through which the reader has drawn a line */
  path = [];
  /** @type {UncertaintyImage | null} the picture has none, since its empty space is no part of the latent space */
  background = null;
  #settleTimer = 0;

  constructor(/** @type {import("./plane.js").Plane} */ plane) {
    this.frame.canvas.id = "map";
    byId("stage").prepend(this.frame.canvas);
    byId("subject-key").hidden = !scene.pointOfRow;
    this.plane = plane;
    this.setPlane(plane);
  }

  /** The ranges of the two axes, as they are shown now. */
  get ranges() {
    return this.frame.axes.map(({ range }) => range);
  }

  /** The ranges that show every row. */
  get fullRanges() {
    return this.plane.axes.map(({ range }) => range);
  }

  /** The place in the middle of the view. */
  get centre() {
    return this.ranges.map(([from, to]) => (from + to) / 2);
  }

  /** Change to the whole of another plane. It shows at the next drawing. */
  setPlane(/** @type {import("./plane.js").Plane} */ plane) {
    this.plane = plane;
    this.path = [];
    this.frame.axes = plane.axes;
    const { left, right, bottom, top } = this.frame.box;
    const isShown = right > left && bottom > top; // which it is not in a notebook's hidden cell
    if (plane instanceof PicturePlane && isShown) plane.equaliseScales([right - left, bottom - top]);
    this.background = plane.dims.length ? new UncertaintyImage(plane, this.fullRanges) : null;
    byId("background-key").hidden = !this.background || decoder.hasConstantVariance;
    byId("picture-key").hidden = plane.dims.length > 0;
    byId("distortion-key").hidden = !plane.distortion;
  }

  /** Show these ranges. The background takes a while, so it follows once the view has come to rest. */
  show(/** @type {number[][]} */ ranges) {
    this.frame.axes = this.plane.axes.map((axis, side) => ({ ...axis, range: ranges[side] }));
    this.draw();
    clearTimeout(this.#settleTimer);
    this.#settleTimer = setTimeout(() => {
      if (!this.background) return;
      this.background = new UncertaintyImage(this.plane, this.ranges, this.background.limits);
      this.draw();
    }, SETTLE_MS);
  }

  /** Magnify the view by a factor, about a place that stays still. */
  zoom(/** @type {number} */ factor, about = this.centre) {
    const current = lengthOf(this.fullRanges[0]) / lengthOf(this.ranges[0]);
    const allowed = clamp(factor, MIN_ZOOM / current, MAX_ZOOM / current);
    this.show(this.ranges.map((range, side) => range.map((end) => about[side] + (end - about[side]) / allowed)));
  }

  /** Whether a place is within the ranges that are shown. */
  isInView(/** @type {number[]} */ place) {
    return place.every((value, side) => isInRange(value, this.ranges[side]));
  }

  /**
   * The row that is nearest to some pixels and is not in the mask `excluded`, or null if none is within `radius`.
   * @type {(pixels: number[], radius?: number, excluded?: Uint8Array) => number | null}
   */
  nearest(pixels, radius = Infinity, excluded = undefined) {
    const [x, y] = this.frame.toPlace(pixels);
    const [xs, ys] = this.plane.values;
    const [xScale, yScale] = this.frame.scales;
    let nearestRow = null;
    let leastSquared = radius ** 2;
    for (let row = 0; row < nRows; row++) {
      const squared = (xScale * (xs[row] - x)) ** 2 + (yScale * (ys[row] - y)) ** 2;
      if (squared < leastSquared && !excluded?.[row]) {
        nearestRow = row;
        leastSquared = squared;
      }
    }
    return nearestRow;
  }

  /** The rows within a polygon of places. */
  rowsWithin(/** @type {number[][]} */ corners) {
    const [xs, ys] = this.plane.values;
    return allRows.filter((row) => isInPolygon(corners, xs[row], ys[row]));
  }

  /** Draw everything, from the back to the front. */
  draw() {
    const { frame } = this;
    frame.paint(() => {
      const { left, right } = frame.box;
      const radius = clamp(2.8 * Math.sqrt((right - left) / distinctRows.length), 1.2, 4);
      this.background?.draw(frame);
      this.#drawDistortion(radius);
      this.#drawClips();
      this.#drawErrorBars();
      this.#drawPoints(radius);
      const ring = { colour: INK, radius: radius + 2.5, hollow: true };
      frame.dots(this.plane.values, unusualRows.slice(0, MAX_RINGS), ring);
      drawTree(frame, this.plane.dims);
      frame.lines([this.path], PROBE, 2.5);
      if (nameOfPoint && hasFewPoints) this.#drawNames(nameOfPoint);
    });
  }

  /** Where a row lies in the plane. */
  placeOf(/** @type {number} */ row) {
    return this.plane.values.map((values) => values[row]);
  }

  /** Show where the plane tears or crowds the data, if that is known and wanted. */
  #drawDistortion(/** @type {number} */ radius) {
    const { distortion } = this.plane;
    if (distortion && byId("distortion").checked) drawDistortion(this, distortion, radius);
  }

  /** Join the consecutive frames of each clip of motion. */
  #drawClips() {
    const paths = (scene.clips ?? []).map(({ rows }) => Array.from(rows, (row) => this.placeOf(row)));
    this.frame.lines(paths, SOFT, 1, 0.35);
  }

  /** Draw a dot for each row. Any selected rows go over the others, which are faded. */
  #drawPoints(/** @type {number} */ radius) {
    const { frame, plane, groups, selected } = this;
    if (!selected) {
      for (const { colour, rows } of groups) frame.dots(plane.values, rows, { colour, radius });
      return;
    }
    const isFaded = new Uint8Array(nRows);
    for (const row of distinctRows) isFaded[row] = Number(!selected[row]);
    for (const { colour, rows } of groups) {
      const others = rows.filter((row) => isFaded[row]);
      frame.dots(plane.values, others, { colour, radius, opacity: UNSELECTED_OPACITY });
    }
    for (const { colour, rows } of groups) {
      const chosen = rows.filter((row) => selected[row]);
      frame.dots(plane.values, chosen, { colour, radius });
    }
  }

  /** The rows that get error bars. The longer those are, the fewer are drawn, so that they never bury the points. */
  #rowsWithErrorBars() {
    if (!byId("bars").checked) return [];
    const candidates = scatteredSample(distinctRows, MAX_BARS);
    if (hasFewPoints) return candidates;
    const widths = this.fullRanges.map(lengthOf);
    const lengths = candidates.map((row) =>
      sum(widths.map((width, side) => Math.abs(lengthOf(this.plane.errorBar(side, row)) / width) || 0)),
    );
    const affordable = (TOTAL_BAR_LENGTH * candidates.length) / sum(lengths);
    return scatteredSample(candidates, Math.max(affordable, MIN_BARS));
  }

  /** Draw crosses of one standard deviation each way, and say if only some rows have them. */
  #drawErrorBars() {
    const rows = this.#rowsWithErrorBars();
    const bars = rows.flatMap((row) => {
      const [x, y] = this.placeOf(row);
      const horizontal = this.plane.errorBar(0, row).map((end) => [end, y]);
      const vertical = this.plane.errorBar(1, row).map((end) => [x, end]);
      return [horizontal, vertical];
    });
    this.frame.lines(bars, SOFT, 1, 0.35);
    const isSample = rows.length > 0 && rows.length < distinctRows.length;
    byId("bars-note").textContent = isSample ? `of ${formatCount(rows.length, pointNoun)}` : "";
  }

  /** Write each point's name above and beside it, unless it would cover another name or a point. */
  #drawNames(/** @type {(row: number) => string} */ nameAt) {
    const { frame } = this;
    const points = distinctRows.map((row) => frame.toPixels(this.placeOf(row)));
    // Each box is space that a point or a name has taken. A new name collides with it if they overlap sideways, and the
    // name's point is within `reach` pixels of the box's `y`.
    const boxes = points.map(([x, y]) => ({ left: x - 3, width: 6, y: y + 8, reach: 9 }));
    Object.assign(frame.context, { fillStyle: INK, globalAlpha: 1, textAlign: "left" });
    for (const [i, [x, y]] of points.entries()) {
      const text = frame.truncate(nameAt(distinctRows[i]), MAX_NAME_WIDTH);
      const width = frame.textWidth(text);
      const fitsAtRight = x + width + 6 < frame.box.right;
      const left = fitsAtRight ? x + 6 : x - width - 6;
      const overlaps = boxes.some(
        (box) => Math.abs(box.y - y) < box.reach && left < box.left + box.width && box.left < left + width,
      );
      if (overlaps) continue;
      boxes.push({ left, width, y, reach: 13 });
      frame.context.fillText(text, left, y - 8);
    }
  }
}
