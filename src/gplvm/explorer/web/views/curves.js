// The curve of a task at the probe along one input, with every input open to setting, and the tasks most like it.

import { bar, button, caption, element, FAINT, INK, PROBE, slider, tableHead, tableRow, track } from "../base/dom.js";
import { Frame } from "../base/frame.js";
import { clamp, evenSample, extent, indices, last, linspace, paddedRange, splitRows, sum } from "../base/numbers.js";
import { formatNumber } from "../base/text.js";
import { decoder } from "../model/decoder.js";
import { nameOf } from "../model/rows.js";
import { allRows } from "../model/scene.js";

const Z_90 = 1.645; // standard deviations each way, which hold 90% of a normal distribution
const N_POINTS = 150; // along the curve
const MAX_BACKGROUND_CURVES = 40;
const MAX_SIMILAR_TASKS = 5;
const MIN_OPACITY = 0.12; // of a measurement at distant inputs
const FADING_RATE = 8; // of its opacity, with the squared distance in lengthscales
const SAME_SETTING = 1e-5; // relative difference, since a box shows six digits

const taskDecoder = /** @type {import("../model/task-decoder.js").TaskDecoder} */ (/** @type {unknown} */ (decoder));

/** @typedef {{label: HTMLElement, fields: (HTMLInputElement | HTMLSelectElement)[]}} InputControl */

/**
 * A menu whose values are the positions of its texts.
 * @type {(texts: string[], properties: Properties<HTMLSelectElement>) => HTMLSelectElement}
 */
function numberedMenu(texts, properties) {
  const options = texts.map((text, position) => new Option(text, `${position}`));
  return element("select", { ...properties, autocomplete: "off" }, ...options);
}

/**
 * The chart of a task's output against one input, the controls of all inputs, and the table of similar tasks.
 * @implements {View}
 */
export class CurvesView {
  title = "The curve that the model predicts here";
  chart = new Frame("curves", "The predicted curve, with its band");
  readout = element("p", { id: "readout" });
  similarTasks = element("tbody");
  /** @type {number[]} the values of the plotted input */
  x = [];
  /** @type {number | null | undefined} the row for which the vertical axis was chosen, or undefined if it must be */
  #axesChosenFor;

  constructor(/** @type {HTMLElement} */ holder, /** @type {CurvesOptions} */ options, /** @type {Page} */ page) {
    const { inputs, comparable, measurements } = options;
    this.options = options;
    this.page = page;
    this.plottedInput = options.first;
    /** The current value of each input. */
    this.settings = inputs.map(({ start }) => start);
    this.measuredInputs = splitRows(measurements.inputs, measurements.task.length);
    this.controls = inputs.map(({ classes }, input) =>
      classes.length ? this.#classControl(input) : this.#numberControl(input),
    );
    this.chart.onDragAcross((value) => this.#setInput(this.plottedInput, value));

    let note = "The band is the 90% range of a new measurement.";
    if (comparable) note += " Grey curves are known tasks.";
    if (inputs.length > 1) note += " Measurements fade as their other inputs differ from those set.";
    const similarHead = tableHead("Most alike", "Correlation in the model", "");
    holder.append(
      this.#plottedInputControl(),
      this.chart.canvas,
      this.readout,
      ...this.controls.map(({ label }) => label),
      caption(note),
      element("table", { id: "similar", className: "bars" }, similarHead, this.similarTasks),
    );
    this.#setInput(0, this.settings[0]);
  }

  /**
   * Draw the curve. The last of the decoded values is at the settings, and the others are along `x`.
   * @type {View["show"]}
   */
  show({ mean, std }, row, point) {
    const { chart, x, plottedInput } = this;
    const { comparable, measurements } = this.options;
    const halfWidths = Array.from(std, (value) => Z_90 * value);
    const backgroundTasks = comparable ? evenSample(allRows, MAX_BACKGROUND_CURVES) : [];
    const background = backgroundTasks.map((task) => taskDecoder.curves.mean(task));
    const ofThisTask = indices(measurements.task.length).filter((i) => measurements.task[i] === row);

    const atSettings = this.#predictionAtSettings({ mean: last(mean), std: last(std) }, row, ofThisTask);

    const bandEdges = x.flatMap((_, i) => [mean[i] - halfWidths[i], mean[i] + halfWidths[i]]);
    this.#chooseAxes(row, [...bandEdges, ...ofThisTask.map((i) => measurements.values[i])], background);
    chart.paint(() => {
      const backgroundPaths = background.map((curve) => x.map((at, i) => [at, curve[i]]));
      chart.lines(backgroundPaths, FAINT);
      chart.band(x, mean, halfWidths, PROBE);
      for (const i of ofThisTask) {
        const inputs = this.measuredInputs[i];
        const style = { colour: INK, radius: 3, opacity: this.#opacityAt(inputs) };
        chart.dot([inputs[plottedInput], measurements.values[i]], style);
      }
      chart.verticalLine(this.settings[plottedInput], INK, 0.6);
      chart.dot([this.settings[plottedInput], atSettings.mean], { colour: PROBE, radius: 4.5 });
    });

    this.#showReadout(atSettings);
    this.#showSimilarTasks(point, row);
  }

  /**
   * The prediction at the settings. If a task's curve is only close to the model's, and one of its measurements was
   * made at these settings, then the model's own prediction takes the place of the `decoded` one.
   * @type {(decoded: Prediction, row: number | null, ofThisTask: number[]) => Prediction & {isRough?: boolean}}
   */
  #predictionAtSettings(decoded, row, ofThisTask) {
    const { mean, std } = this.options.measurements;
    if (!mean || !std || row === null || taskDecoder.curves.isExact(row)) return decoded;
    const isSet = (/** @type {number} */ value, /** @type {number} */ input) =>
      Math.abs(value - this.settings[input]) <= SAME_SETTING * Math.abs(value);
    const found = ofThisTask.find((i) => this.measuredInputs[i].every(isSet));
    return found === undefined ? { ...decoded, isRough: true } : { mean: mean[found], std: std[found] };
  }

  /** Write a prediction below the chart, with its 90% range. */
  #showReadout(/** @type {Prediction & {isRough?: boolean}} */ { mean, std, isRough }) {
    const halfWidth = Z_90 * std;
    const format = (/** @type {number} */ value) => formatNumber(value, halfWidth);
    const range = `${format(mean - halfWidth)} to ${format(mean + halfWidth)}`;
    this.readout.textContent = `${this.options.output}: ${isRough ? "about " : ""}${format(mean)} (90% range ${range})`;
  }

  /** The menu of which input to plot, which is hidden if there is only one. */
  #plottedInputControl() {
    const names = this.options.inputs.map(({ name }) => name);
    const menu = numberedMenu(names, { id: "along" });
    menu.selectedIndex = this.plottedInput;
    menu.onchange = () => {
      this.plottedInput = Number(menu.value);
      this.#setInput(this.plottedInput, this.settings[this.plottedInput]);
    };
    return element("div", { className: "controls", hidden: names.length < 2 }, element("label", {}, "Along", menu));
  }

  /**
   * A menu of an input's classes.
   * @type {(input: number) => InputControl}
   */
  #classControl(input) {
    const { name, classes } = this.options.inputs[input];
    const menu = numberedMenu(classes, { ariaLabel: name });
    menu.onchange = () => this.#setInput(input, Number(menu.value));
    const label = element("label", { className: "slider wide" }, element("span", {}, name), menu);
    return { label, fields: [menu] };
  }

  /**
   * A slider for an input, and a box for an exact value.
   * @type {(input: number) => InputControl}
   */
  #numberControl(input) {
    const { name, range } = this.options.inputs[input];
    const control = slider(name, range, (value) => this.#setInput(input, Number(value.toPrecision(4))));
    const box = element("input", { type: "number", step: "any", ariaLabel: `${name}, exactly`, autocomplete: "off" });
    box.onchange = () => {
      const typed = box.valueAsNumber;
      this.#setInput(input, Number.isFinite(typed) ? typed : this.settings[input]);
    };
    control.output.replaceWith(box);
    return { label: control.label, fields: [control.input, box] };
  }

  /** Set one input, and have the curves predicted anew. */
  #setInput(/** @type {number} */ input, /** @type {number} */ value) {
    const { plottedInput, settings } = this;
    const nClasses = this.options.inputs[input].classes.length;
    settings[input] = nClasses ? clamp(Math.round(value), 0, nClasses - 1) : value;
    for (const [i, { fields }] of this.controls.entries()) {
      for (const field of fields) field.value = `${Number(settings[i].toPrecision(6))}`;
    }
    this.x = linspace(this.#plottedRange(), N_POINTS);
    const alongCurve = this.x.map((at) => settings.with(plottedInput, at));
    taskDecoder.curves.setInputs([...alongCurve, settings]);
    this.#axesChosenFor = undefined;
    this.page.probe.refresh();
  }

  /** The range of the plotted input, widened to hold its setting. Each class gets a step of equal width. */
  #plottedRange() {
    const { range, classes } = this.options.inputs[this.plottedInput];
    if (classes.length) return [-0.49, classes.length - 0.51];
    return extent([...range, this.settings[this.plottedInput]]);
  }

  /**
   * Tasks in the same units share a fixed vertical axis, so that a change shows as movement. For others it follows the
   * `values` that are drawn, whenever they leave it or fill under a quarter of it.
   * @type {(row: number | null, values: number[], background: Numbers[]) => void}
   */
  #chooseAxes(row, values, background) {
    const { inputs, output, comparable, measurements } = this.options;
    const [low, high] = this.chart.axes[1].range;
    const [min, max] = extent(values);
    const valuesFit = min > low && max < high && max - min > (high - low) / 4;
    if (this.#axesChosenFor === row && (comparable || valuesFit)) return;
    this.#axesChosenFor = row;
    const shown = comparable ? [...extent(measurements.values), ...background.flatMap(extent)] : values;
    const { name, classes } = inputs[this.plottedInput];
    const classTicks = classes.map((text, at) => ({ at, text: this.chart.truncate(text, 90) }));
    this.chart.axes = [
      { title: name, range: paddedRange(this.x, 0.015), ticks: classes.length ? classTicks : undefined },
      { title: output, range: paddedRange(shown, 0.12) },
    ];
  }

  /** The opacity of a measurement, which falls with the distance of its other inputs from the settings. */
  #opacityAt(/** @type {Numbers} */ measuredInputs) {
    const squares = this.options.inputs.map(({ lengthscale }, input) => {
      if (input === this.plottedInput) return 0;
      const squared = taskDecoder.curves.kernel.squaredDistanceAlong(
        input,
        measuredInputs[input],
        this.settings[input],
      );
      return squared / lengthscale ** 2;
    });
    return MIN_OPACITY + (1 - MIN_OPACITY) * Math.exp(-FADING_RATE * sum(squares));
  }

  /** List the tasks whose curves correlate most with the probe's. */
  #showSimilarTasks(/** @type {number[]} */ point, /** @type {number | null} */ row) {
    const correlations = taskDecoder.correlations(point, row);
    const others = allRows.filter((task) => task !== row);
    const mostSimilar = others.sort((a, b) => correlations[b] - correlations[a]).slice(0, MAX_SIMILAR_TASKS);
    const lines = mostSimilar.map((task) => {
      const link = button(nameOf(task), () => this.page.visit(task), "link");
      return tableRow(link, track(bar(0, correlations[task])), correlations[task].toFixed(2));
    });
    this.similarTasks.replaceChildren(...lines);
  }
}
