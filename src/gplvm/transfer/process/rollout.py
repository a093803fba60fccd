"""Rolling a process forward by Monte Carlo: d state / dt = rate(states, settings, product) + feed.

Each path keeps one particle of the product, which is a sample of its latent position and noise, and one joint draw of
each rate's deviation from its posterior mean. The mean is evaluated in the path's conditions. The deviations are drawn
once, along a reference trajectory that the paths stay near, so that a step needs no factorisation. Where a feed's
timing is not exact, each path also draws the times of its changes.
"""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from gplvm.data.measurements import as_names
from gplvm.multitask.fitted import TaskMap
from gplvm.multitask.prior import TaskPoints
from gplvm.multitask.sampling import covariance_root, systematic_resample
from gplvm.transfer.process.rates import driver_amounts, rate_inputs
from gplvm.transfer.process.runs import ProcessRun

N_PATHS = 256  # about 13 then lie beyond each end of a 90% band
_N_REFERENCE_PATHS = 15  # whose median is the reference trajectory
_MAX_STEPS = 400  # bounds the cubic cost of a joint draw
# This share of the rates' unexplained variance counts as real, and the rest as errors in the measured conditions.
# It was chosen on the simulated products.
_PROCESS_NOISE_SHARE = 0.3


class Integrator(NamedTuple):
    """An explicit Runge-Kutta method in which each stage needs only the one before."""

    nodes: np.ndarray  # how far into the step each stage looks
    weights: np.ndarray  # of the stages
    longest_step: float


def classical_runge_kutta(usual_interval: float) -> Integrator:
    """The method of the fourth order. Rows that are the usual interval apart, or a little more, take one step."""
    return Integrator(np.array([0, 0.5, 0.5, 1]), np.array([1, 2, 2, 1]) / 6, 4 / 3 * usual_interval)


class RateSampler:
    """The posterior of one state's rate for one product, with a particle of that product for each path."""

    def __init__(
        self,
        fitted: TaskMap,
        driver: int,
        half_saturation: np.ndarray,
        product: Any,
        rng: np.random.Generator,
        n_paths: int,
    ) -> None:
        self._half_saturation = half_saturation
        self._driver = driver
        self._fitted, tasks = fitted.resolve_tasks(as_names([product]))
        (self._task,) = tasks
        posterior = self._fitted.posterior
        self._input_kernel = posterior.prior.over_inputs
        self._predictive = self._fitted.joint_predictive(tasks, TaskPoints.of_task(posterior.rows.inputs, self._task))
        self._component_of_path = rng.permutation(systematic_resample(self._predictive.weights, n_paths))

        self.n_particles = len(self._predictive.weights)
        means = [self._predictive.component_expansion(component, self._task) for component in range(self.n_particles)]
        self._support = means[0].inputs  # which all components share
        self._weights = np.array([mean.weights for mean in means])[self._component_of_path]
        self._biases = np.array([mean.bias for mean in means])[self._component_of_path]

    def mean_by_path(self, conditions: np.ndarray) -> np.ndarray:
        """The mean rate under each path's particle. Row i of `conditions` is path i's. Later paths may be absent."""
        n_paths = len(conditions)
        kernel = self._kernel_with_support(conditions)
        specific_rate = np.einsum("pn,pn->p", kernel, self._weights[:n_paths]) + self._biases[:n_paths]
        return specific_rate * driver_amounts(conditions, self._driver)

    def mean(self, conditions: np.ndarray) -> np.ndarray:
        """The mean rate over all the product's particles, in each row of conditions."""
        kernel = self._kernel_with_support(conditions)
        specific_rate = kernel @ self._weights.mean(0) + self._biases.mean()
        return specific_rate * driver_amounts(conditions, self._driver)

    def sample_deviations(
        self, conditions: np.ndarray, relative_steps: np.ndarray, rng: np.random.Generator
    ) -> np.ndarray:
        """(steps, paths) joint draws of the rate minus its mean, in the conditions of each step.

        `relative_steps` are the steps' lengths in usual intervals. White noise has a larger variance in a shorter step.
        """
        draws = rng.standard_normal((len(conditions), len(self._component_of_path)))
        at = self._fitted.points(rate_inputs(conditions, self._half_saturation), self._task)
        process_noise = np.diag(_PROCESS_NOISE_SHARE * self._predictive.noise(at) / relative_steps)
        for component in np.unique(self._component_of_path):
            paths = self._component_of_path == component
            covariance = self._predictive.component_covariance(component, at, at) + process_noise
            draws[:, paths] = covariance_root(covariance) @ draws[:, paths]
        return draws * driver_amounts(conditions, self._driver)[:, None]

    def _kernel_with_support(self, conditions: np.ndarray) -> np.ndarray:
        inputs = self._fitted.inputs.standardise(rate_inputs(conditions, self._half_saturation))
        return self._input_kernel(inputs, self._support)


class IntegrationSchedule(NamedTuple):
    """The time steps for some runs that start and end together."""

    integrator: Integrator
    steps_by_row: np.ndarray  # (rows,), the number of steps that have passed at each row
    times: np.ndarray  # (steps + 1,)
    initial_states: np.ndarray  # (runs, states)
    fed: np.ndarray  # (steps, runs, states), in each step
    settings: np.ndarray  # (steps, runs, settings)

    @classmethod
    def of(cls, runs: Sequence[ProcessRun], row_times: np.ndarray, integrator: Integrator) -> "IntegrationSchedule":
        """Cut each interval between two of the `row_times` into equal steps."""
        longest_step = max(integrator.longest_step, np.ptp(row_times) / _MAX_STEPS)
        steps_per_interval = np.ceil(np.diff(row_times) / longest_step - 1e-9).clip(1).astype(int)
        steps_by_row = np.concatenate([[0], np.cumsum(steps_per_interval)])
        times = np.interp(np.arange(steps_per_interval.sum() + 1), steps_by_row, row_times)
        return cls(
            integrator=integrator,
            steps_by_row=steps_by_row,
            times=times,
            initial_states=np.array([run.initial_states for run in runs]),
            fed=np.stack([np.diff(run.total_fed_at(times), axis=0) for run in runs], axis=1),
            settings=np.stack([run.settings_at(times[:-1]) for run in runs], axis=1),
        )

    @property
    def durations(self) -> np.ndarray:
        return np.diff(self.times)

    def integrate(self, rates: Sequence[Callable], deviations: np.ndarray, floors: np.ndarray) -> np.ndarray:
        """The (steps + 1, paths, states) trajectories. No state falls below its floor.

        `deviations` are (steps, paths, states). There is a path for each run, or any number of them for a single run.
        """

        def change(step: int, states: np.ndarray) -> np.ndarray:
            """Over a whole step, at the rates of these states."""
            settings = np.broadcast_to(self.settings[step], (len(states), self.settings.shape[-1]))
            conditions = np.hstack([states, settings])
            rate = np.column_stack([rate_of_state(conditions) for rate_of_state in rates]) + deviations[step]
            return self.durations[step] * rate + self.fed[step]

        states = np.broadcast_to(self.initial_states, deviations.shape[1:])
        trajectory = [states]
        for step in range(len(self.durations)):
            stages = [change(step, states)]
            for node in self.integrator.nodes[1:]:
                stages.append(change(step, np.maximum(states + node * stages[-1], floors)))
            states = np.maximum(states + np.tensordot(self.integrator.weights, stages, 1), floors)
            trajectory.append(states)
        return np.array(trajectory)


class ProcessSimulator(NamedTuple):
    """What it takes to roll runs forward. Each list and array has an entry for each state."""

    rate_maps: list[TaskMap]  # the models of the specific rates
    drivers: np.ndarray  # the position of the state that drives each rate, or `NO_DRIVER`
    half_saturation: np.ndarray  # as `rate_inputs` takes it
    feed_timings: np.ndarray  # as in `feeds`
    floors: np.ndarray  # zero or minus infinity
    relative_noise: np.ndarray  # the standard deviation of a measurement, as a share of its value
    min_noise_std: np.ndarray  # and that of a measurement of zero
    usual_interval: float  # between the rows of the fit
    integrator: Integrator
    seed: int

    def rates_of(self, product: Any, n_paths: int = N_PATHS) -> list[RateSampler]:
        """The rate of each state, for one product."""
        rng = np.random.default_rng(self.seed)
        pairs = zip(self.rate_maps, self.drivers, strict=True)
        return [RateSampler(fitted, driver, self.half_saturation, product, rng, n_paths) for fitted, driver in pairs]

    def sample_paths(
        self, runs: list[ProcessRun], n_paths: int = N_PATHS, *, noise: bool = True
    ) -> Iterator[tuple[ProcessRun, np.ndarray]]:
        """Each run with its (rows, paths, states) draws, which do not depend on the other runs.

        With `noise` they are draws of measurements, and otherwise of the true states. The first row is exact.
        """
        products = dict.fromkeys(run.product for run in runs)
        rates = {product: self.rates_of(product, n_paths) for product in products}
        for run in runs:
            rng = np.random.default_rng(self.seed + 1)
            paths = self._roll_out(rates[run.product], run, n_paths, rng)
            if noise:
                errors = np.hypot(self.relative_noise * paths, self.min_noise_std) * rng.standard_normal(paths.shape)
                paths[1:] = np.maximum(paths[1:] + errors[1:], self.floors)
            yield run, paths

    def mean_paths(self, rates: list[RateSampler], runs: Sequence[ProcessRun], row_times: np.ndarray) -> np.ndarray:
        """The (steps + 1, runs, states) trajectories under the mean rates and feeds. Steps end at `row_times`."""
        schedule = IntegrationSchedule.of([self._with_expected_delays(run) for run in runs], row_times, self.integrator)
        return schedule.integrate([rate.mean for rate in rates], np.zeros(schedule.fed.shape), self.floors)

    def _roll_out(
        self, rates: list[RateSampler], run: ProcessRun, n_paths: int, rng: np.random.Generator
    ) -> np.ndarray:
        """(rows, paths, states) draws of the true states, from the run's first row."""
        schedule = IntegrationSchedule.of([self._with_expected_delays(run)], run.times, self.integrator)
        n_steps = len(schedule.durations)
        if not n_steps:
            return np.tile(run.initial_states, (1, n_paths, 1))
        means = [rate.mean_by_path for rate in rates]
        n_reference_paths = _N_REFERENCE_PATHS if any(rate.n_particles > 1 for rate in rates) else 1
        no_deviations = np.zeros((n_steps, n_reference_paths, len(rates)))
        reference = np.median(schedule.integrate(means, no_deviations, self.floors), axis=1)
        conditions = np.hstack([(reference[:-1] + reference[1:]) / 2, schedule.settings.squeeze(axis=1)])
        relative_steps = schedule.durations / self.usual_interval
        deviations = np.dstack([rate.sample_deviations(conditions, relative_steps, rng) for rate in rates])
        schedule = schedule._replace(fed=self._sample_feeds(run, schedule.times, n_paths, rng))
        return schedule.integrate(means, deviations, self.floors)[schedule.steps_by_row]

    def _with_expected_delays(self, run: ProcessRun) -> ProcessRun:
        for state, timing in enumerate(self.feed_timings):
            run = run.with_delays(state, run.feeds[state].expected_delays(timing))
        return run

    def _sample_feeds(self, run: ProcessRun, times: np.ndarray, n_paths: int, rng: np.random.Generator) -> np.ndarray:
        """(steps, paths, states) draws of what is fed between these times."""
        totals = [
            feed.total_fed(times, feed.sample_delays(timing, n_paths, rng))
            for feed, timing in zip(run.feeds, self.feed_timings, strict=True)
        ]
        return np.diff(totals).T
