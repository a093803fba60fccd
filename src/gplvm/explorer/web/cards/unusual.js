// The card that lists the rows which fit the map worst, and says why.

import { button, byId, element, tableHead, tableRow } from "../base/dom.js";
import { counted } from "../base/text.js";
import { nameOf, oddest, rarity, unusual } from "../model/rows.js";
import { scene } from "../model/scene.js";

const MOST_LISTED = 50;

/** @type {(visit: (row: number) => void, select: Select) => void} */
export function showUnusual(visit, select) {
  const { noun, judged } = scene;
  byId("unusual-card").hidden = !judged;
  byId("unusual-title").append(`Which ${noun}s are unusual?`);
  byId("unusual-note").append(
    unusual.length
      ? `These would fit the map worse than 99 in 100 ordinary ${noun}s, had the fit not seen them. They have rings on the map. Choose one to see why.`
      : `None fits the map worse than 99 in 100 ordinary ${noun}s would.`,
  );
  if (!unusual.length) return;
  const line = (/** @type {number} */ row) =>
    tableRow(
      button(nameOf(row), () => visit(row), "link"),
      rarity(row),
      oddest(row),
    );
  byId("unusual").append(
    tableHead("", "How rare", "Most surprising"),
    element("tbody", {}, ...unusual.slice(0, MOST_LISTED).map(line)),
  );
  byId("unusual-card").append(button(`Select ${counted(unusual.length, noun)}`, (event) => select(unusual, event)));
}
