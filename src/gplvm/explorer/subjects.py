"""The parts of a scene that are about observed inputs, and about subjects with several rows."""

from typing import Any

import numpy as np

from gplvm.explorer.columns import page_values
from gplvm.maps.display import Courses, Decoder, DecoderInputs, MeasuredValues

# Predicting a course takes time in proportion to its cells. These keep that to a few seconds, and to 4 MB of the page.
_SUBJECT_COLUMNS = 8000  # subjects times columns
_LEAST_SUBJECTS = 50
_MOST_SUBJECTS = 1000


def inputs_scene(inputs: DecoderInputs, measured: MeasuredValues | None) -> dict[str, Any]:
    """Describe a control for each input, the inputs' factor of the kernel, and any values that the rows have."""
    controls = [
        {
            "name": control.name,
            "classes": list(control.classes) or None,
            "range": [control.low, control.high],
            "typical": control.typical,
            "logScale": control.log_scale,
            "isLogAxis": control.is_log_axis,
            "mean": control.mean,
            "std": control.std,
            "relevance": control.relevance,
            "dated": control.dated,
            "origin": control.origin,
            "unit": control.unit,
        }
        for control in inputs.controls
    ]
    row_values = None if measured is None else measured.inputs
    return {"controls": controls, "lengthscales": inputs.lengthscales, "centres": inputs.centres, "rows": row_values}


def rows_for_courses(points: np.ndarray, scores: np.ndarray, n_columns: int) -> np.ndarray:
    """Return a row of each subject whose course a page has room for, the most unusual first.

    The rows of a subject are known by their equal latent `points`.
    """
    order = np.argsort(scores, kind="stable")
    _, firsts = np.unique(points[order], axis=0, return_index=True)
    room = np.clip(_SUBJECT_COLUMNS // n_columns, _LEAST_SUBJECTS, _MOST_SUBJECTS)
    return np.sort(order[np.sort(firsts)[:room]])


def courses_scene(
    courses: Courses, rows: np.ndarray, group_column: Any, decoder: Decoder, measured: MeasuredValues
) -> dict[str, Any]:
    """Describe each subject's course in the page's units, and say whose each of the page's `rows` is."""

    def converted(band: np.ndarray) -> np.ndarray:
        if not decoder.codes:
            return band.astype(np.float32)
        every_column = np.full((band[..., 0].size, len(decoder.codes)), np.nan)
        every_column[:, courses.columns] = band.reshape(len(every_column), -1)
        return page_values(decoder, measured, every_column)[:, courses.columns].astype(np.float32)

    return {
        "group": None if group_column is None else str(group_column),
        "subjectOfRow": courses.subject_of_row[rows],
        "rowTimes": courses.row_times[rows].astype(float),
        "timeName": courses.time_name,
        "dated": courses.dated,
        "columns": courses.columns,
        "subjects": courses.subjects,
        "times": courses.times.astype(float),
        "low": converted(courses.low),
        "median": converted(courses.median),
        "high": converted(courses.high),
    }
