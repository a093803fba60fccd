"""Fitting a multi-output Gaussian process to some rows of a campaign. Its tasks are the sheet's products."""

from collections.abc import Mapping, Sequence
from copy import copy
from typing import Any, NamedTuple

import numpy as np

from gplvm.data.inputs import InputCoding
from gplvm.data.measurements import ErrorChain, Measurements, as_names
from gplvm.multitask.descriptors import DescriptorArrays, class_features, read_descriptors
from gplvm.multitask.fit import fit_tasks
from gplvm.multitask.fitted import TaskMap
from gplvm.multitask.kernel import TaskKernel
from gplvm.multitask.predictor import TaskPredictor
from gplvm.multitask.rows import TaskRows
from gplvm.multitask.specific_share import estimate_specific_share
from gplvm.runtime.progress import Monitor
from gplvm.transfer.campaign.sheet import SheetRuns
from gplvm.transfer.design.factors import CategoricalFactor, Factor

MIN_RESULTS = 4  # the fewest to which a model is fitted
_MIN_ROWS_TO_FIT_TARGET = 3  # with fewer, the target task is adapted after the fit, which keeps its uncertainty
# Several other tasks show what a new one may be like, so among them the target is adapted until it has more rows.
_MANY_OTHER_TASKS = 3
_MIN_ROWS_TO_FIT_TARGET_AMONG_MANY = 40
_MIN_ROWS_FOR_SEPARATE_UNITS = 20  # if all tasks have so many, each is standardised alone, so a faint one counts too
_N_LATENT_DIMS = 2  # the default of `LVMOGP`
_MAX_ITER = 300  # likewise
_N_REMEMBERED_FITS = 32  # the other tasks' fit serves every batch and every fold, and costs far more than adapting it

_NOT_AUXILIARY = -1  # marks a row of the modelled response itself


class SurrogateRows(NamedTuple):
    """What one model is fitted to."""

    points: np.ndarray
    tasks: np.ndarray  # the sheet's
    values: np.ndarray
    std: np.ndarray  # of a value that is censored or in doubt, and otherwise zero
    auxiliary: np.ndarray  # the position of the other response that a row comes from, or `_NOT_AUXILIARY`

    @classmethod
    def of(cls, runs: SheetRuns, values: np.ndarray, auxiliary: int = _NOT_AUXILIARY) -> "SurrogateRows":
        """A row for each of these runs, with no stated error."""
        return cls(runs.points, runs.tasks, values, np.zeros(runs.n_runs), np.full(runs.n_runs, auxiliary))

    @property
    def model_tasks(self) -> np.ndarray:
        """The name of each row's task in the model. An auxiliary response of a product is a task of its own."""
        pairs = zip(self.tasks, self.auxiliary, strict=True)
        return as_names([task if k == _NOT_AUXILIARY else f"{task}\n{k}" for task, k in pairs])

    def take(self, index: np.ndarray) -> "SurrogateRows":
        """The rows with these positions, or under this mask."""
        return SurrogateRows(*(field[index] for field in self))

    def concatenate(self, other: "SurrogateRows") -> "SurrogateRows":
        """These rows, followed by the other's."""
        return SurrogateRows(*(np.concatenate(pair) for pair in zip(self, other, strict=True)))


class SurrogateFitter:
    """Fits the models of one campaign, and predicts with them. `target` is always the task to improve."""

    def __init__(self, factors: Sequence[Factor], task_column: Any, descriptors: Mapping | None, seed: int) -> None:
        self.factors = factors
        self._task_column = task_column
        self._seed = seed
        self._fits: dict[tuple, TaskMap] = {}
        classes = {
            factor.name: factor.classes if isinstance(factor, CategoricalFactor) else np.zeros(0) for factor in factors
        }
        describable = [name for name in classes if len(classes[name])]
        if task_column is not None:
            describable.append(task_column)
        described = read_descriptors(descriptors, describable)
        self._task_descriptors = described.get(task_column)
        self._class_features = class_features(classes, described)
        # `standardise` has done the work already, so this coding changes nothing.
        self._coding = InputCoding(
            names=as_names(list(classes)),
            task_column=task_column,
            mean=np.zeros(len(factors)),
            std=np.ones(len(factors)),
            classes=tuple(classes.values()),
        )

    def covering(self, points: np.ndarray) -> "SurrogateFitter":
        """A fitter whose factors span these runs too, since old runs may lie outside today's ranges."""
        wider = copy(self)  # which shares the remembered fits
        wider.factors = [factor.covering(values) for factor, values in zip(self.factors, points.T, strict=True)]
        return wider

    def standardise(self, points: np.ndarray) -> np.ndarray:
        """The models' inputs for these points.

        A few runs say little of a factor's spread, so it is standardised as if it were uniform over its range.
        """
        columns = []
        for factor, values in zip(self.factors, points.T, strict=True):
            if isinstance(factor, CategoricalFactor):
                columns.append(values)
            else:
                columns.append((factor.fraction_of_range(values) - 0.5) * 12**0.5)
        return np.column_stack(columns)

    def fit_success(self, runs: SheetRuns, target: str) -> TaskMap | None:
        """A regression on 1 for a run that worked and -1 for one that failed, or None unless there are both."""
        done = runs.take(~runs.pending)
        if done.failed.all() or not done.failed.any():
            return None
        return self.fit(SurrogateRows.of(done, np.where(done.failed, -1.0, 1.0)), target, standardize=False)

    def predict(self, model: TaskMap, points: np.ndarray, tasks: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The mean and the standard deviation of a measurement at each point, for the task named beside it."""
        mean, std = np.zeros((2, len(points)))
        for task in np.unique(tasks):
            of_task = tasks == task
            prediction = TaskPredictor(model, task).predict(self.standardise(points[of_task]))
            mean[of_task] = prediction.mean
            std[of_task] = prediction.measurement_std
        return mean, std

    def fit(self, rows: SurrogateRows, target: str, standardize: bool | str = "auto") -> TaskMap:
        """A model of the rows. A fit would be overconfident about a target with few, so that is adapted afterwards."""
        if self._task_descriptors:
            self._task_descriptors.require(self._task_column, [target, *rows.tasks])
        is_target = rows.model_tasks == target
        others = rows.take(~is_target)
        among_many = len(set(others.model_tasks)) >= _MANY_OTHER_TASKS
        min_rows = _MIN_ROWS_TO_FIT_TARGET_AMONG_MANY if among_many else _MIN_ROWS_TO_FIT_TARGET
        others_suffice = len(others.values) >= MIN_RESULTS and np.ptp(others.values) > 0
        if others_suffice and 0 < is_target.sum() < min_rows:
            return self._fit(others, standardize).adapt(as_names([target]), self._measurements(rows.take(is_target)))
        return self._fit(rows, standardize)

    def _fit(self, rows: SurrogateRows, standardize: bool | str) -> TaskMap:
        """The fit of these rows, which is remembered."""
        numbers = np.column_stack([self.standardise(rows.points), rows.values, rows.std])
        key = (numbers.tobytes(), tuple(rows.model_tasks), standardize)
        model = self._fits.pop(key, None) or self._fit_afresh(rows, standardize)
        self._fits[key] = model
        if len(self._fits) > _N_REMEMBERED_FITS:
            del self._fits[next(iter(self._fits))]  # the one that was used longest ago
        return model

    def _fit_afresh(self, rows: SurrogateRows, standardize: bool | str) -> TaskMap:
        tasks, first_rows, counts = np.unique(rows.model_tasks, return_index=True, return_counts=True)
        if standardize and len(tasks) > 1 and counts.min() >= _MIN_ROWS_FOR_SEPARATE_UNITS:
            standardize = True
        task_features = np.zeros((len(tasks), 0))
        if self._task_descriptors:
            task_features = np.array([self._task_descriptors.find(name) for name in rows.tasks[first_rows]])
        kernel = TaskKernel("auto", "auto", class_counts=self._coding.class_counts)
        with Monitor(show=False) as monitor:
            fit = fit_tasks(
                TaskRows.of(self._measurements(rows), self._coding, tasks),
                kernel,
                DescriptorArrays(self._class_features, task_features),
                monitor,
                n_dims=_N_LATENT_DIMS,
                standardize=standardize,
                n_starts=1,
                max_iter=_MAX_ITER,
                random_state=self._seed,
            )
        return TaskMap(
            posterior=fit.posterior,
            inputs=self._coding,
            tasks=tasks,
            separate_units=fit.separate_units,
            standardize=standardize,
            flat_output=False,
            task_descriptors=self._task_descriptors,
            specific_share=estimate_specific_share(fit.posterior),
        )

    def _measurements(self, rows: SurrogateRows) -> Measurements:
        return Measurements(
            inputs=self.standardise(rows.points),
            tasks=rows.model_tasks,
            values=rows.values,
            error_var=rows.std**2,
            chain=ErrorChain.independent(len(rows.values)).pack(),
        )
