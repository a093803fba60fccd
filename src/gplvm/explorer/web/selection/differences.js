// What sets some rows apart from others. Every difference is measured as Cohen's d, so that all can be ranked.
// A class counts as its indicator, whose mean is its share p of the rows, and whose variance is p (1 - p).

import { extent, scatteredSample, sum } from "../base/numbers.js";
import { columns, isClass, rankedColumns } from "../model/columns.js";
import { decoder } from "../model/decoder.js";
import { pointOf } from "../model/scene.js";
import { variables } from "../model/variables.js";

const MAX_DECODED = 400; // rows of each group, if the page does not hold their measurements
const MAX_LEVELS = 100; // a label with more is not compared
const RANGE_IN_STDS = 50; // the range over this is added to the spread, so that a perfect split has a finite effect

/**
 * The mean and variance of the finite values, and their 10th and 90th percentiles.
 * @type {(values: number[]) => Summary}
 */
function summariseNumbers(values) {
  const sorted = Float64Array.from(values.filter(Number.isFinite)).sort();
  const quantile = (/** @type {number} */ share) => sorted[Math.round(share * (sorted.length - 1))];
  const mean = sum(sorted) / sorted.length;
  const variance = sum(sorted.map((value) => (value - mean) ** 2)) / sorted.length;
  return { mean, variance, low: quantile(0.1), high: quantile(0.9) };
}

/**
 * The mean and variance of one class's indicator. Its bar goes from 0 to its share.
 * @type {(codes: number[], wanted: number) => Summary}
 */
function summariseClass(codes, wanted) {
  const share = codes.filter((code) => code === wanted).length / codes.length;
  return { mean: share, variance: share * (1 - share), low: 0, high: share };
}

/**
 * Cohen's d: (mean₁ - mean₂) / sqrt((variance₁ + variance₂) / 2 + (span / 50)²), or 0 if that is undefined.
 * @type {(selected: Summary, others: Summary, span: number) => number}
 */
function effectSize(selected, others, span) {
  const pooledVariance = (selected.variance + others.variance) / 2 + (span / RANGE_IN_STDS) ** 2;
  return (selected.mean - others.mean) / Math.sqrt(pooledVariance) || 0;
}

/**
 * The difference between two groups' values of a numeric variable.
 * @type {(variable: Variable, selectedValues: number[], otherValues: number[]) => Difference}
 */
function compareNumbers({ name, column }, selectedValues, otherValues) {
  const selected = summariseNumbers(selectedValues);
  const others = summariseNumbers(otherValues);
  const [low, high] = extent(selectedValues.concat(otherValues));
  return { name, column, selected, others, range: [low, high], effect: effectSize(selected, others, high - low) };
}

/**
 * The difference in the class that is most enriched among the selected rows, or null if none is.
 * @type {(variable: Variable, levels: string[], selectedCodes: number[], otherCodes: number[]) => Difference | null}
 */
function compareClasses({ name, column }, levels, selectedCodes, otherCodes) {
  if (levels.length > MAX_LEVELS) return null;
  /** @type {Difference | null} */
  let best = null;
  let bestEffect = 0;
  for (const [code, level] of levels.entries()) {
    const selected = summariseClass(selectedCodes, code);
    const others = summariseClass(otherCodes, code);
    const effect = effectSize(selected, others, 1);
    if (effect <= bestEffect) continue;
    bestEffect = effect;
    best = { name, column, level: level || "missing", selected, others, range: [0, 1], effect };
  }
  return best;
}

/**
 * The difference in a variable of either kind.
 * @type {(variable: Variable, comparison: Comparison) => Difference | null}
 */
function compareVariable(variable, { selected, others }) {
  const classes = variable.classes?.();
  const values = classes?.codes ?? variable.values?.();
  if (!values) return null;
  const selectedValues = selected.map((row) => values[row]);
  const otherValues = others.map((row) => values[row]);
  if (classes) return compareClasses(variable, classes.levels, selectedValues, otherValues);
  return compareNumbers(variable, selectedValues, otherValues);
}

/**
 * The differences in the columns' fitted values, over a sample of each group.
 * @type {(comparison: Comparison) => (Difference | null)[]}
 */
function compareFittedColumns({ selected, others }) {
  const decodeSample = (/** @type {number[]} */ rows) =>
    scatteredSample(rows, MAX_DECODED).map((row) => decoder.decode(pointOf(row)).mean);
  const selectedMeans = decodeSample(selected);
  const otherMeans = decodeSample(others);
  return rankedColumns.map((column) => {
    const variable = { name: `${columns.names[column]} (fitted)`, column };
    const selectedValues = selectedMeans.map((mean) => mean[column]);
    const otherValues = otherMeans.map((mean) => mean[column]);
    if (isClass(column)) return compareClasses(variable, columns.levels?.[column] ?? [], selectedValues, otherValues);
    return compareNumbers(variable, selectedValues, otherValues);
  });
}

/**
 * The differences in which both groups have values, with the largest first.
 * @type {(differences: (Difference | null)[]) => Difference[]}
 */
function largestFirst(differences) {
  return differences
    .filter((difference) => difference !== null)
    .filter(({ selected, others }) => Number.isFinite(selected.mean - others.mean))
    .sort((a, b) => Math.abs(b.effect) - Math.abs(a.effect));
}

/**
 * How two groups of rows differ, in the model's columns and in the labels.
 * @type {(comparison: Comparison) => {inColumns: Difference[], inLabels: Difference[]}}
 */
export function findDifferences(comparison) {
  if (!comparison.selected.length || !comparison.others.length) return { inColumns: [], inLabels: [] };
  const compare = (/** @type {Variable} */ variable) => compareVariable(variable, comparison);
  const mustDecode = !columns.measured && rankedColumns.length > 0;
  const inColumns = mustDecode ? compareFittedColumns(comparison) : variables.Measured.map(compare);
  return { inColumns: largestFirst(inColumns), inLabels: largestFirst(variables.Labels.map(compare)) };
}
