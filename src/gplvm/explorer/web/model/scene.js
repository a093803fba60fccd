// The scene that the Python side wrote. types.d.ts says what it holds.

import { byId } from "../base/dom.js";
import { padded, split, through, upTo } from "../base/numbers.js";

/** @type {Record<string, new (buffer: ArrayBuffer) => Numbers>} */
const ARRAYS = {
  float64: Float64Array,
  float32: Float32Array,
  int32: Int32Array,
  uint16: Uint16Array,
  uint8: Uint8Array,
};

/** @type {(key: string, value: any) => unknown} */
function unpacked(_key, value) {
  if (!value?.typed) return value;
  const text = atob(value.bytes);
  const bytes = new Uint8Array(text.length);
  for (let i = 0; i < text.length; i++) bytes[i] = text.charCodeAt(i);
  return new ARRAYS[value.typed](bytes.buffer);
}

/** @type {Scene} */
export const scene = JSON.parse(byId("scene").textContent ?? "", unpacked);
export const nRows = scene.rows.length;
export const nDims = scene.axes.length;
export const allRows = upTo(nRows);
export const means = split(scene.mean, nDims);
export const stds = split(scene.std, nDims);
export const hasFewRows = nRows <= 40;

/** @type {(row: number) => number[]} */
export const pointOf = (row) => means.map((own) => own[row]);

/** The range in which to show each dimension. The error bars of a few rows are kept in it too. */
export const spans = means.map((own, dim) => padded(own, 0.08, hasFewRows ? 1.1 * Math.max(...stds[dim]) : 0));

/**
 * A coordinate as the reader knows it: an axis may have a scale of its own, such as hours.
 * @type {(dim: number, value: number) => number}
 */
export function reading(dim, value) {
  const { knots } = scene.axes[dim];
  return knots ? through(knots.x, knots.y, value) : value;
}

/**
 * The axis of a dimension, along which its readings rise.
 * @type {(dim: number) => Axis}
 */
export function axisOf(dim) {
  const { name, knots, ticks } = scene.axes[dim];
  const [low, high] = spans[dim];
  return {
    title: name,
    range: reading(dim, low) > reading(dim, high) ? [high, low] : [low, high],
    ticks: knots && ticks?.map((tick) => ({ at: through(knots.y, knots.x, tick), text: `${+tick.toPrecision(4)}` })),
  };
}
