"""The runs that the factors and constraints allow: all of them if they are few, and otherwise a sample."""

from collections.abc import Mapping, Sequence
from math import prod

import numpy as np
import pandas as pd
from scipy.stats import qmc

from gplvm.transfer.design.constraints import FactorConstraint, SumConstraint
from gplvm.transfer.design.factors import CategoricalFactor, Factor, NumericFactor, without_float_noise

_MAX_ENUMERATED = 200_000  # combinations of levels that are listed in full, which bounds the memory
_N_SOBOL_POINTS = 4096  # in a sample of a larger region; Sobol points are balanced at a power of two
_MIN_ROUNDED_POINTS = 32  # if fewer points meet the sum constraints after rounding, they keep more digits
_MAX_PROJECTION_SWEEPS = 100  # points that still break a sum constraint after so many are dropped


class FeasibleRegion:
    """The allowed settings of the factors. A point is a row with a value for each factor.

    `fixed` has the only value that some factors may take, by their positions.
    """

    def __init__(
        self,
        factors: Sequence[Factor],
        constraints: Sequence[FactorConstraint] = (),
        fixed: Mapping[int, float] | None = None,
    ) -> None:
        self.factors = factors
        self._constraints = constraints
        self._fixed = dict(fixed or {})
        self._sums = [constraint for constraint in constraints if isinstance(constraint, SumConstraint)]
        self._is_free = np.array([k not in self._fixed for k in range(len(factors))])
        self._levels = [
            np.array([self._fixed[k]]) if k in self._fixed else factor.levels for k, factor in enumerate(factors)
        ]
        self.is_categorical = np.array([isinstance(factor, CategoricalFactor) for factor in factors])
        # Before the constraints. It is infinite if any factor is continuous.
        self.n_combinations = prod(np.inf if levels is None else len(levels) for levels in self._levels)

    @property
    def per_batch_factors(self) -> list[int]:
        """The positions of the factors that are the same for a whole batch, and whose value is still to choose."""
        return [k for k, factor in enumerate(self.factors) if factor.per_batch and self._is_free[k]]

    def fixing(self, settings: Mapping[int, float]) -> "FeasibleRegion":
        """The part of the region in which the factors at these positions have these values."""
        return FeasibleRegion(self.factors, self._constraints, {**self._fixed, **settings})

    def to_table(self, points: np.ndarray) -> pd.DataFrame:
        """The points as the sheet shows them."""
        return pd.DataFrame({factor.name: factor.write(points[:, k]) for k, factor in enumerate(self.factors)})

    def allows(self, points: np.ndarray) -> np.ndarray:
        """Whether each point meets every constraint, and has the fixed values."""
        allowed = np.ones(len(points), bool)
        for k, value in self._fixed.items():
            allowed &= points[:, k] == value
        for constraint in self._constraints:
            allowed &= constraint.holds(points)
        return allowed

    def is_within_ranges(self, points: np.ndarray) -> np.ndarray:
        """Whether each point has every factor within its range. A past run may not."""
        low, high = np.array([_extent(factor) for factor in self.factors]).T
        return ((low <= points) & (points <= high)).all(1)

    def is_still_allowed(self, past_points: np.ndarray) -> np.ndarray:
        """Whether each past run is within the ranges and constraints. Equalities are skipped: a sheet rounds them."""
        allowed = self.is_within_ranges(past_points)
        for constraint in self._constraints:
            is_equality = isinstance(constraint, SumConstraint) and constraint.low == constraint.high
            if not is_equality:
                allowed &= constraint.holds(past_points)
        return allowed

    def distances(self, points: np.ndarray, other: np.ndarray, among: Sequence[int] | None = None) -> np.ndarray:
        """From each point to another: the greatest of the distances in every factor, or `among` some."""
        positions = range(len(self.factors)) if among is None else among
        return np.max([self.factors[k].distances(points[:, k], other[k]) for k in positions], axis=0)

    def sample(self, rng: np.random.Generator) -> np.ndarray:
        """All the allowed points, or a Sobol sample of them, in a random order."""
        if self.n_combinations <= _MAX_ENUMERATED:
            grids = np.meshgrid(*(levels for levels in self._levels if levels is not None))
            points = np.column_stack([grid.ravel() for grid in grids])
            return rng.permutation(points[self.allows(points)])
        return self._feasible_points(qmc.Sobol(len(self.factors), seed=rng).random(_N_SOBOL_POINTS), rng)

    def perturb(self, points: np.ndarray, count: int, step_size: float, rng: np.random.Generator) -> np.ndarray:
        """Up to `count` allowed points about each of these.

        `step_size` is the standard deviation as a share of each range, and the probability of drawing a class afresh.
        """
        start = self._to_unit_cube(points).repeat(count, axis=0)
        moved = (start + step_size * rng.standard_normal(start.shape)).clip(0, 1)
        is_redrawn = rng.random(start.shape) < step_size
        redrawn = np.where(is_redrawn, rng.random(start.shape), start)
        return self._feasible_points(np.where(self.is_categorical, redrawn, moved), rng)

    def added_discrepancy(
        self, points: np.ndarray, design: np.ndarray, among: Sequence[int] | None = None
    ) -> np.ndarray:
        """What each point would add to a wrap-around discrepancy of the design. It is least where that is sparsest.

        It is the sum, over the design's points, of prod_k (1 - 4/3 d_k (1 - d_k)), for distances d in the unit cube.
        The kernel of Hickernell (1998), on this scale, has 2/3 in place of 4/3, and so falls more slowly.
        The product is over all factors, or `among` some.
        """
        points = self._to_unit_cube(points)
        design = self._to_unit_cube(design)
        kernel = np.ones((len(points), len(design)))
        for k in range(len(self.factors)) if among is None else among:
            distance = np.abs(points[:, k, None] - design[:, k])
            if self.is_categorical[k]:  # two classes have d = 1/2, the greatest distance when the ends wrap around
                kernel *= np.where(distance > 0, 1 - 1 / 3, 1)
            else:
                kernel *= 1 - distance * (1 - distance) * 4 / 3
        return kernel.sum(1)

    def _to_unit_cube(self, points: np.ndarray) -> np.ndarray:
        return np.column_stack([factor.to_unit(points[:, k]) for k, factor in enumerate(self.factors)])

    def _feasible_points(self, in_unit_cube: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """The distinct allowed points for these of the unit cube, in a random order."""
        points = np.column_stack([factor.from_unit(in_unit_cube[:, k]) for k, factor in enumerate(self.factors)])
        points[:, list(self._fixed)] = list(self._fixed.values())
        if self._sums:
            projected = self._project_onto_sums(points, self._is_free)
            snapped = np.column_stack([factor.snap(projected[:, k]) for k, factor in enumerate(self.factors)])
            points = np.where(self._is_free, snapped, points)
            if self.allows(points).sum() < _MIN_ROUNDED_POINTS:
                is_continuous = np.array([levels is None for levels in self._levels])
                projected = self._project_onto_sums(points, is_free=is_continuous)
                rounded = without_float_noise(projected.ravel()).reshape(projected.shape)
                points = np.where(self._is_free, rounded, points)
        return rng.permutation(np.unique(points[self.allows(points)], axis=0))

    def _project_onto_sums(self, points: np.ndarray, is_free: np.ndarray) -> np.ndarray:
        """Alternating projections onto each sum, measured in the factors' ranges, moving only free factors."""
        low, high = np.array([_extent(factor) for factor in self.factors]).T
        for _ in range(_MAX_PROJECTION_SWEEPS):
            if all(constraint.holds(points).all() for constraint in self._sums):
                break
            for constraint in self._sums:
                excess = constraint.excess(points)[:, None]
                must_fall = excess * constraint.weights > 0
                can_move = np.where(must_fall, points > low, points < high) & is_free
                direction = np.where(can_move, constraint.weights * (high - low) ** 2, 0)
                effect_on_sum = (direction @ constraint.weights + 1e-300)[:, None]
                points = (points - excess * direction / effect_on_sum).clip(low, high)
        return points


def distinct_points(points: np.ndarray) -> np.ndarray:
    """Each of the points once, in their order."""
    return points[~pd.DataFrame(points).duplicated().to_numpy()]


def exclude_points(points: np.ndarray, excluded: np.ndarray) -> np.ndarray:
    """The points that are not among the excluded ones, once each."""
    is_repeat = pd.DataFrame(np.vstack([excluded, points])).duplicated().to_numpy()
    return points[~is_repeat[len(excluded) :]]


def _extent(factor: Factor) -> tuple[float, float]:
    return (factor.low, factor.high) if isinstance(factor, NumericFactor) else (0, len(factor.classes))
