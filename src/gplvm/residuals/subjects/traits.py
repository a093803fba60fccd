"""Keeping one value of each trait in all the rows of a subject."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from gplvm.residuals.columns.fields import TableCells
from gplvm.residuals.fitted import FittedTable
from gplvm.residuals.rules.enforcement import deduce, enforce_with_shared_traits


class Traits(NamedTuple):
    """The traits of a fitted table, for some rows whose subjects have these numbers."""

    table: FittedTable
    subjects: np.ndarray  # (N,)

    @property
    def mask(self) -> np.ndarray:
        """(F,): which fields are traits."""
        subjects = self.table.subjects
        return np.isin(np.arange(len(self.table.fields)), [] if subjects is None else subjects.traits)

    def share(self, cells: TableCells) -> TableCells:
        """Fill each missing trait that another row of the subject gives, or determines through the rules."""
        table = self.table
        exact = cells.without(table.gross_errors(cells) | cells.censored)
        shared = self._first_known(exact.values)
        if table.rules:
            deduced = deduce(table.rules, table.coding, exact._replace(values=shared))
            shared = self._first_known(deduced.values)
        return cells._replace(values=np.where(self._missing(cells), shared, cells.values))

    def copy_first(self, entries: np.ndarray, cells: TableCells) -> np.ndarray:
        """Where none of a subject's rows has a trait, copy the first row's of the (N, F) `entries` to the others."""
        _, first_of_subject, subject_of_row = np.unique(self.subjects, return_index=True, return_inverse=True)
        first_rows = first_of_subject[subject_of_row]
        missing = self._missing(cells)
        return np.where(missing & missing[first_rows], entries[first_rows], entries)

    def reconcile(self, complete: np.ndarray, cells: TableCells) -> np.ndarray:
        """Adjust complete rows so that each subject has one value of each trait, and the rules still hold."""
        table = self.table
        complete = self.copy_first(complete, cells)
        missing = self._missing(cells)
        if table.rules is None or not missing.any():
            return complete
        inputs = table.rule_inputs(cells)
        constrained = enforce_with_shared_traits(table.rules, table.coding, inputs, complete, self.subjects, missing)
        return np.where(cells.unknown, constrained, complete)

    def _missing(self, cells: TableCells) -> np.ndarray:
        return np.isnan(cells.values) & self.mask

    def _first_known(self, values: np.ndarray) -> np.ndarray:
        """A copy of the rows, with each missing trait taken from the first of the subject's rows that has it."""
        traits = values[:, self.mask]
        first_known = pd.DataFrame(traits).groupby(self.subjects).transform("first").to_numpy()
        shared = values.copy()
        shared[:, self.mask] = np.where(np.isnan(traits), first_known, traits)
        return shared
