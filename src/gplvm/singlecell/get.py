"""Results that the tools stored in an AnnData, in a form to work with."""

from collections.abc import Sequence
from difflib import get_close_matches

import numpy as np
import pandas as pd
from anndata import AnnData

from gplvm.models.bayesian import BayesianGPLVM
from gplvm.singlecell.results import TRENDS, CellMap
from gplvm.singlecell.trends import stored
from gplvm.tables import listed

__all__ = ["model", "trends"]


def model(adata: AnnData, key: str | None = None) -> BayesianGPLVM:
    """The fitted model under `uns[key]`: by default that of `pseudotime`, or else of `embed` or `cell_cycle`.

    Its coordinates are those of `obsm[f"{key}_latent"]`, and its columns are `feature_names_in_`.
    """
    return CellMap.read(adata, key).model


def trends(adata: AnnData, genes: str | Sequence[str] | None = None, *, key: str = TRENDS) -> pd.DataFrame:
    """The courses of some genes, or of all, with a row for each gene, lineage and time.

    The columns are `gene`, `lineage`, `time`, `mean`, `std` (of the course) and `noise_std` (of cells about it).
    """
    entry = stored(adata, key)
    fitted = pd.Index(entry["genes"])
    genes = list(fitted if genes is None else [genes] if isinstance(genes, str) else genes)
    for gene in pd.Index(genes).difference(fitted)[:1]:
        nearest = listed(get_close_matches(str(gene), fitted, 3, 0))
        raise ValueError(
            f"There is no trend for {gene!r}. The nearest names are {nearest}. "
            "To fit genes that are not highly variable, run tl.gene_trends with mask_var=None."
        )
    chosen = fitted.get_indexer(genes)
    columns = {
        "gene": np.array(genes, dtype=object),
        "lineage": np.asarray(entry["lineages"])[:, None, None],
        "time": entry["time"][:, :, None],
        "mean": entry["mean"][..., chosen],
        "std": entry["std"][..., chosen],
        "noise_std": entry["noise_std"][:, None, chosen],
    }
    parts = np.broadcast_arrays(*columns.values())
    return pd.DataFrame({name: np.moveaxis(part, 2, 0).ravel() for name, part in zip(columns, parts, strict=True)})
