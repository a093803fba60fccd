// The card that says what sets the selection apart.

import { bar, button, byId, element, tableHead, tableRow, track } from "../base/dom.js";
import { formatNumber, formatPercent } from "../base/text.js";
import { allColumns } from "../model/columns.js";
import { findDifferences } from "../selection/differences.js";
import { ColumnList } from "./column-list.js";

const LISTED_COLUMNS = 8; // at first
const MAX_LABELS = 3;
const MAX_IN_HEADLINE = 3;
const CLEAR_EFFECT = 0.3; // Cohen's d

const columnList = new ColumnList(LISTED_COLUMNS);

/**
 * Whether a difference is large enough to put in words.
 * @type {(difference: Difference) => boolean}
 */
const isClear = ({ effect }) => Math.abs(effect) >= CLEAR_EFFECT;

/**
 * A difference as a phrase, such as "higher mass".
 * @type {(difference: Difference) => string}
 */
function describeDifference({ name, level, effect }) {
  if (level !== undefined) return `${name} is more often ${level}`;
  return `${effect > 0 ? "higher" : "lower"} ${name}`;
}

/**
 * A line of the table, with a bar and a mean for each group. A column's name is a link to it.
 * @type {(difference: Difference, showColumn: (column: number) => void) => HTMLElement}
 */
function differenceRow({ name, column, level, selected, others, range }, showColumn) {
  const [low, high] = range;
  const shareAlong = (/** @type {number} */ value) => (value - low) / (high - low);
  const bars = track(
    bar(shareAlong(selected.low), shareAlong(selected.high), "of-selected"),
    bar(shareAlong(others.low), shareAlong(others.high), "of-others"),
  );
  const isNumeric = level === undefined;
  const format = (/** @type {number} */ mean) =>
    isNumeric ? formatNumber(mean, (high - low) / 10) : formatPercent(mean);
  const title = isNumeric ? name : `${name}: ${level}`;
  const heading = column === undefined ? title : button(title, () => showColumn(column), "link");
  return tableRow(heading, bars, format(selected.mean), format(others.mean));
}

/**
 * The head of a table of these differences.
 * @type {(listed: Difference[]) => HTMLElement}
 */
function headOf(listed) {
  const hasNumbers = listed.some(({ level }) => level === undefined);
  return tableHead("", hasNumbers ? "Where most lie" : "", "Selected", "Others");
}

/**
 * The sentence that names the clearest of the listed differences.
 * @type {(listed: Difference[], hasPicture: boolean) => string}
 */
function headline(listed, hasPicture) {
  const phrases = listed.filter(isClear).slice(0, MAX_IN_HEADLINE).map(describeDifference);
  if (phrases.length) return `Above all: ${phrases.join(", ")}.`;
  return hasPicture ? "" : "Nothing sets them clearly apart.";
}

/**
 * For every column, the mean of the selected rows minus that of the others.
 * @type {(inColumns: Difference[]) => number[]}
 */
function differencesOfMeans(inColumns) {
  const values = allColumns.map(() => 0);
  for (const { column = 0, selected, others } of inColumns) values[column] = selected.mean - others.mean;
  return values;
}

/**
 * Fill the card. A view that can draw a difference, as that of images can, does so in place of a list of columns.
 * @type {(comparison: Comparison, view: View, showColumn: (column: number) => void) => void}
 */
export function showContrast(comparison, view, showColumn) {
  const { inColumns, inLabels } = findDifferences(comparison);
  const picture = view.difference?.(differencesOfMeans(inColumns), "Selected minus others");
  const listedColumns = picture ? [] : inColumns;
  const listedLabels = inLabels.filter(isClear).slice(0, MAX_LABELS);
  byId("headline").textContent = headline([...listedColumns, ...listedLabels], Boolean(picture));

  const line = (/** @type {Difference} */ difference) => differenceRow(difference, showColumn);
  const entries = listedColumns.map((difference) => ({ column: difference.column ?? 0, line: () => line(difference) }));
  columnList.show(headOf(listedColumns), entries);
  const { controls, table, footer } = columnList;
  const scrolling = element("div", { className: "scrolls" }, table);
  const ofColumns = element("div", { hidden: !entries.length }, controls, scrolling, footer);
  const ofLabels = element(
    "table",
    { className: "bars", hidden: !listedLabels.length },
    headOf(listedLabels),
    element("tbody", {}, ...listedLabels.map(line)),
  );
  byId("differences").replaceChildren(picture ?? "", ofColumns, ofLabels);
}
