// What is known about the row under the pointer.

import { byId, element } from "../base/dom.js";
import { withError } from "../base/text.js";
import { allColumns, columns, isClass, measured, written } from "../model/columns.js";
import { describe } from "../model/rows.js";
import { means, reading, scene, stds } from "../model/scene.js";

const MOST_LINES = 8;

/** @type {(dim: number, row: number) => string} */
function coordinate(dim, row) {
  const [mean, std] = [means[dim][row], stds[dim][row]];
  const half = Math.abs(reading(dim, mean + std) - reading(dim, mean - std)) / 2;
  return `${scene.axes[dim].name}: ${withError(reading(dim, mean), half)}`;
}

/** @type {(row: number | null, pixels?: number[], dims?: number[]) => void} */
export function showTip(row, [x, y] = [0, 0], dims = []) {
  const tip = byId("tip");
  tip.hidden = row === null;
  if (row === null) return;
  const known = allColumns.filter((d) => isClass(d) && !Number.isNaN(measured(row, d)));
  const classes = known.map((d) => `${columns.names[d]}: ${written(d, measured(row, d))}`);
  const lines = [...[...describe(row), ...classes].slice(0, MOST_LINES), ...dims.map((dim) => coordinate(dim, row))];
  tip.replaceChildren(...lines.map((line) => element("div", {}, line)));
  /** @type {(at: number, room: number, size: number) => string} */
  const beside = (at, room, size) => `${at < room / 2 ? at + 14 : Math.max(at - 14 - size, 0)}px`;
  tip.style.left = beside(x, byId("stage").clientWidth, tip.offsetWidth);
  tip.style.top = beside(y, byId("stage").clientHeight, tip.offsetHeight);
}
