// The table of one gene's results in each of the gene tests.

import { element, tableHead, tableRow } from "../base/dom.js";
import { formatNumber } from "../base/text.js";

const LEAST_Q = 1e-15; // below which the tests' approximations say only that it is small

/**
 * A number with two digits, or nothing if it is undefined.
 * @type {(value: number) => string}
 */
const twoDigits = (value) => (Number.isFinite(value) ? formatNumber(value, Math.abs(value)) : "");

/**
 * A table with a line for each test that the gene was in, or nothing if there is none.
 * @type {(tests: GeneTests[], gene: number) => Node | string}
 */
export function geneTestTable(tests, gene) {
  const lines = tests
    .filter(({ q_value }) => Number.isFinite(q_value[gene]))
    .map(({ name, comparisons, codes, q_value, effect, parting_time }) => {
      const comparison = comparisons[codes[gene]];
      const q = q_value[gene] < LEAST_Q ? `<${LEAST_Q}` : twoDigits(q_value[gene]);
      return tableRow(
        comparison ? `${name}: ${comparison}` : name,
        q,
        twoDigits(effect[gene]),
        twoDigits(parting_time[gene]),
      );
    });
  if (!lines.length) return "";
  const head = tableHead("Does it differ?", "q-value", "Effect", "From time");
  return element("table", { id: "gene-tests" }, head, element("tbody", {}, ...lines));
}
