"""From a row's distance to its p-value: its rank among held-out training rows, as in conformal prediction."""

from typing import NamedTuple

import jax
import numpy as np
from scipy.special import fdtri

FOREIGN_P_VALUE = 0.01  # at or below which a row is called foreign

# The exponential tail that caps the p-values. All three constants were chosen on the benchmarks' tables.
_TAIL_START = 0.3  # the share of the reference rows, the worst, that make up the tail
_TAIL_END = 0.1  # its decay is measured as far as this share, so that gross errors in fewer rows do not bend it
_TAIL_STRETCH = 1.5  # of the measured tail. At 1, tables with skewed columns get twice the false flags.

# Few or repeated rows show too short a tail, so this over the number of rows is added to its length.
_SMALL_SAMPLE_LENGTH = 5
_ASSUMED_DOF = 4  # of the Student-t that stands in for a reference. Its tail is heavy, as rows differ in their noise.
_ASSUMED_QUANTILES = np.linspace(1, 0, 501)[1:-1]


class Distances(NamedTuple):
    """How far rows lie from a map."""

    squared: np.ndarray  # the squared Mahalanobis distance, which is about one for each entry
    n_entries: np.ndarray  # that the row has in the columns that vary


class WorstCells(NamedTuple):
    """The cell of each row that is likeliest to be wrong. A class goes by its position among its column's labels."""

    column: np.ndarray  # its position among the modelled columns, or -1 for a row with no entries
    measured: np.ndarray
    expected: np.ndarray  # from the row's other cells

    @classmethod
    def of(cls, suspicion: np.ndarray, measured: np.ndarray, expected: np.ndarray) -> "WorstCells":
        """Take the measured cell with the most suspicion in each row of these (N, C) arrays."""
        is_missing = np.isnan(measured)
        column = np.where(is_missing, -np.inf, np.fmax(suspicion, -np.finfo(float).max)).argmax(1)
        cell = np.arange(len(column)), column
        is_empty = is_missing.all(1)
        return cls(np.where(is_empty, -1, column), measured[cell], np.where(is_empty, np.nan, expected[cell]))


class RowScores(NamedTuple):
    """How unusual rows are."""

    score: np.ndarray  # minus the log of the squared distance, relative to a typical row's
    p_value: np.ndarray  # the share of ordinary new rows that would score as low
    worst: WorstCells

    @property
    def foreign(self) -> np.ndarray:
        """Which rows are outliers: those that do not belong on the map."""
        return self.p_value <= FOREIGN_P_VALUE

    def take(self, index: np.ndarray) -> "RowScores":
        """Those of some of the rows."""
        return jax.tree.map(lambda part: part[index], self)

    def with_rows(self, index: np.ndarray, scores: "RowScores") -> "RowScores":
        """Return a copy in which the rows at this index have these scores."""

        def replaced(part: np.ndarray, replacement: np.ndarray) -> np.ndarray:
            part = np.array(part)
            part[index] = replacement
            return part

        return jax.tree.map(replaced, self, scores)


class Reference(NamedTuple):
    """The scores of ordinary rows, among which any other is ranked."""

    scores: np.ndarray  # of training rows that were held out, ascending
    typical: float  # the median, over those rows, of the squared distance per entry
    digest: int  # a checksum of the training table, by which it is recognised

    @classmethod
    def of(cls, distances: Distances, n_columns: int, digest: int) -> "Reference":
        """Take the rows at these distances as the ordinary ones, apart from any that are empty."""
        has_entries = distances.n_entries > 0
        squared = distances.squared[has_entries]
        n_entries = distances.n_entries[has_entries]
        typical = max(float(np.median(squared / n_entries)), 1e-12)
        return cls(np.sort(_scores(squared, n_entries, n_columns, typical)), typical, digest)

    @classmethod
    def assumed(cls, n_columns: int) -> "Reference":
        """The reference of a multivariate Student-t, whose mean squared distance has an F distribution."""
        return cls(-np.log(fdtri(n_columns, _ASSUMED_DOF, _ASSUMED_QUANTILES)), typical=1.0, digest=-1)

    def score_rows(self, distances: Distances, n_columns: int, worst: WorstCells) -> RowScores:
        """Score rows of a model with this many varying columns."""
        scores = _scores(distances.squared, distances.n_entries, n_columns, self.typical)
        return RowScores(scores, self.row_p_values(distances, n_columns), worst)

    def row_p_values(self, distances: Distances, n_columns: int) -> np.ndarray:
        """Return only the p-values of `score_rows`. Nothing is unusual about an empty row."""
        scores = _scores(distances.squared, distances.n_entries, n_columns, self.typical)
        return np.where(distances.n_entries > 0, self.p_values(scores), 1)

    def p_values(self, scores: np.ndarray) -> np.ndarray:
        """Return the share of ordinary rows that score as low.

        Ranks alone could flag nothing on a small map, and would excuse gross errors that were among its own rows. So
        they are capped by an exponential tail that decays more slowly than the reference's does.
        """
        n_rows = len(self.scores)
        ranks = (1 + np.searchsorted(self.scores, scores + 1e-9)) / (1 + n_rows)
        start, end = np.quantile(self.scores, [_TAIL_START, _TAIL_END])
        length = start - end + _SMALL_SAMPLE_LENGTH / n_rows
        decay = _TAIL_STRETCH * length / np.log(_TAIL_START / _TAIL_END)
        tail = np.exp(np.minimum(scores - start, 0) / decay) * _TAIL_START
        return np.where(scores < start, np.minimum(ranks, tail), ranks)


def _scores(squared: np.ndarray, n_entries: np.ndarray, n_columns: int, typical: float) -> np.ndarray:
    """Return minus the log of the relative squared distance that a complete row would have at the same quantile.

    The cube root of a mean square is nearly normal, with a variance in proportion to 1 / n_entries (Wilson and
    Hilferty, 1931). So a row with few entries, which varies more by chance, is shrunk towards 1 on that scale.
    """
    cube_root = np.cbrt(squared / np.maximum(n_entries, 1) / typical)
    as_if_complete = 1 + np.sqrt(n_entries / n_columns) * (cube_root - 1)
    return -3 * np.log(np.maximum(as_if_complete, 1e-6))
