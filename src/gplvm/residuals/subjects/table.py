"""Filling and drawing the cells of a table whose rows belong to subjects."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from gplvm.residuals.columns.fields import TableCells
from gplvm.residuals.fitted import FittedTable
from gplvm.residuals.stacking import Fills
from gplvm.residuals.subjects.traits import Traits


class SubjectTable(NamedTuple):
    """A fitted table, for some rows whose subjects have these numbers. Its methods are those of `FittedTable`."""

    table: FittedTable
    subjects: np.ndarray

    def fills(self, cells: TableCells) -> Fills:
        traits = Traits(self.table, self.subjects)
        left_out = self.table.centre_indices(cells)
        cells = traits.share(cells)
        fills = self.table.fills_from(cells, self.table.predict_blocks(cells, left_out))
        return Fills(
            expected=traits.reconcile(fills.expected, cells),
            valid=traits.reconcile(fills.valid, cells),
            uncertainty=traits.copy_first(fills.uncertainty, cells),
        )

    def conditional(self, cells: TableCells, column: int, levels: np.ndarray) -> np.ndarray:
        return self.table.conditional(cells, column, levels)

    def completions(self, cells: TableCells, n: int, rng: np.random.Generator) -> Iterator[np.ndarray]:
        traits = Traits(self.table, self.subjects)
        left_out = self.table.centre_indices(cells)
        cells = traits.share(cells)
        for values in self.table.completions(cells, n, rng, left_out):
            yield traits.reconcile(values, cells)
