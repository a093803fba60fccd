"""Fitting many finite differences, such as the rates of a process.

Successive differences share an error, so they cannot be cut into independent blocks as other rows are. The kernel is
learnt from a sample of stretches instead. A sample can miss the few rows that no smooth function fits, and the
posterior would then swing wildly to pass through them. So the noise is estimated again from all rows.
"""

import numpy as np
from scipy.optimize import minimize_scalar
from scipy.spatial.distance import cdist

from gplvm.multitask.kernel import noise_covariance
from gplvm.multitask.posterior import MAX_CONDITIONING_ROWS, TaskPosterior
from gplvm.multitask.rows import TaskRows

_N_SAMPLED = 288  # in all
_MIN_SAMPLED_PER_TASK = 96  # unless a task then has fewer than this from which to learn its position
_STRETCH_LENGTH = 12  # successive differences are sampled together
_LOG_NOISE_RANGE = (-20, 0)  # of the variance that may be added to standardised values


def sample_of_differences(rows: TaskRows, rng: np.random.Generator) -> TaskRows:
    """Stretches of each task's rows that span its inputs, or all of its rows if they are few."""
    tasks = np.unique(rows.task)
    n_per_task = max(_N_SAMPLED // len(tasks), _MIN_SAMPLED_PER_TASK)
    chosen = []
    for task in tasks:
        index = np.flatnonzero(rows.task == task)
        if len(index) > n_per_task:
            index = index[_farthest_stretches(rows.inputs[index], n_per_task, rng)]
        chosen.append(index)
    return rows.take(np.sort(np.concatenate(chosen)))


def _farthest_stretches(inputs: np.ndarray, n_rows: int, rng: np.random.Generator) -> np.ndarray:
    """The positions of so many rows, by farthest-first traversal, so that rare conditions are among them."""
    stretch = np.arange(len(inputs)) // _STRETCH_LENGTH
    distances = np.full(len(inputs), np.inf)
    farthest = rng.integers(len(inputs))
    chosen: list[int] = []
    while len(chosen) < n_rows:
        added = np.flatnonzero(stretch == stretch[farthest])
        chosen.extend(added)
        distances = np.minimum(distances, cdist(inputs, inputs[added]).min(1))
        distances[added] = -np.inf
        farthest = distances.argmax()
    return np.array(chosen[:n_rows])


def with_noise_of_all_rows(posterior: TaskPosterior) -> TaskPosterior:
    """The posterior with the further white noise that maximises the marginal likelihood of its rows.

    If their covariance has eigenvalues l and their values have coordinates c in its eigenvectors, then the added
    variance s minimises sum(log(l + s) + c^2 / (l + s)).
    """
    rows = posterior.rows.take(np.arange(min(posterior.rows.n_rows, MAX_CONDITIONING_ROWS)))
    covariance = posterior.prior.covariance(rows, rows) + noise_covariance(rows.error_var, rows.chain)
    eigenvalues, eigenvectors = np.linalg.eigh(covariance)
    coordinates = rows.values @ eigenvectors

    def deviance(log_noise: float) -> float:
        variances = eigenvalues.clip(0) + np.exp(log_noise)
        return float(np.sum(np.log(variances) + coordinates**2 / variances))

    added = np.exp(minimize_scalar(deviance, bounds=_LOG_NOISE_RANGE).x)
    params = posterior.prior.parameters
    params = params._replace(task_noise=params.task_noise + added / params.noise)
    return posterior._replace(
        prior=posterior.prior._replace(parameters=params), rows=posterior.rows.with_total_noise(added, np.ones(()))
    )
