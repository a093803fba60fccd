"""Running a compiled function over any number of rows."""

from collections.abc import Callable
from typing import Any

import jax
import numpy as np

BATCH = 64


def in_batches(function: Callable, *arrays: Any, size: int = BATCH) -> Any:
    """Every batch has the same size, so that nothing is compiled twice and a row never depends on its company."""
    n_rows = len(arrays[0])
    batches = (np.minimum(np.arange(first, first + size), n_rows - 1) for first in range(0, n_rows, size))
    results = [function(*(None if array is None else array[batch] for array in arrays)) for batch in batches]
    return jax.tree.map(lambda *parts: np.concatenate(parts)[:n_rows], *results)
