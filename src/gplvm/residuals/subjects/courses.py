"""The course of each quantity over time, with its band, for the page."""

import numpy as np

from gplvm.maps.skill import LEVEL
from gplvm.residuals.columns.fields import TableCells
from gplvm.residuals.subjects.table import SubjectTable
from gplvm.residuals.subjects.visits import TimeAxis, Visits

_N_TIMES = 24  # at which a course is drawn
_FORECAST_SHARE = 0.25  # of the span of a long record, by which a course runs past the last visit
_LEVELS = 0.5 + np.array([-LEVEL, 0, LEVEL]) / 2


def predict_courses(
    predictor: SubjectTable, cells: TableCells, subjects: np.ndarray, fields: list[int]
) -> tuple[np.ndarray, np.ndarray]:
    """(S, T) times for some subjects, and at each the (S, T, fields, 3) quantiles of a further visit."""
    assert predictor.model is not None
    visits = predictor.visits
    times = _times_to_draw(predictor.model.process.axis, visits, subjects)
    measured = np.flatnonzero(np.isin(visits.subjects, subjects))
    shape = times.size, cells.values.shape[1]
    extended = TableCells(
        values=np.vstack([np.full(shape, np.nan), cells.values[measured]]),
        sides=np.vstack([np.zeros(shape, np.int8), cells.sides[measured]]),
    )
    extended_visits = Visits.of(
        np.concatenate([subjects.repeat(times.shape[1]), visits.subjects[measured]]),
        np.concatenate([times.ravel(), visits.times[measured]]),
    )

    coding = predictor.table.coding
    quantiles = np.empty((len(extended.values), len(fields), len(_LEVELS)))
    for block in predictor._replace(visits=extended_visits).predict(extended):
        for position, j in enumerate(fields):
            quantiles[block.rows, position] = block.quantiles(coding, j, _LEVELS)
    return times, quantiles[: times.size].reshape(*times.shape, len(fields), len(_LEVELS))


def _times_to_draw(axis: TimeAxis | None, visits: Visits, subjects: np.ndarray) -> np.ndarray:
    if axis is None:
        return np.full((len(subjects), 1), np.nan)
    first = np.full(visits.subjects.max() + 1, np.nan)
    last = first.copy()
    np.fmin.at(first, visits.subjects, visits.times)
    np.fmax.at(last, visits.subjects, visits.times)
    start = np.nan_to_num(first[subjects], nan=axis.first)
    stop = np.nan_to_num(last[subjects], nan=axis.first) + _FORECAST_SHARE * axis.span
    return np.linspace(start, stop, _N_TIMES, axis=1)
