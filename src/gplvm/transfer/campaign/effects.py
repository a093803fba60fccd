"""How a response depends on each factor: its partial dependence (Friedman, 2001), and its total effect.

The factor is swept over its range at the other settings of some real runs. The mean of those sweeps is its curve. Their
variance is its total effect, which counts its interactions too.
"""

from typing import NamedTuple

import numpy as np

from gplvm.multitask.posterior import Z_90
from gplvm.transfer.campaign.warping import Warp
from gplvm.transfer.design.factors import CategoricalFactor, Factor
from gplvm.transfer.design.responses import ResponseModel

_N_SETTINGS = 13  # of a numeric factor
_MAX_POINTS = 320  # of all the sweeps of one factor, whose joint covariance is needed
_MIN_SWEEPS = 4  # even of a factor with very many classes


class FactorEffect(NamedTuple):
    """One factor's curve in the user's units, with a 90% band for its shape, and its total effect in the model's."""

    settings: np.ndarray
    mean: np.ndarray
    low: np.ndarray
    high: np.ndarray
    variance: float  # of the posterior mean along a sweep
    expected_variance: float  # of the true response along a sweep, which adds what is still unknown of it


def factor_effect(response: ResponseModel, warp: Warp, factor: Factor, k: int, runs: np.ndarray) -> FactorEffect:
    """The effect of the factor at position `k`, averaged over the first of these runs."""
    settings = _sweep(factor)
    background = runs[: max(_MIN_SWEEPS, _MAX_POINTS // len(settings))]
    shape = (len(background), len(settings))
    points = background.repeat(len(settings), axis=0)
    points[:, k] = np.tile(settings, len(background))
    mean, covariance = response._replace(as_measured=False).joint(points)
    mean = mean.reshape(shape)
    covariance = covariance.reshape(shape + shape)

    # The band is about the curve's own mean, since an unknown level says nothing of the factor.
    centring = np.eye(len(settings)) - 1 / len(settings)
    curve = mean.mean(0)
    curve_std = np.sqrt(np.diag(centring @ covariance.mean((0, 2)) @ centring).clip(0))
    within_a_sweep = np.einsum("iaib->ab", covariance) / len(background)
    variance = mean.var(1).mean()
    return FactorEffect(
        settings=settings,
        mean=warp.inverse(curve),
        low=warp.inverse(curve - Z_90 * curve_std),
        high=warp.inverse(curve + Z_90 * curve_std),
        variance=variance,
        expected_variance=variance + np.trace(centring @ within_a_sweep) / len(settings),
    )


def _sweep(factor: Factor) -> np.ndarray:
    """Every class, or settings that are evenly spread over the range."""
    if isinstance(factor, CategoricalFactor):
        return factor.levels
    spaced = np.geomspace if factor.log else np.linspace
    return np.unique(spaced(factor.low, factor.high, _N_SETTINGS))
