"""The size of each row of counts, and the usual rate of each column."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from gplvm.data.source import Source


class Counts(NamedTuple):
    """Where the mapping is zero, a count has the mean `rates` times its row's size. An average row has size one."""

    rates: np.ndarray  # (D,)
    unit: float  # the user's size factor for an average row
    given: bool  # whether the user gave size factors
    equal: bool  # whether the user gave all rows the same one, which then holds for new rows too

    @classmethod
    def of(cls, source: Source, factors: np.ndarray) -> "Counts":
        given = not np.isnan(factors[0])
        unit = float(factors.mean()) if given else 1.0
        totals, exposure = np.zeros((2, source.shape[1]))
        for block in source.blocks():
            values = source.read(block)
            totals += np.nansum(values, 0)
            exposure += np.nan_to_num(factors[block] / unit, nan=1) @ ~np.isnan(values)
        return cls(totals / np.maximum(exposure, 1e-300), unit, given, bool(given and np.ptp(factors) == 0))

    def sizes(self, values: np.ndarray, factors: np.ndarray) -> np.ndarray:
        """A column of sizes. Without a factor, a row's is its total over the usual total of the columns that it has."""
        found = 1.0 if self.equal else (np.nansum(values, 1) + 0.5) / (~np.isnan(values) @ self.rates + 0.5)
        return np.where(np.isnan(factors), found, factors / self.unit)[:, None]

    def offsets(self, values: np.ndarray, factors: np.ndarray, columns: np.ndarray) -> np.ndarray:
        return np.log(self.sizes(values, factors)) + np.log(self.rates[columns])

    def logged(self, values: np.ndarray, factors: np.ndarray) -> np.ndarray:
        """The counts in a form that normal noise suits well enough for a start."""
        return np.log1p(values / self.sizes(values, factors))


def size_factors(given: ArrayLike | None, n_rows: int, *, counts: bool) -> np.ndarray:
    """One for each row, or all NaN if there are none."""
    if given is None:
        return np.full(n_rows, np.nan)
    if not counts:
        raise ValueError(
            'size_factors are for counts. Use BayesianGPLVM(likelihood="negative_binomial"), or leave them out.'
        )
    if np.shape(given) not in ((), (n_rows,), (n_rows, 1)):
        raise ValueError(
            f"size_factors has shape {np.shape(given)}. Give one number, or one for each of {n_rows} rows."
        )
    factors = np.broadcast_to(np.asarray(given, float).ravel(), n_rows)
    for row in np.flatnonzero(~(np.isfinite(factors) & (factors > 0)))[:1]:
        raise ValueError(f"Row {row} has the size factor {factors[row]}. Give a positive one, or drop the row.")
    return factors
