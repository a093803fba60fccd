// A colour for each row, as groups of rows that are drawn together, and the key to them.

import { ACCENT, byId, element } from "../base/dom.js";
import { extent, indices, interpolate } from "../base/numbers.js";
import { compareNaturally, formatCount, formatNumber } from "../base/text.js";
import { allRows, scene } from "../model/scene.js";
import { subjectMeans } from "../model/subjects.js";

// biome-ignore format: matplotlib's, as in the plots
const PALETTE = [
  "#1f77b4", "#ff7f0e", "#2ca02c", "#d62728", "#9467bd", "#8c564b", "#e377c2", "#4d4d4d", "#bcbd22", "#17becf",
  "#aec7e8", "#ffbb78", "#98df8a", "#ff9896", "#c5b0d5", "#c49c94", "#f7b6d2", "#393b79", "#dbdb8d", "#9edae5",
];
// biome-ignore format: red, green and blue at six stops
const VIRIDIS = [[68, 65, 42, 34, 122, 240], [1, 68, 120, 168, 209, 222], [84, 135, 142, 132, 81, 30]];
const GREY = "#999999";
const LIGHT_GREY = "#cccccc";
const N_SHADES = 24; // into which numbers are binned
const MAX_GRADES = 50; // ordered levels that get a shade each

/**
 * The colour at a share of the way along the viridis scale.
 * @type {(share: number) => string}
 */
function viridis(share) {
  const channels = VIRIDIS.map((stops) => interpolate(indices(stops.length), stops, (stops.length - 1) * share));
  return `rgb(${channels.map(Math.round)})`;
}

/**
 * Colour numbers by equal bins from the least to the greatest.
 * @type {(values: Numbers) => Colouring}
 */
function colourByValue(values) {
  const [low, high] = extent(values);
  const span = high - low || 1;
  const colours = indices(N_SHADES).map((bin) => viridis(bin / (N_SHADES - 1)));
  /** @type {Group[]} */
  const bins = colours.map((colour) => ({ colour, rows: [] }));
  /** @type {Group} */
  const missing = { name: "missing", colour: GREY, rows: [] };
  for (const row of allRows) {
    const bin = Math.round(((values[row] - low) / span) * (N_SHADES - 1));
    const group = bins[bin] ?? missing;
    group.rows.push(row);
  }
  const scale = colourScale(formatNumber(low, span / 10), colours, formatNumber(high, span / 10));
  return { groups: [missing, ...bins], entries: [missing], scale };
}

/**
 * Give the commonest classes a colour each, and the rest grey.
 * @type {(classes: Classes) => Colouring}
 */
function colourByClass({ levels, codes, ordered, graded, colours }) {
  /** @type {number[][]} */
  const members = levels.map(() => []);
  for (const row of allRows) members[codes[row]].push(row);
  const hasName = (/** @type {number} */ code) => levels[code].trim() !== "";

  const commonestFirst = indices(levels.length)
    .filter(hasName)
    .sort((a, b) => members[b].length - members[a].length);
  const coloured = commonestFirst.slice(0, graded ? MAX_GRADES : PALETTE.length);
  coloured.sort((a, b) => (ordered ? a - b : compareNaturally(levels[a], levels[b])));
  const groups = coloured.map((code, rank) => {
    const defaultColour = graded ? viridis(rank / Math.max(coloured.length - 1, 1)) : PALETTE[rank];
    return { name: levels[code], colour: colours?.[code] ?? defaultColour, rows: members[code] };
  });

  const colouredCodes = new Set(coloured);
  const greyRows = allRows.filter((row) => !colouredCodes.has(codes[row]));
  const greyGroups = [
    { name: "other", colour: GREY, rows: greyRows.filter((row) => hasName(codes[row])) },
    { name: "missing", colour: LIGHT_GREY, rows: greyRows.filter((row) => !hasName(codes[row])) },
  ];
  // The largest groups are drawn first, so that they hide no small one.
  const largestFirst = groups.toSorted((a, b) => b.rows.length - a.rows.length);
  return { groups: [...greyGroups, ...largestFirst], entries: [...groups, ...greyGroups] };
}

/**
 * Colour the rows by a variable's numbers or classes, or all alike if it has neither. A subject gets its mean.
 * @type {(variable: Variable) => Colouring}
 */
export function colourBy({ values, classes }) {
  if (values) return colourByValue(subjectMeans(values()));
  if (classes) return colourByClass(classes());
  return { groups: [{ colour: ACCENT, rows: allRows }], entries: [] };
}

/**
 * A strip of colours between two labels.
 * @type {(low: string, colours: string[], high: string) => HTMLElement}
 */
export function colourScale(low, colours, high) {
  const strip = element("i", { style: `background: linear-gradient(90deg, ${colours})` });
  return element("div", { className: "scale" }, element("span", {}, low), strip, element("span", {}, high));
}

/**
 * A button in the key, which selects its group's rows.
 * @type {(group: Group, select: Select) => HTMLElement}
 */
function keyEntry({ name = "", colour, rows }, select) {
  const title = `Select ${name}: ${formatCount(rows.length, scene.noun)}`;
  const swatch = element("i", { style: `background: ${colour}` });
  return element("button", { title, onclick: (event) => select(rows, event) }, swatch, element("span", {}, name));
}

/**
 * Show the key to a colouring, below the map.
 * @type {(colouring: Colouring, select: Select) => void}
 */
export function showKey({ entries, scale }, select) {
  const buttons = entries.filter(({ rows }) => rows.length > 0).map((group) => keyEntry(group, select));
  byId("key").replaceChildren(...buttons);
  if (scale) byId("key").prepend(scale);
}
