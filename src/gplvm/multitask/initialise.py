"""Starting values for a multi-output fit.

A rough curve is fitted to each task by kernel ridge regression, and the tasks start at the principal components of
those curves. Most other parameters start at the locations of their priors.
"""

from typing import NamedTuple

import numpy as np

from gplvm.core.kernels.radial import squared_distances
from gplvm.core.regression import nystrom_projection, ridge_weights
from gplvm.multitask.arrangement import PADDING_STEP, RowBlock, TaskGrid
from gplvm.multitask.descriptors import DescriptorArrays
from gplvm.multitask.hyperpriors import log_priors
from gplvm.multitask.kernel import N_CLASS_DIMS, TaskKernel, TaskParameters
from gplvm.multitask.rows import TaskRows
from gplvm.runtime.padding import rounded_up

_N_LANDMARKS = 64  # the inputs at which the rough curves are compared
_NYSTROM_JITTER = 1e-8  # landmarks may coincide, which makes their kernel matrix singular
_RIDGE_PENALTY = 0.2  # the noise variance that the rough curves assume, for a signal variance of one
_LEADING_VARIANCE = 0.8  # of the tasks' means on the first axis; plus `_LATENT_VAR`, it is near the prior's 1
_LATENT_VAR = 0.15  # of each task's position
_TASK_JITTER = 0.1  # a standard deviation, so that starts differ and no dimension starts at a saddle
_CLASS_JITTER = 0.2  # the same, for the second dimension of the classes
_CLASS_PSEUDO_ROWS = 2  # rows of zero that shrink the mean of a rare class
_DESCRIBED_CLASS_FACTOR = 0.1  # shrinks the learnt position, so that descriptors get to explain their classes first
_LOG_PROFILE_WEIGHTS = (0.0, 0.0, -2.0)  # the roughest profile starts with little weight


class TaskProblem(NamedTuple):
    """A model to fit, and its rows, whose inputs and values are standardised."""

    kernel: TaskKernel
    rows: TaskRows
    n_dims: int  # the learnt latent dimensions
    learns_scales: np.ndarray  # (P,), whether each task's output scale is free
    descriptors: DescriptorArrays


def starting_parameters(
    problem: TaskProblem, data: RowBlock | TaskGrid, lengthscale_factor: float, rng: np.random.Generator
) -> TaskParameters:
    """One start, unconstrained: a positive parameter is given as its log.

    The lengthscales are `lengthscale_factor` times the spread of all K inputs together, which is the root of K.
    """
    kernel = problem.kernel
    n_inputs = problem.rows.inputs.shape[1]
    lengthscales = np.full(n_inputs, lengthscale_factor * n_inputs**0.5)
    curves = _rough_curves(problem.rows, _one_hot_coordinates(problem.rows.inputs, lengthscales, kernel), rng)
    positions = _task_positions(kernel, curves, problem.n_dims, rng)

    # Tasks that are only padding stay at the prior, where they add nothing to the objective.
    n_tasks = len(positions)
    n_padded = n_tasks if isinstance(data, TaskGrid) else rounded_up(n_tasks, PADDING_STEP)
    latent_mean = np.zeros((n_padded, problem.n_dims))
    latent_mean[:n_tasks] = positions
    latent_var = np.ones((n_padded, problem.n_dims))
    latent_var[:n_tasks] = _LATENT_VAR

    priors = log_priors(n_inputs, with_classes=bool(kernel.class_counts))

    def at_prior(name: str, shape: int | tuple[int, ...] = ()) -> np.ndarray:
        return np.full(shape, priors[name].location)

    n_latent = problem.n_dims + problem.descriptors.of_tasks.shape[1]
    start = TaskParameters(
        latent_mean=latent_mean,
        latent_var=np.log(latent_var),
        lengthscales=np.log(lengthscales),
        amplitude_slopes=np.zeros(n_inputs),
        profile_weights=np.array(_LOG_PROFILE_WEIGHTS[: kernel.n_profiles]),
        latent_lengthscales=at_prior("latent_lengthscales", n_latent),
        rbf_variance=at_prior("rbf_variance"),
        linear_variances=at_prior("linear_variances", n_latent),
        bias_variance=at_prior("bias_variance"),
        shared_bias_variance=at_prior("shared_bias_variance"),
        specific_variance=at_prior("specific_variance"),
        noise=at_prior("noise"),
        task_noise=at_prior("task_noise", n_padded),
        scales=at_prior("scales", n_padded),
        error_factor=at_prior("error_factor"),
        missing_values=np.zeros(0),
    )
    if not kernel.has_latent_rbf:  # the linear kernel must then explain the whole variance
        start = start._replace(linear_variances=np.full(n_latent, -np.log(n_latent)))
    if isinstance(data, TaskGrid):
        task_means = data.values.sum(1) / np.bincount(problem.rows.task)
        start = start._replace(
            missing_values=np.take(task_means, data.missing_task),
            bias_variance=np.log(10 * task_means.var() + 0.05),  # ample for the tasks' means, and never zero
        )
    if kernel.class_counts:
        start = start._replace(
            class_positions=_class_positions(problem, rng),
            class_distance=at_prior("class_distance", n_inputs),
            main_effects=at_prior("main_effects", n_inputs),
            descriptor_scales=at_prior("descriptor_scales", problem.descriptors.of_classes.shape[1:]),
        )
    return start


def _one_hot_coordinates(inputs: np.ndarray, lengthscales: np.ndarray, kernel: TaskKernel) -> np.ndarray:
    """The inputs in lengthscales, with a column for each class."""
    columns = []
    for k, n_classes in enumerate(kernel.counts_for(inputs.shape[1])):
        column = inputs[:, k, None]
        if n_classes:
            column = column == np.arange(n_classes)
        columns.append(column / lengthscales[k])
    return np.hstack(columns)


def _rough_curves(rows: TaskRows, points: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Each task's values at some random landmarks, as (tasks, landmarks).

    One ridge regression on Nyström features of an RBF kernel fits all tasks together, and then one for each task fits
    its residuals. So a task with few rows stays near the pooled curve.
    """
    landmarks = rng.permutation(len(points))[:_N_LANDMARKS]
    similarities = np.exp(-squared_distances(points, points[landmarks]) / 2)
    features = similarities @ nystrom_projection(similarities[landmarks], jitter=_NYSTROM_JITTER)
    pooled = ridge_weights(features, rows.values, _RIDGE_PENALTY)
    residuals = rows.values - features @ pooled
    rows_by_task = np.split(np.argsort(rows.task), np.cumsum(np.bincount(rows.task))[:-1])
    weights = [pooled + ridge_weights(features[index], residuals[index], _RIDGE_PENALTY) for index in rows_by_task]
    return np.array(weights) @ features[landmarks].T


def _task_positions(kernel: TaskKernel, curves: np.ndarray, n_dims: int, rng: np.random.Generator) -> np.ndarray:
    """The principal components of the tasks' curves, with some jitter."""
    if kernel.separable:  # a grid's input kernel has a constant for each task's mean, so only the shapes count
        curves = curves - curves.mean(1, keepdims=True)
    if kernel.has_latent_rbf:  # a linear kernel alone needs a dimension for the curve that the tasks share
        curves = curves - curves.mean(0)
    components, singular_values, _ = np.linalg.svd(curves, full_matrices=False)
    n_tasks = len(curves)
    scaled = components * np.sqrt(_LEADING_VARIANCE * n_tasks * singular_values / (singular_values[0] + 1e-12))
    positions = _TASK_JITTER * rng.standard_normal((n_tasks, n_dims))
    positions[:, : len(singular_values)] += scaled[:, :n_dims]
    return positions


def _class_positions(problem: TaskProblem, rng: np.random.Generator) -> np.ndarray:
    """A class starts at its mean value on one axis, and at random on the other. One without rows is at the origin."""
    positions = [np.zeros((0, N_CLASS_DIMS))]
    for column, n_classes in zip(problem.rows.inputs.T, problem.kernel.class_counts, strict=True):
        if n_classes:
            class_of_row = column.astype(int)
            counts = np.bincount(class_of_row, minlength=n_classes)
            sums = np.bincount(class_of_row, problem.rows.values, n_classes)
            jitter = np.where(counts > 0, _CLASS_JITTER * rng.standard_normal(n_classes), 0)
            positions.append(np.column_stack([sums / (counts + _CLASS_PSEUDO_ROWS), jitter]))
    is_described = np.any(problem.descriptors.of_classes, axis=(1, 2))
    return np.where(is_described, _DESCRIBED_CLASS_FACTOR, 1)[:, None] * np.vstack(positions)
