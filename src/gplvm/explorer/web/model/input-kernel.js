// The kernel over the standardised inputs of a multi-output model, as gplvm.multitask.kernel has it.

import { splitRows, squaredDistance } from "../base/numbers.js";
import { KERNEL_PROFILES } from "./kernels.js";

const SOFTENING = 1e-9; // added to squared distances, so that their root does not magnify rounding
const EFFECT_WIDTH = 3; // the squared distance over which an input's additive effect changes

/** A mixture of radial kernels, plus an additive RBF term for each input, times an amplitude at either end. */
export class InputKernel {
  constructor(/** @type {InputKernelArrays} */ arrays) {
    this.arrays = arrays;
    /** For each input that is a category, the latent positions of its classes. */
    this.classPositions = arrays.classes.map((category) => category && splitRows(category.places, category.count));
  }

  /**
   * The squared distance between two values of one input. That between two classes is a constant, plus the squared
   * distance between their latent positions. An unknown class lies at the origin.
   * @type {(input: number, a: number, b: number) => number}
   */
  squaredDistanceAlong(input, a, b) {
    const category = this.arrays.classes[input];
    const positions = this.classPositions[input];
    if (!category || !positions) return (a - b) ** 2;
    if (Math.round(a) === b) return 0;
    const positionOf = (/** @type {number} */ value) => positions[Math.round(value)] ?? positions[0].map(() => 0);
    return category.distinct + squaredDistance(positionOf(a), positionOf(b));
  }

  /** The squared distance over all inputs, in lengthscales. */
  scaledDistance(/** @type {Numbers} */ a, /** @type {Numbers} */ b) {
    let squared = SOFTENING;
    for (const [input, lengthscale] of this.arrays.lengthscales.entries()) {
      squared += this.squaredDistanceAlong(input, a[input], b[input]) / lengthscale ** 2;
    }
    return squared;
  }

  /** The kernel's standard deviation at a point: exp(2 Σ tilt tanh(x / 2)). */
  amplitude(/** @type {Numbers} */ point) {
    let exponent = 0;
    for (const [input, tilt] of this.arrays.tilts.entries()) exponent += tilt * Math.tanh(point[input] / 2);
    return Math.exp(2 * exponent);
  }

  /** The kernel between each of some points and each of some others, with a row for each of the first. */
  matrix(/** @type {Numbers[]} */ points, /** @type {Numbers[]} */ others) {
    const otherAmplitudes = Float64Array.from(others, (other) => this.amplitude(other));
    return points.map((point) => {
      const amplitude = this.amplitude(point);
      return otherAmplitudes.map(
        (otherAmplitude, i) => this.#correlation(point, others[i]) * amplitude * otherAmplitude,
      );
    });
  }

  /** The kernel with unit variance. */
  #correlation(/** @type {Numbers} */ a, /** @type {Numbers} */ b) {
    const { profiles, shares, effects } = this.arrays;
    const squared = this.scaledDistance(a, b);
    let total = 0;
    for (const [i, family] of profiles.entries()) total += shares[i] * KERNEL_PROFILES[family](squared);
    let variance = 1;
    for (const [input, effect] of effects.entries()) {
      total += effect * Math.exp(-this.squaredDistanceAlong(input, a[input], b[input]) / EFFECT_WIDTH);
      variance += effect;
    }
    return total / variance;
  }
}
