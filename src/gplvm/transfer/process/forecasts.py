"""A forecast of a run: its roll-outs, moved towards the baseline and widened as far as held-out runs called for."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from gplvm.transfer.process.baseline import DirectRegression
from gplvm.transfer.process.rollout import N_PATHS, ProcessSimulator
from gplvm.transfer.process.runs import ProcessRun


class RawForecast(NamedTuple):
    """What the two models say about one run's n rows after its first."""

    run: ProcessRun
    paths: np.ndarray  # (n, paths, S)
    baseline: np.ndarray  # (n, S), or NaN where there is none

    @property
    def median(self) -> np.ndarray:
        return np.median(self.paths, axis=1)

    def centre(self, baseline_weights: np.ndarray) -> np.ndarray:
        return blend(self.median, self.baseline, baseline_weights)

    def calibrated_paths(self, baseline_weights: np.ndarray, band_factors: np.ndarray) -> np.ndarray:
        return self.centre(baseline_weights)[:, None] + band_factors * (self.paths - self.median[:, None])


def blend(rolled_out: np.ndarray, baseline: np.ndarray, baseline_weights: np.ndarray) -> np.ndarray:
    """The weighted mean of the two predictions of each state, or the roll-out's where the baseline has none."""
    return rolled_out + baseline_weights * np.nan_to_num(baseline - rolled_out)


def baseline_means(
    baseline: DirectRegression | None, runs: Sequence[ProcessRun], floors: np.ndarray
) -> list[np.ndarray]:
    """For each run, the (rows after the first, S) means of the baseline, or NaN if there is none."""
    if baseline is None:
        return [np.full_like(run.states[1:], np.nan) for run in runs]
    return [np.maximum(means, floors) for means in baseline.predict(runs)]


def raw_forecasts(
    simulator: ProcessSimulator,
    baseline: DirectRegression | None,
    runs: list[ProcessRun],
    n_paths: int = N_PATHS,
    *,
    noise: bool = True,
) -> Iterator[RawForecast]:
    """Each run's forecast, of measurements if there is `noise`, and otherwise of the true states."""
    means = baseline_means(baseline, runs, simulator.floors)
    for (run, paths), of_run in zip(simulator.sample_paths(runs, n_paths, noise=noise), means, strict=True):
        yield RawForecast(run, paths[1:], of_run)
