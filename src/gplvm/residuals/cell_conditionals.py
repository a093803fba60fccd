"""Each cell's distribution given the rest of its row, as `TableGPLVM.conditional` has it, and the cell's residual."""

import numpy as np
from scipy.special import ndtr, ndtri

from gplvm.maps.display import CellPredictions
from gplvm.residuals.columns.coding import NumericCoder
from gplvm.residuals.columns.fields import TableCells
from gplvm.residuals.fitted import FittedTable

_DEVIATES = np.array([1.0, 2.0])  # on either side of the median, at which the quantiles are taken
_SURPRISING = 3  # standard deviations
_LEAST_STEP = 1e-3  # of a column's range, which stands for the step between values that have none


def cell_conditionals(table: FittedTable, cells: TableCells) -> CellPredictions:
    """Predict every cell of some rows. A quantity's value is its median."""
    result = CellPredictions.unknown(cells.values.shape)
    measured = cells.exact_values
    levels = ndtr(np.concatenate([[0], -_DEVIATES, _DEVIATES]))
    for j, _, quantity in table.coding.quantities():
        median, lower, upper = np.hsplit(table.conditional(cells, j, levels), [1, 1 + len(_DEVIATES)])
        result.value[:, j] = median[:, 0]
        result.low[:, j] = lower[:, 0]
        result.high[:, j] = upper[:, 0]
        differences = measured[:, [j]] - median
        reaches = np.abs(np.where(differences < 0, lower, upper) - median)
        result.residuals[:, j] = differences[:, 0] / _spread(reaches, quantity)

    for j, _, _ in table.coding.classes():
        probabilities = table.conditional(cells, j, levels)
        likeliest = probabilities.argmax(1)
        result.value[:, j] = likeliest
        result.probability[:, j] = probabilities.max(1)
        rows = np.flatnonzero(~np.isnan(measured[:, j]))
        classes = measured[rows, j].astype(int)
        result.measured_probability[rows, j] = probabilities[rows, classes]
        result.residuals[rows, j] = np.where(classes == likeliest[rows], 0, _as_deviate(probabilities[rows, classes]))
    return result


def _spread(reaches: np.ndarray, quantity: NumericCoder) -> np.ndarray:
    """The standard deviation on one side of the median, from how far the quantiles at `_DEVIATES` reach there.

    The quantiles of whole numbers and of levels are rounded inwards, so the second may say more than the first. Where
    both tie with the median, as they also do under a rule, the next value is taken to be very surprising.
    """
    if quantity.is_ordinal:
        step = np.diff(quantity.levels).min(initial=np.inf)
    elif quantity.whole:
        step = 1.0
    else:
        step = _LEAST_STEP * np.ptp(quantity.quantiles) or 1.0
        return np.maximum(reaches[:, 0], step / _SURPRISING)
    return np.maximum((reaches / _DEVIATES).max(1), step / _SURPRISING)


def _as_deviate(probability: np.ndarray) -> np.ndarray:
    """The standard normal deviate that is exceeded, on either side, with this probability."""
    return -ndtri(probability.clip(1e-300) / 2)
