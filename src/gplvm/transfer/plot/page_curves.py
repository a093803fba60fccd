"""The tasks' predictions in a form that the page's script, web/model/task-curves.js, can evaluate at any inputs.

The page holds the model's own Gaussian process regression if its rows are few enough. Tasks that were adapted, whose
predictions are mixtures, and all the tasks of a larger model, are expanded in a Nyström basis instead.
"""

from typing import Any, NamedTuple

import numpy as np

from gplvm.core.arrays import Array
from gplvm.core.regression import DenseRegression
from gplvm.multitask.fitted import TaskMap
from gplvm.multitask.kernel import noise_covariance
from gplvm.multitask.posterior import TaskPosterior
from gplvm.transfer.plot.page_kernel import describe_kernel
from gplvm.transfer.plot.page_nystrom import nystrom_curves

_MAX_EXACT_ROWS = 800  # whose triangular factor takes 3 MB of the page, and 50 million multiplications for a curve


class ExportedCurves(NamedTuple):
    arrays: dict[str, Any]
    is_exact: bool  # whether they give the model's own predictions for every task, at all inputs


def export_curves(fitted: TaskMap) -> ExportedCurves:
    """Every task's predictive mean and variance, as functions of the inputs."""
    posterior = fitted.posterior
    tasks = np.arange(len(fitted.tasks))
    arrays = {
        "kernel": describe_kernel(posterior.prior.kernel, posterior.prior.parameters),
        "mean": fitted.inputs.mean,
        "std": fitted.inputs.std,
        **_prior_variances(posterior),
    }
    if posterior.rows.n_rows <= _MAX_EXACT_ROWS:
        arrays["regression"] = _regression(posterior)
        tasks = tasks[posterior.is_adapted(tasks)]
    if not len(tasks):
        return ExportedCurves(arrays, is_exact=True)
    nystrom = nystrom_curves(fitted, tasks)
    return ExportedCurves(arrays | {"nystrom": nystrom}, nystrom["exact"])


def _regression(posterior: TaskPosterior) -> dict[str, Any]:
    """The regression on the rows of the fit, with the terms of `TaskPrior.covariance` for the tasks that took part."""
    prior = posterior.prior
    params = prior.parameters
    rows = posterior.rows
    tasks = np.arange(posterior.n_fitted_tasks)
    covariance = prior.covariance(rows, rows) + noise_covariance(rows.error_var, rows.chain)
    regression = DenseRegression(covariance, rows.values)
    inverse_root = regression.whiten(np.eye(rows.n_rows)).T
    return {
        "inputs": rows.inputs,
        "task": rows.task,
        "weights": regression.weights,
        "inverseRoot": inverse_root[np.tril_indices(rows.n_rows)],
        "overTasks": prior.over_tasks(tasks, tasks),
        "offset": float(params.bias_variance) if prior.kernel.separable else 0.0,
        "sharedBias": float(params.shared_bias_variance),
        "bias": prior.bias_variances[tasks],
        "specific": float(params.specific_variance) if prior.kernel.task_specific else 0.0,
        "centre": posterior.centre[tasks],
        "unit": posterior.unit[tasks],
    }


def _prior_variances(posterior: TaskPosterior) -> dict[str, np.ndarray]:
    """Each task's prior variances in its units: the multiple of the input kernel, the constant part, and the noise."""
    prior = posterior.prior
    params = prior.parameters
    particles = np.arange(posterior.n_particles)
    signal = np.diag(prior.over_tasks(particles, particles))
    constant = prior.bias_variances + prior.independent_variances + params.shared_bias_variance
    if prior.kernel.separable:
        constant = constant + signal * params.bias_variance
    if prior.kernel.task_specific:
        constant = constant + params.specific_variance

    def by_task(variances: Array) -> np.ndarray:
        return posterior.average_by_task(posterior.unit**2 * np.asarray(variances))

    return {"signal": by_task(signal), "level": by_task(constant), "noise": by_task(params.noise * params.task_noise)}
