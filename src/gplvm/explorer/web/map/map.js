// The map: points and their error bars, over the model's uncertainty.

import { byId, INK, PROBE, SOFT } from "../base/dom.js";
import { Frame } from "../base/frame.js";
import { clamp, encloses, extent, scattered, sum } from "../base/numbers.js";
import { counted } from "../base/text.js";
import { nameOf, unusual } from "../model/rows.js";
import { allRows, hasFewRows, nRows, scene, stds } from "../model/scene.js";
import { Fog } from "./fog.js";
import { drawTree } from "./tree.js";

const MOST_BARS = 300;
const BAR_INK = 8; // the length of all the error bars together, in widths of the map
const MOST_MARKED = 100; // unusual rows, beyond which their rings would hide the rest
const SETTLE_MS = 200;

export class LatentMap {
  frame = new Frame("map", "The map, with a point for each row");
  /** @type {Group[]} */
  groups = [];
  /** @type {Uint8Array | null} */
  selected = null;
  /** @type {number[][]} places through which a line has been drawn */
  path = [];
  /** @type {number[]} the rows whose error bars are shown */
  barred = [];
  #settling = 0;

  constructor(/** @type {import("./plane.js").Plane} */ plane) {
    this.frame.canvas.id = "map";
    byId("stage").prepend(this.frame.canvas);
    this.plane = plane;
    this.fog = this.#lay(plane);
  }

  get ranges() {
    return this.frame.axes.map(({ range }) => range);
  }

  get home() {
    return this.plane.axes.map(({ range }) => range);
  }

  get centre() {
    return this.ranges.map(([from, to]) => (from + to) / 2);
  }

  setPlane(/** @type {import("./plane.js").Plane} */ plane) {
    [this.plane, this.path] = [plane, []];
    this.fog = this.#lay(plane);
  }

  /** The background takes a while, so it follows once the view has come to rest. */
  show(/** @type {number[][]} */ ranges) {
    this.frame.axes = this.plane.axes.map((axis, side) => ({ ...axis, range: ranges[side] }));
    this.draw();
    clearTimeout(this.#settling);
    this.#settling = setTimeout(() => {
      this.fog = new Fog(this.plane, this.ranges, this.fog.shades);
      this.draw();
    }, SETTLE_MS);
  }

  zoom(/** @type {number} */ factor, about = this.centre) {
    const magnified = (this.home[0][1] - this.home[0][0]) / (this.ranges[0][1] - this.ranges[0][0]);
    const by = clamp(factor, 0.01 / magnified, 1e6 / magnified);
    this.show(this.ranges.map((range, side) => range.map((end) => about[side] + (end - about[side]) / by)));
  }

  isInView(/** @type {number[]} */ place) {
    return place.every((value, side) => value === clamp(value, ...extent(this.ranges[side])));
  }

  /**
   * The row that is nearest to a pixel, or null if none is within reach.
   * @type {(pixels: number[], reach?: number, leftOut?: Uint8Array) => number | null}
   */
  nearest(pixels, reach = Infinity, leftOut = undefined) {
    const [[x, y], [xs, ys], [a, b]] = [this.frame.toPlace(pixels), this.plane.values, this.frame.scales];
    let best = -1;
    let least = reach ** 2;
    for (let row = 0; row < nRows; row++) {
      const squared = (a * (xs[row] - x)) ** 2 + (b * (ys[row] - y)) ** 2;
      if (squared < least && !leftOut?.[row]) [best, least] = [row, squared];
    }
    return best < 0 ? null : best;
  }

  within(/** @type {number[][]} */ corners) {
    const [xs, ys] = this.plane.values;
    return allRows.filter((row) => encloses(corners, xs[row], ys[row]));
  }

  draw() {
    const { frame } = this;
    frame.paint(() => {
      const [left, right] = frame.ends[0];
      const radius = clamp(2.8 * Math.sqrt((right - left) / nRows), 1.2, 4);
      this.fog.draw(frame);
      frame.lines(this.#clips(), SOFT, 1, 0.35);
      this.#drawBars();
      this.#drawPoints(radius);
      const ring = { colour: INK, radius: radius + 2.5, hollow: true };
      frame.dots(this.plane.values, unusual.slice(0, MOST_MARKED), ring);
      drawTree(frame, this.plane.dims);
      frame.lines([this.path], PROBE, 2.5);
      if (scene.named && hasFewRows) this.#drawNames();
    });
  }

  #lay(/** @type {import("./plane.js").Plane} */ plane) {
    this.frame.axes = plane.axes;
    return new Fog(plane, this.home);
  }

  #placeOf = (/** @type {number} */ row) => this.plane.values.map((own) => own[row]);

  #clips() {
    return scene.clips?.map(({ rows }) => Array.from(rows, this.#placeOf)) ?? [];
  }

  #drawPoints(/** @type {number} */ radius) {
    const { selected } = this;
    for (const isChosen of selected ? [0, 1] : [1])
      for (const { colour, rows } of this.groups) {
        const own = selected ? rows.filter((row) => selected[row] === isChosen) : rows;
        this.frame.dots(this.plane.values, own, { colour, radius, opacity: isChosen ? 1 : 0.15 });
      }
  }

  /** The longer they are, the fewer are drawn, so that they never bury the points. */
  #drawBars() {
    const halves = (/** @type {number} */ row) => [0, 1].map((side) => stds[this.plane.dims[side]]?.[row] ?? 0);
    const length = (/** @type {number} */ row) =>
      sum(halves(row).map((half, side) => Math.abs((2 * half) / (this.home[side][1] - this.home[side][0]))));
    const some = byId("bars").checked ? scattered(allRows, MOST_BARS) : [];
    this.barred = hasFewRows ? some : scattered(some, Math.max((BAR_INK * some.length) / sum(some.map(length)), 10));
    const crosses = this.barred.flatMap((row) => {
      const [[x, y], [dx, dy]] = [this.#placeOf(row), halves(row)];
      // biome-ignore format: two lines
      return [[[x - dx, y], [x + dx, y]], [[x, y - dy], [x, y + dy]]];
    });
    this.frame.lines(crosses, SOFT, 1, 0.35);
    const isSample = this.barred.length > 0 && this.barred.length < nRows;
    byId("bars-note").textContent = isSample ? `of ${counted(this.barred.length, scene.noun)}` : "";
  }

  /** A name is left out if it would cover another, or a point. */
  #drawNames() {
    const { context } = this.frame;
    /** @type {{left: number, y: number, width: number, height: number}[]} */
    const taken = allRows.map((row) => {
      const [x, y] = this.frame.toPixels(this.#placeOf(row));
      return { left: x - 3, y: y + 8, width: 6, height: 9 };
    });
    Object.assign(context, { fillStyle: INK, globalAlpha: 1, textAlign: "left" });
    for (const row of allRows) {
      const text = this.frame.fitted(nameOf(row), 140);
      const [[x, y], { width }] = [this.frame.toPixels(this.#placeOf(row)), context.measureText(text)];
      const left = x + width + 6 < this.frame.ends[0][1] ? x + 6 : x - width - 6;
      if (
        taken.some((box) => Math.abs(box.y - y) < box.height && left < box.left + box.width && box.left < left + width)
      )
        continue;
      taken.push({ left, y, width, height: 13 });
      context.fillText(text, left, y - 8);
    }
  }
}
