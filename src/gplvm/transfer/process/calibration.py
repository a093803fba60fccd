"""What held-out runs say about a process: the baseline's weight, the errors, and the widths of the bands.

Each state's forecast is a mean of its roll-outs' median and the baseline, with a weight that is chosen on
held-out runs: stacked regression (Breiman, 1996). There it is no worse than either.

Bands are calibrated by conformal prediction (Vovk, Gammerman and Shafer, 2005). A measurement's nonconformity score is
its distance from the forecast, as a share of the 90% band on that side. Each state's bands are multiplied by the 90%
quantile of its scores.
"""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from gplvm.data import folds
from gplvm.transfer.process.baseline import DirectRegression
from gplvm.transfer.process.forecasts import RawForecast, raw_forecasts
from gplvm.transfer.process.rates import ObservedRates
from gplvm.transfer.process.rollout import ProcessSimulator
from gplvm.transfer.process.runs import ProcessRun

_COVERAGE = 0.9
MIN_SCORES = 9  # fewer have no conformal 90% quantile
_MIN_RUNS = 4  # to hold out; with fewer, the bands are left as they are
_MAX_RUNS = 32  # to hold out, since each costs a roll-out
_N_FOLDS = 8  # each costs a factorisation, but no fit
_N_HELD_OUT_PATHS = 48  # fewer than a simulation's, to save time
_FACTOR_RANGE = (0.02, 50)  # a band of no width would otherwise give an extreme factor


class Validation(NamedTuple):
    """The results of cross-validation, for each state. Where too little was held out, the errors are NaN."""

    baseline_weights: np.ndarray
    band_factors: np.ndarray
    rmse: np.ndarray  # of the forecasts
    baseline_rmse: np.ndarray


class _Errors(NamedTuple):
    """Of the two predictions of one state's held-out measurements."""

    rolled_out: np.ndarray
    baseline: np.ndarray
    run: np.ndarray  # numbered from zero

    def rmse(self, baseline_weight: float) -> float:
        return float(np.sqrt(np.mean((self.rolled_out + baseline_weight * (self.baseline - self.rolled_out)) ** 2)))


def cross_validate(
    simulator: ProcessSimulator,
    baseline: DirectRegression | None,
    runs: Sequence[ProcessRun],
    rates: Sequence[ObservedRates],
) -> Validation:
    """Hold out runs of the fit, as they were logged. `rates` are what the simulator's models were fitted to.

    Runs are held out of the rates' posteriors only, whose kernels are not fitted again.
    """
    forecasts = [] if baseline is None else _held_out_forecasts(simulator, baseline, runs, rates)
    n_states = len(rates)
    weights = np.zeros(n_states)
    rmse = np.full(n_states, np.nan)
    baseline_rmse = np.full(n_states, np.nan)
    for state in range(n_states if forecasts else 0):
        errors = _errors_of(forecasts, state)
        if len(errors.run) >= MIN_SCORES:
            weights[state] = _stacking_weight(errors)
            rmse[state] = errors.rmse(weights[state])
            baseline_rmse[state] = errors.rmse(1)
    return Validation(weights, band_factors(nonconformity_scores(forecasts, weights), n_states), rmse, baseline_rmse)


def nonconformity_scores(forecasts: Iterable[RawForecast], baseline_weights: np.ndarray) -> list[np.ndarray]:
    """For each run, the (rows after the first, states) scores. They are NaN where nothing was measured."""
    scores = []
    for forecast in forecasts:
        low, median, high = np.quantile(forecast.paths, (0.05, 0.5, 0.95), axis=1)
        residuals = forecast.run.states[1:] - forecast.centre(baseline_weights)
        half_width = np.where(residuals > 0, high - median, median - low)
        # A band that ends at zero has no width below, where a measurement can lie only through rounding.
        scores.append(np.abs(residuals) / np.where(half_width > 0, half_width, np.inf))
    return scores


def band_factors(scores: Sequence[np.ndarray], n_states: int) -> np.ndarray:
    """Each state's factor, from the `nonconformity_scores` of some runs."""
    return np.array([_conformal_quantile([of_run[:, state] for of_run in scores]) for state in range(n_states)])


def _held_out_forecasts(
    simulator: ProcessSimulator, baseline: DirectRegression, runs: Sequence[ProcessRun], rates: Sequence[ObservedRates]
) -> list[RawForecast]:
    forecasts: list[RawForecast] = []
    rng = np.random.default_rng(simulator.seed)
    for held_out in _held_out_runs(runs, rng):
        reduced = [
            fitted.without_differences(np.isin(of_state.run, held_out))
            for fitted, of_state in zip(simulator.rate_maps, rates, strict=True)
        ]
        rate_maps = [fitted for fitted in reduced if fitted is not None]
        if len(rate_maps) < len(rates):  # some state has no rates left
            continue
        others = [run for position, run in enumerate(runs) if position not in held_out and run.can_be_simulated]
        forecasts += raw_forecasts(
            simulator._replace(rate_maps=rate_maps),
            baseline.for_fold(others, rng),
            [runs[position] for position in held_out],
            _N_HELD_OUT_PATHS,
        )
    return forecasts


def _errors_of(forecasts: Sequence[RawForecast], state: int) -> _Errors:
    measured = np.concatenate([forecast.run.states[1:, state] for forecast in forecasts])
    rolled_out = np.concatenate([forecast.median[:, state] for forecast in forecasts]) - measured
    baseline = np.concatenate([forecast.baseline[:, state] for forecast in forecasts]) - measured
    run = np.repeat(np.arange(len(forecasts)), [len(forecast.baseline) for forecast in forecasts])
    is_known = np.isfinite(baseline)
    return _Errors(rolled_out[is_known], baseline[is_known], run[is_known])


def _stacking_weight(errors: _Errors) -> float:
    """The baseline's weight by least squares, moved towards the better of the two models by its standard error.

    That error is the jackknife's over the runs, so that one odd run cannot decide.
    """
    differences = errors.rolled_out - errors.baseline
    products = np.bincount(errors.run, errors.rolled_out * differences)
    squares = np.bincount(errors.run, differences**2)
    weight = products.sum() / max(squares.sum(), 1e-100)
    without_each_run = (products.sum() - products) / (squares.sum() - squares).clip(1e-100)
    standard_error = np.sqrt(len(products) - 1) * without_each_run.std()
    is_baseline_better = weight > 0.5
    return float(np.clip(weight + standard_error if is_baseline_better else weight - standard_error, 0, 1))


def _held_out_runs(runs: Sequence[ProcessRun], rng: np.random.Generator) -> list[np.ndarray]:
    """The positions of the runs in each fold, or no folds if the runs are too few.

    A run can be held out if it has every initial state, and its product has another. Folds are stratified by product.
    """
    runs_per_product = Counter(run.product for run in runs)
    usable = [
        position for position, run in enumerate(runs) if runs_per_product[run.product] > 1 and run.can_be_simulated
    ]
    if len(usable) < _MIN_RUNS:
        return []
    chosen = rng.permutation(usable)[:_MAX_RUNS]
    by_product = np.array(sorted(chosen, key=lambda position: str(runs[position].product)))
    return [by_product[split.held_out] for split in folds.splits(folds.interleaved(len(by_product), _N_FOLDS))]


def _conformal_quantile(scores_by_run: list[np.ndarray]) -> float:
    """The conformal 90% quantile of one state's scores, or 1 if they are too few.

    The level is 90% times 1 + 1 / n. A run that strays tends to do so throughout, so n is the effective number of
    scores: that of independent ones whose coverage would be as uncertain as it is between these runs.
    """
    scores_by_run = [scores[np.isfinite(scores)] for scores in scores_by_run]
    scores_by_run = [scores for scores in scores_by_run if len(scores)]
    if sum(map(len, scores_by_run)) < MIN_SCORES:
        return 1.0
    pooled = np.sort(np.concatenate(scores_by_run))
    plain_quantile = np.quantile(pooled, _COVERAGE)
    coverages = np.array([(scores <= plain_quantile).mean() for scores in scores_by_run])
    variance_of_coverage = coverages.var() / max(len(coverages) - 1, 1)
    n_effective = min(len(pooled), _COVERAGE * (1 - _COVERAGE) / max(variance_of_coverage, 1e-100))
    rank = int(np.ceil(_COVERAGE * (1 + 1 / n_effective) * len(pooled)))
    return float(pooled[min(rank, len(pooled)) - 1].clip(*_FACTOR_RANGE))
