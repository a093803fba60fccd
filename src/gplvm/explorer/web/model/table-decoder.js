// From a map's coded columns to a table's own, as `Coding.decode` in tabular/coding.py goes.

import { clamp, split, sum, through } from "../base/numbers.js";
import { JoinedDecoder } from "./joined-decoder.js";
import { nRows, pointOf } from "./scene.js";

const LEAST_CHANCE = 0.005; // of a class: the map's indicators are only roughly chances

/**
 * @typedef {{mean: number, std: number, range: number[], shares: number[], miss: (value: number) => number}} Entry
 * @typedef {(coded: number) => number[]} Coded the mean and standard deviation of each coded column
 */

/** @type {(coder: Quantity, coded: Coded) => Entry} */
function ofQuantity({ first, knots, heights, bounds, whole }, coded) {
  const [mean, std] = coded(first);
  const [low, typical, high] = [-1, 0, 1].map((sign) => through(heights, knots, mean + sign * std));
  const [least, most] = whole ? [Math.ceil(bounds[0]), Math.floor(bounds[1])] : bounds;
  return {
    mean: clamp(whole ? Math.round(typical) : typical, least, most),
    std: (high - low) / 2,
    range: [clamp(low, least, most), clamp(high, least, most)],
    shares: [],
    miss: (value) => (through(knots, heights, value) - mean) / std,
  };
}

/** @type {(coder: Indicators, coded: Coded) => Entry} a class is off by about as far as a normal with its chance */
function ofClasses({ first, centre, slots, shares: usual }, coded) {
  const indicators = Array.from(centre, (own, slot) => coded(first + slot)[0] + own);
  const weights = Array.from(slots, (slot, k) => (Math.max(indicators[slot], LEAST_CHANCE) * usual[k]) / centre[slot]);
  const total = sum(weights);
  const shares = weights.map((weight) => weight / total);
  const mean = shares.indexOf(Math.max(...shares));
  const miss = (/** @type {number} */ value) =>
    value === mean ? 0 : Math.max(Math.sqrt(-2 * Math.log(shares[value])) - 0.5, 0);
  return { mean, std: 1, range: [mean, mean], shares, miss };
}

/** @type {(coder: Quantity | Indicators, coded: Coded) => Entry} */
const entryOf = (coder, coded) => ("slots" in coder ? ofClasses(coder, coded) : ofQuantity(coder, coded));

/** @implements {Decoder} */
export class TableDecoder {
  constructor(/** @type {Table} */ { mapping, coders, rows }) {
    this.map = new JoinedDecoder(mapping);
    this.coders = coders;
    this.rows = rows && split(rows, nRows);
    this.isEven = this.map.isEven;
    this.cost = this.map.cost;
  }

  /** @type {Decoder["decode"]} */
  decode(point, row = null) {
    const { mean, std } = this.map.decode(point);
    const known = row === null ? undefined : this.rows?.[row];
    /** @type {Coded} */
    const coded = (d) => (known ? [known[2 * d], known[2 * d + 1]] : [mean[d], std[d]]);
    const entries = this.coders.map((coder) => entryOf(coder, coded));
    return {
      mean: Float64Array.from(entries, (own) => own.mean),
      std: Float64Array.from(entries, (own) => own.std),
      ranges: entries.map(({ range }) => range),
      shares: entries.map(({ shares }) => shares),
      miss: (column, value) => entries[column].miss(value),
    };
  }

  column(/** @type {number[]} */ point, /** @type {number} */ column, withSpread = true) {
    const { mean, std } = entryOf(this.coders[column], (d) => this.map.column(point, d, withSpread));
    return [mean, std];
  }

  fitted(/** @type {number} */ column) {
    return new Float64Array(nRows).map((_, row) => this.column(pointOf(row), column, false)[0]);
  }

  doubt(/** @type {number[]} */ point) {
    return this.map.doubt(point);
  }
}
