"""The tasks' predictions in a form that a page can evaluate at any inputs.

A task's mean is a weighted sum of the input kernel at the measured inputs, plus a level. What its measurements take
from its prior variance is a quadratic form in the same terms. So both follow from the posterior at those inputs.
"""

from dataclasses import replace
from typing import Any

import numpy as np

from gplvm.core.arrays import Array
from gplvm.data.landmarks import landmarks
from gplvm.multitask.fitted import TaskMap
from gplvm.multitask.kernel import input_covariance
from gplvm.multitask.posterior import SUPPORT, Predictive, TaskPosterior
from gplvm.multitask.processes import Points

_MOST_NUMBERS, _LEAST_INPUTS, _MOST_INPUTS = 1_000_000, 25, 500
_FAR = 1e3  # lengthscales, at which only a task's level is left


def curves_of(fitted: TaskMap) -> tuple[dict[str, Any], bool]:
    """The arrays that web/model/task-curves.js reads, and whether they give `predict` exactly."""
    known, tasks = fitted.posterior, range(len(fitted.tasks))
    kernel, p, levels = known.prior
    support = np.unique(fitted.all_rows().inputs, axis=0)
    room = int(np.clip(np.sqrt(_MOST_NUMBERS / len(tasks)), _LEAST_INPUTS, _MOST_INPUTS))
    is_whole = known.on_grid or len(known.rows.task) <= SUPPORT
    is_exact = is_whole and len(support) <= room and not kernel.wandering
    support = support[landmarks(support / p.lengthscales, room, 0)] if len(support) > room else support

    sizes, vectors = np.linalg.eigh(input_covariance(replace(kernel, separable=False), p, support, support))
    whitening = (vectors / np.sqrt(sizes.clip(1e-300))).T[sizes > 1e-12 * sizes[-1]]
    # From the values at the support and far away, to the weights of the whitened kernel and of a constant.
    to_weights = np.block(
        [[whitening, -whitening.sum(1, keepdims=True)], [np.zeros((1, len(support))), np.ones((1, 1))]]
    )
    inputs = np.vstack([support, support.max(0) + _FAR * p.lengthscales])
    solved = known.solved(known.rows) if is_whole else None
    means, falls = zip(*(_at(known, solved, Points(inputs, np.full(len(inputs), task))) for task in tasks), strict=True)

    def averaged(of_versions: Array) -> np.ndarray:
        return np.bincount(known.owner, known.weight * known.unit**2 * of_versions)

    versions = np.arange(len(known.owner))
    signal = np.diag(known.prior.over_tasks(versions, versions))
    return {
        "profiles": ["rbf", "matern32", "exponential"] if kernel.inputs == "auto" else [kernel.inputs],
        "mean": fitted.inputs.mean,
        "std": fitted.inputs.std,
        "lengthscales": p.lengthscales,
        "tilts": p.tilts,
        "shares": p.shares / p.shares.sum(),
        "support": support,
        "whitening": whitening,
        "weights": np.array(means) @ to_weights.T,
        "known": to_weights @ np.array(falls) @ to_weights.T,
        "signal": averaged(signal),
        "level": averaged(signal * kernel.separable * p.offset + levels + kernel.wandering * p.wander + p.common),
        "noise": averaged(p.noise * p.task_noise),
    }, is_exact


def _at(known: TaskPosterior, solved: Any, at: Points) -> tuple[np.ndarray, np.ndarray]:
    """One task's mean, and the fall in its covariance. Of very many rows, only the variances are worth finding."""
    task, versions = at.task[0], np.flatnonzero(known.owner == at.task[0])
    own = (Points(at.inputs, np.full(len(at.task), version)) for version in versions)
    shares = known.weight[versions] * known.unit[versions] ** 2
    prior = np.tensordot(shares, [known.prior.covariance(points, points) for points in own], 1)
    if solved is None:
        mean, var, _ = known.predict(at)
        shrunk = np.sqrt(var / np.diag(prior))
        return mean, prior * (1 - np.outer(shrunk, shrunk))
    is_plain = task < known.n_fitted and task not in known.later.task
    belief = Predictive(known, solved, np.array([] if is_plain else [task], int))
    return belief.moments(at)[0], prior - belief.covariance(at, at)
