// A table of columns: what the model expects of each, and at a known row its measurement and standardised residual.

import { button, element, tableHead, tableRow, track } from "../base/dom.js";
import { fitNameColumn } from "../base/name-column.js";
import { clamp } from "../base/numbers.js";
import { formatPercent, formatSigned, formatWithStd } from "../base/text.js";
import {
  columns,
  formatMeasurement,
  formatValue,
  isClass,
  isMeasured,
  limitSign,
  measurement,
} from "../model/columns.js";
import { residualOf } from "../model/predictions.js";
import { flagged } from "../model/rows.js";
import { scene } from "../model/scene.js";

// Residuals from which a line is coloured, in standard deviations.
const NOTABLE = 2;
const GRAVE = 3;
// In characters.
const MAX_EXPECTED_WIDTH = 18; // beyond which a text wraps
const MAX_MEASURED_WIDTH = 12;

/**
 * The residual of a row's measurement, in standard deviations. It is NaN for a missing value or a limit.
 * @type {(decoded: Decoded, row: number | null, column: number) => number}
 */
export function standardisedResidual(decoded, row, column) {
  const value = measurement(row, column);
  if (Number.isNaN(value) || limitSign(row, column)) return NaN;
  return residualOf(decoded, column, value);
}

/** The CSS class of a line with this residual. */
function severity(/** @type {number} */ residual) {
  if (Math.abs(residual) >= GRAVE) return "grave";
  if (Math.abs(residual) >= NOTABLE) return "notable";
  return "";
}

/** One column's line of the table: its name, a strip with its band, and three figures. */
class Track {
  band = element("i", { className: "band" });
  expectedMark = element("i", { className: "dot" });
  measuredMark = element("i", { className: "seen" });

  /** With `choose`, the name is a link that calls it. */
  constructor(/** @type {number} */ column, /** @type {((column: number) => void) | undefined} */ choose) {
    const name = columns.names[column];
    const heading = choose ? button(name, () => choose(column), "link") : name;
    this.column = column;
    this.line = tableRow(heading, track(this.band, this.expectedMark, this.measuredMark), "", "", "");
    const [, , expectedCell, measuredCell, residualCell] = this.line.cells;
    this.expectedCell = expectedCell;
    this.measuredCell = measuredCell;
    this.residualCell = residualCell;
  }

  /** Show the prediction, and at a known row how its measurement compares. */
  show(/** @type {Decoded} */ decoded, /** @type {number | null} */ row) {
    const { column } = this;
    const value = measurement(row, column);
    const residual = standardisedResidual(decoded, row, column);
    if (isClass(column)) this.#showClass(decoded, value, residual);
    else this.#showNumber(decoded, value, residual);
    this.measuredCell.textContent = row !== null && isMeasured(row) ? formatMeasurement(row, column) : "";
    this.line.className = severity(residual);
    this.line.classList.toggle("worst", row !== null && Boolean(flagged?.[row]) && scene.judged?.worst[row] === column);
  }

  /**
   * Show a band of one standard deviation each way, with marks at the mean and at the measurement.
   * @type {(decoded: Decoded, value: number, residual: number) => void}
   */
  #showNumber(decoded, value, residual) {
    const { column } = this;
    const mean = decoded.mean[column];
    const std = decoded.std[column];
    const [from, to] = decoded.ranges?.[column] ?? [mean - std, mean + std];
    const low = columns.low[column];
    const high = columns.high[column];
    const varies = high > low;
    // The column's range takes the middle 92% of the strip, and a value beyond that stops near the edge.
    const percentAlong = (/** @type {number} */ at) =>
      varies ? clamp(4 + (92 * (at - low)) / (high - low), 1, 99) : 50;
    this.band.style.cssText = `left: ${percentAlong(from)}%; right: ${100 - percentAlong(to)}%`;
    this.expectedMark.style.left = `${percentAlong(mean)}%`;
    this.measuredMark.hidden = Number.isNaN(value);
    this.measuredMark.style.left = `${percentAlong(value)}%`;

    const isGraded = Boolean(columns.levels?.[column]);
    this.expectedCell.textContent = isGraded ? this.#describeGrades(from, to) : formatWithStd(mean, std);
    this.residualCell.textContent = Number.isNaN(residual) ? "" : formatSigned(residual);
  }

  /** The grades at the ends of a band, as in "low to mid". */
  #describeGrades(/** @type {number} */ from, /** @type {number} */ to) {
    const lowest = formatValue(this.column, from);
    const highest = formatValue(this.column, to);
    return lowest === highest ? lowest : `${lowest} to ${highest}`;
  }

  /**
   * Show a bar for the probability of the likeliest class. An unexpected class shows its own, in place of a residual.
   * @type {(decoded: Decoded, level: number, residual: number) => void}
   */
  #showClass(decoded, level, residual) {
    const { column } = this;
    const probabilities = decoded.probabilities?.[column];
    const likeliest = decoded.mean[column];
    const probability = probabilities?.[likeliest] ?? 1;
    this.band.style.cssText = `left: 0; width: ${100 * probability}%`;
    this.expectedMark.hidden = true;
    this.measuredMark.hidden = true;
    this.expectedCell.textContent = `${formatPercent(probability)} ${formatValue(column, likeliest)}`;
    const isUnexpected = Math.abs(residual) > 0;
    this.residualCell.textContent = isUnexpected ? formatPercent(probabilities?.[level] ?? 0) : "";
  }
}

/** The table, with a track for each of some columns. */
export class Tracks {
  body = element("tbody");
  table = element("table", { className: "profile" }, tableHead("", "", "Expected", "Measured", "Residual"), this.body);
  /** @type {Track[]} */
  #tracks = [];
  #fitNames = fitNameColumn(this.table);

  /**
   * Replace the tracks by those of these columns. With `choose`, their names are links that call it.
   * @type {(shown: number[], choose?: (column: number) => void) => void}
   */
  list(shown, choose) {
    this.#tracks = shown.map((column) => new Track(column, choose));
    this.table.style.setProperty("--tracks", `${shown.length}`);
    this.body.replaceChildren(...this.#tracks.map(({ line }) => line));
    this.#fitNames();
  }

  /** Update every track. */
  show(/** @type {Decoded} */ decoded, /** @type {number | null} */ row) {
    this.table.classList.toggle("unmeasured", !columns.measured && !isMeasured(row));
    const [, , expectedHeading] = this.table.rows[0].cells;
    expectedHeading.textContent = decoded.isFromOthers ? "From the rest" : "Expected";
    for (const columnTrack of this.#tracks) columnTrack.show(decoded, row);
    this.#widen(
      "--expected",
      this.#tracks.map(({ expectedCell }) => expectedCell),
      MAX_EXPECTED_WIDTH,
    );
    this.#widen(
      "--measured",
      this.#tracks.map(({ measuredCell }) => measuredCell),
      MAX_MEASURED_WIDTH,
    );
  }

  /**
   * Raise a property of the style to the length of these cells' texts. It never falls, so that the tracks stay still.
   * @type {(property: string, cells: HTMLElement[], most: number) => void}
   */
  #widen(property, cells, most) {
    const { style } = this.table;
    const longest = Math.max(...cells.map((cell) => cell.textContent?.length ?? 0));
    const width = Math.min(longest, most);
    if (width <= Number(style.getPropertyValue(property))) return;
    style.setProperty(property, `${width}`);
    this.#fitNames();
  }
}
