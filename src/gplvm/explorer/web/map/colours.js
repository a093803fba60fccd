// A colour for each row, as groups of rows, and the key to them.

import { ACCENT, byId, element } from "../base/dom.js";
import { extent, through, upTo } from "../base/numbers.js";
import { counted, naturally, rounded } from "../base/text.js";
import { allRows, scene } from "../model/scene.js";

// biome-ignore format: matplotlib's, as in the plots
const PALETTE = [
  "#1f77b4", "#ff7f0e", "#2ca02c", "#d62728", "#9467bd", "#8c564b", "#e377c2", "#4d4d4d", "#bcbd22", "#17becf",
  "#aec7e8", "#ffbb78", "#98df8a", "#ff9896", "#c5b0d5", "#c49c94", "#f7b6d2", "#393b79", "#dbdb8d", "#9edae5",
];
// biome-ignore format: red, green and blue at six stops
const VIRIDIS = [[68, 65, 42, 34, 122, 240], [1, 68, 120, 168, 209, 222], [84, 135, 142, 132, 81, 30]];
const BLANK = "#999999";
const SHADES = 24;

/** @type {(share: number) => string} */
const shade = (share) => `rgb(${VIRIDIS.map((stops) => Math.round(through(upTo(6), stops, 5 * share)))})`;

/** @type {(values: Numbers) => Colouring} */
function byValue(values) {
  const [low, high] = extent(values);
  const span = high - low || 1;
  /** @type {Group[]} */
  const [missing, ...groups] = [
    { name: "missing", colour: BLANK, rows: [] },
    ...upTo(SHADES).map((i) => ({ colour: shade(i / (SHADES - 1)), rows: [] })),
  ];
  for (const row of allRows)
    (groups[Math.round(((values[row] - low) / span) * (SHADES - 1))] ?? missing).rows.push(row);
  const scale = colourScale(
    rounded(low, span / 10),
    groups.map(({ colour }) => colour),
    rounded(high, span / 10),
  );
  return { groups: [missing, ...groups], entries: [missing], scale };
}

/** @type {(classes: Classes) => Colouring} */
function byClass({ levels, codes, ordered, graded, colours }) {
  /** @type {number[][]} */
  const members = levels.map(() => []);
  for (const row of allRows) members[codes[row]].push(row);
  const present = upTo(levels.length).filter((code) => levels[code].trim());
  const named = present.sort((a, b) => members[b].length - members[a].length).slice(0, graded ? 50 : PALETTE.length);
  named.sort((a, b) => (ordered ? a - b : naturally(levels[a], levels[b])));
  const colourOf = (/** @type {number} */ i) => (graded ? shade(i / Math.max(named.length - 1, 1)) : PALETTE[i]);
  const groups = named.map((code, i) => ({
    name: levels[code],
    colour: colours?.[code] ?? colourOf(i),
    rows: members[code],
  }));
  const kept = new Set(named);
  const left = allRows.filter((row) => !kept.has(codes[row]));
  const rest = [
    { name: "other", colour: BLANK, rows: left.filter((row) => levels[codes[row]].trim()) },
    { name: "missing", colour: "#cccccc", rows: left.filter((row) => !levels[codes[row]].trim()) },
  ];
  // The largest groups are drawn first, so that they hide no small one.
  return {
    groups: [...rest, ...groups.toSorted((a, b) => b.rows.length - a.rows.length)],
    entries: [...groups, ...rest],
  };
}

/** @type {(variable: Variable) => Colouring} */
export function colouring({ values, classes }) {
  if (values) return byValue(values());
  return classes ? byClass(classes()) : { groups: [{ colour: ACCENT, rows: allRows }], entries: [] };
}

/** @type {(low: string, colours: string[], high: string) => HTMLElement} */
export function colourScale(low, colours, high) {
  const strip = element("i", { style: `background: linear-gradient(90deg, ${colours})` });
  return element("div", { className: "scale" }, element("span", {}, low), strip, element("span", {}, high));
}

/** @type {(colouring: Colouring, select: Select) => void} */
export function showKey({ entries, scale }, select) {
  const entry = (/** @type {Group} */ { name = "", colour, rows }) =>
    element(
      "button",
      { title: `Select ${name}: ${counted(rows.length, scene.noun)}`, onclick: (event) => select(rows, event) },
      element("i", { style: `background: ${colour}` }),
      element("span", {}, name),
    );
  byId("key").replaceChildren(...(scale ? [scale] : []), ...entries.filter(({ rows }) => rows.length).map(entry));
}
