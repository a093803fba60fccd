// The curve of a task at any place: the known tasks' curves, combined as the kernel over tasks prescribes.

import { dot, split, sum } from "../base/numbers.js";
import { allRows, means, pointOf, stds } from "./scene.js";
import { TaskCurves } from "./task-curves.js";

const NEGLIGIBLE = 1e-4; // beside the nearest task's share

/** @implements {Decoder} */
export class TaskDecoder {
  isEven = false;
  /** @type {{weights: number[], left: number}[]} */
  #atTasks = [];

  constructor(/** @type {Tasks} */ f) {
    this.f = f;
    this.curves = new TaskCurves(f.curves);
    this.inverse = split(f.inverse, f.anchors.length);
    this.cost = f.anchors.length * (40 + f.anchors.length);
  }

  decode(/** @type {number[]} */ point, /** @type {number | null} */ row = null) {
    const { curves } = this;
    if (row !== null) return { mean: curves.mean(row), std: curves.variance(row).map(Math.sqrt) };
    const { centre, unit, offset } = this.f;
    const shares = this.#shares(point);
    const { amounts, left } = this.#blend(point, shares);
    const mean = new Float64Array(curves.peaks.length);
    const variance = Float64Array.from(curves.peaks, (peak) => (peak + offset) * left);
    let size = 1;
    for (const task of allRows) {
      const [own, share] = [curves.mean(task), shares[task]];
      // The tasks' errors are taken to be shared, so they are averaged and do not cancel.
      const errors = share && curves.variance(task);
      size *= unit[task] ** share;
      for (let i = 0; i < mean.length; i++) {
        mean[i] += (amounts[task] * (own[i] - centre[task]) + share * centre[task]) / unit[task];
        if (errors) variance[i] += (share * errors[i]) / unit[task] ** 2;
      }
    }
    return { mean: mean.map((value) => size * value), std: variance.map((value) => size * Math.sqrt(value)) };
  }

  doubt(/** @type {number[]} */ point) {
    return this.#regression(point).left + 1e-6;
  }

  /** How the model expects each task's curve to correlate with that of a place, or of a known task. */
  correlations(/** @type {number[]} */ point, /** @type {number | null} */ row) {
    const own = this.#variance(point, row);
    const { kinship } = this.f;
    return allRows.map(
      (task) =>
        (kinship[task] * (row === null ? 1 : kinship[row]) * this.#covariance(point, row, task)) /
        Math.sqrt(own * this.#variance(pointOf(task), task)),
    );
  }

  /**
   * A known task's own place is uncertain, so the regression alone would not give its curve back there. What it
   * would miss is added nearby.
   */
  #blend(/** @type {number[]} */ point, /** @type {number[]} */ shares) {
    let { weights, left } = this.#regression(point);
    for (const task of allRows.filter((task) => shares[task])) {
      this.#atTasks[task] ??= this.#regression(pointOf(task));
      weights = weights.map((weight, a) => weight - shares[task] * this.#atTasks[task].weights[a]);
      left -= shares[task] * this.#atTasks[task].left;
    }
    const amounts = [...shares];
    for (const [a, task] of this.f.anchors.entries()) amounts[task] += weights[a];
    return { amounts, left: Math.max(left, 0) };
  }

  /** The weight of each anchor task, and the share of the prior that they leave unexplained. */
  #regression(/** @type {number[]} */ point) {
    const k = Float64Array.from(this.f.anchors, (task) => this.#covariance(point, null, task));
    const weights = this.inverse.map((row) => dot(row, k));
    return { weights, left: Math.max(this.#variance(point, null) - dot(weights, k), 0) };
  }

  /** How far each task lends its units and its errors to a place: wholly to its own. */
  #shares(/** @type {number[]} */ point) {
    const { lengthscales, signal, slopes } = this.f;
    const rates = point.map((_, q) => signal / lengthscales[q] ** 2 + slopes[q]);
    const nearness = allRows.map(
      (task) => (1e-20 + sum(point.map((h, q) => rates[q] * (h - means[q][task]) ** 2))) ** -2,
    );
    const least = NEGLIGIBLE * Math.max(...nearness);
    const kept = nearness.map((own) => Math.max(own - least, 0));
    const total = sum(kept);
    return kept.map((own) => own / total);
  }

  /** @type {(point: number[], row: number | null, task: number) => number} as `task_covariance` in Python */
  #covariance(point, row, task) {
    const { lengthscales, signal, slopes } = this.f;
    let [rbf, linear] = [signal, 0];
    for (const [q, h] of point.entries()) {
      const width = lengthscales[q] ** 2 + stds[q][task] ** 2 + (row === null ? 0 : stds[q][row] ** 2);
      rbf *= (lengthscales[q] / Math.sqrt(width)) * Math.exp(-((h - means[q][task]) ** 2) / width / 2);
      linear += slopes[q] * h * means[q][task];
    }
    return rbf + linear;
  }

  #variance(/** @type {number[]} */ point, /** @type {number | null} */ row) {
    const squares = point.map((h, q) => h * h + (row === null ? 0 : stds[q][row] ** 2));
    return this.f.signal + dot(this.f.slopes, squares);
  }
}
