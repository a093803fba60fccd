"""Building an AnnData from the tables that the command line takes, normalising it, and writing it."""

from pathlib import Path
from typing import Any

import anndata
import numpy as np
import pandas as pd
from anndata import AnnData
from scipy.sparse import csr_matrix, issparse

from gplvm.data.checks import warn
from gplvm.io import tables
from gplvm.singlecell.inputs import expression
from gplvm.singlecell.inputs.totals import unlogged_totals
from gplvm.singlecell.saved import without_slash


def from_file_table(
    table: tables.Table, annotations: list[str], time: str | None, dropped: list[str], *, has_names: bool
) -> AnnData:
    """Split a table with a row for each cell. Text, identifiers and the `annotations` go to obs. The rest are genes.

    With `has_names`, the first column holds the cells' names, whatever it looks like. Otherwise it names them only if
    it is not a gene and has no repeats. `time` is the column of capture times, and `dropped` columns are ignored.
    """
    tables.require_columns(table, dropped, "--drop")
    kept = [name for name in table if name not in dropped]
    first = kept[0] if kept else None
    texts = table.text(name for name in kept if name in (first, time))
    first_could_name = first is not None and first not in annotations and texts[first].is_unique
    if has_names and first is not None and not first_could_name:
        raise ValueError(f"--cells matches cells by name. Give {table.path} a first column that names each cell once.")

    genes = tables.measurement_columns(table, {*dropped, *annotations})
    genes = [gene for gene in genes if not table.has_unit(gene)]  # a column of values such as 6h is not a gene
    if has_names:
        genes = [gene for gene in genes if gene != first]
    values = table.numbers(genes, cure=", or leave the column out with --drop")
    if time in texts:
        values = _without_restated_times(values, texts[time])
    if values.empty:
        raise ValueError(
            f"{table.path} has no numeric columns left to fit. Give a row for each cell, and a column for each gene."
        )

    obs = _typed(_read_texts(table, [name for name in kept if name not in values], annotations), annotations)
    if first in obs and first_could_name:
        obs = obs.drop(columns=first).set_index(pd.Index(texts[first].to_numpy(), name=first))
    else:
        obs = obs.rename_axis(None if "row" in obs else "row")
    return from_tables(values, obs)


def from_tables(genes: pd.DataFrame, obs: pd.DataFrame) -> AnnData:
    return AnnData(genes.to_numpy(), obs.rename(index=str), pd.DataFrame(index=genes.columns))


def _without_restated_times(values: pd.DataFrame, times: pd.Series) -> pd.DataFrame:
    """Drop any column that only restates the capture time, as in other units. It would pin each cell to its capture."""
    if times.nunique() >= len(times) / 2:  # with hardly two cells to a time, any gene could look like one
        return values
    varies_within_captures = (values.groupby(times).nunique() > 1).any()
    is_constant = values.nunique() < 2
    return values.loc[:, varies_within_captures | is_constant]


def with_unique_genes(adata: AnnData) -> AnnData:
    """Make the genes' names unique. If the genes are only in `raw`, return an AnnData that has them in X."""
    has_layers = any(name is not None for name in adata.layers)
    if expression.means_raw(adata, None) and not has_layers:
        adata = adata.raw.to_adata()
    expression.warn_if_repeated(adata.var_names)
    adata.var_names_make_unique()
    return adata


def annotate(adata: AnnData, table: tables.Table, annotations: list[str]) -> None:
    """Add the columns of a second table to obs. Its first column holds the cells' names."""
    texts = _read_texts(table, list(table), annotations)
    texts = texts.set_index(texts.columns[0])
    repeated = texts.index[texts.index.duplicated()]
    if len(repeated):
        raise ValueError(
            f"{table.path} has more than one row for {repeated[0]!r}. Its first column must name each cell once."
        )
    absent = adata.obs_names.difference(texts.index)
    if len(absent):
        raise ValueError(
            f"{table.path} has no row for these cells: {tables.listed(absent)}. Its first column must name them."
        )
    for name, column in _typed(texts.loc[adata.obs_names], annotations).items():
        adata.obs[name] = column.array


def _read_texts(table: tables.Table, names: list[str], annotations: list[str]) -> pd.DataFrame:
    """Some columns as text. Those among the `annotations` are trimmed, and are empty where a value is missing."""
    texts = table.text(names)
    used = [name for name in names if name in annotations]
    texts[used] = table.classes(used)
    of_classes = [name for name in used if not table.is_numeric(name)]
    if of_classes:
        missing = tables.MissingValues(table)
        for name in of_classes:
            texts.loc[missing.among_classes(name), name] = ""
    return texts


def _typed(texts: pd.DataFrame, annotations: list[str]) -> pd.DataFrame:
    """Turn the `annotations` into numbers where they can be, and all other columns into categories of their text."""
    columns = {}
    for name, text in texts.items():
        column = tables.to_labels(text) if name in annotations else text
        columns[name] = column if column.dtype.kind in "iuf" else column.astype("category")
    return pd.DataFrame(columns, texts.index)


def without_empty_droplets(adata: AnnData, layer: str | None) -> AnnData:
    """The cells alone, with a warning, if the counts are those of an unfiltered matrix."""
    totals = unlogged_totals(expression.find_matrix(adata, layer).values)
    if totals is None or not totals.least_cell_total:
        return adata
    is_cell = totals.totals >= totals.least_cell_total
    warn(
        f"{(~is_cell).sum()} of {adata.n_obs} barcodes have under {totals.least_cell_total:.0f} counts, and are left "
        "out as empty droplets. A filtered matrix, as from Cell Ranger, would tell small cells from them better."
    )
    return adata[is_cell].copy()


def log_normalized(adata: AnnData, layer: str | None) -> np.ndarray | csr_matrix:
    """Scale each cell's counts to the median total, and return log(1 + counts). A sparse matrix stays sparse."""
    given = expression.find_matrix(adata, layer).values
    is_sparse = issparse(given)
    counts: Any = csr_matrix(given, dtype=float) if is_sparse else np.asarray(given, float)
    entries = counts.data if is_sparse else counts
    if not (entries >= 0).all():
        raise ValueError("--normalize needs counts, but some values are negative or missing. Leave it out.")

    totals = np.asarray(counts.sum(1)).reshape(-1, 1)
    has_counts = totals > 0
    median_total = np.median(totals[has_counts]) if has_counts.any() else 0
    factors = median_total / np.where(has_counts, totals, 1)
    if is_sparse:
        return csr_matrix(counts.multiply(factors)).log1p()
    return np.log1p(counts * factors)


def write_h5ad(adata: AnnData, path: Path) -> None:
    """Write the file, with a bar for any slash in the name of an annotation. `adata` keeps its own names."""
    original = adata.obs
    index_name = original.index.name
    adata.obs = original.rename(columns=without_slash).rename_axis(index_name and without_slash(index_name))
    try:
        with anndata.settings.override(allow_write_nullable_strings=True):
            adata.write_h5ad(path)
    finally:
        adata.obs = original
