// A pair of axes on a canvas, which needs no WebGL and is quick enough to draw anew for every move.
//
// A `place` is a pair of values in the units of the axes, and `pixels` are the same pair on the canvas. A `side` is 0
// for the horizontal axis, and 1 for the vertical one.

import { element, FAINT, SOFT } from "./dom.js";
import { clamp, clampToRange, extent, indices, interpolate, isInRange, lengthOf } from "./numbers.js";

const FONT = "12px system-ui, sans-serif";
const MAX_ROUND_DOTS = 10_000; // more are so small that squares look the same, and take a tenth of the time
const MAX_TEXT = 200; // characters, which is more than any label has room for
const BAND_OPACITY = 0.18;
// In pixels.
const TICK_SPACING = 70;
const MARGIN = { minLeft: 52, maxLeft: 110, right: 10, top: 6, bottom: 24, bottomWithTitle: 40 };

/**
 * About `count` ticks within a range, at multiples of 1, 2 or 5 times a power of ten.
 * @type {(range: number[], count: number) => Tick[]}
 */
export function roundTicks(range, count) {
  const [low, high] = extent(range);
  const power = 10 ** Math.floor(Math.log10((high - low) / count));
  const multiple = [1, 2, 5].find((size) => (high - low) / (size * power) <= count) ?? 10;
  const step = power * multiple;
  const first = Math.ceil(low / step);
  return indices(Math.floor(high / step) - first + 1).map((i) => {
    const at = (first + i) * step;
    const digits = String(Number(at.toPrecision(12)));
    return { at, text: digits.replace(/0{6}$/, "M") };
  });
}

/** A canvas with two axes, and ways to draw lines, bands and dots in their units. */
export class Frame {
  /** @type {Axis[]} by side */
  axes = [
    { title: "", range: [0, 1] },
    { title: "", range: [0, 1] },
  ];
  /** Called after each painting. */
  onpaint = () => {};
  #width = 0;
  #height = 0;
  #leftMargin = MARGIN.minLeft;
  #drawContents = () => {};

  constructor(/** @type {string} */ className, /** @type {string} */ ariaLabel) {
    this.canvas = element("canvas", { className, role: "img", ariaLabel });
    this.context = /** @type {CanvasRenderingContext2D} */ (this.canvas.getContext("2d"));
    const observer = new ResizeObserver(() => {
      if (this.#resize()) this.paint(this.#drawContents);
    });
    observer.observe(this.canvas);
  }

  /** The pixels at the edges of the area within the axes. */
  get box() {
    if (!this.#width) this.#resize();
    const bottomMargin = this.axes[0].title ? MARGIN.bottomWithTitle : MARGIN.bottom;
    return {
      left: this.#leftMargin,
      right: this.#width - MARGIN.right,
      bottom: this.#height - bottomMargin,
      top: MARGIN.top,
    };
  }

  /** The pixels for one unit of each axis. */
  get scales() {
    return this.#pixelRanges.map((pixelRange, side) => lengthOf(pixelRange) / lengthOf(this.axes[side].range));
  }

  /**
   * The pixels of a place.
   * @type {(place: number[]) => number[]}
   */
  toPixels = (place) =>
    this.#pixelRanges.map((pixelRange, side) => interpolate(this.axes[side].range, pixelRange, place[side]));

  /**
   * The place at some pixels. Those outside the axes are taken to their edge.
   * @type {(pixels: number[]) => number[]}
   */
  toPlace = (pixels) =>
    this.#pixelRanges.map((pixelRange, side) =>
      interpolate(pixelRange, this.axes[side].range, clampToRange(pixels[side], pixelRange)),
    );

  /** The pixels under the pointer. */
  pixelsOf(/** @type {MouseEvent} */ event) {
    const { left, top } = this.canvas.getBoundingClientRect();
    return [event.clientX - left, event.clientY - top];
  }

  /** Call `listener` with the horizontal value under the pointer, whenever that is pressed or dragged. */
  onDragAcross(/** @type {(x: number) => void} */ listener) {
    const report = (/** @type {PointerEvent} */ event) => {
      if (!event.buttons) return;
      const [x] = this.toPlace(this.pixelsOf(event));
      listener(x);
    };
    this.canvas.onpointerdown = report;
    this.canvas.onpointermove = report;
  }

  /** Draw the axes, and within them whatever `drawContents` does. It is called again if the size changes. */
  paint(/** @type {() => void} */ drawContents) {
    const { context } = this;
    this.#drawContents = drawContents;
    if (!this.#width && !this.#resize()) return; // the canvas is not shown yet
    context.reset();
    context.scale(devicePixelRatio, devicePixelRatio);
    this.#drawAxes();
    const { left, right, bottom, top } = this.box;
    context.beginPath();
    context.rect(left, top, right - left, bottom - top);
    context.stroke();
    context.clip();
    drawContents();
    this.onpaint();
  }

  /**
   * Draw a line through each list of places.
   * @type {(paths: number[][][], colour: string, width?: number, opacity?: number) => void}
   */
  lines(paths, colour, width = 1, opacity = 1) {
    Object.assign(this.context, { strokeStyle: colour, lineWidth: width, globalAlpha: opacity, lineJoin: "round" });
    this.context.stroke(this.#path(paths));
  }

  /** Draw a thin line from the bottom to the top. */
  verticalLine(/** @type {number} */ x, /** @type {string} */ colour, /** @type {number} */ opacity) {
    const ends = this.axes[1].range.map((y) => [x, y]);
    this.lines([ends], colour, 1, opacity);
  }

  /**
   * Draw a curve, within a band of mean ± halfWidth.
   * @type {(x: Numbers, mean: Numbers, halfWidth: Numbers, colour: string) => void}
   */
  band(x, mean, halfWidth, colour) {
    const edge = (/** @type {number} */ sign) => Array.from(mean, (value, i) => value + sign * (halfWidth[i] || 0));
    this.interval(x, { low: edge(-1), median: mean, high: edge(1) }, colour);
  }

  /**
   * Draw a curve, within a band between two others.
   * @type {(x: Numbers, curves: {low: Numbers, median: Numbers, high: Numbers}, colour: string) => void}
   */
  interval(x, { low, median, high }, colour) {
    const curve = (/** @type {Numbers} */ values) => Array.from(x, (at, i) => [at, values[i]]);
    const outline = [...curve(high), ...curve(low).reverse()];
    Object.assign(this.context, { fillStyle: colour, globalAlpha: BAND_OPACITY });
    this.context.fill(this.#path([outline]));
    this.lines([curve(median)], colour, 2);
  }

  /**
   * Draw a dot for each of these rows, from the horizontal and vertical values of all rows.
   * @type {(values: Numbers[], rows: number[], style: DotStyle) => void}
   */
  dots([xs, ys], rows, { colour, radius, opacity = 1, hollow = false }) {
    const { context } = this;
    const { left, bottom } = this.box;
    const [xScale, yScale] = this.scales;
    const [xStart, yStart] = this.axes.map(({ range }) => range[0]);
    const areSquares = xs.length > MAX_ROUND_DOTS && radius < 2;
    Object.assign(context, { fillStyle: colour, strokeStyle: colour, lineWidth: 1, globalAlpha: opacity });
    for (const row of rows) {
      const x = left + xScale * (xs[row] - xStart);
      const y = bottom + yScale * (ys[row] - yStart);
      if (areSquares) {
        context.fillRect(Math.round(x - 1), Math.round(y - 1), 2, 2);
        continue;
      }
      context.beginPath();
      context.arc(x, y, radius, 0, 2 * Math.PI);
      if (hollow) context.stroke();
      else context.fill();
    }
  }

  /** Draw one dot at a place. */
  dot(/** @type {number[]} */ [x, y], /** @type {DotStyle} */ style) {
    this.dots([[x], [y]], [0], style);
  }

  /** The width of some text, in pixels. */
  textWidth(/** @type {string} */ text) {
    return this.context.measureText(text).width;
  }

  /** Some text, with an ellipsis for its middle if it is wider than this. Names often differ only at one end. */
  truncate(/** @type {string} */ text, /** @type {number} */ width) {
    if (text.length <= MAX_TEXT && this.textWidth(text) <= width) return text;
    const withEnds = (/** @type {number} */ length) => `${text.slice(0, length)}…${text.slice(text.length - length)}`;
    let length = Math.floor(Math.min(text.length, MAX_TEXT) / 2);
    while (length > 0 && this.textWidth(withEnds(length)) > width) length--;
    return withEnds(length);
  }

  /** By side, the pixels at which the axis starts and ends. */
  get #pixelRanges() {
    const { left, right, bottom, top } = this.box;
    return [
      [left, right],
      [bottom, top],
    ];
  }

  /** One path through several lists of places. */
  #path(/** @type {number[][][]} */ paths) {
    const joined = new Path2D();
    for (const places of paths) {
      for (const [i, place] of places.entries()) {
        const [x, y] = this.toPixels(place);
        if (i === 0) joined.moveTo(x, y);
        else joined.lineTo(x, y);
      }
    }
    return joined;
  }

  /** Give the canvas the size that the layout has for it, and return whether that is new. */
  #resize() {
    const { clientWidth, clientHeight } = this.canvas;
    if (clientWidth === this.#width && clientHeight === this.#height) return false;
    this.#width = clientWidth;
    this.#height = clientHeight;
    this.canvas.width = Math.round(clientWidth * devicePixelRatio);
    this.canvas.height = Math.round(clientHeight * devicePixelRatio);
    return true;
  }

  /** The ticks that lie within an axis of this many pixels. */
  #ticks(/** @type {Axis} */ { range, ticks }, /** @type {number} */ length) {
    const candidates = ticks ?? roundTicks(range, clamp(length / TICK_SPACING, 3, 9));
    return candidates.filter(({ at }) => isInRange(at, range));
  }

  /** Draw the ticks and the titles. The vertical axis comes first, since its labels decide the left margin. */
  #drawAxes() {
    Object.assign(this.context, { font: FONT, fillStyle: SOFT, strokeStyle: FAINT, textBaseline: "middle" });
    this.#drawVerticalTicks();
    this.#drawHorizontalTicks();
    this.#drawTitles();
  }

  /** Label the vertical axis. The margin only ever widens, so that the axes stay still during a drag. */
  #drawVerticalTicks() {
    const ticks = this.#ticks(this.axes[1], this.#height);
    const widest = Math.max(...ticks.map(({ text }) => this.textWidth(text)));
    this.#leftMargin = clamp(widest + 26, this.#leftMargin, MARGIN.maxLeft);
    const { left } = this.box;
    this.context.textAlign = "right";
    for (const { at, text } of ticks) {
      const [, y] = this.toPixels([0, at]);
      this.context.fillText(this.truncate(text, left - 24), left - 5, y);
    }
  }

  /** Mark the horizontal axis. A label is left out if it would overlap the one before. */
  #drawHorizontalTicks() {
    const { context } = this;
    const { bottom } = this.box;
    context.textAlign = "center";
    let previous = { left: 0, right: 0 };
    for (const { at, text } of this.#ticks(this.axes[0], this.#width)) {
      const [x] = this.toPixels([at, 0]);
      const halfWidth = this.textWidth(text) / 2 + 3;
      context.fillRect(x, bottom, 0.6, 3);
      if (x - halfWidth < previous.right && x + halfWidth > previous.left) continue;
      context.fillText(text, Math.min(x, this.#width - halfWidth), bottom + 12);
      previous = { left: x - halfWidth, right: x + halfWidth };
    }
  }

  /** Write each axis's title along it. */
  #drawTitles() {
    const { context } = this;
    const { left, right, bottom, top } = this.box;
    const [across, up] = this.axes;
    context.fillText(this.truncate(across.title, right - left), (left + right) / 2, bottom + 31);
    context.save();
    context.rotate(-Math.PI / 2);
    context.fillText(this.truncate(up.title, bottom - top), -(top + bottom) / 2, 8);
    context.restore();
  }
}
