"""Learning each state's rate from some runs: its driver, its feed's timing, and its `LVMOGP`.

The intervals beside a change of a feed are at first left out. A model of the others then predicts them, and its
residuals say when the changes took place. The final models are fitted to all intervals, net of the feeds at those
times.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from gplvm.data.measurements import DifferenceErrors
from gplvm.models.multioutput import LVMOGP
from gplvm.transfer.process.feeds import EXACT, BalanceResiduals, choose_timing
from gplvm.transfer.process.rates import NO_DRIVER, ObservedRates, mean_over_nodes, observed_rates, rate_inputs
from gplvm.transfer.process.runs import ColumnRoles, ProcessRun

INITIAL_RELATIVE_NOISE = 0.05  # of a measurement, as a share of its value; the fit learns a multiple of it
_N_TRIAL_ROWS = 96  # in each of the short fits that choose a driver, of which S states need up to S (S + 1)
_N_TRIAL_EVALUATIONS = 40  # likewise
_MIN_STEADY_RATES = 8  # away from a feed's changes. Fewer cannot predict the others, and the table is taken as exact.


class _RateTable(NamedTuple):
    """The arguments of `LVMOGP.fit` for one state's rates."""

    X: pd.DataFrame
    y: np.ndarray
    y_std: DifferenceErrors


class LearntRates(NamedTuple):
    """Each field has an entry for each state."""

    models: list[LVMOGP]
    drivers: np.ndarray
    feed_timings: np.ndarray
    specific_rates: list[ObservedRates]  # to which the models were fitted


class RateLearner(NamedTuple):
    """Fits and adapts the models of specific rates, whose tasks are the products."""

    roles: ColumnRoles
    half_saturation: np.ndarray  # (S,), as `rate_inputs` takes it
    n_components: int
    seed: int
    progress: bool

    def learn(self, runs: list[ProcessRun], driver_candidates: np.ndarray) -> LearntRates:
        n_states = len(self.roles.states)
        drivers = np.full(n_states, NO_DRIVER)
        timings = np.full(n_states, EXACT)
        for state in range(n_states):
            rates = observed_rates(runs, state)
            is_steady = _is_steady(rates, runs, state)
            if is_steady.all() or is_steady.sum() < _MIN_STEADY_RATES:
                drivers[state] = self._choose_driver(rates, driver_candidates)
                continue
            driver = self._choose_driver(rates.take(is_steady), driver_candidates)
            steady_model = self._fit(rates.take(is_steady).per_unit_of(driver), max_iter=_N_TRIAL_EVALUATIONS)
            residuals = self._balance_residuals(steady_model, driver, state, rates.take(~is_steady), runs)
            drivers[state] = driver
            timings[state] = choose_timing(residuals)
            runs = _with_estimated_delays(runs, state, timings[state], residuals)
        specific_rates = [observed_rates(runs, state).per_unit_of(driver) for state, driver in enumerate(drivers)]
        models = [self._fit(rates) for rates in specific_rates]
        return LearntRates(models, drivers, timings, specific_rates)

    def adapt(
        self, models: Sequence[LVMOGP], drivers: np.ndarray, timings: np.ndarray, runs: list[ProcessRun]
    ) -> list[LVMOGP]:
        """Models that also know these runs, whose feeds have the timings of the earlier ones."""
        for state in np.flatnonzero(timings != EXACT).tolist():
            rates = observed_rates(runs, state)
            is_steady = _is_steady(rates, runs, state)
            steady_model = self._adapt(models[state], rates.take(is_steady).per_unit_of(drivers[state]))
            residuals = self._balance_residuals(steady_model, drivers[state], state, rates.take(~is_steady), runs)
            runs = _with_estimated_delays(runs, state, timings[state], residuals)
        return [
            self._adapt(model, observed_rates(runs, state).per_unit_of(drivers[state]))
            for state, model in enumerate(models)
        ]

    def _fit(self, rates: ObservedRates, **options: Any) -> LVMOGP:
        model = LVMOGP(
            self.n_components,
            task_column=self._task_column,
            kernel="matern52",
            standardize=False,
            n_starts=1,
            random_state=self.seed,
            progress=self.progress,
            **options,
        )
        table = self._table(rates)
        return model.fit(table.X, table.y, table.y_std)

    def _adapt(self, model: LVMOGP, rates: ObservedRates) -> LVMOGP:
        if not len(rates.values):
            return model
        table = self._table(rates)
        return model.adapt(table.X, table.y, y_std=table.y_std)

    def _choose_driver(self, rates: ObservedRates, candidates: np.ndarray) -> int:
        """The state to which a rate is proportional, or `NO_DRIVER`, by the objectives of short fits to a few runs."""
        trial_rates = rates.take(slice(_N_TRIAL_ROWS))

        def objective(driver: int) -> float:
            """Of the rates themselves, and not of the specific ones, so that drivers can be compared."""
            specific_rates = trial_rates.per_unit_of(driver)
            model = self._fit(specific_rates, max_iter=_N_TRIAL_EVALUATIONS)
            _, of_specific_rates = model.history_[-1]
            log_jacobian = np.log(specific_rates.drive).sum()
            return of_specific_rates - log_jacobian

        usable = [driver for driver in candidates if (rates.conditions[..., driver] > 0).all()]
        return max([NO_DRIVER, *usable], key=objective) if usable else NO_DRIVER

    def _balance_residuals(
        self, model: LVMOGP, driver: int, state: int, rates: ObservedRates, runs: Sequence[ProcessRun]
    ) -> list[BalanceResiduals]:
        """For each run, the residuals of a state's `rates`, which the model has not seen, as amounts."""
        rates = rates.take(np.isin(rates.products, model.tasks_)).per_unit_of(driver)
        mean, std = model.predict(self._table(rates).X, return_std=True) if len(rates.values) else np.zeros((2, 0))
        measurement_std = INITIAL_RELATIVE_NOISE * np.sqrt(model.map_.error_factor) * rates.error_scale
        to_amount = rates.drive * (rates.ends - rates.starts)
        residuals = (rates.values - mean) * to_amount
        residual_std = np.hypot(std, measurement_std) * to_amount

        by_run = []
        for position, run in enumerate(runs):
            rows = rates.run == position
            by_run.append(
                BalanceResiduals(
                    run.feeds[state], rates.starts[rows], rates.ends[rows], residuals[rows], residual_std[rows]
                )
            )
        return by_run

    @property
    def _task_column(self) -> str:
        return self.roles.product or "product"

    def _table(self, rates: ObservedRates) -> _RateTable:
        saturating = [self.roles.states[state] for state in np.flatnonzero(self.half_saturation)]
        names = [*self.roles.states, *self.roles.settings, *(f"{state} saturation" for state in saturating)]
        X = pd.DataFrame(mean_over_nodes(rate_inputs(rates.conditions, self.half_saturation)), columns=names)
        X[self._task_column] = rates.products
        return _RateTable(X, rates.values, DifferenceErrors(INITIAL_RELATIVE_NOISE * rates.error_scale, rates.chain))


def _is_steady(rates: ObservedRates, runs: Sequence[ProcessRun], state: int) -> np.ndarray:
    """Which of a state's rates do not depend on its feed's timing."""
    is_steady = np.ones(len(rates.values), bool)
    for position, run in enumerate(runs):
        rows = rates.run == position
        is_steady[rows] = ~run.feeds[state].is_beside_a_change(rates.starts[rows], rates.ends[rows])
    return is_steady


def _with_estimated_delays(
    runs: Sequence[ProcessRun], state: int, timing: int, residuals: Sequence[BalanceResiduals]
) -> list[ProcessRun]:
    return [run.with_delays(state, of_run.estimate_delays(timing)) for run, of_run in zip(runs, residuals, strict=True)]
