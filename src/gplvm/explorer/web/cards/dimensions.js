// The card that says how many dimensions matter, and what changes along each.

import { bar, byId, element, tableHead, tableRow, track } from "../base/dom.js";
import { scene } from "../model/scene.js";

const AT_LEAST = 4; // dimensions are listed, and the rest only if they matter

export function showDimensions(/** @type {View} */ view) {
  const { axes, dimensions, shares = [] } = scene;
  byId("dimensions-card").hidden = !dimensions;
  if (!dimensions) return;
  const { verdict, needed, added } = dimensions;
  byId("needed").append(verdict);

  let before = 0;
  const lines = axes.map(({ name, meaning = "", ends }, dim) => {
    const { gain, text, total } = added[dim];
    const pictures = view.picture && ends?.map((values) => view.picture?.(values) ?? "");
    const along = pictures ? element("div", { className: "ends" }, pictures[0], "to", pictures[1]) : meaning;
    const bars = track(bar(0, before, "before"), bar(before, before + gain));
    const line = tableRow(name, bars, text, total, ...shares.map(({ texts }) => texts[dim]), along);
    line.classList.toggle("minor", dim >= needed);
    line.hidden = dim >= Math.max(needed, AT_LEAST);
    before += gain;
    return line;
  });
  byId("dimensions").append(
    tableHead("", "Variation reproduced", "Adds", "So far", ...shares.map(({ view }) => `Of ${view}`), "Along it"),
    element("tbody", {}, ...lines),
  );
  byId("all-dimensions").hidden = !lines.some(({ hidden }) => hidden);
  byId("all-dimensions").onclick = () => {
    for (const line of lines) line.hidden = false;
    byId("all-dimensions").hidden = true;
  };
}
