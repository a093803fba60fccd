"""A root cell, in place of capture times."""

import warnings
from numbers import Integral
from typing import Any

import numpy as np
from anndata import AnnData
from scipy.sparse.csgraph import dijkstra
from sklearn.metrics import pairwise_distances_argmin_min

from gplvm.fitting.initialise import layouts
from gplvm.singlecell.cells import Cells

_GRAPH_CELLS = 2000
_COMPONENTS = 15
_NEIGHBOURS = 15


def position(adata: AnnData, root: str | int | None) -> int | None:
    """The row of the root cell, if there is one."""
    root = adata.uns.get("iroot") if root is None else root
    if root is None:
        warnings.warn(
            "There are no capture times and no root, so the direction of pseudotime is arbitrary. "
            "Give time_key, or an early cell as root (--time or --root on the command line).",
            stacklevel=3,
        )
        return None
    if isinstance(root, Integral) and not isinstance(root, bool) and 0 <= int(root) < adata.n_obs:
        return int(root)
    rows = np.flatnonzero(adata.obs_names == root) if isinstance(root, str) else np.array([])
    if len(rows) != 1:
        other = "" if isinstance(root, str) else f", or its position from 0 to {adata.n_obs - 1}"
        raise ValueError(
            f"The root is {root!r}, which names {len(rows)} cells. Give the name of one, such as "
            f"{adata.obs_names[0]!r}{other}."
        )
    return int(rows[0])


def prior(cells: Cells, root: int) -> dict[str, Any]:
    """A loose prior from each cell's distance to the root, along the graph of similar cells."""
    sample = cells.normalised(cells.sample())
    mean = sample.mean()
    centred = np.nan_to_num(sample - mean)
    axes = centred.T @ layouts.pca(centred, _COMPONENTS)
    axes /= np.linalg.norm(axes, axis=0) + 1e-300
    scores = np.vstack([np.nan_to_num(cells.normalised(block) - mean) @ axes for block in cells.blocks()])
    empty = np.concatenate([np.isnan(cells[block]).all(1) for block in cells.blocks()])
    nodes = np.append(root, np.random.default_rng(0).permutation(np.flatnonzero(~empty))[:_GRAPH_CELLS])
    along = dijkstra(layouts.neighbour_graph(scores[nodes], _NEIGHBOURS), directed=False, indices=0)
    distance = along[pairwise_distances_argmin_min(scores, scores[nodes])[0]]
    return {"prior_mean": distance / distance[~empty].std(), "prior_std": np.where(empty, 2, 0.4)}
