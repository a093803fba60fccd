// What the pointer does on the map. A drag depends on the mode, and a click goes to a row in all of them.

import { byId, element } from "../base/dom.js";
import { clamp } from "../base/numbers.js";
import { showTip } from "./tip.js";

const REACH = 12; // pixels within which a point is hit
const WOBBLE = 3; // and within which a press is still a click

export class Gestures {
  /** @type {Mode | undefined} */
  #mode;
  /** @type {{mode: Mode | undefined, trail: number[][]} | null} */
  #press = null;

  /**
   * @param {import("./map.js").LatentMap} map
   * @param {import("./probe.js").Probe} probe
   * @param {Select} select
   */
  constructor(map, probe, select) {
    this.map = map;
    this.probe = probe;
    /** @type {Mode} */
    this.probing = { move: (trail) => probe.drag(trail[trail.length - 1]) };
    this.add("Probe", this.probing).click();
    this.add("Pan", { move: (trail) => this.#pan(trail) });
    this.add("Lasso", { end: (trail, event) => select(map.within(trail.map(map.frame.toPlace)), event) });

    const stage = byId("stage");
    stage.onpointerdown = (event) => this.#down(event);
    stage.onpointermove = (event) => this.#move(event);
    stage.onpointerup = stage.onpointercancel = (event) => this.#up(event);
    stage.onpointerleave = () => showTip(null);
    stage.addEventListener("wheel", (event) => this.#wheel(event), { passive: false });
  }

  /** Offer another mode. One without `move` leaves a line behind the pointer. */
  add(/** @type {string} */ name, /** @type {Mode} */ mode) {
    const choice = element("button", { ariaPressed: "false" }, name);
    choice.onclick = () => {
      for (const other of byId("modes").children) other.ariaPressed = `${other === choice}`;
      [this.#mode, byId("stage").dataset.mode] = [mode, name];
    };
    return byId("modes").appendChild(choice);
  }

  #down(/** @type {PointerEvent} */ event) {
    if (event.button !== 0) return;
    const mode = event.target === this.probe.handle && this.#mode?.move ? this.probing : this.#mode;
    this.#press = { mode, trail: [this.map.frame.pixelsOf(event)] };
    byId("stage").setPointerCapture(event.pointerId);
    event.preventDefault();
    this.probe.handle.focus({ preventScroll: true });
  }

  #move(/** @type {PointerEvent} */ event) {
    const { map } = this;
    const pixels = map.frame.pixelsOf(event);
    showTip(event.buttons ? null : map.nearest(pixels, REACH), pixels, map.plane.dims);
    if (!this.#press) return;
    const { mode, trail } = this.#press;
    if (trail.length === 1 && Math.hypot(pixels[0] - trail[0][0], pixels[1] - trail[0][1]) <= WOBBLE) return;
    trail.push(pixels);
    if (mode?.move) mode.move(trail);
    else byId("trail").setAttribute("points", trail.join(" "));
  }

  #up(/** @type {PointerEvent} */ event) {
    const press = this.#press;
    this.#press = null;
    byId("trail").setAttribute("points", "");
    if (!press || event.type === "pointercancel") return;
    const { mode, trail } = press;
    const row = this.map.nearest(trail[0], REACH);
    if (trail.length > 1) mode?.end?.(trail, event);
    else if (row !== null) this.probe.visit(row);
    else if (mode === this.probing) this.probe.drag(trail[0]);
  }

  #pan(/** @type {number[][]} */ trail) {
    const [[from, to], { ranges, frame }] = [trail.slice(-2), this.map];
    this.map.show(ranges.map((range, side) => range.map((end) => end - (to[side] - from[side]) / frame.scales[side])));
  }

  /** A pinch counts as Ctrl. A plain wheel scrolls the page, unless the reader has chosen to pan. */
  #wheel(/** @type {WheelEvent} */ event) {
    if (!event.ctrlKey && byId("stage").dataset.mode !== "Pan") return;
    event.preventDefault();
    const { frame } = this.map;
    this.map.zoom(Math.exp(-clamp(event.deltaY, -30, 30) / 100), frame.toPlace(frame.pixelsOf(event)));
  }
}
