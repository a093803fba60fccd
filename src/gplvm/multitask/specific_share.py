"""The share of a new task's variance that is task-specific, estimated by leaving out one fitted task at a time.

A search that trusts the old tasks fully never tries what failed for them. One that trusts them too little wastes runs.
"""

import numpy as np

from gplvm.core.regression import DenseRegression
from gplvm.multitask.kernel import noise_covariance
from gplvm.multitask.posterior import TaskPosterior

_MAX_ROWS = 1000  # which bounds the cubic cost
_MIN_SHARE = 0.02  # old tasks that agree exactly do not prove that the next will
_MAX_SHARE = 0.75  # a larger one would ignore the old tasks, whatever the new one's first rows show


def estimate_specific_share(posterior: TaskPosterior) -> float:
    """The share of the variance within the fitted tasks that is left when each is predicted from the others.

    With C the covariance of the rows, a task's residuals are inv(inv(C)[t, t]) (inv(C) y)[t], as in Rasmussen and
    Williams (2006, section 5.4.2). The kernel and the tasks' positions are not fitted again. A task's constant offset
    does not count, since a new task has one anyway.
    """
    if posterior.n_fitted_tasks == 1:
        return _MAX_SHARE
    evenly_spaced = np.linspace(0, posterior.rows.n_rows - 1, _MAX_ROWS).astype(int)
    rows = posterior.rows.take(np.unique(evenly_spaced))
    covariance = posterior.prior.covariance(rows, rows) + noise_covariance(rows.error_var, rows.chain)
    regression = DenseRegression(covariance, rows.values)
    precision = regression.solve(np.eye(rows.n_rows))

    unexplained = 0.0
    total = 0.0
    for task in np.unique(rows.task):
        of_task = rows.task == task
        residuals = np.linalg.solve(precision[np.ix_(of_task, of_task)], regression.weights[of_task])
        unexplained += len(residuals) * residuals.var()
        total += len(residuals) * rows.values[of_task].var()
    if total == 0:
        return _MAX_SHARE
    return float(np.clip(unexplained / total, _MIN_SHARE, _MAX_SHARE))
