// The two things that the map is drawn against, and the way from a place on it to a latent point.

import { padded } from "../base/numbers.js";
import { axisOf, means, nDims, scene } from "../model/scene.js";

const MEMORY = 0.04; // of the map's width: how far the hidden dimensions remember where a move began

export class Plane {
  /** `up` is another dimension, or for a map of only one, a variable. */
  constructor(/** @type {number} */ across, /** @type {number | Variable} */ up) {
    const isLatent = typeof up === "number";
    /** @type {number[]} those that are shown: one, or two */
    this.dims = isLatent ? [across, up] : [across];
    /** @type {Numbers[]} */
    this.values = [means[across], isLatent ? means[up] : (up.values?.() ?? [])];
    const axes = this.dims.map((dim) => ({ ...axisOf(dim), title: scene.axes[dim].title ?? scene.axes[dim].name }));
    /** @type {Axis[]} */
    this.axes = isLatent ? axes : [...axes, { title: up.name, range: padded(this.values[1]) }];
  }

  /**
   * The latent point under a place. A flat slice would miss the data, so the hidden dimensions follow the rows nearby.
   * Near the point `from` which a move began they keep to its values, so that a small step makes a small change.
   * @type {(place: number[], from?: number[]) => number[]}
   */
  lift(place, from) {
    const point = this.#following(place);
    if (!from) return point;
    const start = this.dims.map((dim) => from[dim]);
    const [there, kept] = [this.#following(start), Math.exp(-this.#squared(place, start[0], start[1]) / MEMORY ** 2)];
    return point.map((value, q) => value + kept * (from[q] - there[q]));
  }

  #following(/** @type {number[]} */ place) {
    const [point, [xs, ys]] = [new Array(nDims).fill(0), this.values];
    let total = 0;
    for (const row of nDims > this.dims.length ? scene.guides : []) {
      const squared = this.#squared(place, xs[row], ys[row]) + 1e-4;
      const weight = 1 / (squared * squared * squared);
      total += weight;
      for (let q = 0; q < nDims; q++) point[q] += (means[q][row] - point[q]) * (weight / total);
    }
    for (const [side, dim] of this.dims.entries()) point[dim] = place[side];
    return point;
  }

  /** @type {(place: number[], x: number, y: number) => number} in widths of the map */
  #squared(place, x, y) {
    const [across, up] = this.axes;
    const dx = (x - place[0]) / (across.range[1] - across.range[0]);
    const dy = this.dims.length > 1 ? (y - place[1]) / (up.range[1] - up.range[0]) : 0;
    return dx * dx + dy * dy;
  }
}
