"""Codes such as -999 in the rows that a fitted model is given."""

from typing import NamedTuple

import numpy as np

from gplvm.data.columns.sentinels import is_code
from gplvm.residuals.columns.coding import Coding
from gplvm.residuals.columns.fields import Field, TableCells


class PlausibleRange(NamedTuple):
    """Each field's training range, widened by its own length, or down to zero if it is never negative."""

    low: np.ndarray  # (F,)
    high: np.ndarray

    @classmethod
    def of(cls, fields: tuple[Field, ...], coding: Coding) -> "PlausibleRange":
        low = np.full(len(fields), -np.inf)
        high = np.full(len(fields), np.inf)
        for j, _, quantity in coding.quantities():
            if not fields[j].stated:
                least, greatest = quantity.quantiles[[0, -1]]
                low[j] = 2 * least - greatest if least < 0 else 0
                high[j] = 2 * greatest - least
        return cls(low, high)

    def sentinels(self, cells: TableCells) -> np.ndarray:
        """A mask of the codes. They are judged by the training range, so no row affects another's result."""
        implausible = ((cells.values < self.low) | (cells.values > self.high)) & ~cells.censored
        sentinels = np.zeros(cells.values.shape, bool)
        sentinels[implausible] = is_code(cells.values[implausible])
        return sentinels
