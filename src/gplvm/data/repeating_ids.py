"""Finding the column of a table that says which rows are of one subject, such as a patient, a state or a run."""

import re
from collections.abc import Collection, Mapping
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import is_float_dtype, is_hashable

from gplvm.data.columns.identifiers import ID_NAME, identifies_people, name_words

_LEAST_SUBJECTS = 5  # with fewer, the distance from one to the next says little about a new one
_LEAST_UNNAMED_SUBJECTS = 10  # fewer are more often classes, such as the doses of a design
_LEAST_CORRELATION = 0.5  # the intraclass correlation that a column needs, if its name does not make it an id
_NEARLY_BEST = 0.5  # the share of the highest intraclass correlation that an id needs, to name the subjects
_MOST_COLUMNS = 200  # of measurements, over which the intraclass correlation is averaged
_MOST_VALUES = 100  # of a column, that are read to see whether they name people
_MOST_UNNAMED = 20  # columns that are tried in pairs as a subject and a time. A wide table of counts has thousands.

# Units of an experiment, which have several rows each. The pattern is matched against `name_words`.
_UNIT_NAME = re.compile(
    r"(run|batch|lot|trial|session|experiment|animal|mouse|rat|chick|plant|tree|plot|firm|company|unit|engine|machine|"
    r"device|sample|specimen|case|user|customer|student|child|family|household)( ?(id|no|nr|num|number|code|name))?"
)


def find_repeating_id(frame: pd.DataFrame, identifiers: Collection[Any] = ()) -> Any | None:
    """Return the name of the column whose repeated values are subjects, or None. `frame` has ids and measurements.

    A column is tried if its name or values are those of an id, or if it is among `identifiers`. Failing those, one is
    tried if the table is a panel in it: each of its values has one row at each of some shared times.
    """
    frame = frame.loc[:, ~frame.columns.duplicated()]
    measurements = frame.select_dtypes("number").iloc[:, :_MOST_COLUMNS]
    named = {name: column for name, column in frame.items() if name in identifiers or _is_an_id(name, column)}
    chosen = most_informative_id(named, measurements.drop(columns=list(named), errors="ignore"))
    if chosen is not None:
        return chosen
    keys = {name: frame[name] for name in _panel_keys(frame)}
    return most_informative_id(keys, measurements.drop(columns=list(keys), errors="ignore"), _LEAST_CORRELATION)


def most_informative_id(
    ids: Mapping[Any, pd.Series], measurements: pd.DataFrame, least_correlation: float = 0.0
) -> Any | None:
    """Return the key of the id that repeats and says most about the rows, or None if there is none.

    That is measured by the intraclass correlation, since a doctor's id says little beside a patient's. Of those that
    say about as much, the one with the fewest values is taken: a patient's rows include those of each of their visits.
    """
    repeating = {key: column for key, column in ids.items() if _LEAST_SUBJECTS <= column.nunique() < column.count()}
    if not repeating:
        return None
    correlations = {key: _intraclass_correlation(measurements, column) for key, column in repeating.items()}
    threshold = max(_NEARLY_BEST * max(correlations.values()), least_correlation)
    informative = [key for key, correlation in correlations.items() if correlation >= threshold]
    return min(informative, key=lambda key: repeating[key].nunique(), default=None)


def _intraclass_correlation(measurements: pd.DataFrame, keys: pd.Series) -> float:
    """Return the share of the average column's variance that lies between the keys."""
    codes, _ = pd.factorize(keys)
    measurements = measurements.astype(float)
    within = measurements[codes >= 0].groupby(codes[codes >= 0]).var().mean()
    return float(np.fmax(1 - (within / measurements.var()).mean(), 0))


def _is_an_id(name: Any, column: pd.Series) -> bool:
    if not isinstance(name, str):
        return False
    if ID_NAME.fullmatch(name) or _UNIT_NAME.fullmatch(name_words(name)):
        return _holds_keys(column)
    return _holds_keys(column) and identifies_people(name, column.dropna().unique()[:_MOST_VALUES])


def _holds_keys(column: pd.Series) -> bool:
    """Say whether a column has text or whole numbers."""
    if is_float_dtype(column):
        values = column.to_numpy(float, na_value=np.nan)
        return bool((np.isnan(values) | (values == values.round())).all())
    return column.dtype != object or bool(column.map(is_hashable).all())


def _panel_keys(frame: pd.DataFrame) -> list[Any]:
    """Return the columns in which no value has two rows at one time, for some numeric column of shared times.

    Subjects and times are alike in this, so both may come back, and the intraclass correlation tells them apart.
    """
    n_rows = len(frame)
    recurring = []
    for name in frame.columns[:_MOST_UNNAMED]:
        column = frame[name]
        if column.notna().all() and _holds_keys(column) and 2 <= column.nunique() <= n_rows / 2:
            recurring.append(name)
    times = [name for name in recurring if pd.to_numeric(frame[name], errors="coerce").notna().all()]
    return [
        name
        for name in recurring
        if frame[name].nunique() >= _LEAST_UNNAMED_SUBJECTS and any(_is_panel(frame, name, time) for time in times)
    ]


def _is_panel(frame: pd.DataFrame, subject: Any, time: Any) -> bool:
    """Say whether no pair of values comes twice, although most pairs come, so that this is no coincidence."""
    n_pairs = frame[subject].nunique() * frame[time].nunique()
    return subject != time and n_pairs <= 2 * len(frame) and not frame.duplicated([subject, time]).any()
