"""The share of a task's variance that the other tasks do not predict."""

import numpy as np
import pandas as pd
import pytest

from gplvm import LVMOGP
from gplvm.multitask.conditioning import DenseProcess
from gplvm.multitask.specific_share import estimate_specific_share


def posterior_of(specific_std, n_tasks=5):
    """Tasks that share a sine, and each add a wave of their own."""
    rng = np.random.default_rng(0)
    task = np.arange(n_tasks).repeat(20)
    x = rng.uniform(0, 6, len(task))
    specific = np.sin(rng.uniform(2, 4, n_tasks)[task] * x + rng.uniform(0, 6, n_tasks)[task])
    y = np.sin(x) + specific_std * specific + 0.05 * rng.standard_normal(len(x))
    model = LVMOGP(task_column="task", n_starts=1, random_state=0).fit(pd.DataFrame({"x": x, "task": task}), y)
    return model.map_.posterior


def test_it_equals_conditioning_on_the_other_tasks_in_turn():
    posterior = posterior_of(0.6)
    rows = posterior.rows
    variances = []
    for task in range(5):
        others = DenseProcess(posterior.prior, rows.take(rows.task != task))
        left_out = rows.take(rows.task == task)
        residuals = left_out.values - others.kernel_product(left_out, others.weights)
        variances.append([residuals.var(), left_out.values.var()])
    unexplained, total = np.sum(variances, 0)
    assert 0.1 < unexplained / total < 0.7
    assert estimate_specific_share(posterior) == pytest.approx(unexplained / total, rel=1e-4)


def test_tasks_that_agree_are_trusted_and_a_single_task_is_not():
    assert estimate_specific_share(posterior_of(0)) < 0.05
    assert estimate_specific_share(posterior_of(0, n_tasks=1)) == 0.75
