"""The fitted map of a table of numbers: a Gaussian process posterior, and the units of the table's columns.

The engine works on `Batch`es, whose columns are centred and scaled, and on latent points measured from `origin`. Each
kind of map says how it places such rows. This class turns that into the `FittedMap` interface, in the user's units.
"""

from abc import abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple, Self

import jax
import numpy as np
from sklearn.base import BaseEstimator

from gplvm.core.parameters import Latents
from gplvm.core.posterior import Posterior, Predictor
from gplvm.data.checks import warn
from gplvm.data.counts import Counts, size_factors
from gplvm.data.dependence import Dependence, find_dependence
from gplvm.data.source import Source
from gplvm.data.units import Batch, PerRow, Units
from gplvm.maps import dimensions
from gplvm.maps.calibration import CalibrationSample, calibrate, table_digest
from gplvm.maps.cells import RowFit
from gplvm.maps.cross_validation import cross_validate, training_cells
from gplvm.maps.description import Description
from gplvm.maps.display import MOST_FILLED, CellPredictions, Decoder, DecoderMapping, MeasuredValues, Variation
from gplvm.maps.fill_calibration import FillCalibration
from gplvm.maps.interface import CrossValidation, Estimate, FittedMap, NumericRows
from gplvm.maps.local_regression import LocalRegression
from gplvm.maps.mahalanobis import Extent, mahalanobis
from gplvm.maps.metric import mean_metric, metric_coordinates
from gplvm.maps.placing.placement import Placement, predict
from gplvm.maps.reference import Reference, RowScores

_WIDENING_P_VALUE = 1e-3  # below which a row's error bars widen towards the extent of the whole map
_METRIC_POINTS = 500  # drawn from the map, over which its metric is averaged
_VARIANCE_POINTS = 200  # drawn from the map, for the variance of each column over all of it


class RowMapping(NamedTuple):
    """The mapping that explains some rows, for the checks that linearise it around them."""

    f: Predictor
    extent: Extent  # with no variance in a dimension along which a row cannot move
    points: np.ndarray  # the rows' arguments to `f`


@dataclass(frozen=True, eq=False)
class NumericMap(FittedMap):
    """A map whose columns are all numbers, with normal noise or as counts."""

    units: Units
    posterior: Posterior
    origin: np.ndarray  # (Q,), the user's latent point at the engine's zero
    reference: Reference | None = field(default=None, kw_only=True)  # which `calibration.calibrate` adds
    fill_calibration: FillCalibration | None = field(default=None, kw_only=True)  # likewise

    # What each kind of map gives, in the engine's units

    @property
    @abstractmethod
    def extent(self) -> Extent:
        """Where a row could lie, if nothing is known of it."""

    @abstractmethod
    def place(self, rows: Batch) -> Placement:
        """Return the posterior of each row's latent point and missing values, and its log density."""

    @abstractmethod
    def embed_batch(self, rows: Batch) -> tuple[np.ndarray, np.ndarray]:
        """Return the mean and variance of each row's latent point."""

    @abstractmethod
    def draw(self, n: int, rng: np.random.RandomState) -> np.ndarray:
        """Draw latent points from the map's density."""

    def embed_batch_mean(self, rows: Batch) -> np.ndarray:
        mean, _ = self.embed_batch(rows)
        return mean

    def embed_roughly(self, rows: Batch) -> tuple[np.ndarray, np.ndarray]:
        """Do as `embed_batch` does, in any quicker way that is good enough for a fit to start from."""
        return self.embed_batch(rows)

    def row_mapping(self, rows: Batch, points: np.ndarray) -> RowMapping:  # noqa: ARG002
        """Return the mapping of rows that lie at these latent points."""
        return RowMapping(self.posterior.f, self.extent, points)

    def dependence(self, sample: CalibrationSample) -> Dependence:
        """Find which of a sample of the training rows must be held out together."""
        return find_dependence(sample.rows.given, sample.subjects, sample.rows.adjusted)

    @property
    def calibrates_fills(self) -> bool:
        """Whether its fit should give it a `fill_calibration`."""
        return False

    def with_density_of(self, mean: np.ndarray, var: np.ndarray) -> Self:  # noqa: ARG002
        """Return the map with a latent density of only these training rows, if it learns its density from them."""
        return self

    @property
    def conditions_on_folds(self) -> bool:
        """Whether dependent rows are held out by `conditioned_on`, and not by the linear step of `held_out.py`."""
        return False

    def conditioned_on(self, rows: Batch, latents: Latents, weights: np.ndarray) -> Self:
        """Return the map with the mapping that these training rows imply, each counted as often as its weight says."""
        raise NotImplementedError

    # The interface: using the map

    @property
    def description(self) -> Description:
        return Description(
            periodic=np.flatnonzero(self.posterior.f.kernel.circular).tolist(),
            counts=self.units.counts is not None,
            covariates=self.units.covariates.columns,
            holds_out_groups=True,
        )

    def read(self, estimator: BaseEstimator, table: Any, per_row: PerRow) -> NumericRows:
        return NumericRows(Source(estimator, table, fitting=False, counts=self.units.counts is not None), per_row)

    def embed(self, rows: NumericRows) -> Estimate:
        means = []
        variances = []
        for batch in self.placing_batches(rows):
            mean, var = self.embed_batch(batch)
            means.append(mean)
            variances.append(self.widen_if_foreign(var, batch, mean))
        return Estimate(np.vstack(means) + self.origin, np.sqrt(np.vstack(variances)))

    def embed_mean(self, rows: NumericRows) -> np.ndarray:
        return np.vstack([self.embed_batch_mean(batch) for batch in self.placing_batches(rows)]) + self.origin

    def decode(self, points: np.ndarray) -> Estimate:
        mean, var = self.predict(points - self.origin)
        return Estimate(self.units.columns.mean_to_user(mean), self.units.columns.std_to_user(var))

    def fill(self, rows: NumericRows) -> Estimate:
        return Estimate(*self.units.fill_missing(rows.source, self._filled_batches(rows)))

    def log_density(self, rows: NumericRows) -> np.ndarray:
        log_jacobian = self.units.columns.log_jacobian
        batches = self.placing_batches(rows)
        return np.hstack([self.place(batch).log_density + log_jacobian(batch.values) for batch in batches])

    # The interface: assessing it

    def score_rows(self, rows: NumericRows, embedding: np.ndarray | None = None) -> RowScores:
        points = (self.embed_mean(rows) if embedding is None else embedding) - self.origin
        if self.reference is None:
            warn(
                "This model was saved by an earlier version, and does not know how well ordinary rows fit it. "
                "Its p-values are rough. Fit it again to calibrate them."
            )
        parts = []
        for block, batch in zip(rows.source.blocks(), self.batches(rows), strict=True):
            distances, cells = self.measure_fully(batch, points[block])
            parts.append(self._reference.score_rows(distances, self.n_varying, cells.worst()))
        return jax.tree.map(lambda *arrays: np.concatenate(arrays), *parts)

    def cross_validate(
        self, rows: NumericRows, training: Estimate, embedding: np.ndarray | None = None
    ) -> CrossValidation:
        return cross_validate(self, rows, training, embedding)

    def is_training_table(self, rows: NumericRows) -> bool:
        return self.reference is not None and table_digest(rows.source) == self.reference.digest

    def calibrated_on(self, rows: NumericRows, embedding: np.ndarray) -> Self:
        return calibrate(self, embedding, rows)

    def expected_explained(self, embedding: np.ndarray) -> np.ndarray:
        points = dimensions.sample_points(embedding)
        mean, var = self.predict(points - self.origin)
        if self.units.counts:  # roughly the variance of log(1 + count), by the delta method
            var = var / (1 + mean + np.sqrt(var) / 2) ** 2
        return dimensions.expected_explained(self._reconstruct, points, noise=var.mean(0).sum())

    # The interface: showing it

    def decoder(self) -> Decoder:
        rates = self.units.counts.rates if self.units.counts else None
        return Decoder([DecoderMapping(self._posterior_for_page(), self.units.columns, self.origin, rates)])

    def uncertainty(self, points: np.ndarray) -> np.ndarray:
        mean, std = self.decode(points)
        if self.units.counts:  # the variance of the log rate, since large counts vary more even if their rate is known
            return np.log1p(np.abs(std**2 - mean) / (mean**2 + 1e-12)).mean(1)
        return ((std / self.units.columns.scale) ** 2).mean(1)

    def variation(self, points: np.ndarray) -> Variation:
        variation = super().variation(points)
        if self.units.counts:
            return variation._replace(movement=np.log1p(variation.features).std(0), low=np.maximum(variation.low, 0))
        return variation._replace(movement=(variation.features / self.units.columns.scale).std(0))

    def measured_values(self, rows: NumericRows, index: np.ndarray) -> MeasuredValues:
        n_rows = len(rows.source)
        measured = super().measured_values(rows, index)
        if self.units.counts:
            factors = size_factors(rows.per_row.size_factors, n_rows, counts=True)
            measured = measured._replace(sizes=self.units.counts.sizes(measured.values, factors[index])[:, 0])
        if rows.per_row.covariates is not None:
            design = self.units.covariates.design(rows.per_row.covariates, n_rows)
            measured = measured._replace(design=design[index], effects=self.units.covariates.effects)
        return measured

    def predict_cells(self, rows: NumericRows, index: np.ndarray, embedding: np.ndarray) -> CellPredictions:
        """These are the numbers by which `cross_validate` scores the rows. A missing cell gets what `fill` gives."""
        cells = training_cells(self, rows, embedding, index)
        expected = cells.expected
        std = cells.std
        missing = np.isnan(cells.measured)
        if missing.any() and np.prod(rows.source.shape) <= MOST_FILLED:
            filled, filled_std = (Source(BaseEstimator(), table, fitting=True) for table in self.fill(rows))
            expected = np.where(missing, filled.read(index), expected)
            std = np.where(missing, filled_std.read(index), std)
        return CellPredictions.unknown(expected.shape)._replace(
            value=expected, low=expected - std, high=expected + std, residuals=cells.residuals
        )

    # Beyond the interface, in the user's units

    def decode_at(self, points: np.ndarray, inputs: Any) -> Estimate:  # noqa: ARG002
        """Do as `decode` does, at the user's inputs. They are None, unless the map's description names some."""
        return self.decode(points)

    def sample_at(self, n: int, rng: np.random.RandomState, inputs: Any, groups: Any) -> np.ndarray:  # noqa: ARG002
        """Do as `sample` does, with the user's inputs and groups, if the map's description has such."""
        return self.sample(n, rng)

    def sample(self, n: int, rng: np.random.RandomState) -> np.ndarray:
        """Generate rows, with their noise."""
        mean, var = self.predict(self.draw(n, rng))
        return self.units.columns.mean_to_user(self.posterior.f.likelihood.draw(mean, var, rng))

    @property
    def count_scaling(self) -> Counts | None:
        """How raw counts are scaled by the size of their row, or None if the map does not take counts."""
        return self.units.counts

    def covariate_effects(self, covariates: Any, n_rows: int) -> np.ndarray:
        """Return what these rows' covariates add to each decoded column, in the user's units."""
        regression = self.units.covariates
        return regression.design(covariates, n_rows) @ regression.effects

    def metric_coordinates(self, points: np.ndarray) -> np.ndarray:
        """Return coordinates whose distances are about those between the decoded rows, over the columns' scales."""
        return metric_coordinates(points, self.metric, self.posterior.f.kernel.circular)

    @cached_property
    def metric(self) -> np.ndarray:
        """The (Q, Q) squared distance that the decoded rows move for a step on the map, on average over the map."""
        points = self.draw(_METRIC_POINTS, np.random.RandomState(0))
        return mean_metric(self.posterior.f, points) * self.units.columns.unit**2

    def explained(self, embedding: np.ndarray, rows: Batch) -> np.ndarray:
        """Return the share of these rows' variation that the first 1, 2, ... dimensions of their embedding reproduce.

        It is measured from the centre of the training rows, since a single row has no variance. Counts are scaled to
        an average size and logged. The map knows no centre on that scale, so they are measured from their mean.
        """
        values = rows.values
        centre = np.zeros(())
        if self.units.counts and rows.offset is not None:
            rates = self.units.counts.rates[self.units.columns.varying]
            values = np.log1p(values * np.exp(-rows.offset) * rates)
            if len(values) > 1:
                centre = np.nansum(values, 0) / np.maximum((~np.isnan(values)).sum(0), 1)
        return dimensions.explained_variation(self._reconstruct, embedding, values, centre)

    # In the engine's units

    def batches(self, rows: NumericRows) -> Iterator[Batch]:
        """Convert the rows to the engine's units, in the blocks of their source."""
        return self.units.batches(rows.source, rows.per_row)

    def placing_batches(self, rows: NumericRows) -> Iterator[Batch]:
        """Do as `batches` does, but keep together any rows that must be placed together."""
        return self.batches(rows)

    def predict(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the mean and variance of each varying column at each point, with noise, for a row of average size."""
        f = self.posterior.f
        mean, var = predict(self.posterior, points)
        if self.units.counts:
            mean = mean + np.log(self.units.counts.rates[self.units.columns.varying])
        observed_mean, observed_var = f.likelihood.moments(f.noise, mean, var)
        return np.asarray(observed_mean), np.asarray(observed_var)

    @property
    def n_varying(self) -> int:
        """The number of columns that are not constant."""
        return len(self.posterior.group)

    @property
    def regression(self) -> LocalRegression | None:
        """That of the columns on each other, if the map has one."""
        return self.fill_calibration.regression if self.fill_calibration else None

    def measure(self, rows: Batch, points: np.ndarray) -> RowFit:
        """Compare rows with the mapping, given their latent points."""
        mapping = self.row_mapping(rows, points)
        found = mahalanobis(mapping.f, mapping.extent, rows, mapping.points)
        return RowFit.by_mapping(mapping.f, self.units.columns, rows, found)

    def measure_fully(self, rows: Batch, points: np.ndarray) -> RowFit:
        """Compare them with the regression too, if the map has one."""
        by_mapping = self.measure(rows, points)
        if self.regression is None:
            return by_mapping
        predicted = self.regression.conditionals(rows.values)
        return by_mapping.with_regression(self.units.columns, rows, predicted, self.regression.spreads)

    def standardised_residuals(self, rows: Batch, points: np.ndarray) -> np.ndarray:
        """Return each entry's residual given the rest of its row, over about the standard deviation of its fill."""
        _, cells = self.measure(rows, points)
        _, var = self.predict(points)
        return cells.residuals[:, self.units.columns.varying] * np.sqrt(self.posterior.f.noise / var)

    def predict_missing(self, placed: Placement, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the mean and variance of the missing entries of placed rows, as `fill` gives them."""
        if self.fill_calibration is None:
            return placed.filled, placed.filled_var
        return self.fill_calibration.apply(placed, values)

    def widen_if_foreign(self, var: np.ndarray, rows: Batch, points: np.ndarray) -> np.ndarray:
        """Raise the latent variances of rows far from the map, whose nearest point is sharp but means nothing."""
        return np.maximum(var, self._widening(rows, points) * self.extent.var)

    def _widening(self, rows: Batch, points: np.ndarray) -> np.ndarray:
        """Return an (N, 1) factor that is 0 for ordinary rows, and rises to 1 as a row's p-value falls to zero.

        Only the distance from the mapping counts here, since that is what makes a latent point meaningless.
        """
        distances, _ = self.measure(rows, points)
        p_values = self._reference.row_p_values(distances, self.n_varying)
        return np.maximum(1 - p_values / _WIDENING_P_VALUE, 0)[:, None]

    @property
    def _reference(self) -> Reference:
        return self.reference or Reference.assumed(self.n_varying)

    def _filled_batches(self, rows: NumericRows) -> Iterator[tuple[Batch, np.ndarray, np.ndarray]]:
        """Yield the rows that have missing values, with the mean and variance of their entries."""
        for batch in self.batches(rows):
            incomplete = batch.take(np.isnan(batch.given).any(1))
            if len(incomplete.given):
                placed = self.place(incomplete)
                least_var = self._widening(incomplete, placed.latent) * self._column_variances
                mean, var = self.predict_missing(placed, incomplete.values)
                yield incomplete, mean, np.maximum(var, least_var)

    @cached_property
    def _column_variances(self) -> np.ndarray:
        """The predictive variance of each varying column, if nothing is known of the row."""
        mean, var = self.predict(self.draw(_VARIANCE_POINTS, np.random.RandomState(0)))
        return mean.var(0) + var.mean(0)

    def _reconstruct(self, points: np.ndarray, dims: Sequence[int]) -> np.ndarray:
        points = dimensions.keep_dimensions(points - self.origin, dims, self.extent.mean)
        if self.units.counts:
            mean, _ = self.predict(points)
            return np.log1p(mean)
        return np.asarray(self.posterior.f.mean(points))

    def _posterior_for_page(self) -> Posterior:
        """Return the posterior, which a subclass may approximate to keep the page small."""
        return self.posterior
