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

_BLOCK_ENTRIES = 2_000_000  # 16 MB of float64. A table with more is read a block at a time.
_DENSE_COPIES = 4  # that a method holds if it works on the whole table


class Source:
    """A reader of an array, a DataFrame, a sparse matrix, an AnnData, or an array on disk that can be indexed by rows.

    With `fitting`, the table's columns are recorded on the model. Otherwise they must match those that it recorded.
    """

    def __init__(self, model: BaseEstimator, Y: Any, *, fitting: bool, counts: bool = False) -> None:
        self._model = model
        self.counts = counts  # whether the entries must be counts

        is_anndata = hasattr(Y, "var_names")
        self._given = Y.X if is_anndata else Y
        column_names = Y.var_names if is_anndata else getattr(Y, "columns", None)
        self._row_labels = Y.obs_names if is_anndata else _pandas_index(Y)
        self._matrix = by_rows(self._given)

        # scikit-learn would make the whole table dense, so of one that is read in blocks it sees only two rows.
        in_blocks = is_anndata or _is_read_in_blocks(self._matrix)
        shown = _as_dense(self._rows(slice(2)) if in_blocks else self._matrix)
        if in_blocks and column_names is not None:
            shown = pd.DataFrame(shown, columns=column_names)
        checked = validate_data(
            model,
            shown,
            reset=fitting,
            dtype=np.float64,
            order="C",
            ensure_all_finite=False,
            ensure_min_samples=2 if fitting else 1,
        )
        if not in_blocks:
            self._matrix = checked
        self.shape: tuple[int, int] = self._matrix.shape

    def __len__(self) -> int:
        return self.shape[0]

    @property
    def column_names(self) -> np.ndarray | None:
        """The names that the model has recorded, if its table had any."""
        return getattr(self._model, "feature_names_in_", None)

    def column_name(self, column: int) -> str:
        """What a message should call the column at this position."""
        names = self.column_names
        return str(column) if names is None else repr(names[column])

    def blocks(self) -> Iterator[slice]:
        """Runs of rows that are small enough to `read`, and together cover the table."""
        return row_blocks(*self.shape)

    def read(self, rows: slice | np.ndarray) -> np.ndarray:
        """Some rows as float64, with NaN for missing values. An index must ascend."""
        if isinstance(rows, np.ndarray) and rows[-1] - rows[0] == len(rows) - 1:  # a slice is quicker on disk
            rows = slice(rows[0], rows[-1] + 1)
        values = np.ascontiguousarray(_as_dense(self._rows(rows)), dtype=np.float64)
        advice = "Replace it with a number between -1e100 and 1e100, or with NaN if it is missing."
        self._refuse(np.abs(values) > checks.LARGEST, values, rows, advice)
        if self.counts:
            advice = 'This likelihood is for raw counts. Give those, or use likelihood="gaussian".'
            self._refuse((values < 0) | (values != values.round()), values, rows, advice)
        return values

    def whole(self) -> np.ndarray:
        """All the rows, as `read` gives them, if there is memory for that."""
        self.require_room()
        return self.read(slice(0, len(self)))

    def require_room(self) -> None:
        """Refuse a table of which a few dense copies would not fit in memory."""
        n_rows, n_columns = self.shape
        if n_rows * n_columns <= _BLOCK_ENTRIES:
            return
        needed = _DENSE_COPIES * np.dtype(np.float64).itemsize * n_rows * n_columns
        room = available()
        if needed > room:
            raise ValueError(
                f"This needs all {n_rows:,} rows by {n_columns:,} columns at once, in about {gigabytes(needed)} of "
                f"memory, and {gigabytes(room)} is free. Give it at most {int(n_rows * room / needed):,} rows at a "
                "time. BayesianGPLVM and GPLVM take any number, unless they have inputs or groups."
            )

    def digest(self) -> str:
        """A hash of the table's shape and values, by which a checkpoint knows it again."""
        total = sha256(str(self.shape).encode())
        for block in self.blocks():
            total.update(np.nan_to_num(self.read(block), nan=np.inf).tobytes())
        return total.hexdigest()

    def fill_missing(self, fills: np.ndarray, std: np.ndarray) -> tuple[Any, Any]:
        """The caller's kind of table with its missing values filled, and a table of their standard deviations.

        `fills` and `std` have an entry for each missing value, row by row.
        """
        if sparse.issparse(self._rows(slice(1))):
            return self._fill_sparse(fills, std)
        filled = self.whole().copy()
        missing = np.isnan(filled)
        filled[missing] = fills
        std_table = np.zeros(self.shape)
        std_table[missing] = std
        given = self._given
        if isinstance(given, pd.DataFrame):
            return _frame_like(given, filled, missing), pd.DataFrame(std_table, given.index, given.columns)
        return _array_like(given, filled, missing), std_table

    def _fill_sparse(self, fills: np.ndarray, std: np.ndarray) -> tuple[Any, Any]:
        filled = sparse.vstack([self._rows(block) for block in self.blocks()], "csr").copy()
        filled.sum_duplicates()  # which also puts each row's entries in the order of their columns
        missing = np.isnan(filled.data)
        filled.data[missing] = fills
        std_table = filled.astype(float) * 0
        std_table.data[missing] = std
        given_format = getattr(self._given, "format", "csr")
        return filled.asformat(given_format), std_table.asformat(given_format)

    def _rows(self, rows: slice | np.ndarray) -> Any:
        return self._matrix.iloc[rows] if isinstance(self._matrix, pd.DataFrame) else self._matrix[rows]

    def _refuse(self, wrong: np.ndarray, values: np.ndarray, rows: slice | np.ndarray, advice: str) -> None:
        """Raise an error that names the first observed entry of these rows that is `wrong`, if there is one."""
        wrong = wrong & ~np.isnan(values)
        if not wrong.any():
            return
        row, column = np.argwhere(wrong)[0]
        position = np.arange(len(self))[rows][row]
        label = position if self._row_labels is None else self._row_labels[position]
        raise ValueError(f"Row {label}, column {self.column_name(column)} holds {values[row, column]}. {advice}")


def row_blocks(n_rows: int, n_columns: int) -> Iterator[slice]:
    """Runs of rows that are small enough to make dense."""
    size = max(_BLOCK_ENTRIES // n_columns, 1)
    return (slice(first, min(first + size, n_rows)) for first in range(0, n_rows, size))


def by_rows(matrix: Any) -> Any:
    """The matrix in a form whose rows are quick to take. One stored by columns is searched whole for each block."""
    if getattr(matrix, "format", None) == "csc" and hasattr(matrix, "to_memory"):
        matrix = matrix.to_memory()
    return matrix.tocsr() if sparse.issparse(matrix) else matrix


def _pandas_index(table: Any) -> pd.Index | None:
    index = getattr(table, "index", None)  # which for a list is a method
    return index if isinstance(index, pd.Index) else None


def _is_read_in_blocks(matrix: Any) -> bool:
    """Whether it is a matrix that is sparse, on disk or large. Anything else is converted whole."""
    has_rows = len(getattr(matrix, "shape", ())) == 2 and (isinstance(matrix, pd.DataFrame) or hasattr(matrix, "dtype"))
    if not has_rows:
        return False
    is_sparse = hasattr(matrix, "format")
    is_array_like = hasattr(matrix, "__array__")
    return is_sparse or not is_array_like or np.prod(matrix.shape) > _BLOCK_ENTRIES


def _as_dense(block: Any) -> Any:
    """A block of any kind as a dense table, with NaN for missing values."""
    if isinstance(block, pd.DataFrame):
        return checks.numeric_frame(block)
    if sparse.issparse(block):
        return block.toarray()
    return np.ma.filled(np.ma.asarray(block, float), np.nan) if np.ma.isMaskedArray(block) else block


def _frame_like(given: pd.DataFrame, filled: np.ndarray, missing: np.ndarray) -> pd.DataFrame:
    """The filled values in the types of the given frame. An integer column that had missing values becomes float."""
    frame = given.copy()
    for column in np.flatnonzero(missing.any(0)):
        dtype = given.dtypes.iloc[column]
        frame.isetitem(column, pd.Series(filled[:, column], given.index, dtype if dtype.kind == "f" else float))
    return frame


def _array_like(given: Any, filled: np.ndarray, missing: np.ndarray) -> np.ndarray:
    """The filled values in the type of the given array, unless that is not a float and cannot hold the fills."""
    dtype = getattr(given, "dtype", None)
    if not isinstance(dtype, np.dtype):
        dtype = np.asarray(given).dtype
    if dtype.kind == "f":
        return filled.astype(dtype, copy=False)
    return filled if missing.any() else np.array(given)
