"""A block of the user's rows, beside the same rows as the engine takes them."""

from typing import NamedTuple

import numpy as np

RowPrior = tuple[np.ndarray, np.ndarray]


class Rows(NamedTuple):
    given: np.ndarray  # (N, D)
    shift: np.ndarray  # (N, D), what the covariates add to them
    values: np.ndarray  # (N, V), the varying columns in engine units
    offset: np.ndarray | None  # (N, V), for counts: the log of their mean where the mapping is zero
    prior: RowPrior  # (N, K) means and variances, on the first K dimensions

    @classmethod
    def plain(cls, values: np.ndarray) -> "Rows":
        """Engine values with nothing else known of them."""
        return cls(values, np.zeros_like(values), values, None, (values[:, :0], values[:, :0]))

    @property
    def gappy(self) -> np.ndarray:
        return np.isnan(self.values).any(1)

    def take(self, index: np.ndarray) -> "Rows":
        offset, prior = None if self.offset is None else self.offset[index], self.prior
        return Rows(
            self.given[index], self.shift[index], self.values[index], offset, (prior[0][index], prior[1][index])
        )
