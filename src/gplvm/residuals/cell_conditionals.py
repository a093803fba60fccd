"""Each cell's distribution given the rest of its row, as `TableGPLVM.conditional` has it, and the cell's residual.

A quantity has its quantile residual (Dunn and Smyth, 1996): the standard normal deviate at the same quantile.
"""

import numpy as np
from scipy.special import ndtr, ndtri

from gplvm.maps.display import CellPredictions
from gplvm.residuals.columns.fields import TableCells
from gplvm.residuals.fitted import FittedTable

_DEVIATES = np.linspace(0, 3, 7)  # on either side of the median, at which the quantiles are taken
_ONE_STD = 2  # the position of 1 among them
_LEAST_SPREAD = 0.01  # of a column's range, if its quantiles have none since a rule determines it


def cell_conditionals(table: FittedTable, cells: TableCells) -> CellPredictions:
    """Predict every cell of some rows. A quantity's value is its median."""
    result = CellPredictions.unknown(cells.values.shape)
    measured = cells.exact_values
    levels = ndtr(np.concatenate([-_DEVIATES, _DEVIATES]))
    for j, _, quantity in table.coding.quantities():
        lower, upper = np.hsplit(table.conditional(cells, j, levels), 2)
        median = upper[:, 0]
        result.value[:, j] = median
        result.low[:, j] = lower[:, _ONE_STD]
        result.high[:, j] = upper[:, _ONE_STD]
        differences = measured[:, j] - median
        distances = np.abs(np.where(differences[:, None] < 0, lower, upper) - median[:, None])
        least_spread = _LEAST_SPREAD * np.ptp(quantity.quantiles) or 1.0
        result.residuals[:, j] = np.sign(differences) * _deviates(np.abs(differences), distances, least_spread)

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


def _deviates(distance: np.ndarray, quantile_distances: np.ndarray, least_spread: float) -> np.ndarray:
    """Interpolate each row's distance from the median among those of its quantiles at `_DEVIATES`.

    Of quantiles that tie, as those of whole numbers do, the first counts. Beyond the last, it goes on in proportion.
    """
    starts = quantile_distances[:, :-1]
    lengths = np.maximum(np.diff(quantile_distances), np.finfo(float).tiny)
    within = ((distance[:, None] - starts).clip(0, lengths) / lengths) @ np.diff(_DEVIATES)
    outermost = quantile_distances[:, -1]
    beyond = (distance - outermost).clip(0) / np.maximum(outermost, least_spread)
    return within + _DEVIATES[-1] * beyond


def _as_deviate(probability: np.ndarray) -> np.ndarray:
    """The standard normal deviate that is exceeded, on either side, with this probability."""
    return -ndtri(probability.clip(1e-300) / 2)
