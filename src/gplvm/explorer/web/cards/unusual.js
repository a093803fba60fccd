// The card that lists the rows which fit the map worst, and says why.

import { button, byId, element, tableHead, tableRow } from "../base/dom.js";
import { formatCount } from "../base/text.js";
import { describeRarity, describeWorstCell, flagged, nameOf, unusualRows } from "../model/rows.js";
import { scene } from "../model/scene.js";

const MAX_LISTED = 50;

/** What makes a row unusual, or that none is. */
function describeCriterion() {
  const { noun, flags } = scene;
  if (!unusualRows.length) {
    return flags ? `None is ${flags.reason}.` : `None fits the map worse than 99 in 100 ordinary ${noun}s would.`;
  }
  let criterion = `These would fit the map worse than 99 in 100 ordinary ${noun}s, had the fit not seen them.`;
  if (flags) criterion = `These are ${flags.reason}.`;
  return `${criterion} They have rings on the map. Choose one to see why.`;
}

/**
 * Fill the card, with a link that visits each row, and a button that selects them all.
 * @type {(visit: (row: number) => void, select: Select) => void}
 */
export function showUnusual(visit, select) {
  const { noun, flags } = scene;
  byId("unusual-card").hidden = !flagged;
  byId("unusual-title").append(`Which ${noun}s are unusual?`);
  byId("unusual-note").append(describeCriterion());
  if (!unusualRows.length) return;
  const lines = unusualRows.slice(0, MAX_LISTED).map((row) => {
    const link = button(nameOf(row), () => visit(row), "link");
    return tableRow(link, flags ? "" : describeRarity(row), describeWorstCell(row));
  });
  byId("unusual").append(tableHead("", flags ? "" : "How rare", "Most surprising"), element("tbody", {}, ...lines));
  const selectAll = button(`Select ${formatCount(unusualRows.length, noun)}`, (event) => select(unusualRows, event));
  byId("unusual-card").append(selectAll);
}
