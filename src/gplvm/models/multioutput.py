"""The estimator of the latent-variable multi-output Gaussian process.

It reads the user's long or wide table, and leaves the fit and the predictions to `gplvm.multitask`.
"""

from collections.abc import Mapping
from copy import deepcopy
from itertools import count, islice
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import RegressorMixin
from sklearn.metrics import r2_score
from sklearn.utils.validation import check_is_fitted

from gplvm.data import checks
from gplvm.data.classes import classes_in, encode_classes
from gplvm.data.inputs import InputCoding
from gplvm.data.measurements import (
    Measurements,
    as_names,
    frame_of,
    names_in,
    numbers_in,
    read_measurements,
    require_columns,
)
from gplvm.maps.frozen import read_only
from gplvm.models.base import MapEstimator
from gplvm.multitask.descriptors import DescriptorArrays, Descriptors, class_features, read_descriptors
from gplvm.multitask.fit import fit_tasks
from gplvm.multitask.fitted import TaskMap
from gplvm.multitask.input_importance import input_importance
from gplvm.multitask.kernel import INPUT_KERNELS, LATENT_KERNELS, TaskKernel
from gplvm.multitask.rows import TaskRows
from gplvm.runtime.progress import Monitor


class LVMOGP(RegressorMixin, MapEstimator):
    """Regression for related tasks, such as products or sensors, that learn from each other.

    Task p has y = f(x, h_p) + noise, with a Gaussian process f and a learnt latent position h_p (Dai, Álvarez
    and Lawrence, 2017). `task_correlation_` says which tasks respond alike.

    Parameters
    ----------
    n_components : int
        The dimensions of the embedding.
    task_column : str, int or None
        For a long table, the column of X that names each row's task. None means that y has a column for each task.
    kernel : {"auto", "rbf", "matern32", "matern52"}
        Over the inputs. "auto" learns how rough the outputs are.
    latent_kernel : {"auto", "rbf", "linear"}
        Over the latent positions. "linear" is the linear model of coregionalisation, and "auto" is the sum of both.
    standardize : "auto" or bool
        Whether each task has its own units. "auto" gives them to tasks whose values are on another scale.
    n_starts : int or None
        How many starts to race. None means 3, or 1 above 256 rows.
    max_iter : int
        The most evaluations of the objective in any one stage of the fit.
    random_state : int, RandomState or None
        The same integer gives the same fit.
    progress : bool
        Show a progress bar on a terminal or in a notebook, if the fit takes a while.
    descriptors : dict of DataFrame, optional
        For a category or the task column, which is "task" if y is wide: known numbers about each class or task,
        indexed by its name. As up to four further dimensions of its position, they predict one that has no rows yet.

    Attributes
    ----------
    tasks_ : ndarray of shape (n_tasks,)
        Their names: sorted for a long table, and in the order of the columns for a wide one. Adapted tasks follow.
    task_embedding_, task_embedding_std_ : ndarray of shape (n_tasks, n_components)
        Each task's latent position, with the most relevant dimension first.
    task_correlation_ : ndarray of shape (n_tasks, n_tasks)
        The correlation between the tasks' responses to the inputs, without noise.
    inputs_, lengthscales_ : ndarray of shape (n_inputs,)
        The inputs' names, and how far each must move to change the outputs, in its own units.
    input_importance_ : ndarray of shape (n_inputs,)
        Each input's share of the variation in the predictions, with its interactions. They sum to one.
    class_embedding_ : dict of DataFrame
        For each categorical input, its classes' latent positions. Those that are close inform each other most.
    noise_std_ : ndarray of shape (n_tasks,)
        In each task's units, apart from any `y_std`.
    history_ : ndarray of shape (n_evaluations, 2)
        Seconds since the fit began, and the best objective so far.
    n_iter_, converged_ : int, bool
        The evaluations spent on the winning start, and whether it stopped before `max_iter`.

    Examples
    --------
    >>> import numpy as np
    >>> x = np.linspace(0, 6, 25)
    >>> Y = np.column_stack([np.sin(x), -100 * np.sin(x)])
    >>> Y[10:20, 1] = np.nan
    >>> LVMOGP(random_state=0).fit(x, Y).predict([3 * np.pi / 2]).round()
    array([[ -1., 100.]])
    """

    map_: TaskMap

    def __init__(
        self,
        n_components: int = 2,
        *,
        task_column: str | int | None = None,
        kernel: str = "auto",
        latent_kernel: str = "auto",
        standardize: bool | str = "auto",
        n_starts: int | None = None,
        max_iter: int = 300,
        random_state: Any = None,
        progress: bool = True,
        descriptors: Mapping[Any, pd.DataFrame] | None = None,
    ) -> None:
        self.n_components = n_components
        self.task_column = task_column
        self.kernel = kernel
        self.latent_kernel = latent_kernel
        self.standardize = standardize
        self.n_starts = n_starts
        self.max_iter = max_iter
        self.random_state = random_state
        self.progress = progress
        self.descriptors = descriptors

    def fit(self, X: Any, y: Any, y_std: Any = None) -> Self:
        """Fit the model.

        Parameters
        ----------
        X : DataFrame or array-like of shape (n_rows, n_columns)
            The inputs, and for a long table the task column. Text and categorical columns hold classes. Rows may be
            replicates.
        y : array-like of shape (n_rows,), or for a wide table (n_rows, n_tasks)
            NaN means not measured.
        y_std : float or array-like, optional
            Known standard errors, which broadcast against `y`. Any further noise is learnt.

        Returns
        -------
        self
        """
        self._forget_fit()
        self._check_arguments()
        if y is None:
            raise ValueError("LVMOGP requires y to be passed, but the target y is None. Give the measurements.")
        frame = frame_of(X)
        task_label = "task" if self.task_column is None else self.task_column
        class_descriptors = read_descriptors(self.descriptors, list(dict.fromkeys([*frame.columns, task_label])))
        label_is_an_input = self.task_column is None and task_label in frame
        task_descriptors = None if label_is_an_input else class_descriptors.pop(task_label, None)
        inputs, tasks, measured = self._read_training_table(frame, y, y_std, class_descriptors)

        classes_by_input = {name: inputs.categories.get(name, np.zeros(0)) for name in inputs.names}
        descriptors = DescriptorArrays(
            of_classes=class_features(classes_by_input, class_descriptors),
            of_tasks=task_descriptors.require(task_label, tasks) if task_descriptors else np.zeros((len(tasks), 0)),
        )
        with Monitor(show=self.progress) as monitor:
            fit = fit_tasks(
                TaskRows.of(measured, inputs, tasks),
                TaskKernel(self.kernel, self.latent_kernel, class_counts=inputs.class_counts),
                descriptors,
                monitor,
                n_dims=int(self.n_components),
                standardize=self.standardize,
                n_starts=self.n_starts,
                max_iter=self.max_iter,
                random_state=self.random_state,
            )
        self.history_ = fit.history
        self.n_iter_ = fit.evaluations
        self.converged_ = fit.converged
        self.inputs_ = inputs.names
        self.n_features_in_ = frame.shape[1]
        fitted = TaskMap(
            posterior=fit.posterior,
            inputs=inputs,
            tasks=tasks,
            separate_units=fit.separate_units,
            standardize=self.standardize,
            flat_output=np.asarray(y).ndim == 1,
            task_descriptors=task_descriptors,
        )
        return self._store(read_only(fitted))

    def predict(self, X: Any, return_std: bool = False) -> Any:
        """The mean, and optionally a standard deviation that includes the noise.

        There is one value for each row of a long table, and one for each row and task of a wide one. Named columns are
        matched by name. A task that the model has not seen gets the spread of all tasks, and a warning.
        """
        check_is_fitted(self)
        frame = frame_of(X)
        fitted = self.map_
        inputs = fitted.inputs.read(frame)
        shape: tuple[int, ...] = (len(frame),)
        if self.task_column is None:
            n_tasks = len(self.tasks_)
            tasks = np.tile(np.arange(n_tasks), len(frame))
            inputs = inputs.repeat(n_tasks, axis=0)
            if not fitted.flat_output:
                shape = (len(frame), n_tasks)
        else:
            require_columns(frame, [self.task_column], "X")
            if frame.shape[1] == len(self.inputs_):
                raise ValueError(f"X has {frame.shape[1]} columns. It needs the task column as well as each input.")
            fitted, tasks = fitted.resolve_tasks(names_in(frame[self.task_column]))
        prediction = fitted.predict(inputs, tasks)
        mean = prediction.mean.reshape(shape)
        return (mean, prediction.measurement_std.reshape(shape)) if return_std else mean

    def adapt(self, X: Any, y: Any, task: Any = None, *, y_std: Any = None) -> Self:
        """A new model that also knows these rows. Predictions for the other tasks stay as they were.

        A new task's latent position is inferred from its rows, however few. A fitted task keeps its position.

        Parameters
        ----------
        X, y, y_std
            As for `fit`.
        task : optional
            The task of all the rows. By default it is the task column of a long table, and for a wide one the names
            of y's columns, or else the next numbers.
        """
        check_is_fitted(self)
        frame = frame_of(X)
        tasks = self._tasks_to_adapt(frame, y, task)
        measured = None
        if len(frame) or np.size(y):
            measured = read_measurements(self.map_.inputs.coded_columns(frame), tasks, y, y_std)
        model: Self = deepcopy(self)
        return model._store(self.map_.adapt(tasks.ravel(), measured))

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """R squared over the measured values, averaged over the columns of y."""
        truth = numbers_in(frame_of(y), allow_missing=True)
        predicted = self.predict(X).reshape(len(truth), -1)
        row_weights = np.reshape(1 if sample_weight is None else sample_weight, (-1, 1))
        weights = np.where(np.isnan(truth), 0, row_weights)
        scores = [
            r2_score(true_column, predicted_column, sample_weight=weight)
            for true_column, predicted_column, weight in zip(
                np.nan_to_num(truth).T, predicted.T, weights.T, strict=True
            )
            if weight.any()
        ]
        return float(np.mean(scores))

    @property
    def task_correlation_(self) -> np.ndarray:
        """Computed when asked for, since it grows with the square of the tasks."""
        check_is_fitted(self)
        return self.map_.task_correlation()

    @property
    def input_importance_(self) -> np.ndarray:
        """Computed when asked for, since it takes thousands of predictions."""
        check_is_fitted(self)
        return input_importance(self.map_)

    @property
    def class_embedding_(self) -> dict[Any, pd.DataFrame]:
        """Empty if every input is numeric."""
        check_is_fitted(self)
        return self.map_.class_embedding()

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = self.task_column is None
        return tags

    def _check_arguments(self) -> None:
        for name in ("n_components", "max_iter"):
            checks.whole_number(name, getattr(self, name))
        checks.whole_number("n_starts", self.n_starts, None)
        checks.one_of("kernel", self.kernel, INPUT_KERNELS)
        checks.one_of("latent_kernel", self.latent_kernel, LATENT_KERNELS)
        if self.standardize not in ("auto", True, False):
            raise ValueError(f"standardize must be 'auto', True or False, not {self.standardize!r}.")

    def _read_training_table(
        self, frame: pd.DataFrame, y: Any, y_std: Any, class_descriptors: Mapping[Any, Descriptors]
    ) -> tuple[InputCoding, np.ndarray, Measurements]:
        """The coding of the inputs, the names of the tasks, and the measurements."""
        if self.task_column is None:
            task_of_cell = as_names(frame_of(y).columns)
            columns = frame
        else:
            require_columns(frame, [self.task_column], "task_column must be a column of X, but X")
            task_of_cell = names_in(frame[self.task_column])[:, None]
            columns = frame.drop(columns=[self.task_column])
        classes = classes_in(columns, {name: described.names for name, described in class_descriptors.items()})
        measured = read_measurements(encode_classes(columns, classes), task_of_cell, y, y_std)
        if not columns.shape[1] or len(measured.values) < 2:
            raise ValueError(
                f"There are {columns.shape[1]} inputs and {len(measured.values)} measurements. Give 1 and 2, or more."
            )

        if self.task_column is None:
            tasks = task_of_cell
        else:
            _, sorted_names = pd.factorize(measured.tasks, sort=True)
            tasks = as_names(sorted_names)
        unmeasured = tasks[~pd.Index(tasks).isin(measured.tasks)]
        if len(unmeasured):
            raise ValueError(f"Column {unmeasured[0]!r} of y is empty. Drop it, and add it later with `adapt`.")
        inputs = InputCoding.from_values(as_names(columns.columns), self.task_column, measured.inputs, classes)
        return inputs, tasks, measured

    def _tasks_to_adapt(self, frame: pd.DataFrame, y: Any, task: Any) -> np.ndarray:
        """The names of the tasks that `adapt` is given, in a shape that broadcasts against `y`."""
        if np.ndim(task) and not isinstance(task, tuple):
            raise ValueError("`task` is one name. To adapt several tasks at once, name them in the task column.")
        if task is not None:
            return as_names([task])
        if self.task_column is not None:
            require_columns(frame, [self.task_column], "Unless `task` is given, X must name it, but it")
            return names_in(frame[self.task_column])[:, None]
        if isinstance(y, pd.DataFrame) or getattr(y, "name", None) is not None:
            return as_names(frame_of(y).columns)
        unused_numbers = (number for number in count(len(self.tasks_)) if number not in self.tasks_)
        return as_names(list(islice(unused_numbers, max(frame_of(y).shape[1], 1))))

    def _store(self, fitted: TaskMap) -> Self:
        """Keep the fitted value, and set the attributes that follow from it."""
        self.map_ = fitted
        self.tasks_ = fitted.tasks.copy()
        self.task_embedding_, self.task_embedding_std_ = fitted.embedding()
        self.lengthscales_ = fitted.lengthscales
        self.noise_std_ = fitted.noise_std()
        return self


def is_task_model(model: Any) -> bool:
    """Whether it is a multi-output model, so that once it is fitted its `map_` is a `TaskMap`."""
    return isinstance(model, LVMOGP)


def task_map_of(model: Any, caller: str) -> TaskMap:
    """The fitted value of a multi-output model. For anything else, an error that names the `caller`."""
    if not is_task_model(model):
        raise TypeError(
            f"{caller} needs a fitted LVMOGP, not a {type(model).__name__}. Of a ProcessModel, pass one of `models_`."
        )
    check_is_fitted(model)
    return model.map_
