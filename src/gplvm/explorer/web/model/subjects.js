// Subjects, whose rows share one point on the map.

import { sum } from "../base/numbers.js";
import { textOf } from "./rows.js";
import { allRows, scene } from "./scene.js";

const { courses, pointOfRow } = scene;

/** The first row at each point of the map. Drawing only these keeps what is translucent from piling up. */
export const distinctRows = pointOfRow ? firstRowsAt(pointOfRow) : allRows;

/** What a point of the map is called. */
export const pointNoun = pointOfRow ? "subject" : scene.noun;

/** The subjects' labels, if the page may show those. */
const subjectLabels = scene.annotations.find(({ name }) => name === courses?.group);

/** From a row to its subject's label, or undefined if the page has none. */
export const subjectLabelOf = subjectLabels && ((/** @type {number} */ row) => textOf(subjectLabels, row));

/** @type {Map<number, number[]>} the rows of each subject, in order of time */
export const rowsOfSubject = new Map();
if (courses) {
  for (const row of allRows.toSorted((a, b) => courses.rowTimes[a] - courses.rowTimes[b] || 0)) {
    const subject = courses.subjectOfRow[row];
    if (!rowsOfSubject.has(subject)) rowsOfSubject.set(subject, []);
    rowsOfSubject.get(subject)?.push(row);
  }
}

/**
 * The first row that has each point.
 * @type {(points: Int32Array) => number[]}
 */
function firstRowsAt(points) {
  const firstRows = new Map(allRows.toReversed().map((row) => [points[row], row]));
  return [...firstRows.values()].reverse();
}

/**
 * Whether there are some rows, and they are all of one subject.
 * @type {(rows: number[]) => boolean}
 */
export function areOfOneSubject(rows) {
  if (!pointOfRow) return false;
  return new Set(rows.map((row) => pointOfRow[row])).size === 1;
}

/**
 * A mask of rows, widened to every row that shares a point with one of them.
 * @type {(mask: Uint8Array) => Uint8Array}
 */
export function withWholeSubjects(mask) {
  if (!pointOfRow) return mask;
  const points = new Set(pointOfRow.filter((_, row) => mask[row]));
  return mask.map((_, row) => Number(points.has(pointOfRow[row])));
}

/**
 * For each row, the mean of its subject's values, since only one of those rows can be seen on the map.
 * @type {(values: Numbers) => Numbers}
 */
export function subjectMeans(values) {
  const means = Float64Array.from(values);
  for (const rows of rowsOfSubject.values()) {
    const known = rows.map((row) => values[row]).filter(Number.isFinite);
    const mean = sum(known) / known.length;
    for (const row of rows) means[row] = mean;
  }
  return means;
}
