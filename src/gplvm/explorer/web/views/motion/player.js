// Playing the training clips, and a path that the reader has drawn, by moving the probe along them.

import { button, element, showSliderValue, slider } from "../../base/dom.js";
import { indices, interpolate, last, sum } from "../../base/numbers.js";
import { pointOf, scene } from "../../model/scene.js";

const MAX_STEPS = 3000; // of a drawn path

const clips = scene.clips ?? [];

/**
 * @typedef {object} Take a sequence of latent points, which is a clip or the drawn path
 * @property {string} name
 * @property {number} seconds for each frame
 * @property {number[][]} points
 * @property {Int32Array} [rows] of a clip
 */

/**
 * The distance along a polyline to each of its corners.
 * @type {(corners: number[][]) => number[]}
 */
function arcLengths(corners) {
  const lengths = [0];
  for (let i = 1; i < corners.length; i++) {
    const [previousX, previousY] = corners[i - 1];
    const [x, y] = corners[i];
    lengths.push(last(lengths) + Math.hypot(x - previousX, y - previousY));
  }
  return lengths;
}

/**
 * Filter a path by the weights (1, 2, 1) / 4, keeping its ends. A hand shakes, and the hidden dimensions jump between
 * the rows that they follow.
 * @type {(points: number[][]) => number[][]}
 */
function smooth(points) {
  return points.map((point, i) => {
    if (i === 0 || i === points.length - 1) return point;
    return point.map((value, dim) => (points[i - 1][dim] + 2 * value + points[i + 1][dim]) / 4);
  });
}

/** The controls that play a take, and the mode of the map that draws one. */
export class Player {
  /** @type {Take[]} the clips, and then any drawn path */
  takes = clips.map((clip) => ({ ...clip, points: Array.from(clip.rows, pointOf) }));
  menu = element(
    "select",
    { id: "clip", ariaLabel: "Clip", autocomplete: "off" },
    ...clips.map(({ name }) => new Option(name)),
  );
  playButton = button("Play", () => this.#toggle(), "primary");
  timeSlider = slider("Time", [0, 1], (frame) => this.#seek(frame), "1");
  /** @type {number | null} while it plays, when the first frame would have been shown, in milliseconds */
  #startTime = null;
  /** @type {number[] | null} the last point that it moved the probe to */
  #lastPoint = null;

  constructor(/** @type {Page} */ { probe, map, gestures }) {
    this.probe = probe;
    this.map = map;
    this.menu.onchange = () => this.#seek(0);
    gestures.addMode("Draw a path", { end: (trail) => this.#playDrawnPath(trail) });
  }

  /** The take in the menu. */
  get take() {
    return this.takes[this.menu.selectedIndex];
  }

  /**
   * If the reader has moved the probe, stop. At a frame of a clip, be ready to go on from there, unless the drawn
   * path is chosen: only the menu gives that up, so that a click never changes which motion is saved.
   */
  followProbe(/** @type {number | null} */ row, /** @type {number[]} */ point) {
    if (point === this.#lastPoint) return;
    this.#pause();
    if (row === null || !this.take.rows) return;
    const clip = clips.findIndex(({ rows }) => rows.includes(row));
    if (clip < 0) return;
    this.menu.selectedIndex = clip;
    this.#showTime(clips[clip].rows.indexOf(row));
  }

  /** Play or pause. */
  #toggle() {
    if (this.#startTime === null) this.#play();
    else this.#pause();
  }

  /** Play in a loop from the slider's frame, by the clock, so that a slow machine skips frames. */
  #play() {
    const firstFrame = Number(this.timeSlider.input.value);
    const startTime = performance.now() - 1000 * firstFrame * this.take.seconds;
    const advance = (/** @type {number} */ now) => {
      const wasPaused = this.#startTime !== startTime;
      const wasMovedByReader = this.probe.point !== this.#lastPoint;
      if (wasPaused || wasMovedByReader) return;
      const elapsedSeconds = Math.max(now - startTime, 0) / 1000;
      this.#moveProbe(Math.floor(elapsedSeconds / this.take.seconds) % this.take.points.length);
      requestAnimationFrame(advance);
    };
    this.#startTime = startTime;
    this.playButton.textContent = "Pause";
    this.#moveProbe(firstFrame);
    requestAnimationFrame(advance);
  }

  /** Stop at the current frame. */
  #pause() {
    this.#startTime = null;
    this.playButton.textContent = "Play";
  }

  /** Stop at another frame. */
  #seek(/** @type {number} */ frame) {
    this.#pause();
    this.#moveProbe(frame);
  }

  /** Put the probe at a frame of the take. */
  #moveProbe(/** @type {number} */ frame) {
    const { points, rows } = this.take;
    this.#lastPoint = points[frame];
    if (rows) this.probe.moveTo(points[frame], rows[frame]);
    else this.probe.moveTo(points[frame], null, this.map.path[frame]);
    this.#showTime(frame);
  }

  /** Put the slider at a frame of the take. */
  #showTime(/** @type {number} */ frame) {
    const { input } = this.timeSlider;
    input.max = `${this.take.points.length - 1}`;
    input.value = `${frame}`;
    showSliderValue(this.timeSlider, `${(frame * this.take.seconds).toFixed(2)} s`);
  }

  /** Make a take of a line that was drawn through some pixels, in place of any earlier one, and play it. */
  #playDrawnPath(/** @type {number[][]} */ trail) {
    const { map } = this;
    map.path = this.#resample(trail);
    map.draw();
    const points = smooth(map.path.map((place) => map.plane.latentPoint(place)));
    const take = { name: "drawn path", seconds: clips[0].seconds, points };
    const isFirstDrawn = this.takes.length === clips.length;
    if (isFirstDrawn) this.menu.append(new Option(take.name));
    this.takes[clips.length] = take;
    this.menu.selectedIndex = clips.length;
    this.#seek(0);
    this.#play();
  }

  /** Evenly spaced places along a trail of pixels, so that it is crossed as fast as the clips cross the map. */
  #resample(/** @type {number[][]} */ trail) {
    const distances = arcLengths(trail);
    const length = last(distances);
    const lengthInSteps = length / this.#meanClipStep() || 1; // 1 in place of 0 or NaN
    const nSteps = Math.min(Math.ceil(lengthInSteps), MAX_STEPS);
    const xs = trail.map(([x]) => x);
    const ys = trail.map(([, y]) => y);
    return indices(nSteps + 1).map((step) => {
      const distance = (length * step) / nSteps;
      return this.map.frame.toPlace([interpolate(distances, xs, distance), interpolate(distances, ys, distance)]);
    });
  }

  /** The mean distance in pixels from one frame of a clip to the next. */
  #meanClipStep() {
    const { scales } = this.map.frame;
    const { values } = this.map.plane;
    const stepTo = (/** @type {number} */ row) =>
      Math.hypot(...values.map((along, side) => (along[row] - along[row - 1]) * scales[side]));
    const steps = clips.flatMap(({ rows }) => Array.from(rows.slice(1), stepTo));
    return sum(steps) / steps.length;
  }
}
