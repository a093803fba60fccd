"""Plain distances to the training rows, in standard deviations of the columns as the user has them."""

from collections.abc import Callable
from functools import cached_property

import numpy as np
from scipy.special import logsumexp

from gplvm.data.source import row_blocks
from gplvm.tabular.coding import Coding

_WIDTH = 2  # a kernel's variance: so wide that only the broad shape of the table counts
_REMOTE = 0.25  # the share of the training rows that count as remote at all
_BINS, _CLEARANCE = 10, 1.05


class Crowd:
    """Coded training rows."""

    def __init__(self, coding: Coding, rows: np.ndarray) -> None:
        self._quantities = coding.quantities()
        plain, own = self._plain(rows), [d for _, d, _ in self._quantities]
        self._mean, self._std = plain.mean(0), np.ones(plain.shape[1])
        self._std[own] = [max(np.std(plain[:, d]), np.ptp(coder.warp.knots) / 100) for _, d, coder in self._quantities]
        self._rows, self._coded = (plain - self._mean) / self._std, rows

    def remoteness(self, coded: np.ndarray, own: np.ndarray) -> np.ndarray:
        """Minus the log of a broad kernel density, as if each row had all its cells."""
        logs = self._each(lambda squares: logsumexp(-squares / (2 * _WIDTH), 1, 1 / squares.shape[1]), coded, own)
        return -logs / (~np.isnan(coded)).mean(1).clip(1e-9)

    def penalty_for(self, log_densities: np.ndarray) -> np.ndarray:
        """The remoteness from which a row loses score, and a slope at which that counts as much as its density."""
        middle, start, far = np.quantile(
            self.remoteness(self._coded, np.arange(len(self._rows))), [0.5, 1 - _REMOTE, 0.9]
        )
        return np.array([start, np.ptp(np.quantile(log_densities, [0.1, 0.5])) / max(far - middle, 0.1)])

    def chances_to_keep(self, coded: np.ndarray) -> np.ndarray:
        """For many synthetic rows, so that those kept lie no nearer to training rows than real rows do."""
        bins = np.searchsorted(self._edges, self._nearest(coded, np.full(len(coded), -1)), side="right")
        # Where real rows repeat, several edges are equal, and their bins are one.
        wanted = np.bincount(np.searchsorted(self._edges, np.r_[0, self._edges], side="right"), minlength=_BINS) / _BINS
        found = np.bincount(bins, minlength=_BINS).clip(1) / len(coded)
        return np.r_[np.minimum(wanted / found, 1)[:-1], 1][bins]

    @cached_property
    def _edges(self) -> np.ndarray:
        return _CLEARANCE * np.quantile(
            self._nearest(self._coded, np.arange(len(self._rows))), np.arange(1, _BINS) / _BINS
        )

    def _nearest(self, coded: np.ndarray, own: np.ndarray) -> np.ndarray:
        return np.sqrt(self._each(lambda squares: squares.min(1), coded, own)).round(4)

    def _each(self, function: Callable[[np.ndarray], np.ndarray], coded: np.ndarray, own: np.ndarray) -> np.ndarray:
        """A function of each row's squared distances, over the cells that it has, to all but its `own` training row."""
        result = np.empty(len(coded))
        for rows in row_blocks(len(coded), len(self._rows)):
            points = (self._plain(coded[rows]) - self._mean) / self._std
            seen, points, mine = ~np.isnan(points), np.nan_to_num(points), own[rows]
            squares = (points**2).sum(1)[:, None] - 2 * points @ self._rows.T + seen @ self._rows.T**2
            squares[mine >= 0, mine[mine >= 0]] = np.inf
            result[rows] = function(squares.clip(0))
        return result

    def _plain(self, coded: np.ndarray) -> np.ndarray:
        plain = coded.copy()
        for _, d, quantity in self._quantities:
            plain[:, d] = quantity.warp.backward(coded[:, d])
        return plain
