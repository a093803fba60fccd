// What a reader may mean by some text: a label, a value, a row's name or number, or a column. Each is its own match.

import { compareNaturally, formatCount } from "../base/text.js";
import { allColumns, asMeasured, columns, measurement, rankedColumns } from "../model/columns.js";
import { describeRow, numericLevels } from "../model/rows.js";
import { allRows, scene } from "../model/scene.js";
import { variables } from "../model/variables.js";

const MAX_OF_A_KIND = 6;
const MISSING = "missing"; // as the key and the table call a cell without a value

/** @typedef {{exact: Match[], partial: Match[]}} Matches those that equal the wanted text, and those that contain it */

/** @type {(Annotation & {isNumeric: boolean})[] | undefined} */
let cachedLabels;

/** The labels, and the columns that hold classes. They are gathered at the first search. */
function searchableLabels() {
  if (!cachedLabels) {
    const labels = scene.annotations.filter(({ quiet }) => !quiet);
    for (const { name, classes } of variables.Measured) {
      if (classes) labels.push({ name, ...classes() });
    }
    cachedLabels = labels.map((label) => ({ ...label, isNumeric: numericLevels(label) !== null }));
  }
  return cachedLabels;
}

/**
 * A test of whether a text contains the wanted one. A number must stand whole, so that 16 is not found in 161 or 0.16.
 * @type {(wanted: string) => (text: string) => boolean}
 */
function containsTest(wanted) {
  const isNumber = /^[\d.]+$/.test(wanted);
  if (!isNumber) return (text) => text.includes(wanted);
  const wholeNumber = new RegExp(`(?<![\\d.])0*${wanted.replaceAll(".", "\\.")}(?!\\.?\\d)`);
  return (text) => wholeNumber.test(text);
}

/**
 * A test of whether a text has a word that starts with the wanted one, so that male is not found in female.
 * @type {(wanted: string) => (text: string) => boolean}
 */
function startsWordTest(wanted) {
  const escaped = wanted.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&");
  const atWordStart = new RegExp(`(?<!\\p{L})${escaped}`, "u");
  return (text) => atWordStart.test(text);
}

/**
 * The match that goes to a row.
 * @type {(row: number) => Match}
 */
const rowMatch = (row) => ({ text: `Go to ${describeRow(row).join(" · ")}`, row });

/**
 * The match that selects the rows which have some value of a variable, or goes to the only one.
 * @type {(name: string, value: string, rows: number[]) => Match}
 */
function valueMatch(name, value, rows) {
  if (rows.length === 1 && value !== MISSING) return rowMatch(rows[0]);
  return { text: `Select ${name}: ${value} (${formatCount(rows.length, scene.noun)})`, rows };
}

/**
 * What is left of a query such as "digit 3", "digit: 3" or "digit = 3" after this name, or null if it does not start so.
 * @type {(name: string, wanted: string) => string | null}
 */
function afterName(name, wanted) {
  if (!wanted.startsWith(name.toLowerCase())) return null;
  return wanted.slice(name.length).match(/^[\s:=]+(.+)$/)?.[1] ?? null;
}

/**
 * The matches among one label's levels. If several match, a further match selects them all.
 * @type {(label: Annotation & {isNumeric: boolean}, wanted: string) => Matches}
 */
function matchLevels(label, wanted) {
  const names = label.levels.map((text) => (text.trim() ? text : MISSING));
  const texts = names.map((name) => name.toLowerCase());
  const codesInUse = [...new Set(label.codes)];
  const exact = codesInUse.filter((code) => texts[code] === wanted);

  const contains = containsTest(wanted);
  const startsWord = startsWordTest(wanted);
  const candidates = label.isNumeric ? [] : codesInUse.filter((code) => label.levels[code] && texts[code] !== wanted);
  const anywhere = candidates.filter((code) => contains(texts[code]));
  const atWordStarts = anywhere.filter((code) => startsWord(texts[code]));
  const partial = exact.length || atWordStarts.length ? atWordStarts : anywhere;
  partial.sort((a, b) => compareNaturally(texts[a], texts[b]));

  const rowsWith = (/** @type {Set<number>} */ codes) => allRows.filter((row) => codes.has(label.codes[row]));
  const levelMatch = (/** @type {number} */ code) => valueMatch(label.name, names[code], rowsWith(new Set([code])));
  const matches = { exact: exact.map(levelMatch), partial: partial.slice(0, MAX_OF_A_KIND).map(levelMatch) };
  const found = new Set([...exact, ...partial]);
  if (found.size > 1) {
    const rows = rowsWith(found);
    const text = `Select all ${formatCount(rows.length, scene.noun)} with “${wanted}” in ${label.name}`;
    matches.partial.push({ text, rows });
  }
  return matches;
}

/**
 * The matches among the labels' levels. The query may start with a label's name.
 * @type {(wanted: string) => Matches}
 */
function matchLabels(wanted) {
  const found = searchableLabels().flatMap((label) => {
    const queries = [afterName(label.name, wanted), wanted].filter((query) => query !== null);
    return queries.map((query) => matchLevels(label, query));
  });
  return { exact: found.flatMap(({ exact }) => exact), partial: found.flatMap(({ partial }) => partial) };
}

/**
 * The matches among the measured numbers, for text such as "year 2007" or "mass missing".
 * @type {(wanted: string) => Match[]}
 */
function matchNumbers(wanted) {
  if (!columns.measured) return [];
  return allColumns.flatMap((column) => {
    const value = afterName(columns.names[column], wanted);
    if (value === null || columns.levels?.[column]) return [];
    const isWanted = (/** @type {number} */ row) =>
      value === MISSING ? Number.isNaN(measurement(row, column)) : asMeasured(row, column) === Number(value);
    const rows = allRows.filter(isWanted);
    return rows.length ? [valueMatch(columns.names[column], value, rows)] : [];
  });
}

/**
 * The match for "missing": the rows that lack any of the model's columns.
 * @type {(wanted: string) => Match[]}
 */
function matchIncomplete(wanted) {
  if (wanted !== MISSING || !columns.measured) return [];
  const rows = allRows.filter((row) => allColumns.some((column) => Number.isNaN(measurement(row, column))));
  return rows.length ? [{ text: `Select ${formatCount(rows.length, scene.noun)} with a missing value`, rows }] : [];
}

/**
 * The matches among the columns' names.
 * @type {(wanted: string) => Matches}
 */
function matchColumns(wanted) {
  const contains = containsTest(wanted);
  const matchesWhere = (/** @type {(name: string) => boolean} */ isMatch) =>
    rankedColumns
      .filter((column) => isMatch(columns.names[column].toLowerCase()))
      .slice(0, MAX_OF_A_KIND)
      .map((column) => ({ text: `Colour by ${columns.names[column]}`, column }));
  return {
    exact: matchesWhere((name) => name === wanted),
    partial: matchesWhere((name) => name !== wanted && contains(name)),
  };
}

/**
 * The match for text such as "12" or "row 12", if the rows have no names and the page has that one.
 * @type {(wanted: string) => Match[]}
 */
function matchRowNumber(wanted) {
  const number = wanted.replace(`${scene.noun} `, "");
  if (scene.named || !/^\d+$/.test(number)) return [];
  const row = scene.rows.indexOf(Number(number) - 1);
  return row < 0 ? [] : [rowMatch(row)];
}

/**
 * All the distinct matches for a query, in any case, with the exact ones first.
 * @type {(query: string) => Match[]}
 */
export function findMatches(query) {
  const wanted = query.trim().toLowerCase();
  const inLabels = matchLabels(wanted);
  const inColumns = matchColumns(wanted);
  const inNumbers = matchNumbers(wanted);
  const exact = [
    ...matchIncomplete(wanted),
    ...inLabels.exact,
    ...inColumns.exact,
    ...inNumbers,
    ...matchRowNumber(wanted),
  ];
  const partial = [...inLabels.partial, ...inColumns.partial];
  const byText = new Map([...exact, ...partial].map((match) => [match.text, match]));
  return [...byText.values()];
}
