// A pair of axes on a canvas, which needs no WebGL and is quick enough to draw anew for every move.

import { element, FAINT, SOFT } from "./dom.js";
import { clamp, extent, through, upTo } from "./numbers.js";

const FONT = "12px system-ui, sans-serif";
const MOST_ROUND_DOTS = 10_000; // more are so small that squares look the same, and take a tenth of the time

/** About `count` round values within a range. */
function roundTicks(/** @type {number[]} */ range, /** @type {number} */ count) {
  const [low, high] = extent(range);
  const power = 10 ** Math.floor(Math.log10((high - low) / count));
  const step = power * ([1, 2, 5].find((size) => (high - low) / (size * power) <= count) ?? 10);
  const first = Math.ceil(low / step);
  const text = (/** @type {number} */ at) => String(+at.toPrecision(12)).replace(/0{6}$/, "M");
  return upTo(Math.floor(high / step) - first + 1).map((i) => ({
    at: (first + i) * step,
    text: text((first + i) * step),
  }));
}

export class Frame {
  /** @type {Axis[]} across, and then up */
  axes = [0, 1].map(() => ({ title: "", range: [0, 1] }));
  #size = [0, 0];
  #left = 52;
  #draw = () => {};
  onpaint = () => {};

  constructor(/** @type {string} */ className, /** @type {string} */ ariaLabel) {
    this.canvas = element("canvas", { className, role: "img", ariaLabel });
    this.context = /** @type {CanvasRenderingContext2D} */ (this.canvas.getContext("2d"));
    new ResizeObserver(() => this.#measure() && this.paint(this.#draw)).observe(this.canvas);
  }

  /** The pixels at which each range starts and ends. */
  get ends() {
    if (!this.#size[0]) this.#measure();
    return [
      [this.#left, this.#size[0] - 10],
      [this.#size[1] - (this.axes[0].title ? 40 : 24), 6],
    ];
  }

  /** @type {(place: number[]) => number[]} */
  toPixels = (place) => this.ends.map((ends, side) => through(this.axes[side].range, ends, place[side]));

  /** @type {(pixels: number[]) => number[]} a pixel outside the axes is taken to their edge */
  toPlace = (pixels) =>
    this.ends.map((ends, side) => through(ends, this.axes[side].range, clamp(pixels[side], ...extent(ends))));

  /** @type {(event: MouseEvent) => number[]} */
  pixelsOf(event) {
    const { left, top } = this.canvas.getBoundingClientRect();
    return [event.clientX - left, event.clientY - top];
  }

  /** Draw the axes, and within them whatever `draw` does. It is called again if the size changes. */
  paint(/** @type {() => void} */ draw) {
    const { context } = this;
    this.#draw = draw;
    if (!this.#size[0] && !this.#measure()) return;
    context.reset();
    context.scale(devicePixelRatio, devicePixelRatio);
    this.#drawAxes();
    const [[left, right], [bottom, top]] = this.ends;
    context.beginPath();
    context.rect(left, top, right - left, bottom - top);
    context.stroke();
    context.clip();
    draw();
    this.onpaint();
  }

  /** @type {(paths: number[][][], colour: string, width?: number, opacity?: number) => void} */
  lines(paths, colour, width = 1, opacity = 1) {
    Object.assign(this.context, { strokeStyle: colour, lineWidth: width, globalAlpha: opacity, lineJoin: "round" });
    this.context.stroke(this.#path(paths));
  }

  /** @type {(x: Numbers, mean: Numbers, halfWidth: Numbers, colour: string) => void} */
  band(x, mean, halfWidth, colour) {
    const edge = (/** @type {number} */ sign) => Array.from(x, (at, i) => [at, mean[i] + sign * (halfWidth[i] || 0)]);
    Object.assign(this.context, { fillStyle: colour, globalAlpha: 0.18 });
    this.context.fill(this.#path([[...edge(1), ...edge(-1).reverse()]]));
    this.lines([edge(0)], colour, 2);
  }

  /** @type {(values: Numbers[], rows: number[], look: Look) => void} */
  dots([xs, ys], rows, { colour, radius, opacity = 1, hollow = false }) {
    const { context } = this;
    const [[x0], [y0]] = this.axes.map(({ range }) => range);
    const [[left], [bottom]] = this.ends;
    const [a, b] = this.scales;
    Object.assign(context, { fillStyle: colour, strokeStyle: colour, lineWidth: 1, globalAlpha: opacity });
    for (const row of rows) {
      const [x, y] = [left + a * (xs[row] - x0), bottom + b * (ys[row] - y0)];
      if (xs.length > MOST_ROUND_DOTS && radius < 2) {
        context.fillRect(Math.round(x - 1), Math.round(y - 1), 2, 2);
        continue;
      }
      context.beginPath();
      context.arc(x, y, radius, 0, 2 * Math.PI);
      if (hollow) context.stroke();
      else context.fill();
    }
  }

  /** The pixels for one unit of each axis. */
  get scales() {
    return this.ends.map(([from, to], side) => (to - from) / (this.axes[side].range[1] - this.axes[side].range[0]));
  }

  /** Text that is cut short to fit a width. */
  fitted(/** @type {string} */ text, /** @type {number} */ width) {
    let kept = text.slice(0, 200);
    while (kept && this.context.measureText(kept).width > width) kept = kept.slice(0, -1);
    return kept === text ? text : `${kept.slice(0, -1)}…`;
  }

  #path(/** @type {number[][][]} */ paths) {
    const joined = new Path2D();
    for (const places of paths)
      for (const [i, place] of places.entries()) {
        const [x, y] = this.toPixels(place);
        if (i) joined.lineTo(x, y);
        else joined.moveTo(x, y);
      }
    return joined;
  }

  /** Whether the canvas has a new size. */
  #measure() {
    const { clientWidth, clientHeight } = this.canvas;
    if (clientWidth === this.#size[0] && clientHeight === this.#size[1]) return false;
    this.#size = [clientWidth, clientHeight];
    [this.canvas.width, this.canvas.height] = this.#size.map((length) => Math.round(length * devicePixelRatio));
    return true;
  }

  #drawAxes() {
    const { context, axes } = this;
    Object.assign(context, { font: FONT, fillStyle: SOFT, strokeStyle: FAINT, textBaseline: "middle" });
    const [across, up] = axes.map(({ range, ticks }, side) => {
      const all = ticks ?? roundTicks(range, clamp(this.#size[side] / 70, 3, 9));
      return all.filter(({ at }) => at === clamp(at, ...extent(range)));
    });
    // It only ever widens, so that the axes stay still during a drag.
    this.#left = clamp(Math.max(...up.map(({ text }) => context.measureText(text).width + 26)), this.#left, 110);
    const [[left, right], [bottom, top]] = this.ends;

    context.textAlign = "right";
    for (const { at, text } of up) context.fillText(this.fitted(text, left - 24), left - 5, this.toPixels([0, at])[1]);
    context.textAlign = "center";
    let taken = [0, 0];
    for (const { at, text } of across) {
      const [x, half] = [this.toPixels([at, 0])[0], context.measureText(text).width / 2 + 3];
      context.fillRect(x, bottom, 0.6, 3);
      if (x - half < taken[1] && x + half > taken[0]) continue;
      context.fillText(text, Math.min(x, this.#size[0] - half), bottom + 12);
      taken = [x - half, x + half];
    }
    context.fillText(this.fitted(axes[0].title, right - left), (left + right) / 2, bottom + 31);
    context.save();
    context.rotate(-Math.PI / 2);
    context.fillText(this.fitted(axes[1].title, bottom - top), -(top + bottom) / 2, 8);
    context.restore();
  }
}
