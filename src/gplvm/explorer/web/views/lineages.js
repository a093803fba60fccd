// A gene along each of several lineages: its fitted trends if the page has those, or else what the map decodes along
// the tree.

import { indices, splitRows } from "../base/numbers.js";
import { colourBy } from "../map/colours.js";
import { decoder } from "../model/decoder.js";
import { labels } from "../model/rows.js";
import { fromAxisUnits, inAxisUnits, nDims, scene } from "../model/scene.js";

const Z_95 = 1.96; // as in the plots of trends

const tree = nDims > 1 ? (scene.lineages ?? []) : [];

/**
 * The points of a lineage that are later than all before them. The tree is smoothed, so it may turn back a little.
 * @type {(points: number[][]) => number[][]}
 */
function forwardInTime(points) {
  let latest = -Infinity;
  return points.filter(([latentTime]) => {
    const time = inAxisUnits(0, latentTime);
    const isLater = time > latest;
    latest = Math.max(latest, time);
    return isLater;
  });
}

/**
 * What the map expects of a gene along each lineage of the tree, within one standard deviation.
 * @type {(gene: number) => LineageCourse[]}
 */
function decodedCourses(gene) {
  return tree.map(({ name, points }) => {
    const forward = forwardInTime(points);
    const predictions = forward.map((point) => decoder.column(point, gene));
    return {
      name,
      times: forward.map(([time]) => time),
      expression: predictions.map(({ mean }) => mean),
      halfWidths: predictions.map(({ std }) => std),
    };
  });
}

/**
 * The trends of the gene at a position among those that have them, with their 95% bands.
 * @type {(trends: GeneTrends, position: number) => LineageCourse[]}
 */
function fittedCourses({ lineages, times, mean, std }, position) {
  const nSteps = times.length / lineages.length;
  return splitRows(times, lineages.length).map((ofLineage, lineage) => {
    const start = (position * lineages.length + lineage) * nSteps;
    const steps = indices(nSteps).map((step) => start + step);
    return {
      name: lineages[lineage],
      times: Array.from(ofLineage, (time) => fromAxisUnits(0, time)),
      expression: steps.map((i) => mean[i]),
      halfWidths: steps.map((i) => Z_95 * std[i]),
    };
  });
}

/**
 * A gene's courses, which are none unless the cells branch. They come with the cells coloured by their lineages, and
 * with the `trends` if they are from those.
 * @type {(gene: number, trends?: GeneTrends | null) => {courses: LineageCourse[], groups: Group[], trends?: GeneTrends}}
 */
export function alongLineages(gene, trends) {
  const position = trends?.columns.indexOf(gene) ?? -1;
  if (trends && position >= 0)
    return { courses: fittedCourses(trends, position), groups: groupsOf(trends.label), trends };
  if (tree.length < 2) return { courses: [], groups: [] };
  return { courses: decodedCourses(gene), groups: groupsOf(scene.lineageLabel) };
}

/**
 * The rows by their class in the label of this name. Its numbers, if it has any, are classes too.
 * @type {(name?: string) => Group[]}
 */
function groupsOf(name) {
  const label = labels.find((candidate) => candidate.name === name);
  return label ? colourBy({ name: label.name, classes: () => label }).groups : [];
}
