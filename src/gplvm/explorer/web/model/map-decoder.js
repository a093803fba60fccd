// The predictive distribution of a Gaussian-process mapping, as gplvm.core.posterior gives it, in the user's units.
//
// With k the kernel between a latent point h and the centres, which are inducing points or training points,
//
//   mean     = kᵀ weights
//   variance = signal k(h, h) - Σⱼ shrinkageⱼ (kᵀ basisⱼ)²
//
// With observed inputs, k is also multiplied by their kernel, at the values that the page's controls have.
// Columns in one group share a basis. A page may have room for only some of the columns, so a `slot` is a position
// among those that it holds, and a `column` is a position in the data.

import { dot, evenSample, extent, indices, splitRows, sum } from "../base/numbers.js";
import { currentInputs } from "./inputs.js";
import { kernel } from "./kernels.js";
import { nDims, nRows, pointOf } from "./scene.js";

/** About how many multiplications one value of a kernel costs. */
export const KERNEL_COST = 40;
const SHADED_COLUMNS = 8; // whose variances stand for all in the map's background
const MAX_LOG_RATE_VARIANCE = 10; // so that a count's mean stays finite far from the data

/**
 * The decoder of one mapping from latent points to numeric columns.
 * @implements {Decoder}
 */
export class MapDecoder {
  constructor(/** @type {Mapping} */ mapping) {
    const nSlots = mapping.columns.length;
    const [, lastGroup] = extent(mapping.group);
    const nGroups = lastGroup + 1;
    const rank = mapping.shrinkage.length / nSlots;
    this.mapping = mapping;
    this.centres = splitRows(mapping.centres, mapping.centres.length / nDims);
    this.weights = splitRows(mapping.weights, nSlots);
    this.shrinkage = splitRows(mapping.shrinkage, nSlots);
    this.bases = splitRows(mapping.basis, nGroups).map((basis) => splitRows(basis, rank));
    this.shadedSlots = evenSample(indices(nSlots), SHADED_COLUMNS);
    this.slotOfColumn = new Map(Array.from(mapping.columns, (column, slot) => [column, slot]));
    this.design = mapping.design && splitRows(mapping.design, nRows);
    this.effects = mapping.effects && splitRows(mapping.effects, nSlots);
    this.hasConstantVariance = rank === 0;
    this.cost = this.centres.length * (KERNEL_COST + rank * Math.min(nGroups, SHADED_COLUMNS));
  }

  /**
   * The mean and standard deviation of every column at a point. A row brings its own size factor and covariates.
   * A column for which the page had no room keeps its average, with a standard deviation of NaN.
   */
  decode(/** @type {number[]} */ point, /** @type {number | null} */ row = null) {
    const posterior = this.#posteriorAt(point);
    const mean = this.mapping.centre.slice();
    const std = Float64Array.from(this.mapping.varying, (varies) => (varies ? NaN : 0));
    for (const [column, slot] of this.slotOfColumn) {
      const prediction = this.#predict(slot, posterior.mean(slot), posterior.variance(slot), row);
      mean[column] = prediction.mean;
      std[column] = prediction.std;
    }
    return { mean, std };
  }

  /** One column's prediction at a point. Without `needsStd` only its mean is right, which takes far less time. */
  column(/** @type {number[]} */ point, /** @type {number} */ column, needsStd = true) {
    const slot = this.slotOfColumn.get(column);
    if (slot === undefined) return { mean: this.mapping.centre[column], std: 0 };
    const posterior = this.#posteriorAt(point);
    const isCount = Boolean(this.mapping.offset); // whose mean depends on the variance
    const variance = needsStd || isCount ? posterior.variance(slot) : 0;
    return this.#predict(slot, posterior.mean(slot), variance, null);
  }

  /** One column's mean at every row's latent point. */
  fittedValues(/** @type {number} */ column) {
    return new Float64Array(nRows).map((_, row) => this.column(pointOf(row), column, false).mean);
  }

  /** The predictive variance at a point, with noise, summed over a few columns. */
  uncertainty(/** @type {number[]} */ point) {
    const posterior = this.#posteriorAt(point);
    return sum(this.shadedSlots.map((slot) => posterior.variance(slot) + this.mapping.noise[slot]));
  }

  /** The mean and the variance of the mapping at a point, as functions of the slot. */
  #posteriorAt(/** @type {number[]} */ point) {
    const { mapping } = this;
    const shifted = Float64Array.from(point).map((value, dim) => value - mapping.origin[dim]);
    const toCentres = new Float64Array(this.centres.length).map((_, i) => kernel(mapping, shifted, this.centres[i]));
    for (const [i, factor] of currentInputs.factors?.entries() ?? []) toCentres[i] *= factor;
    const toItself = kernel(mapping, shifted, shifted);
    /** @type {Numbers[]} by group, each computed when it is first needed */
    const squaredProjections = [];

    const mean = (/** @type {number} */ slot) => dot(toCentres, this.weights[slot]);
    const variance = (/** @type {number} */ slot) => {
      const group = mapping.group[slot];
      squaredProjections[group] ??= Float64Array.from(this.bases[group], (vector) => dot(toCentres, vector) ** 2);
      const explained = dot(squaredProjections[group], this.shrinkage[slot]);
      return Math.max(mapping.signal[slot] * toItself - explained, 0);
    };
    return { mean, variance };
  }

  /**
   * The prediction of a measurement, from the mapping's mean m and variance v.
   *
   * For counts, the mapping is the log of the rate, and `noise` is a negative binomial's dispersion φ. The mean is then
   * μ = size exp(m + v / 2), and the variance is μ + (φ + (1 + φ)(exp(v) - 1)) μ².
   * @type {(slot: number, mean: number, variance: number, row: number | null) => Prediction}
   */
  #predict(slot, mean, variance, row) {
    const { offset, noise, scale, centre, columns, sizes } = this.mapping;
    const covariateShift = this.#covariateShift(slot, row);
    if (!offset) {
      return {
        mean: centre[columns[slot]] + scale[slot] * mean + covariateShift,
        std: scale[slot] * Math.sqrt(variance + noise[slot]),
      };
    }
    const logRateVariance = Math.min(variance, MAX_LOG_RATE_VARIANCE);
    const sizeFactor = row !== null && sizes ? sizes[row] : 1;
    const rate = Math.exp(mean + offset[slot] + covariateShift + logRateVariance / 2) * sizeFactor;
    const overdispersion = noise[slot] + (1 + noise[slot]) * Math.expm1(logRateVariance);
    return { mean: rate, std: Math.sqrt(rate + overdispersion * rate ** 2) };
  }

  /** The linear effect of a row's covariates on a column. */
  #covariateShift(/** @type {number} */ slot, /** @type {number | null} */ row) {
    if (row === null || !this.design || !this.effects) return 0;
    return dot(this.design[row], this.effects[slot]);
  }
}
