"""Finding things in an AnnData as scanpy does: which matrix, which genes, and which columns of obs."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from difflib import get_close_matches
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from anndata import AnnData
from anndata.utils import make_index_unique

from gplvm.data.checks import warn
from gplvm.io.tables import listed
from gplvm.singlecell.inputs.table import ABSENT, ExpressionTable
from gplvm.singlecell.inputs.totals import CellTotals, unlogged_totals

HIGHLY_VARIABLE = "highly_variable"  # the column of var in which scanpy marks genes
RAW = "raw"  # as the name of a layer, it stands for adata.raw
_MOST_UNMARKED_GENES = 2000  # a usual number of highly variable genes
_CELLS_CHECKED_FOR_COUNTS = 1000


class InputSettings(NamedTuple):
    """What a map must remember of its tool's arguments, to read new cells in the same way."""

    layer: str | None = None
    use_rep: str | None = None
    covariates: tuple[str, ...] = ()
    size_factor_key: str | None = None

    @classmethod
    def from_arguments(
        cls, layer: str | None, use_rep: str | None, covariates: str | Sequence[str], size_factor_key: str | None
    ) -> "InputSettings":
        return cls(layer or None, use_rep or None, tuple(as_names(covariates)), size_factor_key or None)

    @property
    def are_genes(self) -> bool:
        """Whether the columns are genes, and not those of a representation in obsm."""
        return self.use_rep in (None, "X")

    def read_covariates(self, adata: AnnData) -> pd.DataFrame | None:
        if not self.covariates:
            return None
        columns = {name: lookup(adata.obs, name, "covariates", "obs").array for name in self.covariates}
        return pd.DataFrame(columns, adata.obs_names)

    def read_size_factors(self, adata: AnnData) -> np.ndarray | None:
        if self.size_factor_key is None:
            return None
        column = lookup(adata.obs, self.size_factor_key, "size_factor_key", "obs")
        return pd.to_numeric(column.astype(object), errors="coerce").to_numpy(float, na_value=np.nan)


class NamedMatrix(NamedTuple):
    """A matrix of an AnnData, which may be dense, sparse or backed, and unique names for its columns."""

    values: Any
    names: pd.Index
    count_scales: np.ndarray | None = None  # these two as in `ExpressionTable`
    target_total: float | None = None

    def normalised(self, totals: CellTotals, target_total: float | None = None) -> "NamedMatrix":
        """The matrix that reads as logs, after each cell is scaled to the target, which by default is the median."""
        target_total = target_total or totals.median
        return self._replace(count_scales=totals.scales(target_total), target_total=target_total)

    def table(self, positions: np.ndarray, cells: pd.Index, names: pd.Index | None = None) -> ExpressionTable:
        """Some columns, by default under their own names."""
        columns = self.names[positions] if names is None else names
        table = ExpressionTable.from_matrix(self.values, positions, cells, columns)
        return replace(table, count_scales=self.count_scales, target_total=self.target_total)

    def dense_columns(self, positions: np.ndarray) -> np.ndarray:
        """A few genes of every cell."""
        return self.table(positions, pd.RangeIndex(self.values.shape[0]))[:]


def as_names(names: str | Sequence[str] | None) -> list[str]:
    """An argument that takes one name, several or none, as a list."""
    if names is None:
        return []
    return [names] if isinstance(names, str) else list(names)


def lookup(table: Mapping[str, Any] | pd.DataFrame, key: str, argument: str, place: str) -> Any:
    """Return an entry of `adata.obs` or the like, or raise an error that lists the choices, the closest first."""
    if not isinstance(key, str) or key not in table:
        keys = [str(name) for name in table]
        choices = listed(get_close_matches(str(key), keys, n=len(keys) + 1, cutoff=0)) or "nothing"
        raise ValueError(f"{argument} names {key!r}, which is not in adata.{place}. That holds: {choices}.")
    return table[key]


# Which matrix


def layer_name(adata: AnnData, layer: str | None) -> str | None:
    """The layer's key, or None for X. "X" means X too, unless a layer has that name."""
    return None if layer == "X" and layer not in adata.layers else layer


def means_raw(adata: AnnData, layer: str | None) -> bool:
    """Whether to read `adata.raw`, which the layer "raw" stands for, and which stands in for an X that is absent."""
    if adata.raw is None:
        return False
    if layer is None:
        return not adata.n_vars or (not adata.isbacked and adata.X is None)
    return layer == RAW and RAW not in adata.layers


def layer_or_raw(adata: AnnData, layer: str | None, use_raw: bool) -> str | None:
    """Merge the arguments `layer` and `use_raw` into one name."""
    if not use_raw:
        return layer
    if adata.raw is None or layer is not None or RAW in adata.layers:
        raise ValueError("use_raw=True needs adata.raw, and neither a layer argument nor a layer that is named 'raw'.")
    return RAW


def find_matrix(adata: AnnData, layer: str | None, use_rep: str | None = None) -> NamedMatrix:
    if use_rep is not None and use_rep != "X":
        if layer is not None:
            raise ValueError("layer and use_rep both say what to fit. Give only one.")
        values = lookup(adata.obsm, str(use_rep), "use_rep", "obsm")
        names = pd.Index([f"{use_rep} {column + 1}" for column in range(values.shape[1])])
        return NamedMatrix(values.to_numpy() if isinstance(values, pd.DataFrame) else values, names)
    if means_raw(adata, layer):
        return NamedMatrix(adata.raw.X, unique_names(adata.raw.var_names))
    values = adata.X if layer_name(adata, layer) is None else lookup(adata.layers, str(layer), "layer", "layers")
    if values is None or 0 in adata.shape:
        raise ValueError(f"There is no expression in this AnnData, of shape {adata.shape}. Give one with data in X.")
    return NamedMatrix(values, unique_names(adata.var_names))


# Which genes


def unique_names(names: pd.Index) -> pd.Index:
    return make_index_unique(names.astype(str))


def marked_genes(adata: AnnData, mask_var: Any, layer: str | None) -> np.ndarray:
    """The positions of the genes that `mask_var` selects."""
    var = _var(adata, layer)
    if mask_var is None or _lacks_default_marks(var, mask_var):
        mask = np.ones(len(var), bool)
    elif isinstance(mask_var, str):
        mask = np.asarray(lookup(var, mask_var, "mask_var", "var"))
    else:
        mask = np.asarray(mask_var)
    if mask.dtype != bool or mask.shape != (len(var),) or not mask.any():
        raise ValueError(f"mask_var must be True or False for each of the {len(var)} genes, and True for some.")
    warn_if_repeated(var.index, mask)
    return np.flatnonzero(mask)


def training_table(
    adata: AnnData, settings: InputSettings, mask_var: Any, totals: CellTotals | None = None
) -> ExpressionTable:
    """The columns to fit: the chosen genes or the whole representation, without those that never vary.

    With the cells' `totals`, the values are normalised and logged as they are read.
    """
    matrix = find_matrix(adata, settings.layer, settings.use_rep)
    if totals is not None:
        matrix = matrix.normalised(totals)
    if settings.are_genes:
        positions = marked_genes(adata, mask_var, settings.layer)
    elif mask_var is None or _is_default(mask_var):
        positions = np.arange(len(matrix.names))
    else:
        raise ValueError("mask_var chooses genes, and use_rep has none. Give only one.")

    variances = matrix.table(positions, adata.obs_names).variances()
    varies = variances != 0
    if not varies.any():
        raise ValueError(
            f"The chosen columns of adata.{_matrix_name(settings)} are all zero, or the same in every cell, so there "
            "is nothing to map. Check that this is the right matrix."
        )
    positions = positions[varies]

    is_unmarked = settings.are_genes and _lacks_default_marks(_var(adata, settings.layer), mask_var)
    if is_unmarked and len(positions) > _MOST_UNMARKED_GENES:
        warn(
            f"No genes are marked as highly variable, so the {_MOST_UNMARKED_GENES} with the greatest variance are "
            "used. To choose, run scanpy.pp.highly_variable_genes first, or pass mask_var=None for all."
        )
        most_variable = np.argsort(-variances[varies], kind="stable")[:_MOST_UNMARKED_GENES]
        positions = np.sort(positions[most_variable])
    return matrix.table(positions, adata.obs_names)


def matching_table(
    adata: AnnData, settings: InputSettings, fitted_names: np.ndarray, target_total: float | None
) -> ExpressionTable:
    """The columns that a model was fitted on, matched by name. An absent gene reads as missing values.

    If the fitted cells were scaled to a `target_total` and logged, so are these, unless they have been logged already.
    """
    matrix = find_matrix(adata, settings.layer, settings.use_rep)
    if target_total is not None and (totals := unlogged_totals(matrix.values)):
        matrix = matrix.normalised(totals, target_total)
    wanted = pd.Index(fitted_names)
    positions = matrix.names.get_indexer(wanted)
    is_absent = positions == ABSENT
    if is_absent.all():
        raise ValueError(f"The new cells have none of the fitted genes: {listed(wanted)}. Use the same var_names.")
    if is_absent.any():
        absent = wanted[is_absent].sort_values()
        warn(f"These genes are absent from the new cells, and count as missing values: {listed(absent)}")
    return matrix.table(positions, adata.obs_names, wanted)


def _matrix_name(settings: InputSettings) -> str:
    if not settings.are_genes:
        return f"obsm[{settings.use_rep!r}]"
    return "X" if settings.layer is None else f"layers[{settings.layer!r}]"


def _var(adata: AnnData, layer: str | None) -> pd.DataFrame:
    return adata.raw.var if means_raw(adata, layer) else adata.var


def _is_default(mask_var: Any) -> bool:
    return isinstance(mask_var, str) and mask_var == HIGHLY_VARIABLE


def _lacks_default_marks(var: pd.DataFrame, mask_var: Any) -> bool:
    return _is_default(mask_var) and HIGHLY_VARIABLE not in var


# Checks


def require_finite(values: np.ndarray, cells: pd.Index, genes: pd.Index) -> None:
    infinite = np.argwhere(np.isinf(values))
    if len(infinite):
        cell, gene = infinite[0]
        raise ValueError(f"{genes[gene]!r} is infinite in cell {cells[cell]}. Use log1p, not log.")


def warn_if_repeated(names: pd.Index, is_used: np.ndarray | bool = True) -> None:
    repeated = names[names.duplicated() & is_used].unique()
    if len(repeated):
        warn(
            f"More than one gene is named {listed(repeated)}. The later ones are called {repeated[0]}-1 and so on, as "
            "adata.var_names_make_unique() would call them."
        )


def warn_if_counts(values: ExpressionTable) -> None:
    """Warn if the first cells hold only whole numbers, none negative and some above one."""
    first = np.nan_to_num(values[:_CELLS_CHECKED_FOR_COUNTS])
    if first.min() >= 0 and first.max() > 1 and (first == first.round()).all():
        warn(
            "The expression values look like raw counts, but the model expects normalised, logged ones. Prepare them "
            "as the fitted cells were, as with scanpy.pp.normalize_total and scanpy.pp.log1p."
        )
