"""Whose each row is and when it was measured, and the kernels over time that relate the rows of one subject."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd

from gplvm.data.groups import group_sums
from gplvm.residuals.columns.identifiers import Subjects
from gplvm.residuals.columns.times import TimeColumn

_LONG_SPAN_LEVEL = 0.9  # the quantile of the subjects' spans of time that sets the longest lengthscale
_STAGGERED_SHARE = 0.25  # of that span: subjects are staggered if the middle half of their first times is wider


class Visits(NamedTuple):
    """The subject and time of each of N rows. Times are NaN where they are not known."""

    subjects: np.ndarray  # (N,), numbered from zero
    times: np.ndarray  # (N,)
    starts: np.ndarray  # (N,), the subject's first time

    @classmethod
    def of(cls, subjects: np.ndarray, times: np.ndarray | None = None) -> "Visits":
        """From any numbers for the subjects."""
        _, subjects = np.unique(subjects, return_inverse=True)
        if times is None:
            times = np.full(len(subjects), np.nan)
        starts = pd.Series(times).groupby(subjects).transform("min").to_numpy()
        return cls(subjects, times, starts)

    def take(self, rows: np.ndarray) -> "Visits":
        """Some of the rows. Their subjects keep their numbers and their first times."""
        return Visits(self.subjects[rows], self.times[rows], self.starts[rows])

    def renumbered(self) -> "Visits":
        """The same visits, with no number left unused."""
        return self._replace(subjects=np.unique(self.subjects, return_inverse=True)[1])

    def first_rows(self) -> np.ndarray:
        """(N,): the row that comes first in each row's subject, by `each_subject`."""
        order = np.lexsort([self.times, self.subjects])
        return order[np.searchsorted(self.subjects[order], self.subjects)]

    def subject_sums(self, table: np.ndarray) -> np.ndarray:
        """In place of each row of an (N, D) table, the sum of its subject's rows."""
        return group_sums(table, self.subjects)[self.subjects]

    def subject_means(self, table: np.ndarray) -> np.ndarray:
        return self.subject_sums(table) / np.bincount(self.subjects)[self.subjects, None]

    def blocks(self, n_rows: int) -> list[np.ndarray]:
        """The rows of whole subjects, about so many at a time."""
        sizes = np.bincount(self.subjects)
        block_of_row = ((sizes.cumsum() - sizes) // max(n_rows, 1))[self.subjects]
        order = np.argsort(block_of_row, kind="stable")
        return np.split(order, np.flatnonzero(np.diff(block_of_row[order])) + 1)

    def each_subject(self) -> Iterator[np.ndarray]:
        """The rows of each subject, in order of time. Those without a time come last."""
        order = np.lexsort([self.times, self.subjects])
        yield from np.split(order, np.flatnonzero(np.diff(self.subjects[order])) + 1)


def read_visits(frame: pd.DataFrame, subjects: Subjects | None, time: TimeColumn | None) -> Visits:
    """The visits of a table's rows. Without a column of subjects, they are all of one."""
    numbers = np.zeros(len(frame), int) if subjects is None else subjects.numbers(frame)
    return Visits.of(numbers, None if time is None else time.read(frame))


class TimeAxis(NamedTuple):
    """The scales of time in the training table."""

    first: float  # the earliest time
    step: float  # the median time between a subject's visits
    span: float  # the time for which the subjects with the longer records were followed
    staggered: bool  # subjects begin at different times, as patients do if times are dates

    @classmethod
    def fit(cls, visits: Visits) -> "TimeAxis | None":
        """None if there are not two different times. If no subject has two, the scales are those between subjects."""
        distinct = np.unique(visits.times[~np.isnan(visits.times)])
        if len(distinct) < 2:
            return None
        order = np.lexsort([visits.times, visits.subjects])
        steps = np.diff(visits.times[order])[np.diff(visits.subjects[order]) == 0]
        steps = steps[steps > 0]
        if not len(steps):
            return cls(float(distinct[0]), float(np.median(np.diff(distinct))), float(np.ptp(distinct)), False)
        by_subject = pd.Series(visits.times).groupby(visits.subjects)
        starts = by_subject.min().dropna().to_numpy()
        spans = by_subject.max().dropna().to_numpy() - starts
        span = float(np.quantile(spans[spans > 0], _LONG_SPAN_LEVEL))
        staggered = np.ptp(np.quantile(starts, [0.25, 0.75])) > _STAGGERED_SHARE * span
        return cls(float(starts.min()), float(np.median(steps)), span, bool(staggered))

    def elapsed(self, visits: Visits) -> np.ndarray:
        """The time since the study began, or if subjects are staggered, since each one's first visit."""
        return visits.times - (visits.starts if self.staggered else self.first)

    def kernels(self, elapsed: np.ndarray) -> np.ndarray:
        """(5, n, n): a random slope, two smooth Matérn 3/2 kernels, and two rough Ornstein-Uhlenbeck kernels.

        The lengthscales are fixed. The fit weights the kernels for each column, which gives the scales in between.
        """
        lags = np.abs(elapsed[:, None] - elapsed)
        slow = np.sqrt(3) * lags / self.span
        fast = np.sqrt(3) * lags / np.sqrt(self.span * self.step)
        return np.array(
            [
                np.outer(elapsed, elapsed) / self.span**2,
                (1 + slow) * np.exp(-slow),
                (1 + fast) * np.exp(-fast),
                np.exp(-lags / self.span),
                np.exp(-lags / self.step),
            ]
        )


def component_kernels(axis: TimeAxis | None, visits: Visits) -> np.ndarray:
    """(K, n, n) for the rows of one subject. The first is constant, the last is white, and the axis has the rest."""
    n_rows = len(visits.times)
    constant = np.ones((1, n_rows, n_rows))
    white = np.eye(n_rows)[None]
    if axis is None:
        return np.concatenate([constant, white])
    return np.concatenate([constant, _kernels_of_any_times(axis, axis.elapsed(visits)), white])


def _kernels_of_any_times(axis: TimeAxis, elapsed: np.ndarray) -> np.ndarray:
    """The kernels, averaged over the subject's known times wherever a row has none."""
    is_known = ~np.isnan(elapsed)
    if is_known.all():
        return axis.kernels(elapsed)
    candidates = elapsed[is_known] if is_known.any() else np.linspace(0, axis.span, 5)
    probabilities = np.full((len(elapsed), len(candidates)), 1 / len(candidates))
    if is_known.any():
        probabilities[is_known] = np.eye(len(candidates))
    kernels = axis.kernels(candidates)
    averaged = probabilities @ kernels @ probabilities.T
    rows = np.arange(len(elapsed))
    averaged[:, rows, rows] = np.einsum("kii->ki", kernels) @ probabilities.T
    return averaged
