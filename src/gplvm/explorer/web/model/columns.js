// The data's columns, and what was measured in them.

import { upTo } from "../base/numbers.js";
import { rounded } from "../base/text.js";
import { scene } from "./scene.js";

export const { columns } = scene;

/** Those that the page can decode, which come in the order of how much they change over the map. */
export const ranked = Array.from(columns.ranked);
export const allColumns = upTo(columns.names.length);

/**
 * NaN if it is missing, or is not in the page. A class or a grade is the number of its level.
 * @type {(row: number | null, d: number) => number}
 */
export function measured(row, d) {
  const { measured: values, base, names } = columns;
  return values && row !== null ? (base?.[d] ?? 0) + values[row * names.length + d] : NaN;
}

/**
 * The same, but with counts brought to a row of average size, so that rows can be compared.
 * @type {(row: number, d: number) => number}
 */
export const comparable = (row, d) => measured(row, d) / (columns.sizes?.[row] ?? 1);

/**
 * The sign before a measurement that is only a limit.
 * @type {(row: number | null, d: number) => string}
 */
export const limit = (row, d) =>
  row === null ? "" : ["", "<", ">"][columns.sides?.[row * allColumns.length + d] ?? 0];

/** @type {(d: number) => boolean} */
export const isClass = (d) => columns.kinds?.[d] === "class";

/**
 * A value of a column, with the digits that matter beside `scale`.
 * @type {(d: number, value: number, scale?: number) => string}
 */
export function written(d, value, scale = (columns.high[d] - columns.low[d]) / 30) {
  return columns.levels?.[d]?.[Math.round(value)] ?? rounded(value, Number.isInteger(value) ? 0 : scale);
}
