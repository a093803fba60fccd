"""Parquet, .npy and .h5ad files. Their sizes are checked from their metadata, and their numbers stay numbers."""

import math
import warnings
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from gplvm.tables import limits
from gplvm.tables.names import completed
from gplvm.tables.numbers import is_text
from gplvm.tables.table import Table

Named = list[tuple[str, pa.ChunkedArray]]


def read_array(path: Path, transpose: bool) -> Table:
    with limits.parsing(path, "an .npy file"), path.open("rb") as file:
        is_first_version = np.lib.format.read_magic(file) == (1, 0)
        read_header = np.lib.format.read_array_header_1_0 if is_first_version else np.lib.format.read_array_header_2_0
        shape, _, dtype = read_header(file)
    if len(shape) != 2 or dtype.kind not in "biuf":
        raise ValueError(f"{path} holds {dtype} of shape {shape}. Save a two-dimensional array of real numbers.")
    rows, columns = shape[::-1] if transpose else shape
    limits.require_shape(rows, columns, path)
    with limits.parsing(path, "an .npy file"):
        values = np.load(path, allow_pickle=False)
    return _table(path, _columns([f"x{j + 1}" for j in range(columns)], values.T if transpose else values))


def read_parquet(path: Path, transpose: bool) -> Table:
    import pyarrow.parquet as pq

    with limits.parsing(path, "a Parquet file"), path.open("rb") as file:
        stated = pq.read_metadata(file)
        rows, columns = stated.num_rows, stated.num_columns
        limits.require_shape(*((columns, rows) if transpose else (rows, columns)), path)
        groups = [stated.row_group(i) for i in range(stated.num_row_groups)]
        parts = [group.column(j) for group in groups for j in range(columns)]
        limits.require_at_most("cells", sum(part.num_values for part in parts), path)
        limits.require_at_most("bytes when expanded", sum(part.total_uncompressed_size for part in parts), path)
        schema = stated.schema.to_arrow_schema()
        # Text is stored once for all its repeats, so it is measured before it is expanded.
        texts = [own.name for own in schema if own.type in (pa.string(), pa.large_string())]
        content = pq.ParquetFile(file, read_dictionary=texts, pre_buffer=False).read(use_threads=False)
        limits.require_at_most("bytes when expanded", sum(map(_expanded_size, content.columns)), path)
        named = [(own.name.strip(), _plain(column)) for own, column in zip(schema, content.columns, strict=True)]
        labels = {own.name.strip() for own in schema if pa.types.is_dictionary(own.type)}
        notes = schema.pandas_metadata or {}
        labels |= {own["field_name"] for own in notes.get("columns", []) if own["pandas_type"] == "categorical"}
        stored = notes.get("index_columns", [])
        indexes = [own for own in named if own[0] in stored]
        named = [own for own in named if own[0] not in stored]
        for own in stored:  # a range is stored as its ends
            if isinstance(own, dict) and (own["name"] or (own["start"], own["step"]) != (0, 1)):
                counts = own["start"] + own["step"] * np.arange(rows)
                taken = own["name"] is None or str(own["name"]) in schema.names
                indexes.append(("" if taken else str(own["name"]), pa.chunked_array([counts])))
        indexes = [("" if name.startswith("__index_level_") else name, column) for name, column in indexes]
    if transpose:
        return _turned(path, indexes + named)
    return _table(path, indexes + named, len(indexes), labels)


def read_h5ad(path: Path) -> Any:
    """The whole AnnData. A sparse matrix counts as the values that it stores."""
    if find_spec("anndata") is None:
        raise ModuleNotFoundError(
            '.h5ad files need anndata. In your clone of gplvm, run: pip install ".[singlecell]"', name="anndata"
        )
    import anndata
    import h5py

    sizes = []

    def measure(_: str, part: Any) -> None:
        if isinstance(part, h5py.Dataset):
            limits.require_at_most("cells", math.prod(part.shape or ()), path)
            sizes.append(math.prod(part.shape or ()) * part.dtype.itemsize)
        else:
            limits.require_at_most("rows", max(part.attrs.get("shape", [0])), path)
            if "_index" in part.attrs:
                limits.require_at_most("rows", max(getattr(part.get(part.attrs["_index"]), "shape", [0])), path)

    with limits.parsing(path, "an .h5ad file", "Write it again with write_h5ad."):
        with h5py.File(path, "r") as file:
            file.visititems(measure)
        limits.require_at_most("bytes of arrays", sum(sizes), path)
        return anndata.read_h5ad(path)


def read_annotated(path: Path) -> Table:
    """The names of the cells, then X, and then obs."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Variable names are not unique")  # which is an error below
        adata = read_h5ad(path)
    if adata.X is None:
        raise ValueError(f"{path} has no matrix X. Copy a layer to X, and write it again.")
    limits.require_shape(adata.n_obs, adata.n_vars, path)
    genes = _columns(list(adata.var_names), adata.X.toarray() if hasattr(adata.X, "toarray") else adata.X)
    obs = [(f"{name}_obs" if name in adata.var_names else name, _from_pandas(own)) for name, own in adata.obs.items()]
    name = adata.obs_names.name or "cell"
    index = ("" if name in adata.var_names or name in adata.obs else name, _from_pandas(adata.obs_names.to_series()))
    return _table(path, [index, *genes, *obs], 1, {name for name, _ in obs})


def _table(path: Path, named: Named, n_indexes: int = 0, labels: set[str] | None = None) -> Table:
    if not named or not len(named[0][1]):
        raise ValueError(f"{path} has no data. It needs one row for each observation.")
    names = completed([name for name, _ in named], path)
    columns = {name: column for name, (_, column) in zip(names, named, strict=True)}
    return Table(path, columns, pd.RangeIndex(1, len(named[0][1]) + 1), set(names[:n_indexes]), labels or set())


def _turned(path: Path, named: Named) -> Table:
    if len(named) < 2 or pa.types.is_floating(named[0][1].type):
        raise ValueError(f"The first column of {path} has no names. With --transpose, it must name each row.")
    (corner, first), *samples = named
    names, kind = [str(name) for name in first.to_pylist()], pa.float64()
    if any(is_text(column) for _, column in samples):
        kind = pa.string()
    cells = pa.chunked_array([column.cast(kind, safe=False).combine_chunks() for _, column in samples]).combine_chunks()
    cells = cells.fill_null("") if kind == pa.string() else cells
    rows = [(name, pa.chunked_array([cells[i :: len(names)]])) for i, name in enumerate(names)]
    return _table(path, [(corner, pa.chunked_array([[name for name, _ in samples]])), *rows], 1)


def _columns(names: list[str], values: np.ndarray) -> Named:
    kind = np.int64 if values.dtype.kind in "bi" else np.float64
    return [(name, pa.chunked_array([own.astype(kind)])) for name, own in zip(names, values.T, strict=True)]


def _from_pandas(column: pd.Series) -> pa.ChunkedArray:
    if isinstance(column.dtype, np.dtype) and column.dtype.kind in "iuf":
        return pa.chunked_array([column.to_numpy()])
    texts = column.map(str) if column.dtype == object else column.astype(str)
    return pa.chunked_array([texts.mask(column.isna(), "").tolist()], pa.string())


def _plain(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """Numbers as they are, and anything else as text."""
    if pa.types.is_dictionary(column.type):
        column = column.cast(column.type.value_type)
    if pa.types.is_integer(column.type) or pa.types.is_floating(column.type):
        return column
    if column.type in (pa.string(), pa.large_string()) or pa.types.is_decimal(column.type):
        return column.cast(pa.string()).fill_null("")
    return _from_pandas(column.to_pandas())


def _expanded_size(column: pa.ChunkedArray) -> int:
    if not pa.types.is_dictionary(column.type) or column.type.value_type not in (pa.string(), pa.large_string()):
        return column.nbytes
    return sum(pc.sum(pc.binary_length(own.dictionary).take(own.indices)).as_py() or 0 for own in column.chunks)
