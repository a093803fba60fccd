"""Cells that are known only to lie below or above a limit."""

import numpy as np
from scipy.special import erfcx
from scipy.stats import truncnorm

from gplvm.tabular.mixture import Prepared


def settled(linear: Prepared, coded: np.ndarray, sides: np.ndarray, rng: np.random.Generator | None) -> np.ndarray:
    """The rows with each such cell at its mean beyond the limit, given the rest of its row, or at a draw from there."""
    rows = sides.any(1)
    if not rows.any():
        return coded
    beyond, result = sides[rows] != 0, coded.copy()
    mean, var = (part[beyond] for part in linear.moments(np.where(beyond, np.nan, coded[rows])))
    side, std = sides[sides != 0], np.sqrt(var)
    edge = side * (coded[sides != 0] - mean) / std
    past = truncnorm.rvs(edge, np.inf, random_state=rng) if rng else np.sqrt(2 / np.pi) / erfcx(edge / np.sqrt(2))
    result[sides != 0] = mean + side * std * past
    return result
