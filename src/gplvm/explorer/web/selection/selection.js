// The selected rows, those that have been kept under a name, and the ways to combine them.

import { button, byId } from "../base/dom.js";
import { counted } from "../base/text.js";
import { allRows, nRows, scene } from "../model/scene.js";
import { exportRows } from "./export.js";

/** @type {Record<string, (old: number, fresh: number) => number>} */
const COMBINE = {
  replace: (_, fresh) => fresh,
  add: (old, fresh) => old | fresh,
  remove: (old, fresh) => old & ~fresh,
  within: (old, fresh) => old & fresh,
};

const rowsOf = (/** @type {Uint8Array} */ mask, wanted = 1) => allRows.filter((row) => mask[row] === wanted);

export class Selection {
  mask = new Uint8Array(nRows);
  /** @type {Map<string, Uint8Array>} */
  kept = new Map();

  /** @param {(mask: Uint8Array | null, sides: number[][]) => void} onchange is given the rows, and those to compare with */
  constructor(onchange) {
    this.onchange = onchange;
    byId("export").onclick = () => exportRows(rowsOf(this.mask), this.kept);
    byId("keep").onclick = () => this.#keep();
    byId("name").onkeydown = ({ key }) => key !== "Enter" || this.#keep();
    byId("against").onchange = () => this.#changed();
    byId("clear").onclick = () => {
      [this.mask, byId("combine").value] = [new Uint8Array(nRows), "replace"];
      this.#changed();
      byId("probe").focus({ preventScroll: true });
    };
  }

  /** @type {Select} Shift adds, Alt takes away and both keep what is shared. Otherwise the menu decides. */
  select = (rows, { shiftKey, altKey }) => {
    const byKeys = shiftKey ? (altKey ? "within" : "add") : altKey && "remove";
    const combine = COMBINE[this.mask.includes(1) ? byKeys || byId("combine").value : "replace"];
    const fresh = new Uint8Array(nRows);
    for (const row of rows) fresh[row] = 1;
    this.mask = fresh.map((own, row) => combine(this.mask[row], own));
    this.#changed();
  };

  #keep() {
    const name = byId("name").value.trim() || `selection ${this.kept.size + 1}`;
    if (!this.kept.has(name)) byId("against").append(new Option(name, name));
    this.kept.set(name, this.mask);
    byId("name").value = "";
    const chips = [...this.kept].map(([own, mask]) => {
      const rows = rowsOf(mask);
      return button(`${own} (${rows.length.toLocaleString("en")})`, (event) => this.select(rows, event));
    });
    byId("kept").replaceChildren("Kept:", ...chips);
    byId("kept").hidden = false;
  }

  #changed() {
    const [rows, other] = [rowsOf(this.mask), this.kept.get(byId("against").value)];
    byId("selection").hidden = byId("contrast").hidden = !rows.length;
    byId("selected").textContent = `${counted(rows.length, scene.noun)} selected`;
    this.onchange(rows.length ? this.mask : null, [rows, other ? rowsOf(other) : rowsOf(this.mask, 0)]);
  }
}
