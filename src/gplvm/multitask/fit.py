"""A multi-output fit from end to end: choose the units, arrange the rows, optimise, and calibrate the variances.

A task's latent position overfits that task's rows, so the fitted variances are too small. They are all multiplied by
one factor: that of Akaike's final prediction error, or for a small table, the one that makes 90% intervals cover 90% of
held-out rows.
"""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from sklearn.utils import check_random_state

from gplvm.data import folds
from gplvm.multitask.arrangement import RowBlock, TaskGrid, as_blocks, as_grid
from gplvm.multitask.descriptors import DescriptorArrays
from gplvm.multitask.differences import sample_of_differences, with_noise_of_all_rows
from gplvm.multitask.hyperpriors import effective_parameters
from gplvm.multitask.initialise import TaskProblem
from gplvm.multitask.kernel import TaskKernel
from gplvm.multitask.optimise import TaskAttempt, optimise
from gplvm.multitask.posterior import Z_90, TaskPosterior
from gplvm.multitask.prior import TaskPoints
from gplvm.multitask.rows import TaskRows
from gplvm.multitask.units import TaskUnits, choose_units
from gplvm.runtime.progress import Monitor

_RESOLUTION = 2.0**-30  # the optimiser amplifies rounding errors; at this resolution a change of units leaves none
_DEFAULT_STARTS = 3
_MAX_ROWS_TO_RACE = 256  # more rows leave little uncertainty about the optimum, so they get one start
_N_FOLDS = 4  # each costs a fit
_MIN_HELD_OUT = 30  # a quantile of fewer residuals says little
_MAX_PARAMETERS_PER_ROW = 0.06  # above this, Akaike's correction is not enough
_MAX_INFLATION = 9.0  # held-out rows may at most triple the standard deviations


class TaskFit(NamedTuple):
    """The outcome of `fit_tasks`."""

    posterior: TaskPosterior
    separate_units: np.ndarray  # (P,), whether each task has units of its own
    history: np.ndarray  # (evaluations, 2), the seconds since the start and the best objective so far
    evaluations: int
    converged: bool


def fit_tasks(
    rows: TaskRows,
    kernel: TaskKernel,
    descriptors: DescriptorArrays,
    monitor: Monitor,
    *,
    n_dims: int,
    standardize: bool | str,
    n_starts: int | None,
    max_iter: int,
    random_state: Any,
) -> TaskFit:
    """Fit rows whose inputs are standardised, and whose values are in the user's units. The options are `LVMOGP`'s."""
    units = choose_units(rows, standardize)
    standardised = _standardise(rows, units)
    rng = np.random.default_rng(check_random_state(random_state).randint(2**31 - 1))
    sample = sample_of_differences(standardised, rng) if rows.are_differences else standardised
    data = as_grid(sample) or as_blocks(sample, rng)
    problem = TaskProblem(_kernel_for(kernel, sample, data), sample, n_dims, units.separate, descriptors)
    if n_starts is None:
        n_starts = _DEFAULT_STARTS if rows.n_rows <= _MAX_ROWS_TO_RACE else 1
    attempt = optimise(problem, data, n_starts, max_iter, rng, monitor, monitor.record)

    inflation = _variance_inflation(attempt, max_iter, rng, monitor)
    posterior = TaskPosterior.from_fit(problem.kernel, attempt.parameters, standardised, inflation)
    if sample.n_rows < standardised.n_rows:
        posterior = with_noise_of_all_rows(posterior)
    posterior = posterior._replace(
        centre=units.centre + units.unit * posterior.centre, unit=units.unit * posterior.unit
    )
    seconds, objective = monitor.history().T
    log_jacobian = np.log(units.unit[sample.task]).sum()
    history = np.column_stack([seconds, objective - log_jacobian])
    return TaskFit(posterior, units.separate, history, attempt.evaluations, attempt.converged())


def _standardise(rows: TaskRows, units: TaskUnits) -> TaskRows:
    """The rows with their values in their tasks' units, rounded to `_RESOLUTION`."""
    unit = units.unit[rows.task]
    values = (rows.values - units.centre[rows.task]) / unit
    return rows._replace(
        inputs=np.round(rows.inputs / _RESOLUTION) * _RESOLUTION,
        values=np.round(values / _RESOLUTION) * _RESOLUTION,
        error_var=rows.error_var / unit**2,
    )


def _n_blocks(data: RowBlock | TaskGrid) -> int:
    """The number of stacked blocks. One means that the likelihood is exact, and a grid has none."""
    return 0 if isinstance(data, TaskGrid) else np.size(data.weight)


def _kernel_for(kernel: TaskKernel, rows: TaskRows, data: RowBlock | TaskGrid) -> TaskKernel:
    """The kernel's structure for these rows. Only many rows can tell a task-specific process from the noise."""
    task_specific = kernel.inputs == "auto" and _n_blocks(data) > 1 and not rows.are_differences
    return replace(kernel, separable=isinstance(data, TaskGrid), task_specific=task_specific)


def _variance_inflation(attempt: TaskAttempt, max_iter: int, rng: np.random.Generator, monitor: Monitor) -> float:
    """The factor for the fitted variances. It is at least Akaike's, 1 + 2 parameters / distinct rows."""
    problem = attempt.problem
    params = attempt.parameters
    settings = np.column_stack([problem.rows.task, problem.rows.inputs])
    distinct, replicate_group = np.unique(settings, axis=0, return_inverse=True)
    parameters_per_row = effective_parameters(params, problem.n_dims) / len(distinct)
    akaike = 1 + 2 * parameters_per_row

    has_firm_priors = bool(problem.kernel.class_counts)
    may_overfit = parameters_per_row > _MAX_PARAMETERS_PER_ROW and not has_firm_priors
    n_to_hold_out = len(distinct) - len(params.latent_mean)  # every task keeps one
    can_hold_out = _n_blocks(attempt.data) == 1 and not problem.rows.are_differences and n_to_hold_out >= _MIN_HELD_OUT
    if not (may_overfit and can_hold_out):
        return akaike
    z_scores = _held_out_z_scores(attempt, replicate_group, max_iter, rng, monitor)
    return np.clip((np.quantile(z_scores, 0.9) / Z_90) ** 2, akaike, max(akaike, _MAX_INFLATION))


def _held_out_z_scores(
    attempt: TaskAttempt, replicate_group: np.ndarray, max_iter: int, rng: np.random.Generator, monitor: Monitor
) -> np.ndarray:
    """The absolute residuals of fresh fits on held-out rows, in predictive standard deviations."""
    rows = attempt.problem.rows
    block_length = attempt.data.values.shape[1]  # the same padding reuses the compiled program

    def report_progress(_value: float) -> None:
        monitor.record(-np.inf)  # the objective of a fold must not enter the history

    z_scores = []
    for split in folds.splits(_folds_that_keep_every_task(rows.task, replicate_group, rng)):
        problem = attempt.problem._replace(rows=rows.take(split.training))
        data = as_blocks(problem.rows, rng, min_length=block_length)
        params = optimise(problem, data, 1, max_iter, rng, monitor, report_progress).parameters
        posterior = TaskPosterior.from_fit(problem.kernel, params, problem.rows, inflation=1)
        held_out = rows.take(split.held_out)
        prediction = posterior.predict(TaskPoints(held_out.inputs, held_out.task))
        std = np.sqrt(prediction.var + prediction.noise + params.error_factor * held_out.error_var)
        z_scores.append(np.abs(held_out.values - prediction.mean) / std)
    return np.concatenate(z_scores)


def _folds_that_keep_every_task(task: np.ndarray, replicate_group: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Each row's fold. Replicates leave together, and one random set of them in each task never leaves."""
    fold = folds.by_group(replicate_group, _N_FOLDS, rng)
    shuffled = rng.permutation(len(task))
    _, first_of_each_task = np.unique(task[shuffled], return_index=True)
    kept_groups = replicate_group[shuffled[first_of_each_task]]
    fold[np.isin(replicate_group, kept_groups)] = folds.NEVER_HELD_OUT
    return fold
