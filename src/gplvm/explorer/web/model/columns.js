// The data's columns, and what was measured in them.

import { indices } from "../base/numbers.js";
import { formatNumber } from "../base/text.js";
import { scene } from "./scene.js";

const LIMIT_SIGNS = ["", "<", ">"]; // by the codes in `columns.sides`
const DOUBLE_DIGITS = 17; // that tell any two numbers apart
// By precision. A value with more digits was computed, not recorded, and is shown rounded.
const MAX_RECORDED_DIGITS = { single: 7, double: 10 };

export const { columns } = scene;
export const allColumns = indices(columns.names.length);
/** Those that the page can decode, with those first that change most over the map. */
export const rankedColumns = Array.from(columns.ranked);

/** In a page without measurements, the position of each row that has them even so. */
const exceptions = new Map(scene.predicted?.measured && Array.from(scene.predicted.rows, (row, i) => [row, i]));

/**
 * Whether the page holds a row's measurements.
 * @type {(row: number | null) => boolean}
 */
export const isMeasured = (row) => row !== null && (Boolean(columns.measured) || exceptions.has(row));

/**
 * A measurement, or NaN if it is missing or is not in the page. A class or a grade is the number of its level.
 * @type {(row: number | null, column: number) => number}
 */
export function measurement(row, column) {
  if (row === null) return NaN;
  if (!columns.measured) {
    const position = exceptions.get(row) ?? NaN;
    return scene.predicted?.measured?.[position * allColumns.length + column] ?? NaN;
  }
  const base = columns.base?.[column] ?? 0;
  return base + columns.measured[row * allColumns.length + column];
}

/**
 * A measurement without the digits that single precision has added to it, or to its offset from the column's base.
 * @type {(row: number, column: number) => number}
 */
export function asMeasured(row, column) {
  const value = measurement(row, column);
  if (!(columns.measured instanceof Float32Array)) return value;
  const base = columns.base?.[column] ?? 0;
  const offset = columns.measured[row * allColumns.length + column];
  for (let digits = 1; digits <= DOUBLE_DIGITS; digits++) {
    const rounded = Number(value.toPrecision(digits));
    if (Math.fround(rounded - base) === offset) return rounded;
  }
  return value;
}

/**
 * A measurement over its row's size factor, if it is a count, so that rows can be compared.
 * @type {(row: number, column: number) => number}
 */
export const normalisedMeasurement = (row, column) => measurement(row, column) / (columns.sizes?.[row] ?? 1);

/**
 * The sign before a measurement that is only a limit, and otherwise an empty string.
 * @type {(row: number | null, column: number) => string}
 */
export function limitSign(row, column) {
  if (!columns.sides || row === null) return "";
  return LIMIT_SIGNS[columns.sides[row * allColumns.length + column]];
}

/**
 * Whether a column holds unordered classes.
 * @type {(column: number) => boolean}
 */
export const isClass = (column) => columns.kinds?.[column] === "class";

/**
 * A value of a column as text: the name of its level, or the digits that matter beside `scale`.
 * @type {(column: number, value: number, scale?: number) => string}
 */
export function formatValue(column, value, scale = (columns.high[column] - columns.low[column]) / 30) {
  const level = columns.levels?.[column]?.[Math.round(value)];
  return level ?? formatNumber(value, Number.isInteger(value) ? 0 : scale);
}

/**
 * A cell as text, as it was recorded: its level, or its number with all its digits and any sign of a limit.
 * @type {(row: number, column: number) => string}
 */
export function formatMeasurement(row, column) {
  const value = asMeasured(row, column);
  if (Number.isNaN(value)) return "missing";
  const mostDigits = MAX_RECORDED_DIGITS[columns.measured instanceof Float32Array ? "single" : "double"];
  const wasRecorded = Number.isInteger(value) || Number(value.toPrecision(mostDigits)) === value;
  const number = wasRecorded ? String(value) : formatNumber(value, 0);
  return limitSign(row, column) + (columns.levels?.[column]?.[value] ?? number);
}
