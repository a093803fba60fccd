"""The runs that may be made: all of them if they are few, and otherwise a spread."""

from collections.abc import Sequence
from math import prod

import numpy as np
import pandas as pd
from scipy.stats import qmc

from gplvm.transfer.campaign.constraints import Forbidden, Sum
from gplvm.transfer.campaign.factors import Category, Factor, Quantity, tidied

_LISTED, _POOL, _FEW = 200_000, 4096, 32
_SWEEPS = 100


class Region:
    """Points are rows of the factors' values."""

    def __init__(self, factors: Sequence[Factor], constraints: Sequence[Sum | Forbidden]) -> None:
        self.factors, self._constraints = factors, constraints
        self._sums = [own for own in constraints if isinstance(own, Sum)]
        self._size = prod(np.inf if own.levels is None else len(own.levels) for own in factors)

    def is_few(self, count: int) -> bool:
        return self._size <= count

    def table(self, points: np.ndarray) -> pd.DataFrame:
        return pd.DataFrame({own.name: own.written(values) for own, values in zip(self.factors, points.T, strict=True)})

    def allows(self, points: np.ndarray) -> np.ndarray:
        return np.logical_and.reduce([np.ones(len(points), bool), *(own.holds(points) for own in self._constraints)])

    def spread(self, rng: np.random.Generator) -> np.ndarray:
        """Allowed points, in a random order."""
        if self._size <= _LISTED:
            levels = np.meshgrid(*(own.levels for own in self.factors if own.levels is not None))
            points = np.column_stack([own.ravel() for own in levels])
            return rng.permutation(points[self.allows(points)])
        return self._settled(qmc.Sobol(len(self.factors), seed=rng).random(_POOL), rng)

    def near(self, points: np.ndarray, count: int, reach: float, rng: np.random.Generator) -> np.ndarray:
        """Allowed points about these. `reach` is a share of each range, and the chance of another class."""
        shares = self._shares(points).repeat(count, axis=0)
        moved = (shares + reach * rng.standard_normal(shares.shape)).clip(0, 1)
        swapped = np.where(rng.random(shares.shape) < reach, rng.random(shares.shape), shares)
        return self._settled(np.where([isinstance(own, Category) for own in self.factors], swapped, moved), rng)

    def crowding(self, points: np.ndarray, others: np.ndarray) -> np.ndarray:
        """What each point would add to the others' wrap-around discrepancy, which is least for an even design."""
        total = np.ones((len(points), len(others)))
        for factor, a, b in zip(self.factors, self._shares(points).T, self._shares(others).T, strict=True):
            gap = np.abs(a[:, None] - b)
            total *= 1 - (gap > 0) / 3 if isinstance(factor, Category) else 1 - gap * (1 - gap) * 4 / 3
        return total.sum(1)

    def _shares(self, points: np.ndarray) -> np.ndarray:
        return np.column_stack([own.shares(values) for own, values in zip(self.factors, points.T, strict=True)])

    def _settled(self, shares: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Points that break a sum are moved onto it. They keep more digits only if few would meet it otherwise."""
        points = np.column_stack([own.at(values) for own, values in zip(self.factors, shares.T, strict=True)])
        if self._sums:
            moved = self._projected(points, np.ones(len(self.factors), bool))
            points = np.column_stack([own.snapped(values) for own, values in zip(self.factors, moved.T, strict=True)])
            if self.allows(points).sum() < _FEW:
                moved = self._projected(points, np.array([own.levels is None for own in self.factors]))
                points = tidied(moved.ravel()).reshape(moved.shape)
        return rng.permutation(np.unique(points[self.allows(points)], axis=0))

    def _projected(self, points: np.ndarray, free: np.ndarray) -> np.ndarray:
        """Onto each sum in turn, by moving the free factors that have room."""
        low, high = np.array(
            [(f.low, f.high) if isinstance(f, Quantity) else (0, len(f.classes)) for f in self.factors]
        ).T
        for _ in range(_SWEEPS):
            if all(own.holds(points).all() for own in self._sums):
                break
            for own in self._sums:
                excess = own.excess(points)[:, None]
                room = np.where(excess * own.weights > 0, points > low, points < high) & free
                way = room * own.weights * (high - low) ** 2
                points = (points - excess * way / (way @ own.weights + 1e-300)[:, None]).clip(low, high)
        return points


def without(points: np.ndarray, others: np.ndarray) -> np.ndarray:
    """The points that are not among the others, once each."""
    return points[~pd.DataFrame(np.vstack([others, points])).duplicated().to_numpy()[len(others) :]]
