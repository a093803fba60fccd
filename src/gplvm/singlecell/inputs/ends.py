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
        entries = list(ends.values())
    else:
        entries = list(ends) if pd.api.types.is_list_like(ends) else [ends]
    if not entries:
        raise ValueError(f"ends is empty. {_CURE} With None, they are found.")

    # Cells and clusters are often both numbered. If every end is the number of a cluster, that is no coincidence.
    if labels is not None and all(_is_class(entry, labels) for entry in entries):
        given = [_read_class(str(entry), labels) for entry in entries]
    else:
        given = [_read_end(adata, entry, labels) for entry in entries]
    if isinstance(ends, Mapping):
        given = [end._replace(name=str(name)) for name, end in zip(ends, given, strict=True)]

    for end in given:
        if root in adata.obs_names[end.rows]:
            raise ValueError(f"The end {end.description} {'is' if len(end.rows) == 1 else 'holds'} the root. {_CURE}")
    for first, second in combinations(given, 2):
        shared = np.intersect1d(first.rows, second.rows)
        if len(shared):
            raise ValueError(f"The end cell {adata.obs_names[shared[0]]!r} is given twice. {_CURE}")
    return given


def _is_class(end: Any, labels: pd.Series) -> bool:
    return not pd.api.types.is_list_like(end) and bool((labels == str(end)).any())


def _read_class(name: str, labels: pd.Series) -> GivenEnd:
    return GivenEnd(np.flatnonzero(labels == name), repr(name), name)


def _read_end(adata: AnnData, end: Any, labels: pd.Series | None) -> GivenEnd:
    """One of some ends that are not all classes. If it names both a class and a cell, it means the cell."""
    if pd.api.types.is_list_like(end):
        rows = _rows_of_cluster(adata, end)
        return GivenEnd(rows, f"with the cells {listed(adata.obs_names[rows])}", None)
    if isinstance(end, str) and labels is not None:
        is_class = _is_class(end, labels)
        if is_class and end not in adata.obs_names:
            return _read_class(end, labels)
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
