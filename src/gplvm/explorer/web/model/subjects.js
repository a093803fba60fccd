// Subjects, whose rows share one point on the map.

import { sum } from "../base/numbers.js";
import { allRows, scene } from "./scene.js";

const { courses } = scene;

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
