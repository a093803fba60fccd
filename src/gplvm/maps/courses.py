"""For the page: the course of each group over the first numeric input, with its band."""

from typing import TYPE_CHECKING

import numpy as np
from scipy.special import ndtri

from gplvm.data.input_space import SECONDS_PER_DAY
from gplvm.data.units import Batch
from gplvm.maps.display import Courses
from gplvm.maps.skill import LEVEL

if TYPE_CHECKING:
    from gplvm.maps.conditional import ConditionalMap

_N_POINTS = 32  # at which a course is drawn
_MOST_COLUMNS = 12  # of a wide table: those whose courses vary most


def group_courses(fitted: "ConditionalMap", rows: Batch, inputs: np.ndarray, index: np.ndarray) -> Courses:
    """Predict further rows for each group that has a row at this index. `inputs` are the rows' own, as values.

    At each step, a group's other inputs are those of its row that is nearest along the course.
    """
    assert rows.groups is not None
    space = fitted.space
    numeric = np.flatnonzero(np.array(space.coding.class_counts) == 0)
    along = int(numeric[0]) if len(numeric) else None
    row_times = np.full(len(inputs), np.nan) if along is None else inputs[:, along]
    grid = np.full(1, np.nan) if along is None else space.grid(along, _N_POINTS)

    subjects = np.unique(rows.groups[index])
    templates = np.concatenate([_nearest_rows(rows.groups == subject, row_times, grid) for subject in subjects])
    further_inputs = inputs[templates]
    if along is not None:
        further_inputs[:, along] = np.tile(grid, len(subjects))
    further = rows.take(templates)
    further = further._replace(
        given=np.full(further.given.shape, np.nan),
        values=np.full(further.values.shape, np.nan),
        inputs=space.coordinates(further_inputs),
    )
    mean, std = fitted.predict_batch(Batch.join([further, rows.take(np.isin(rows.groups, subjects))]))

    shape = len(subjects), len(grid), -1
    mean = mean[: len(templates)].reshape(shape)
    half_width = ndtri(0.5 + LEVEL / 2) * std[: len(templates)].reshape(shape)
    movement = (mean / fitted.units.columns.scale).std((0, 1))
    columns = np.sort(np.argsort(-movement, kind="stable")[:_MOST_COLUMNS])
    dated = along is not None and bool(space.dated[along])
    unit = SECONDS_PER_DAY if dated else 1
    return Courses(
        subject_of_row=rows.groups,
        row_times=unit * row_times,
        time_name=None if along is None else space.labels[along],
        dated=dated,
        columns=columns,
        subjects=subjects,
        times=np.tile(unit * grid, (len(subjects), 1)),
        low=(mean - half_width)[..., columns],
        median=mean[..., columns],
        high=(mean + half_width)[..., columns],
    )


def _nearest_rows(is_in_group: np.ndarray, row_times: np.ndarray, grid: np.ndarray) -> np.ndarray:
    """Return the group's row that is nearest to each time of the grid. Without times, that is its first."""
    members = np.flatnonzero(is_in_group)
    distances = np.abs(grid[:, None] - row_times[members])
    return members[np.nan_to_num(distances).argmin(1)]
