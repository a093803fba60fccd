// A stick figure that the reader can turn.

import { PROBE, shape, slider } from "../../base/dom.js";
import { upTo } from "../../base/numbers.js";
import { times } from "./body.js";

const CAMERA_TILT = 0.17;

export class Figure {
  /** @type {{places: number[][], spreads: number[]}} */
  joints = { places: [], spreads: [] };

  constructor(/** @type {BodyOptions} */ body) {
    const { size, floor, turn } = body;
    const viewBox = [-0.6 * size, -floor - 1.22 * size, 1.2 * size, 1.34 * size];
    this.body = body;
    this.picture = shape("svg", { class: "figure", role: "img", "aria-label": "A stick figure", viewBox });
    this.floor = shape("ellipse", {
      cy: -floor,
      rx: 0.45 * size,
      ry: 0.45 * size * Math.sin(CAMERA_TILT),
      fill: "#eef1f4",
    });
    this.turn = slider("Turn", [turn - Math.PI, turn + Math.PI], () => this.draw(this.joints));
    this.turn.input.value = `${turn}`;
  }

  draw(/** @type {Figure["joints"]} */ joints) {
    const { parents, axes, colours, floor } = this.body;
    const [c, s] = [Math.cos(+this.turn.input.value), Math.sin(+this.turn.input.value)];
    this.joints = joints;
    const seen = joints.places.map((place) => {
      const [z, x, y] = times(axes, place);
      const depth = c * z - s * x;
      return [c * x + s * z, -floor - (y - floor) * Math.cos(CAMERA_TILT) + depth * Math.sin(CAMERA_TILT), depth];
    });
    const halos = shape("g", { fill: PROBE, opacity: 0.18 });
    halos.append(...seen.map(([cx, cy], joint) => shape("circle", { cx, cy, r: joints.spreads[joint] })));
    const farthestFirst = upTo(parents.length)
      .slice(1)
      .sort((a, b) => seen[a][2] - seen[b][2]);
    const bones = farthestFirst.map((joint) => {
      const [[x1, y1], [x2, y2]] = [seen[parents[joint]], seen[joint]];
      return shape("line", { x1, y1, x2, y2, stroke: colours[joint] });
    });
    this.picture.replaceChildren(this.floor, halos, ...bones);
  }
}
