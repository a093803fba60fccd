// The scene that the Python side wrote, and the embedding in it. types.d.ts says what it holds.

import { byId } from "../base/dom.js";
import { indices, interpolate, lengthOf, paddedRange, splitRows } from "../base/numbers.js";

/** Up to so many points, each gets its name and its error bars. */
export const FEW_POINTS = 40;

/** @type {Record<string, new (buffer: ArrayBuffer) => Numbers>} */
const TYPED_ARRAYS = {
  float64: Float64Array,
  float32: Float32Array,
  int32: Int32Array,
  uint16: Uint16Array,
  uint8: Uint8Array,
};

/**
 * A reviver for JSON.parse, which turns an array that was packed in base 64 into a typed array.
 * @type {(key: string, value: any) => unknown}
 */
function unpackArray(_key, value) {
  if (!value?.typed) return value;
  const text = atob(value.bytes);
  const bytes = new Uint8Array(text.length);
  for (let i = 0; i < text.length; i++) bytes[i] = text.charCodeAt(i);
  return new TYPED_ARRAYS[value.typed](bytes.buffer);
}

/** @type {Scene} */
export const scene = JSON.parse(byId("scene").textContent ?? "", unpackArray);
export const nRows = scene.rows.length;
export const nDims = scene.axes.length;
export const allRows = indices(nRows);
const hasFewRows = nRows <= FEW_POINTS;

/** The embedding, by latent dimension and then by row. */
export const means = splitRows(scene.mean, nDims);
/** Its standard deviations, likewise, but in the units that each axis shows. */
export const stds = splitRows(scene.std, nDims);

/** The range in which to show each dimension. If the rows are few, their error bars are kept in it too. */
export const latentRanges = means.map((values, dim) => {
  const halfLengths = hasFewRows ? allRows.map((row) => Math.abs(lengthOf(errorBarOf(dim, row))) / 2) : [0];
  return paddedRange(values, 0.08, 1.1 * Math.max(...halfLengths));
});

/**
 * A row's latent point.
 * @type {(row: number) => number[]}
 */
export const pointOf = (row) => means.map((values) => values[row]);

/**
 * A latent coordinate in the units that its axis shows, such as hours.
 * @type {(dim: number, value: number) => number}
 */
export function inAxisUnits(dim, value) {
  const { knots } = scene.axes[dim];
  return knots ? interpolate(knots.x, knots.y, value) : value;
}

/**
 * The latent coordinate of a value in the units that its axis shows.
 * @type {(dim: number, value: number) => number}
 */
export function fromAxisUnits(dim, value) {
  const { knots } = scene.axes[dim];
  return knots ? interpolate(knots.y, knots.x, value) : value;
}

/**
 * The latent coordinates that lie one standard deviation either side of a row's.
 * @type {(dim: number, row: number) => number[]}
 */
export function errorBarOf(dim, row) {
  const value = inAxisUnits(dim, means[dim][row]);
  return [-1, 1].map((sign) => fromAxisUnits(dim, value + sign * stds[dim][row]));
}

/**
 * Whether the units that an axis shows fall as its latent coordinate rises.
 * @type {(dim: number) => boolean}
 */
export function isReversed(dim) {
  const [low, high] = latentRanges[dim];
  return inAxisUnits(dim, low) > inAxisUnits(dim, high);
}

/**
 * The axis of a dimension, turned so that the units which it shows rise along it.
 * @type {(dim: number) => Axis}
 */
export function axisOf(dim) {
  const { name, knots, ticks } = scene.axes[dim];
  const [low, high] = latentRanges[dim];
  const range = isReversed(dim) ? [high, low] : [low, high];
  if (!knots || !ticks) return { title: name, range };
  const placedTicks = ticks.map((tick) => ({
    at: fromAxisUnits(dim, tick),
    text: `${Number(tick.toPrecision(4))}`,
  }));
  return { title: name, range, ticks: placedTicks };
}
