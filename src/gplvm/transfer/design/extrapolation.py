"""Which settings of a suggested run lie beyond all that has been measured."""

from collections.abc import Sequence
from itertools import compress

import numpy as np

from gplvm.transfer.design.factors import Factor


def extrapolating_factors(factors: Sequence[Factor], measured: np.ndarray, points: np.ndarray) -> list[list]:
    """For each point, the names of the factors in which it extrapolates from the `measured` points."""
    is_beyond = np.column_stack([factor.is_beyond(measured[:, k], points[:, k]) for k, factor in enumerate(factors)])
    return [[factor.name for factor in compress(factors, of_point)] for of_point in is_beyond]
