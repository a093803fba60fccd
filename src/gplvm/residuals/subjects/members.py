"""The five predictions of a subject's cell that are stacked, and the contexts that decide their weights."""

from enum import IntEnum
from typing import NamedTuple

import numpy as np

from gplvm.residuals.columns.coding import Coding
from gplvm.residuals.predictions import PredictedBlock
from gplvm.residuals.stacking import BasePredictions, Stacker
from gplvm.residuals.subjects.process import SubjectProcess
from gplvm.residuals.subjects.visits import Visits

N_MEMBERS = 5
COLUMN_ALONE = 1  # the member that uses no other column
_BY_ROW = slice(3, None)  # the members that draw on the row's ensemble
# How far they may lie from the joint process. Even a small weight would otherwise drag a subject that is far from the
# rest, and whose course is well known, towards the crowd.
_MAX_Z_SCORE = 3.0


class Context(IntEnum):
    """What is known around a cell."""

    BETWEEN = 0  # the subject has values of the column before and after it, or there are no times
    BEYOND = 1  # it has them on one side only
    FORECAST = 2  # likewise, and nothing that varies was measured in this row
    ABSENT = 3  # it has none


class RowPredictions(NamedTuple):
    """(N, D) coded means from each row's other cells, by the table's ensemble."""

    stacked: np.ndarray
    linear: np.ndarray  # by its first member

    @classmethod
    def of(cls, coding: Coding, stackers: tuple[Stacker, ...], predictions: BasePredictions) -> "RowPredictions":
        n_rows = predictions.means.shape[1]
        contexts = np.zeros((n_rows, len(stackers)), int)
        block = PredictedBlock(np.arange(n_rows), predictions.means[0], predictions, (stackers,), contexts)
        return cls(stacked_means(coding, block), linear=predictions.means[0])


class MemberPredictions(NamedTuple):
    predictions: BasePredictions  # (N_MEMBERS, N, D)
    contexts: np.ndarray  # (N, F)
    process_std: np.ndarray  # (N, D), before it is scaled for the subject


def predict_members(
    process: SubjectProcess,
    coding: Coding,
    coded: np.ndarray,
    visits: Visits,
    by_row: RowPredictions,
    left_out: slice | None = None,
) -> MemberPredictions:
    """Predict the missing cells of some whole subjects, and in the `left_out` columns, each cell from the others.

    The members are the joint process; the process of the column alone; a straight line between the nearest values of
    the column; the row's ensemble; and the joint process plus what that ensemble adds to a linear model. They all take
    the variance of the first, which alone knows how much has been measured, and how recently.
    """
    moments = process.predict(coded, visits, left_out)
    neighbours = _Neighbours.of(np.where(process.is_trait, np.nan, coded), visits)
    interpolated = neighbours.interpolated()
    is_measured = ~np.isnan(coded) & ~process.is_trait
    if left_out is not None:
        is_measured[:, left_out] = False
    is_empty_row = ~is_measured.any(1, keepdims=True)
    is_absent = np.isnan(interpolated)

    row_mean = _subject_means(by_row.stacked, visits, process.is_trait)
    means = np.array(
        [
            moments.joint_mean,
            moments.column_mean,
            np.where(is_absent, moments.joint_mean, interpolated),
            np.where(is_empty_row & ~process.is_trait, moments.joint_mean, row_mean),
            moments.joint_mean + _subject_means(by_row.stacked - by_row.linear, visits, process.is_trait),
        ]
    )
    variance = moments.variance * moments.scale
    reach = _MAX_Z_SCORE * np.sqrt(variance)
    means[_BY_ROW] = means[_BY_ROW].clip(moments.joint_mean - reach, moments.joint_mean + reach)
    variances = np.broadcast_to(variance, means.shape)

    is_between = neighbours.has_both | (process.axis is None)
    contexts = np.select(
        [is_absent, is_between, is_empty_row], [Context.ABSENT, Context.BETWEEN, Context.FORECAST], Context.BEYOND
    )
    return MemberPredictions(
        BasePredictions(means, variances), contexts[:, coding.first_columns], np.sqrt(moments.variance)
    )


def stacked_means(coding: Coding, block: PredictedBlock) -> np.ndarray:
    """(N, D): the stacked mean of each coded entry."""
    means = np.empty(block.coded.shape)
    for j, d, _ in coding.quantities():
        for rows, stacker in block.stackers_of(j):
            means[rows, d] = stacker.weights @ block.predictions.means[:, rows, d]
    for j, columns, classes in coding.classes():
        means[:, columns] = block.probabilities(coding, j) @ np.eye(classes.width)[classes.slots] - classes.centre
    return means


def _subject_means(table: np.ndarray, visits: Visits, is_trait: np.ndarray) -> np.ndarray:
    """A copy in which each trait has its average over the subject's rows."""
    averaged = table.copy()
    averaged[:, is_trait] = visits.subject_means(table[:, is_trait])
    return averaged


class _Neighbours(NamedTuple):
    """For each (N, D) entry: the nearest other values in its subject and column, and how long before and after."""

    before: np.ndarray
    after: np.ndarray
    time_since: np.ndarray
    time_until: np.ndarray
    others_mean: np.ndarray  # of all those other values

    @classmethod
    def of(cls, coded: np.ndarray, visits: Visits) -> "_Neighbours":
        order = np.lexsort([visits.times, visits.subjects])
        before, time_since = _previous(coded, visits, order)
        after, time_until = _previous(coded, visits, order[::-1])
        is_known = ~np.isnan(coded)
        values = np.nan_to_num(coded)
        n_others = visits.subject_sums(is_known) - is_known
        others_mean = (visits.subject_sums(values) - values) / np.where(n_others > 0, n_others, np.nan)
        return cls(before, after, time_since, time_until, others_mean)

    @property
    def has_both(self) -> np.ndarray:
        return ~np.isnan(self.before) & ~np.isnan(self.after)

    def interpolated(self) -> np.ndarray:
        """The line between them, or the one that there is. A row with no time gets the mean."""
        tie = 1e-300  # which puts a cell halfway between two values at its own time
        fraction = (self.time_since + tie) / (self.time_since + self.time_until + 2 * tie)
        line = self.before + fraction * (self.after - self.before)
        nearest = np.where(np.isnan(self.before), self.after, self.before)
        return np.where(self.has_both, line, np.where(np.isnan(nearest), self.others_mean, nearest))


def _previous(coded: np.ndarray, visits: Visits, order: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The last dated value before each dated entry when the rows are in this order, and the time between the two."""
    times = visits.times[order]
    subjects = visits.subjects[order]
    values = coded[order]
    is_known = ~np.isnan(values) & ~np.isnan(times)[:, None]
    latest = np.maximum.accumulate(np.where(is_known, np.arange(len(order))[:, None], -1))
    source = np.vstack([np.full(coded.shape[1], -1), latest[:-1]])
    exists = (source >= 0) & (subjects[source] == subjects[:, None]) & ~np.isnan(times)[:, None]

    previous = np.empty(coded.shape)
    lags = np.empty(coded.shape)
    previous[order] = np.where(exists, np.take_along_axis(values, source, 0), np.nan)
    lags[order] = np.where(exists, np.abs(times[:, None] - times[source]), np.nan)
    return previous, lags
