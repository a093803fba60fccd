"""Telling from its values whether a matrix still needs normalising, and whether it holds empty droplets."""

from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import issparse

from gplvm.data.source import row_blocks

# Fractions, such as TPM or expected counts, are unlogged if they have both of these.
_LARGEST_LOG = 100  # far above the log of any count, in any base
_FEWEST_ZEROS = 0.05  # of the values, which tells expression from other positive measurements

# A barcode is shallow if it has under a tenth of a well-sequenced cell's counts, much as in Cell Ranger 2.
_SHALLOW_RATIO = 10
_DEEP_SHARE = 0.25  # of all the counts, that lie in the barcodes above that cell

# Shallow barcodes are empty droplets, and not small cells, only in a matrix that has all of these.
_LEAST_EMPTY_SHARE = 1 / 3  # of the barcodes
_MOST_AMBIENT_COUNTS = 500  # in the median shallow barcode
_FEWEST_GENES = 100  # since a cell's total over a few marker genes says more of its type than of its depth


class CellTotals(NamedTuple):
    """Each cell's total, in a matrix of unlogged expression."""

    totals: np.ndarray
    n_genes: int
    are_whole: bool

    @property
    def is_normalised_panel(self) -> bool:
        """Whether these are a few genes from a matrix that was normalised before, so that they only need logging."""
        return self.n_genes < _FEWEST_GENES and not self.are_whole

    @property
    def median(self) -> float:
        """The median total of the cells that have any."""
        return float(np.median(self.totals[self.totals > 0]))

    def scales(self, target: float) -> np.ndarray:
        """What each cell must be multiplied by to have the `target` total, unless it is normalised already."""
        if self.is_normalised_panel:
            return np.ones(len(self.totals))
        return target / np.where(self.totals > 0, self.totals, 1)

    @property
    def least_cell_total(self) -> float:
        """The total under which a barcode is an empty droplet. It is zero unless the matrix seems unfiltered."""
        descending = np.sort(self.totals)[::-1]
        deep_total = descending[np.searchsorted(np.cumsum(descending), _DEEP_SHARE * descending.sum())]
        threshold = np.ceil(deep_total / _SHALLOW_RATIO)
        shallow = self.totals[self.totals < threshold]
        if self.n_genes < _FEWEST_GENES or len(shallow) < _LEAST_EMPTY_SHARE * len(self.totals):
            return 0.0
        return float(threshold) if np.median(shallow) <= _MOST_AMBIENT_COUNTS else 0.0

    def refuse_empty_droplets(self) -> None:
        threshold = self.least_cell_total
        if threshold:
            raise ValueError(
                f"{(self.totals < threshold).sum()} of these {len(self.totals)} barcodes have under {threshold:.0f} "
                "counts, and look like the empty droplets of an unfiltered matrix. Read the filtered matrix, or run "
                f"scanpy.pp.filter_cells(adata, min_counts={threshold:.0f}) first."
            )


def unlogged_totals(matrix: Any) -> CellTotals | None:
    """The cells' totals, if the matrix holds raw counts or other unlogged expression. It may be sparse or backed."""
    n_cells, n_genes = matrix.shape
    totals = np.zeros(n_cells)
    largest = 0.0
    n_nonzero = 0
    are_whole = True
    is_sparse = issparse(matrix)
    for rows in [slice(None)] if is_sparse else row_blocks(n_cells, n_genes):
        block = matrix if is_sparse else matrix[rows]
        block = block.tocsr() if issparse(block) else np.nan_to_num(np.asarray(block, float), posinf=np.inf)
        entries = block.data if issparse(block) else block
        if not (np.isfinite(entries) & (entries >= 0)).all():
            return None
        totals[rows] = np.asarray(block.sum(1)).ravel()
        largest = max(largest, entries.max(initial=0))
        n_nonzero += int(np.count_nonzero(entries))
        are_whole = are_whole and not (entries % 1).any()

    are_counts = are_whole and largest > 1
    are_unlogged = largest > _LARGEST_LOG and n_nonzero <= (1 - _FEWEST_ZEROS) * n_cells * n_genes
    return CellTotals(totals, n_genes, are_whole) if are_counts or are_unlogged else None
