// The model's observed inputs: the values at which the page decodes, and their factor of the kernel.
// gplvm.data.input_space has the coding. A class's value is its number.

import { indices, splitRows } from "../base/numbers.js";
import { scene } from "./scene.js";

const { inputs } = scene;
const centres = inputs ? splitRows(inputs.centres, inputs.centres.length / inputs.lengthscales.length) : [];

/** @type {InputControl[]} */
export const inputControls = inputs?.controls ?? [];

/**
 * The coordinates that the kernel takes for one input: an indicator for each class, or one standardised number.
 * @type {(control: InputControl, value: number) => number[]}
 */
function coordinatesOf({ classes, logScale, mean, std }, value) {
  if (classes) return indices(classes.length).map((number) => Number(number === value));
  return [((logScale ? Math.asinh(value / logScale) : value) - mean) / std];
}

/** The values of the inputs at which every latent point is decoded. */
class CurrentInputs {
  values = inputControls.map(({ typical }) => typical);
  /** @type {number[] | null} the RBF kernel between those and each inducing point's inputs, if there are any */
  factors = null;
  /** Called whenever the values have changed. */
  onchange = () => {};

  constructor() {
    this.#updateFactors();
  }

  /** Take these values. */
  set(/** @type {number[]} */ values) {
    if (values.every((value, position) => value === this.values[position])) return;
    this.values = values;
    this.#updateFactors();
    this.onchange();
  }

  /** Take a row's own values, if the page has them. */
  follow(/** @type {number} */ row) {
    const width = inputControls.length;
    if (inputs?.rows) this.set(Array.from(inputs.rows.subarray(row * width, (row + 1) * width)));
  }

  #updateFactors() {
    if (!inputs) return;
    const coordinates = inputControls.flatMap((control, position) => coordinatesOf(control, this.values[position]));
    this.factors = centres.map((centre) => {
      let squared = 0;
      for (const [i, value] of coordinates.entries()) squared += ((value - centre[i]) / inputs.lengthscales[i]) ** 2;
      return Math.exp(-squared / 2);
    });
  }
}

export const currentInputs = new CurrentInputs();
