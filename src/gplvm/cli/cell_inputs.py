"""Reading the cells for `gplvm pseudotime`, and checking its options against them before the fit."""

import warnings
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import typer
from anndata import AnnData

from gplvm.cli.options import recorded_warnings
from gplvm.io import tables
from gplvm.singlecell.genes.conditions import read_conditions
from gplvm.singlecell.inputs import expression, files, tenx
from gplvm.singlecell.inputs.ends import read_ends
from gplvm.singlecell.inputs.totals import unlogged_totals
from gplvm.singlecell.pl.explorer import name_column

_NORMALIZED_LAYER = "log_normalized"


class CellColumns(NamedTuple):
    """The columns that the options name."""

    time: str | None
    label: str | None
    lineage: str | None
    batches: list[str]
    covariates: list[str]
    size_factors: str | None
    condition: str | None
    sample: str | None
    ids: list[str]
    dropped: list[str]

    @property
    def colour(self) -> str | None:
        return self.label or self.lineage

    def class_label(self, obs: pd.DataFrame) -> str | None:
        """The column of --label, unless it holds measurements, which can neither name nor give the ends."""
        return None if self.label is None or obs[self.label].dtype.kind == "f" else self.label

    def annotations_by_option(self) -> dict[str, list[str]]:
        """The columns that describe the cells, and so are no genes."""
        names: dict[str, list] = {
            "--time": [self.time],
            "--label": [self.label],
            "--lineage": [self.lineage],
            "--batch": self.batches,
            "--covariate": self.covariates,
            "--size-factors": [self.size_factors],
            "--condition": [self.condition],
            "--sample": [self.sample],
        }
        return {option: [name for name in given if name is not None] for option, given in names.items()}

    def annotations(self) -> list[str]:
        return [name for names in self.annotations_by_option().values() for name in names]


def read_cells(
    data: Path, cells_file: Path | None, columns: CellColumns, reading: tables.ReadOptions, layer: str | None
) -> tuple[AnnData, list[str]]:
    """Read 10x counts, an .h5ad file or a table, with any second table of annotations. Also return the warnings."""
    is_tenx = tenx.is_tenx(data)
    is_matrix = is_tenx or data.suffix.lower() == ".h5ad"
    # No reading option applies to 10x files, just as none does to an .h5ad file.
    reading, cells_file_reading = reading.for_two_files(Path("matrix.h5ad") if is_matrix else data, cells_file)

    with recorded_warnings() as warned:
        if is_matrix:
            reading.refuse(data, ["missing"] if cells_file else [])
            adata = files.with_unique_genes(tenx.read(data) if is_tenx else tables.read_h5ad(data))
            table_columns: list[str] = []
        else:
            adata, table_columns = _read_table(data, reading, columns, has_names=bool(cells_file))
        adata = files.without_empty_droplets(adata, layer)
        if cells_file:
            files.annotate(adata, tables.read_cells(cells_file, cells_file_reading), columns.annotations())

    adata = _drop(adata, columns.dropped, table_columns)
    for option, names in columns.annotations_by_option().items():
        tables.require_columns(adata.obs, names, option)
    tables.require_columns([name_column(adata.obs), *adata.obs], columns.ids, "--id")
    for name in columns.batches:
        adata.obs[name] = adata.obs[name].astype("category")
    return adata, warned


def logged_layer(adata: AnnData, layer: str | None, data: Path, *, always_normalize: bool) -> str | None:
    """The layer that holds logged expression. If the given one does not, a new one is added."""
    totals = unlogged_totals(expression.find_matrix(adata, layer).values)
    if always_normalize:
        adata.layers[_NORMALIZED_LAYER] = files.log_normalized(adata, layer)
    elif totals is None:
        return layer
    elif totals.is_normalised_panel:
        typer.echo(f"{data} holds normalised counts of a few genes, so they are logged.")
        adata.layers[_NORMALIZED_LAYER] = np.log1p(expression.find_matrix(adata, layer).values)
    else:
        typer.echo(f"{data} holds counts, so they are scaled by cell and logged.")
        adata.layers[_NORMALIZED_LAYER] = files.log_normalized(adata, layer)
    return _NORMALIZED_LAYER


def parse_ends(texts: list[str], adata: AnnData, label: str | None) -> dict[str, str] | list[str] | None:
    """Turn the values of --end, each END or NAME=END, into the `ends` of `tl.lineages`."""
    if not texts:
        return None
    cells_by_name = {}
    for text in texts:
        has_name = "=" in text and text not in adata.obs_names
        name, cell = text.split("=", 1) if has_name else (text, text)
        if name in cells_by_name:
            raise ValueError("--end gives the same name twice. Give one cell for each lineage.")
        cells_by_name[name] = cell
    read_ends(adata, cells_by_name, label, root=None)  # fails now, and not after the fit
    none_has_name = list(cells_by_name) == texts
    return texts if none_has_name else cells_by_name


def check_conditions(obs: pd.DataFrame, columns: CellColumns) -> None:
    if columns.condition is not None:
        with warnings.catch_warnings(action="ignore"):  # the test itself warns
            read_conditions(obs, columns.condition, columns.sample)


def report_cells(adata: AnnData, dropped: list[str]) -> None:
    typer.echo(f"Read {adata.n_obs} cells and {adata.n_vars} genes: {tables.listed(adata.var_names)}")
    set_aside = [name for name in (adata.obs_names.name, *adata.obs) if name not in (None, "row")]
    if set_aside:
        typer.echo(f"Set aside as ids, text, labels or times: {tables.listed(set_aside)}")
    if dropped:
        typer.echo(f"Dropped: {tables.listed(dropped)}")


def _read_table(
    path: Path, reading: tables.ReadOptions, columns: CellColumns, *, has_names: bool
) -> tuple[AnnData, list[str]]:
    """Return the cells of a table, and the names of all its columns. An id is no gene, even if it is a number."""
    table = tables.read_cells(path, reading)
    dropped = [name for name in columns.dropped if name in table]
    kept = [name for name in table if name not in dropped]
    if has_names:  # the first column is theirs already
        kept = kept[1:]
    numeric_ids = []
    if columns.ids:
        not_ids = [name for name in table if name not in columns.ids or name not in kept]
        numeric_ids = tables.measurement_columns(table, not_ids)
    annotations = columns.annotations() + numeric_ids
    return files.from_file_table(table, annotations, columns.time, dropped, has_names=has_names), list(table)


def _drop(adata: AnnData, dropped: list[str], table_columns: list[str]) -> AnnData:
    """Remove the genes and annotations that --drop names. Those among a table's own columns have gone already."""
    if not dropped:
        return adata
    tables.require_columns(dict.fromkeys([*adata.obs, *table_columns, *adata.var_names]), dropped, "--drop")
    adata.obs = adata.obs.drop(columns=dropped, errors="ignore")
    is_dropped = adata.var_names.isin(dropped)
    return adata[:, ~is_dropped].copy() if is_dropped.any() else adata
