"""The fitted map of a model with a prior over time. It places, fills and forecasts whole sequences.

Each answer is the mapping along a latent path, corrected by a process for its residuals. Long runs of missing values
are then combined with a lagged regression, and forecasts with a local linear trend.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from gplvm.core.priors.state_space import time_steps
from gplvm.data import folds, timing
from gplvm.data.dependence import N_FOLDS, SERIES, Dependence
from gplvm.data.source import Source
from gplvm.data.units import Batch
from gplvm.maps.calibration import CalibrationSample
from gplvm.maps.description import Description
from gplvm.maps.gaussian_process import ProcessMap
from gplvm.maps.interface import Estimate, NumericRows
from gplvm.maps.recognition import Landing
from gplvm.maps.series.lagged_regression import LaggedRegression
from gplvm.maps.series.paths import infer_path, predict_along
from gplvm.maps.series.smoothing import ResidualProcess, smooth_columns
from gplvm.maps.series.trend import with_trend

_TREND_ROWS = 500  # nearest the end of a sequence, from which its trend is learnt
# Directions in time. Times are multiplied by these, so that predicting before the first row is a forecast too.
_FORWARDS = 1
_BACKWARDS = -1


class Timeline(NamedTuple):
    """The training rows in time, in their given order.

    The posterior over their latent points is the prior over time, times a normal factor for each row. An empty row's
    factor has a precision of zero.
    """

    rates: np.ndarray  # (2, Q), the decay and frequency of each dimension
    clock: np.ndarray  # (N, 2), as in `data/timing.py`
    values: np.ndarray  # (N, D), in engine units
    precision: np.ndarray  # (N, Q), of each row's factor
    centre: np.ndarray  # (N, Q), of each row's factor
    lag: float | None = None  # the lag of a `LaggedRegression`. Without one, none is used.

    @property
    def sequences(self) -> np.ndarray:
        """The number of each row's sequence."""
        return self.clock[:, 0]

    @property
    def times(self) -> np.ndarray:
        """Each row's time, in typical steps."""
        return self.clock[:, 1]

    def take(self, index: np.ndarray) -> "Timeline":
        """Some of the rows."""
        return self._replace(
            clock=self.clock[index],
            values=self.values[index],
            precision=self.precision[index],
            centre=self.centre[index],
        )

    def with_empty_rows(self, clock: np.ndarray) -> "Timeline":
        """With a row at each of these times, of which nothing is known, ahead of the others."""
        padding = ((len(clock), 0), (0, 0))
        return self._replace(
            clock=np.vstack([clock, self.clock]),
            values=np.pad(self.values, padding, constant_values=np.nan),
            precision=np.pad(self.precision, padding),
            centre=np.pad(self.centre, padding),
        )

    def marginals(self) -> tuple[np.ndarray, np.ndarray]:
        """The mean and variance of each latent point, by a Kalman smoother."""
        order = timing.time_order(self.clock)
        steps = time_steps(self.clock[order])
        mean = np.empty_like(self.centre)
        var = np.empty_like(self.centre)
        mean[order], var[order] = smooth_columns(steps, self.rates, self.precision[order], self.centre[order])
        return mean, var


@dataclass(frozen=True, eq=False)
class SeriesMap(ProcessMap):
    """A Gaussian process map whose added methods use the order of rows in time. The inherited ones ignore it."""

    timeline: Timeline
    residuals: ResidualProcess
    time_unit: timing.TimeUnit
    follows_trend: bool  # in its forecasts

    @property
    def output_scales(self) -> np.ndarray:
        """For each column that varies, the factor from the mapping's outputs to the user's units."""
        return self.units.columns.factor

    def training_times(self) -> tuple[np.ndarray, np.ndarray]:
        """For each training row, the number of its sequence, and its time from the origin in the user's units."""
        sequences, steps = self.timeline.clock.T
        return sequences.astype(int), steps * self.time_unit.step

    def training_values(self) -> np.ndarray:
        """The training rows in the user's units, which the map keeps to predict between them."""
        return self.units.columns.mean_to_user(self.timeline.values)

    @property
    def description(self) -> Description:
        return super().description._replace(title="GPLVM with dynamics", holds_rows=True)

    def dependence(self, sample: CalibrationSample) -> Dependence:
        """Stretches, since a held-out row's neighbours in time would give it away. The user's groups come first."""
        if sample.subjects is not None:
            return super().dependence(sample)
        n_rows = len(sample.positions)
        rank_in_time = np.argsort(timing.time_order(self.timeline.clock[sample.positions]))
        return Dependence(folds.contiguous(n_rows, min(N_FOLDS, n_rows))[rank_in_time], (SERIES,))

    def landing(self, rows: NumericRows, training: Estimate, embedding: np.ndarray | None = None) -> Landing:  # noqa: ARG002
        """A row alone is not placed where its neighbours in time hold it, so it is compared with the kept values."""
        values = np.vstack([batch.values for batch in self.batches(rows)])
        return Landing(np.nan_to_num(values), np.nan_to_num(self.timeline.values))

    @property
    def calibrates_fills(self) -> bool:
        """Its fills come from a row's neighbours in time, and have a model of their residuals."""
        return False

    def transform_sequences(
        self, source: Source, times: ArrayLike | None, sequences: ArrayLike | None, covariates: Any
    ) -> tuple[np.ndarray, np.ndarray]:
        """The mean and standard deviation of each row's latent point, given its whole sequence."""
        rows = self.units.whole(source, covariates)
        mean, covariance = self._infer_paths(rows.values, self._clock(times, sequences, len(source)))
        var = np.einsum("nqq->nq", covariance)
        return mean, np.sqrt(self.widen_if_foreign(var, rows, mean))

    def impute_sequences(
        self, source: Source, times: ArrayLike | None, sequences: ArrayLike | None, covariates: Any
    ) -> tuple[Any, Any]:
        """The caller's table with its missing values filled, and a table of their standard deviations."""
        rows = self.units.whole(source, covariates)
        clock = self._clock(times, sequences, len(source))
        path, path_covariance = self._infer_paths(rows.values, clock)
        mean, var = self._predict_missing(rows.values, clock, path, path_covariance)
        regression = self._lagged_regression()
        if regression is not None:
            _, row_times = clock.T
            for index, _ in timing.each_sequence(clock):
                mean[index], var[index] = regression.refine(
                    row_times[index], rows.values[index], mean[index], var[index]
                )
        return self.units.fill_missing(source, [(rows, mean, var)])

    def at_times(self, sequence: int, times: ArrayLike, covariates: Any) -> tuple[np.ndarray, np.ndarray]:
        """The mean and standard deviation of every column, for the training sequence of this number."""
        known = self.timeline.take(self.timeline.sequences == sequence)
        clock = self.time_unit.clock(times, np.full(np.shape(times)[0], sequence))
        mean, var = self._predict_at(clock, known)
        if self.follows_trend:
            _, wanted_times = clock.T
            measured = known.take(~np.isnan(known.values).all(1))
            for direction in (_FORWARDS, _BACKWARDS):
                mean, var = self._with_trend(measured, direction, wanted_times, mean, var)

        mean = self.units.columns.mean_to_user(mean)
        if covariates is not None:
            mean += self.units.covariates.design(covariates, len(clock)) @ self.units.covariates.effects
        return mean, self.units.columns.std_to_user(var)

    def _clock(self, times: ArrayLike | None, sequences: ArrayLike | None, n_rows: int) -> np.ndarray:
        numbers, _ = timing.number_sequences(sequences, n_rows)
        return self.time_unit.clock(times, numbers)

    def _infer_paths(self, values: np.ndarray, clock: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The mean and covariance of each new row's latent point. Correlated residuals count as larger noise."""
        alone = self.place(Batch.plain(values))
        posterior = self.posterior._replace(f=self.posterior.f._replace(noise=self.residuals.effective_noise))
        n_rows, n_dims = alone.latent.shape
        mean = np.empty((n_rows, n_dims))
        covariance = np.empty((n_rows, n_dims, n_dims))
        for rows, steps in timing.each_sequence(clock):
            mean[rows], covariance[rows] = infer_path(
                posterior, self.timeline.rates, steps, values[rows], alone.latent[rows], alone.latent_var[rows]
            )
        return mean, covariance

    def _predict_missing(
        self, values: np.ndarray, clock: np.ndarray, path: np.ndarray, path_covariance: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """The mean and variance of missing values: the mapping along the path, plus its residuals interpolated."""
        mean, var = predict_along(self.posterior, path, path_covariance)
        for rows, steps in timing.each_sequence(clock):
            residual_mean, residual_var = self.residuals.interpolate(steps, values[rows] - mean[rows])
            mean[rows] += residual_mean
            var[rows] += residual_var
        return mean, var

    def _predict_at(self, clock: np.ndarray, known: Timeline) -> tuple[np.ndarray, np.ndarray]:
        """The mean and variance of every column at these times, given these training rows."""
        joined = known.with_empty_rows(clock)
        path, path_var = joined.marginals()
        path_covariance = path_var[:, None] * np.eye(path_var.shape[1])
        mean, var = self._predict_missing(joined.values, joined.clock, path, path_covariance)
        return mean[: len(clock)], var[: len(clock)]

    def _lagged_regression(self) -> LaggedRegression | None:
        timeline = self.timeline
        if timeline.lag is None:
            return None
        embedding, _ = timeline.marginals()
        predicted, _ = self.predict(embedding)
        return LaggedRegression(timeline.clock, timeline.values, predicted, timeline.lag, self.residuals.var)

    def _with_trend(
        self, measured: Timeline, direction: int, times: np.ndarray, mean: np.ndarray, var: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """The predictions at these times, with a trend in those that lie beyond the measured rows in one direction."""
        if not len(measured.clock):
            return mean, var
        leads = direction * times - (direction * measured.times).max()
        beyond = leads > 0
        if not beyond.any():
            return mean, var
        latest = measured.take(np.argsort(direction * measured.times, kind="stable")[-_TREND_ROWS:])

        def forecast(known: np.ndarray, wanted: np.ndarray) -> np.ndarray:
            forecast_mean, _ = self._predict_at(latest.clock[wanted], latest.take(known))
            return forecast_mean

        mean = mean.copy()
        var = var.copy()
        mean[beyond], var[beyond] = with_trend(
            direction * latest.times, latest.values, forecast, leads[beyond], mean[beyond], var[beyond]
        )
        return mean, var
