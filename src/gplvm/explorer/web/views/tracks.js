// A table of columns: what the model expects of each, and at a known row what was measured and how far that is off.

import { button, element, tableHead, tableRow, track } from "../base/dom.js";
import { clamp } from "../base/numbers.js";
import { percent, signed, withError } from "../base/text.js";
import { columns, isClass, limit, measured, written } from "../model/columns.js";

const NOTABLE = 2; // standard deviations
const GRAVE = 3;

/**
 * How many standard deviations a measurement lies from what is expected.
 * @type {(decoded: Decoded, row: number | null, d: number) => number}
 */
export function missOf({ mean, std, miss }, row, d) {
  const value = measured(row, d);
  if (Number.isNaN(value) || !(std[d] > 0) || limit(row, d)) return NaN;
  return miss ? miss(d, value) : (value - mean[d]) / std[d];
}

class Track {
  marks = ["band", "dot", "seen"].map((className) => element("i", { className }));

  constructor(/** @type {number} */ d, /** @type {((d: number) => void) | undefined} */ choose) {
    const name = columns.names[d];
    this.d = d;
    this.line = tableRow(choose ? button(name, () => choose(d), "link") : name, track(...this.marks), "", "", "");
  }

  show(/** @type {Decoded} */ decoded, /** @type {number | null} */ row) {
    const { d } = this;
    const [, , expected, seen, off] = this.line.cells;
    const [value, miss] = [measured(row, d), missOf(decoded, row, d)];
    expected.textContent = isClass(d) ? this.#showClass(decoded) : this.#showNumber(decoded, value);
    seen.textContent = Number.isNaN(value)
      ? row === null
        ? ""
        : "missing"
      : limit(row, d) + written(d, value, decoded.std[d]);
    const ofClass = miss ? percent(decoded.shares?.[d][value] ?? 0) : "";
    off.textContent = isClass(d) ? ofClass : Number.isNaN(miss) ? "" : signed(miss);
    this.line.className = Math.abs(miss) >= GRAVE ? "grave" : Math.abs(miss) >= NOTABLE ? "notable" : "";
  }

  #showNumber(/** @type {Decoded} */ { mean, std, ranges }, /** @type {number} */ value) {
    const [{ d }, [band, dot, seen], { low, high, levels }] = [this, this.marks, columns];
    const along = (/** @type {number} */ at) =>
      high[d] > low[d] && std[d] > 0 ? clamp(4 + (92 * (at - low[d])) / (high[d] - low[d]), 1, 99) : 50;
    const [from, to] = ranges?.[d] ?? [mean[d] - std[d], mean[d] + std[d]];
    band.style.cssText = `left: ${along(from)}%; right: ${100 - along(to)}%`;
    dot.style.left = `${along(mean[d])}%`;
    seen.hidden = Number.isNaN(value);
    seen.style.left = `${along(value)}%`;
    if (!levels?.[d]) return withError(mean[d], std[d]);
    const [first, last] = [written(d, from), written(d, to)];
    return first === last ? first : `${first} to ${last}`;
  }

  /** The bar is the chance of the likeliest class. */
  #showClass(/** @type {Decoded} */ { mean, shares }) {
    const [{ d }, [band, dot, seen]] = [this, this.marks];
    const chance = shares?.[d][mean[d]] ?? 1;
    band.style.cssText = `left: 0; width: ${100 * chance}%`;
    dot.hidden = seen.hidden = true;
    return `${percent(chance)} ${written(d, mean[d])}`;
  }
}

export class Tracks {
  body = element("tbody");
  table = element("table", { className: "profile" }, tableHead("", "", "Expected", "Measured", "Miss"), this.body);
  /** @type {Track[]} */
  #tracks = [];
  #longest = 0;

  /** @type {(shown: number[], choose?: (d: number) => void) => void} */
  list(shown, choose) {
    this.#tracks = shown.map((d) => new Track(d, choose));
    this.table.style.setProperty("--tracks", `${shown.length}`);
    this.table.classList.toggle(
      "worded",
      shown.some((d) => columns.levels?.[d]?.some((level) => level.length > 6)),
    );
    this.table.classList.toggle("unmeasured", !columns.measured);
    this.body.replaceChildren(...this.#tracks.map(({ line }) => line));
  }

  show(/** @type {Decoded} */ decoded, /** @type {number | null} */ row) {
    for (const own of this.#tracks) own.show(decoded, row);
    // The column only ever widens, so that the tracks stay still during a drag.
    const longest = Math.max(...this.#tracks.map(({ line }) => Math.min(line.cells[2].textContent?.length ?? 0, 22)));
    if (longest <= this.#longest) return;
    this.#longest = longest;
    this.table.style.setProperty("--digits", `${longest}`);
  }
}
