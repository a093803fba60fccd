"""The chosen genes of every cell, read from an AnnData's matrix a block at a time.

The matrix may be dense, sparse or on disk, and is never made dense as a whole.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import issparse

from gplvm.data.counts import Counts
from gplvm.data.source import by_rows, row_blocks

ABSENT = -1  # in place of the position of a gene that the matrix lacks

# The size of the sample that finds rare genes and selects a curve's model, which bounds the time and memory of those.
_MOST_SAMPLED_CELLS = 10_000
_MOST_SAMPLED_ENTRIES = 20_000_000
_FEWEST_SAMPLED_CELLS = 1000


@dataclass(frozen=True)
class ExpressionTable:
    """A table of cells by genes that the estimators can read. Its rows must be asked for in ascending order."""

    matrix: Any
    positions: np.ndarray  # of each column in the matrix. An `ABSENT` column reads as missing values.
    index: pd.Index  # the cells' names
    columns: pd.Index  # the genes' names
    is_excluded: np.ndarray  # a mask of the cells that read as missing values, and so do not affect a fit
    size_factors: np.ndarray  # NaN unless they were given
    counts: Counts | None = None  # how to normalise the values, if the model takes them as raw counts
    count_scales: np.ndarray | None = None  # if there are any, a value x reads as log(1 + x * its cell's scale)
    target_total: float | None = None  # to which those scales bring each cell
    dtype = np.dtype(float)

    @classmethod
    def from_matrix(cls, matrix: Any, positions: np.ndarray, index: pd.Index, columns: pd.Index) -> "ExpressionTable":
        if issparse(matrix):  # whose columns are slow to pick, so pick them once
            matrix = matrix[:, np.maximum(positions, 0)]
            positions = np.where(positions == ABSENT, ABSENT, np.arange(len(positions)))
        n_cells = len(index)
        return cls(by_rows(matrix), positions, index, columns, np.zeros(n_cells, bool), np.full(n_cells, np.nan))

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.index), len(self.columns)

    def __len__(self) -> int:
        return len(self.index)

    def __getitem__(self, rows: slice | np.ndarray) -> np.ndarray:
        """Some cells' values, as the model takes them."""
        row_numbers = np.arange(len(self))[rows]
        values = np.empty((len(row_numbers), len(self.positions)))
        for block in row_blocks(len(row_numbers), self.matrix.shape[1]):
            values[block] = self._read(row_numbers[block])
        if self.count_scales is not None:
            values = np.log1p(values * self.count_scales[rows, None])
        values[self.is_excluded[rows]] = np.nan
        values[:, self.positions == ABSENT] = np.nan
        return values

    def _read(self, row_numbers: np.ndarray) -> np.ndarray:
        first = row_numbers[0]
        last = row_numbers[-1]
        are_consecutive = last - first < len(row_numbers)
        rows = slice(first, last + 1) if are_consecutive else row_numbers  # a file reads a slice far faster
        values = self.matrix[rows][:, self.positions]
        return values.toarray() if issparse(values) else values

    def blocks(self) -> Iterator[slice]:
        """Cut the cells into runs that fit in memory."""
        return row_blocks(*self.shape)

    def normalised(self, rows: slice | np.ndarray = slice(None)) -> pd.DataFrame:
        """Some cells' expression. Raw counts become log(1 + count / size)."""
        values = self[rows]
        if self.counts:
            values = self.counts.log_normalise(values, self.size_factors[rows])
        return pd.DataFrame(values, self.index[rows], self.columns, copy=False)

    def sample_rows(self) -> np.ndarray:
        """A random sample of the rows that fits in memory, in ascending order. A small table gives all its rows."""
        size = min(_MOST_SAMPLED_CELLS, max(_MOST_SAMPLED_ENTRIES // self.shape[1], _FEWEST_SAMPLED_CELLS))
        return np.sort(np.random.default_rng(0).permutation(len(self))[:size])

    def excluding(self, cells: np.ndarray) -> "ExpressionTable":
        """Return the table in which the cells of this mask also read as missing."""
        return replace(self, is_excluded=self.is_excluded | cells)

    def select_genes(self, mask: np.ndarray) -> "ExpressionTable":
        counts = self.counts._replace(rates=self.counts.rates[mask]) if self.counts else None
        return replace(self, positions=self.positions[mask], columns=self.columns[mask], counts=counts)

    def variances(self) -> np.ndarray:
        """Each column's variance, in one pass. It is exactly zero if the column is constant or empty.

        To make it so, and to avoid cancellation, one of each column's values is first subtracted from the column.
        """
        n_genes = self.shape[1]
        origins = np.full(n_genes, np.nan)
        n_observed = np.zeros(n_genes)
        sums = np.zeros(n_genes)
        sums_of_squares = np.zeros(n_genes)
        with np.errstate(invalid="ignore"):  # an infinite value is left for the model to name
            for rows in self.blocks():
                values = self[rows]
                origins = np.where(np.isnan(origins), np.fmin.reduce(values), origins)
                is_observed = ~np.isnan(values)
                shifted = np.where(is_observed, values - origins, 0)
                n_observed += is_observed.sum(0)
                sums += shifted.sum(0)
                sums_of_squares += (shifted**2).sum(0)
            n_observed = np.maximum(n_observed, 1)
            return sums_of_squares / n_observed - (sums / n_observed) ** 2
