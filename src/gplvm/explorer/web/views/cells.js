// A cell's genes at the probe, under one gene's course along the first dimension, which is pseudotime or an angle.

import { caption, INK, PROBE } from "../base/dom.js";
import { Frame } from "../base/frame.js";
import { extent, padded, scattered, steps } from "../base/numbers.js";
import { columns, comparable, ranked } from "../model/columns.js";
import { decoder } from "../model/decoder.js";
import { allRows, axisOf, means, pointOf, scene } from "../model/scene.js";
import { ProfileView } from "./profile.js";

const MOST_CELLS = 1500;
const POINTS = 50;

/** @implements {View} */
export class CellsView extends ProfileView {
  chart = new Frame("course", `One ${scene.item} along ${scene.axes[0].name}`);
  cells = scattered(allRows, MOST_CELLS);
  times = steps(extent(means[0]), POINTS);
  gene = ranked[0];
  /** @type {number[][]} the mean and standard deviation at each of the times */
  course = [];
  /** @type {number[]} by row */
  levels = [];

  constructor(/** @type {HTMLElement} */ holder, /** @type {object} */ _options, /** @type {Page} */ page) {
    super(holder, { unordered: true }, page);
    this.map = page.map;
    const held = scene.axes.length > 1 ? ", with the other dimensions held at the ring's" : "";
    const dots = columns.measured ? "as measured" : "as the model fits them";
    const note = `Dots are cells, ${dots}. The line is what the model expects${held}. Choose a ${scene.item} below.`;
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
      const [mean, std] = [0, 1].map((part) => this.course.map((own) => own[part]));
      chart.band(times, mean, std, PROBE);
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
    for (const row of this.cells)
      this.levels[row] = columns.measured ? comparable(row, gene) : decoder.column(pointOf(row), gene)[0];
    const range = padded([...this.cells.map((row) => this.levels[row]), columns.low[gene], columns.high[gene]], 0.03);
    this.chart.axes = [axisOf(0), { title: columns.names[gene], range }];
    this.probe.refresh();
  }
}
