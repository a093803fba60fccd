// From the coded columns that the mapping predicts to the user's columns, like `decode` in
// gplvm.residuals.columns.coding.
//
// A quantity is coded as one column by a monotonic warp, which is piecewise linear between its knots. A column of
// classes is coded as centred indicators, and a class's `slot` is the position of its indicator.

import { clamp, interpolate, sum } from "../base/numbers.js";
import { JoinedDecoder } from "./joined-decoder.js";
import { nRows, pointOf } from "./scene.js";

const MIN_PROBABILITY = 0.005; // of a class, since the map's indicators are only roughly probabilities

/**
 * @typedef {(codedColumn: number) => Prediction} PredictCoded
 * @typedef {object} CellPrediction
 * @property {number} mean the typical value, or the number of the likeliest class
 * @property {number} std
 * @property {number[]} range one standard deviation each way
 * @property {number[]} probabilities of each class
 * @property {(value: number) => number} residual of a measurement, in standard deviations
 */

/**
 * Unwarp a coded column's mean, and the ends of its band. The residual is taken in the coded units.
 * @type {(coder: QuantityCoder, predictCoded: PredictCoded) => CellPrediction}
 */
function predictQuantity({ first, knots, heights, bounds, whole }, predictCoded) {
  const coded = predictCoded(first);
  const low = interpolate(heights, knots, coded.mean - coded.std);
  const median = interpolate(heights, knots, coded.mean);
  const high = interpolate(heights, knots, coded.mean + coded.std);
  const [lowerBound, upperBound] = bounds;
  const min = whole ? Math.ceil(lowerBound) : lowerBound;
  const max = whole ? Math.floor(upperBound) : upperBound;
  return {
    mean: clamp(whole ? Math.round(median) : median, min, max),
    std: (high - low) / 2,
    range: [clamp(low, min, max), clamp(high, min, max)],
    probabilities: [],
    residual: (value) => (interpolate(knots, heights, value) - coded.mean) / coded.std,
  };
}

/**
 * Normalise the indicators to probabilities. Classes that share an indicator divide it by their frequencies.
 *
 * An unexpected class with probability p gets the residual sqrt(-2 log p) - 1/2, which is about how far off a normal
 * value is that is as improbable.
 * @type {(coder: ClassCoder, predictCoded: PredictCoded) => CellPrediction}
 */
function predictClasses({ first, centre, slots, shares: frequencies }, predictCoded) {
  const indicators = Array.from(centre, (average, slot) => predictCoded(first + slot).mean + average);
  const weights = Array.from(slots, (slot, level) => {
    const indicator = Math.max(indicators[slot], MIN_PROBABILITY);
    return (indicator * frequencies[level]) / centre[slot];
  });
  const total = sum(weights);
  const probabilities = weights.map((weight) => weight / total);
  const likeliest = probabilities.indexOf(Math.max(...probabilities));
  const residual = (/** @type {number} */ level) => {
    if (level === likeliest) return 0;
    return Math.max(Math.sqrt(-2 * Math.log(probabilities[level])) - 0.5, 0);
  };
  return { mean: likeliest, std: 1, range: [likeliest, likeliest], probabilities, residual };
}

/**
 * The prediction for a column of either kind.
 * @type {(coder: QuantityCoder | ClassCoder, predictCoded: PredictCoded) => CellPrediction}
 */
function predictCell(coder, predictCoded) {
  return "slots" in coder ? predictClasses(coder, predictCoded) : predictQuantity(coder, predictCoded);
}

/**
 * The decoder of a table with columns of any kind.
 * @implements {Decoder}
 */
export class TableDecoder {
  constructor(/** @type {Table} */ { mapping, coders }) {
    this.codedDecoder = new JoinedDecoder(mapping);
    this.coders = coders;
    this.hasConstantVariance = this.codedDecoder.hasConstantVariance;
    this.cost = this.codedDecoder.cost;
  }

  /**
   * The prediction for every column at a point.
   * @type {Decoder["decode"]}
   */
  decode(point) {
    const { mean, std } = this.codedDecoder.decode(point);
    /** @type {PredictCoded} */
    const predictCoded = (codedColumn) => ({ mean: mean[codedColumn], std: std[codedColumn] });
    const cells = this.coders.map((coder) => predictCell(coder, predictCoded));
    return {
      mean: Float64Array.from(cells, (cell) => cell.mean),
      std: Float64Array.from(cells, (cell) => cell.std),
      ranges: cells.map((cell) => cell.range),
      probabilities: cells.map((cell) => cell.probabilities),
      residual: (column, value) => cells[column].residual(value),
    };
  }

  /** One column's prediction at a point. Without `needsStd`, only its mean is right. */
  column(/** @type {number[]} */ point, /** @type {number} */ column, needsStd = true) {
    return predictCell(this.coders[column], (codedColumn) => this.codedDecoder.column(point, codedColumn, needsStd));
  }

  /** One column's typical value at every row's latent point. */
  fittedValues(/** @type {number} */ column) {
    return new Float64Array(nRows).map((_, row) => this.column(pointOf(row), column, false).mean);
  }

  /** The uncertainty of the coded columns at a point. */
  uncertainty(/** @type {number[]} */ point) {
    return this.codedDecoder.uncertainty(point);
  }
}
