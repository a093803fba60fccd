"""Search spaces, each of which maximises an acquisition function: a table of candidates, or a box of bounds."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.stats import qmc

from gplvm.data.inputs import InputCoding, has_text_names
from gplvm.data.measurements import frame_of, names_in
from gplvm.multitask.fitted import TaskMap
from gplvm.transfer.ranges import read_bounds, warn_of_extrapolation

Acquisition = Callable[[np.ndarray], np.ndarray]  # from (n, K) inputs to (T, n) values, for each task that may be run

_N_SOBOL_POINTS = 1024  # over the whole box; Sobol points are balanced at a power of two
_N_LEADERS = 4  # the best points so far, about which each round searches
_N_PERTURBATIONS = 48  # of each of those
_STEP_SIZES = (0.1, 0.03, 0.01, 0.003)  # the standard deviation in each round, as a share of the box
_MIN_SEPARATION = 0.01  # between two runs of a batch, as a share of the box


class ChosenExperiment(NamedTuple):
    """The maximum of an acquisition function."""

    task_index: int  # among the tasks that may be run
    inputs: np.ndarray  # (K,)
    row: pd.DataFrame  # one row that shows it to the user


class CandidateSet:
    """Rows that can each be chosen once for each task. If any names one of `tasks`, each is only for its task."""

    def __init__(self, fitted: TaskMap, candidates: Any, tasks: np.ndarray) -> None:
        frame = frame_of(candidates)
        self.inputs = fitted.inputs.read(frame, "candidates")
        if not len(frame):
            raise ValueError("There are no candidates. Give at least one row, or give bounds.")
        self._frame = frame if has_text_names(frame.columns) else self._with_input_names(fitted.inputs, frame)
        self._is_open = np.ones((len(tasks), len(frame)), bool)
        column = task_column_in(fitted.inputs, frame)
        if column is not None:
            is_of_task = tasks[:, None] == names_in(frame[column])
            if is_of_task.any():
                self._is_open = is_of_task

    def exclude(self, inputs: np.ndarray, task_index: int) -> None:
        """Never choose this run again."""
        self._is_open[task_index] &= ~np.isclose(self.inputs, inputs, rtol=1e-12, atol=0).all(1)

    def maximise(self, acquisition: Acquisition) -> ChosenExperiment:
        """The best of the candidates that are left."""
        if not self._is_open.any():
            raise ValueError("Every candidate is already chosen or pending. Give more candidates, or a smaller n.")
        values = np.where(self._is_open, acquisition(self.inputs), -np.inf)
        task_index, row = np.unravel_index(values.argmax(), values.shape)
        return ChosenExperiment(int(task_index), self.inputs[row], self._frame.iloc[[row]])

    def _with_input_names(self, coding: InputCoding, frame: pd.DataFrame) -> pd.DataFrame:
        """Candidates that came as an array, under the model's names for its inputs. Classes are as they were given."""
        named = pd.DataFrame(self.inputs, frame.index, coding.names)
        given = coding.select_columns(frame, "candidates")
        for name in coding.categories:
            named[name] = given.iloc[:, named.columns.get_loc(name)]
        return named


class SearchBox:
    """Bounds on every input. It is searched at Sobol points, and then by ever smaller random steps from the best."""

    def __init__(self, fitted: TaskMap, bounds: Mapping, rng: np.random.Generator) -> None:
        self._names = list(fitted.inputs.names)
        self._rng = rng
        _check_bounds(fitted.inputs, bounds)
        self._low, self._high = read_bounds(bounds, self._names)
        self._width = self._high - self._low
        warn_of_extrapolation(fitted, self._low, self._high, "The bounds of {!r} reach")
        self._excluded: list[tuple[np.ndarray, int]] = []
        self.inputs = self._low + self._width * qmc.Sobol(len(self._names), seed=rng).random(_N_SOBOL_POINTS)

    def exclude(self, inputs: np.ndarray, task_index: int) -> None:
        """Never choose a run of this task so near to these inputs again."""
        self._excluded.append((inputs, task_index))

    def maximise(self, acquisition: Acquisition) -> ChosenExperiment:
        """The best point that the search finds."""
        points = self.inputs
        values = self._evaluate(acquisition, points)
        for step_size in _STEP_SIZES:
            leaders = points[np.argsort(-values.max(0))[:_N_LEADERS]].repeat(_N_PERTURBATIONS, axis=0)
            steps = step_size * self._width * self._rng.normal(size=leaders.shape)
            perturbed = (leaders + steps).clip(self._low, self._high)
            points = np.vstack([points, perturbed])
            values = np.hstack([values, self._evaluate(acquisition, perturbed)])
        task_index, row = np.unravel_index(values.argmax(), values.shape)
        return ChosenExperiment(int(task_index), points[row], pd.DataFrame(points[[row]], columns=self._names))

    def _evaluate(self, acquisition: Acquisition, points: np.ndarray) -> np.ndarray:
        """The acquisition function, which is minus infinity beside an excluded run."""
        values = acquisition(points)
        for inputs, task_index in self._excluded:
            too_near = (np.abs(points - inputs) <= _MIN_SEPARATION * self._width).all(1)
            values[task_index, too_near] = -np.inf
        return values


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
