"""Keeping one value of each trait in all the rows of a subject."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from gplvm.residuals.columns.fields import TableCells
from gplvm.residuals.columns.identifiers import Subjects
from gplvm.residuals.fitted import FittedTable
from gplvm.residuals.rules.enforcement import deduce, enforce_with_shared_traits
from gplvm.residuals.rules.nesting import find_nestings
from gplvm.residuals.rules.orderings import find_orderings


def with_subjects(table: FittedTable, subjects: Subjects, numbers: np.ndarray, cells: TableCells) -> FittedTable:
    """The model of these cells, told of their subjects. It loses the rules that only a subject's repeats bear out.

    A patient's exact age recurs at every visit, and so seems to determine their sex. Between traits, each subject is
    just one piece of evidence, so those nestings and orderings are sought again with one row for each.
    """
    table = replace(table, subjects=subjects)
    traits = subjects.traits.tolist()
    if table.rules is None or len(traits) < 2:
        return table
    by_subject = pd.DataFrame(cells.exact_values[:, traits]).groupby(numbers).first().to_numpy()
    is_labelled = np.array([table.fields[j].is_labelled for j in traits])
    nested = {(traits[rule.child], traits[rule.parent]) for rule in find_nestings(by_subject, is_labelled)}
    numeric = subjects.traits[~is_labelled]
    orderings = find_orderings(by_subject[:, ~is_labelled], table.rules.steps[numeric]) if len(numeric) > 1 else []
    ordered = {(numeric[rule.lower], numeric[rule.upper]) for rule in orderings}

    def holds(pair: tuple[int, int], confirmed: set) -> bool:
        return pair in confirmed or not set(pair).issubset(traits)

    rules = table.rules._replace(
        nestings=tuple(rule for rule in table.rules.nestings if holds((rule.child, rule.parent), nested)),
        orderings=tuple(rule for rule in table.rules.orderings if holds((rule.lower, rule.upper), ordered)),
    )
    return replace(table, rules=rules)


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
