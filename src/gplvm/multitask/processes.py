"""The Gaussian process of a multi-output model, given rows. It is NumPy, since every question has a new shape."""

from abc import ABC, abstractmethod
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.linalg import cho_solve, cholesky, solve_triangular

from gplvm.multitask.kernel import (
    TaskKernel,
    TaskParameters,
    amplitude,
    input_covariance,
    noise_covariance,
    task_covariance,
    wander_covariance,
)
from gplvm.multitask.rows import TaskRows


class Points(NamedTuple):
    """Where the process is asked about. `TaskRows` serve as well."""

    inputs: np.ndarray  # (n, K)
    task: np.ndarray  # (n,)


Where = Points | TaskRows


class Curve(NamedTuple):
    """A function of the inputs alone: their kernel with these ones, times the weights, plus the level."""

    inputs: np.ndarray
    weights: np.ndarray
    level: float


class TaskPrior(NamedTuple):
    """The process before any rows."""

    kernel: TaskKernel
    parameters: TaskParameters
    levels: np.ndarray  # (P,), the variance of each task's own constant

    def over_inputs(self, a: np.ndarray, b: np.ndarray) -> np.ndarray:
        return np.asarray(input_covariance(self.kernel, self.parameters, a, b))

    def over_tasks(self, a: np.ndarray, b: np.ndarray) -> np.ndarray:
        (a, rows), (b, columns) = np.unique(a, return_inverse=True), np.unique(b, return_inverse=True)
        return np.asarray(task_covariance(self.kernel, self.parameters, a, b))[:, columns][rows]

    def covariance(self, a: Where, b: Where) -> np.ndarray:
        own = self.levels[b.task] + wander_covariance(self.kernel, self.parameters, a.inputs, b.inputs)
        levels = (a.task[:, None] == b.task) * own + self.parameters.common
        return self.over_inputs(a.inputs, b.inputs) * self.over_tasks(a.task, b.task) + levels

    def curve(self, task: int, rows: Where, weights: np.ndarray) -> Curve:
        """k(task at any input, rows) weights, for a kernel that does not wander."""
        level = (self.parameters.common + self.levels[task] * (rows.task == task)) @ weights
        return Curve(rows.inputs, self.over_tasks(np.array([task]), rows.task)[0] * weights, level)

    def variance(self, at: Where) -> np.ndarray:
        tasks, index = np.unique(at.task, return_inverse=True)
        peak = amplitude(self.parameters, at.inputs) ** 2 + self.kernel.separable * self.parameters.offset
        own = self.levels[at.task] + self.kernel.wandering * self.parameters.wander
        return np.diag(self.over_tasks(tasks, tasks))[index] * peak + own + self.parameters.common


class Solved(ABC):
    """The prior and the rows of the fit, whose covariance C has been factorised. `weights` is C^-1 y."""

    prior: TaskPrior
    rows: TaskRows
    weights: np.ndarray

    @abstractmethod
    def weighted(self, at: Where, weights: np.ndarray) -> np.ndarray:
        """k(at, rows) weights."""

    @abstractmethod
    def weights_of(self, at: Where, amounts: np.ndarray) -> np.ndarray:
        """C^-1 k(rows, at) amounts."""

    @abstractmethod
    def covariance(self, a: Where, b: Where) -> np.ndarray: ...

    @abstractmethod
    def variance(self, at: Where) -> np.ndarray: ...


class Dense(Solved):
    """Any rows, by a Cholesky factor. Their `errors` are their whole noise."""

    def __init__(self, prior: TaskPrior, rows: TaskRows) -> None:
        self.prior, self.rows = prior, rows
        self._root = cholesky(prior.covariance(rows, rows) + noise_covariance(rows.errors, rows.chain), lower=True)
        self.weights = cho_solve((self._root, True), rows.values)

    def weighted(self, at: Where, weights: np.ndarray) -> np.ndarray:
        return self.prior.covariance(at, self.rows) @ weights

    def weights_of(self, at: Where, amounts: np.ndarray) -> np.ndarray:
        return cho_solve((self._root, True), amounts @ self.prior.covariance(at, self.rows), check_finite=False)

    def covariance(self, a: Where, b: Where) -> np.ndarray:
        left = self._whitened(a)
        return self.prior.covariance(a, b) - left.T @ (left if b is a else self._whitened(b))

    def variance(self, at: Where) -> np.ndarray:
        return self.prior.variance(at) - (self._whitened(at) ** 2).sum(0)

    def _whitened(self, at: Where) -> np.ndarray:
        return solve_triangular(self._root, self.prior.covariance(at, self.rows).T, lower=True, check_finite=False)


class Kronecker(Solved):
    """A complete grid, sorted by task and then input, by the eigenvectors of each factor of its covariance."""

    def __init__(self, prior: TaskPrior, rows: TaskRows) -> None:
        self.prior, self.rows = prior, rows
        self._tasks, self._inputs = np.unique(rows.task), rows.inputs[rows.task == 0]
        std = np.sqrt(rows.errors[:: len(self._inputs)])
        a, u = np.linalg.eigh(prior.over_tasks(self._tasks, self._tasks) / np.outer(std, std))
        b, self._right = np.linalg.eigh(prior.over_inputs(self._inputs, self._inputs))
        self._left, self._gain = u / std[:, None], 1 / (np.outer(a.clip(0), b.clip(0)) + 1)
        self.weights = self._solve(rows.values.reshape(self._gain.shape))

    def weighted(self, at: Where, weights: np.ndarray) -> np.ndarray:
        by_task, by_input = self._factors(at)
        return (by_task @ weights * by_input).sum(1)

    def weights_of(self, at: Where, amounts: np.ndarray) -> np.ndarray:
        by_task, by_input = self._factors(at)
        return self._solve(by_task.T * amounts @ by_input)

    def covariance(self, a: Where, b: Where) -> np.ndarray:
        result, (a_task, a_input), (b_task, b_input) = self.prior.covariance(a, b), self._rotated(a), self._rotated(b)
        for rows in (a.task == task for task in np.unique(a.task)):
            result[rows] -= a_input[rows] @ (b_task * a_task[rows.argmax()] @ self._gain * b_input).T
        return result

    def variance(self, at: Where) -> np.ndarray:
        by_task, by_input = self._rotated(at)
        return self.prior.variance(at) - (by_task**2 @ self._gain * by_input**2).sum(1)

    def _solve(self, values: np.ndarray) -> np.ndarray:
        return self._left @ (self._gain * (self._left.T @ values @ self._right)) @ self._right.T

    def _factors(self, at: Where) -> tuple[np.ndarray, np.ndarray]:
        return self.prior.over_tasks(at.task, self._tasks), self.prior.over_inputs(at.inputs, self._inputs)

    def _rotated(self, at: Where) -> tuple[np.ndarray, np.ndarray]:
        tasks, index = np.unique(at.task, return_inverse=True)
        by_task = self.prior.over_tasks(tasks, self._tasks) @ self._left
        return by_task[index], self.prior.over_inputs(at.inputs, self._inputs) @ self._right


class Updated:
    """A solved process, given some later rows as well. There may be none."""

    def __init__(self, solved: Solved, later: TaskRows) -> None:
        self._solved, self._later = solved, later
        self._amounts, self.log_evidence = np.zeros(0), 0.0
        if len(later.task):
            self._root = cholesky(
                solved.covariance(later, later) + noise_covariance(later.errors, later.chain), lower=True
            )
            misses = later.values - solved.weighted(later, solved.weights)
            self._amounts = cho_solve((self._root, True), misses)
            self.log_evidence = -misses @ self._amounts / 2 - np.log(np.diag(self._root)).sum()

    @cached_property
    def _weights(self) -> np.ndarray:
        return self._solved.weights - (self._solved.weights_of(self._later, self._amounts) if len(self._amounts) else 0)

    def curve(self, task: int) -> Curve:
        """One task's mean, in a form that is quick to evaluate often."""
        weights = np.r_[self._weights.ravel(), self._amounts]
        return self._solved.prior.curve(task, self._solved.rows.plus(self._later), weights)

    def mean(self, at: Where) -> np.ndarray:
        return self._solved.weighted(at, self._weights) + self._solved.prior.covariance(at, self._later) @ self._amounts

    def variance(self, at: Where) -> np.ndarray:
        return np.maximum(self._solved.variance(at) - (self._whitened(at) ** 2).sum(0), 0)

    def covariance(self, a: Where, b: Where) -> np.ndarray:
        return self._solved.covariance(a, b) - self._whitened(a).T @ self._whitened(b)

    def _whitened(self, at: Where) -> np.ndarray:
        if not len(self._amounts):
            return np.zeros((0, len(at.task)))
        return solve_triangular(self._root, self._solved.covariance(self._later, at), lower=True)
