"""The last step of a fit of numbers: holding out a sample of the training rows, and calibrating the map on them.

That gives it its `Reference`, the scores among which any row is ranked for its p-value, and its `FillCalibration`.
Rows that depend on each other are held out together, and the mapping is approximately refitted as `held_out.py` says.
"""

from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple, TypeVar
from zlib import crc32

import jax
import numpy as np

from gplvm.core.parameters import Latents
from gplvm.data.dependence import Dependence, Folds, number_subjects
from gplvm.data.groups import sample_groups
from gplvm.data.source import Source
from gplvm.data.units import Batch
from gplvm.maps.cells import RowFit
from gplvm.maps.fill_calibration import Baseline, FillCalibration, std_factors
from gplvm.maps.held_out import hold_out
from gplvm.maps.interface import NumericRows
from gplvm.maps.local_regression import CompletedRows, RegressionData
from gplvm.maps.reference import Reference

if TYPE_CHECKING:
    from gplvm.maps.numeric import NumericMap

# The sample has about this many entries, within the limits on its rows. They bound the time that it adds to a fit.
_SAMPLE_ENTRIES = 400_000
_LEAST_ROWS = 500
_MOST_ROWS = 4000

AnyNumericMap = TypeVar("AnyNumericMap", bound="NumericMap")


class CalibrationSample(NamedTuple):
    """Enough of a table's rows to assess a map by."""

    positions: np.ndarray  # of its rows in the table
    rows: Batch
    digest: int  # a checksum of the whole table
    n_table_rows: int
    subjects: np.ndarray | None  # a number for each of its rows, if the user gave groups

    @property
    def is_whole(self) -> bool:
        return len(self.positions) == self.n_table_rows


class HeldOutRows(NamedTuple):
    """A sample of the training rows, in folds."""

    rows: Batch
    as_new: Batch  # the rows as they would look to a map that lacked their folds
    points: np.ndarray  # their latent points, in the engine's coordinates
    dependence: Dependence
    plan: Folds

    @classmethod
    def of(
        cls, fitted: "NumericMap", sample: CalibrationSample, embedding: np.ndarray, dependence: Dependence
    ) -> "HeldOutRows":
        """Hold the sample out, given the `embedding` of all the training rows."""
        points = embedding[sample.positions] - fitted.origin
        plan = dependence.folds(np.random.default_rng(0).permutation(len(points)))
        if fitted.conditions_on_folds and plan.are_grouped:
            as_new = _hold_out_by_conditioning(fitted, sample, points, plan)
        else:
            mapping = fitted.row_mapping(sample.rows, points)
            as_new = hold_out(mapping.f, mapping.extent, sample.rows, mapping.points, plan, sample.n_table_rows)
        return cls(sample.rows, as_new, points, dependence, plan)

    def regression_data(self, fitted: "NumericMap") -> RegressionData | None:
        """Prepare to regress the columns on each other, unless they are too many. The map fills missing values."""
        f = fitted.posterior.f
        missing = np.isnan(self.rows.values)
        completed = CompletedRows(np.where(missing, f.mean(self.points), self.rows.values), missing * f.noise)
        return RegressionData.of(completed, f, self.points, self.plan)

    def measure(self, fitted: "NumericMap", data: RegressionData | None) -> RowFit:
        """Compare the rows with the mapping, and with regressions on `data`, all of which lack their folds."""
        by_mapping = fitted.measure(self.as_new, self.points)
        if data is None:
            return by_mapping
        predicted = data.cross_predict(self.rows.values, self.plan.of_row, self.plan)
        return by_mapping.with_regression(fitted.units.columns, self.rows, predicted, data.fit().spreads)


def calibrate(fitted: AnyNumericMap, embedding: np.ndarray, rows: NumericRows) -> AnyNumericMap:
    """Return the map as calibrated on its training `rows`, which lie at `embedding`."""
    sample = sample_rows(fitted, rows)
    held_out = HeldOutRows.of(fitted, sample, embedding, fitted.dependence(sample))
    if not fitted.calibrates_fills:
        return with_reference(fitted, held_out.measure(fitted, None), sample.digest)
    data = held_out.regression_data(fitted)
    fitted = with_reference(fitted, held_out.measure(fitted, data), sample.digest)
    return replace(fitted, fill_calibration=_fill_calibration(fitted, held_out, data))


def with_reference(fitted: AnyNumericMap, measured: RowFit, digest: int) -> AnyNumericMap:
    """Return the map with the scores of these rows as its reference."""
    return replace(fitted, reference=Reference.of(measured.distances, fitted.n_varying, digest))


def sample_rows(fitted: "NumericMap", rows: NumericRows) -> CalibrationSample:
    """Draw the sample in one pass over the table. It has no fewer rows than the mapping has inducing points."""
    n_rows = len(rows.source)
    size = int(np.clip(_SAMPLE_ENTRIES // len(fitted.units.columns.mean), _LEAST_ROWS, _MOST_ROWS))
    size = max(size, len(fitted.posterior.f.centres))
    is_chosen = np.random.default_rng(0).permutation(n_rows) < size
    groups = rows.per_row.groups
    subjects = None
    if groups is not None:
        numbers = number_subjects(groups, n_rows)
        if fitted.description.grouped:  # whose rows are placed together, so a sample must keep them together
            is_chosen = np.isin(np.arange(n_rows), sample_groups(numbers, size, np.random.default_rng(0)))
        subjects = numbers[is_chosen]

    parts = []
    digest = 0
    for block, batch in zip(rows.source.blocks(), fitted.batches(rows), strict=True):
        parts.append(batch.take(is_chosen[block]))
        digest = _extended_digest(digest, batch.given)
    joined = jax.tree.map(lambda *arrays: np.concatenate(arrays), *parts)
    return CalibrationSample(np.flatnonzero(is_chosen), joined, digest, n_rows, subjects)


def _hold_out_by_conditioning(
    fitted: "NumericMap", sample: CalibrationSample, points: np.ndarray, plan: Folds
) -> Batch:
    """Do as `hold_out` does, but with each fold's mapping from regression on its training rows' latent points."""
    mapping = fitted.row_mapping(sample.rows, points)
    influence = np.array(mapping.f.mean(mapping.points))
    weight = sample.n_table_rows / len(points)  # the sample stands for the whole table
    for training, held_out in plan.splits():
        without_fold = fitted.conditioned_on(sample.rows, Latents(points), weight * training)
        of_fold = without_fold.row_mapping(sample.rows.take(held_out), points[held_out])
        influence[held_out] -= of_fold.f.mean(of_fold.points)
    return sample.rows._replace(values=sample.rows.values + influence)


def table_digest(source: Source) -> int:
    """Return the checksum that `sample_rows` would, for which the rows need no covariates or inputs."""
    digest = 0
    for block in source.blocks():
        digest = _extended_digest(digest, source.read(block))
    return digest


def _extended_digest(digest: int, values: np.ndarray) -> int:
    return crc32(np.where(np.isnan(values), np.inf, values).tobytes(), digest)


def _fill_calibration(fitted: "NumericMap", held_out: HeldOutRows, data: RegressionData | None) -> FillCalibration:
    """If rows depend on each other, the mapping serves those near them, and a baseline is calibrated for the rest."""
    if data is not None and held_out.dependence.causes:
        baseline = Baseline.of(data, held_out.rows.values, held_out.plan)
        return FillCalibration(np.ones(fitted.n_varying), data.fit(), baseline)
    # These residuals are linearised at each row's own latent point, which flatters. So they never narrow the whole.
    factors = std_factors(fitted.standardised_residuals(held_out.as_new, held_out.points), least_overall=1)
    return FillCalibration(factors, None if data is None else data.fit())
