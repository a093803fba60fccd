"""The two ways to tell `suggest` what may be run: a table of candidates, or a box of bounds."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from gplvm.data.inputs import InputCoding, has_text_names
from gplvm.data.measurements import frame_of, names_in
from gplvm.multitask.fitted import TaskMap
from gplvm.transfer.design.factors import CategoricalFactor, Factor, NumericFactor
from gplvm.transfer.ranges import read_bounds, warn_of_extrapolation


class CandidateSet:
    """Rows that can each be chosen once for each task. If any names one of `tasks`, each is only for its task."""

    def __init__(self, fitted: TaskMap, candidates: Any, tasks: np.ndarray) -> None:
        frame = frame_of(candidates)
        self._inputs = fitted.inputs.read(frame, "candidates")
        if not len(frame):
            raise ValueError("There are no candidates. Give at least one row, or give bounds.")
        self._frame = frame if has_text_names(frame.columns) else self._with_input_names(fitted.inputs, frame)
        self._is_for_task = np.ones((len(tasks), len(frame)), bool)
        column = task_column_in(fitted.inputs, frame)
        if column is not None:
            is_of_task = tasks[:, None] == names_in(frame[column])
            if is_of_task.any():
                self._is_for_task = is_of_task
        self.points = self._inputs[self._is_for_task.any(0)]
        # Candidates are near twins by the ranges of all that has been run, and not only by their own.
        known = np.vstack([self.points, fitted.measured_inputs()])
        self.factors = _factors_between(fitted.inputs, known.min(0), known.max(0))

    def is_allowed(self, points: np.ndarray) -> np.ndarray:
        """A (tasks, points) mask of the runs that are candidates."""
        return np.column_stack([self._matching_rows(point).any(1) for point in points])

    def row(self, point: np.ndarray, task: int) -> pd.DataFrame:
        """The first candidate for this run, with its index and its other columns."""
        return self._frame.iloc[[self._matching_rows(point)[task].argmax()]]

    def _matching_rows(self, point: np.ndarray) -> np.ndarray:
        return self._is_for_task & (self._inputs == point).all(1)

    def _with_input_names(self, coding: InputCoding, frame: pd.DataFrame) -> pd.DataFrame:
        """Candidates that came as an array, under the model's names for its inputs. Classes are as they were given."""
        named = pd.DataFrame(self._inputs, frame.index, coding.names)
        given = coding.select_columns(frame, "candidates")
        for name in coding.categories:
            named[name] = given.iloc[:, named.columns.get_loc(name)]
        return named


class SearchBox:
    """Bounds on every input, within which any of `tasks` may be run."""

    points = None  # it has no list of candidates

    def __init__(self, fitted: TaskMap, bounds: Mapping, tasks: np.ndarray) -> None:
        self._names = list(fitted.inputs.names)
        self._n_tasks = len(tasks)
        _check_bounds(fitted.inputs, bounds)
        low, high = read_bounds(bounds, self._names)
        warn_of_extrapolation(fitted, low, high, "The bounds of {!r} reach")
        self.factors = _factors_between(fitted.inputs, low, high)

    def is_allowed(self, points: np.ndarray) -> np.ndarray:
        """A (tasks, points) mask, which allows every run."""
        return np.ones((self._n_tasks, len(points)), bool)

    def row(self, point: np.ndarray, _task: int) -> pd.DataFrame:
        """The run as the user sees it."""
        return pd.DataFrame([point], columns=self._names)


def _factors_between(coding: InputCoding, low: np.ndarray, high: np.ndarray) -> list[Factor]:
    """A model's inputs as factors. A numeric one has this range."""
    return [
        CategoricalFactor(name, coding.categories[name])
        if name in coding.categories
        else NumericFactor(name, low[k], high[k], log=False, levels=None)
        for k, name in enumerate(coding.names)
    ]


def task_label(coding: InputCoding) -> Any:
    """The name of the column of tasks, which for a wide model is "task"."""
    return "task" if coding.task_column is None else coding.task_column


def task_column_in(coding: InputCoding, frame: pd.DataFrame) -> Any:
    """The column that names each row's task, or None if the table has none."""
    label = task_label(coding)
    has_it = label in frame and frame.shape[1] > len(coding.names) and label not in coding.names
    return label if has_it else None


def _check_bounds(coding: InputCoding, bounds: Any) -> None:
    """Raise an error unless every input is numeric, and `bounds` names exactly those."""
    names = list(coding.names)
    categorical = list(coding.categories)
    if categorical:
        raise ValueError(f"{categorical[0]!r} is a category, which has no bounds. Give candidates, or use `Campaign`.")
    if not isinstance(bounds, Mapping):
        raise ValueError(f"bounds must map each input to (low, high). The inputs are {names}.")
    unknown = [name for name in bounds if name not in names]
    if unknown:
        raise ValueError(f"bounds names {unknown}, but the model's inputs are {names}.")
    absent = [name for name in names if name not in bounds]
    if absent:
        raise ValueError(f"There are no bounds for {absent}. Give (low, high), or to fix an input, its value twice.")
