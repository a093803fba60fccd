"""Cutting a subject with many rows into windows, so that the cost grows only in proportion to the rows.

To fit, the windows count as independent, which makes a composite likelihood. To predict, each stretch of rows is given
the cells near it and a few distant ones, as in the approximation of Stein, Chi and Welty (2004).
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

_MAX_CELLS = 400  # in a window, whose covariance then takes a few milliseconds to invert
_MIN_ROWS = 12
_MAX_ROWS = 48
_RUN = 6  # consecutive rows, that stay together in a training window
_DISTANT_RANKS = np.array([0, 1, 3, 15, 63, 255])  # of a column's values beyond a window, counted from its edge


class Cells(NamedTuple):
    """Some entries of a table, in the order of their rows."""

    rows: np.ndarray
    columns: np.ndarray

    @classmethod
    def of(cls, mask: np.ndarray) -> "Cells":
        return cls(*np.nonzero(mask))


class Window(NamedTuple):
    """Some of the rows of one subject. The masks have a row for each of them."""

    rows: np.ndarray  # their positions among the subject's rows, ascending
    is_target: np.ndarray  # (n,), the rows that this window answers for
    given: np.ndarray  # (n, D), the cells that it is conditioned on


def window_rows(n_columns: int) -> int:
    """The most rows of a window in which so many columns vary."""
    return int(np.clip(_MAX_CELLS // max(n_columns, 1), _MIN_ROWS, _MAX_ROWS))


def training_windows(rows: np.ndarray, max_rows: int) -> list[np.ndarray]:
    """Deal short runs of a subject's rows to the windows in turn. Each then has both short lags and long ones."""
    n_windows = math.ceil(len(rows) / max_rows)
    window_of_row = np.arange(len(rows)) // _RUN % n_windows
    return [rows[window_of_row == number] for number in range(n_windows)]


def prediction_windows(known: np.ndarray, max_rows: int) -> Iterator[Window]:
    """Windows whose targets cover a subject's rows in order. The (n, D) mask `known` is read afresh for each."""
    n_rows = len(known)
    if n_rows <= max_rows:
        yield Window(np.arange(n_rows), np.ones(n_rows, bool), known.copy())
        return
    n_targets = max_rows * 2 // 3
    margin = max_rows // 6
    for start in range(0, n_rows, n_targets):
        stop = min(start + n_targets, n_rows)
        given = known.copy()
        if known.any(1).sum() > max_rows:  # otherwise the other rows are forecasts, and all that is known has room
            low = max(start - margin, 0)
            high = min(stop + margin, n_rows)
            given[:low] = _at_distant_ranks(known[:low][::-1])[::-1]
            given[high:] = _at_distant_ranks(known[high:])
        rows = np.union1d(np.flatnonzero(given.any(1)), np.arange(start, stop))
        yield Window(rows, (start <= rows) & (rows < stop), given[rows])


def _at_distant_ranks(known: np.ndarray) -> np.ndarray:
    return known & np.isin(known.cumsum(0) - 1, _DISTANT_RANKS)
