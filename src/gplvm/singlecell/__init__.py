"""Pseudotime, branches, the cell cycle and gene trends on AnnData: `tl` computes, `pl` draws and `get` reads back."""

from importlib.util import find_spec

if find_spec("anndata") is None:
    raise ModuleNotFoundError(
        'Single-cell work needs anndata. In your clone of gplvm, run: pip install ".[singlecell]"', name="anndata"
    )

from gplvm.singlecell import get, pl, tl

__all__ = ["get", "pl", "tl"]
