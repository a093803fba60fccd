"""What every scene has: latent points with their annotations, and a title. `web/types.d.ts` declares the entries."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from gplvm.models.base import dimension_names

# A page has at most so many rows. With many dimensions it has fewer, down to half, to keep to so many coordinates.
_MOST_ROWS = 200_000
_MOST_COORDINATES = 1_000_000
_GUIDES = 600  # rows, which the dimensions that are not shown follow during a drag


def points_scene(mean: np.ndarray, std: np.ndarray, annotations: pd.DataFrame) -> dict[str, Any]:
    """Describe the points of any map, with what is known about each. Of very many, take a random sample."""
    n_rows, n_dims = mean.shape
    room = min(_MOST_ROWS, max(_MOST_COORDINATES // n_dims, _MOST_ROWS // 2))
    rows = random_rows(n_rows, room)
    return {
        "total": n_rows,
        "rows": rows,
        "guides": random_rows(len(rows), _GUIDES),
        "mean": mean[rows].T,
        "std": std[rows].T.astype(np.float32),
        "axes": [{"name": name, "column": name} for name in dimension_names(n_dims)],
        "annotations": [annotation(str(name), column.iloc[rows]) for name, column in annotations.items()],
    }


def page_header(title: str, view: dict[str, Any], warnings: Sequence[str]) -> dict[str, Any]:
    """Return a scene's title, its warnings, and the `view` that shows what is decoded at the probe."""
    return {"title": title, "view": view, "warnings": [str(text) for text in warnings]}


def random_rows(n_rows: int, most: int) -> np.ndarray:
    """Return an ascending index of up to `most` rows. They are random, since every kth row may be of one kind."""
    return np.sort(np.random.default_rng(0).permutation(n_rows)[:most])


def annotation(name: str, column: pd.Series) -> dict[str, Any]:
    """Describe a column by its distinct texts, and the number of each row's. The last text is for missing values."""
    is_categorical = isinstance(column.dtype, pd.CategoricalDtype)
    hashable = column.map(str, na_action="ignore") if column.dtype == object else column
    codes, levels = pd.factorize(hashable, sort=is_categorical)
    if is_categorical:
        levels = np.asarray(levels)
    if levels.dtype.kind == "f":  # NumPy gives a float the shortest text that is exact in its own precision
        texts = [str(level).removesuffix(".0") for level in np.asarray(levels)]
    else:
        texts = [str(level) for level in levels]
    return {
        "name": name,
        "levels": [*texts, ""],
        "codes": np.where(codes < 0, len(texts), codes).astype(np.min_scalar_type(len(texts))),
        # pandas sorts text by its letters, so only another order can be one that the user chose.
        "ordered": is_categorical and (column.dtype.ordered or texts != sorted(texts)),
        "categorical": is_categorical,
    }
