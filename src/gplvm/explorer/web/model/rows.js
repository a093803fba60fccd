// The rows: their names, their labels, and which of them are unusual.

import { formatNumber, formatPercent } from "../base/text.js";
import { columns, formatMeasurement, isMeasured } from "./columns.js";
import { allRows, scene } from "./scene.js";

const MISSING = /^\s*(|na|n\/a|#n\/a|nan|<na>|null|none)\s*$/i;
const LONG_DECIMAL = /^-?\d+\.\d{5,}(e-\d+)?$/;
const MAX_NUMBERED_CLASSES = 13; // twelve, and a level for missing values; more numbers are measurements
const MAX_ONE_IN = 10_000; // a smaller p-value than 1 in this many is given only as a bound

const { judged: diagnostics } = scene;

/** What is known about each row, apart from its name and what is only there to be exported. */
export const labels = scene.annotations.filter(({ quiet }, position) => {
  const isName = scene.named && position === 0;
  return !quiet && !isName;
});

/** A mask of the rows that are flagged as unusual, if any could be. */
export const flagged = scene.flags?.mask ?? diagnostics?.foreign;

/** Those rows, with the most unusual first. */
export const unusualRows = allRows.filter((row) => flagged?.[row]);
if (diagnostics) unusualRows.sort((a, b) => diagnostics.score[a] - diagnostics.score[b]);

/**
 * What an annotation says of a row.
 * @type {(annotation: Classes, row: number) => string}
 */
export const textOf = ({ levels, codes }, row) => levels[codes[row]];

/**
 * A row's name, or else its number in the data.
 * @type {(row: number) => string}
 */
export function nameOf(row) {
  if (scene.named) return textOf(scene.annotations[0], row);
  return `${scene.noun} ${scene.rows[row] + 1}`;
}

/**
 * The value of each level, or null if they are classes and not measurements.
 * @type {(annotation: Classes) => number[] | null}
 */
export function numericLevels({ levels, categorical }) {
  if (categorical || levels.length <= MAX_NUMBERED_CLASSES) return null;
  const values = levels.map((text) => (MISSING.test(text) ? NaN : Number(text)));
  const areNumbers = levels.every((text, i) => Number.isFinite(values[i]) || MISSING.test(text));
  return areNumbers ? values : null;
}

/**
 * A label's text, rounded if it is a number with many decimals.
 * @type {(text: string) => string}
 */
function shorten(text) {
  if (!LONG_DECIMAL.test(text)) return text;
  const value = Number(text);
  return formatNumber(value, Math.min(Math.abs(value) / 100, 1));
}

/**
 * A row's name, and then each of its labels.
 * @type {(row: number) => string[]}
 */
export function describeRow(row) {
  const known = labels.filter((label) => textOf(label, row));
  const describe = (/** @type {Annotation} */ label) => {
    const text = textOf(label, row);
    return `${label.name}: ${label.probability ? formatPercent(Number(text)) : shorten(text)}`;
  };
  return [nameOf(row), ...known.map(describe)];
}

/**
 * A row's p-value as the share of ordinary rows that fit as badly, as in "1 in 250".
 * @type {(row: number) => string}
 */
export function describeRarity(row) {
  const oneIn = 1 / (diagnostics?.p_value[row] ?? 1);
  if (oneIn > MAX_ONE_IN) return `under 1 in ${MAX_ONE_IN.toLocaleString("en")}`;
  return `1 in ${Number(oneIn.toPrecision(2)).toLocaleString("en")}`;
}

/**
 * What the rest of a row predicts in its most surprising column: a label or a number, or an empty string if nothing.
 * @type {(row: number) => string | number}
 */
export function expectedInWorstCell(row) {
  const expected = diagnostics?.expected[row] ?? NaN;
  if (!Number.isNaN(expected)) return expected;
  return diagnostics?.expectedLabel ? textOf(diagnostics.expectedLabel, row) : "";
}

/**
 * The column in which a row is most surprising, with its value if the page has that, and what the rest predict.
 * @type {(row: number) => string}
 */
export function describeWorstCell(row) {
  const column = diagnostics?.worst[row] ?? -1;
  if (column < 0) return "";
  const name = columns.names[column];
  const cell = isMeasured(row) ? `${name} = ${formatMeasurement(row, column)}` : name;
  const expected = expectedInWorstCell(row);
  if (expected === "") return cell;
  const scale = Number.isInteger(expected) ? 0 : (columns.high[column] - columns.low[column]) / 30;
  return `${cell}, where the rest predict ${typeof expected === "number" ? formatNumber(expected, scale) : expected}`;
}
