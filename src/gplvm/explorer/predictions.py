"""The part of a scene that has, for some rows, each cell's prediction from the rest of its row."""

from typing import Any

import numpy as np

from gplvm.explorer.columns import page_values
from gplvm.explorer.training_rows import TrainingRows
from gplvm.maps.display import CellPredictions, Decoder, MeasuredValues
from gplvm.models.base import LatentModel

_MOST_CELLS = 60_000  # which take 2 MB of the page, and a few seconds


def predictions_scene(
    scene: dict[str, Any],
    model: LatentModel,
    training_rows: TrainingRows,
    decoder: Decoder,
    measured: MeasuredValues | None,
) -> dict[str, Any] | None:
    """Predict the cells of an assessed scene's rows. A band goes by its reach, which needs fewer digits.

    If the page has no room for all that was `measured`, the rows come with their own measurements.
    """
    rows = _rows_to_predict(scene, measured)
    predictions = training_rows.predict_cells(model, scene["rows"][rows]) if len(rows) else None
    if predictions is None:
        return None
    if measured is not None:  # so a row without predictions has nothing to add
        has_any = ~np.isnan(predictions.value).all(1)
        if not has_any.any():
            return None
        rows = rows[has_any]
        predictions = CellPredictions._make(part[has_any] for part in predictions)

    def in_page_units(values: np.ndarray) -> np.ndarray:
        return page_values(decoder, measured, values)

    value = in_page_units(predictions.value)
    single_precision = {
        "below": value - in_page_units(predictions.low),
        "above": in_page_units(predictions.high) - value,
        "residuals": predictions.residuals,
    }
    if not np.isnan(predictions.probability).all():
        single_precision["probability"] = predictions.probability
        single_precision["measuredProbability"] = predictions.measured_probability
    result = {"rows": rows, "value": value} | {name: part.astype(np.float32) for name, part in single_precision.items()}
    if measured is None:
        of_rows = training_rows.measured_values(model, scene["rows"][rows])
        assert of_rows is not None  # they are far fewer than a page has room for
        result["measured"] = in_page_units(of_rows.values)
    return result


def _rows_to_predict(scene: dict[str, Any], measured: MeasuredValues | None) -> np.ndarray:
    """Return all the page's rows if there is room, or else the most unusual and then those with missing values."""
    judged = scene["judged"]
    n_rows = len(scene["rows"])
    room = max(_MOST_CELLS // len(scene["columns"]["names"]), 1)
    if n_rows <= room:
        return np.arange(n_rows)
    flagged = np.flatnonzero(judged["foreign"])
    wanted = flagged[np.argsort(judged["score"][flagged])]
    if measured is not None:
        incomplete = np.flatnonzero(np.isnan(measured.values).any(1))
        wanted = np.concatenate([wanted, np.setdiff1d(incomplete, flagged)])
    return np.sort(wanted[:room])
