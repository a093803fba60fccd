// Numbers as a reader wants them.

import { clamp } from "./numbers.js";

/**
 * A number, to two digits of `scale`.
 * @type {(value: number, scale?: number) => string}
 */
export function rounded(value, scale = Math.abs(value) / 10) {
  if (!(scale > 0)) return String(+value.toPrecision(6));
  const last = Math.floor(Math.log10(scale)) - 1;
  if (last < -6 || Math.abs(value) >= 1e10)
    return value.toExponential(clamp(Math.floor(Math.log10(Math.abs(value))) - last, 0, 6));
  return value.toFixed(Math.max(-last, 0)).replace(/^-(?=[0.]+$)/, "");
}

/** @type {(mean: number, std: number) => string} */
export const withError = (mean, std) => (std > 0 ? `${rounded(mean, std)} ± ${rounded(std, std)}` : rounded(mean, 0));

/** @type {(value: number) => string} */
export const signed = (value) =>
  `${value <= -0.05 ? "−" : value >= 0.05 ? "+" : ""}${Math.abs(value).toFixed(Math.abs(value) < 100 ? 1 : 0)}`;

/** @type {(share: number) => string} */
export const percent = (share) => `${Math.round(100 * share)}%`;

/** @type {(n: number, noun: string) => string} */
export const counted = (n, noun) => `${n.toLocaleString("en")} ${noun}${n === 1 ? "" : "s"}`;

const collator = new Intl.Collator("en", { numeric: true });

/**
 * The order in which 2 comes before 16, and "day 2" before "day 10".
 * @type {(a: string, b: string) => number}
 */
export const naturally = (a, b) => +a - +b || collator.compare(a, b);
