// The image at the probe. At a known one, also the original and the residuals; elsewhere, the standard deviation.

import { element } from "../base/dom.js";
import { clamp, extent, indices, interpolate, lengthOf, sum } from "../base/numbers.js";
import { formatNumber } from "../base/text.js";
import { colourScale } from "../map/colours.js";
import { allColumns, columns, isMeasured, measurement } from "../model/columns.js";

const STOPS = [0, 0.5, 1];
// biome-ignore format: red, green and blue, at the stops of each scale
const SCALES = {
  diverging: [[33, 255, 178], [102, 255, 24], [172, 255, 43]],
  sequential: [[255, 194, 60], [255, 24, 0], [255, 91, 40]],
};

/**
 * The red, green and blue at a share of the way along a scale.
 * @type {(scale: number[][], share: number) => number[]}
 */
const colourAt = (scale, share) => scale.map((channel) => interpolate(STOPS, channel, clamp(share, 0, 1)));

/** The values that are black and white: the extremes of the measured pixels, or else of the fitted ones. */
function intensityRange() {
  const { measured, base, low, high } = columns;
  if (measured) return extent(measured.map((value, i) => value + (base?.[i % allColumns.length] ?? 0)));
  const [lowest] = extent(low);
  const [, highest] = extent(high);
  return [lowest, highest];
}

/**
 * A canvas with a caption, and perhaps a colour scale.
 * @type {(canvas: HTMLCanvasElement, title: string, scale?: Node | string) => HTMLElement}
 */
function figure(canvas, title, scale = "") {
  Object.assign(canvas, { role: "img", ariaLabel: title });
  return element("figure", {}, canvas, element("figcaption", {}, scale, title));
}

/**
 * The data's columns as the pixels of an image, row by row, with a pixel's channels side by side.
 * @implements {View}
 */
export class ImageView {
  title = "The image that the model expects here";
  holder = element("div", { className: "pictures" });

  constructor(/** @type {HTMLElement} */ holder, /** @type {{shape: number[]}} */ { shape }) {
    const [height, width, nChannels] = shape;
    this.height = height;
    this.width = width;
    this.nChannels = nChannels;
    this.range = intensityRange();
    holder.append(this.holder);
  }

  /**
   * Show the expected image, and what is known of its error.
   * @type {View["show"]}
   */
  show({ mean, std }, row) {
    const figures = [figure(this.picture(mean), "Expected")];
    if (isMeasured(row)) {
      const original = allColumns.map((column) => measurement(row, column));
      const residuals = original.map((value, column) => value - mean[column]);
      figures.push(figure(this.picture(original), "Measured"));
      figures.push(this.difference(residuals, "Measured minus expected"));
    } else {
      const [, maxStd] = extent(std);
      const top = Math.max(lengthOf(this.range) / 2, maxStd);
      figures.push(
        this.#heatMap(std, SCALES.sequential, [0, top], `Standard deviation, up to ${formatNumber(maxStd)}`),
      );
    }
    this.holder.replaceChildren(...figures);
  }

  /** Some values as a grey or colour image. */
  picture(/** @type {Numbers} */ values) {
    const [low, high] = this.range;
    return this.#paint((firstColumn) =>
      indices(3).map((channel) => {
        const value = values[firstColumn + (channel % this.nChannels)];
        return (255 * (value - low)) / (high - low);
      }),
    );
  }

  /** Some signed values as a heat map that is white at zero. */
  difference(/** @type {Numbers} */ values, /** @type {string} */ title) {
    const largest = Math.max(...extent(values).map(Math.abs)) || 1;
    return this.#heatMap(values, SCALES.diverging, [-largest, largest], title);
  }

  /**
   * A figure of each pixel's mean over its channels, on a colour scale.
   * @type {(values: Numbers, scale: number[][], range: number[], title: string) => HTMLElement}
   */
  #heatMap(values, scale, [low, high], title) {
    const canvas = this.#paint((firstColumn) => {
      const channels = indices(this.nChannels).map((channel) => values[firstColumn + channel]);
      const mean = sum(channels) / this.nChannels;
      return colourAt(scale, (mean - low) / (high - low));
    });
    const label = (/** @type {number} */ end) => (end === 0 ? "0" : formatNumber(end, high));
    const colours = STOPS.map((share) => `rgb(${colourAt(scale, share)})`);
    return figure(canvas, title, colourScale(label(low), colours, label(high)));
  }

  /** A canvas in which `colourOf` takes each pixel's first column to red, green and blue. Missing pixels are clear. */
  #paint(/** @type {(firstColumn: number) => number[]} */ colourOf) {
    const { width, height } = this;
    const image = new ImageData(width, height);
    for (let pixel = 0; pixel < width * height; pixel++) {
      const [red, green, blue] = colourOf(pixel * this.nChannels);
      const opacity = Number.isNaN(red) ? 0 : 255;
      image.data.set([red, green, blue, opacity], 4 * pixel);
    }
    const canvas = element("canvas", { width, height, className: "pixels" });
    canvas.getContext("2d")?.putImageData(image, 0, 0);
    return canvas;
  }
}
