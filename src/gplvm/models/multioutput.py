"""The latent-variable multi-output Gaussian process."""

import warnings
from copy import deepcopy
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.metrics import r2_score
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted

from gplvm.core.tasks import INPUT_KERNELS, LATENT_KERNELS, TaskKernel, TaskParameters
from gplvm.fitting.monitor import Monitor
from gplvm.fitting.tasks.fit import TaskProblem
from gplvm.fitting.tasks.knowledge import SUPPORT, Knowledge
from gplvm.fitting.tasks.learning import learn
from gplvm.fitting.tasks.newcomers import with_task
from gplvm.fitting.tasks.processes import Points, TaskPrior
from gplvm.fitting.tasks.rows import Rows
from gplvm.models import inputs
from gplvm.models.measurements import Measurements, as_names, frame_of, measurements, names_in, numbers_in, require
from gplvm.models.task_units import size_of, units_of

_GRID = 2.0**-30


class LVMOGP(RegressorMixin, BaseEstimator):
    """Regression for related tasks, such as products or sensors, that learn from each other.

    Task p has y = f(x, h_p) + noise, with a Gaussian process f and a learnt embedding h_p (Dai, Álvarez and
    Lawrence, 2017). Tasks that respond alike lie close together.

    Parameters
    ----------
    n_components : int
        The dimensions of the embedding.
    task_column : str, int or None
        For a long table, the column of X that names each row's task. None means that y has a column for each task.
    kernel : {"auto", "rbf", "matern32", "matern52"}
        Over the inputs. "auto" learns how rough the outputs are.
    latent_kernel : {"auto", "rbf", "linear"}
        Over the embeddings. "linear" is the linear model of coregionalisation, and "auto" is the sum of both.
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

    Attributes
    ----------
    tasks_ : ndarray of shape (n_tasks,)
        Their names: sorted for a long table, and in the order of the columns for a wide one. Adapted tasks follow.
    task_embedding_, task_embedding_std_ : ndarray of shape (n_tasks, n_components)
        Each task's place, with the most relevant dimension first.
    task_correlation_ : ndarray of shape (n_tasks, n_tasks)
        The correlation between the tasks' responses to the inputs, without noise.
    inputs_, lengthscales_ : ndarray of shape (n_inputs,)
        The inputs' names, and how far each must move to change the outputs, in its own units.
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

    _records = Knowledge, Rows, TaskKernel, TaskParameters, TaskPrior
    _internals = "_known", "_own_units", "_input_mean", "_input_std", "_flat"
    _known: Knowledge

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

    def fit(self, X: Any, y: Any, y_std: Any = None) -> Self:
        """Fit the model.

        Parameters
        ----------
        X : DataFrame or array-like of shape (n_rows, n_columns)
            Numeric inputs, and for a long table the task column. Rows may be replicates.
        y : array-like of shape (n_rows,), or for a wide table (n_rows, n_tasks)
            NaN means not measured.
        y_std : float or array-like, optional
            Known standard errors, which broadcast against `y`. Any further noise is learnt.

        Returns
        -------
        self
        """
        return self._fit(self._training_rows(X, y, y_std), learns_errors=False)

    def predict(self, X: Any, return_std: bool = False) -> Any:
        """The mean, and optionally a standard deviation that includes the noise.

        There is one value for each row of a long table, and one for each row and task of a wide one. Named columns are
        matched by name. A task that the model has not seen gets the spread of all tasks, and a warning.
        """
        check_is_fitted(self)
        frame = frame_of(X)
        points = self._points(frame)
        if self.task_column is None:
            model, tasks = self, np.tile(np.arange(len(self.tasks_)), len(points))
            points, shape = points.repeat(len(self.tasks_), axis=0), (len(frame), len(self.tasks_))[: 2 - self._flat]
        else:
            require(frame, [self.task_column], "X")
            if frame.shape[1] == len(self.inputs_):
                raise ValueError(f"X has {frame.shape[1]} columns. It needs the task column as well as each input.")
            (model, tasks), shape = self._numbered(names_in(frame[self.task_column])), (len(frame),)
        mean, var, noise = (part.reshape(shape) for part in model._known.predict(Points(points, tasks)))
        return (mean, np.sqrt(var + noise)) if return_std else mean

    def adapt(self, X: Any, y: Any, task: Any = None, *, y_std: Any = None) -> Self:
        """A new model that also knows these rows. Predictions for the other tasks stay as they were.

        A new task is placed among the fitted ones, from as few rows as there are. A fitted task keeps its place.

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
        if np.ndim(task) and not isinstance(task, tuple):
            raise ValueError("`task` is one name. To adapt several tasks at once, name them in the task column.")
        if task is not None:
            tasks = as_names([task])
        elif self.task_column is not None:
            require(frame, [self.task_column], "Unless `task` is given, X must name it, but it")
            tasks = names_in(frame[self.task_column])[:, None]
        elif isinstance(y, pd.DataFrame) or getattr(y, "name", None) is not None:
            tasks = as_names(frame_of(y).columns)
        else:
            free = [
                n for n in range(len(self.tasks_), 2 * len(self.tasks_) + frame_of(y).shape[1]) if n not in self.tasks_
            ]
            tasks = as_names(free[: max(frame_of(y).shape[1], 1)])
        if not len(frame) and not np.size(y):
            return self._with(tasks.ravel(), None)
        return self._with(tasks.ravel(), measurements(self._input_columns(frame), tasks, y, y_std))

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """R squared over the measured values, averaged over the columns of y."""
        truth = numbers_in(frame_of(y), gaps=True)
        weights = ~np.isnan(truth) * np.reshape(1 if sample_weight is None else sample_weight, (-1, 1))
        columns = zip(np.nan_to_num(truth).T, self.predict(X).reshape(len(truth), -1).T, weights.T, strict=True)
        return float(
            np.mean([r2_score(own, mean, sample_weight=weight) for own, mean, weight in columns if weight.any()])
        )

    @property
    def task_correlation_(self) -> np.ndarray:
        """Computed when asked for, since it grows with the square of the tasks."""
        check_is_fitted(self)
        among = self._known.over_tasks(np.arange(len(self.tasks_)))
        return among / np.sqrt(np.outer(np.diag(among), np.diag(among)))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = self.task_column is None
        return tags

    def _fit(self, rows: Rows, *, learns_errors: bool) -> Self:
        with Monitor(show=self.progress) as monitor:
            centre, unit, self._own_units = units_of(rows, self.standardize)
            values, errors = (rows.values - centre[rows.task]) / unit[rows.task], rows.errors / unit[rows.task] ** 2
            # The optimiser amplifies rounding errors. On a grid, a change of units gives it the same numbers.
            points, values = (np.round(part / _GRID) * _GRID for part in (rows.inputs, values))
            rows, kernel = (
                Rows(points, rows.task, values, errors, rows.chain),
                TaskKernel(self.kernel, self.latent_kernel),
            )
            problem = TaskProblem(kernel, rows, int(self.n_components), self._own_units, learns_errors)
            rng = np.random.default_rng(check_random_state(self.random_state).randint(2**31 - 1))
            run, known = learn(problem, self.n_starts, self.max_iter, rng, monitor)
        self.history_ = monitor.history() - [0, np.log(unit[rows.task]).sum()]
        self.n_iter_, self.converged_ = run.evaluations, run.converged
        return self._store(known._replace(centre=centre + unit * known.centre, unit=unit * known.unit))

    def _training_rows(self, X: Any, y: Any, y_std: Any) -> Rows:
        for name in ("n_components", "max_iter"):
            inputs.whole_number(name, getattr(self, name))
        inputs.whole_number("n_starts", self.n_starts, None)
        inputs.one_of("kernel", self.kernel, INPUT_KERNELS)
        inputs.one_of("latent_kernel", self.latent_kernel, LATENT_KERNELS)
        if self.standardize not in ("auto", True, False):
            raise ValueError(f"standardize must be 'auto', True or False, not {self.standardize!r}.")
        frame, self._flat = frame_of(X), np.ndim(y) == 1
        if self.task_column is None:
            tasks = as_names(frame_of(y).columns)
        else:
            require(frame, [self.task_column], "task_column must be a column of X, but X")
            tasks = names_in(frame[self.task_column])[:, None]
        columns = frame.drop(columns=[] if self.task_column is None else [self.task_column])
        found = measurements(columns, tasks, y, y_std)
        if not columns.shape[1] or len(found.values) < 2:
            raise ValueError(
                f"There are {columns.shape[1]} inputs and {len(found.values)} measurements. Give 1 and 2, or more."
            )
        self.inputs_, self.n_features_in_ = as_names(columns.columns), frame.shape[1]
        self.tasks_ = tasks if self.task_column is None else as_names(pd.factorize(found.tasks, sort=True)[1])
        for name in self.tasks_[~pd.Index(self.tasks_).isin(found.tasks)]:
            raise ValueError(f"Column {name!r} of y is empty. Drop it, and add it later with `adapt`.")
        self._input_mean, std = found.inputs.mean(0), found.inputs.std(0)
        self._input_std = np.where(std > 1e-12 * np.abs(self._input_mean), std, np.maximum(np.abs(self._input_mean), 1))
        return self._rows(found)

    def _rows(self, found: Measurements) -> Rows:
        points, tasks = (
            self._scaled(found.inputs),
            pd.Index(self.tasks_).get_indexer(found.tasks),
        )
        return Rows(points, tasks, found.values, found.errors, np.zeros((len(tasks), 3)))

    def _store(self, known: Knowledge) -> Self:
        self._known, (mean, var) = known, known.embedding()
        self.task_embedding_, self.task_embedding_std_ = mean, np.sqrt(var)
        self.lengthscales_ = known.prior.p.lengthscales * self._input_std
        self.noise_std_ = np.sqrt(np.bincount(known.owner, known.weight * known.noise(np.arange(len(known.owner)))))
        return self

    def _input_columns(self, frame: pd.DataFrame, what: str = "X") -> pd.DataFrame:
        """By name, or by position if either table has no names."""
        rest = frame if self.task_column in self.inputs_ else frame.drop(columns=[self.task_column], errors="ignore")
        named = [any(isinstance(name, str) for name in names) for names in (frame.columns, self.inputs_)]
        if all(named):
            require(frame, list(self.inputs_), what)
            return frame[list(self.inputs_)]
        rest = frame if frame.shape[1] == len(self.inputs_) else rest
        if rest.shape[1] != len(self.inputs_) and len(frame):
            raise ValueError(
                f"{what} has {rest.shape[1]} inputs, and the model has {len(self.inputs_)}: {list(self.inputs_)}."
            )
        return rest

    def _points(self, frame: pd.DataFrame, what: str = "X") -> np.ndarray:
        values = numbers_in(self._input_columns(frame, what), gaps=False).reshape(len(frame), len(self.inputs_))
        return self._scaled(values)

    def _scaled(self, values: np.ndarray) -> np.ndarray:
        return (values - self._input_mean) / self._input_std

    def _numbered(self, names: np.ndarray, *, apart: bool = False) -> tuple[Self, np.ndarray]:
        """The tasks' numbers, in a model that has a prior for any that are unseen: one for all, unless `apart`."""
        numbers = pd.Index(self.tasks_).get_indexer(names)
        if not len(unseen := pd.unique(names[numbers < 0])):
            return self, numbers
        listed, known = (", ".join(map(repr, own[:8])) + ", ..." * (len(own) > 8) for own in (unseen, self.tasks_))
        warnings.warn(
            f"The model has not seen the task {listed}, and predicts the spread of all tasks for it. "
            f"Use `adapt` to teach it. It knows {known}.",
            stacklevel=3,
        )
        model = self._with(unseen if apart else unseen[:1], None)
        numbers = pd.Index(model.tasks_).get_indexer(names)
        return model, np.where(numbers < 0, len(self.tasks_), numbers)

    def _with(self, names: np.ndarray, found: Measurements | None, chain: np.ndarray | None = None) -> Self:
        model, known = deepcopy(self), self._known
        model.tasks_ = as_names(list(dict.fromkeys([*self.tasks_, *names])))
        model._flat &= len(model.tasks_) == 1
        if found is not None:
            rows = model._rows(found)
            if chain is not None:
                rows = rows._replace(chain=chain + np.array([known.later.chain[:, 0].max(initial=0) + 2, 0, 0]))
            known = known._replace(later=known.later.plus(rows))
        for task in np.unique(pd.Index(model.tasks_).get_indexer(names)):
            own = known.later.take(known.later.task == task)
            if len(own.task) > SUPPORT:
                raise ValueError(
                    f"`adapt` takes {SUPPORT} rows for a task, not {len(own.task)}. Fit a new model to them."
                )
            if task >= known.n_fitted:
                known = with_task(known, task, size_of(known, self._own_units, own, self.standardize))
        return model._store(known)
