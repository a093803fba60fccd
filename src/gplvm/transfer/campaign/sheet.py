"""Reading a campaign's sheet into arrays. Each error names its cell.

A result is a number, a percentage, a censored number such as `<0.2`, the word `failed`, or blank.
"""

import re
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from gplvm.data.checks import LARGEST
from gplvm.data.columns import missing
from gplvm.data.columns.classes import text_of
from gplvm.data.columns.limits import censored_number
from gplvm.data.columns.sentinels import find_sentinels
from gplvm.data.measurements import require_columns
from gplvm.transfer.campaign.percentages import factor_is_in_points, response_is_in_points, without_percent_signs
from gplvm.transfer.campaign.typing_errors import find_typing_errors
from gplvm.transfer.design.factors import Factor, NumericFactor
from gplvm.transfer.design.goals import Goal

_FAILED_WORDS = ("failed", "fail")
_BLANK_WORDS = {"", "pending", *missing.UNKNOWN}
# A past run may lie outside a range, but one that is this far from the range and all other runs is a slip.
_MAX_GAP = 3.0  # in widths of the span of those
_MAX_LONE_GAP = 0.5  # the same, if no other run is outside the range


class SheetRuns(NamedTuple):
    """The rows of a sheet that are runs."""

    rows: np.ndarray  # (n,), their positions in it
    points: np.ndarray  # (n, factors)
    tasks: np.ndarray  # (n,), as text, which is empty if there is no task column
    results: np.ndarray  # (n, goals), NaN where there is none
    censoring: np.ndarray  # (n, goals), -1 if the truth is below the result, 1 if it is above, and otherwise 0
    queried: np.ndarray  # (n, goals), whether the result may be a typing error
    failed: np.ndarray  # (n,)

    @property
    def n_runs(self) -> int:
        return len(self.rows)

    @property
    def pending(self) -> np.ndarray:
        """The runs that have no result yet."""
        return np.isnan(self.results).all(1) & ~self.failed

    @property
    def unfinished(self) -> np.ndarray:
        """The runs that still lack some result."""
        return np.isnan(self.results).any(1) & ~self.failed

    @property
    def is_trusted(self) -> np.ndarray:
        """The results that are measured, and neither censored nor queried."""
        return ~np.isnan(self.results) & (self.censoring == 0) & ~self.queried

    @property
    def comparable_results(self) -> np.ndarray:
        """The results, with `<0.2` as the next number below 0.2, so that it beats 0.2 and meets a limit there."""
        towards = np.where(self.censoring, np.copysign(np.inf, self.censoring), self.results)
        return np.nextafter(self.results, towards)

    def take(self, index: np.ndarray) -> "SheetRuns":
        """The runs with these positions, or under this mask."""
        return SheetRuns(*(field[index] for field in self))


class _ResponseColumn(NamedTuple):
    values: np.ndarray
    censoring: np.ndarray
    failed: np.ndarray


def read_sheet(sheet: Any, factors: Sequence[Factor], goals: Sequence[Goal], task_column: Any, task: str) -> SheetRuns:
    """The runs in a sheet, which may be None. A row with no settings and no results is skipped."""
    if not (sheet is None or isinstance(sheet, pd.DataFrame)):
        raise TypeError(f"The sheet must be a DataFrame, or None if it is empty, not a {type(sheet).__name__}.")
    names = [factor.name for factor in factors] + [goal.name for goal in goals]
    needed = names if task_column is None else [*names, task_column]
    if sheet is None or not len(sheet):
        sheet = pd.DataFrame(columns=needed)
    require_columns(sheet, needed, "The sheet")
    repeated = sheet.columns[sheet.columns.duplicated() & sheet.columns.isin(needed)].tolist()
    if repeated:
        raise ValueError(f"The sheet has two columns named {repeated[0]!r}. Rename one.")

    rows = np.flatnonzero(np.any([_texts(sheet[name]) != "" for name in names], axis=0))
    sheet = sheet.iloc[rows]
    tasks = np.full(len(sheet), "", object) if task_column is None else _read_tasks(sheet[task_column], task)
    responses = [_read_response(sheet[goal.name], goal) for goal in goals]
    queried = [_queried(response, goal, tasks) for response, goal in zip(responses, goals, strict=True)]
    return SheetRuns(
        rows=rows,
        points=np.column_stack([_read_past_settings(sheet[factor.name], factor) for factor in factors]),
        tasks=tasks,
        results=np.column_stack([response.values for response in responses]),
        censoring=np.column_stack([response.censoring for response in responses]),
        queried=np.column_stack(queried),
        failed=np.any([response.failed for response in responses], axis=0),
    )


def read_points(table: pd.DataFrame, factors: Sequence[Factor]) -> np.ndarray:
    """The (rows, factors) settings in a table. Each must be one that its factor allows."""
    columns = [factor.read(_plain_settings(table[factor.name], factor)) for factor in factors]
    for factor, values in zip(factors, columns, strict=True):
        _refuse(table[factor.name], np.isnan(values), f"Give {factor.allowed}, or widen that factor.")
    return np.column_stack(columns)


def _plain_settings(cells: pd.Series, factor: Factor) -> pd.Series:
    if not isinstance(factor, NumericFactor):
        return cells
    return without_percent_signs(cells, in_points=factor_is_in_points(factor, cells))


def _read_past_settings(cells: pd.Series, factor: Factor) -> np.ndarray:
    """The settings of one factor. A number need not be one that a new run may have."""
    plain = _plain_settings(cells, factor)
    values = factor.read(plain)
    if isinstance(factor, NumericFactor):
        numbers = pd.to_numeric(plain, errors="coerce").to_numpy(float)
        is_possible = (np.abs(numbers) < LARGEST) & ((numbers > 0) | (not factor.log))
        values = np.where(np.isnan(values) & is_possible, numbers, values)
        values[_is_stray(factor, values)] = np.nan
    _refuse(cells, np.isnan(values), f"Give {factor.allowed}, or widen that factor.")
    return values


def _is_stray(factor: NumericFactor, values: np.ndarray) -> np.ndarray:
    """Which settings lie far from both the factor's range and every other run's."""
    fractions = factor.fraction_of_range(values)
    outside = np.flatnonzero((values < factor.low) | (values > factor.high))
    max_gap = _MAX_LONE_GAP if len(outside) == 1 and not factor.listed else _MAX_GAP
    is_stray = np.zeros(len(values), bool)
    if factor.low < factor.high:
        for run in outside:
            others = np.concatenate([[0, 1], fractions[outside[outside != run]]])
            is_stray[run] = np.abs(others - fractions[run]).min() > max_gap * np.ptp(others)
    return is_stray


def _queried(response: _ResponseColumn, goal: Goal, tasks: np.ndarray) -> np.ndarray:
    """Which results may be typing errors, each judged among those of its own task."""
    is_queried = np.zeros(len(tasks), bool)
    for task in set(tasks):
        of_task = (tasks == task) & ~np.isnan(response.values)
        is_queried[of_task] = find_typing_errors(goal, response.values[of_task])
    return is_queried


def _read_tasks(cells: pd.Series, target: str) -> np.ndarray:
    """Each run's task, as text. A name that differs from the target's only in case is probably a slip."""
    tasks = _texts(cells)
    _refuse(cells, tasks == "", "Name the run's task.")
    # A spreadsheet may have turned the task 2 into 2.0.
    tasks = np.array([name if name == target else re.sub(r"^(\d+)\.0$", r"\1", name) for name in tasks], object)
    other_case = np.array([name != target and name.casefold() == target.casefold() for name in tasks], bool)
    _refuse(cells, other_case, f"The task to improve is {target!r}. Spell it so, or name another clearly.")
    return tasks


def _read_response(cells: pd.Series, goal: Goal) -> _ResponseColumn:
    plain = without_percent_signs(cells, in_points=response_is_in_points(goal, cells))
    texts = [text.lower() for text in _texts(plain)]
    is_formula = np.array([text.startswith("=") for text in texts], bool)
    _refuse(cells, is_formula, "That formula has not been calculated. Open the sheet in a spreadsheet, and save it.")
    failed = np.array([text in _FAILED_WORDS for text in texts], bool)
    blank = np.array([text in _BLANK_WORDS for text in texts], bool)
    numbers = [censored_number(text) for text in texts]
    values = np.array([number.value for number in numbers], float)
    censoring = np.array([number.side for number in numbers], int)

    is_unreadable = ~(np.abs(values) < LARGEST) & ~failed & ~blank
    cure = "Give a number, a limit such as <0.2, or `failed`, or leave it blank until it is known."
    _refuse(cells, is_unreadable, cure)
    low, high = goal.limits
    has_limit_on_its_side = np.isfinite(np.where(values < 0, low, high))
    is_code = find_sentinels(np.where(censoring == 0, values, np.nan)).sure & ~has_limit_on_its_side
    cure = "That is a code for a missing value. Leave it blank, or if it is measured, give the goal `limits`."
    _refuse(cells, is_code, cure)
    _refuse(cells, (values < low) | (values > high), f"Its limits are {low:g} and {high:g}. Correct it, or widen them.")
    return _ResponseColumn(values, censoring, failed)


def _texts(cells: pd.Series) -> np.ndarray:
    return np.array(["" if pd.isna(cell) else text_of(cell) for cell in cells], object)


def _refuse(cells: pd.Series, is_wrong: np.ndarray, cure: str) -> None:
    """Raise an error for the first wrong cell, if there is one."""
    if not is_wrong.any():
        return
    position = is_wrong.argmax()
    cell = cells.tolist()[position]
    content = "is blank" if pd.isna(cell) or cell == "" else f"holds {cell!r}"
    raise ValueError(f"Row {cells.index[position]}, column {cells.name!r} {content}. {cure}")
