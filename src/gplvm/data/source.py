"""The user's table, read a block of rows at a time, so that a large or sparse one is never dense as a whole."""

from collections.abc import Iterator
from hashlib import sha256
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.base import BaseEstimator
from sklearn.utils.validation import validate_data

from gplvm.data import checks
from gplvm.runtime.memory import available, gigabytes

_BLOCK_ENTRIES = 2_000_000


class Source:
    """Takes arrays, DataFrames, sparse matrices, AnnData, and arrays on disk that can be indexed by rows.

    `fitting` gives the model the table's columns, which otherwise must match its own.
    """

    def __init__(self, model: BaseEstimator, Y: Any, *, fitting: bool, counts: bool = False) -> None:
        self._model, self.counts = model, counts
        is_annotated = hasattr(Y, "var_names")
        names, self._given = (Y.var_names, Y.X) if is_annotated else (getattr(Y, "columns", None), Y)
        self._labels = (
            Y.obs_names if is_annotated else Y.index if isinstance(getattr(Y, "index", 0), pd.Index) else None
        )
        self._matrix = by_rows(self._given)
        lazy = is_annotated or _is_lazy(self._matrix)
        head = _plain(self._rows(slice(2)) if lazy else self._matrix)
        checked = validate_data(
            model,
            pd.DataFrame(head, columns=names) if lazy and names is not None else head,
            reset=fitting,
            dtype=np.float64,
            order="C",
            ensure_all_finite=False,
            ensure_min_samples=2 if fitting else 1,
        )
        self._matrix = self._matrix if lazy else checked
        self.shape: tuple[int, int] = self._matrix.shape

    def __len__(self) -> int:
        return self.shape[0]

    def column_name(self, column: int) -> str:
        names = getattr(self._model, "feature_names_in_", None)
        return str(column) if names is None else repr(names[column])

    def blocks(self) -> Iterator[slice]:
        return row_blocks(*self.shape)

    def read(self, rows: slice | np.ndarray) -> np.ndarray:
        """Some rows as float64, with NaN in their gaps. An index must ascend."""
        if isinstance(rows, np.ndarray) and rows[-1] - rows[0] == len(rows) - 1:
            rows = slice(rows[0], rows[-1] + 1)
        values = np.ascontiguousarray(_plain(self._rows(rows)), dtype=np.float64)
        limits = "Replace it with a number between -1e100 and 1e100, or with NaN if it is missing."
        self._refuse(np.abs(values) > checks.LARGEST, values, rows, limits)
        if self.counts:
            cure = 'This likelihood is for raw counts. Give those, or use likelihood="gaussian".'
            self._refuse(np.abs(values.round()) - values != 0, values, rows, cure)
        return values

    def whole(self) -> np.ndarray:
        self.require_room()
        return self.read(slice(0, len(self)))

    def require_room(self) -> None:
        """For what works on the whole dense table, and holds a few copies of it."""
        (n_rows, n_columns), needed = self.shape, 4 * 8 * self.shape[0] * self.shape[1]
        if n_rows * n_columns > _BLOCK_ENTRIES and needed > (room := available()):
            raise ValueError(
                f"This needs all {n_rows:,} rows by {n_columns:,} columns at once, in about {gigabytes(needed)} of "
                f"memory, and {gigabytes(room)} is free. Give it at most {int(n_rows * room / needed):,} rows at a "
                "time. BayesianGPLVM and GPLVM can fit and transform any number."
            )

    def digest(self) -> str:
        total = sha256(str(self.shape).encode())
        for block in self.blocks():
            total.update(np.nan_to_num(self.read(block), nan=np.inf).tobytes())
        return total.hexdigest()

    def completed(self, fills: np.ndarray, std: np.ndarray) -> tuple[Any, Any]:
        """The caller's kind of table with these values in its gaps, row by row, and one of their error bars."""
        if sparse.issparse(self._rows(slice(1))):
            filled = sparse.vstack([self._rows(block) for block in self.blocks()], "csr").copy()
            filled.sum_duplicates()
            gaps, spread = np.isnan(filled.data), filled.astype(float) * 0
            filled.data[gaps], spread.data[gaps] = fills, std
            form = getattr(self._given, "format", "csr")
            return filled.asformat(form), spread.asformat(form)
        filled, spread = self.whole().copy(), np.zeros(self.shape)
        gaps = np.isnan(filled)
        filled[gaps], spread[gaps] = fills, std
        if isinstance(self._given, pd.DataFrame):
            return _frame_like(self._given, filled, gaps), pd.DataFrame(spread, self._given.index, self._given.columns)
        dtype = (
            self._given.dtype
            if isinstance(getattr(self._given, "dtype", 0), np.dtype)
            else np.asarray(self._given).dtype
        )
        if dtype.kind == "f":
            return filled.astype(dtype, copy=False), spread
        return filled if gaps.any() else np.array(self._given), spread

    def _rows(self, rows: slice | np.ndarray) -> Any:
        return self._matrix.iloc[rows] if isinstance(self._matrix, pd.DataFrame) else self._matrix[rows]

    def _refuse(self, wrong: np.ndarray, values: np.ndarray, rows: slice | np.ndarray, cure: str) -> None:
        for row, column in np.argwhere(wrong & ~np.isnan(values))[:1] if wrong.any() else ():
            number, name = np.arange(len(self))[rows][row], self.column_name(column)
            label = number if self._labels is None else self._labels[number]
            raise ValueError(f"Row {label}, column {name} holds {values[row, column]}. {cure}")


def row_blocks(n_rows: int, n_columns: int) -> Iterator[slice]:
    """Runs of rows that are small enough to make dense."""
    size = max(_BLOCK_ENTRIES // n_columns, 1)
    return (slice(first, min(first + size, n_rows)) for first in range(0, n_rows, size))


def by_rows(matrix: Any) -> Any:
    """A sparse matrix that is stored by columns would be searched whole for every block."""
    if getattr(matrix, "format", None) == "csc" and hasattr(matrix, "to_memory"):
        matrix = matrix.to_memory()
    return matrix.tocsr() if sparse.issparse(matrix) else matrix


def _is_lazy(matrix: Any) -> bool:
    if len(getattr(matrix, "shape", ())) != 2 or not (isinstance(matrix, pd.DataFrame) or hasattr(matrix, "dtype")):
        return False
    return hasattr(matrix, "format") or not hasattr(matrix, "__array__") or np.prod(matrix.shape) > _BLOCK_ENTRIES


def _plain(block: Any) -> Any:
    if isinstance(block, pd.DataFrame):
        return checks.numeric_frame(block)
    if sparse.issparse(block):
        return block.toarray()
    return np.ma.filled(np.ma.asarray(block, float), np.nan) if np.ma.isMaskedArray(block) else block


def _frame_like(given: pd.DataFrame, filled: np.ndarray, gaps: np.ndarray) -> pd.DataFrame:
    """An integer column that had gaps becomes float."""
    frame = given.copy()
    for column in np.flatnonzero(gaps.any(0)):
        dtype = given.dtypes.iloc[column]
        frame.isetitem(column, pd.Series(filled[:, column], given.index, dtype if dtype.kind == "f" else float))
    return frame
