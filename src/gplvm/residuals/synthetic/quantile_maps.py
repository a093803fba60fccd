"""Quantile mapping, which gives the Gaussian draws of a subject's process the training table's marginal distributions.

The map is coarse on purpose. Where subjects differ much and change little, a column's values come in one clump for each
subject. An exact map would put every synthetic subject into a real one's clump, and make it jump between clumps.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd

from gplvm.residuals.columns.coding import NumericCoder
from gplvm.residuals.subjects.visits import Visits
from gplvm.residuals.synthetic.disclosure import MIN_SUBJECTS

_TAIL_MARGIN = 0.5  # coded standard deviations beyond the most extreme draw, so that none gets a real extreme's value


class QuantileMap(NamedTuple):
    """A piecewise linear function of one coded column. Beyond its knots it has a slope of one."""

    drawn: np.ndarray  # (K,), quantiles of the process
    real: np.ndarray  # (K,), those of the training values

    @classmethod
    def fit(cls, quantity: NumericCoder, draws: np.ndarray, n_knots: int) -> "QuantileMap":
        """Match so many evenly spaced quantiles. The tails stay Gaussian, but are squeezed into the training range."""
        levels = np.arange(1, n_knots + 1) / (n_knots + 1)
        drawn = np.quantile(draws, levels)
        real = quantity.warp.forward(np.quantile(quantity.quantiles, levels))

        drawn_ends = np.array([draws.min() - _TAIL_MARGIN, draws.max() + _TAIL_MARGIN])
        real_ends = real[[0, -1]] + drawn_ends - drawn[[0, -1]]
        real_ends = real_ends.clip(*quantity.warp.forward(quantity.quantiles[[0, -1]]))
        return cls(np.r_[drawn_ends[0], drawn, drawn_ends[1]], np.r_[real_ends[0], real, real_ends[1]])

    def forward(self, draws: np.ndarray) -> np.ndarray:
        return _interpolate(draws, self.drawn, self.real)

    def backward(self, coded: np.ndarray) -> np.ndarray:
        """The inverse. A value that many draws map to gets their middle."""
        middles = pd.Series(self.drawn).groupby(self.real).median()
        return _interpolate(coded, middles.index.to_numpy(), middles.to_numpy())


def count_knots(quantity: NumericCoder, draws: np.ndarray, visits: Visits, sizes: np.ndarray) -> int:
    """One knot for every few effectively independent training values. `sizes` counts each training subject's rows.

    A trait has one such value for each subject, and pure noise one for each row. The `draws` at these `visits` show
    where the column lies between the two.
    """
    variance_of_means = visits.subject_means(draws[:, None]).var()
    n_effective = min(len(sizes) * draws.var() / variance_of_means, len(quantity.quantiles))
    # Two knots, or a knot and an end, within one long record would give its level to all the draws between them.
    n_per_subject = n_effective / len(sizes)
    n_knots = min(n_effective / MIN_SUBJECTS, n_per_subject * sizes.sum() / sizes.max() - 2)
    return max(int(n_knots), 1)


def _interpolate(x: np.ndarray, knots: np.ndarray, heights: np.ndarray) -> np.ndarray:
    return np.interp(x, knots, heights) + (x - x.clip(knots[0], knots[-1]))
