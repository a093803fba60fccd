// What the pointer does on the map. A drag depends on the mode, and a click goes to a row in all of them.

import { byId, element } from "../base/dom.js";
import { clamp, last } from "../base/numbers.js";
import { hideTooltip, showTooltip } from "./tooltip.js";

const HIT_RADIUS = 12; // pixels within which a point is hit
const CLICK_RADIUS = 3; // pixels within which a press is still a click
const MAX_WHEEL_STEP = 30; // so that one notch of a wheel zooms by at most 35%

/** The listener to the pointer. The `trail` of a drag is the list of pixels that it has passed. */
export class Gestures {
  /** @type {Mode | undefined} */
  #mode;
  /** @type {{mode: Mode | undefined, trail: number[][]} | null} while the button is down */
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
    this.probeMode = { move: (trail) => probe.drag(last(trail)) };
    const probeButton = this.addMode("Probe", this.probeMode);
    this.addMode("Pan", { move: (trail) => this.#pan(trail) });
    this.addMode("Lasso", { end: (trail, event) => select(map.rowsWithin(trail.map(map.frame.toPlace)), event) });
    probeButton.click();

    const stage = byId("stage");
    stage.onpointerdown = (event) => this.#onPress(event);
    stage.onpointermove = (event) => this.#onMove(event);
    stage.onpointerup = (event) => this.#onRelease(event);
    stage.onpointercancel = () => this.#endPress();
    stage.onpointerleave = hideTooltip;
    stage.addEventListener("wheel", (event) => this.#onWheel(event), { passive: false });
  }

  /** Offer another mode, and return its button. One without `move` leaves a line behind the pointer. */
  addMode(/** @type {string} */ name, /** @type {Mode} */ mode) {
    const choice = element("button", { ariaPressed: "false" }, name);
    choice.onclick = () => {
      for (const other of byId("modes").children) other.ariaPressed = `${other === choice}`;
      this.#mode = mode;
      byId("stage").dataset.mode = name;
    };
    byId("modes").append(choice);
    return choice;
  }

  /** Begin a click or a drag. The probe's handle can be dragged in any mode that draws no line. */
  #onPress(/** @type {PointerEvent} */ event) {
    if (event.button !== 0) return;
    const grabsProbe = event.target === this.probe.handle && this.#mode?.move;
    this.#press = { mode: grabsProbe ? this.probeMode : this.#mode, trail: [this.map.frame.pixelsOf(event)] };
    byId("stage").setPointerCapture(event.pointerId);
    event.preventDefault();
    this.probe.handle.focus({ preventScroll: true });
  }

  /** Describe the row under the pointer, or go on with a drag. */
  #onMove(/** @type {PointerEvent} */ event) {
    const { map } = this;
    const pixels = map.frame.pixelsOf(event);
    const hovered = event.buttons ? null : map.nearest(pixels, HIT_RADIUS);
    if (hovered === null) hideTooltip();
    else showTooltip(hovered, pixels, map.plane.describeCoordinates(hovered));

    if (!this.#press) return;
    const { mode, trail } = this.#press;
    const [x, y] = pixels;
    const [startX, startY] = trail[0];
    const isStillClick = trail.length === 1 && Math.hypot(x - startX, y - startY) <= CLICK_RADIUS;
    if (isStillClick) return;
    trail.push(pixels);
    if (mode?.move) mode.move(trail);
    else byId("trail").setAttribute("points", trail.join(" "));
  }

  /** End a drag, or act on a click. */
  #onRelease(/** @type {PointerEvent} */ event) {
    const press = this.#press;
    this.#endPress();
    if (!press) return;
    const { mode, trail } = press;
    if (trail.length > 1) {
      mode?.end?.(trail, event);
      return;
    }
    const [clicked] = trail;
    const row = this.map.nearest(clicked, HIT_RADIUS);
    if (row !== null) this.probe.visit(row);
    else if (mode === this.probeMode) this.probe.drag(clicked);
  }

  /** Forget the press, and rub out its line. */
  #endPress() {
    this.#press = null;
    byId("trail").setAttribute("points", "");
  }

  /** Move the map by the last step of a drag. */
  #pan(/** @type {number[][]} */ trail) {
    const { ranges, frame } = this.map;
    const from = trail[trail.length - 2];
    const to = last(trail);
    const shifts = frame.scales.map((scale, side) => (to[side] - from[side]) / scale);
    this.map.show(ranges.map((range, side) => range.map((end) => end - shifts[side])));
  }

  /** Zoom about the pointer. A pinch counts as Ctrl. A plain wheel scrolls the page, unless the mode is Pan. */
  #onWheel(/** @type {WheelEvent} */ event) {
    if (!event.ctrlKey && byId("stage").dataset.mode !== "Pan") return;
    event.preventDefault();
    const { frame } = this.map;
    const factor = Math.exp(-clamp(event.deltaY, -MAX_WHEEL_STEP, MAX_WHEEL_STEP) / 100);
    this.map.zoom(factor, frame.toPlace(frame.pixelsOf(event)));
  }
}
