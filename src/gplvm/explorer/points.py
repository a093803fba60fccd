"""What every page shows, as plain values and arrays. web/types.d.ts describes them for the scripts."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

_MOST_ROWS, _MOST_COORDINATES = 200_000, 1_000_000
_GUIDES = 600  # rows, which the dimensions that are not shown follow during a drag


def points_scene(mean: np.ndarray, std: np.ndarray, annotations: pd.DataFrame) -> dict[str, Any]:
    """The points of any map, with what is known about each. Of very many, a random sample."""
    n_rows, n_dims = mean.shape
    rows = sample(n_rows, min(_MOST_ROWS, max(_MOST_COORDINATES // n_dims, _MOST_ROWS // 2)))
    return {
        "total": n_rows,
        "rows": rows,
        "guides": sample(len(rows), _GUIDES),
        "mean": mean[rows].T,
        "std": std[rows].T.astype(np.float32),
        "axes": [{"name": f"h{q + 1}", "column": f"h{q + 1}"} for q in range(n_dims)],
        "annotations": [_annotation(str(name), column.iloc[rows]) for name, column in annotations.items()],
    }


def about(title: str, view: dict[str, Any], warnings: Sequence[str]) -> dict[str, Any]:
    return {"title": title, "view": view, "warnings": [str(text) for text in warnings]}


def sample(n_rows: int, most: int) -> np.ndarray:
    """Random, since every kth row may be of one kind."""
    return np.sort(np.random.default_rng(0).permutation(n_rows)[:most])


def _annotation(name: str, column: pd.Series) -> dict[str, Any]:
    """The distinct texts of a column, and the number of each row's."""
    categorical = isinstance(column.dtype, pd.CategoricalDtype)
    codes, levels = pd.factorize(column.map(str, "ignore") if column.dtype == object else column, sort=categorical)
    # NumPy gives a float the shortest text that is exact in its own precision.
    levels = np.asarray(levels) if categorical or levels.dtype.kind == "f" else levels
    texts = [str(level).removesuffix(".0" * (levels.dtype.kind == "f")) for level in levels]
    codes = np.where(codes < 0, len(texts), codes).astype(np.min_scalar_type(len(texts)))
    # pandas sorts text by its letters, so only another order can be one that the user chose.
    ordered = categorical and (column.dtype.ordered or texts != sorted(texts))
    return {"name": name, "levels": [*texts, ""], "codes": codes, "ordered": ordered, "categorical": categorical}
