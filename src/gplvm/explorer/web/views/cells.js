// The view of single cells: a table of the genes at the probe, and a chart of one gene's expression along the first
// latent dimension, which is pseudotime or an angle. That curve is called the gene's time course.

import { caption, element, INK, PROBE } from "../base/dom.js";
import { Frame } from "../base/frame.js";
import { extent, linspace, paddedRange, scatteredSample } from "../base/numbers.js";
import { columns, normalisedMeasurement, rankedColumns } from "../model/columns.js";
import { decoder } from "../model/decoder.js";
import { allRows, axisOf, means, nDims, pointOf, scene } from "../model/scene.js";
import { geneTestTable } from "./gene-tests.js";
import { alongLineages } from "./lineages.js";
import { ProfileView } from "./profile.js";

const MAX_CELLS = 1500; // that are drawn as dots
const N_TIMES = 50; // at which the course is decoded

/**
 * The caption below the chart, which draws a gene's `trends`, or what the map decodes along one line or several.
 * @type {(trends: GeneTrends | undefined, isBranching: boolean) => string}
 */
function describeChart(trends, isBranching) {
  const dots = columns.measured ? "as measured" : "as the model fits them";
  let lines = "The line is what the model expects";
  if (trends) lines = "The lines are the trends of each lineage, with their 95% bands";
  else if (isBranching)
    lines = "The lines are what the model expects along each lineage, within one standard deviation";
  else if (nDims > 1) lines += ", with the other dimensions held at the ring's";
  return `Dots are cells, ${dots}. ${lines}. Choose a ${scene.item} below.`;
}

/**
 * The table of genes, below a chart of the chosen one against time.
 * @implements {View}
 */
export class CellsView extends ProfileView {
  chart = new Frame("course", `One ${scene.item} along ${scene.axes[0].name}`);
  drawnCells = scatteredSample(allRows, MAX_CELLS);
  times = linspace(extent(means[0]), N_TIMES);
  gene = rankedColumns[0];
  /** @type {[mean: number, std: number][]} the gene at each of the times, with the probe's other coordinates */
  course = [];
  /** @type {LineageCourse[]} the gene along each of several lineages */
  lineageCourses = [];
  /** @type {Group[]} the cells by their lineages */
  lineageGroups = [];
  /** The colour of each lineage. */
  key = element("div", { id: "lineage-key" });
  note = caption();
  testResults = element("div");
  /** @type {number[]} its expression by row, for the cells that are drawn */
  expression = [];
  /** @type {WeakMap<Group[], Group[]>} from groups to their drawn cells */
  #drawnGroups = new WeakMap();

  constructor(/** @type {HTMLElement} */ holder, /** @type {CellsOptions} */ options, /** @type {Page} */ page) {
    super(holder, { unordered: true }, page);
    this.map = page.map;
    this.options = options;
    holder.prepend(this.chart.canvas, this.key, this.note, this.testResults);
    this.chart.onDragAcross((time) => this.probe.moveTo(this.probe.point.with(0, time)));
    this.pin(this.gene);
  }

  /** List the genes, as links that choose them. */
  listColumns() {
    this.tracks.list(this.shownColumns, (gene) => this.#chooseGene(gene));
  }

  /** Bring a gene into the table, and into the chart. */
  pin(/** @type {number} */ gene) {
    super.pin(gene);
    this.#chooseGene(gene);
  }

  /**
   * Show the table, and the chart with a line at the probe's time.
   * @type {View["show"]}
   */
  show(decoded, row, point) {
    const { chart } = this;
    super.show(decoded, row, point);
    this.course = this.times.map((time) => {
      const { mean, std } = decoder.column(point.with(0, time), this.gene);
      return [mean, std];
    });
    const [probeTime] = point;
    chart.paint(() => {
      for (const { colour, rows } of this.#groups()) {
        chart.dots([means[0], this.expression], rows, { colour, radius: 2, opacity: 0.55 });
      }
      if (this.lineageCourses.length) this.#drawLineages();
      else this.#drawCourse();
      chart.verticalLine(probeTime, INK, 0.7);
    });
  }

  /** Draw the gene's course, in a band of one standard deviation. */
  #drawCourse() {
    const courseMeans = this.course.map(([mean]) => mean);
    const courseStds = this.course.map(([, std]) => std);
    this.chart.band(this.times, courseMeans, courseStds, PROBE);
  }

  /** Draw the gene along each lineage, in the colour of that lineage's cells. */
  #drawLineages() {
    const groups = this.#groups();
    const entries = this.lineageCourses.map(({ name, times, expression, halfWidths }) => {
      const colour = groups.find((group) => group.name === name)?.colour ?? INK;
      this.chart.band(times, expression, halfWidths, colour);
      return element("span", {}, element("i", { style: `background: ${colour}` }), name);
    });
    this.key.replaceChildren(...entries);
  }

  /**
   * The drawn cells in the map's colours, or by lineage if those do not tell the lineages apart.
   * They are kept, since this is asked in every frame of a drag.
   */
  #groups() {
    const isOnMap = (/** @type {LineageCourse} */ { name }) => this.map.groups.some((group) => group.name === name);
    const groups = this.lineageCourses.every(isOnMap) ? this.map.groups : this.lineageGroups;
    let drawn = this.#drawnGroups.get(groups);
    if (!drawn) {
      const isDrawn = new Set(this.drawnCells);
      drawn = groups.map((group) => ({ ...group, rows: group.rows.filter((row) => isDrawn.has(row)) }));
      this.#drawnGroups.set(groups, drawn);
    }
    return drawn;
  }

  /** Put another gene in the chart. */
  #chooseGene(/** @type {number} */ gene) {
    this.gene = gene;
    const { courses, groups, trends } = alongLineages(gene, this.options.trends);
    this.lineageCourses = courses;
    this.lineageGroups = groups;
    const inChartUnits = (/** @type {number} */ value) => (trends?.logged ? Math.log1p(value) : value);
    for (const row of this.drawnCells) {
      const value = columns.measured ? normalisedMeasurement(row, gene) : decoder.column(pointOf(row), gene).mean;
      this.expression[row] = inChartUnits(value);
    }
    const drawnValues = this.drawnCells.map((row) => this.expression[row]);
    const range = paddedRange(
      [...drawnValues, inChartUnits(columns.low[gene]), inChartUnits(columns.high[gene])],
      0.03,
    );
    const title = trends?.logged ? `log(1 + ${columns.names[gene]})` : columns.names[gene];
    this.chart.axes = [axisOf(0), { title, range }];
    this.key.replaceChildren();
    this.note.textContent = describeChart(trends, courses.length > 0);
    this.testResults.replaceChildren(geneTestTable(this.options.tests ?? [], gene));
    this.probe.refresh();
  }
}
