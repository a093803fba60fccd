// What is expected at the probe. A row's latent point has followed its cells, so the row that is decoded there hides
// their errors. Where the scene has each cell's prediction from the rest of its row, that is shown instead.

import { allColumns, isClass, measurement } from "./columns.js";
import { decoder } from "./decoder.js";
import { scene } from "./scene.js";

/**
 * The prediction for every column at a latent point, which may be a row's.
 * @type {(point: number[], row: number | null) => Decoded}
 */
export function predict(point, row) {
  const decoded = decoder.decode(point, row);
  const { predicted } = scene;
  if (row === null || !predicted?.rows.includes(row)) return decoded;

  const start = predicted.rows.indexOf(row) * allColumns.length;
  const isPredicted = (/** @type {number} */ column) => !Number.isNaN(predicted.value[start + column]);
  const predictedColumns = allColumns.filter(isPredicted);
  const { mean, std, ranges = [], probabilities = [] } = decoded;
  for (const column of predictedColumns) {
    const cell = start + column;
    const value = predicted.value[cell];
    mean[column] = value;
    if (isClass(column)) {
      probabilities[column] = [];
      probabilities[column][measurement(row, column)] = predicted.measuredProbability?.[cell] ?? NaN;
      probabilities[column][value] = predicted.probability?.[cell] ?? NaN;
    } else {
      std[column] = (predicted.below[cell] + predicted.above[cell]) / 2;
      ranges[column] = [value - predicted.below[cell], value + predicted.above[cell]];
    }
  }
  return {
    mean,
    std,
    ranges,
    probabilities,
    residual: (column, value) =>
      isPredicted(column) ? predicted.residuals[start + column] : residualOf(decoded, column, value),
    isFromOthers: predictedColumns.some((column) => !Number.isNaN(measurement(row, column))),
  };
}

/**
 * (value - mean) / standard deviation, unless the prediction defines the residual itself. It is NaN for a constant.
 * @type {(decoded: Decoded, column: number, value: number) => number}
 */
export function residualOf({ mean, std, residual }, column, value) {
  if (residual) return residual(column, value);
  return std[column] > 0 ? (value - mean[column]) / std[column] : NaN;
}
