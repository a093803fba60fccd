"""The Gaussian process of a subject's coded rows, conditioned on the cells that are known."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from gplvm.residuals.subjects import coregionalisation
from gplvm.residuals.subjects.trend import Trend
from gplvm.residuals.subjects.visits import TimeAxis, Visits, component_kernels
from gplvm.residuals.subjects.windows import Cells, Window, prediction_windows, window_rows
from gplvm.runtime.threads import one_blas_thread

_OUTLIER_Z_SCORE = 2.0  # a cell that is further from what the others predict gets noise enough to be only this far
_SCALE_PRIOR_CELLS = 6.0  # degrees of freedom of the prior on how far a subject's column varies more than is usual


class ColumnBlock(NamedTuple):
    """Coded columns that are modelled together. A table of ordinary width is one block."""

    columns: np.ndarray  # (C,), ascending
    matrices: np.ndarray  # (K, C, C), each component's covariance between them


class ProcessMoments(NamedTuple):
    """(N, D) predictions for the coded entries that were asked for."""

    joint_mean: np.ndarray  # given all the subject's cells
    column_mean: np.ndarray  # given only those of the same column
    variance: np.ndarray  # about the joint mean
    scale: np.ndarray  # multiplies that variance, for a subject whose column is more or less erratic than is usual


class SubjectWindow(NamedTuple):
    """A window of one subject, in one block of columns."""

    rows: np.ndarray  # in the table
    block: ColumnBlock
    kernels: np.ndarray  # (K, n, n)
    given: Cells  # by their positions in the window and the block
    wanted: Cells

    def in_table(self, cells: Cells) -> tuple[np.ndarray, np.ndarray]:
        """The index of some of its cells in an (N, D) table."""
        return self.rows[cells.rows], self.block.columns[cells.columns]

    def covariance(self, left: Cells, right: Cells) -> np.ndarray:
        return coregionalisation.covariance(self.block.matrices, self.kernels, left, right)


class SubjectProcess(NamedTuple):
    """The prior of any subject's coded rows. Subjects are independent, given the trend."""

    axis: TimeAxis | None
    trend: Trend
    blocks: tuple[ColumnBlock, ...]
    column_variances: np.ndarray  # (D, K), of the components when each column is modelled by itself
    floors: np.ndarray  # (D,), variances that are added to the noise
    is_trait: np.ndarray  # (D,)

    @one_blas_thread()
    def predict(self, coded: np.ndarray, visits: Visits, left_out: slice | None = None) -> ProcessMoments:
        """Predict the missing entries, and in one field's `left_out` columns, each known cell from the others."""
        trend_mean, trend_var = self.trend.moments(self.axis, visits)
        residuals = traits_once(coded, visits, self.is_trait) - trend_mean
        moments = ProcessMoments(
            joint_mean=np.zeros(coded.shape),
            column_mean=np.zeros(coded.shape),
            variance=np.zeros(coded.shape),
            scale=np.ones(coded.shape),
        )
        for window in self.windows(~np.isnan(residuals), visits, left_out):
            self._predict_window(window, residuals, moments, left_out)
        moments = ProcessMoments(*(spread_traits(table, visits, self.is_trait) for table in moments))
        return moments._replace(
            joint_mean=moments.joint_mean + trend_mean,
            column_mean=moments.column_mean + trend_mean,
            variance=moments.variance.clip(0) + self.floors + trend_var,
        )

    def windows(
        self, known: np.ndarray, visits: Visits, left_out: slice | None = None, *, in_sequence: bool = False
    ) -> Iterator[SubjectWindow]:
        """Windows that want each unknown cell once, and the `left_out` columns too. A trait is wanted in the first row.

        `in_sequence`, the cells that one window wants are given to those that follow.
        """
        is_left_out = np.zeros(known.shape[1], bool)
        if left_out is not None:
            is_left_out[left_out] = True
        for rows in visits.each_subject():
            for block in self.blocks:
                is_trait = self.is_trait[block.columns]
                subject_known = known[rows][:, block.columns]
                is_wanted = ~subject_known | is_left_out[block.columns]
                is_wanted[1:, is_trait] = False
                for window in prediction_windows(subject_known, window_rows((~is_trait).sum())):
                    wanted = is_wanted[window.rows] & window.is_target[:, None]
                    if wanted.any():
                        yield self._subject_window(rows, block, window, wanted, visits)
                    if in_sequence:
                        subject_known[window.rows] |= wanted

    def _subject_window(
        self, rows: np.ndarray, block: ColumnBlock, window: Window, wanted: np.ndarray, visits: Visits
    ) -> SubjectWindow:
        rows = rows[window.rows]
        kernels = component_kernels(self.axis, visits.take(rows))
        return SubjectWindow(rows, block, kernels, Cells.of(window.given), Cells.of(wanted))

    def _predict_window(
        self, window: SubjectWindow, residuals: np.ndarray, moments: ProcessMoments, left_out: slice | None
    ) -> None:
        """Write the moments of the cells that a window wants, about the trend."""
        given = window.in_table(window.given)
        wanted = window.in_table(window.wanted)
        values = residuals[given]
        floors = self.floors[given[1]]
        prior = window.covariance(window.given, window.given)
        precision = coregionalisation.precision(prior, floors)

        # Leave-one-out residuals show which cells are outliers, and which columns are erratic.
        held_out_var = 1 / np.diag(precision)
        squared_z = (precision @ values) ** 2 * held_out_var
        n_columns = len(window.block.columns)
        scale_sums = _SCALE_PRIOR_CELLS + np.bincount(window.given.columns, squared_z, n_columns)
        scale_counts = _SCALE_PRIOR_CELLS + np.bincount(window.given.columns, minlength=n_columns)
        scale_of_others = (scale_sums[window.given.columns] - squared_z) / (scale_counts[window.given.columns] - 1)
        excess = squared_z / np.maximum(scale_of_others, 1) / _OUTLIER_Z_SCORE**2 - 1
        outlier_noise = np.where(self.is_trait[given[1]], 0, excess.clip(0) * held_out_var)
        if outlier_noise.any():
            precision = coregionalisation.precision(prior, floors + outlier_noise)

        cross = window.covariance(window.wanted, window.given)
        prior_var = coregionalisation.variances(window.block.matrices, window.kernels, window.wanted)
        moments.joint_mean[wanted] = cross @ (precision @ values)
        moments.variance[wanted] = prior_var - (cross @ precision * cross).sum(1)
        moments.scale[wanted] = (scale_sums / scale_counts)[window.wanted.columns]
        by_column = self._column_means(window, values)
        moments.column_mean[wanted] = by_column[window.wanted]
        if left_out is None:
            return

        # One row of `cells` for each cell of the field, with the positions of its coded entries among those given.
        is_wanted = np.zeros(by_column.shape, bool)
        is_wanted[window.wanted] = True
        cells = np.flatnonzero(is_wanted[window.given]).reshape(-1, left_out.stop - left_out.start)
        index = given[0][cells], given[1][cells]
        covariances = np.linalg.inv(precision[cells[:, :, None], cells[:, None]])
        moments.joint_mean[index] = values[cells] - (covariances @ (precision @ values)[cells, None])[..., 0]
        moments.variance[index] = np.einsum("cii->ci", covariances) - outlier_noise[cells] - floors[cells]
        moments.scale[index] = scale_of_others[cells]

    def _column_means(self, window: SubjectWindow, values: np.ndarray) -> np.ndarray:
        """(n, C): each cell's mean given the other cells of its column, by the model of that column alone."""
        columns = window.block.columns
        identity = np.eye(len(window.rows))
        by_column = np.zeros((len(columns), len(identity)))
        by_column[window.given.columns, window.given.rows] = values
        is_given = np.zeros(by_column.shape, bool)
        is_given[window.given.columns, window.given.rows] = True

        priors = np.tensordot(self.column_variances[columns], window.kernels, 1)
        priors += self.floors[columns, None, None] * identity
        precisions = np.linalg.inv(np.where(is_given[:, :, None] & is_given[:, None], priors, identity))
        weights = precisions @ by_column[..., None]
        held_out = by_column - weights[..., 0] / np.einsum("cii->ci", precisions)
        return np.where(is_given, held_out, (priors @ weights)[..., 0]).T


def traits_once(coded: np.ndarray, visits: Visits, is_trait: np.ndarray) -> np.ndarray:
    """A copy in which each subject's traits stand only in its first row, since they are one observation each."""
    once = np.where(is_trait, np.nan, coded)
    first_rows = visits.first_rows()
    for d in np.flatnonzero(is_trait):
        rows = np.flatnonzero(~np.isnan(coded[:, d]))
        once[first_rows[rows], d] = coded[rows, d]
    return once


def spread_traits(table: np.ndarray, visits: Visits, is_trait: np.ndarray) -> np.ndarray:
    """Copy the traits in each subject's first row to its others. The table is (..., N, D)."""
    return np.where(is_trait, table[..., visits.first_rows(), :], table)
