"""The cells of rows beside what the mappings expect of them, as `FittedViews.distances` measures a row.

A training row is placed by mappings that lack its fold, and without its worst cell. Wide views have many cells for each
latent dimension, so the others hardly move the point that predicts them.
"""

import numpy as np

from gplvm.maps.display import CellPredictions
from gplvm.maps.placing.placement import predict
from gplvm.residuals.columns.fields import TableCells
from gplvm.residuals.views.fitted import FittedViews


def held_out_cells(fitted: FittedViews, cells: TableCells) -> CellPredictions:
    """Predict the measured quantities of some rows. Classes and missing cells are left unknown."""
    is_worst = np.arange(len(fitted.fields)) == fitted.distances(cells).worst[:, None]
    training_rows = fitted.training_rows(cells)
    known = np.flatnonzero(training_rows >= 0)
    parts = [(known[in_fold], without_fold) for in_fold, without_fold in fitted.cross_fit(training_rows[known])]
    if len(known) < len(training_rows):
        parts.append((np.flatnonzero(training_rows < 0), fitted))

    result = CellPredictions.unknown(cells.values.shape)
    for rows, mappings in parts:
        points, _ = mappings.place(cells.take(rows).without(is_worst[rows]))
        for whole, part in zip(result, _decoded_at(mappings, points, cells.take(rows)), strict=True):
            whole[rows] = np.where(np.isnan(cells.values[rows]), np.nan, part)
    return result


def _decoded_at(fitted: FittedViews, points: np.ndarray, cells: TableCells) -> CellPredictions:
    """Each quantity's median and band at these points, and the residuals of the cells on their coded scale."""
    result = CellPredictions.unknown(cells.values.shape)
    for view, posterior in zip(fitted.views, fitted.posteriors, strict=True):
        mapped_mean, mapped_var = predict(posterior, points)
        mean = view.columns.mean_to_user(mapped_mean)
        std = view.columns.std_to_user(mapped_var + posterior.f.noise)
        residuals = (view.coded(cells) - mean) / np.where(std > 0, std, np.nan)
        for j, d, quantity in view.coding.quantities():
            field = view.places[j]
            result.value[:, field] = quantity.valid(quantity.decode(mean[:, d]))
            result.low[:, field] = quantity.decode(mean[:, d] - std[:, d])
            result.high[:, field] = quantity.decode(mean[:, d] + std[:, d])
            result.residuals[:, field] = residuals[:, d]
    return result
