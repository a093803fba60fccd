"""Which rows of a table would stand in for each other, and so must be held out together.

A model that has seen a row's copy, another row of its subject, or its neighbour in time predicts it far better than it
will predict a new one. Such rows form a group, and `Dependence.folds` keeps each group in one fold. For a series that
is blocked cross-validation (Roberts et al., 2017).
"""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from gplvm.data import folds

SUBJECTS = "subjects"
COPIES = "copies"
SERIES = "series"

N_FOLDS = 5

_LEAST_COPIED_SHARE = 0.02  # of the rows. Fewer copies can raise a skill by no more than that.
_CHANCE_OF_A_COPY = 0.01  # below which two equal rows are no coincidence

_LEAST_SERIES_ROWS = 30  # in fewer, no order can be told from chance
_LEAST_DISTINCT = 10  # values, for a column to show a series. Classes and the factors of a design are often sorted.
_MOST_COLUMNS = 500  # that are compared, to bound the time
# A row's next neighbour is compared with the row this much later. Both then mostly lie in one class of a sorted table.
_FAR_LAG = 8
_ROWS_PER_LAG = 25  # a small table has small classes, and so a shorter lag
_LEAST_NEARER_SHARE = 0.7  # of the rows, whose next neighbour is the nearer. Sorted classes of 30 rows reach 0.63.
_LEAST_Z_SCORE = 3.5  # of that share against a half, which one shuffled table in 4000 reaches
_MOST_DISTANCE_RATIO = 0.7  # of the two squared distances, in the median. Many columns show the slightest likeness.
_TREND_KNOTS = 10  # of the spline that removes what a sorted column explains
_LEVEL_VARIOGRAM = 1.1  # rows are independent beyond the lag whose doubling raises their distance by less than this
_LEAST_SILL = 0.7  # of the squared distance between any two rows. A variogram that is level below this has a season.
_RANGES_PER_STRETCH = 4  # so that most of a stretch is out of range of both its ends


class Folds(NamedTuple):
    """How a table's rows are held out."""

    of_row: np.ndarray  # (N,), the number of each row's fold
    training: np.ndarray  # (F, F): row f masks the folds that fold f is predicted from
    groups: np.ndarray  # (N,). This and the next two are as in `Dependence`.
    causes: tuple[str, ...]
    drifts: bool

    @classmethod
    def interleaved(cls, n_rows: int) -> "Folds":
        """The folds of independent rows that are in random order."""
        return Dependence.none(n_rows).folds(np.arange(n_rows))

    @property
    def are_grouped(self) -> bool:
        """Whether the rows of a fold depend on each other."""
        return bool(self.causes)

    def splits(self) -> Iterator[folds.Split]:
        return folds.splits(self.of_row, self.training)

    def take(self, rows: np.ndarray) -> "Folds":
        return self._replace(of_row=self.of_row[rows], groups=self.groups[rows])


class Dependence(NamedTuple):
    """Groups of rows, such that rows of different groups are nearly independent."""

    groups: np.ndarray  # (N,), numbered from zero
    causes: tuple[str, ...]  # among SUBJECTS, COPIES and SERIES. With none, each row is a group.
    drifts: bool = False  # it is a series that never forgets its past, and the groups are its stretches in order

    @classmethod
    def none(cls, n_rows: int) -> "Dependence":
        return cls(np.arange(n_rows), ())

    @property
    def n_groups(self) -> int:
        return int(self.groups.max()) + 1

    def keeps_together(self, other: "Dependence") -> bool:
        """Say whether each of the other's groups lies within one of these."""
        return len(np.unique(other.groups * self.n_groups + self.groups)) == other.n_groups

    def folds(self, order: np.ndarray) -> Folds:
        """Deal the groups to the folds, the largest first. Ties go by `order`, a permutation of the rows."""
        if self.drifts:
            return Folds(self.groups, folds.one_side(self.n_groups), self.groups, self.causes, drifts=True)
        arrivals = pd.unique(self.groups[order])
        by_size = arrivals[np.argsort(-np.bincount(self.groups)[arrivals], kind="stable")]
        of_row = folds.by_group(np.argsort(by_size)[self.groups], N_FOLDS)
        return Folds(of_row, folds.all_others(min(self.n_groups, N_FOLDS)), self.groups, self.causes, drifts=False)


def find_dependence(
    values: np.ndarray, subjects: np.ndarray | None = None, adjusted: np.ndarray | None = None
) -> Dependence:
    """Group a table's rows, which are in their given order, with NaN for missing values.

    `subjects` has a number for each row, if it is known whose they are. Otherwise a series is looked for. That also
    finds subjects whose rows are adjacent. Batches or sequencing depths can hide a series, so it is looked for in
    `adjusted`, the values without such known effects, if there are any.
    """
    n_rows = len(values)
    copies = _copies(values)
    if subjects is not None and 1 < len(np.unique(subjects)) < n_rows:
        found = Dependence(np.unique(subjects, return_inverse=True)[1], (SUBJECTS,))
    else:
        found = _series(values if adjusted is None else adjusted, copies) or Dependence.none(n_rows)
    if copies is None or found.drifts:
        return found

    merged = _merged([found.groups, copies])
    if found.causes and np.bincount(merged).max() > n_rows / N_FOLDS:  # a row that recurs, such as a state of rest
        return found
    return Dependence(merged, (*found.causes, COPIES))


def number_subjects(labels: Any, n_rows: int) -> np.ndarray:
    """Number the user's `groups`, which has a label for each row. A row without a label is a subject by itself."""
    column = np.asarray(labels, dtype=object)
    if column.shape not in {(n_rows,), (n_rows, 1)}:
        raise ValueError(f"groups needs one label for each of the {n_rows:,} rows, and has the shape {column.shape}.")
    codes, _ = pd.factorize(column.ravel())
    return np.where(codes < 0, n_rows + np.arange(n_rows), codes)


def _merged(groupings: Sequence[np.ndarray]) -> np.ndarray:
    """Return the finest groups that split no group of any of these."""
    n_rows = len(groupings[0])
    first_of_group = []
    for groups in groupings:
        _, firsts, inverse = np.unique(groups, return_index=True, return_inverse=True)
        first_of_group.append(firsts[inverse])
    rows = np.tile(np.arange(n_rows), len(groupings))
    links = coo_array((np.ones(len(rows)), (rows, np.concatenate(first_of_group))), shape=(n_rows, n_rows))
    _, components = connected_components(links, directed=False)
    return components


def _copies(values: np.ndarray) -> np.ndarray | None:
    """Group the rows that are equal, unless their values are so common that new rows would repeat them too."""
    n_rows = len(values)
    comparable = np.where(np.isnan(values), np.inf, values + 0.0)  # the sum makes -0.0 into 0.0
    patterns, _ = pd.factorize(np.array([row.tobytes() for row in comparable], dtype=object))
    is_repeated = np.bincount(patterns)[patterns] > 1
    if is_repeated.mean() < _LEAST_COPIED_SHARE or patterns.max() + 1 < 2 * N_FOLDS:
        return None

    # The chance of a row's values, if the columns were independent
    log_chances = np.zeros(n_rows)
    for column in comparable.T:
        _, inverse, counts = np.unique(column, return_inverse=True, return_counts=True)
        log_chances += np.log(counts[inverse] / n_rows)
    is_copy = is_repeated & (log_chances + np.log(n_rows) < np.log(_CHANCE_OF_A_COPY))
    if is_copy.mean() < _LEAST_COPIED_SHARE:
        return None
    return np.where(is_copy, patterns, n_rows + np.arange(n_rows))


def _series(values: np.ndarray, copies: np.ndarray | None) -> Dependence | None:
    """Cut a series into stretches that are longer than the range of its correlation. Return None if it is no series."""
    rows = np.arange(len(values))
    if copies is not None:  # which are often adjacent, and would look like a series
        rows = np.sort(np.unique(copies, return_index=True)[1])
    if len(rows) < _LEAST_SERIES_ROWS:
        return None
    measurements = _standardised_measurements(values[rows])
    if not _is_serially_correlated(_without_sorting(measurements)):
        return None

    n_stretches = len(rows) // (_RANGES_PER_STRETCH * _correlation_range(measurements))
    starts = rows[_cuts(measurements, max(n_stretches, N_FOLDS))]
    stretches = np.searchsorted(starts, np.arange(len(values)), side="right")
    return Dependence(stretches, (SERIES,), drifts=n_stretches < N_FOLDS)


def _standardised_measurements(values: np.ndarray) -> np.ndarray:
    """Return the columns that have many distinct values, scaled to unit variance."""
    stride = -(-values.shape[1] // _MOST_COLUMNS)
    columns = values[:, ::stride]
    n_distinct = 1 + (np.diff(np.sort(columns, axis=0), axis=0) > 0).sum(0)
    columns = columns[:, n_distinct >= _LEAST_DISTINCT]
    return (columns - np.nanmean(columns, 0)) / np.nanstd(columns, 0).clip(1e-300)


def _without_sorting(columns: np.ndarray) -> np.ndarray:
    """If the rows are sorted by a column, return the others' residuals from a linear spline in that column."""
    is_sorted = np.array([_is_monotonic(column[~np.isnan(column)]) for column in columns.T], bool)
    if not is_sorted.any():
        return columns
    key = pd.Series(columns[:, is_sorted.argmax()]).interpolate(limit_direction="both").to_numpy()
    knots = np.unique(np.quantile(key, np.linspace(0, 1, _TREND_KNOTS)))
    basis = np.column_stack([np.interp(key, knots, unit) for unit in np.eye(len(knots))])
    residuals = columns[:, ~is_sorted]
    for column in residuals.T:
        observed = ~np.isnan(column)
        column -= basis @ np.linalg.lstsq(basis[observed], column[observed])[0]
    return residuals


def _is_monotonic(column: np.ndarray) -> bool:
    steps = np.diff(column)
    return bool((steps >= 0).all() or (steps <= 0).all())


def _is_serially_correlated(columns: np.ndarray) -> bool:
    """Test whether a row is nearer to the next one than to one a few rows on, by a sign test.

    Plain autocorrelation would not do, since a table that is sorted by class has that too. But the rows of one class
    are exchangeable, so there the two distances are alike.
    """
    lag = int(np.clip(len(columns) // _ROWS_PER_LAG, 3, _FAR_LAG))
    far = _squared_distances(columns, lag)
    near = _squared_distances(columns, 1)[: len(far)]
    are_comparable = (far > 0) & ~np.isnan(near)
    ratios = near[are_comparable] / far[are_comparable]
    if not len(ratios):
        return False
    nearer_share = np.mean(ratios < 1)
    z_score = (2 * nearer_share - 1) * np.sqrt(len(ratios))
    is_certain = nearer_share >= _LEAST_NEARER_SHARE and z_score >= _LEAST_Z_SCORE
    return bool(is_certain and np.median(ratios) <= _MOST_DISTANCE_RATIO)


def _correlation_range(columns: np.ndarray) -> int:
    """Return the lag, a power of two, at which the variogram levels off. That of a random walk never does."""
    lag = 2
    while 4 * lag < len(columns):
        at_lag = np.ma.masked_invalid(_squared_distances(columns, lag)).mean()
        at_double = np.ma.masked_invalid(_squared_distances(columns, 2 * lag)).mean()
        is_near_sill = at_lag >= 2 * _LEAST_SILL  # since the columns have unit variance
        if is_near_sill and at_double < _LEVEL_VARIOGRAM * at_lag:
            break
        lag *= 2
    return lag


def _cuts(columns: np.ndarray, n_stretches: int) -> np.ndarray:
    """Return the first row of each later stretch. Each cut moves to the largest jump nearby, such as a new subject."""
    jumps = np.nan_to_num(_squared_distances(columns, 1))
    length = len(columns) / n_stretches
    reach = max(int(length / 4), 1)
    cuts = []
    for number in range(1, n_stretches):
        first = round(number * length) - reach
        cuts.append(first + jumps[first : first + 2 * reach].argmax() + 1)
    return np.array(cuts)


def _squared_distances(columns: np.ndarray, lag: int) -> np.ndarray:
    """Return the mean squared difference between each row and that `lag` rows on, or NaN if they share no column."""
    squares = (columns[lag:] - columns[:-lag]) ** 2
    n_shared = (~np.isnan(squares)).sum(1)
    return np.where(n_shared > 0, np.nansum(squares, 1) / n_shared.clip(1), np.nan)
