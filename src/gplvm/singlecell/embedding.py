"""`tl.embed`: a Bayesian GPLVM of the cells, with no notion of time."""

from collections.abc import Sequence
from os import PathLike
from typing import Any

from anndata import AnnData

from gplvm.models.multiview import MultiViewGPLVM
from gplvm.singlecell import modalities, results
from gplvm.singlecell.cell_map import DEFAULT_KEYS, CellMap
from gplvm.singlecell.estimator import make_estimator
from gplvm.singlecell.inputs import selection
from gplvm.singlecell.inputs.expression import HIGHLY_VARIABLE, InputSettings


def embed(
    adata: AnnData,
    n_components: int | None = None,
    *,
    covariates: str | Sequence[str] = (),
    layer: str | None = None,
    use_rep: str | None = None,
    mask_var: Any = HIGHLY_VARIABLE,
    key_added: str | None = None,
    random_state: Any = 0,
    copy: bool = False,
    size_factor_key: str | None = None,
    checkpoint: str | PathLike[str] | None = None,
    **model_options: Any,
) -> AnnData | None:
    """Map the cells with a Bayesian GPLVM.

    Parameters
    ----------
    adata : AnnData
        Normalised, logged expression, or raw counts with a `likelihood` for them: dense, sparse or backed.
        Zeros are data, and NaN means missing. A MuData gets a `MultiViewGPLVM`, with a view for each modality, and
        `uns["gplvm"]["view_relevance"]` says what they share.
    n_components : int or None
        The number of latent dimensions. None lets the model choose, up to 40.
    covariates : str or list of str
        Columns of `obs` to keep out of the map, such as a batch. Numbers get a slope, and classes an offset each.
    layer, use_rep : str, optional
        Fit this entry of `layers`, or of `obsm`, in place of `X`.
    mask_var : str, boolean array or None
        The genes to use. By default those marked as highly variable, or if none are, the 2000 that vary most.
        None uses all.
    key_added : str, optional
        Store the results under this key in both `obsm` and `uns`.
    random_state : int
        The same integer gives the same fit.
    copy : bool
        Return a copy with the results, and leave `adata` alone.
    size_factor_key : str, optional
        For counts, the column of `obs` with each cell's size factor. By default, its total over the chosen genes.
    checkpoint : path, optional
        As in `BayesianGPLVM.fit`.
    **model_options
        Passed to `BayesianGPLVM`, such as `likelihood="negative_binomial"`, `kernel`, `n_inducing` or `noise`.

    Returns
    -------
    None, or the copy. Sets these:

    obsm["X_gplvm"]
        The model's `metric_coordinates`, ready for `scanpy.pp.neighbors`. A map of one dimension gets a second
        column of zeros, so that scanpy can draw it.
    obsm["X_gplvm_map"], obsm["gplvm_map_std"]
        The picture of `gplvm.project`, for `scanpy.pl.embedding(adata, "gplvm_map")`, and its error bars.
    obsm["gplvm_latent"], obsm["gplvm_latent_std"]
        Each cell's point in the model's own coordinates, and error bars that include how far refits disagree.
    uns["gplvm"]
        The settings, the relevance of each dimension, any outliers, and the model, which `get.model` returns.
    """
    settings = InputSettings.from_arguments(layer, use_rep, covariates, size_factor_key)
    key = key_added or DEFAULT_KEYS["embed"]
    if modalities.is_mudata(adata):
        modalities.refuse_unsupported(settings, checkpoint, model_options)
        mdata = adata.copy() if copy else adata
        multiview = MultiViewGPLVM(n_components, random_state=random_state, **model_options)
        modalities.embed(mdata, multiview, settings, mask_var, key)
        return mdata if copy else None

    results.require_writable(adata, copy, key_added)
    data, outliers = selection.training_data(adata, settings, mask_var, model_options)
    model = make_estimator(n_components, random_state, model_options)
    model.fit(data.table, checkpoint=checkpoint, **data.row_arguments())
    cell_map = CellMap("embed", key, model, settings, outliers, metric=model.map_.metric)
    return results.store_fit(adata, data.table, cell_map, copy)
