// The probe: a latent point that pointer, keys and sliders move, and that is decoded once a frame.

import { byId, slider } from "../base/dom.js";
import { clamp, extent } from "../base/numbers.js";
import { rounded } from "../base/text.js";
import { decoder } from "../model/decoder.js";
import { describe, oddest, rarity } from "../model/rows.js";
import { axisOf, pointOf, reading, scene, spans } from "../model/scene.js";

export const ZOOM = 1.6;
/** @type {Record<string, number[]>} */
const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };

export class Probe {
  handle = byId("probe");
  point = pointOf(0);
  /** @type {number | null} the row that it rests on */
  row = null;
  /** @type {Decoded | null} */
  decoded = null;
  /** @type {View | null} */
  view = null;
  #from = this.point; // where it was last put, other than by a drag
  #height = 0; // which it keeps if the second axis is not latent
  #isWaiting = false;

  constructor(/** @type {import("./map.js").LatentMap} */ map) {
    this.map = map;
    this.sliders = scene.axes.map(({ name }, q) => {
      const own = slider(name, spans[q], (/** @type {number} */ value) => this.moveTo(this.point.with(q, value)));
      own.input.dir = axisOf(q).range[0] === spans[q][0] ? "ltr" : "rtl";
      return own;
    });
    byId("sliders").append(...this.sliders.map(({ label }) => label));
    map.frame.onpaint = () => this.#place();
    this.handle.onkeydown = (event) => this.#press(event);
  }

  /** Where it is on the map. */
  get at() {
    const [across, up] = this.map.plane.dims;
    return [this.point[across], this.point[up] ?? clamp(this.#height, ...extent(this.map.ranges[1]))];
  }

  moveTo(/** @type {number[]} */ point, /** @type {number | null} */ row = null, from = point) {
    [this.point, this.row, this.#from] = [point, row, from];
    this.refresh();
  }

  visit(/** @type {number} */ row) {
    this.#height = this.map.plane.values[1][row];
    this.moveTo(pointOf(row), row);
  }

  drag(/** @type {number[]} */ pixels) {
    const place = this.map.frame.toPlace(pixels);
    this.#height = place[1];
    this.moveTo(this.map.plane.lift(place, this.#from), null, this.#from);
  }

  refresh() {
    if (!this.#isWaiting) requestAnimationFrame(() => this.#show());
    this.#isWaiting = true;
  }

  #place() {
    const { frame } = this.map;
    const [x, y] = frame.toPixels(frame.toPlace(frame.toPixels(this.at)));
    this.handle.style.transform = `translate(${x}px, ${y}px)`;
    this.handle.classList.toggle("outside", !this.map.isInView(this.at));
  }

  #show() {
    const { point, row } = this;
    this.#isWaiting = false;
    this.#place();
    this.decoded = decoder.decode(point, row);
    this.view?.show(this.decoded, row, point);
    for (const [q, { input, output }] of this.sliders.entries()) {
      const span = Math.abs(reading(q, spans[q][1]) - reading(q, spans[q][0]));
      input.value = `${point[q]}`;
      output.value = input.ariaValueText = rounded(reading(q, point[q]), span / 25);
    }
    const where =
      row === null ? `A new ${scene.noun}. Click a point to go to a known one.` : `At ${describe(row).join(" · ")}`;
    const isOdd = row !== null && scene.judged?.foreign[row];
    const flag = isOdd ? `Unusual: ${rarity(row)} would fit this badly. Most surprising: ${oddest(row)}.` : "";
    // They are announced when they change.
    for (const [id, text] of Object.entries({ where, flag }))
      if (byId(id).textContent !== text) byId(id).textContent = text;
  }

  #press(/** @type {KeyboardEvent} */ event) {
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    const { map, at } = this;
    const pixels = map.frame.toPixels(at);
    const step = event.shiftKey ? 30 : 6;
    if (event.key in ARROWS) this.drag(pixels.map((own, side) => own + step * ARROWS[event.key][side]));
    else if (event.key === "Enter") this.visit(map.nearest(pixels) ?? 0);
    else if ("+=-".includes(event.key))
      map.zoom(event.key === "-" ? 1 / ZOOM : ZOOM, map.isInView(at) ? at : map.centre);
    else return;
    event.preventDefault();
  }
}
