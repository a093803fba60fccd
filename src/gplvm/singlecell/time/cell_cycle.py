"""`tl.cell_cycle`: a Bayesian GPLVM whose first latent dimension is an angle, by a periodic kernel."""

from collections.abc import Sequence
from os import PathLike
from typing import Any

from anndata import AnnData

from gplvm.data.checks import kernel_names
from gplvm.models.base import without_refits
from gplvm.singlecell import results
from gplvm.singlecell.cell_map import DEFAULT_KEYS, CellMap
from gplvm.singlecell.estimator import make_estimator, scaling_options
from gplvm.singlecell.inputs import selection
from gplvm.singlecell.inputs.expression import HIGHLY_VARIABLE, InputSettings
from gplvm.singlecell.time import curve


def cell_cycle(
    adata: AnnData,
    n_components: int = 1,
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
    """Give each cell an angle on a ring, with `n_components - 1` free dimensions beside it.

    The ring takes up the strongest cyclic pattern, so choose cell cycle genes with `mask_var`. Its zero and its
    direction are arbitrary. The arguments are as in `pseudotime`, and `kernel` is that of the free dimensions.

    Returns
    -------
    None, or the copy. Sets these, and the others of `embed` under the key "gplvm_cycle":

    obs["gplvm_angle"], obs["gplvm_angle_std"]
        In radians, from 0 to 2 pi. With `key_added`, that takes the place of "gplvm".
    obsm["X_gplvm_cycle"]
        The ring in the first two columns, and then the free dimensions.
    obsm["gplvm_cycle_programs"]
        Only if other gene programs distorted a ring of one dimension, and were removed: each cell's activity of each.
    """
    results.require_writable(adata, copy, key_added)
    kernel = ["periodic"]
    if n_components != 1 or "kernel" in model_options:
        kernel += kernel_names(model_options.get("kernel", "rbf"))
    settings = InputSettings.from_arguments(layer, use_rep, covariates, size_factor_key)
    data, outliers = selection.training_data(adata, settings, mask_var, model_options, drop_rare_genes=True)
    options = scaling_options(data.table.shape[1], n_components, are_genes=settings.are_genes)
    options |= model_options | {"kernel": kernel}
    model = without_refits(make_estimator(n_components, random_state, options))

    if n_components == 1:
        sectors = curve.ring_sectors(data, are_genes=settings.are_genes)
        fit = curve.fit_curve(model, data, curve.inducing_counts(options), stages=sectors, checkpoint=checkpoint)
    else:
        fit = curve.CurveFit(model.fit(data.table, checkpoint=checkpoint, **data.row_arguments()), programs=None)
    key = key_added or DEFAULT_KEYS["cell_cycle"]
    cell_map = CellMap("cell_cycle", key, fit.model, settings, outliers, programs=fit.programs)
    return results.store_fit(adata, data.table, cell_map, copy)
