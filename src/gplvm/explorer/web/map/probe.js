// The probe: a latent point that pointer, keys and sliders move, and that is decoded once for each frame.
// Its handle is an element above the map, so that a drag does not redraw the map.

import { byId, showSliderValue, slider } from "../base/dom.js";
import { clampToRange, squaredDistance } from "../base/numbers.js";
import { formatNumber } from "../base/text.js";
import { currentInputs } from "../model/inputs.js";
import { predict } from "../model/predictions.js";
import { describeRarity, describeRow, describeWorstCell, flagged } from "../model/rows.js";
import { inAxisUnits, isReversed, latentRanges, pointOf, scene } from "../model/scene.js";

/** The factor by which a key or a button zooms. */
export const ZOOM = 1.6;
/** @type {Record<string, number>} */
const ZOOM_KEYS = { "+": ZOOM, "=": ZOOM, "-": 1 / ZOOM };
/** @type {Record<string, number[]>} */
const ARROW_KEYS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };
const STEP = 6; // pixels, for an arrow key
const STEP_WITH_SHIFT = 30;
const SAME_PLACE = 1; // pixels, within which a drag has come back to where it began

/** The latent point that the view shows, and the controls that move it. */
export class Probe {
  handle = byId("probe");
  point = pointOf(0);
  /** @type {number | null} the row that it rests on */
  row = null;
  /** @type {Decoded | null} */
  decoded = null;
  /** @type {View | null} */
  view = null;
  /** Its place on the map. */
  at = [0, 0];
  /** @type {Position & {row: number | null}} where it was last put, other than by a drag */
  #dragOrigin = { point: this.point, place: this.at, row: null };
  #isFrameRequested = false;
  /** @type {(row: number) => void} called when it comes to a row */
  onvisit = () => {};

  constructor(/** @type {import("./map.js").LatentMap} */ map) {
    this.map = map;
    this.sliders = scene.axes.map(({ name }, dim) => {
      const control = slider(name, latentRanges[dim], (value) => this.moveTo(this.point.with(dim, value)));
      control.input.dir = isReversed(dim) ? "rtl" : "ltr";
      return control;
    });
    byId("sliders").append(...this.sliders.map(({ label }) => label));
    map.frame.onpaint = () => this.#positionHandle();
    this.handle.onkeydown = (event) => this.#onKey(event);
  }

  /**
   * Move to a latent point, which may be a row's. On the picture, a point has no one place unless that is given.
   * @type {(point: number[], row?: number | null, place?: number[]) => void}
   */
  moveTo(point, row = null, place = this.#placeOf(point, row)) {
    this.#dragOrigin = { point, place, row };
    this.#put(point, row, place);
  }

  /** Move to a row. */
  visit(/** @type {number} */ row) {
    this.moveTo(pointOf(row), row);
  }

  /** Move to the latent point under some pixels of the map. Back where the drag began, that may be a row's again. */
  drag(/** @type {number[]} */ pixels) {
    const { frame, plane } = this.map;
    const origin = this.#dragOrigin;
    const place = frame.toPlace(pixels);
    const isBack = squaredDistance(pixels, frame.toPixels(origin.place)) < SAME_PLACE ** 2;
    if (isBack) this.#put(origin.point, origin.row, origin.place);
    else this.#put(plane.latentPoint(place, origin), null, place);
  }

  /** Decode and show the point at the next frame, however often this is called before that. */
  refresh() {
    if (this.#isFrameRequested) return;
    this.#isFrameRequested = true;
    requestAnimationFrame(() => this.#update());
  }

  /**
   * Be at a point, and show it at the next frame.
   * @type {(point: number[], row: number | null, place: number[]) => void}
   */
  #put(point, row, place) {
    this.point = point;
    this.row = row;
    this.at = place;
    if (row !== null) {
      currentInputs.follow(row);
      this.onvisit(row);
    }
    this.refresh();
  }

  /** The place of a row if it has one, or else of a point. That keeps its height if the vertical axis is not latent. */
  #placeOf(/** @type {number[]} */ point, /** @type {number | null} */ row) {
    const { map } = this;
    if (row !== null && map.placeOf(row).every(Number.isFinite)) return map.placeOf(row);
    const [, height] = this.at;
    const [, heightRange] = map.ranges;
    return map.plane.placeOf(point, clampToRange(height, heightRange));
  }

  /** Decode the point, and bring everything that shows it up to date. */
  #update() {
    const { point, row } = this;
    this.#isFrameRequested = false;
    this.#positionHandle();
    this.decoded = predict(point, row);
    this.view?.show(this.decoded, row, point);
    this.#updateSliders();
    this.#updateDescription();
    this.#keepDescriptionHeight();
  }

  /** Put the handle at its place, or fade it at the edge if that is out of view. */
  #positionHandle() {
    const { frame } = this.map;
    const visiblePlace = frame.toPlace(frame.toPixels(this.at));
    const [x, y] = frame.toPixels(visiblePlace);
    this.handle.style.transform = `translate(${x}px, ${y}px)`;
    this.handle.classList.toggle("outside", !this.map.isInView(this.at));
  }

  /** Show each coordinate in its axis's units. */
  #updateSliders() {
    for (const [dim, control] of this.sliders.entries()) {
      const [low, high] = latentRanges[dim];
      const span = Math.abs(inAxisUnits(dim, high) - inAxisUnits(dim, low));
      control.input.value = `${this.point[dim]}`;
      showSliderValue(control, formatNumber(inAxisUnits(dim, this.point[dim]), span / 25));
    }
  }

  /** Say which row the probe is at, and whether that is unusual. */
  #updateDescription() {
    const { row } = this;
    if (row === null) {
      announce("where", `A new ${scene.noun}. Click a point to go to a known one.`);
      announce("flag", "");
      return;
    }
    announce("where", `At ${describeRow(row).join(" · ")}`);
    const reason = scene.flags?.reason ?? `${describeRarity(row)} would fit this badly`;
    const worst = describeWorstCell(row);
    const warning = `Unusual: ${reason}.${worst && ` Most surprising: ${worst}.`}`;
    announce("flag", flagged?.[row] ? warning : "");
  }

  /** The description only ever grows, so that the view below it stays still during a drag. */
  #keepDescriptionHeight() {
    if (this.row === null) return;
    const about = byId("about");
    about.style.minHeight = `${about.offsetHeight}px`;
  }

  /** Arrows move the probe, Enter takes it to the nearest row, and plus and minus zoom about it. */
  #onKey(/** @type {KeyboardEvent} */ event) {
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    const { map, at } = this;
    const pixels = map.frame.toPixels(at);
    if (event.key in ARROW_KEYS) {
      const step = event.shiftKey ? STEP_WITH_SHIFT : STEP;
      this.drag(pixels.map((pixel, side) => pixel + step * ARROW_KEYS[event.key][side]));
    } else if (event.key === "Enter") {
      this.visit(map.nearest(pixels) ?? 0);
    } else if (event.key in ZOOM_KEYS) {
      map.zoom(ZOOM_KEYS[event.key], map.isInView(at) ? at : map.centre);
    } else {
      return;
    }
    event.preventDefault();
  }
}

/**
 * Set an element's text only if it differs, since a screen reader announces every change.
 * @type {(id: string, text: string) => void}
 */
function announce(id, text) {
  if (byId(id).textContent !== text) byId(id).textContent = text;
}
