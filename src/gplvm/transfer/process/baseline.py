"""The plain baseline of a process: a Gaussian process from a run's design straight to each state at each time.

It knows nothing of rates, so it needs many runs. But it does not assume that the measured states determine what happens
next, so it can be right where a roll-out is wrong. Its inputs are the time since the start, the initial states, the
amounts fed so far and their means over time, the mean settings so far, and whether two runs are of the same product.
The kernel is a Matérn 5/2 with a lengthscale for each, fitted by its marginal likelihood (Rasmussen and Williams, 2006,
section 5.4).
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize

from gplvm.core.kernels.matern import Matern52
from gplvm.core.kernels.radial import squared_distances
from gplvm.core.regression import DenseRegression
from gplvm.data.measurements import as_names
from gplvm.transfer.process.runs import ProcessRun

_MATERN = Matern52()
_MAX_ROWS = 1500  # bounds the cubic cost of conditioning
_MAX_KERNEL_ROWS = 192  # and that of each step of the search for the kernel
_MAX_ITERATIONS = 30
_N_NODES = 64  # the equally spaced times over which a mean is taken
# The normal priors on the logs of the parameters, which suit standardised inputs and values.
_LOG_LENGTHSCALE = 1.0
_LOG_SIGNAL = 0.0
_LOG_NOISE = -4.0
_LOG_STD = 1.5
_MAX_LOG_DEVIATION = 6.0  # from those locations, which keeps the covariance positive definite


class _Designs(NamedTuple):
    """What the baseline is told about some rows of runs."""

    inputs: np.ndarray  # (N, K)
    products: np.ndarray  # (N,)

    def take(self, index: np.ndarray) -> "_Designs":
        return _Designs(self.inputs[index], self.products[index])


class DirectRegression(NamedTuple):
    """The baseline, with a kernel for each of S states, and the N rows that it has seen."""

    inputs: np.ndarray  # (N, K)
    products: np.ndarray  # (N,)
    values: np.ndarray  # (N, S), with NaN where a state was not measured
    lengthscales: np.ndarray  # (S, K + 1), in the inputs' units. The last is for a change of product.
    noise_ratios: np.ndarray  # (S,), the variance of the noise over that of the signal

    @classmethod
    def fit(cls, runs: Sequence[ProcessRun], rng: np.random.Generator) -> "DirectRegression":
        """Learn the kernels from a sample of the runs' rows. Every run must have all its initial states."""
        designs = _designs_of(runs)
        values = np.vstack([run.states[1:] for run in runs])
        spread = designs.inputs.std(0)
        units = np.where(spread > 1e-12 * np.abs(designs.inputs).max(0), spread, 1)
        standardised = designs._replace(inputs=designs.inputs / units)
        lengthscales = []
        noise_ratios = []
        for of_state in values.T:
            rows = rng.permutation(np.flatnonzero(np.isfinite(of_state)))[:_MAX_KERNEL_ROWS]
            relative_lengthscales, noise_ratio = _learn_kernel(standardised.take(rows), of_state[rows])
            lengthscales.append(relative_lengthscales * np.append(units, 1))
            noise_ratios.append(noise_ratio)
        return cls(designs.inputs, designs.products, values, np.array(lengthscales), np.array(noise_ratios))

    def with_runs(self, runs: Sequence[ProcessRun]) -> "DirectRegression":
        """The same kernels, conditioned on these runs too."""
        designs = _designs_of(runs)
        return self._replace(
            inputs=np.vstack([self.inputs, designs.inputs]),
            products=np.concatenate([self.products, designs.products]),
            values=np.vstack([self.values, *(run.states[1:] for run in runs)]),
        )

    def for_fold(self, training_runs: Sequence[ProcessRun], rng: np.random.Generator) -> "DirectRegression":
        """The baseline of only some of its runs. A kernel overfits a few runs, so then it is learnt again."""
        if len(self.values) <= _MAX_KERNEL_ROWS:
            return self.fit(training_runs, rng)
        without_rows = self._replace(inputs=self.inputs[:0], products=self.products[:0], values=self.values[:0])
        return without_rows.with_runs(training_runs)

    def predict(self, runs: Sequence[ProcessRun]) -> list[np.ndarray]:
        """For each run, the (rows after the first, S) posterior means."""
        new = _designs_of(runs)
        means = np.column_stack([self._mean(state, new) for state in range(len(self.noise_ratios))])
        return np.split(means, np.cumsum([len(run.times) - 1 for run in runs])[:-1])

    def _mean(self, state: int, new: _Designs) -> np.ndarray:
        measured = np.flatnonzero(np.isfinite(self.values[:, state]))
        if not len(measured):
            return np.full(len(new.inputs), np.nan)
        rows = np.sort(np.random.default_rng(0).permutation(measured)[:_MAX_ROWS])
        seen = _Designs(self.inputs, self.products).take(rows)
        values = self.values[rows, state]
        lengthscales = self.lengthscales[state]
        covariance = _correlations(seen, seen, lengthscales) + self.noise_ratios[state] * np.eye(len(rows))
        regression = DenseRegression(covariance, values - values.mean())
        return values.mean() + regression.mean(_correlations(new, seen, lengthscales))


def _designs_of(runs: Sequence[ProcessRun]) -> _Designs:
    """The inputs of every row but each run's first."""
    products = [run.product for run in runs for _ in run.times[1:]]
    return _Designs(np.vstack([_inputs_of(run) for run in runs]), as_names(products))


def _inputs_of(run: ProcessRun) -> np.ndarray:
    elapsed = run.times[1:] - run.times[0]
    nodes = run.times[0] + elapsed[:, None] * (np.arange(_N_NODES) + 0.5) / _N_NODES
    history = np.hstack([run.total_fed_at(nodes.ravel()), run.settings_at(nodes.ravel())])
    mean_history = history.reshape(len(elapsed), _N_NODES, history.shape[1]).mean(1)
    initial_states = np.tile(run.initial_states, (len(elapsed), 1))
    return np.column_stack([elapsed, initial_states, run.total_fed[1:], mean_history])


def _correlations(a: _Designs, b: _Designs, lengthscales: np.ndarray) -> np.ndarray:
    *of_inputs, of_product = lengthscales
    centre = b.inputs.mean(0)  # which keeps the rounding errors of the distances small
    squared = squared_distances((a.inputs - centre) / of_inputs, (b.inputs - centre) / of_inputs).clip(0)
    return np.asarray(_MATERN.profile(squared + (a.products[:, None] != b.products) / of_product**2))


def _learn_kernel(designs: _Designs, values: np.ndarray) -> tuple[np.ndarray, float]:
    """The most probable lengthscales and noise ratio, by L-BFGS over their logs."""
    differences = designs.inputs[:, None] - designs.inputs
    squared_by_input = np.dstack([differences**2, designs.products[:, None] != designs.products])
    location = np.array([_LOG_LENGTHSCALE] * squared_by_input.shape[2] + [_LOG_SIGNAL, _LOG_NOISE])
    identity = np.eye(len(values))

    def negative_log_posterior(logs: np.ndarray) -> tuple[float, np.ndarray]:
        *lengthscales, signal, noise = np.exp(logs)
        precisions = np.power(lengthscales, -2.0)
        squared = squared_by_input @ precisions
        kernel = signal * _MATERN.profile(squared)
        regression = DenseRegression(kernel + noise * identity, targets)
        by_covariance = (regression.solve(identity) - np.outer(regression.weights, regression.weights)) / 2

        r = np.sqrt(5 * squared)
        slope = signal * 5 / 3 * (1 + r) * np.exp(-r)  # -2 d kernel / d squared
        by_lengthscales = np.tensordot(by_covariance * slope, squared_by_input) * precisions
        gradient = np.append(by_lengthscales, [(by_covariance * kernel).sum(), noise * np.trace(by_covariance)])
        z_scores = (logs - location) / _LOG_STD
        value = (targets @ regression.weights + regression.log_determinant + z_scores @ z_scores) / 2
        return value, gradient + z_scores / _LOG_STD

    logs = location
    if len(values) > 1 and values.std() > 0:
        targets = (values - values.mean()) / values.std()
        bounds = np.column_stack([location - _MAX_LOG_DEVIATION, location + _MAX_LOG_DEVIATION])
        logs = minimize(
            negative_log_posterior, location, jac=True, bounds=bounds, options={"maxiter": _MAX_ITERATIONS}
        ).x
    *lengthscales, signal, noise = np.exp(logs)
    return np.array(lengthscales), noise / signal
