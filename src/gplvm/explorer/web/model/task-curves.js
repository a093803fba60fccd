// The known tasks' predictions at any inputs, from the arrays that gplvm.transfer writes for the page. For a task,
//
//   variance = signal k(x, x) + level - explained + noise
//
// `signal` scales the input kernel, `level` is the prior variance of the other terms, and `explained` is the variance
// that the task's posterior has lost against its prior. That and the mean come from one of two kinds of posterior.

import { dot, indices, splitRows, sum } from "../base/numbers.js";
import { InputKernel } from "./input-kernel.js";
import { KERNEL_PROFILES } from "./kernels.js";

/**
 * The model's own regression on its rows. With k the prior covariance of a task at x with the rows, and L the Cholesky
 * factor of their covariance, the mean is kᵀ weights and the explained variance is |L⁻¹ k|².
 */
class RegressionPosterior {
  /** @type {number[][]} */
  #points = [];
  /** @type {Float64Array[]} the input kernel between each of the points and the rows */
  #overInputs = [];

  constructor(/** @type {TaskRegression} */ arrays, /** @type {InputKernel} */ kernel) {
    const nMeasured = arrays.task.length;
    this.arrays = arrays;
    this.kernel = kernel;
    this.inputs = splitRows(arrays.inputs, nMeasured);
    this.overTasks = splitRows(arrays.overTasks, arrays.unit.length);
    this.inverseRoot = indices(nMeasured).map((i) => {
      const start = (i * (i + 1)) / 2;
      return arrays.inverseRoot.subarray(start, start + i + 1);
    });
  }

  /** Predict from now on at these standardised inputs. */
  setPoints(/** @type {number[][]} */ points) {
    this.#points = points;
    this.#overInputs = this.kernel.matrix(points, this.inputs);
  }

  /** A task's mean at each point. */
  mean(/** @type {number} */ task) {
    const { centre, unit, weights } = this.arrays;
    return this.#mapCovariances(task, (covariances) => centre[task] + unit[task] * dot(covariances, weights));
  }

  /** A task's explained variance at each point. */
  explained(/** @type {number} */ task) {
    return this.#mapCovariances(task, (covariances) => {
      const squares = this.inverseRoot.map((row) => dot(row, covariances) ** 2);
      return this.arrays.unit[task] ** 2 * sum(squares);
    });
  }

  /**
   * For each point, some function of k, as `TaskPrior.covariance` in gplvm.multitask.prior gives it.
   * @type {(task: number, reduce: (covariances: Float64Array) => number) => Float64Array}
   */
  #mapCovariances(task, reduce) {
    const { task: taskOfRow, offset, sharedBias, bias, specific } = this.arrays;
    const overTasks = this.overTasks[task];
    const covariances = new Float64Array(taskOfRow.length);
    return Float64Array.from(this.#overInputs, (overInputs, i) => {
      for (let row = 0; row < covariances.length; row++) {
        covariances[row] = (overInputs[row] + offset) * overTasks[taskOfRow[row]] + sharedBias;
        if (taskOfRow[row] !== task) continue;
        const squared = this.kernel.scaledDistance(this.#points[i], this.inputs[row]);
        covariances[row] += bias[task] + specific * KERNEL_PROFILES.exponential(squared);
      }
      return reduce(covariances);
    });
  }
}

/**
 * An expansion in features φ(x): the whitened kernel between x and some support points, and a constant 1. The mean is
 * φᵀ weights, and the explained variance is φᵀ known φ.
 */
class NystromPosterior {
  /** @type {Numbers[]} φ(x) at each of the points */
  #features = [];

  constructor(/** @type {TaskNystrom} */ { tasks, kernel, support, whitening, weights, known }) {
    const nFeatures = weights.length / tasks.length;
    this.tasks = tasks;
    this.kernel = new InputKernel(kernel);
    this.support = splitRows(support, support.length / kernel.lengthscales.length);
    this.whitening = splitRows(whitening, nFeatures - 1);
    this.weights = splitRows(weights, tasks.length);
    this.known = splitRows(known, tasks.length).map((matrix) => splitRows(matrix, nFeatures));
  }

  /** Predict from now on at these standardised inputs. */
  setPoints(/** @type {number[][]} */ points) {
    this.#features = this.kernel.matrix(points, this.support).map((toSupport) => {
      const whitened = this.whitening.map((vector) => dot(vector, toSupport));
      return Float64Array.of(...whitened, 1);
    });
  }

  /** A task's mean at each point. */
  mean(/** @type {number} */ task) {
    const weights = this.weights[this.tasks.indexOf(task)];
    return Float64Array.from(this.#features, (features) => dot(features, weights));
  }

  /** A task's explained variance at each point. */
  explained(/** @type {number} */ task) {
    const known = this.known[this.tasks.indexOf(task)];
    return Float64Array.from(this.#features, (features) =>
      sum(known.map((row, j) => features[j] * dot(row, features))),
    );
  }
}

/** The predictions of every task at one list of inputs. Each is computed when it is first asked for. */
export class TaskCurves {
  /** @type {number[]} k(x, x) at each of the inputs */
  priorVariances = [];
  /** @type {Float64Array[]} by task */
  #means = [];
  /** @type {Float64Array[]} by task */
  #variances = [];

  constructor(/** @type {Curves} */ arrays) {
    this.arrays = arrays;
    this.kernel = new InputKernel(arrays.kernel);
    this.regression = arrays.regression && new RegressionPosterior(arrays.regression, this.kernel);
    this.nystrom = arrays.nystrom && new NystromPosterior(arrays.nystrom);
  }

  /** Predict from now on at these settings of the inputs, which are in the user's units. */
  setInputs(/** @type {number[][]} */ settings) {
    const { mean, std } = this.arrays;
    const points = settings.map((setting) => setting.map((value, input) => (value - mean[input]) / std[input]));
    this.priorVariances = points.map((point) => this.kernel.amplitude(point) ** 2);
    this.regression?.setPoints(points);
    this.nystrom?.setPoints(points);
    this.#means = [];
    this.#variances = [];
  }

  /** Whether a task's curve is the model's own prediction, and not only close to it. */
  isExact(/** @type {number} */ task) {
    const { nystrom } = this.arrays;
    return !nystrom || nystrom.exact || !nystrom.tasks.includes(task);
  }

  /** A task's mean at each of the inputs. */
  mean(/** @type {number} */ task) {
    this.#means[task] ??= this.#posteriorOf(task).mean(task);
    return this.#means[task];
  }

  /** The variance of a new measurement of a task, at each of the inputs. */
  variance(/** @type {number} */ task) {
    const { signal, level, noise } = this.arrays;
    const remaining = (/** @type {number} */ explained, /** @type {number} */ i) => {
      const prior = signal[task] * this.priorVariances[i] + level[task];
      return Math.max(prior - explained, 0) + noise[task];
    };
    this.#variances[task] ??= this.#posteriorOf(task).explained(task).map(remaining);
    return this.#variances[task];
  }

  /** The posterior that holds a task. */
  #posteriorOf(/** @type {number} */ task) {
    const posterior = this.nystrom?.tasks.includes(task) ? this.nystrom : this.regression;
    return /** @type {NystromPosterior | RegressionPosterior} */ (posterior);
  }
}
