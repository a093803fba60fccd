// Arrays and arithmetic.

/** @type {(n: number) => number[]} */
export const upTo = (n) => Array.from({ length: n }, (_, i) => i);

/** @type {(value: number, low: number, high: number) => number} */
export const clamp = (value, low, high) => Math.min(Math.max(value, low), high);

/** @type {(range: number[], n: number) => number[]} */
export const steps = ([low, high], n) => upTo(n).map((i) => low + ((high - low) * i) / (n - 1));

/**
 * A flat array as `count` rows, which share its memory.
 * @type {(flat: Floats, count: number) => Floats[]}
 */
export function split(flat, count) {
  const size = flat.length / count;
  return upTo(count).map((i) => flat.subarray(i * size, (i + 1) * size));
}

/**
 * At most `most` evenly spread items.
 * @type {<T>(items: ArrayLike<T>, most: number) => T[]}
 */
export function thinned(items, most) {
  const count = Math.min(items.length, most);
  return upTo(count).map((i) => items[Math.floor((i * items.length) / count)]);
}

/**
 * At most `most` items, scattered by the golden ratio, since every kth row may be of one kind.
 * @type {<T>(items: T[], most: number) => T[]}
 */
export const scattered = (items, most) => items.filter((_, i) => ((i * 0.6180339887) % 1) * items.length < most);

/** @type {(a: Numbers, b: Numbers) => number} */
export function dot(a, b) {
  let total = 0;
  for (let i = 0; i < a.length; i++) total += a[i] * b[i];
  return total;
}

/** @type {(values: Numbers) => number} */
export function sum(values) {
  let total = 0;
  for (const value of values) total += value;
  return total;
}

/**
 * The least and the greatest of the finite values.
 * @type {(values: Numbers) => [number, number]}
 */
export function extent(values) {
  let low = Infinity;
  let high = -Infinity;
  for (const value of values) {
    if (!Number.isFinite(value)) continue;
    low = Math.min(low, value);
    high = Math.max(high, value);
  }
  return low <= high ? [low, high] : [0, 0];
}

/**
 * The range in which to show some values: a little beyond them.
 * @type {(values: Numbers, share?: number, least?: number) => number[]}
 */
export function padded(values, share = 0.06, least = 0) {
  const [low, high] = extent(values);
  const pad = Math.max(share * (high - low), least) || 1;
  return [low - pad, high + pad];
}

/**
 * The piecewise linear function through some knots, which goes on straight beyond its ends.
 * @type {(x: Numbers, y: Numbers, at: number) => number}
 */
export function through(x, y, at) {
  const rising = x[x.length - 1] > x[0];
  let i = 1;
  while (i < x.length - 1 && at > x[i] === rising) i++;
  return y[i - 1] + ((at - x[i - 1]) * (y[i] - y[i - 1])) / (x[i] - x[i - 1] || 1);
}

/**
 * Whether a point lies within a polygon, by counting the edges to one side of it.
 * @type {(corners: number[][], x: number, y: number) => boolean}
 */
export function encloses(corners, x, y) {
  let inside = false;
  let previous = corners[corners.length - 1];
  for (const corner of corners) {
    const crosses = corner[1] > y !== previous[1] > y;
    if (crosses && x < corner[0] + ((previous[0] - corner[0]) * (y - corner[1])) / (previous[1] - corner[1]))
      inside = !inside;
    previous = corner;
  }
  return inside;
}
