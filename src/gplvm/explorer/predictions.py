"""The part of a scene that has, for some rows, each cell's prediction from the rest of its row."""

from typing import Any

import numpy as np

from gplvm.explorer.columns import page_values
from gplvm.maps.display import CellPredictions, Decoder, MeasuredValues

_MOST_CELLS = 60_000  # which take 2 MB of the page, and a few seconds


def rows_to_predict(measured: MeasuredValues, unusual: np.ndarray) -> np.ndarray:
    """Return all the page's rows if there is room, or else the `unusual` ones and then those with missing values."""
    n_rows, n_columns = measured.values.shape
    room = max(_MOST_CELLS // n_columns, 1)
    if n_rows <= room:
        return np.arange(n_rows)
    incomplete = np.flatnonzero(np.isnan(measured.values).any(1))
    wanted = np.concatenate([unusual, np.setdiff1d(incomplete, unusual)])
    return np.sort(wanted[:room])


def predictions_scene(
    predictions: CellPredictions, rows: np.ndarray, decoder: Decoder, measured: MeasuredValues
) -> dict[str, Any]:
    """Describe the predictions for these of the page's rows. A band goes by its reach, which needs fewer digits."""
    value = page_values(decoder, measured, predictions.value)
    single_precision = {
        "below": value - page_values(decoder, measured, predictions.low),
        "above": page_values(decoder, measured, predictions.high) - value,
        "residuals": predictions.residuals,
    }
    if not np.isnan(predictions.probability).all():
        single_precision["probability"] = predictions.probability
        single_precision["measuredProbability"] = predictions.measured_probability
    return {"rows": rows, "value": value} | {name: part.astype(np.float32) for name, part in single_precision.items()}
