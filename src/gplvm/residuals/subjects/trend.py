"""The course over time that all subjects share, such as a growth curve, or a recession that every region has.

It is linear between knots, and the values at the knots have a Gaussian process prior for each column. That is learnt by
generalised least squares, so a subject who drops out or misses a visit does not bend it. If subjects are staggered,
it is the sum of two curves: one of the time itself, and one of the time since the subject's first visit.
"""

from typing import NamedTuple

import numpy as np
from scipy.linalg import block_diag

from gplvm.residuals.subjects.visits import TimeAxis, Visits

_FEW_KNOTS = 24  # at quantiles of the times, if subjects do not share them
_MAX_KNOTS = 128  # if they do, each time has a knot, up to this many
_SHARED_ROWS_PER_TIME = 3  # on average, from which times count as shared
_OUTER_KNOTS = 8  # beyond each end, which carry the trend on into forecasts
_REACH = 2  # of the outermost knots, in ranges of the times. Beyond them the trend is level.


class Curve(NamedTuple):
    """A piecewise linear function of one clock, for each of D columns."""

    knots: np.ndarray  # (P,)
    means: np.ndarray  # (P, D)
    variances: np.ndarray  # (P, D), of the change since the nearest time of the training rows; zero within their range


class Trend(NamedTuple):
    """The mean of each coded column at any visit."""

    level: np.ndarray  # (D,)
    curves: tuple[Curve, ...]  # one for each of the `clocks`

    def moments(self, axis: TimeAxis | None, visits: Visits) -> tuple[np.ndarray, np.ndarray]:
        """The (N, D) means, and the variances of extrapolating. A row with no time gets the average over the knots."""
        mean = np.tile(self.level, (len(visits.times), 1))
        var = np.zeros_like(mean)
        for curve, clock in zip(self.curves, clocks(axis if self.curves else None, visits), strict=True):
            is_known = ~np.isnan(clock)
            mean[is_known] += _interpolate(curve.knots, curve.means, clock[is_known])
            mean[~is_known] += curve.means[_OUTER_KNOTS:-_OUTER_KNOTS].mean(0)
            var[is_known] += _interpolate(curve.knots, curve.variances, clock[is_known])
        return mean, var


class TrendBasis(NamedTuple):
    """The trend as a linear model with P coefficients: the level, and then each curve's values at its knots."""

    axis: TimeAxis | None
    knots: tuple[np.ndarray, ...]
    kernels: np.ndarray  # (J, P, P), whose weighted sum is the prior covariance. The first is the level's.

    @classmethod
    def of(cls, axis: TimeAxis | None, visits: Visits) -> "TrendBasis":
        knots = tuple(_choose_knots(clock) for clock in clocks(axis, visits))
        groups = [np.ones((1, 1, 1)), *map(_knot_kernels, knots)]
        kernels = []
        for number, group in enumerate(groups):
            for kernel in group:
                blocks = [np.zeros_like(other[0]) for other in groups]
                blocks[number] = kernel
                kernels.append(block_diag(*blocks))
        return cls(axis, knots, np.array(kernels))

    def design(self, visits: Visits) -> np.ndarray:
        """(N, P): the weight of each coefficient in each row's mean."""
        parts = [np.ones((len(visits.times), 1))]
        for knots, clock in zip(self.knots, clocks(self.axis, visits), strict=True):
            parts.append(_interpolate(knots, np.eye(len(knots)), clock))
        return np.hstack(parts)

    def trend(self, means: np.ndarray, covariances: np.ndarray) -> Trend:
        """The trend whose coefficients have these (D, P) posterior means and (D, P, P) covariances."""
        curves = []
        first = 1
        for knots in self.knots:
            indices = first + np.arange(len(knots))
            nearest = indices.clip(indices[_OUTER_KNOTS], indices[-1 - _OUTER_KNOTS])
            variances = covariances[:, indices, indices] + covariances[:, nearest, nearest]
            variances -= 2 * covariances[:, indices, nearest]
            curves.append(Curve(knots, means[:, indices].T, variances.T.clip(0)))
            first += len(knots)
        return Trend(means[:, 0], tuple(curves))


def clocks(axis: TimeAxis | None, visits: Visits) -> list[np.ndarray]:
    """The times that the trend depends on."""
    if axis is None:
        return []
    return [visits.times, axis.elapsed(visits)] if axis.staggered else [visits.times]


def are_shared(times: np.ndarray) -> bool:
    """Whether subjects are measured at the same times, as in a panel."""
    return len(times) >= _SHARED_ROWS_PER_TIME * len(np.unique(times))


def _choose_knots(clock: np.ndarray) -> np.ndarray:
    clock = clock[~np.isnan(clock)]
    distinct = np.unique(clock)
    n_knots = _MAX_KNOTS if are_shared(clock) else _FEW_KNOTS
    inner = distinct
    if len(distinct) > n_knots:
        inner = np.unique(np.quantile(clock, np.linspace(0, 1, n_knots), method="nearest"))
    distances = np.geomspace(np.median(np.diff(inner)), _REACH * np.ptp(inner), _OUTER_KNOTS)
    return np.concatenate([inner[0] - distances[::-1], inner, inner[-1] + distances])


def _knot_kernels(knots: np.ndarray) -> np.ndarray:
    """The kernels of a subject's course, on the scales of the knots, and white noise for the effect of one time."""
    inner = knots[_OUTER_KNOTS:-_OUTER_KNOTS]
    axis = TimeAxis(inner[0], step=np.median(np.diff(inner)), span=np.ptp(inner), staggered=False)
    return np.concatenate([axis.kernels(knots - inner.mean()), np.eye(len(knots))[None]])


def _interpolate(knots: np.ndarray, values: np.ndarray, clock: np.ndarray) -> np.ndarray:
    """(N, D) from the (P, D) values at the knots."""
    positions = np.interp(clock, knots, np.arange(len(knots)))
    left = positions.astype(int).clip(max=len(knots) - 2)
    fractions = (positions - left)[:, None]
    return (1 - fractions) * values[left] + fractions * values[left + 1]
