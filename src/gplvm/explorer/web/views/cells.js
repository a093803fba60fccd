// A cell's genes at the probe, under one gene's course along the first dimension, which is pseudotime or an angle.

import { caption, INK, PROBE } from "../base/dom.js";
import { Frame } from "../base/frame.js";
import { extent, padded, scattered, steps } from "../base/numbers.js";
import { nameAt } from "../map/tree.js";
import { columns, comparable, ranked } from "../model/columns.js";
import { decoder } from "../model/decoder.js";
import { allRows, axisOf, means, pointOf, scene } from "../model/scene.js";
import { ProfileView } from "./profile.js";

const MOST_CELLS = 1500;
const POINTS = 50;
const BRANCHES = scene.axes.length > 1 && scene.lineages?.[1] ? scene.lineages : [];

/** @implements {View} */
export class CellsView extends ProfileView {
  chart = new Frame("course", `One ${scene.item} along ${scene.axes[0].name}`);
  cells = scattered(allRows, MOST_CELLS);
  times = steps(extent(means[0]), POINTS);
  gene = ranked[0];
  /** @type {number[][]} the mean and standard deviation at each of the times */
  course = [];
  /** @type {{name: string, times: number[], course: number[][]}[]} the same along each lineage, if there are several */
  lineages = [];
  /** @type {number[]} by row */
  levels = [];

  constructor(/** @type {HTMLElement} */ holder, /** @type {object} */ _options, /** @type {Page} */ page) {
    super(holder, { unordered: true }, page);
    this.map = page.map;
    const held = scene.axes.length > 1 ? ", with the other dimensions held at the ring's" : "";
    const dots = columns.measured ? "as measured" : "as the model fits them";
    const line = BRANCHES.length
      ? "The lines are what the model expects along each lineage"
      : `The line is what the model expects${held}`;
    const note = `Dots are cells, ${dots}. ${line}. Choose a ${scene.item} below.`;
    holder.prepend(this.chart.canvas, caption(note));
    this.chart.canvas.onpointerdown = this.chart.canvas.onpointermove = (event) => {
      const [time] = this.chart.toPlace(this.chart.pixelsOf(event));
      if (event.buttons) this.probe.moveTo(this.probe.point.with(0, time));
    };
    this.pin(this.gene);
  }

  list() {
    this.tracks.list(this.shown, (gene) => this.#draw(gene));
  }

  pin(/** @type {number} */ gene) {
    super.pin(gene);
    this.#draw(gene);
  }

  /** @type {View["show"]} */
  show(decoded, row, point) {
    const { chart, times, levels } = this;
    super.show(decoded, row, point);
    this.course = times.map((time) => decoder.column(point.with(0, time), this.gene));
    chart.paint(() => {
      for (const { colour, rows } of this.#groups())
        chart.dots([means[0], levels], rows, { colour, radius: 2, opacity: 0.55 });
      const lines = BRANCHES.length ? this.lineages : [{ name: "", times, course: this.course }];
      for (const line of lines) {
        const [mean, std] = [0, 1].map((part) => line.course.map((own) => own[part]));
        const own = BRANCHES.length ? (this.map.groups.find(({ name }) => name === line.name)?.colour ?? INK) : PROBE;
        chart.band(line.times, mean, BRANCHES.length ? [] : std, own);
      }
      for (const line of this.lineages)
        nameAt(chart, line.name, [line.times[line.times.length - 1], line.course[line.times.length - 1][0]]);
      chart.lines([chart.axes[1].range.map((level) => [point[0], level])], INK, 1, 0.7);
    });
  }

  /** @type {WeakMap<Group[], Group[]>} */
  #thinned = new WeakMap();

  /** The map's colours, for the cells that are drawn. */
  #groups() {
    const { groups } = this.map;
    const isDrawn = (/** @type {number} */ row) => row in this.levels;
    if (!this.#thinned.has(groups))
      this.#thinned.set(
        groups,
        groups.map((own) => ({ ...own, rows: own.rows.filter(isDrawn) })),
      );
    return this.#thinned.get(groups) ?? [];
  }

  #draw(/** @type {number} */ gene) {
    this.gene = gene;
    this.lineages = BRANCHES.map(({ name, points }) => ({
      name,
      times: points.map(([time]) => time),
      course: points.map((point) => decoder.column(point, gene)),
    }));
    for (const row of this.cells)
      this.levels[row] = columns.measured ? comparable(row, gene) : decoder.column(pointOf(row), gene)[0];
    const range = padded([...this.cells.map((row) => this.levels[row]), columns.low[gene], columns.high[gene]], 0.03);
    this.chart.axes = [axisOf(0), { title: columns.names[gene], range }];
    this.probe.refresh();
  }
}
