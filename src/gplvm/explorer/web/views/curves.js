// The curve of a task at the probe along one input, with every input open to setting, and the tasks most like it.

import { bar, button, caption, element, FAINT, INK, PROBE, slider, tableHead, tableRow, track } from "../base/dom.js";
import { Frame } from "../base/frame.js";
import { clamp, extent, padded, split, steps, sum, thinned, upTo } from "../base/numbers.js";
import { rounded } from "../base/text.js";
import { decoder } from "../model/decoder.js";
import { nameOf } from "../model/rows.js";
import { allRows } from "../model/scene.js";

const NINETY = 1.645;
const POINTS = 150;
const MOST_BEHIND = 40;
const MOST_SIMILAR = 5;

const tasks = /** @type {import("../model/task-decoder.js").TaskDecoder} */ (/** @type {unknown} */ (decoder));

/** @implements {View} */
export class CurvesView {
  title = "The curve that the model predicts here";
  chart = new Frame("curves", "The predicted curve, with its band");
  readout = element("p", { id: "readout" });
  similar = element("tbody");
  /** @type {number[]} */
  x = [];
  /** @type {number | null | undefined} the row for which the vertical axis was chosen */
  #framedFor;

  constructor(/** @type {HTMLElement} */ holder, /** @type {CurvesOptions} */ options, /** @type {Page} */ page) {
    const { inputs, comparable, measurements } = options;
    this.options = options;
    this.page = page;
    this.along = options.first;
    this.settings = inputs.map(({ start }) => start);
    this.places = split(measurements.inputs, measurements.task.length);
    this.controls = inputs.map((_, k) => this.#control(k));

    const menu = element(
      "select",
      { id: "along", autocomplete: "off" },
      ...inputs.map(({ name }, k) => new Option(name, `${k}`)),
    );
    menu.selectedIndex = this.along;
    menu.onchange = () => {
      this.along = +menu.value;
      this.#set(this.along, this.settings[this.along]);
    };
    this.chart.canvas.onpointerdown = this.chart.canvas.onpointermove = (event) => {
      if (event.buttons) this.#set(this.along, this.chart.toPlace(this.chart.pixelsOf(event))[0]);
    };
    const faded = inputs.length > 1 ? " Measurements fade as their other inputs differ from those set." : "";
    holder.append(
      element("div", { className: "controls", hidden: inputs.length < 2 }, element("label", {}, "Along", menu)),
      this.chart.canvas,
      this.readout,
      ...this.controls.map(({ label }) => label),
      caption(
        `The band is the 90% range of a new measurement.${comparable ? " Grey curves are known tasks." : ""}${faded}`,
      ),
      element(
        "table",
        { id: "similar", className: "bars" },
        tableHead("Most alike", "Correlation in the model", ""),
        this.similar,
      ),
    );
    this.#set(0, this.settings[0]);
  }

  /** @type {View["show"]} the last of the values is at the settings, and the others along the curve */
  show({ mean, std }, row, point) {
    const { chart, x, options } = this;
    const half = Array.from(std, (own) => NINETY * own);
    const behind = options.comparable ? thinned(allRows, MOST_BEHIND).map((task) => tasks.curves.mean(task)) : [];
    const own = upTo(this.places.length).filter((i) => options.measurements.task[i] === row);
    const seen = [this.places.map((place) => place[this.along]), options.measurements.values];
    const edges = x.flatMap((_, i) => [mean[i] - half[i], mean[i] + half[i]]);
    this.#frame(row, [...edges, ...own.map((i) => seen[1][i])], behind);
    chart.paint(() => {
      chart.lines(
        behind.map((curve) => x.map((at, i) => [at, curve[i]])),
        FAINT,
      );
      chart.band(x, mean, half, PROBE);
      for (const i of own) chart.dots(seen, [i], { colour: INK, radius: 3, opacity: this.#nearness(this.places[i]) });
      chart.lines([chart.axes[1].range.map((level) => [this.settings[this.along], level])], INK, 1, 0.6);
      chart.dots([[this.settings[this.along]], [mean[POINTS]]], [0], { colour: PROBE, radius: 4.5 });
    });
    const [value, low, high] = [0, -1, 1].map((sign) => rounded(mean[POINTS] + sign * half[POINTS], half[POINTS]));
    this.readout.textContent = `${options.output}: ${value} (90% range ${low} to ${high})`;
    this.#showSimilar(point, row);
  }

  /** A slider and a box for an exact value, or a menu of classes. */
  #control(/** @type {number} */ k) {
    const { name, range, classes } = this.options.inputs[k];
    if (classes.length) {
      const options = classes.map((text, number) => new Option(text, `${number}`));
      const menu = element("select", { ariaLabel: name, autocomplete: "off" }, ...options);
      menu.onchange = () => this.#set(k, +menu.value);
      return {
        input: menu,
        box: menu,
        label: element("label", { className: "slider wide" }, element("span", {}, name), menu),
      };
    }
    const { input, output, label } = slider(name, range, (/** @type {number} */ value) =>
      this.#set(k, +value.toPrecision(4)),
    );
    const box = element("input", { type: "number", step: "any", ariaLabel: `${name}, exactly`, autocomplete: "off" });
    box.onchange = () => this.#set(k, Number.isFinite(box.valueAsNumber) ? box.valueAsNumber : this.settings[k]);
    output.replaceWith(box);
    return { input, box, label };
  }

  #set(/** @type {number} */ k, /** @type {number} */ value) {
    const { along, settings } = this;
    const { range, classes } = this.options.inputs[along];
    const count = this.options.inputs[k].classes.length;
    settings[k] = count ? clamp(Math.round(value), 0, count - 1) : value;
    for (const [i, { input, box }] of this.controls.entries())
      input.value = box.value = `${+settings[i].toPrecision(6)}`;
    this.x = steps(classes.length ? [-0.49, classes.length - 0.51] : extent([...range, settings[along]]), POINTS);
    tasks.curves.setInputs([...this.x.map((at) => settings.with(along, at)), settings]);
    this.#framedFor = undefined;
    this.page.probe.refresh();
  }

  /** Tasks in the same units share a fixed axis, so that a change shows as movement. For others it follows the curve. */
  #frame(/** @type {number | null} */ row, /** @type {number[]} */ values, /** @type {Numbers[]} */ behind) {
    const { inputs, output, comparable, measurements } = this.options;
    const [[low, high], [least, most]] = [this.chart.axes[1].range, extent(values)];
    const fits = least > low && most < high && most - least > (high - low) / 4;
    if (this.#framedFor === row && (comparable || fits)) return;
    this.#framedFor = row;
    const shown = comparable ? [...extent(measurements.values), ...behind.flatMap(extent)] : values;
    const { name, classes } = inputs[this.along];
    const ticks = classes.length ? classes.map((text, at) => ({ at, text: this.chart.fitted(text, 90) })) : undefined;
    this.chart.axes = [
      { title: name, range: padded(this.x, 0.015), ticks },
      { title: output, range: padded(shown, 0.12) },
    ];
  }

  /** The opacity of a measurement at these inputs. */
  #nearness(/** @type {Numbers} */ place) {
    const away = this.options.inputs.map(
      ({ lengthscale }, k) => tasks.curves.gap(k, place[k], this.settings[k]) / lengthscale ** 2,
    );
    return 0.12 + 0.88 * Math.exp(-8 * sum(away.with(this.along, 0)));
  }

  #showSimilar(/** @type {number[]} */ point, /** @type {number | null} */ row) {
    const correlations = tasks.correlations(point, row);
    const order = allRows.filter((task) => task !== row).sort((a, b) => correlations[b] - correlations[a]);
    const line = (/** @type {number} */ task) =>
      tableRow(
        button(nameOf(task), () => this.page.visit(task), "link"),
        track(bar(0, correlations[task])),
        correlations[task].toFixed(2),
      );
    this.similar.replaceChildren(...order.slice(0, MOST_SIMILAR).map(line));
  }
}
