// A table's columns at the probe. Of a wide one, those that change most, and any that the reader asks for.

import { button, caption, element, INK, PROBE } from "../base/dom.js";
import { Frame } from "../base/frame.js";
import { evenSample, extent } from "../base/numbers.js";
import { formatSigned } from "../base/text.js";
import { allColumns, columns, isClass, measurement, rankedColumns } from "../model/columns.js";
import { flagged } from "../model/rows.js";
import { scene } from "../model/scene.js";
import { standardisedResidual, Tracks } from "./tracks.js";

const MAX_TRACKS = 16; // columns, above which a table is wide
const TRACKS_IF_WIDE = 10;
const MAX_SPECTRUM_COLUMNS = 3000;
const MAX_TICK_WIDTH = 70; // pixels
const N_LARGEST_RESIDUALS = 3;

const isWide = allColumns.length > MAX_TRACKS;

/** A chart for all the columns in order, as suits a spectrum. */
function spectrumFrame() {
  const frame = new Frame("line", "All the columns, in order");
  const ticks = evenSample(allColumns, 4).map((column) => ({
    at: column,
    text: frame.truncate(columns.names[column], MAX_TICK_WIDTH),
  }));
  const [lowest] = extent(columns.low);
  const [, highest] = extent(columns.high);
  frame.axes = [
    { title: "", range: [0, allColumns.length - 1], ticks },
    { title: "", range: [lowest, highest] },
  ];
  return frame;
}

/** The caption below the table. */
function describeTable() {
  let text = isWide ? `The ${scene.item}s that change most over the map come first. ` : "";
  if (scene.predicted) {
    text += `“From the rest” is what a known ${scene.noun}'s other values predict, and “Expected” what the map does. `;
    text += "One wrong value also misleads the predictions of the others. ";
  }
  text += "Bands span one standard deviation each way.";
  if (!columns.measured && !scene.predicted) return text;
  text += " A residual is measured minus expected, in standard deviations";
  return allColumns.some(isClass) ? `${text}, or for an unexpected class, the probability that it had.` : `${text}.`;
}

/**
 * The default view: a line of `Tracks` for each column. Wide data also get a search box, and a chart of all columns.
 * @implements {View}
 */
export class ProfileView {
  title = `The ${scene.noun} that the model expects here`;
  tracks = new Tracks();
  largestResiduals = element("p", { className: "caption largest-residuals" });
  /** @type {number | null} */
  #lastRow = null;

  /**
   * @param {HTMLElement} holder
   * @param {{unordered?: boolean}} options whether the order of the columns means nothing
   * @param {Page} page
   */
  constructor(holder, { unordered = false }, { probe }) {
    const decodable = new Set(rankedColumns);
    const available = allColumns.filter((column) => decodable.has(column) || !columns.varying[column]);
    const hasSpectrum = isWide && !unordered && allColumns.length <= MAX_SPECTRUM_COLUMNS;
    this.probe = probe;
    this.shownColumns = isWide ? rankedColumns.slice(0, TRACKS_IF_WIDE) : available;
    this.spectrum = hasSpectrum ? spectrumFrame() : null;
    if (this.spectrum) holder.append(this.spectrum.canvas);
    if (isWide) holder.append(this.#searchBox(available));
    holder.append(this.tracks.table);
    if (isWide && (columns.measured || scene.predicted)) holder.append(this.largestResiduals);
    holder.append(caption(describeTable()));
    this.listColumns();
  }

  /** Make a track for each column that is shown. */
  listColumns() {
    this.tracks.list(this.shownColumns);
  }

  /** Bring a column into sight. */
  pin(/** @type {number} */ column) {
    this.#bringIntoTable(column);
    this.probe.refresh();
  }

  /**
   * Show the predictions, and at a known row its measurements.
   * @type {View["show"]}
   */
  show(decoded, row, _point) {
    this.#pinWorstColumn(row);
    this.tracks.show(decoded, row);
    if (isWide) this.#showLargestResiduals(decoded, row);
    const { spectrum } = this;
    spectrum?.paint(() => {
      spectrum.band(allColumns, decoded.mean, decoded.std, PROBE);
      if (row === null) return;
      const values = allColumns.map((column) => measurement(row, column));
      spectrum.dots([allColumns, values], allColumns, { colour: INK, radius: 1.5 });
    });
  }

  /** On coming to an unusual row, bring its most surprising column into the table. */
  #pinWorstColumn(/** @type {number | null} */ row) {
    const hasCome = row !== this.#lastRow;
    this.#lastRow = row;
    if (row === null || !hasCome || !flagged?.[row]) return;
    const worst = scene.judged?.worst[row] ?? -1;
    if (isWide && rankedColumns.includes(worst)) this.#bringIntoTable(worst);
  }

  /** Bring a column to the top of the table, in place of the last, unless it is shown already. */
  #bringIntoTable(/** @type {number} */ column) {
    if (!this.shownColumns.includes(column)) this.shownColumns = [column, ...this.shownColumns.slice(0, -1)];
    this.listColumns();
  }

  /** At a known row, link to the columns that fit it worst. */
  #showLargestResiduals(/** @type {Decoded} */ decoded, /** @type {number | null} */ row) {
    this.largestResiduals.replaceChildren();
    if (row === null) return;
    const largest = rankedColumns
      .map((column) => ({ column, residual: standardisedResidual(decoded, row, column) }))
      .filter(({ residual }) => Math.abs(residual) > 0)
      .sort((a, b) => Math.abs(b.residual) - Math.abs(a.residual))
      .slice(0, N_LARGEST_RESIDUALS);
    const links = largest.map(({ column, residual }) =>
      button(`${columns.names[column]} ${formatSigned(residual)}`, () => this.pin(column), "link"),
    );
    if (links.length) this.largestResiduals.append("Largest residuals:", ...links);
  }

  /** A box in which to type the name of any of the `available` columns, in any case. */
  #searchBox(/** @type {number[]} */ available) {
    const { names } = columns;
    const placeholder = `Show another ${scene.item}`;
    const input = element("input", {
      type: "search",
      id: "column",
      placeholder,
      ariaLabel: placeholder,
      autocomplete: "off",
    });
    const options = available.map((column) => element("option", { value: names[column] }));
    const suggestions = element("datalist", { id: "columns" }, ...options);
    input.setAttribute("list", suggestions.id);
    input.oninput = () => input.setCustomValidity("");
    input.onchange = () => {
      const typed = input.value.trim();
      const exact = available.find((column) => names[column] === typed);
      const found = exact ?? available.find((column) => names[column].toLowerCase() === typed.toLowerCase());
      if (typed && found === undefined) input.setCustomValidity(`The page has no ${scene.item} of this name.`);
      if (!input.reportValidity() || found === undefined) return;
      input.value = "";
      this.pin(found);
    };
    return element("div", { className: "controls" }, input, suggestions);
  }
}
