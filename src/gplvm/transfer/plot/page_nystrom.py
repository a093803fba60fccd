"""The curves of tasks for which the page cannot hold the exact regression, in a Nyström basis.

A task's posterior mean is a weighted sum of the input kernel at the measured inputs, plus a constant. The variance that
the measurements explain is a quadratic form in the same terms. So with phi(x) = [Nyström features of x, 1],

    mean(x) = weights @ phi(x)          var(x) = prior variance - phi(x) @ known @ phi(x)

The vector `weights` and the matrix `known` are found from the posterior at those inputs, the *support*, and at one
point far away, where only the constant is left. The keys of the exported arrays are the script's names for them.
"""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from scipy.stats import qmc

from gplvm.core.regression import nystrom_projection
from gplvm.data.landmarks import landmarks
from gplvm.multitask.conditioning import ConditionedProcess
from gplvm.multitask.fitted import TaskMap
from gplvm.multitask.kernel import TaskKernel, TaskParameters, input_covariance, scaled_coordinates
from gplvm.multitask.posterior import MixturePredictive, TaskPosterior
from gplvm.multitask.prior import TaskPoints, TaskPrior
from gplvm.transfer.plot.page_kernel import describe_kernel

_MAX_NUMBERS = 1_000_000  # in the tasks' quadratic forms together, which bounds the size of the page
_SUPPORT_RANGE = (25, 500)  # the fewest and the most inputs to allow, whatever that budget says
_FAR = 1e3  # lengthscales, at which the input kernel has vanished
_EIGENVALUE_TOLERANCE = 1e-12  # keeps all that is above rounding, so that the curves can be exact


class _CurveBasis(NamedTuple):
    """The kernel and the inputs in which the curves are expanded."""

    kernel: TaskKernel
    params: TaskParameters
    support: np.ndarray
    is_exact: bool


def nystrom_curves(fitted: TaskMap, tasks: np.ndarray) -> dict[str, Any]:
    """These tasks' predictive means and variances, as functions of the inputs."""
    posterior = fitted.posterior
    kernel, params, support, is_exact = _choose_basis(fitted, len(tasks))
    far_point = support.max(0) + np.round(_FAR * (1 + params.lengthscales))
    inputs = np.vstack([support, far_point])
    covariance = input_covariance(replace(kernel, separable=False), params, inputs, support)
    gram, (far_covariance,) = np.split(covariance, [len(support)])
    whitening = nystrom_projection(gram, _EIGENVALUE_TOLERANCE).T
    to_weights = _values_to_weights(whitening, far_covariance)

    process = posterior.conditioned_process(posterior.rows) if posterior.is_exact else None
    means = []
    explained_covariances = []
    for task in tasks.tolist():
        mean, explained = _task_moments(posterior, process, inputs, task)
        means.append(mean)
        explained_covariances.append(explained)

    return {
        "tasks": tasks,
        "exact": is_exact,
        "kernel": describe_kernel(kernel, params),
        "support": support,
        "whitening": whitening,
        "weights": np.array(means) @ to_weights.T,
        "known": to_weights @ np.array(explained_covariances) @ to_weights.T,
    }


def _choose_basis(fitted: TaskMap, n_tasks: int) -> _CurveBasis:
    """The model's own kernel and the measured inputs, unless those are too many, or cannot express some task."""
    posterior = fitted.posterior
    prior = posterior.prior
    support = np.unique(fitted.all_rows().inputs, axis=0)
    max_support = int(np.clip(np.sqrt(_MAX_NUMBERS / n_tasks), *_SUPPORT_RANGE))
    is_exact = posterior.is_exact and len(support) <= max_support and not prior.kernel.task_specific
    if len(support) > max_support:
        support = support[landmarks(scaled_coordinates(prior.kernel, prior.parameters, support), max_support, 0)]
    if not prior.independent_variances.any():
        return _CurveBasis(prior.kernel, prior.parameters, support, is_exact)
    # An independent task has another kernel. A rough one on many points can follow any curve closely.
    rough_kernel = replace(prior.kernel, inputs="matern32")
    params = prior.parameters._replace(profile_weights=np.ones(1))
    return _CurveBasis(rough_kernel, params, _fill_box(support, prior, max_support), is_exact=False)


def _fill_box(support: np.ndarray, prior: TaskPrior, count: int) -> np.ndarray:
    """The support with Halton points added within its bounding box, up to `count` in all."""
    n_inputs = support.shape[1]
    added = support.min(0) + np.ptp(support, axis=0) * qmc.Halton(n_inputs, seed=0).random(count - len(support))
    is_categorical = np.array(prior.kernel.counts_for(n_inputs)) > 0
    return np.unique(np.vstack([support, np.where(is_categorical, added.round(), added)]), axis=0)


def _values_to_weights(whitening: np.ndarray, far_covariance: np.ndarray) -> np.ndarray:
    """The matrix from a function's values, at the support and then at the far point, to its weights on phi."""
    # At the far point: value = constant + interpolation @ (values at the support - constant).
    interpolation = far_covariance @ whitening.T @ whitening
    to_constant = np.append(-interpolation, 1) / (1 - interpolation.sum())
    of_support_values = np.pad(whitening, [(0, 0), (0, 1)])
    to_features = of_support_values - np.outer(whitening.sum(1), to_constant)
    return np.vstack([to_features, to_constant])


def _task_moments(
    posterior: TaskPosterior, process: ConditionedProcess | None, inputs: np.ndarray, task: int
) -> tuple[np.ndarray, np.ndarray]:
    """One task's posterior mean at these inputs, and its prior covariance minus its posterior covariance.

    Without a `process`, since the rows are too many for one, the posterior is taken to keep the prior's correlations.
    """
    particles = np.flatnonzero(posterior.particle_task == task)
    particle_points = [TaskPoints.of_task(inputs, int(particle)) for particle in particles]
    particle_covariances = [posterior.prior.covariance(points, points) for points in particle_points]
    weights = posterior.particle_weight[particles] * posterior.unit[particles] ** 2
    prior_covariance = np.tensordot(weights, particle_covariances, 1)

    at = TaskPoints.of_task(inputs, task)
    if process is None:
        prediction = posterior.predict(at)
        shrinkage = np.sqrt(prediction.var / np.diag(prior_covariance))
        return prediction.mean, prior_covariance * (1 - np.outer(shrinkage, shrinkage))
    predictive = MixturePredictive(posterior, process, [task])
    return predictive.mean(at), prior_covariance - predictive.covariance(at, at)
