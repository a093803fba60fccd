"""Filling the training rows of a table that is a series, but has no column of subjects or times.

Such a table's ensemble is calibrated on held-out stretches, as later rows need. But one of its own rows has neighbours
among the mixtures' centres, and is far easier to predict. So it has a second ensemble, calibrated row by row. That one
serves all but long runs of missing values, where the neighbours lack the column too.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.ndimage import binary_opening

from gplvm.residuals.columns.fields import TableCells
from gplvm.residuals.fitted import FittedTable
from gplvm.residuals.predictions import PredictedBlock
from gplvm.residuals.stacking import BasePredictions, Fills

_LONG_RUN = 4  # rows. If a fifth of the cells are missing at random, 3% of those are in so long a run.


class SeriesTable(NamedTuple):
    """Two models of one series, for its training rows in their order. Its methods are those of `FittedTable`."""

    by_stretch: FittedTable
    by_row: FittedTable

    def fills(self, cells: TableCells) -> Fills:
        blocks = self._predict_blocks(cells, self.by_row.centre_indices(cells), in_long_run(cells))
        return self.by_row.fills_from(cells, blocks)

    def conditional(self, cells: TableCells, column: int, levels: np.ndarray) -> np.ndarray:
        others = cells.without(np.arange(len(self.by_row.fields)) == column)
        blocks = self._predict_blocks(others, self.by_row.centre_indices(cells), in_long_run(cells))
        return self.by_row.conditional_from(others, blocks, column, levels)

    def completions(self, cells: TableCells, n: int, rng: np.random.Generator) -> Iterator[np.ndarray]:
        """Yield n complete tables. A row's cells are drawn together, and so from one of the two ensembles."""
        has_long_run = in_long_run(cells).any(1, keepdims=True)
        pairs = zip(self.by_stretch.completions(cells, n, rng), self.by_row.completions(cells, n, rng), strict=True)
        for by_stretch, by_row in pairs:
            yield np.where(has_long_run, by_stretch, by_row)

    def _predict_blocks(self, cells: TableCells, left_out: np.ndarray, is_far: np.ndarray) -> Iterator[PredictedBlock]:
        """The (N, F) cells in `is_far` get the predictions and stackers that were calibrated on stretches."""
        stackers = (self.by_row.stackers, self.by_stretch.stackers)
        for block in self.by_row.predict_blocks(cells, left_out):
            contexts = is_far[block.rows]
            predictions = block.predictions
            if contexts.any():
                far = self.by_stretch.member_predictions(block.coded, left_out[block.rows])
                takes_far = contexts[:, self.by_row.coding.field_of_column]
                predictions = BasePredictions(
                    means=np.where(takes_far, far.means, predictions.means),
                    variances=np.where(takes_far, far.variances, predictions.variances),
                )
            yield PredictedBlock(block.rows, block.coded, predictions, stackers, contexts.astype(int))


def in_long_run(cells: TableCells) -> np.ndarray:
    """A mask of the missing cells whose column is missing in several successive rows."""
    return binary_opening(np.isnan(cells.values), np.ones((_LONG_RUN, 1), bool))
