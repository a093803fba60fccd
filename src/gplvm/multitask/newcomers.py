"""A new task's place among the fitted ones. A few rows leave it far from normal, so it is sampled."""

from typing import NamedTuple

import numpy as np
from scipy.special import softmax
from scipy.stats import multivariate_normal, norm, qmc

from gplvm.core.arrays import Array
from gplvm.multitask.posterior import TaskPosterior
from gplvm.multitask.processes import Points
from gplvm.multitask.rows import TaskRows

_DRAWS, _ROUNDS, _KEPT = 128, 8, 32
_ENOUGH = 24  # effective draws
_MOST_ROWS = 64  # that place a task; all of them are used to predict it


class Size(NamedTuple):
    """What is known beforehand of a new task's units."""

    centre: float
    unit: float
    spread: float  # of the log of the unit
    level: float  # the variance of the centre's error, in those units


def with_task(posterior: TaskPosterior, task: int, size: Size) -> TaskPosterior:
    """Versions of a task in place of any that it had, given its later rows, by adaptive importance sampling."""
    posterior = _keep(posterior, np.flatnonzero(posterior.owner != task))
    n_dims, first = posterior.prior.parameters.mean.shape[1] + 3, len(posterior.owner)
    scores = norm.ppf(qmc.Sobol(n_dims, seed=0).random(_DRAWS))
    own = posterior.later.take(posterior.later.task == task)
    if not len(own.task):
        half = scores[: _KEPT // 2]
        return _join(posterior, task, size, np.vstack([half, -half]), np.full(_KEPT, 1 / _KEPT))
    own = own.take(np.unique(np.linspace(0, len(own.task) - 1, _MOST_ROWS).astype(int)))

    def log_evidence(draws: np.ndarray, rows: TaskRows) -> np.ndarray:
        trial, versions = (
            _join(posterior, task, size, draws, np.ones(_DRAWS))._replace(later=rows),
            first + np.arange(_DRAWS),
        )
        solved = trial.solved(Points(np.resize(rows.inputs, (_DRAWS, rows.inputs.shape[1])), versions))
        evidence = [trial.updated(solved, version).log_evidence for version in versions[:, None]]
        return evidence - len(rows.task) * np.log(trial.unit[versions])

    mean, covariance = np.zeros(n_dims), np.eye(n_dims)
    for _ in range(_ROUNDS):
        draws = mean + scores @ np.linalg.cholesky(covariance).T
        logs = (
            log_evidence(draws, own) + norm.logpdf(draws).sum(1) - multivariate_normal.logpdf(draws, mean, covariance)
        )
        if _effective(softmax(logs)) >= _ENOUGH:
            break
        # Flatten the weights until enough draws have a say in the next proposal.
        shares = next(w for w in (softmax(logs * 0.7**step) for step in range(200)) if _effective(w) >= _ENOUGH / 2)
        mean, covariance = shares @ draws, 1.2 * np.cov(draws.T, aweights=shares) + 0.02 * covariance
    kept, counts = np.unique(
        np.searchsorted(softmax(logs).cumsum(), (np.arange(_KEPT) + 0.5) / _KEPT), return_counts=True
    )
    return _join(posterior, task, size, draws[kept], counts / _KEPT)


def thinned(posterior: TaskPosterior, task: int, most: int) -> TaskPosterior:
    """With only a few of a task's versions, for a quick and rough answer."""
    own = np.flatnonzero(posterior.owner == task)
    drawn = own[np.searchsorted(posterior.weight[own].cumsum(), (np.arange(most) + 0.5) / most)]
    weight = np.where(
        posterior.owner == task, np.bincount(drawn, minlength=len(posterior.owner)) / most, posterior.weight
    )
    return _keep(posterior._replace(weight=weight), np.flatnonzero(weight))


def _effective(weights: np.ndarray) -> float:
    return 1 / (weights**2).sum()


def _join(posterior: TaskPosterior, task: int, size: Size, scores: np.ndarray, weights: np.ndarray) -> TaskPosterior:
    """Add versions from their standard scores under the prior: a place, a doubt about it, a noise and a unit."""
    p, fitted, ones = posterior.prior.parameters, slice(posterior.n_fitted), np.ones(len(scores))

    def like_the_fitted(values: Array, score: np.ndarray, least_spread: float) -> np.ndarray:
        logs = np.log(values[fitted])
        return np.exp(np.median(logs, 0) + score * np.hypot(logs.std(0), least_spread))

    var = like_the_fitted(p.var, scores[:, -3:-2], 1.5).clip(max=1)
    noise = like_the_fitted(p.task_noise, scores[:, -2], 0.7).clip(p.task_noise.min())
    mean = scores[:, :-3] * np.sqrt(np.maximum(1 - np.median(p.var[fitted], 0), 0.1))
    p = p._replace(mean=np.r_[p.mean, mean], var=np.r_[p.var, var], task_noise=np.r_[p.task_noise, noise])
    return posterior._replace(
        prior=posterior.prior._replace(
            parameters=p, levels=np.r_[posterior.prior.levels, (posterior.prior.levels[0] + size.level) * ones]
        ),
        centre=np.r_[posterior.centre, size.centre * ones],
        unit=np.r_[posterior.unit, size.unit * np.exp(size.spread * scores[:, -1])],
        owner=np.r_[posterior.owner, np.full(len(scores), task)],
        weight=np.r_[posterior.weight, weights],
    )


def _keep(posterior: TaskPosterior, versions: np.ndarray) -> TaskPosterior:
    p = posterior.prior.parameters._replace(
        **{name: getattr(posterior.prior.parameters, name)[versions] for name in ("mean", "var", "task_noise")}
    )
    fields = {name: getattr(posterior, name)[versions] for name in ("centre", "unit", "owner", "weight")}
    return posterior._replace(
        prior=posterior.prior._replace(parameters=p, levels=posterior.prior.levels[versions]), **fields
    )
