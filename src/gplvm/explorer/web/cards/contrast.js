// The card that says what sets the selection apart.

import { bar, button, byId, element, tableHead, tableRow, track } from "../base/dom.js";
import { percent, rounded } from "../base/text.js";
import { allColumns } from "../model/columns.js";
import { differences } from "../selection/contrast.js";

const MOST_COLUMNS = 8;
const MOST_LABELS = 3;
const CLEAR = 0.3; // standard deviations

/** @type {(difference: Difference) => string} */
const inWords = ({ name, level, effect }) =>
  level === undefined ? `${effect > 0 ? "higher" : "lower"} ${name}` : `${name} is more often ${level}`;

/** @type {(difference: Difference, show: (column: number) => void) => HTMLElement} */
function line({ name, column, level, spreads, range: [low, high] }, show) {
  const along = (/** @type {number} */ value) => (value - low) / (high - low);
  const bars = spreads.map((own, side) => bar(along(own.low), along(own.high), side ? "theirs" : "ours"));
  const means = spreads.map(({ mean }) => (level === undefined ? rounded(mean, (high - low) / 10) : percent(mean)));
  const title = level === undefined ? name : `${name}: ${level}`;
  return tableRow(column === undefined ? title : button(title, () => show(column), "link"), track(...bars), ...means);
}

/** @type {(sides: number[][], view: View, show: (column: number) => void) => void} */
export function showContrast(sides, view, show) {
  const [inColumns, inLabels] = sides.every((rows) => rows.length) ? differences(sides) : [[], []];
  const isClear = (/** @type {Difference} */ { effect }) => Math.abs(effect) >= CLEAR;
  const listed = [
    ...(view.difference ? [] : inColumns.slice(0, MOST_COLUMNS)),
    ...inLabels.filter(isClear).slice(0, MOST_LABELS),
  ];
  const headline = listed.filter(isClear).slice(0, 3).map(inWords).join(", ");
  byId("headline").textContent = headline
    ? `Above all: ${headline}.`
    : view.difference
      ? ""
      : "Nothing sets them clearly apart.";

  const gaps = allColumns.map(() => 0);
  for (const { column = 0, spreads } of inColumns) gaps[column] = spreads[0].mean - spreads[1].mean;
  const table = element(
    "table",
    { className: "bars", hidden: !listed.length },
    tableHead("", listed.some(({ level }) => level === undefined) ? "Where most lie" : "", "Selected", "Others"),
    element("tbody", {}, ...listed.map((difference) => line(difference, show))),
  );
  byId("differences").replaceChildren(view.difference?.(gaps, "Selected minus others") ?? "", table);
}
