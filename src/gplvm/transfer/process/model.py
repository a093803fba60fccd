"""A hybrid model of a whole process, such as a cell culture, across products.

    d state / dt = driver * f(states, settings, product) + feed

Each state has its own f, an `LVMOGP` whose tasks are the products, fitted to finite differences of the measurements.
The driver is whichever state gives the best likelihood, such as the viable cells, or none.
"""

from collections.abc import Mapping, Sequence
from copy import copy
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from gplvm.data.measurements import DifferenceErrors
from gplvm.models.base import draw_seed
from gplvm.models.multioutput import LVMOGP
from gplvm.transfer.design.goals import Aim, check_goal, loss
from gplvm.transfer.process import calibration
from gplvm.transfer.process.rates import NO_DRIVER, ObservedRates, driver_amounts, observed_rates
from gplvm.transfer.process.recipes import RecipeSpace
from gplvm.transfer.process.rollout import ProcessSimulator
from gplvm.transfer.process.runs import ColumnRoles, ProcessRun, read_runs
from gplvm.transfer.ranges import warn_of_extrapolation

_N_TRIAL_ROWS = 96  # in each of the short fits that choose a driver, of which S states need up to S (S + 1)
_N_TRIAL_EVALUATIONS = 40  # likewise
_INITIAL_RELATIVE_NOISE = 0.05  # of a measurement, as a share of its value; the fit learns a multiple of it
_NOISE_BELOW_ZERO = 0.1  # a state that dips by less than this share of its peak does so only through noise


class _RateTable(NamedTuple):
    """The arguments of `LVMOGP.fit` for one state's rates."""

    X: pd.DataFrame
    y: np.ndarray
    y_std: DifferenceErrors


class ProcessModel(BaseEstimator):
    """Learns each state's rate of change from the states, the settings and the product, and rolls it forward.

    The rates are net of what was fed, and each product has a learnt embedding (Hutter et al., 2021).

    Parameters
    ----------
    states : list of str
        The measured columns that change in a run. They may have missing values.
    feeds : dict, optional
        For a state that is fed, the column of its feed rate: the amount added to the state per unit of time, from
        that row until the next.
    settings : list of str
        Other columns that may affect the rates, such as temperature. Each holds until its next value.
    time, run, product : str
        The columns of the time, the run's name and the product's name. `product=None` treats all runs alike.
    n_components : int
        The dimensions of a product's embedding.
    random_state : int, RandomState or None
        The same integer gives the same fit and the same roll-outs.
    progress : bool
        Show a progress bar on a terminal or in a notebook, if a fit takes a while.

    Attributes
    ----------
    models_ : tuple of LVMOGP
        The rate of each state, for each unit of its driver. Their tasks are the products.
    drivers_ : tuple
        For each state, the state to which its rate is proportional, or None.
    products_ : ndarray
    relative_noise_ : ndarray of shape (n_states,)
        The learnt noise of a measurement, as a share of its value.
    band_factors_ : ndarray of shape (n_states,)
        What each state's bands are multiplied by, so that they hold 90% of the measurements in held-out runs.
    """

    def __init__(
        self,
        states: Sequence[str],
        *,
        feeds: Mapping[str, str] | None = None,
        settings: Sequence[str] = (),
        time: str = "day",
        run: str = "run",
        product: str | None = "product",
        n_components: int = 2,
        random_state: Any = 0,
        progress: bool = True,
    ) -> None:
        self.states = states
        self.feeds = feeds
        self.settings = settings
        self.time = time
        self.run = run
        self.product = product
        self.n_components = n_components
        self.random_state = random_state
        self.progress = progress

    def fit(self, runs: pd.DataFrame) -> Self:
        """Fit to a table with a row for each time in each run. Times may be irregular.

        With four runs or more, the widths of the bands are then set by cross-validation over the runs.
        """
        self.roles_ = self._check_roles()
        process_runs = read_runs(runs, self.roles_)
        self._seed = int(draw_seed(self.random_state))
        rates_by_state = observed_rates(process_runs, self.roles_)
        for state, rates in zip(self.roles_.states, rates_by_state, strict=True):
            if len(rates.values) < 2:
                raise ValueError(f"{state!r} is measured too seldom to show its rate. Measure it at least three times.")

        measured = np.vstack([run.states for run in process_runs])
        lowest = np.nanmin(measured, axis=0)
        is_non_negative = lowest >= -_NOISE_BELOW_ZERO * np.nanmax(measured, axis=0)
        self._floors = np.where(is_non_negative, 0, -np.inf)  # the lowest that each state may fall in a roll-out
        # The usual interval between two rows, which sets the length of an integration step.
        self._spacing = float(np.median(np.concatenate([np.diff(run.times) for run in process_runs])))

        positive_states = np.flatnonzero(lowest > 0)
        self._drivers = np.array([self._choose_driver(rates, positive_states) for rates in rates_by_state])
        self.drivers_ = tuple(None if driver == NO_DRIVER else self.roles_.states[driver] for driver in self._drivers)
        specific_rates = self._specific_rates(rates_by_state)
        self._store([self._fit_rate(rates) for rates in specific_rates])

        self.relative_noise_ = _INITIAL_RELATIVE_NOISE * np.sqrt([model.map_.error_factor for model in self.models_])
        self._min_noise_std = self._absolute_noise(rates_by_state[0].conditions)
        self.band_factors_ = calibration.cross_validated_band_factors(self._simulator(), process_runs, specific_rates)
        return self

    def adapt(self, runs: pd.DataFrame) -> Self:
        """A new model that also knows these runs, of a new product or a known one. Other products are unchanged."""
        check_is_fitted(self)
        specific_rates = self._specific_rates(observed_rates(read_runs(runs, self.roles_), self.roles_))
        models = []
        for model, rates in zip(self.models_, specific_rates, strict=True):
            table = self._rate_table(rates)
            models.append(model.adapt(table.X, table.y, y_std=table.y_std))
        adapted: Self = copy(self)
        return adapted._store(models)

    def calibrate(self, runs: pd.DataFrame) -> Self:
        """A new model whose 90% bands hold 90% of these runs' measurements, which it must not have seen.

        Use it for runs unlike those of the fit. `adapt` keeps the new widths, and can then add the runs.
        """
        check_is_fitted(self)
        scores = calibration.nonconformity_scores(self._simulator(), self._read_plans(runs))
        for state, count in zip(self.roles_.states, np.isfinite(np.vstack(scores)).sum(0), strict=True):
            if count < calibration.MIN_SCORES:
                raise ValueError(
                    f"The held-out runs measure {state!r} only {count} times after their starts. "
                    f"Give runs with {calibration.MIN_SCORES} or more, or do not calibrate."
                )
        calibrated: Self = copy(self)
        calibrated.band_factors_ = calibration.band_factors(scores, len(self.models_))
        return calibrated

    def suggest(self, plan: pd.DataFrame, state: str, *, bounds: Mapping, goal: Aim = "max") -> pd.DataFrame:
        """The variant of a planned run that ends best under the mean rates. Pass it to `simulate` for its bands.

        Parameters
        ----------
        plan : DataFrame
            One run, as for `simulate`. Its last row is the end.
        state : str
            The state whose final value matters.
        bounds : dict
            (low, high) for each column to vary: a setting, which then holds throughout; a feed, whose one rate then
            holds wherever the plan feeds; or a state, at the start. Keep them within what has been run.
        goal : "max", "min" or float
            A number is a target to hit.
        """
        check_is_fitted(self)
        check_goal(goal)
        if state not in self.roles_.states:
            raise ValueError(f"There is no state {state!r}. Choose from {list(self.roles_.states)}.")
        state_index = self.roles_.states.index(state)
        recipes = RecipeSpace(plan, self.roles_, bounds)
        (any_variant,) = self._read_plans(recipes.plan_with(recipes.low))
        simulator = self._simulator()
        rates = simulator.rates_of(any_variant.product)

        def final_loss(variants: list[ProcessRun]) -> np.ndarray:
            final_states = simulator.mean_paths(rates, variants)[-1]
            return loss(final_states[:, state_index], goal)

        best_plan = recipes.minimise(final_loss, np.random.default_rng(self._seed))
        (best_run,) = self._read_plans(best_plan)
        trajectory = simulator.mean_paths(rates, [best_run]).squeeze(axis=1)
        low = np.concatenate([trajectory.min(0), best_run.settings.min(0)])
        high = np.concatenate([trajectory.max(0), best_run.settings.max(0)])
        warn_of_extrapolation(simulator.rate_maps[state_index], low, high, "The best recipe takes {!r}")
        return best_plan

    def simulate(
        self, plan: pd.DataFrame, quantiles: Sequence[float] = (0.05, 0.5, 0.95), *, noise: bool = True
    ) -> pd.DataFrame:
        """Roll planned runs forward from their first rows.

        Parameters
        ----------
        plan : DataFrame
            As for `fit`. Only each run's first row needs the states, and later values are not read.
        quantiles : sequence of float
        noise : bool
            Whether the bands are for measurements, or for the true states.

        Returns
        -------
        DataFrame
            With the plan's index, and a column for each state and quantile: `result["titer"][0.5]`.
        """
        check_is_fitted(self)
        levels = np.atleast_1d(np.asarray(quantiles, float))
        if not (len(levels) and ((levels > 0) & (levels < 1)).all()):
            raise ValueError(f"quantiles must lie between 0 and 1, such as (0.05, 0.5, 0.95), not {quantiles!r}.")
        runs = self._read_plans(plan)
        result = np.zeros((len(plan), len(self.roles_.states), len(levels)))
        for run, paths in self._simulator().sample_paths(runs, noise=noise):
            median = np.median(paths[1:], axis=1, keepdims=True)
            paths[1:] = np.maximum(median + self.band_factors_ * (paths[1:] - median), self._floors)
            result[run.rows] = np.moveaxis(np.quantile(paths, levels, axis=1), 0, -1)
        columns = pd.MultiIndex.from_product([self.roles_.states, levels], names=["state", "quantile"])
        return pd.DataFrame(result.reshape(len(plan), -1), plan.index, columns)

    def __sklearn_is_fitted__(self) -> bool:
        """The bands are calibrated last, so a fit that failed earlier does not count."""
        return hasattr(self, "band_factors_")

    def _check_roles(self) -> ColumnRoles:
        """The constructor's names of columns, checked against each other."""
        states = (self.states,) if isinstance(self.states, str) else tuple(self.states)
        settings = (self.settings,) if isinstance(self.settings, str) else tuple(self.settings)
        named = [*states, *settings]
        if not states or len(set(named)) < len(named):
            raise ValueError(f"Name at least one state, and no column twice. These are named: {named}.")
        feeds = self.feeds or {}
        if not isinstance(feeds, Mapping):
            raise ValueError(f"feeds is {feeds!r}. Map each fed state to its feed's column: {{'glucose': 'feed'}}.")
        unknown = [name for name in feeds if name not in states]
        if unknown:
            raise ValueError(
                f"feeds names {unknown}, but the states are {list(states)}. It maps a state to its feed's column."
            )
        return ColumnRoles(states, tuple(map(feeds.get, states)), settings, self.time, self.run, self.product)

    def _read_plans(self, plan: pd.DataFrame) -> list[ProcessRun]:
        """Runs to roll forward, which need every state in their first rows."""
        runs = read_runs(plan, self.roles_)
        for run in runs:
            for state, value in zip(self.roles_.states, run.initial_states, strict=True):
                if np.isnan(value):
                    raise ValueError(f"{run.description} has no first {state!r}. Give it in the first row.")
        return runs

    def _simulator(self) -> ProcessSimulator:
        return ProcessSimulator(
            rate_maps=[model.map_ for model in self.models_],
            drivers=self._drivers,
            floors=self._floors,
            relative_noise=self.relative_noise_,
            min_noise_std=self._min_noise_std,
            usual_interval=self._spacing,
            seed=self._seed,
        )

    def _choose_driver(self, rates: ObservedRates, candidates: np.ndarray) -> int:
        """The state to which a rate is proportional, or `NO_DRIVER`, by the objectives of short fits to a few runs."""
        trial_rates = rates.take(slice(_N_TRIAL_ROWS))

        def objective(driver: int) -> float:
            """Of the rates themselves, and not of the specific ones, so that drivers can be compared."""
            model = self._fit_rate(trial_rates.per_unit_of(driver), max_iter=_N_TRIAL_EVALUATIONS)
            _, of_specific_rates = model.history_[-1]
            log_jacobian = np.log(driver_amounts(trial_rates.conditions, driver)).sum()
            return of_specific_rates - log_jacobian

        usable = [driver for driver in candidates if (rates.conditions[:, driver] > 0).all()]
        return max([NO_DRIVER, *usable], key=objective) if usable else NO_DRIVER

    def _specific_rates(self, rates_by_state: list[ObservedRates]) -> list[ObservedRates]:
        return [rates.per_unit_of(driver) for rates, driver in zip(rates_by_state, self._drivers, strict=True)]

    def _absolute_noise(self, conditions: np.ndarray) -> np.ndarray:
        """For each state, the standard deviation of a measurement that would explain its rate's independent noise.

        A rate is the difference of two measurements, divided by the usual interval and the usual amount of its driver.
        """
        rate_noise = [np.median(model.noise_std_) for model in self.models_]
        usual_amounts = [np.median(driver_amounts(conditions, driver)) for driver in self._drivers]
        return np.multiply(rate_noise, usual_amounts) * self._spacing / 2**0.5

    @property
    def _task_column(self) -> str:
        return self.roles_.product or "product"

    def _fit_rate(self, rates: ObservedRates, **options: Any) -> LVMOGP:
        model = LVMOGP(
            self.n_components,
            task_column=self._task_column,
            standardize=False,
            n_starts=1,
            random_state=self._seed,
            progress=self.progress,
            **options,
        )
        table = self._rate_table(rates)
        return model.fit(table.X, table.y, table.y_std)

    def _rate_table(self, rates: ObservedRates) -> _RateTable:
        X = pd.DataFrame(rates.conditions, columns=[*self.roles_.states, *self.roles_.settings])
        X[self._task_column] = rates.products
        return _RateTable(X, rates.values, DifferenceErrors(_INITIAL_RELATIVE_NOISE * rates.error_scale, rates.chain))

    def _store(self, models: list[LVMOGP]) -> Self:
        """Keep the models of the rates. A state that was seldom measured may lack some product."""
        self.models_ = tuple(models)
        self.products_ = max((model.tasks_ for model in models), key=len)
        return self
