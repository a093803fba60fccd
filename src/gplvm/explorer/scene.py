"""What a page shows, as plain values and arrays. The scripts in web/ read exactly this."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from gplvm.explorer import summary
from gplvm.explorer.decoder import decoder_of

_MOST_ROWS, _MOST_COORDINATES = 200_000, 1_000_000
_MOST_MEASUREMENTS = 1_500_000
_GUIDES = 600  # rows, which the dimensions that are not shown follow during a drag
_GLIMPSE = 500  # rows, which show how far each column moves over the map


def points_scene(mean: np.ndarray, std: np.ndarray, annotations: pd.DataFrame, colour: str | None) -> dict[str, Any]:
    """The points of any map, with what is known about each. Of very many, a random sample."""
    n_rows, n_dims = mean.shape
    rows = _sample(n_rows, min(_MOST_ROWS, max(_MOST_COORDINATES // n_dims, _MOST_ROWS // 2)))
    return {
        "total": n_rows,
        "rows": rows,
        "guides": _sample(len(rows), _GUIDES),
        "mean": mean[rows].T,
        "std": std[rows].T.astype(np.float32),
        "axes": [{"name": f"h{q + 1}", "column": f"h{q + 1}"} for q in range(n_dims)],
        "annotations": [_annotation(str(name), column.iloc[rows]) for name, column in annotations.items()],
        "colour": colour,
    }


def model_scene(
    model: Any,
    annotations: pd.DataFrame,
    *,
    noun: str,
    item: str,
    warnings: Sequence[str],
    colour: str | None = None,
    measured: Callable[[np.ndarray], np.ndarray] | None = None,
) -> dict[str, Any]:
    """A latent model's rows, mapping and diagnostics.

    `noun` and `item` are the words for a row and a column, and `measured` reads the data of some rows.
    """
    mean = model.embedding_.copy()
    if hasattr(model, "_posterior"):
        mean[:, model.map_.posterior.f.kernel.circular] %= 2 * np.pi
    scene = points_scene(mean, model.embedding_std_, annotations, colour)
    fitted, spread = model.inverse_transform(mean[_sample(len(mean), _GLIMPSE)], return_std=True)
    movement = (np.log1p(fitted) if model.map_.units.counts else fitted / model.scale_).std(0)
    decoder = decoder_of(model.map_, np.argsort(-movement, kind="stable"))
    names = getattr(model, "feature_names_in_", [f"column {d + 1}" for d in range(fitted.shape[1])])
    has_room = len(scene["rows"]) * len(names) <= _MOST_MEASUREMENTS
    # Single precision is enough for departures from the centre.
    departures = (measured(scene["rows"]) - decoder["centre"]).astype(np.float32) if measured and has_room else None
    return scene | {
        "noun": noun,
        "item": item,
        "decoder": decoder,
        "columns": {
            "names": [str(name) for name in names],
            "low": np.maximum((fitted - 2 * spread).min(0), 0 if model.map_.units.counts else -np.inf),
            "high": (fitted + 2 * spread).max(0),
            "measured": departures,
        },
        "relevance": model.relevance_,
        "lead": summary.lead(model, noun, item),
        "summary": summary.facts(model, fitted, noun) + summary.omissions(scene, decoder, noun, item),
        **summary.progress(model, warnings),
    }


def _sample(n_rows: int, most: int) -> np.ndarray:
    """Random, since every kth row may be of one kind."""
    return np.sort(np.random.default_rng(0).permutation(n_rows)[:most])


def _annotation(name: str, column: pd.Series) -> dict[str, Any]:
    """The distinct texts of a column, and the number of each row's."""
    ordered = isinstance(column.dtype, pd.CategoricalDtype)
    codes, levels = pd.factorize(column.map(str, "ignore") if column.dtype == object else column, sort=ordered)
    # NumPy gives a float the shortest text that is exact in its own precision.
    levels = np.asarray(levels) if ordered or levels.dtype.kind == "f" else levels
    texts = [str(level).removesuffix(".0" * (levels.dtype.kind == "f")) for level in levels]
    codes = np.where(codes < 0, len(texts), codes).astype(np.min_scalar_type(len(texts)))
    return {"name": name, "levels": [*texts, ""], "codes": codes, "ordered": ordered}
