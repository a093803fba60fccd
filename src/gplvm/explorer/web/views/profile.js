// A table's columns at the probe. Of a wide one, those that change most, and any that the reader asks for.

import { button, caption, element, INK, PROBE } from "../base/dom.js";
import { Frame } from "../base/frame.js";
import { extent, thinned } from "../base/numbers.js";
import { signed } from "../base/text.js";
import { allColumns, columns, isClass, measured, ranked } from "../model/columns.js";
import { scene } from "../model/scene.js";
import { missOf, Tracks } from "./tracks.js";

const MOST_TRACKS = 16;
const WIDE_TRACKS = 10;
const MOST_ALONG_A_LINE = 3000;

/** @implements {View} */
export class ProfileView {
  title = `The ${scene.noun} that the model expects here`;
  tracks = new Tracks();
  misses = element("p", { className: "caption misses" });
  isWide = allColumns.length > MOST_TRACKS;

  /**
   * @param {HTMLElement} holder
   * @param {{unordered?: boolean, note?: string}} options whether the order of the columns means nothing; a caption
   * @param {Page} page
   */
  constructor(holder, { unordered = false, note = "" }, { probe }) {
    const { item } = scene;
    const known = allColumns.filter((d) => ranked.includes(d) || !columns.varying[d]);
    this.probe = probe;
    this.shown = this.isWide ? ranked.slice(0, WIDE_TRACKS) : known;
    this.line = this.isWide && !unordered && allColumns.length <= MOST_ALONG_A_LINE ? ProfileView.#line() : null;
    const order = this.isWide ? `The ${item}s that change most over the map come first. ` : "";
    const miss = " A miss is measured minus expected, in standard deviations";
    const ofClass = allColumns.some(isClass) ? ", or for an unexpected class, the chance that it had." : ".";
    holder.append(
      this.line?.canvas ?? "",
      this.isWide ? this.#finder(known) : "",
      this.tracks.table,
      this.isWide && columns.measured ? this.misses : "",
      caption(`${order}${note}Bands span one standard deviation each way.${columns.measured ? miss + ofClass : ""}`),
    );
    this.list();
  }

  list() {
    this.tracks.list(this.shown);
  }

  /** Bring a column into the table. */
  pin(/** @type {number} */ column) {
    if (!this.shown.includes(column)) this.shown = [column, ...this.shown.slice(0, -1)];
    this.list();
    this.probe.refresh();
  }

  /** @type {View["show"]} */
  show(decoded, row, _point) {
    this.tracks.show(decoded, row);
    if (this.isWide) this.#showMisses(decoded, row);
    const { line } = this;
    line?.paint(() => {
      line.band(allColumns, decoded.mean, decoded.std, PROBE);
      const values = row === null ? [] : allColumns.map((d) => measured(row, d));
      line.dots([allColumns, values], row === null ? [] : allColumns, { colour: INK, radius: 1.5 });
    });
  }

  #showMisses(/** @type {Decoded} */ decoded, /** @type {number | null} */ row) {
    const misses = (row === null ? [] : ranked).map((d) => ({ d, miss: missOf(decoded, row, d) }));
    const worst = misses.filter(({ miss }) => miss).sort((a, b) => Math.abs(b.miss) - Math.abs(a.miss));
    const links = worst
      .slice(0, 3)
      .map(({ d, miss }) => button(`${columns.names[d]} ${signed(miss)}`, () => this.pin(d), "link"));
    this.misses.replaceChildren(links.length ? "Largest misses:" : "", ...links);
  }

  #finder(/** @type {number[]} */ known) {
    const { names } = columns;
    const placeholder = `Show another ${scene.item}`;
    const input = element("input", {
      type: "search",
      id: "column",
      placeholder,
      ariaLabel: placeholder,
      autocomplete: "off",
    });
    const list = element("datalist", { id: "columns" }, ...known.map((d) => element("option", { value: names[d] })));
    input.setAttribute("list", list.id);
    input.oninput = () => input.setCustomValidity("");
    input.onchange = () => {
      const typed = input.value.trim();
      const column =
        known.find((d) => names[d] === typed) ?? known.find((d) => names[d].toLowerCase() === typed.toLowerCase());
      if (typed && column === undefined) input.setCustomValidity(`The page has no ${scene.item} of this name.`);
      if (!input.reportValidity() || column === undefined) return;
      input.value = "";
      this.pin(column);
    };
    return element("div", { className: "controls" }, input, list);
  }

  /** All the columns in order, as suits a spectrum. */
  static #line() {
    const frame = new Frame("line", "All the columns, in order");
    const ticks = thinned(allColumns, 4).map((at) => ({ at, text: columns.names[at].slice(0, 12) }));
    frame.axes = [
      { title: "", range: [0, allColumns.length - 1], ticks },
      { title: "", range: [extent(columns.low)[0], extent(columns.high)[1]] },
    ];
    return frame;
  }
}
