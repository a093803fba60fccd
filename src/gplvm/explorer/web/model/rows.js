// The rows: their names, their labels, and which of them are unusual.

import { rounded } from "../base/text.js";
import { columns, measured, written } from "./columns.js";
import { allRows, scene } from "./scene.js";

const GAP = /^\s*(|na|n\/a|#n\/a|nan|<na>|null|none)\s*$/i;
const MOST_CLASSES = 12;

/** @type {(annotation: Classes, row: number) => string} */
export const textOf = ({ levels, codes }, row) => levels[codes[row]];

/** @type {(row: number) => string} */
export const nameOf = (row) =>
  scene.named ? textOf(scene.annotations[0], row) : `${scene.noun} ${scene.rows[row] + 1}`;

/** What is known about each row, apart from its name and what is only there to be exported. */
export const labels = scene.annotations.filter(({ quiet }, i) => !quiet && !(scene.named && i === 0));

/**
 * The value of each level, if they are measurements and not classes.
 * @type {(annotation: Classes) => number[] | null}
 */
export function numbersOf({ levels, categorical }) {
  const numbers = levels.map((text) => (GAP.test(text) ? NaN : +text));
  const numeric = levels.every((text, i) => Number.isFinite(numbers[i]) || GAP.test(text));
  return numeric && !categorical && levels.length > MOST_CLASSES + 1 ? numbers : null;
}

/**
 * A row's name, and then its labels.
 * @type {(row: number) => string[]}
 */
export function describe(row) {
  const brief = (/** @type {string} */ text) =>
    /^-?\d+\.\d{5,}$/.test(text) ? rounded(+text, Math.min(Math.abs(+text) / 100, 1)) : text;
  const known = labels.filter((label) => textOf(label, row));
  return [nameOf(row), ...known.map((label) => `${label.name}: ${brief(textOf(label, row))}`)];
}

const { judged } = scene;

/** The rows that are flagged, with the most unusual first. */
export const unusual = judged
  ? allRows.filter((row) => judged.foreign[row]).sort((a, b) => judged.score[a] - judged.score[b])
  : [];

/** @type {(row: number) => string} how many ordinary rows fit as badly */
export function rarity(row) {
  const odds = 1 / (judged?.p_value[row] ?? 1);
  return odds > 1e4 ? "under 1 in 10,000" : `1 in ${(+odds.toPrecision(2)).toLocaleString("en")}`;
}

/** @type {(row: number) => string} its most surprising value */
export function oddest(row) {
  const d = judged?.worst[row] ?? -1;
  if (d < 0) return "";
  const value = measured(row, d);
  return Number.isNaN(value) ? columns.names[d] : `${columns.names[d]} = ${written(d, value)}`;
}
