// The posterior of core/posterior.py, in the user's units.

import { dot, extent, split, sum, thinned, upTo } from "../base/numbers.js";
import { nDims, nRows, pointOf } from "./scene.js";

const DOUBT_COLUMNS = 8;
const WIDEST = 10; // variance of a log rate

/** @type {Record<string, (total: number) => number>} each family, from the sum of its dimensions' terms */
export const PROFILES = {
  linear: (total) => total,
  periodic: (total) => Math.exp(total),
  rbf: (squared) => Math.exp(-squared / 2),
  exponential: (squared) => Math.exp(-Math.sqrt(squared)),
  matern32: (squared, r = Math.sqrt(3 * squared)) => (1 + r) * Math.exp(-r),
  matern52: (squared, r = Math.sqrt(5 * squared)) => (1 + r + (r * r) / 3) * Math.exp(-r),
};

/** @implements {Decoder} */
export class MapDecoder {
  constructor(/** @type {Mapping} */ f) {
    const nColumns = f.columns.length;
    const nGroups = extent(f.group)[1] + 1;
    const rank = f.shrinkage.length / nColumns;
    this.f = f;
    this.centres = split(f.centres, f.centres.length / nDims);
    this.weights = split(f.weights, nColumns);
    this.shrinkage = split(f.shrinkage, nColumns);
    this.basis = split(f.basis, nGroups).map((own) => split(own, rank));
    this.sampled = thinned(upTo(nColumns), DOUBT_COLUMNS);
    this.slots = new Map(Array.from(f.columns, (column, d) => [column, d]));
    this.design = f.design && split(f.design, nRows);
    this.effects = f.effects && split(f.effects, nColumns);
    this.isEven = rank === 0;
    this.cost = this.centres.length * (40 + rank * Math.min(nGroups, DOUBT_COLUMNS));
  }

  /** A row brings its own size and covariates. A column for which the page had no room has a spread of NaN. */
  decode(/** @type {number[]} */ point, /** @type {number | null} */ row = null) {
    const f = this.#at(point);
    const mean = this.f.centre.slice();
    const std = Float64Array.from(this.f.varying, (varies) => (varies ? NaN : 0));
    for (const [column, d] of this.slots) [mean[column], std[column]] = this.#entry(d, f.mean(d), f.variance(d), row);
    return { mean, std };
  }

  column(/** @type {number[]} */ point, /** @type {number} */ column, withSpread = true) {
    const [f, d] = [this.#at(point), this.slots.get(column)];
    if (d === undefined) return [this.f.centre[column], 0];
    return this.#entry(d, f.mean(d), withSpread || this.f.offset ? f.variance(d) : 0, null);
  }

  fitted(/** @type {number} */ column) {
    return new Float64Array(nRows).map((_, row) => this.column(pointOf(row), column, false)[0]);
  }

  doubt(/** @type {number[]} */ point) {
    const f = this.#at(point);
    return sum(this.sampled.map((d) => f.variance(d) + this.f.noise[d]));
  }

  #kernel(/** @type {Numbers} */ a, /** @type {Numbers} */ b) {
    const { factors, lengthscales } = this.f;
    let product = 1;
    for (const { family, dims, mixture } of factors) {
      let total = 0;
      for (const q of dims) {
        const gap = a[q] - b[q];
        const term = family === "linear" ? a[q] * b[q] : family === "periodic" ? Math.cos(gap) - 1 : gap * gap;
        total += term / (lengthscales[q] * lengthscales[q]);
      }
      product *= mixture
        ? mixture[0].reduce((soFar, weight, i) => soFar + weight * PROFILES.rbf(mixture[1][i] * total), 0)
        : PROFILES[family](total);
    }
    return product;
  }

  /** The mean and the variance of the mapping at a point, as functions of the column. */
  #at(/** @type {number[]} */ point) {
    const { origin, group, signal } = this.f;
    const h = Float64Array.from(point).map((value, q) => value - origin[q]);
    const k = new Float64Array(this.centres.length).map((_, m) => this.#kernel(h, this.centres[m]));
    const own = this.#kernel(h, h);
    /** @type {Numbers[]} */
    const squares = [];
    const variance = (/** @type {number} */ d) => {
      squares[group[d]] ??= Float64Array.from(this.basis[group[d]], (vector) => dot(k, vector) ** 2);
      return Math.max(signal[d] * own - dot(squares[group[d]], this.shrinkage[d]), 0);
    };
    return { mean: (/** @type {number} */ d) => dot(k, this.weights[d]), variance };
  }

  /**
   * The mean and standard deviation of an entry. For counts, the mapping is the log of their rate.
   * @type {(d: number, mean: number, variance: number, row: number | null) => number[]}
   */
  #entry(d, mean, variance, row) {
    const { offset, noise, scale, centre, columns, sizes } = this.f;
    const shift = row !== null && this.design && this.effects ? dot(this.design[row], this.effects[d]) : 0;
    if (!offset) return [centre[columns[d]] + scale[d] * mean + shift, scale[d] * Math.sqrt(variance + noise[d])];
    const bounded = Math.min(variance, WIDEST);
    const rate = Math.exp(mean + offset[d] + shift + bounded / 2) * (row !== null && sizes ? sizes[row] : 1);
    return [rate, Math.sqrt(rate + (noise[d] + (1 + noise[d]) * Math.expm1(bounded)) * rate ** 2)];
  }
}
