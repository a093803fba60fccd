// Everything that has a value for each row: to colour by, to draw against, and to compare selections by.

import { columns, comparable, isClass, ranked } from "./columns.js";
import { decoder } from "./decoder.js";
import { labels, numbersOf } from "./rows.js";
import { allRows, scene, stds } from "./scene.js";

/** @type {(label: Classes & {name: string}) => Variable} */
function ofLabel(label) {
  const numbers = numbersOf(label);
  if (!numbers) return { name: label.name, classes: () => label };
  return { name: label.name, values: () => Float64Array.from(label.codes, (code) => numbers[code]) };
}

/** @type {(column: number, suffix: string, values: () => Float64Array) => Variable} */
function ofColumn(column, suffix, values) {
  const [name, levels] = [columns.names[column] + suffix, columns.levels?.[column]];
  if (!levels) return { name, column, values };
  const codes = () => Uint16Array.from(values(), (value) => (Number.isNaN(value) ? levels.length : Math.round(value)));
  const classes = () => ({ levels: [...levels, ""], codes: codes(), ordered: true, graded: !isClass(column) });
  return { name, column, classes };
}

const inOrder = ranked.toSorted((a, b) => a - b);
const measuredIn = (/** @type {number} */ d) => Float64Array.from(allRows, (row) => comparable(row, d));
const { judged } = scene;

/** @type {Record<string, Variable[]>} under their headings */
export const variables = {
  Labels: labels.map(ofLabel),
  Measured: columns.measured ? inOrder.map((d) => ofColumn(d, "", () => measuredIn(d))) : [],
  "As the model fits it": inOrder.map((d) => ofColumn(d, " (fitted)", () => decoder.fitted(d))),
  "How far to trust it": [
    ...(judged ? [{ name: "score (low is unusual)", values: () => judged.score }] : []),
    ...scene.axes.map(({ column }, q) => ({ name: `${column}_std`, values: () => stds[q] })),
  ],
};
