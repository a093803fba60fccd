"""Finding the column of a table that says which rows are of one subject, such as a patient, a state or a run."""

import re
from collections.abc import Collection, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import is_float_dtype, is_hashable, is_numeric_dtype

from gplvm.data.columns.identifiers import ID_NAME, identifies_people, name_words

_LEAST_SUBJECTS = 5  # with fewer, the distance from one to the next says little about a new one
_LEAST_UNNAMED_SUBJECTS = 10  # fewer are more often classes, such as the doses of a design
_LEAST_CORRELATION = 0.5  # the intraclass correlation that a column needs, if its name does not make it an id
_LEAST_UNIT_CORRELATION = 0.1  # in some column, without which batches or trials are only labels on independent rows
_MOST_DRIFTING_STEP = 0.5  # the squared step between the means of successive periods, over that of unrelated subjects
_NEARLY_BEST = 0.5  # the share of the highest intraclass correlation that an id needs, to name the subjects
_MOST_COLUMNS = 200  # of measurements, over which the intraclass correlation is averaged
_MOST_VALUES = 100  # of a column, that are read to see whether they name people
_MOST_UNNAMED = 20  # columns that are tried in pairs as a subject and a time. A wide table of counts has thousands.

# These patterns are matched against `name_words`. Codes of classes are named like ids, but new rows have the same ones.
_CLASS_CODE_NAME = re.compile(
    r"(.* )?(class|category|type|kind|label|target|cluster|species|genus|variety|status|grade|level|condition|"
    r"treatment|diagnosis) ?id"
)
# Units of an experiment, which have several rows each
_UNIT_NAME = re.compile(
    r"(run|batch|lot|trial|session|experiment|animal|mouse|rat|chick|plant|tree|plot|firm|company|unit|engine|machine|"
    r"device|sample|specimen|case|user|customer|student|child|family|household)( ?(id|no|nr|num|number|code|name))?"
)
_CLASS_WORD = re.compile(r"\D{3,}")  # such as "maize", where a unit has a number or a letter


def find_repeating_id(
    frame: pd.DataFrame, identifiers: Collection[Any] = (), known_times: Sequence[pd.Series] = ()
) -> Any | None:
    """Return the name of the column whose repeated values are subjects, or None. `frame` has ids and measurements.

    A column is tried if its name or values are those of an id, or if it is among `identifiers`. Failing those, one is
    tried if the table is a panel in it: each of its values has one row at each of some shared times. The times are a
    column of `frame`, or one of `known_times`, such as the inputs of a model, which are neither ids nor measurements.
    """
    frame = frame.loc[:, ~frame.columns.duplicated()]
    measurements = frame.select_dtypes("number").iloc[:, :_MOST_COLUMNS]
    named = {
        name: column
        for name, column in frame.items()
        if name in identifiers or _is_an_id(name, column) or _numbers_units(name, column, measurements)
    }
    chosen = most_informative_id(named, measurements.drop(columns=list(named), errors="ignore"))
    if chosen is not None:
        return chosen
    keys = _panel_keys(frame, known_times)
    measurements = measurements.drop(columns=keys, errors="ignore")
    subjects = {name: frame[name] for name in keys if not _counts_periods(frame[name], measurements)}
    return most_informative_id(subjects, measurements, _LEAST_CORRELATION)


def most_informative_id(
    ids: Mapping[Any, pd.Series], measurements: pd.DataFrame, least_correlation: float = 0.0
) -> Any | None:
    """Return the key of the id that repeats and says most about the rows, or None if there is none.

    That is measured by the intraclass correlation, since a doctor's id says little beside a patient's. Of those that
    say about as much, the one with the fewest values is taken: a patient's rows include those of each of their visits.
    """
    repeating = {
        key: column
        for key, column in ids.items()
        if _LEAST_SUBJECTS <= column.nunique() < column.count()
        and not _CLASS_CODE_NAME.fullmatch(name_words(column.name))
    }
    if not repeating:
        return None
    correlations = {key: _intraclass_correlation(measurements, column) for key, column in repeating.items()}
    threshold = max(_NEARLY_BEST * max(correlations.values()), least_correlation)
    informative = [key for key, correlation in correlations.items() if correlation >= threshold]
    return min(informative, key=lambda key: repeating[key].nunique(), default=None)


def _intraclass_correlation(measurements: pd.DataFrame, keys: pd.Series) -> float:
    """Return the share of the average column's variance that lies between the keys."""
    return float(np.fmax(_correlation_by_column(measurements, keys).mean(), 0))


def _correlation_by_column(measurements: pd.DataFrame, keys: pd.Series) -> pd.Series:
    codes, _ = pd.factorize(keys)
    measurements = measurements.astype(float)
    within = measurements[codes >= 0].groupby(codes[codes >= 0]).var().mean()
    return 1 - within / measurements.var()


def _is_an_id(name: Any, column: pd.Series) -> bool:
    if not isinstance(name, str) or not _holds_keys(column):
        return False
    return bool(ID_NAME.fullmatch(name)) or identifies_people(name, column.dropna().unique()[:_MOST_VALUES])


def _numbers_units(name: Any, column: pd.Series, measurements: pd.DataFrame) -> bool:
    """Say whether a column numbers runs, plants or the like, which differ. Words under such a name are classes."""
    if not _UNIT_NAME.fullmatch(name_words(name)) or not _holds_keys(column):
        return False
    if all(_CLASS_WORD.fullmatch(str(value)) for value in column.dropna().unique()[:_MOST_VALUES]):
        return False
    others = measurements.drop(columns=name, errors="ignore")
    return bool(_correlation_by_column(others, column).max() >= _LEAST_UNIT_CORRELATION)


def _counts_periods(column: pd.Series, measurements: pd.DataFrame) -> bool:
    """Say whether rows with successive numbers are alike, by von Neumann's ratio.

    A table of years and quarters has the shape of a panel, but its years are one series, and no separate subjects.
    """
    if not is_numeric_dtype(column):
        return False
    means = measurements.astype(float).groupby(column.to_numpy()).mean()
    ratios = (means.diff() ** 2).mean() / (2 * means.var())
    return bool(ratios.mean() < _MOST_DRIFTING_STEP)


def _holds_keys(column: pd.Series) -> bool:
    """Say whether a column has text or whole numbers."""
    if is_float_dtype(column):
        values = column.to_numpy(float, na_value=np.nan)
        return bool((np.isnan(values) | (values == values.round())).all())
    return column.dtype != object or bool(column.map(is_hashable).all())


def _panel_keys(frame: pd.DataFrame, known_times: Sequence[pd.Series]) -> list[Any]:
    """Return the columns in which no value has two rows at one time, for some numeric column of shared times.

    Subjects and times are alike in this, so both may come back, and the intraclass correlation tells them apart.
    """
    n_rows = len(frame)
    recurring = []
    for name in frame.columns[:_MOST_UNNAMED]:
        column = frame[name]
        if column.notna().all() and _holds_keys(column) and 2 <= column.nunique() <= n_rows / 2:
            recurring.append(name)
    times = [frame[name] for name in recurring if pd.to_numeric(frame[name], errors="coerce").notna().all()]
    times += [time for time in known_times if time.nunique() > 1]
    return [
        name
        for name in recurring
        if frame[name].nunique() >= _LEAST_UNNAMED_SUBJECTS and any(_is_panel(frame[name], time) for time in times)
    ]


def _is_panel(subject: pd.Series, time: pd.Series) -> bool:
    """Say whether no pair of values comes twice, although most pairs come, so that this is no coincidence."""
    if subject.name == time.name or subject.nunique() * time.nunique() > 2 * len(subject):
        return False
    return not pd.DataFrame({"subject": subject.array, "time": time.array}).duplicated().any()
