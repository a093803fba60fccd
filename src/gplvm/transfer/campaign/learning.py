"""From a sheet's runs to a model of each response, and of failure."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.stats import truncnorm

from gplvm.data.measurements import numbers_in
from gplvm.models.multioutput import LVMOGP
from gplvm.multitask.belief import TaskBelief
from gplvm.transfer.campaign.factors import Category, Factor
from gplvm.transfer.campaign.goals import Goal
from gplvm.transfer.campaign.sheet import Runs, task_name

FEWEST = 4  # results from which a model is made
_PLACED, _PEERS, _SETTLED = 3, 3, 24  # a task is adapted below 3 rows, or with 3 other tasks, below 24
_ALLIED = 0.7  # the correlation at which one response speaks for another's gaps
_MOST_TRAITS = 3
_TASK = "task"


class Rows(NamedTuple):
    """What one model is fitted to."""

    points: np.ndarray
    tasks: np.ndarray
    values: np.ndarray
    std: np.ndarray
    stand_in: np.ndarray  # the number of the other response that a row comes from, or -1

    def take(self, index: np.ndarray) -> "Rows":
        return Rows(*(part[index] for part in self))


class Learner:
    """The descriptors of classes and tasks are further inputs, as their leading principal components."""

    def __init__(self, factors: Sequence[Factor], task_column: Any, descriptors: Mapping, seed: int) -> None:
        self._factors, self._seed = factors, seed
        self._traits = {name: _traits(name, table) for name, table in descriptors.items()}
        categories = {own.name: own.classes for own in factors if isinstance(own, Category)}
        for name in self._traits:
            if name not in categories and name != task_column:
                raise ValueError(f"descriptors names {name!r}. It takes the task column, and {list(categories)}.")
            self._described(name, categories.get(name, []))
        self._task_column = task_column

    def inputs(self, points: np.ndarray, tasks: Any) -> pd.DataFrame:
        columns: list[Any] = []
        for factor, values in zip(self._factors, points.T, strict=True):
            if isinstance(factor, Category):
                columns.append(pd.Categorical.from_codes(values.astype(int), range(len(factor.classes))))
                columns += list(self._described(factor.name, factor.classes)[values.astype(int)].T)
            else:
                columns.append((factor.position(values) - 0.5) * 12**0.5)
        columns += list(self._described(self._task_column, np.broadcast_to(tasks, len(points))).T)
        return pd.DataFrame({f"x{number}": own for number, own in enumerate(columns)})

    def response(self, runs: Runs, goals: Sequence[Goal], k: int, task: str) -> LVMOGP | None:
        """None if there is too little to learn from. A result beyond a limit counts as what the others expect there."""
        seen = ~np.isnan(runs.results[:, k])
        own, count = runs.take(seen), seen.sum()
        rows = Rows(own.points, own.tasks, own.results[:, k].copy(), np.zeros(count), np.full(count, -1))
        if count < FEWEST or not np.ptp(rows.values):
            return None
        beyond = own.sides[:, k] != 0
        if beyond.any():
            limit, below, (low, high) = rows.values[beyond], own.sides[beyond, k] < 0, goals[k].limits
            first = self._fit(rows._replace(std=beyond * rows.values.std()), task)
            mean, std = self.predict(first, rows.points[beyond], rows.tasks[beyond])
            a, b = (np.where(below, low, limit) - mean) / std, (np.where(below, limit, high) - mean) / std
            expected, var = truncnorm.stats(a, np.maximum(b, a + 1e-3), mean, std)
            rows.values[beyond], rows.std[beyond] = expected, np.sqrt(np.nan_to_num(var).clip(0))
        return self._fit(Rows(*map(np.concatenate, zip(rows, *_allies(runs, k), strict=True))), task)

    def success(self, runs: Runs, task: str) -> LVMOGP | None:
        """A model of a value that is 1 for a run that worked and -1 for one that failed, if there are both."""
        done = runs.take(~runs.pending)
        if done.failed.all() or not done.failed.any():
            return None
        count = len(done.rows)
        rows = Rows(done.points, done.tasks, 1 - 2.0 * done.failed, np.zeros(count), np.full(count, -1))
        return self._fit(rows, task, standardize=False)

    def predict(self, model: LVMOGP, points: np.ndarray, tasks: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The mean and standard deviation of a measurement."""
        mean, std = np.zeros((2, len(points)))
        for task in np.unique(tasks):
            own = tasks == task
            mean[own], var, noise = TaskBelief(model.map_, task).moments(self.inputs(points[own], task))
            std[own] = np.sqrt(var + noise)
        return mean, std

    def _fit(self, rows: Rows, task: str, standardize: bool | str = "auto") -> LVMOGP:
        """A fit would be too sure of a task that has few rows. So that is placed afterwards, with all its doubt."""
        names = [own if k < 0 else f"{own}\n{k}" for own, k in zip(rows.tasks, rows.stand_in, strict=True)]
        X = self.inputs(rows.points, rows.tasks).assign(**{_TASK: names})
        late = (X[_TASK] == task).to_numpy()
        most = _SETTLED if X[_TASK][~late].nunique() >= _PEERS else _PLACED
        late = late & (late.sum() < most and (~late).sum() >= FEWEST and np.ptp(rows.values[~late]) > 0)
        model = LVMOGP(task_column=_TASK, standardize=standardize, n_starts=1, random_state=self._seed, progress=False)
        model.fit(X[~late], rows.values[~late], rows.std[~late])
        return model.adapt(X[late], rows.values[late], y_std=rows.std[late]) if late.any() else model

    def _described(self, name: Any, members: Any) -> np.ndarray:
        if name not in self._traits:
            return np.zeros((len(members), 0))
        table, members = self._traits[name], [task_name(own) for own in members]
        for member in members:
            if member not in table.index:
                raise ValueError(f"The descriptors of {name!r} have no row for {member!r}. Add one.")
        return table.loc[members].to_numpy()


def _allies(runs: Runs, k: int) -> list[Rows]:
    """Other responses that follow this one and were measured where it was not, in its units, as further tasks."""
    seen, found = ~np.isnan(runs.results), []
    for other, own in enumerate((seen & (runs.sides == 0)).T):
        x, y = runs.results[own & seen[:, k]][:, [other, k]].T
        if len(x) >= FEWEST and (own & ~seen[:, k]).any() and np.ptp(x) and np.ptp(y):
            correlation, count = np.corrcoef(x, y)[0, 1], own.sum()
            if abs(correlation) >= _ALLIED:
                values = y.mean() + np.sign(correlation) * y.std() * (runs.results[own, other] - x.mean()) / x.std()
                found.append(Rows(runs.points[own], runs.tasks[own], values, np.zeros(count), np.full(count, other)))
    return found


def _traits(name: Any, table: Any) -> pd.DataFrame:
    if not isinstance(table, pd.DataFrame) or table.empty or table.index.has_duplicates:
        raise ValueError(f"The descriptors of {name!r} must be a DataFrame of numbers, indexed once by each class.")
    values = numbers_in(table, gaps=False)
    values = values[:, np.ptp(values, axis=0) > 0]
    scores, sizes, _ = np.linalg.svd((values - values.mean(0)) / values.std(0), full_matrices=False)
    kept = np.flatnonzero(sizes > 0.1 * sizes.max(initial=0))[:_MOST_TRAITS]
    return pd.DataFrame(scores[:, kept] * len(table) ** 0.5, [task_name(own) for own in table.index])
