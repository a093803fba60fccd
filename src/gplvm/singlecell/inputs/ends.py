"""The end states that a user gives: cells, or clusters of cells."""

from collections.abc import Mapping
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from anndata import AnnData

from gplvm.data.checks import warn
from gplvm.io.tables import listed
from gplvm.singlecell.inputs.roots import row_of

_CURE = "Give a late cell or cluster of each lineage."


class GivenEnd(NamedTuple):
    """One end, as rows of the AnnData."""

    rows: np.ndarray
    description: str  # for messages
    name: str | None  # the user's, or that of its class


def read_ends(adata: AnnData, ends: Any, label_key: str | None, root: str | None) -> list[GivenEnd]:
    """Check the argument `ends` of `tl.lineages`. `label_key` must be in obs, and `root` is the root cell's name."""
    labels = None if label_key is None else adata.obs[label_key].astype(str)
    if isinstance(ends, Mapping):
        given = [_read_end(adata, end, labels)._replace(name=str(name)) for name, end in ends.items()]
    else:
        given = [_read_end(adata, end, labels) for end in (ends if pd.api.types.is_list_like(ends) else [ends])]
    if not given:
        raise ValueError(f"ends is empty. {_CURE} With None, they are found.")

    for end in given:
        if root in adata.obs_names[end.rows]:
            raise ValueError(f"The end {end.description} {'is' if len(end.rows) == 1 else 'holds'} the root. {_CURE}")
    for first, second in combinations(given, 2):
        shared = np.intersect1d(first.rows, second.rows)
        if len(shared):
            raise ValueError(f"The end cell {adata.obs_names[shared[0]]!r} is given twice. {_CURE}")
    return given


def _read_end(adata: AnnData, end: Any, labels: pd.Series | None) -> GivenEnd:
    """A text may name both a class and a cell, as numbers often do. It then means the cell."""
    if pd.api.types.is_list_like(end):
        rows = _rows_of_cluster(adata, end)
        return GivenEnd(rows, f"with the cells {listed(adata.obs_names[rows])}", None)
    if isinstance(end, str) and labels is not None:
        is_class = (labels == end).any()
        if is_class and end not in adata.obs_names:
            return GivenEnd(np.flatnonzero(labels == end), repr(end), end)
        if is_class:
            warn(f"The end {end!r} names both a cell and a class, and is taken as the cell. A mask can give the class.")
        if end not in adata.obs_names:
            raise ValueError(
                f"An end is {end!r}, which is neither a cell nor a class of {labels.name!r}. Its classes are: "
                f"{listed(labels.unique())}."
            )
    row = row_of(adata, end, "An end")
    return GivenEnd(np.array([row]), f"cell {adata.obs_names[row]!r}", None)


def _rows_of_cluster(adata: AnnData, cells: Any) -> np.ndarray:
    """The rows of a mask, or of a list of names or positions."""
    cells = np.asarray(list(cells))
    if cells.dtype != bool:
        rows = np.unique([row_of(adata, cell, "A cell of an end") for cell in cells.tolist()])
    elif cells.shape == (adata.n_obs,):
        rows = np.flatnonzero(cells)
    else:
        raise ValueError(
            f"An end is a mask of {len(cells)} cells, but there are {adata.n_obs}. Give one of all the cells."
        )
    if not len(rows):
        raise ValueError(f"An end has no cells. {_CURE}")
    return rows
