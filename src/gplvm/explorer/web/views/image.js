// The picture at the probe. At a known image, also the original and what the model misses; elsewhere, its doubt.

import { element } from "../base/dom.js";
import { extent, sum, through, upTo } from "../base/numbers.js";
import { rounded } from "../base/text.js";
import { colourScale } from "../map/colours.js";
import { allColumns, columns, measured } from "../model/columns.js";

// biome-ignore format: red, green and blue, at the stops of each scale
const SCALES = {
  diverging: [[33, 255, 178], [102, 255, 24], [172, 255, 43]],
  rising: [[255, 194, 60], [255, 24, 0], [255, 91, 40]],
};

/** @type {(scale: number[][], share: number) => number[]} */
const colourAt = (scale, share) => scale.map((stops) => through([0, 0.5, 1], stops, Math.min(Math.max(share, 0), 1)));

/** @implements {View} */
export class ImageView {
  title = "The image that the model expects here";
  holder = element("div", { className: "pictures" });

  constructor(/** @type {HTMLElement} */ holder, /** @type {{shape: number[]}} */ { shape }) {
    const { low, high, measured: values, base } = columns;
    const pixels = values?.map((value, i) => value + (base?.[i % allColumns.length] ?? 0));
    this.height = shape[0];
    this.width = shape[1];
    this.channels = shape[2];
    this.range = pixels ? extent(pixels) : [extent(low)[0], extent(high)[1]];
    holder.append(this.holder);
  }

  /** @type {View["show"]} */
  show({ mean, std }, row) {
    const figures = [this.#figure(this.picture(mean), "Expected")];
    if (row !== null && columns.measured) {
      const original = allColumns.map((d) => measured(row, d));
      const misses = original.map((value, d) => value - mean[d]);
      figures.push(
        this.#figure(this.picture(original), "Measured"),
        this.difference(misses, "Measured minus expected"),
      );
    } else {
      const most = Math.max((this.range[1] - this.range[0]) / 2, extent(std)[1]);
      figures.push(this.#scaled(std, SCALES.rising, [0, most], `Standard deviation, up to ${rounded(extent(std)[1])}`));
    }
    this.holder.replaceChildren(...figures);
  }

  picture(/** @type {Numbers} */ values) {
    const [low, high] = this.range;
    return this.#canvas((first) =>
      upTo(3).map((c) => (255 * (values[first + (c % this.channels)] - low)) / (high - low)),
    );
  }

  difference(/** @type {Numbers} */ values, /** @type {string} */ title) {
    const most = Math.max(...extent(values).map(Math.abs)) || 1;
    return this.#scaled(values, SCALES.diverging, [-most, most], title);
  }

  /** @type {(values: Numbers, scale: number[][], range: number[], title: string) => HTMLElement} */
  #scaled(values, scale, [low, high], title) {
    const canvas = this.#canvas((first) => {
      const value = sum(upTo(this.channels).map((c) => values[first + c])) / this.channels;
      return colourAt(scale, (value - low) / (high - low));
    });
    const [from, to] = [low, high].map((end) => rounded(end, end && high));
    return this.#figure(
      canvas,
      title,
      colourScale(
        from,
        [0, 0.5, 1].map((share) => `rgb(${colourAt(scale, share)})`),
        to,
      ),
    );
  }

  /** @type {(canvas: HTMLCanvasElement, title: string, scale?: Node | string) => HTMLElement} */
  #figure(canvas, title, scale = "") {
    Object.assign(canvas, { role: "img", ariaLabel: title });
    return element("figure", {}, canvas, element("figcaption", {}, scale, title));
  }

  /** `colour` takes the number of a pixel's first column to its red, green and blue. A gap is left clear. */
  #canvas(/** @type {(first: number) => number[]} */ colour) {
    const { width, height } = this;
    const [canvas, image] = [element("canvas", { width, height, className: "pixels" }), new ImageData(width, height)];
    for (let pixel = 0; pixel < width * height; pixel++) {
      const levels = colour(pixel * this.channels);
      image.data.set([...levels, Number.isNaN(levels[0]) ? 0 : 255], 4 * pixel);
    }
    canvas.getContext("2d")?.putImageData(image, 0, 0);
    return canvas;
  }
}
