"""Recognising training rows in a table that is not the training table: one that is reordered, filtered or extended.

Most maps keep no rows, and a hash of each would give them away. But a training row is placed on its own latent point,
and a new row between several. So rows are matched by the ratio of their distances to the nearest and second nearest
training points. The same ratio among the training points themselves says how often a new row would pass by chance.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import bdtrc
from sklearn.neighbors import NearestNeighbors

from gplvm.data.checks import warn

NEW = -1  # the position of a row that was not fitted
NEARLY_ALL = 0.9  # of the training rows, whose figures are those of the whole training table

_MOST_RATIO = 0.2  # A training row's is typically 0.01, and a new row's 0.6 to 0.9.
_LOWEST_QUANTILE = 0.01  # of the ratios of new rows, to which the limit falls on a map of few dimensions
_LEAST_RATIO = 0.03  # below which it does not fall, since placing is not that precise
_SIGNIFICANCE = 1e-4  # of the number of matches. A table with fewer is taken to have only new rows.
_SECOND_SIGNIFICANCE = 0.01  # for further matches, in a table that is known to have fitted rows
_CHANCE_POINTS = 2000  # on which the chance of a match is measured
_FAR = 0.35  # of the root mean square distance between two training points
_MOST_SWAPPED = 0.005  # the share of rows that may seem to be swapped, because they were placed at another mode
_CURE = "Assess the whole training table and select from its `rows`, and assess new rows by themselves."


class Landing(NamedTuple):
    """Where some rows lie, in coordinates in which a training row lies on its own point."""

    rows: np.ndarray  # (N, K)
    training: np.ndarray  # (training rows, K)
    grouped: bool = False  # whether the rows of a group share one point, which then counts once

    @classmethod
    def in_latent_space(
        cls, placed: np.ndarray, embedding: np.ndarray, std: np.ndarray, periodic: Sequence[int], *, grouped: bool
    ) -> "Landing":
        """Measure each dimension in its typical posterior standard deviation, and an angle along its circle."""
        scale = np.sqrt((std**2).mean(0))
        scale = np.where(scale > 0, scale, 1)
        is_angle = np.isin(np.arange(len(scale)), periodic)

        def coordinates(points: np.ndarray) -> np.ndarray:
            angles = points[:, is_angle]
            return np.hstack([np.where(is_angle, np.cos(points), points) / scale, np.sin(angles) / scale[is_angle]])

        return cls(coordinates(placed), coordinates(embedding), grouped)

    def positions(self) -> np.ndarray:
        """Return each row's position in the training table, or `NEW`. Rows that share a point get the first's."""
        points, first_rows, counts = np.unique(self.training, axis=0, return_index=True, return_counts=True)
        if len(points) < 3:
            return np.full(len(self.rows), NEW)
        search = NearestNeighbors().fit(points)
        distances, neighbours = search.kneighbors(self.rows, 2)
        nearest = neighbours[:, 0]

        tried = np.random.default_rng(0).permutation(len(points))[:_CHANCE_POINTS]
        to_others, _ = search.kneighbors(points[tried], 3)
        new_ratios = _ratios(to_others[:, 1:])
        limit = np.clip(np.quantile(new_ratios, _LOWEST_QUANTILE), _LEAST_RATIO, _MOST_RATIO)
        chance = (1 + (new_ratios <= limit).sum()) / (1 + len(tried))
        if self.grouped:
            _, independent = np.unique(self.rows, axis=0, return_index=True)
        else:
            independent = np.arange(len(self.rows))
            chance += (1 - chance) * counts[counts > 1].sum() / counts.sum()  # a new row may be a copy too

        is_fitted = _ratios(distances) <= limit
        if not _exceeds_chance(is_fitted[independent], chance, _SIGNIFICANCE):
            return np.full(len(self.rows), NEW)

        # A fit that stopped early leaves some rows beside their points, which no other row has then claimed.
        is_unclaimed = ~np.isin(np.arange(len(points)), nearest[is_fitted])
        is_by_unclaimed = is_unclaimed[nearest]
        remaining = is_by_unclaimed[independent][~is_fitted[independent]]
        if _exceeds_chance(remaining, is_unclaimed.mean(), _SECOND_SIGNIFICANCE) and remaining.mean() > 0.5:
            is_fitted |= is_by_unclaimed
        return np.where(is_fitted, first_rows[nearest], NEW)

    def is_in_order(self) -> bool:
        """Say whether these rows, which are as many as the training rows, each lie at the point of their position."""
        typical_squared = 2 * self.training.var(0).sum()
        is_far = ((self.rows - self.training) ** 2).sum(1) > _FAR**2 * typical_squared
        if is_far.mean() > 0.5:
            return False
        positions = self.positions()
        is_swapped = is_far & (positions != NEW) & is_far[positions]
        return bool(is_swapped.mean() <= _MOST_SWAPPED)


def training_order(positions: np.ndarray) -> np.ndarray:
    """Return the index that puts fitted rows in their order in the training table, and new rows after them."""
    return np.lexsort((positions, positions == NEW))


def warn_of_fitted_rows(n_fitted: int, n_rows: int) -> None:
    """Warn that some rows were fitted, but cannot be held out."""
    warn(
        f"{n_fitted:,} of these {n_rows:,} rows were fitted, but are too small a part of the training table to be held "
        f"out. So they have no part in the skill or the coverage, and their scores may be far too high. {_CURE}"
    )


def warn_of_partial_table(n_fitted: int, n_training: int) -> None:
    """Warn that fitted rows are held out, but with only each other to stand for the rest of the fit."""
    warn(
        f"Only {n_fitted:,} of the {n_training:,} training rows are in this table. They are held out without the "
        f"others, so their skill and scores may be too low. {_CURE}"
    )


def _ratios(distances: np.ndarray) -> np.ndarray:
    return distances[:, 0] / np.maximum(distances[:, 1], np.finfo(float).tiny)


def _exceeds_chance(successes: np.ndarray, chance: float, significance: float) -> bool:
    """A one-sided binomial test."""
    return bool(successes.any() and bdtrc(successes.sum() - 1, len(successes), min(chance, 1)) < significance)
