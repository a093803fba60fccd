"""A hybrid model of a whole process, such as a cell culture, across products.

    d state / dt = driver * f(states, settings, product) + feed

Each state has its own f, an `LVMOGP` whose tasks are the products, fitted to finite differences of the measurements.
The driver is whichever state gives the best likelihood, such as the viable cells, or none. Roll-outs are then
blended with a plain regression on the run's design, as far as that helps on held-out runs.
"""

from collections.abc import Mapping, Sequence
from copy import copy
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from gplvm.models.base import draw_seed
from gplvm.models.multioutput import LVMOGP
from gplvm.transfer.design.goals import Aim, check_goal, loss
from gplvm.transfer.process import calibration
from gplvm.transfer.process.baseline import DirectRegression
from gplvm.transfer.process.feeds import TIMING_NAMES
from gplvm.transfer.process.forecasts import baseline_means, blend, raw_forecasts
from gplvm.transfer.process.rate_models import INITIAL_RELATIVE_NOISE, RateLearner
from gplvm.transfer.process.rates import (
    NO_DRIVER,
    ObservedRates,
    half_saturations,
    rate_inputs,
    runs_with_every_state,
)
from gplvm.transfer.process.recipes import RecipeSpace
from gplvm.transfer.process.rollout import ProcessSimulator, classical_runge_kutta
from gplvm.transfer.process.runs import ColumnRoles, ProcessRun, read_runs
from gplvm.transfer.ranges import warn_of_extrapolation

_NUMERICAL_ERROR = 0.005  # of finite differences and of integration, as a share of a state's standard deviation
_NOISE_BELOW_ZERO = 0.1  # a state that dips by less than this share of its peak does so only through noise


class ProcessModel(BaseEstimator):
    """Learns each state's rate of change from the states, the settings and the product, and rolls it forward.

    The rates are net of what was fed, and each product has a learnt embedding (Hutter et al., 2021).

    Parameters
    ----------
    states : list of str
        The measured columns that change in a run. They may have missing values.
    feeds : dict, optional
        For a state that is fed, the column of its feed rate: the amount added to the state per unit of time, from
        that row until the next. If the runs show that feeds change between rows, the model allows for that.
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
    held_out_ : DataFrame
        For each state, the `rmse` of the median in held-out runs, the `baseline_rmse` of a Gaussian process from the
        run's design, and the `baseline_weight` with which that enters the median. Errors are NaN if runs are too few.
    feed_timing_ : dict
        For each fed state, whether its feed changes at the row that says so ("exact"), or at some time in the interval
        after that row ("later") or before it ("earlier"). Plans are read in the same way.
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

        With four runs or more, cross-validation over the runs then sets the baseline's weight and the bands' widths.
        """
        self.roles_ = self._check_roles()
        logged_runs = runs_with_every_state(read_runs(runs, self.roles_), self.roles_)
        self._seed = int(draw_seed(self.random_state))
        for state, name in enumerate(self.roles_.states):
            if sum(np.isfinite(run.states[:, state]).sum() - 1 for run in logged_runs) < 2:
                raise ValueError(f"{name!r} is measured too seldom to show its rate. Measure it at least three times.")

        measured = np.vstack([run.states for run in logged_runs])
        lowest = np.nanmin(measured, axis=0)
        is_non_negative = lowest >= -_NOISE_BELOW_ZERO * np.nanmax(measured, axis=0)
        self._floors = np.where(is_non_negative, 0, -np.inf)  # the lowest that each state may fall in a roll-out
        self._half_saturation = np.where(is_non_negative, half_saturations(logged_runs), 0)
        self._spacing = float(np.median(np.concatenate([np.diff(run.times) for run in logged_runs])))
        self._integrator = classical_runge_kutta(self._spacing)

        learnt = self._learner().learn(logged_runs, driver_candidates=np.flatnonzero(lowest > 0))
        self._drivers = learnt.drivers
        self._feed_timings = learnt.feed_timings
        self.drivers_ = tuple(None if driver == NO_DRIVER else self.roles_.states[driver] for driver in self._drivers)
        self._store(learnt.models)
        self.relative_noise_ = INITIAL_RELATIVE_NOISE * np.sqrt([model.map_.error_factor for model in self.models_])
        absolute_noise = self._absolute_noise(learnt.specific_rates)
        self._min_noise_std = np.maximum(absolute_noise, _NUMERICAL_ERROR * np.nanstd(measured, axis=0))

        startable = [run for run in logged_runs if run.can_be_simulated and len(run.times) > 1]
        baseline = DirectRegression.fit(startable, np.random.default_rng(self._seed)) if startable else None
        validation = calibration.cross_validate(self._simulator(), baseline, logged_runs, learnt.specific_rates)
        self._baseline = baseline if validation.baseline_weights.any() else None
        self._baseline_weights = validation.baseline_weights
        self._rmse = validation.rmse
        self._baseline_rmse = validation.baseline_rmse
        self.band_factors_ = validation.band_factors
        return self

    def adapt(self, runs: pd.DataFrame) -> Self:
        """A new model that also knows these runs, of a new product or a known one. Other products keep their rates."""
        check_is_fitted(self)
        logged_runs = runs_with_every_state(read_runs(runs, self.roles_), self.roles_)
        adapted: Self = copy(self)
        startable = [run for run in logged_runs if run.can_be_simulated and len(run.times) > 1]
        if self._baseline is not None and startable:
            adapted._baseline = self._baseline.with_runs(startable)
        return adapted._store(self._learner().adapt(self.models_, self._drivers, self._feed_timings, logged_runs))

    def calibrate(self, runs: pd.DataFrame) -> Self:
        """A new model whose 90% bands hold 90% of these runs' measurements, which it must not have seen.

        Use it for runs unlike those of the fit. `adapt` keeps the new widths, and can then add the runs.
        """
        check_is_fitted(self)
        forecasts = raw_forecasts(self._simulator(), self._baseline, self._read_plans(runs))
        scores = calibration.nonconformity_scores(forecasts, self._baseline_weights)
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
            holds wherever the plan feeds; or a state, at the start. A feed's column with `_start` or `_end` added,
            such as "feed_start", varies the time at which it starts or stops. Keep them within what has been run.
        goal : "max", "min" or float
            A number is a target to hit.
        """
        check_is_fitted(self)
        check_goal(goal)
        if state not in self.roles_.states:
            raise ValueError(f"There is no state {state!r}. Choose from {list(self.roles_.states)}.")
        state_index = self.roles_.states.index(state)
        recipes = RecipeSpace(plan, self.roles_, bounds, self._feed_timings)
        (any_variant,) = self._read_plans(recipes.plan_with(recipes.low))
        simulator = self._simulator()
        rates = simulator.rates_of(any_variant.product)

        def final_loss(variants: list[ProcessRun]) -> np.ndarray:
            rolled_out = simulator.mean_paths(rates, variants, recipes.times)[-1]
            direct = np.array([means[-1] for means in baseline_means(self._baseline, variants, self._floors)])
            final_states = blend(rolled_out, direct, self._baseline_weights)
            return loss(final_states[:, state_index], goal)

        best_plan = recipes.minimise(final_loss, np.random.default_rng(self._seed))
        (best_run,) = self._read_plans(best_plan)
        trajectory = simulator.mean_paths(rates, [best_run], best_run.times).squeeze(axis=1)
        low = np.concatenate([trajectory.min(0), best_run.settings.min(0)])
        high = np.concatenate([trajectory.max(0), best_run.settings.max(0)])
        low, high = rate_inputs(np.array([low, high]), self._half_saturation)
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
        for forecast in raw_forecasts(self._simulator(), self._baseline, runs, noise=noise):
            first_row, *later_rows = forecast.run.rows
            paths = np.maximum(forecast.calibrated_paths(self._baseline_weights, self.band_factors_), self._floors)
            result[first_row] = forecast.run.initial_states[:, None]
            result[later_rows] = np.moveaxis(np.quantile(paths, levels, axis=1), 0, -1)
        columns = pd.MultiIndex.from_product([self.roles_.states, levels], names=["state", "quantile"])
        return pd.DataFrame(result.reshape(len(plan), -1), plan.index, columns)

    @property
    def held_out_(self) -> pd.DataFrame:
        check_is_fitted(self)
        columns = {"rmse": self._rmse, "baseline_rmse": self._baseline_rmse, "baseline_weight": self._baseline_weights}
        return pd.DataFrame(columns, pd.Index(self.roles_.states, name="state"))

    @property
    def feed_timing_(self) -> dict[str, str]:
        check_is_fitted(self)
        by_state = zip(self.roles_.states, self.roles_.feeds, self._feed_timings, strict=True)
        return {state: TIMING_NAMES[timing] for state, feed, timing in by_state if feed}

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
            half_saturation=self._half_saturation,
            feed_timings=self._feed_timings,
            floors=self._floors,
            relative_noise=self.relative_noise_,
            min_noise_std=self._min_noise_std,
            usual_interval=self._spacing,
            integrator=self._integrator,
            seed=self._seed,
        )

    def _learner(self) -> RateLearner:
        return RateLearner(self.roles_, self._half_saturation, self.n_components, self._seed, self.progress)

    def _absolute_noise(self, specific_rates: list[ObservedRates]) -> np.ndarray:
        """For each state, the standard deviation of a measurement that would explain its rate's independent noise.

        A rate is the difference of two measurements, divided by the usual interval and the usual amount of its driver.
        """
        rate_noise = [np.median(model.noise_std_) for model in self.models_]
        usual_amounts = [np.median(rates.drive) for rates in specific_rates]
        return np.multiply(rate_noise, usual_amounts) * self._spacing / 2**0.5

    def _store(self, models: list[LVMOGP]) -> Self:
        """Keep the models of the rates. A state that was seldom measured may lack some product."""
        self.models_ = tuple(models)
        self.products_ = max((model.tasks_ for model in models), key=len)
        return self
