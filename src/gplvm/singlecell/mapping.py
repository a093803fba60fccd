"""The tools that fit a map of the cells, and place more cells on one."""

import warnings
from collections.abc import Sequence
from numbers import Real
from os import PathLike
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from gplvm.data.checks import kernel_names, whole_number
from gplvm.models.bayesian import BayesianGPLVM
from gplvm.singlecell import capture, course, results, roots, selection
from gplvm.singlecell.cells import Cells
from gplvm.singlecell.clock import Clock, TimePrior, captures
from gplvm.singlecell.expression import HIGHLY_VARIABLE, lookup
from gplvm.singlecell.results import KEYS, CellMap
from gplvm.tables import listed

_GENES_FOR_OWN_NOISE = 10  # for each dimension: with fewer, one could copy a gene and claim that it has no noise
_BRANCH_INDUCING = 40  # as in Ahmed et al.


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
        Zeros are data, and NaN means missing.
    n_components : int or None
        The number of latent dimensions. None lets the model choose, up to 10.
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
        The map, scaled so that distances are the model's: ready for `scanpy.pp.neighbors`. A lone dimension
        has a column of zeros beside it, so that scanpy can draw it.
    obsm["gplvm_latent"], obsm["gplvm_latent_std"]
        Each cell's posterior in the model's own coordinates.
    uns["gplvm"]
        The settings, the relevance of each dimension, any outliers, and the model, which `get.model` returns.
    """
    results.require_writable(adata, copy, key_added)
    params = selection.settings(layer, use_rep, covariates, size_factor_key)
    table, arguments, outliers = selection.training_cells(adata, params, mask_var, model_options)
    model = _model(n_components, random_state, model_options).fit(table, checkpoint=checkpoint, **arguments)
    return _store(adata, table, CellMap("embed", key_added or KEYS["embed"], model, params, outliers), copy)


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
    """
    results.require_writable(adata, copy, key_added)
    free = kernel_names(model_options.get("kernel", "rbf")) if n_components != 1 or "kernel" in model_options else []
    params = selection.settings(layer, use_rep, covariates, size_factor_key)
    table, arguments, outliers = selection.training_cells(adata, params, mask_var, model_options)
    table = selection.without_rare(table, use_rep)
    options = _scaling(table, use_rep, n_components) | model_options | {"kernel": ["periodic", *free]}
    model = _model(n_components, random_state, options)
    if n_components == 1:
        course.fit_curve(model, table, course.sizes(options), checkpoint=checkpoint, **arguments)
    else:
        model.fit(table, checkpoint=checkpoint, **arguments)
    fitted = CellMap("cell_cycle", key_added or KEYS["cell_cycle"], model, params, outliers)
    return _store(adata, table, fitted, copy)


def pseudotime(
    adata: AnnData,
    time_key: str | None = None,
    n_components: int = 1,
    *,
    prior_std: float | None = None,
    root: str | int | None = None,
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
    """Find each cell's own developmental time, with its capture time as the prior (Ahmed et al., 2019).

    Parameters
    ----------
    adata : AnnData
    time_key : str, optional
        The column of `obs` with the capture times: numbers, labels such as "day 10" or "E7.5", or an ordered
        categorical. NaN means unknown. Pseudotime is in these units, and without them runs from 0 to 1.
    n_components : int
        Dimensions after the first show branches. They can soak up some of the time, so one times cells best.
    prior_std : float, optional
        How far a cell may be from its capture time, in the same units. By default, half the gap to the
        neighbouring capture times, or a quarter if there are further dimensions.
    root : str or int, optional
        The name or position of an early cell, which sets the direction when there are no capture times.
        By default `uns["iroot"]`, as in scanpy.
    covariates, layer, use_rep, mask_var, key_added, random_state, copy, size_factor_key, checkpoint, **model_options
        As in `embed`, but genes are standardised, and each has its own noise if there are ten or more for each
        dimension. Genes seen in under 2% of cells are left out. With one dimension, `n_inducing` grows from a few
        until it is enough, and with more it is 40.

    Returns
    -------
    None, or the copy. Sets these, and the others of `embed` under the key "gplvm_time":

    obs["gplvm_pseudotime"], obs["gplvm_pseudotime_std"]
        With `key_added`, that takes the place of "gplvm".
    obsm["X_gplvm_time"]
        Pseudotime, and then the further dimensions on a matching scale, or zeros if there are none.
    obsm["gplvm_time_programs"]
        Only if other gene programs muddled the order of the captures, and were taken out as further covariates:
        how active each is in each cell.

    Examples
    --------
    >>> import anndata, numpy as np
    >>> rng = np.random.default_rng(0)
    >>> hours = rng.uniform(0, 30, 90)
    >>> X = np.sin(hours[:, None] / 8 + np.arange(20)) + 0.1 * rng.standard_normal((90, 20))
    >>> adata = anndata.AnnData(X)
    >>> adata.obs["captured"] = hours // 10 * 10 + 5
    >>> pseudotime(adata, "captured")
    >>> print(np.corrcoef(adata.obs["gplvm_pseudotime"], hours)[0, 1].round(2))
    1.0
    """
    results.require_writable(adata, copy, key_added)
    if kernel_names(model_options.get("kernel", "rbf"))[0] == "periodic":
        raise ValueError("Pseudotime cannot be periodic. Use tl.cell_cycle, or kernel=['rbf', 'periodic'] for both.")
    labels, times = _capture_times(adata, time_key, prior_std, root)
    start = None if times is not None else roots.position(adata, root)
    params = selection.settings(layer, use_rep, covariates, size_factor_key)
    table, arguments, outliers = selection.training_cells(adata, params, mask_var, model_options)
    table, alone = selection.without_rare(table, use_rep), n_components == 1
    model = _model(n_components, random_state, _scaling(table, use_rep, n_components) | model_options)
    fitted = CellMap("pseudotime", key_added or KEYS["pseudotime"], model, params, outliers, labels)
    arguments["checkpoint"] = checkpoint

    if times is not None:
        fitted.params["time_key"], fitted.prior = time_key, TimePrior.of(times, prior_std, alone=alone)
        arguments |= fitted.prior.arguments(times)
    elif start is not None and np.isnan(table[start : start + 1]).all():
        raise ValueError(f"The root, {adata.obs_names[start]!r}, is an outlier or has no data. Choose another cell.")
    elif start is not None and not alone:
        # A lone dimension has only a direction to settle. Among several, distance from the root says which is time.
        arguments |= roots.prior(table, start)

    if alone and fitted.prior:
        sizes = course.sizes(model_options, fitted.prior.n_knots)
        fitted.model, fitted.programs = course.fit_curve(model, table, sizes, captures(times), **arguments)
    elif alone:
        course.fit_curve(model, table, course.sizes(model_options), **arguments)
    else:
        model.set_params(n_inducing=model_options.get("n_inducing", _BRANCH_INDUCING)).fit(table, **arguments)
    latent = fitted.model.embedding_[:, 0]
    fitted.clock = Clock.of_captures(fitted.prior, times, latent) if fitted.prior else Clock.of_range(latent, start)
    return _store(adata, table, fitted, copy)


def ingest(adata: AnnData, adata_ref: AnnData, *, key: str | None = None, copy: bool = False) -> AnnData | None:
    """Place new cells on the maps of `adata_ref`, each on its own and without refitting.

    Genes are matched by name, and absent ones count as gaps. The cells must be normalised as the reference was,
    and need its layer, `use_rep`, covariates and size factors. Their capture times are used if `obs` has the column.

    Parameters
    ----------
    adata : AnnData
        The new cells. They get the same entries in `obs`, `obsm` and `uns` as the fit gave the reference.
    adata_ref : AnnData
        It is not changed.
    key : str, optional
        The entry of `adata_ref.uns` with the map to use. By default, all of them.
    copy : bool
        Return a copy with the results, and leave `adata` alone.
    """
    results.require_writable(adata, copy)
    placed = []
    for name in results.map_keys(adata_ref, key):
        fitted = CellMap.read(adata_ref, name)
        params, prior = fitted.params, {}
        if fitted.prior and params["time_key"] in adata.obs:
            prior = fitted.prior.arguments(capture.capture_times(adata.obs[params["time_key"]], fitted.labels))
        table, arguments = selection.new_cells(adata, params, fitted.model)
        if fitted.programs:
            arguments["covariates"] = pd.concat([arguments["covariates"], fitted.programs.of_cells(table)], axis=1)
        placed.append((fitted, table, fitted.model.transform(table, return_std=True, **arguments, **prior)))
    adata = results.destination(adata, copy)
    for fitted, table, (mean, std) in placed:
        fitted.write(adata, table, mean, std)
    return adata if copy else None


def _capture_times(
    adata: AnnData, time_key: str | None, prior_std: float | None, root: str | int | None
) -> tuple[dict[str, float], Any]:
    """The time of each label and of each cell, or nothing unless there are at least two times."""
    if prior_std is not None and not (isinstance(prior_std, Real) and 0 < float(prior_std) < np.inf):
        raise ValueError(f"prior_std must be a positive number in the units of the capture times, not {prior_std!r}.")
    if time_key is not None:
        column = lookup(adata.obs, time_key, "time_key", "obs")
        labels = capture.label_times(column)
        times = capture.capture_times(column, labels)
        if pd.Series(times).nunique() > 1:
            if root is not None:
                raise ValueError("The capture times already set the direction. Give time_key or root, but not both.")
            return labels, times
        warnings.warn(
            f"{time_key!r} has fewer than two capture times, so it cannot order the cells. Pseudotime is from 0 to 1.",
            stacklevel=3,
        )
    if prior_std is not None:
        raise ValueError(
            "prior_std is the spread about capture times. Give a time_key with two or more, or leave it out."
        )
    return {}, None


def _scaling(table: Cells, use_rep: str | None, n_components: int) -> dict[str, Any]:
    """Let genes count by how well they follow the map, not by their level. A `use_rep` has a scale of its own."""
    whole_number("n_components", n_components)
    genes = use_rep in (None, "X")
    enough = table.shape[1] >= _GENES_FOR_OWN_NOISE * n_components
    return {"standardize": genes, "noise": "per_column" if genes and enough else "shared"}


def _model(n_components: int | None, random_state: Any, options: dict[str, Any]) -> Any:
    model = BayesianGPLVM(n_components, random_state=random_state)
    for name in options.keys() - model.get_params().keys():
        raise TypeError(f"There is no argument named {name!r}. The model's options are: {listed(model.get_params())}.")
    return model.set_params(**options).set_output(transform="default")


def _store(adata: AnnData, table: Cells, fitted: CellMap, copy: bool) -> AnnData | None:
    for key, entry in results.entries(adata, "gene_trends").items():
        if entry["params"]["time_key"] == fitted.column:
            warnings.warn(
                f"The gene trends in uns[{key!r}] follow the old times. Run tl.gene_trends again.", stacklevel=3
            )
    adata = results.destination(adata, copy)
    fitted.write(adata, table, fitted.model.embedding_.copy(), fitted.model.embedding_std_.copy())
    return adata if copy else None
