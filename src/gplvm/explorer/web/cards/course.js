// The course of the subject that the probe last visited: a chart for each column, of its rows and of the model's band.

import { byId, element, INK, PROBE, reveal, SOFT } from "../base/dom.js";
import { Frame, roundTicks } from "../base/frame.js";
import { evenSample, extent, indices, linspace, paddedRange } from "../base/numbers.js";
import { formatCount, formatDate, formatNumber } from "../base/text.js";
import { columns, measurement } from "../model/columns.js";
import { inputControls } from "../model/inputs.js";
import { nameOf } from "../model/rows.js";
import { scene } from "../model/scene.js";
import { rowsOfSubject, subjectLabelOf } from "../model/subjects.js";

const FIRST_CHARTS = 12; // that are shown until the reader asks for all
const DATE_TICKS = 3;
const VERTICAL_TICKS = 6; // at most

/** @typedef {{x: number[], low: number[], median: number[], high: number[]}} Band three curves, at the places `x` */

/**
 * An axis with all of a column's levels, or else one that spans a subject's values and band.
 * @type {(column: number, values: number[], band: Band | null) => Axis}
 */
function verticalAxis(column, values, band) {
  const title = columns.names[column];
  const levels = columns.levels?.[column];
  if (levels) {
    const ticks = evenSample(indices(levels.length), VERTICAL_TICKS).map((at) => ({ at, text: levels[at] }));
    return { title, range: paddedRange([0, levels.length - 1]), ticks };
  }
  const drawn = [...values, ...(band?.low ?? []), ...(band?.high ?? [])].filter(Number.isFinite);
  const range = paddedRange(drawn.length ? drawn : [columns.low[column], columns.high[column]]);
  return { title, range, ticks: roundTicks(range, VERTICAL_TICKS) };
}

/** The charts of one subject's rows. Clicking in one visits the row that is nearest in time. */
export class CourseCard {
  /** @type {number | null} the row that was last visited */
  row = null;

  /**
   * @param {Courses} courses
   * @param {(row: number) => void} visit
   */
  constructor(courses, visit) {
    this.courses = courses;
    this.visit = visit;
    const control = inputControls.find(({ name }) => name === courses.timeName);
    this.logScale = control?.isLogAxis && !control.dated ? control.logScale * control.unit : 0;
    this.charts = Array.from(courses.columns, (column, position) => {
      const frame = new Frame("chart", `${columns.names[column]} in the rows of one subject`);
      frame.onDragAcross((x) => this.#visitNearest(x));
      return { frame, column, position };
    });
    this.#layOutCharts();
    byId("earlier").onclick = () => this.#step(-1);
    byId("later").onclick = () => this.#step(1);
    byId("course-card").hidden = false;
    byId("to-course").hidden = false;
    byId("to-course").onclick = () => reveal(byId("course-card"));
  }

  /** Put the charts on the page. Any beyond the first few are hidden behind a link. */
  #layOutCharts() {
    const holders = this.charts.map(({ frame }, i) => element("div", { hidden: i >= FIRST_CHARTS }, frame.canvas));
    byId("courses").append(...holders);
    const showAll = byId("all-courses");
    showAll.textContent = `Show all ${holders.length} charts`;
    showAll.hidden = holders.length <= FIRST_CHARTS;
    showAll.onclick = () => {
      for (const holder of holders) holder.hidden = false;
      showAll.hidden = true;
    };
  }

  /** The rows of the subject, in order. */
  get rows() {
    return rowsOfSubject.get(this.courses.subjectOfRow[this.row ?? 0]) ?? [];
  }

  /** Show the subject of this row. */
  show(/** @type {number} */ row) {
    if (row === this.row) return;
    this.row = row;
    const { rows } = this;
    const xs = rows.map((each) => this.#xOf(each));
    for (const { frame, column, position } of this.charts) {
      const values = rows.map((each) => measurement(each, column));
      const band = this.band(position);
      frame.axes = [this.#horizontalAxis([...xs, ...(band?.x ?? [])]), verticalAxis(column, values, band)];
      frame.paint(() => {
        if (band) frame.interval(band.x, band, PROBE);
        frame.verticalLine(this.#xOf(row), SOFT, 0.6);
        frame.dots([xs, values], indices(rows.length), { colour: INK, radius: 3 });
      });
    }
    byId("course-title").textContent = `${this.#subjectName()}: ${formatCount(rows.length, scene.noun)}`;
    byId("to-course").textContent = `${byId("course-title").textContent}, drawn below`;
    byId("course-note").textContent = this.#describe();
  }

  /**
   * The band of the column at this position in `courses.columns`, or null if the page had no room for the subject's.
   * @type {(position: number) => Band | null}
   */
  band(position) {
    const { courses } = this;
    const slot = courses.subjects.indexOf(courses.subjectOfRow[this.row ?? 0]);
    if (slot < 0) return null;
    const nTimes = courses.times.length / courses.subjects.length;
    // Without times there is one prediction, which is drawn level across all the rows.
    const steps = nTimes > 1 ? indices(nTimes).map((step) => slot * nTimes + step) : [slot, slot];
    const x = nTimes > 1 ? steps.map((step) => this.#toAxis(courses.times[step])) : [0.5, this.rows.length + 0.5];
    const curve = (/** @type {Numbers} */ values) =>
      steps.map((step) => values[step * courses.columns.length + position]);
    return { x, low: curve(courses.low), median: curve(courses.median), high: curve(courses.high) };
  }

  /** A time's place along the horizontal axis, which may be logarithmic. */
  #toAxis(/** @type {number} */ time) {
    return this.logScale ? Math.asinh(time / this.logScale) : time;
  }

  /** A row's place along the horizontal axis: its time, or without times its number within the subject. */
  #xOf(/** @type {number} */ row) {
    return this.courses.timeName === null ? this.rows.indexOf(row) + 1 : this.#toAxis(this.courses.rowTimes[row]);
  }

  /**
   * An axis that spans these places, with ticks that are dates, numbers of rows, powers of ten or round numbers.
   * @type {(xs: number[]) => Axis}
   */
  #horizontalAxis(xs) {
    const { timeName, dated } = this.courses;
    const axis = { title: timeName ?? scene.noun, range: paddedRange(xs.filter(Number.isFinite), 0.04) };
    const [first, last] = extent(xs);
    if (dated) {
      const times = linspace([first, last], 2 * DATE_TICKS + 1).filter((_, i) => i % 2);
      return { ...axis, ticks: times.map((at) => ({ at, text: formatDate(at) })) };
    }
    if (timeName === null) return { ...axis, ticks: this.rows.map((_, i) => ({ at: i + 1, text: `${i + 1}` })) };
    if (!this.logScale) return axis;
    const lowestPower = Math.ceil(Math.log10(this.logScale));
    const highestPower = Math.floor(Math.log10(this.logScale * Math.sinh(last)) + 1e-9);
    const powers = indices(highestPower - lowestPower + 1).map((i) => 10 ** (lowestPower + i));
    return { ...axis, ticks: [0, ...powers].map((time) => ({ at: this.#toAxis(time), text: formatNumber(time, 0) })) };
  }

  /** The subject's label, if the page may show that. */
  #subjectName() {
    const { group } = this.courses;
    if (subjectLabelOf) return `${group} ${subjectLabelOf(this.row ?? 0)}`;
    return `The ${group ?? "group"} of ${nameOf(this.rows[0])}`;
  }

  /** The caption below the charts. */
  #describe() {
    const { courses } = this;
    let text = "Click a point on the map to choose another. ";
    if (courses.columns.length < columns.names.length) {
      text += columns.kinds ? "Classes and constant columns have no chart. " : "These are the columns that vary most. ";
    }
    text += "Dots are measured. ";
    if (!this.band(0)) return `${text}The page has room for only ${courses.subjects.length} bands, and not this one.`;
    text += `The band would hold 90% of further ${scene.noun}s, given all of these.`;
    if (inputControls.length > 1) text += ` The other inputs are those of the nearest ${scene.noun}.`;
    return text;
  }

  /** Visit the subject's row that is nearest to a place along the horizontal axis. */
  #visitNearest(/** @type {number} */ x) {
    const distance = (/** @type {number} */ row) => Math.abs(this.#xOf(row) - x);
    const [nearest] = this.rows.toSorted((a, b) => distance(a) - distance(b));
    this.visit(nearest);
  }

  /** Visit the subject's next row, or its previous one. */
  #step(/** @type {number} */ direction) {
    const { rows } = this;
    const next = rows[rows.indexOf(this.row ?? 0) + direction];
    if (next !== undefined) this.visit(next);
  }
}
