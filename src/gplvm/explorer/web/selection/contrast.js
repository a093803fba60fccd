// What sets some rows apart from others. Every difference is measured in standard deviations, so that all can be ranked.

import { extent, scattered, sum } from "../base/numbers.js";
import { columns, isClass, ranked } from "../model/columns.js";
import { decoder } from "../model/decoder.js";
import { nRows, pointOf } from "../model/scene.js";
import { variables } from "../model/variables.js";

const MOST_DECODED = 400; // rows of each side, if the page does not hold their measurements
const MOST_LEVELS = 100;

/** @type {(values: number[]) => Spread} */
function spreadOf(values) {
  const sorted = Float64Array.from(values.filter(Number.isFinite)).sort();
  const mean = sum(sorted) / sorted.length;
  const [low, high] = [0.1, 0.9].map((share) => sorted[Math.round(share * (sorted.length - 1))]);
  return { mean, low, high, variance: sum(sorted.map((value) => (value - mean) ** 2)) / sorted.length };
}

/** Cohen's d. A little of the whole range is added to the spread, so that a perfect split has a finite one. */
function effectOf(/** @type {Spread[]} */ [ours, theirs], /** @type {number} */ span) {
  return (ours.mean - theirs.mean) / Math.sqrt((ours.variance + theirs.variance) / 2 + (span / 50) ** 2) || 0;
}

/** @type {(variable: Variable, sides: number[][]) => Difference} */
function ofNumbers({ name, column }, sides) {
  const [spreads, range] = [sides.map(spreadOf), extent(sides.flat())];
  return { name, column, spreads, range, effect: effectOf(spreads, range[1] - range[0]) };
}

/** @type {(variable: Variable, levels: string[], sides: number[][]) => Difference} the class that is most enriched */
function ofClasses({ name, column }, levels, sides) {
  const options = levels.slice(0, levels.length <= MOST_LEVELS ? undefined : 0).map((level, code) => {
    const shares = sides.map((codes) => codes.filter((own) => own === code).length / codes.length);
    const spreads = shares.map((mean) => ({ mean, low: 0, high: mean, variance: mean * (1 - mean) }));
    return { name, column, level: level || "missing", spreads, range: [0, 1], effect: effectOf(spreads, 1) };
  });
  return options.reduce((best, own) => (own.effect > best.effect ? own : best), ofNumbers({ name }, [[0], [0]]));
}

/** @type {(variable: Variable, sides: number[][]) => Difference} */
function ofVariable(variable, sides) {
  const classes = variable.classes?.();
  const values = classes?.codes ?? variable.values?.() ?? new Float64Array(nRows);
  const own = sides.map((rows) => rows.map((row) => values[row]));
  return classes ? ofClasses(variable, classes.levels, own) : ofNumbers(variable, own);
}

/** @type {(sides: number[][]) => Difference[]} */
function ofFitted(sides) {
  const decoded = sides.map((rows) => scattered(rows, MOST_DECODED).map((row) => decoder.decode(pointOf(row)).mean));
  return ranked.map((column) => {
    const variable = { name: `${columns.names[column]} (fitted)`, column };
    const own = decoded.map((rows) => rows.map((row) => row[column]));
    return isClass(column) ? ofClasses(variable, columns.levels?.[column] ?? [], own) : ofNumbers(variable, own);
  });
}

/**
 * How two lists of rows differ in the model's columns and in the labels, each with the clearest difference first.
 * @type {(sides: number[][]) => Difference[][]}
 */
export function differences(sides) {
  const among = (/** @type {Variable[]} */ some) => some.map((variable) => ofVariable(variable, sides));
  const inColumns = columns.measured || !ranked.length ? among(variables.Measured) : ofFitted(sides);
  return [inColumns, among(variables.Labels)].map((own) =>
    own.filter(({ effect }) => effect).sort((a, b) => Math.abs(b.effect) - Math.abs(a.effect)),
  );
}
