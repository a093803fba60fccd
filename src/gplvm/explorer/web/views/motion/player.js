// Playing the training clips, and a path that the reader has drawn, by moving the probe along them.

import { button, element, slider } from "../../base/dom.js";
import { sum, through, upTo } from "../../base/numbers.js";
import { means, pointOf, scene } from "../../model/scene.js";

const MOST_FRAMES = 3000;

/** @typedef {{name: string, seconds: number, points: number[][], rows?: Int32Array}} Take `seconds` are for each frame */

export class Player {
  /** @type {Take[]} */
  takes = (scene.clips ?? []).map((clip) => ({ ...clip, points: Array.from(clip.rows, pointOf) }));
  menu = element(
    "select",
    { id: "clip", ariaLabel: "Clip", autocomplete: "off" },
    ...this.takes.map(({ name }) => new Option(name)),
  );
  toggle = button("Play", () => (this.#started === null ? this.#play() : this.#pause()), "primary");
  position = slider("Time", [0, 1], (/** @type {number} */ frame) => this.#goTo(frame), "1");
  /** @type {number | null} when the first frame would have been shown, while it plays */
  #started = null;
  /** @type {number[] | null} the last point that it moved the probe to */
  #point = null;

  constructor(/** @type {Page} */ { probe, map, gestures }) {
    this.probe = probe;
    this.map = map;
    this.menu.onchange = () => this.#goTo(0);
    gestures.add("Draw a path", { end: (trail) => this.#follow(trail) });
  }

  get take() {
    return this.takes[this.menu.selectedIndex];
  }

  /** If the reader has moved the probe, stop. At a known frame, be ready to go on from there. */
  keepUp(/** @type {number | null} */ row, /** @type {number[]} */ point) {
    if (point === this.#point) return;
    this.#pause();
    const clip = this.takes.findIndex(({ rows }) => row !== null && rows?.includes(row));
    if (clip < 0 || row === null) return;
    this.menu.selectedIndex = clip;
    this.#mark(this.take.rows?.indexOf(row) ?? 0);
  }

  #play() {
    const frame = (/** @type {number} */ now) => {
      if (this.#started !== started || this.probe.point !== this.#point) return; // paused, or moved by the reader
      this.#move(Math.floor(Math.max(now - started, 0) / 1000 / this.take.seconds) % this.take.points.length);
      requestAnimationFrame(frame);
    };
    const started = performance.now() - 1000 * +this.position.input.value * this.take.seconds;
    [this.#started, this.toggle.textContent] = [started, "Pause"];
    this.#move(+this.position.input.value);
    requestAnimationFrame(frame);
  }

  #pause() {
    [this.#started, this.toggle.textContent] = [null, "Play"];
  }

  #goTo(/** @type {number} */ frame) {
    this.#pause();
    this.#move(frame);
  }

  #move(/** @type {number} */ frame) {
    const { points, rows } = this.take;
    this.#point = points[frame];
    this.probe.moveTo(points[frame], rows?.[frame] ?? null);
    this.#mark(frame);
  }

  #mark(/** @type {number} */ frame) {
    const { input, output } = this.position;
    Object.assign(input, { max: this.take.points.length - 1, value: frame });
    output.value = input.ariaValueText = `${(frame * this.take.seconds).toFixed(2)} s`;
  }

  /** A drawn line becomes a take, which crosses the map as fast as the clips do. */
  #follow(/** @type {number[][]} */ trail) {
    const { frame, plane } = this.map;
    const clips = scene.clips ?? [];
    const stepTo = (/** @type {number} */ row) =>
      Math.hypot(...plane.dims.map((q, side) => (means[q][row] - means[q][row - 1]) * frame.scales[side]));
    const strides = clips.flatMap(({ rows }) => Array.from(rows.slice(1), stepTo));
    const along = [0];
    for (let i = 1; i < trail.length; i++)
      along.push(along[i - 1] + Math.hypot(trail[i][0] - trail[i - 1][0], trail[i][1] - trail[i - 1][1]));
    const length = along[along.length - 1];
    const count = Math.min(Math.ceil((length * strides.length) / sum(strides) || 1), MOST_FRAMES);
    const sides = [0, 1].map((side) => trail.map((pixels) => pixels[side]));
    this.map.path = upTo(count + 1).map((i) =>
      frame.toPlace(sides.map((own) => through(along, own, (length * i) / count))),
    );
    this.map.draw();

    const take = {
      name: "drawn path",
      seconds: clips[0].seconds,
      points: smoothed(this.map.path.map((place) => plane.lift(place))),
    };
    if (this.takes.length === clips.length) this.menu.append(new Option(take.name));
    this.takes[clips.length] = take;
    this.menu.selectedIndex = clips.length;
    this.#goTo(0);
    this.#play();
  }
}

/** @type {(points: number[][]) => number[][]} a hand shakes, and hidden dimensions jump between the rows they follow */
function smoothed(points) {
  const last = points.length - 1;
  return points.map((point, i) =>
    i % last ? point.map((value, q) => (points[i - 1][q] + 2 * value + points[i + 1][q]) / 4) : point,
  );
}
