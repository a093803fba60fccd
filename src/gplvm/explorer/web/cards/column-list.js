// A table with a line for each of many columns, which can be searched, narrowed to one view, and lengthened.

import { button, element } from "../base/dom.js";
import { fitNameColumn } from "../base/name-column.js";
import { formatCount } from "../base/text.js";
import { columns } from "../model/columns.js";
import { scene } from "../model/scene.js";

const MORE = 100; // lines that the button adds

/** @typedef {{column: number, line: () => HTMLElement}} Entry a column, and how to make its line */

/** The table and its controls. Those appear only if there are more entries than are listed at first. */
export class ColumnList {
  body = element("tbody");
  table = element("table", { className: "bars" });
  count = element("span", { role: "status" });
  more = button("Show more", () => this.#list(this.body.rows.length + MORE), "link");
  footer = element("p", { className: "caption" }, this.count, " ", this.more);
  /** @type {Entry[]} */
  #entries = [];
  #fitNames = fitNameColumn(this.table);

  /** `length` is the number of lines at first. */
  constructor(/** @type {number} */ length) {
    const placeholder = `Find a ${scene.item}`;
    const views = columns.views?.names ?? [];
    const options = ["All views", ...views].map((name) => new Option(name));
    this.length = length;
    this.search = element("input", { type: "search", placeholder, ariaLabel: placeholder, autocomplete: "off" });
    this.viewMenu = element("select", { ariaLabel: "View", autocomplete: "off", hidden: !views.length }, ...options);
    this.controls = element("div", { className: "controls" }, this.search, this.viewMenu);
    this.search.oninput = () => this.#list(length);
    this.viewMenu.onchange = () => this.#list(length);
  }

  /** List these entries in order, under the table's `head`. */
  show(/** @type {HTMLElement} */ head, /** @type {Entry[]} */ entries) {
    this.#entries = entries;
    this.controls.hidden = entries.length <= this.length && !columns.views;
    this.footer.hidden = this.controls.hidden;
    if (this.controls.hidden) this.search.value = "";
    this.table.replaceChildren(head, this.body);
    this.#list(this.length);
  }

  /** Make lines for the first of the entries that the controls let through, and say how many there are. */
  #list(/** @type {number} */ length) {
    const wanted = this.search.value.trim().toLowerCase();
    const view = this.viewMenu.selectedIndex - 1;
    const found = this.#entries
      .filter(({ column }) => view < 0 || columns.views?.codes[column] === view)
      .filter(({ column }) => columns.names[column].toLowerCase().includes(wanted));
    const listed = found.slice(0, length);
    this.body.replaceChildren(...listed.map(({ line }) => line()));
    this.#fitNames();
    const total = formatCount(found.length, scene.item ?? "column");
    this.more.hidden = listed.length === found.length;
    this.count.textContent = this.more.hidden ? `${total}.` : `The first ${listed.length} of ${total}.`;
  }
}
