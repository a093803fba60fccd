// What is known about the row under the pointer.

import { byId, element } from "../base/dom.js";
import { allColumns, columns, formatValue, isClass, measurement } from "../model/columns.js";
import { describeRow } from "../model/rows.js";

const MAX_LABELS = 12;
const POINTER_CLEARANCE = 14; // pixels

/**
 * A line for each column of classes in which a row has a value.
 * @type {(row: number) => string[]}
 */
function describeClasses(row) {
  const known = allColumns.filter((column) => isClass(column) && !Number.isNaN(measurement(row, column)));
  return known.map((column) => `${columns.names[column]}: ${formatValue(column, measurement(row, column))}`);
}

/**
 * Along one axis, where a box of this size starts if it lies beside the pointer, on the side with more room.
 * @type {(pointer: number, room: number, size: number) => number}
 */
function besidePointer(pointer, room, size) {
  if (pointer < room / 2) return pointer + POINTER_CLEARANCE;
  return Math.max(pointer - POINTER_CLEARANCE - size, 0);
}

/**
 * Show a row's name, its labels and its `coordinates`, beside some pixels.
 * @type {(row: number, pixels: number[], coordinates: string[]) => void}
 */
export function showTooltip(row, [x, y], coordinates) {
  const labels = [...describeRow(row), ...describeClasses(row)].slice(0, MAX_LABELS);
  const tip = byId("tip");
  tip.hidden = false;
  tip.replaceChildren(...[...labels, ...coordinates].map((line) => element("div", {}, line)));
  const stage = byId("stage");
  tip.style.left = `${besidePointer(x, stage.clientWidth, tip.offsetWidth)}px`;
  tip.style.top = `${besidePointer(y, stage.clientHeight, tip.offsetHeight)}px`;
}

/** Hide the tooltip. */
export function hideTooltip() {
  byId("tip").hidden = true;
}
