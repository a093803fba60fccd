// Several mappings from the same latent points, with their columns side by side.

import { sum } from "../base/numbers.js";
import { MapDecoder } from "./map-decoder.js";

export class JoinedDecoder {
  constructor(/** @type {Mapping[]} */ mappings) {
    this.parts = mappings.map((mapping) => new MapDecoder(mapping));
    this.owners = this.parts.flatMap((part) => Array.from(part.f.centre, (_, column) => ({ part, column })));
    this.isEven = this.parts.every(({ isEven }) => isEven);
    this.cost = sum(this.parts.map(({ cost }) => cost));
  }

  decode(/** @type {number[]} */ point) {
    const decoded = this.parts.map((part) => part.decode(point));
    return { mean: decoded.flatMap(({ mean }) => [...mean]), std: decoded.flatMap(({ std }) => [...std]) };
  }

  column(/** @type {number[]} */ point, /** @type {number} */ number, withSpread = true) {
    const { part, column } = this.owners[number];
    return part.column(point, column, withSpread);
  }

  doubt(/** @type {number[]} */ point) {
    return sum(this.parts.map((part) => part.doubt(point)));
  }
}
