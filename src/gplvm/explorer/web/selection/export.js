// Selected rows as a CSV file.

import { download } from "../base/dom.js";
import { allColumns, columns, limit, measured } from "../model/columns.js";
import { textOf } from "../model/rows.js";
import { means, scene, stds } from "../model/scene.js";

/** @typedef {[string, (row: number) => unknown]} Field */

/** @type {(...parts: Field) => Field} */
const field = (name, read) => [name, read];

/** Text that a spreadsheet would run as a formula gets an apostrophe in front. */
function cell(/** @type {unknown} */ value) {
  const plain = String(value);
  const text = /^[=+\-@\t\r]/.test(plain) && !Number.isFinite(Number.parseFloat(plain) + +plain) ? `'${plain}` : plain;
  return /[",\r\n]/.test(text) ? `"${text.replaceAll('"', '""')}"` : text;
}

/** @type {(d: number) => Field} */
function measurement(d) {
  const digits = columns.base ? 7 : 17;
  const text = (/** @type {number} */ value) => columns.levels?.[d]?.[value] ?? +value.toPrecision(digits);
  return [columns.names[d], (row) => (Number.isNaN(measured(row, d)) ? "" : limit(row, d) + text(measured(row, d)))];
}

/** @type {(judged: Judged) => Field[]} */
const verdicts = ({ score, p_value, foreign, worst }) => [
  ["score", (row) => +score[row].toPrecision(7)],
  ["p_value", (row) => +p_value[row].toPrecision(7)],
  ["foreign", (row) => (foreign[row] ? "True" : "False")],
  ["worst_column", (row) => columns.names[worst[row]] ?? ""],
];

/** @type {(rows: number[], kept: Map<string, Uint8Array>) => void} */
export function exportRows(rows, kept) {
  const numbers = new Set([...(scene.named ? [] : [`${scene.noun}_number`]), "row_number"]);
  const fields = [
    ...scene.axes.map(({ column }, q) => field(column, (row) => means[q][row])),
    ...scene.axes.map(({ column }, q) => field(`${column}_std`, (row) => +stds[q][row].toPrecision(7))),
    ...[...numbers].map((name) => field(name, (row) => scene.rows[row] + 1)),
    ...scene.annotations.map((annotation) => field(annotation.name, (row) => textOf(annotation, row))),
    ...(columns.measured ? allColumns.map(measurement) : []),
    ...(scene.judged ? verdicts(scene.judged) : []),
    ...[...kept].map(([name, mask]) => field(name, (row) => (mask[row] ? "True" : "False"))),
  ];
  const names = new Set();
  for (let [name] of fields) {
    while (names.has(name)) name += "_2";
    names.add(name);
  }
  const lines = [[...names], ...rows.map((row) => fields.map(([, read]) => read(row)))];
  download(
    "selection.csv",
    lines.map((line) => line.map(cell).join(",")),
    "text/csv",
  );
}
