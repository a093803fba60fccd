"""Finding the columns that say whom a row is about. They are not modelled, so that no output can name anybody.

An identifier is recognised by its name and values (`data/columns/identifiers.py`), or because its classes behave as
subjects do. One identifier that recurs is kept aside, to say which rows are of one subject.
"""

from collections.abc import Collection
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from pandas.api.types import is_hashable

from gplvm.data.checks import warn
from gplvm.data.columns.identifiers import identifies_people, is_public
from gplvm.data.repeating_ids import most_informative_id
from gplvm.residuals.columns.fields import Field, TableCells, plain_value, read_cells
from gplvm.residuals.columns.kinds import MAX_LEVELS
from gplvm.residuals.rules.nesting import determined_by

# A column identifies its rows if it has over _MANY_CLASSES classes, and the median class has at most _FEW_ROWS rows.
_MANY_CLASSES = 30
_FEW_ROWS = 4

# A column's classes are subjects if the typical measurement keeps less than this share of its variance within them.
_MAX_WITHIN_SHARE = 0.25


class Subjects(NamedTuple):
    """A column that was set aside, and that says which rows are of one subject."""

    name: Any
    place: int  # its position among all the table's columns
    traits: np.ndarray  # the fields that never differ between the rows of a subject

    @classmethod
    def of(cls, frame: pd.DataFrame, place: int, cells: TableCells) -> "Subjects":
        """The subjects that this column names, and their traits among the fields of the `cells`."""
        subjects = cls(plain_value(frame.columns[place]), place, traits=np.zeros(0, int))
        exact = cells.exact_values
        traits = determined_by(subjects.numbers(frame).astype(float), exact, np.log(exact.shape[1]))
        return subjects._replace(traits=np.array(traits, int))

    def numbers(self, frame: pd.DataFrame) -> np.ndarray:
        """The number of each row's subject. A row that names none is a subject by itself."""
        codes, _ = pd.factorize(frame.iloc[:, self.place])
        return np.where(codes < 0, len(codes) + np.arange(len(codes)), codes)


def without_identifiers(fields: tuple[Field, ...], frame: pd.DataFrame) -> tuple[Field, ...]:
    """Drop the fields that are identifiers, with a warning. A field whose kind was stated stays."""
    values = read_cells(fields, frame).values
    identifiers = [j for j, field in enumerate(fields) if not field.stated and _identifies(fields, values, j)]
    if len(identifiers) == len(fields):
        raise ValueError(
            "Every column holds identifiers, dates or free text, so nothing can be mapped. Add measurements."
        )
    if identifiers:
        names = ", ".join(repr(fields[j].name) for j in identifiers)
        warn(
            f"Set aside as identifiers: {names}. If such a column holds classes or numbers, give its kind, such as "
            '"class" (--kind COLUMN=class on the command line).'
        )
    return tuple(field for j, field in enumerate(fields) if j not in identifiers)


def find_subjects(
    fields: tuple[Field, ...],
    frame: pd.DataFrame,
    cells: TableCells,
    readable: list[int],
    reserved: Collection[int] = (),
) -> Subjects | None:
    """Choose, among the columns that are set aside, the repeating id that names the subjects.

    `readable` has the positions of the columns that would have been fields, were they not identifiers. Those
    that are `reserved` have other roles.
    """
    modelled = {field.place for field in fields}
    keys = {}
    for place in range(frame.shape[1]):
        column = frame.iloc[:, place]
        if place in modelled or place in reserved or not column.map(is_hashable).all():
            continue
        if place in readable or identifies_people(column.name, column.dropna().unique()):
            keys[place] = column
    chosen = most_informative_id(keys, pd.DataFrame(cells.exact_values))
    return None if chosen is None else Subjects.of(frame, chosen, cells)


def _identifies(fields: tuple[Field, ...], values: np.ndarray, j: int) -> bool:
    """Whether field j is an identifier."""
    field = fields[j]
    if not field.is_labelled:
        column = values[:, j]
        distinct = np.unique(column[~np.isnan(column)])
        # Two numbers are a yes and a no, whatever their digits.
        return len(distinct) > 2 and not (distinct % 1).any() and identifies_people(field.name, distinct)
    if identifies_people(field.name, field.labels):
        return True
    if field.kind != "class" or len(field.labels) <= MAX_LEVELS or is_public(field.name):
        return False
    return _behaves_as_subjects(fields, values, j)


def _behaves_as_subjects(fields: tuple[Field, ...], values: np.ndarray, j: int) -> bool:
    """Whether the classes of field j are subjects, such as patients, and not categories. Any of four signs is enough:

    1. The class determines a measurement, such as a height.
    2. It determines several columns that form no hierarchy, such as sex and diagnosis.
    3. It determines no column, and there are many classes with few rows in each.
    4. There are many classes, and the measurements vary little within them.
    """
    keys = values[:, j]
    class_sizes = np.bincount(keys[~np.isnan(keys)].astype(int))
    n_distinct = pd.DataFrame(values).nunique().to_numpy()
    is_measurement = np.array([not field.is_labelled for field in fields]) & (n_distinct > MAX_LEVELS)
    traits = [k for k in determined_by(keys, values, np.log(len(fields))) if k != j]

    if is_measurement[traits].any():
        return True
    if len(traits) > 1 and not _form_a_hierarchy(values[:, traits], n_distinct[traits]):
        return True
    if not traits and len(class_sizes) > _MANY_CLASSES and np.median(class_sizes) <= _FEW_ROWS:
        return True
    if is_measurement.sum() < 2 or len(class_sizes) <= 2 * MAX_LEVELS:
        return False
    measurements = pd.DataFrame(values[:, is_measurement])
    within_shares = measurements.groupby(keys).var().mean() / measurements.var()
    return bool(within_shares.median() < _MAX_WITHIN_SHARE)


def _form_a_hierarchy(traits: np.ndarray, n_distinct: np.ndarray) -> bool:
    """Whether the finest column determines the rest, as for a town's region and country, but not sex and diagnosis."""
    finest = traits[:, n_distinct.argmax()]
    return len(determined_by(finest, traits, log_n_tried=0)) == traits.shape[1]
