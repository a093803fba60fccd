"""A new task whose first rows all lie where the old tasks are highest."""

import numpy as np
import pandas as pd
import pytest

from gplvm import LVMOGP


def peak(x):
    return 80 * np.exp(-(x**2))


@pytest.mark.parametrize("offset", [0, 30])
def test_its_level_is_not_taken_from_those_rows_alone(offset):
    rng = np.random.default_rng(0)
    old = pd.DataFrame({"x": rng.uniform(-3, 3, 60), "task": np.repeat(["a", "b", "c"], 20)})
    model = LVMOGP(task_column="task", standardize=True, n_starts=1, random_state=0)
    model.fit(old, peak(old.x) + rng.normal(size=60))

    first = pd.DataFrame({"x": [-0.3, 0, 0.2, 0.4], "task": "new"})
    adapted = model.adapt(first, offset + peak(first.x) + rng.normal(size=4))
    far = pd.DataFrame({"x": [-2.5, 2.5], "task": "new"})
    np.testing.assert_allclose(adapted.predict(far), offset, atol=15)
