// The known tasks' predictions at any inputs, in the form that transfer/curves.py gives them.

import { dot, split, sum } from "../base/numbers.js";
import { PROFILES } from "./map-decoder.js";
import { nRows } from "./scene.js";

const [SOFTENING, EFFECT_WIDTH] = [1e-9, 3]; // as in multitask/kernel.py

export class TaskCurves {
  /** @type {Numbers[]} */
  #features = [];
  /** @type {Float64Array[]} */
  #variances = [];
  /** @type {Float64Array[]} */
  #means = [];
  /** @type {number[]} the input kernel's variance at each of the inputs */
  peaks = [];

  constructor(/** @type {Curves} */ f) {
    const size = f.weights.length / nRows;
    this.f = f;
    this.support = split(f.support, f.support.length / f.lengthscales.length);
    this.places = f.classes.map((own) => own && split(own.places, own.count));
    this.amplitudes = this.support.map((inputs) => this.#amplitude(inputs));
    this.whitening = split(f.whitening, size - 1);
    this.weights = split(f.weights, nRows);
    this.known = split(f.known, nRows).map((own) => split(own, size));
  }

  /** Predict from now on at these settings of the inputs, in the user's units. */
  setInputs(/** @type {number[][]} */ settings) {
    const { mean, std, lengthscales, profiles, shares, effects } = this.f;
    const points = settings.map((own) => own.map((value, k) => (value - mean[k]) / std[k]));
    this.peaks = points.map((point) => this.#amplitude(point) ** 2);
    this.#features = points.map((point, i) => {
      const k = this.support.map((other, s) => {
        const gaps = point.map((value, d) => this.gap(d, value, other[d]));
        const squared = sum(gaps.map((gap, d) => gap / lengthscales[d] ** 2)) + SOFTENING;
        const joint = sum(profiles.map((name, p) => shares[p] * PROFILES[name](squared)));
        const alone = sum(gaps.map((gap, d) => effects[d] && effects[d] * Math.exp(-gap / EFFECT_WIDTH)));
        return ((joint + alone) / (1 + sum(effects))) * Math.sqrt(this.peaks[i]) * this.amplitudes[s];
      });
      return Float64Array.of(...this.whitening.map((vector) => dot(vector, k)), 1);
    });
    [this.#means, this.#variances] = [[], []];
  }

  /** @type {(k: number, a: number, b: number) => number} the squared distance along one input */
  gap(k, a, b) {
    const [category, places] = [this.f.classes[k], this.places[k]];
    if (!category || !places) return (a - b) ** 2;
    const [from, to] = [a, b].map((own) => places[Math.round(own)] ?? places[0].map(() => 0));
    return Math.round(a) === b ? 0 : category.distinct + sum(from.map((h, q) => (h - to[q]) ** 2));
  }

  mean(/** @type {number} */ task) {
    this.#means[task] ??= Float64Array.from(this.#features, (own) => dot(own, this.weights[task]));
    return this.#means[task];
  }

  /** Of a new measurement. */
  variance(/** @type {number} */ task) {
    const { signal, level, noise } = this.f;
    this.#variances[task] ??= Float64Array.from(this.#features, (own, i) => {
      const known = sum(this.known[task].map((row, j) => own[j] * dot(row, own)));
      return Math.max(signal[task] * this.peaks[i] + level[task] - known, 0) + noise[task];
    });
    return this.#variances[task];
  }

  #amplitude(/** @type {Numbers} */ point) {
    return Math.exp(2 * sum(this.f.tilts.map((tilt, k) => tilt * Math.tanh(point[k] / 2))));
  }
}
