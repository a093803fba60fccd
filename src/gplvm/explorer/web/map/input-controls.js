// A control for each observed input. The probe's latent point is decoded at their values.

import { byId, element, showSliderValue, slider } from "../base/dom.js";
import { lengthOf } from "../base/numbers.js";
import { formatDate, formatNumber, formatPercent } from "../base/text.js";
import { currentInputs, inputControls } from "../model/inputs.js";

/** @typedef {{label: HTMLElement, show: (value: number) => void}} Widget */

/**
 * A menu of an input's classes.
 * @type {(control: InputControl, onchange: (value: number) => void) => Widget}
 */
function classMenu({ name, classes }, onchange) {
  const menu = element("select", { ariaLabel: name }, ...(classes ?? []).map((text) => element("option", {}, text)));
  menu.onchange = () => onchange(menu.selectedIndex);
  return {
    label: element("label", { className: "slider wide" }, element("span", {}, name), menu),
    show: (value) => {
      menu.selectedIndex = value;
    },
  };
}

/**
 * A slider over a number's range in the fit.
 * @type {(control: InputControl, onchange: (value: number) => void) => Widget}
 */
function numberSlider({ name, range, isLogAxis, logScale, dated, origin, unit }, onchange) {
  const toPosition = (/** @type {number} */ value) => (isLogAxis ? Math.asinh(value / logScale) : value);
  const toValue = (/** @type {number} */ position) => (isLogAxis ? logScale * Math.sinh(position) : position);
  const widget = slider(name, range.map(toPosition), (position) => onchange(toValue(position)));
  return {
    label: widget.label,
    show: (value) => {
      const shown = origin + unit * value;
      const precision = isLogAxis ? Math.max(value, logScale) / 10 : lengthOf(range) / 25;
      const number = formatNumber(shown, unit * precision).replace(/\.0+$/, ""); // so that a year looks like one
      widget.input.value = `${toPosition(value)}`;
      showSliderValue(widget, dated ? formatDate(shown) : number);
    },
  };
}

/**
 * Show the controls. Moving one takes the probe off its row, which had other inputs. `onchange` follows any change.
 * @type {(probe: import("./probe.js").Probe, onchange: () => void) => void}
 */
export function showInputControls(probe, onchange) {
  if (!inputControls.length) return;
  const widgets = inputControls.map((control, position) => {
    const widget = (control.classes ? classMenu : numberSlider)(control, (value) => {
      probe.moveTo(probe.point, null, probe.at);
      currentInputs.set(currentInputs.values.with(position, value));
    });
    widget.label.title = `It takes part in ${formatPercent(control.relevance)} of the modelled variation.`;
    return widget;
  });
  const showValues = () => {
    for (const [position, widget] of widgets.entries()) widget.show(currentInputs.values[position]);
  };
  currentInputs.onchange = () => {
    showValues();
    onchange();
  };
  showValues();
  byId("inputs").append(...widgets.map(({ label }) => label));
  byId("inputs").hidden = false;
}
