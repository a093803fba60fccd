// The menus above the map: what to colour by, and what to draw against what.

import { byId, element } from "../base/dom.js";
import { ranked } from "../model/columns.js";
import { nDims, scene } from "../model/scene.js";
import { variables } from "../model/variables.js";
import { Plane } from "./plane.js";

/** @template {{name: string}} Choice */
class Menu {
  /**
   * @param {string} id
   * @param {Record<string, Choice[]>} headed lists of choices under their headings
   */
  constructor(id, headed) {
    this.select = byId(id);
    this.choices = Object.values(headed).flat();
    let number = 0;
    for (const [label, own] of Object.entries(headed)) {
      const parent = label && own.length ? this.select.appendChild(element("optgroup", { label })) : this.select;
      for (const { name } of own) parent.append(new Option(name, `${number++}`));
    }
  }

  get chosen() {
    return this.choices[+this.select.value];
  }

  choose(/** @type {(choice: Choice, number: number) => boolean} */ isWanted) {
    this.select.value = `${Math.max(this.choices.findIndex(isWanted), 0)}`;
  }
}

export class Menus {
  constructor() {
    const dims = scene.axes.map(({ name }) => ({ name }));
    const numeric = Object.entries(variables).map(([heading, own]) => [heading, own.filter(({ values }) => values)]);
    /** @type {Menu<Variable>} */
    this.colour = new Menu("colour", { "": [{ name: "Nothing" }], ...variables });
    this.across = new Menu("across", { "": dims });
    /** @type {Menu<Variable>} */
    this.up = new Menu("up", nDims > 1 ? { "": dims } : Object.fromEntries(numeric));

    this.colour.choose(({ name }, number) => number > 0 && [scene.colour, `${scene.colour} (fitted)`].includes(name));
    this.across.choose((_, dim) => dim === scene.first[0]);
    this.up.choose(({ column }, dim) => (nDims > 1 ? dim === scene.first[1] : column === (ranked[0] ?? -1)));
    byId("across-label").hidden = nDims === 1;
  }

  /** If both menus have come to name one dimension, the two that were shown change places. */
  plane(/** @type {number[]} */ shown = []) {
    const [across, up] = [this.across.select, this.up.select];
    if (nDims > 1 && across.value === up.value) [across.value, up.value] = [`${shown[1]}`, `${shown[0]}`];
    return new Plane(+across.value, nDims > 1 ? +up.value : this.up.chosen);
  }
}
