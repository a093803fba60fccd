// The map's background, which is darker where the model knows less.

import { element } from "../base/dom.js";
import { clamp, extent, steps } from "../base/numbers.js";
import { decoder } from "../model/decoder.js";

const WORK = 6e7; // terms, which take about a tenth of a second
const DARKEST = [125, 135, 150, 95];

export class Fog {
  /**
   * @param {import("./plane.js").Plane} plane
   * @param {number[][]} ranges
   * @param {number[]} [shades] those of the whole map, which hold at any zoom
   */
  constructor(plane, ranges, shades) {
    const size = clamp(Math.round(Math.sqrt(WORK / decoder.cost)), 14, 56);
    this.x = steps(ranges[0], size);
    this.y = steps(ranges[1], plane.dims.length > 1 ? size : 2);
    this.z = this.y.flatMap((up) => this.x.map((across) => Math.log(decoder.doubt(plane.lift([across, up])))));
    const [least, most] = extent(this.z);
    // A nearly even uncertainty is not stretched into a pattern.
    this.shades = shades ?? [least, Math.max(most, least + 0.5)];

    const [[low, high], [red, green, blue, opacity]] = [this.shades, DARKEST];
    const pixels = this.z.flatMap((value) => [red, green, blue, opacity * clamp((value - low) / (high - low), 0, 1)]);
    this.image = element("canvas", { width: this.x.length, height: this.y.length });
    this.image.getContext("2d")?.putImageData(new ImageData(Uint8ClampedArray.from(pixels), size), 0, 0);
  }

  draw(/** @type {import("../base/frame.js").Frame} */ frame) {
    const { x, y, image } = this;
    const [left, bottom] = frame.toPixels([x[0], y[0]]);
    const [right, top] = frame.toPixels([x[x.length - 1], y[y.length - 1]]);
    frame.context.save();
    frame.context.transform(right - left, 0, 0, top - bottom, left, bottom);
    frame.context.drawImage(image, 0.5, 0.5, x.length - 1, y.length - 1, 0, 0, 1, 1);
    frame.context.restore();
  }
}
