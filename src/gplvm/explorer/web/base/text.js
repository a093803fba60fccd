// Numbers as text for a reader.

import { clamp } from "./numbers.js";

const MAX_DIGITS = 6;
const MAX_PLAIN = 1e10; // from which a number gets an exponent
const collator = new Intl.Collator("en", { numeric: true });

/**
 * A number, rounded at the second digit of `scale`. With a scale of 0, it keeps up to six digits.
 * @type {(value: number, scale?: number) => string}
 */
export function formatNumber(value, scale = Math.abs(value) / 10) {
  if (!(scale > 0)) return String(Number(value.toPrecision(MAX_DIGITS)));
  const lastPower = Math.floor(Math.log10(scale)) - 1;
  if (lastPower < -MAX_DIGITS || Math.abs(value) >= MAX_PLAIN) {
    const firstPower = Math.floor(Math.log10(Math.abs(value)));
    return value.toExponential(clamp(firstPower - lastPower, 0, MAX_DIGITS));
  }
  const text = value.toFixed(Math.max(-lastPower, 0));
  return text.replace(/^-(?=[0.]+$)/, ""); // there is no minus zero
}

/**
 * A mean and its standard deviation, as in "12.3 ± 1.5".
 * @type {(mean: number, std: number) => string}
 */
export function formatWithStd(mean, std) {
  if (!(std > 0)) return formatNumber(mean, 0);
  return `${formatNumber(mean, std)} ± ${formatNumber(std, std)}`;
}

/**
 * A number with one decimal, and with its sign unless it rounds to zero.
 * @type {(value: number) => string}
 */
export function formatSigned(value) {
  const size = Math.abs(value);
  const digits = size.toFixed(size < 100 ? 1 : 0);
  if (value <= -0.05) return `−${digits}`;
  if (value >= 0.05) return `+${digits}`;
  return digits;
}

/**
 * The date at so many seconds since 1970, as in "2024-01-15".
 * @type {(seconds: number) => string}
 */
export const formatDate = (seconds) => new Date(1000 * seconds).toISOString().slice(0, 10);

/**
 * A share as a whole percentage.
 * @type {(share: number) => string}
 */
export const formatPercent = (share) => `${Math.round(100 * share)}%`;

/**
 * A count with its noun, as in "1 row" and "1,200 rows".
 * @type {(n: number, noun: string) => string}
 */
export const formatCount = (n, noun) => `${n.toLocaleString("en")} ${noun}${n === 1 ? "" : "s"}`;

/**
 * A comparison for the natural order, in which 2 comes before 16, and "day 2" before "day 10".
 * @type {(a: string, b: string) => number}
 */
export const compareNaturally = (a, b) => Number(a) - Number(b) || collator.compare(a, b);
