// The card that says how many dimensions matter, and what changes along each.

import { bar, byId, element, tableHead, tableRow, track } from "../base/dom.js";
import { clamp } from "../base/numbers.js";
import { scene } from "../model/scene.js";

const MIN_LISTED = 4; // dimensions, after which they are listed only if they matter
const FIRST_VIEW_CELL = 4; // of a line
const MAX_LISTED = 8; // at first, even so

/**
 * What changes along a dimension: pictures of its two ends if the view can draw them, or else words.
 * @type {(dimension: Dimension, view: View) => Node | string}
 */
function describeDimension({ meaning = "", ends }, view) {
  if (!view.picture || !ends) return meaning;
  const [low, high] = ends;
  return element("div", { className: "ends" }, view.picture(low), "to", view.picture(high));
}

/** Fill the card, with a bar for each dimension's share of the variation. */
export function showDimensions(/** @type {View} */ view) {
  const { axes, dimensions, shares = [], sharing } = scene;
  byId("dimensions-card").hidden = !dimensions;
  if (!dimensions) return;
  const { verdict, needed, added } = dimensions;
  byId("needed").append(verdict);

  /** @type {HTMLTableRowElement[]} */
  const lines = [];
  for (const [dim, axis] of axes.entries()) {
    const { gain, text, total } = added[dim];
    const bars = track(bar(0, gain));
    const sharesOfViews = shares.map(({ texts }) => texts[dim]);
    const line = tableRow(axis.name, bars, text, total, ...sharesOfViews, describeDimension(axis, view));
    for (const [i, { view: name }] of shares.entries()) line.cells[FIRST_VIEW_CELL + i].dataset.view = name;
    if (sharing) line.lastElementChild?.prepend(element("strong", {}, sharing[dim]), " ");
    line.classList.toggle("minor", dim >= needed);
    line.hidden = dim >= clamp(needed, MIN_LISTED, MAX_LISTED);
    lines.push(line);
  }
  const viewHeadings = shares.map((share) => `Of ${share.view}`);
  byId("dimensions").append(
    tableHead("", "Variation reproduced", "Share", "Together", ...viewHeadings, "Along it"),
    element("tbody", {}, ...lines),
  );

  const showAll = byId("all-dimensions");
  showAll.hidden = !lines.some(({ hidden }) => hidden);
  showAll.onclick = () => {
    for (const line of lines) line.hidden = false;
    showAll.hidden = true;
  };
}
