// Selected rows as a CSV file, with their coordinates, labels, measurements and diagnostics.

import { download } from "../base/dom.js";
import { allColumns, asMeasured, columns, limitSign, measurement } from "../model/columns.js";
import { expectedInWorstCell, textOf } from "../model/rows.js";
import { inAxisUnits, means, nRows, scene, stds } from "../model/scene.js";

const SINGLE_DIGITS = 7; // that single precision holds

/** @typedef {{name: string, read: (row: number) => unknown}} Field a column of the file */

/**
 * A value that was stored in single precision, without the digits that it never had.
 * @type {(value: number) => number}
 */
const fromSingle = (value) => Number(value.toPrecision(SINGLE_DIGITS));

/**
 * A flag as pandas reads a boolean.
 * @type {(flag: number) => string}
 */
const asBoolean = (flag) => (flag ? "True" : "False");

/** A value as a CSV cell. Text that a spreadsheet would run as a formula gets an apostrophe in front. */
function csvCell(/** @type {unknown} */ value) {
  let text = String(value);
  const isNumber = text.trim() !== "" && Number.isFinite(Number(text));
  if (/^[=+\-@\t\r]/.test(text) && !isNumber) text = `'${text}`;
  return /[",\r\n]/.test(text) ? `"${text.replaceAll('"', '""')}"` : text;
}

/**
 * The coordinates in the picture, if there is one, and then their standard deviations.
 * @type {() => Field[]}
 */
function pictureFields() {
  if (!scene.picture) return [];
  const { columns: names, mean, std } = scene.picture;
  /** @type {Field[]} */
  const ofMeans = names.map((name, side) => ({ name, read: (row) => mean[side * nRows + row] }));
  /** @type {Field[]} */
  const ofStds = names.map((name, side) => ({
    name: `${name}_std`,
    read: (row) => fromSingle(std[side * nRows + row]),
  }));
  return [...ofMeans, ...ofStds];
}

/**
 * The latent coordinates in their axes' units, and then their standard deviations.
 * @type {() => Field[]}
 */
function embeddingFields() {
  /** @type {Field[]} */
  const ofMeans = scene.axes.map(({ column }, dim) => ({
    name: column,
    read: (row) => inAxisUnits(dim, means[dim][row]),
  }));
  /** @type {Field[]} */
  const ofStds = scene.axes.map(({ column }, dim) => ({
    name: `${column}_std`,
    read: (row) => fromSingle(stds[dim][row]),
  }));
  return [...ofMeans, ...ofStds];
}

/**
 * The row's number in the data, also under the page's noun if that is all that names it, and then its annotations.
 * @type {() => Field[]}
 */
function labelFields() {
  const numberNames = ["row_number"];
  if (!scene.named && scene.noun !== "row") numberNames.unshift(`${scene.noun}_number`);
  /** @type {Field[]} */
  const numbers = numberNames.map((name) => ({ name, read: (row) => scene.rows[row] + 1 }));
  /** @type {Field[]} */
  const annotations = scene.annotations.map((annotation) => ({
    name: annotation.name,
    read: (row) => textOf(annotation, row),
  }));
  return [...numbers, ...annotations];
}

/**
 * A measurement with all its digits, or its level, or an empty string if the page does not have it.
 * @type {(row: number, column: number) => string}
 */
function cellText(row, column) {
  const value = measurement(row, column);
  if (Number.isNaN(value)) return "";
  const shown = columns.levels?.[column]?.[value] ?? (columns.base ? asMeasured(row, column) : value);
  return limitSign(row, column) + shown;
}

/**
 * The measurements, if the page holds them.
 * @type {() => Field[]}
 */
function measurementFields() {
  if (!columns.measured) return [];
  return allColumns.map((column) => ({ name: columns.names[column], read: (row) => cellText(row, column) }));
}

/**
 * The assessment of each row, if that is what flags them. Other flags are among the annotations.
 * @type {() => Field[]}
 */
function diagnosticFields() {
  if (!scene.judged || scene.flags) return [];
  const { score, p_value, foreign, worst } = scene.judged;
  return [
    { name: "score", read: (row) => fromSingle(score[row]) },
    { name: "p_value", read: (row) => fromSingle(p_value[row]) },
    { name: "foreign", read: (row) => asBoolean(foreign[row]) },
    { name: "worst_column", read: (row) => columns.names[worst[row]] ?? "" },
    { name: "measured", read: (row) => (worst[row] < 0 ? "" : cellText(row, worst[row])) },
    { name: "expected", read: expectedInWorstCell },
  ];
}

/**
 * The fields' names, with _2 after any that is taken.
 * @type {(fields: Field[]) => string[]}
 */
function uniqueNames(fields) {
  const names = new Set();
  for (const field of fields) {
    let name = field.name;
    while (names.has(name)) name += "_2";
    names.add(name);
  }
  return [...names];
}

/**
 * Download these rows, with a further column for each selection that was `kept` under a name.
 * @type {(rows: number[], kept: Map<string, Uint8Array>) => void}
 */
export function exportRows(rows, kept) {
  const fields = [
    ...pictureFields(),
    ...embeddingFields(),
    ...labelFields(),
    ...measurementFields(),
    ...diagnosticFields(),
  ];
  for (const [name, mask] of kept) fields.push({ name, read: (row) => asBoolean(mask[row]) });
  const body = rows.map((row) => fields.map(({ read }) => read(row)));
  const lines = [uniqueNames(fields), ...body].map((cells) => cells.map(csvCell).join(","));
  download("selection.csv", lines, "text/csv");
}
