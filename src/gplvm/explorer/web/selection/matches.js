// What a reader may mean by some text: a label, a row's name or number, or a column. Each is a match of its own.

import { counted, naturally } from "../base/text.js";
import { columns, ranked } from "../model/columns.js";
import { describe, numbersOf, textOf } from "../model/rows.js";
import { allRows, scene } from "../model/scene.js";
import { variables } from "../model/variables.js";

const MOST_OF_A_KIND = 6;

/** @type {(Classes & {name: string, isNumeric: boolean})[] | undefined} */
let searched;

/** The labels, and the columns that hold classes. */
function searchable() {
  const ofColumns = variables.Measured.flatMap(({ name, classes }) => (classes ? [{ name, ...classes() }] : []));
  const all = [...scene.annotations.filter(({ quiet }) => !quiet), ...ofColumns];
  searched ??= all.map((own) => ({ ...own, isNumeric: numbersOf(own) !== null }));
  return searched;
}

/** Whether a text holds the wanted one. A number must stand whole in it, so that 16 is not found in 161 or 0.16. */
function holding(/** @type {string} */ wanted) {
  if (!/^[\d.]+$/.test(wanted)) return (/** @type {string} */ text) => text.includes(wanted);
  const whole = new RegExp(`(?<![\\d.])0*${wanted.replaceAll(".", "\\.")}(?!\\.?\\d)`);
  return (/** @type {string} */ text) => whole.test(text);
}

/** @type {(label: Classes & {name: string}, code: number) => Match} */
function ofLevel(label, code) {
  const rows = allRows.filter((row) => label.codes[row] === code);
  if (rows.length === 1) return ofRow(rows[0]);
  return { text: `Select ${label.name}: ${textOf(label, rows[0])} (${counted(rows.length, scene.noun)})`, rows };
}

/** @type {(row: number) => Match} */
const ofRow = (row) => ({ text: `Go to ${describe(row).join(" · ")}`, row });

/** @type {(wanted: string) => Match[][]} those that are equal to it, and those that hold it */
function amongLabels(wanted) {
  const holds = holding(wanted);
  /** @type {Match[][]} */
  const [equal, partial] = [[], []];
  for (const label of searchable()) {
    const texts = label.levels.map((text) => text.toLowerCase());
    const codes = [...new Set(label.codes)].filter(
      (code) => texts[code] === wanted || (!label.isNumeric && holds(texts[code])),
    );
    const others = codes.filter((code) => texts[code] !== wanted).sort((a, b) => naturally(texts[a], texts[b]));
    equal.push(...codes.filter((code) => texts[code] === wanted).map((code) => ofLevel(label, code)));
    partial.push(...others.slice(0, MOST_OF_A_KIND).map((code) => ofLevel(label, code)));
    if (codes.length < 2) continue;
    const found = new Set(codes);
    const rows = allRows.filter((row) => found.has(label.codes[row]));
    partial.push({ text: `Select all ${counted(rows.length, scene.noun)} with “${wanted}” in ${label.name}`, rows });
  }
  return [equal, partial];
}

/** @type {(wanted: string) => Match[][]} likewise */
function amongColumns(wanted) {
  const holds = holding(wanted);
  const named = (/** @type {(name: string) => boolean} */ fits) =>
    ranked
      .filter((d) => fits(columns.names[d].toLowerCase()))
      .slice(0, MOST_OF_A_KIND)
      .map((column) => ({ text: `Colour by ${columns.names[column]}`, column }));
  return [named((name) => name === wanted), named((name) => name !== wanted && holds(name))];
}

/** @type {(query: string) => Match[]} the likeliest first */
export function matches(query) {
  const wanted = query.trim().toLowerCase();
  const number = wanted.replace(`${scene.noun} `, "");
  const row = /^\d+$/.test(number) && !scene.named ? scene.rows.indexOf(+number - 1) : -1;
  const [[labelled, partly], [named, partlyNamed]] = [amongLabels(wanted), amongColumns(wanted)];
  const all = [...labelled, ...named, ...(row < 0 ? [] : [ofRow(row)]), ...partly, ...partlyNamed];
  return [...new Map(all.map((match) => [match.text, match])).values()];
}
