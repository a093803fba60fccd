// Everything that has a value for each row: to colour by, to draw against, and to compare selections by.
// The values are computed only when they are asked for, since a page may have thousands of columns.

import { splitRows } from "../base/numbers.js";
import { columns, isClass, normalisedMeasurement, rankedColumns } from "./columns.js";
import { decoder } from "./decoder.js";
import { labels, numericLevels } from "./rows.js";
import { allRows, inAxisUnits, means, scene, stds } from "./scene.js";

/**
 * A label as a variable, of numbers or of classes.
 * @type {(label: Annotation) => Variable}
 */
function labelVariable(label) {
  const levelValues = numericLevels(label);
  if (!levelValues) return { name: label.name, classes: () => label };
  return { name: label.name, values: () => Float64Array.from(label.codes, (code) => levelValues[code]) };
}

/**
 * Some values of a column as a variable. If the column has levels, missing values get a further, unnamed one.
 * @type {(column: number, suffix: string, values: () => Float64Array) => Variable}
 */
function columnVariable(column, suffix, values) {
  const name = columns.names[column] + suffix;
  const levels = columns.levels?.[column];
  if (!levels) return { name, column, values };
  const classes = () => ({
    levels: [...levels, ""],
    codes: Uint16Array.from(values(), (value) => (Number.isNaN(value) ? levels.length : Math.round(value))),
    ordered: true,
    graded: !isClass(column),
  });
  return { name, column, classes };
}

/**
 * A column's measurements as a variable.
 * @type {(column: number) => Variable}
 */
function measuredVariable(column) {
  return columnVariable(column, "", () => Float64Array.from(allRows, (row) => normalisedMeasurement(row, column)));
}

/**
 * A column's fitted values as a variable.
 * @type {(column: number) => Variable}
 */
function fittedVariable(column) {
  return { ...columnVariable(column, " (fitted)", () => decoder.fittedValues(column)), isFitted: true };
}

/**
 * A latent dimension as a variable, in the units of its axis.
 * @type {(dimension: Dimension, dim: number) => Variable}
 */
function latentVariable({ column }, dim) {
  return { name: column, values: () => means[dim].map((value) => inAxisUnits(dim, value)) };
}

/**
 * The rows' scores, how the picture distorts their neighbourhoods, and the standard deviations of their coordinates.
 * @type {() => Variable[]}
 */
function diagnosticVariables() {
  const { judged, distortion, picture, axes } = scene;
  /** @type {Variable[]} */
  const found = [];
  if (judged) found.push({ name: "score (low is unusual)", values: () => judged.score });
  if (distortion) {
    found.push({ name: "torn (share of neighbours drawn far off)", values: () => distortion.torn });
    found.push({ name: "crowded (share of false neighbours)", values: () => distortion.crowded });
  }
  if (picture) {
    const pictureStds = splitRows(picture.std, 2);
    found.push(...picture.columns.map((column, side) => ({ name: `${column}_std`, values: () => pictureStds[side] })));
  }
  return [...found, ...axes.map(({ column }, dim) => ({ name: `${column}_std`, values: () => stds[dim] }))];
}

const columnsInOrder = rankedColumns.toSorted((a, b) => a - b);

/** @type {Record<string, Variable[]>} under their headings in the menus */
export const variables = {
  Labels: labels.map(labelVariable),
  Measured: columns.measured ? columnsInOrder.map(measuredVariable) : [],
  "As the model fits it": columnsInOrder.map(fittedVariable),
  "Latent dimensions": scene.axes.map(latentVariable),
  "How far to trust it": diagnosticVariables(),
};
