"""Between a file's text and the columns of a model that tells numbers, counts, ordinals and classes apart."""

from collections.abc import Collection, Sequence
from typing import Any

import numpy as np
import pandas as pd
import typer

from gplvm.cli.subjects import read_times
from gplvm.io import tables
from gplvm.maps.description import Description, TypedColumn
from gplvm.models.base import LatentModel, read_rows
from gplvm.residuals.columns.fields import parse_numbers
from gplvm.residuals.columns.kinds import KINDS

_SIGNIFICANT_DIGITS = 4  # that a filled number keeps, counted from its size or its column's spread, if that is less
_MOST_RULES = 30  # that are printed


# Reading


def parse_kinds(texts: list[str] | None, cells: tables.Table, excluded: Collection[str | None]) -> dict[str, Any]:
    """Read each --kind COLUMN=KIND. An ordinal's levels are separated by commas."""
    kinds: dict[str, Any] = {}
    for text in texts or []:
        name, _, kind = (part.strip() for part in text.rpartition("="))
        if not name or (kind not in KINDS and "," not in kind):
            raise ValueError(
                f"--kind is {text!r}. Give COLUMN=KIND, where KIND is one of {', '.join(KINDS)}, or an ordinal's "
                "levels in order, as in size=S,M,L."
            )
        if name in excluded:
            raise ValueError(
                f"--kind names {name!r}, which --drop, --label or --id leaves out. Give it only one of them."
            )
        kinds[name] = kind if kind in KINDS else [level.strip() for level in kind.split(",")]
    tables.require_columns(cells, list(kinds), "--kind")
    return kinds


def columns_to_fit(
    cells: tables.Table, names: Collection[str], kinds: dict[str, Any], numeric: Collection[str] = ()
) -> pd.DataFrame:
    """Read these columns and any that have a kind, in the file's order. Those in `numeric` must hold numbers."""
    used = [name for name in cells if name in names or name in kinds]
    if not used:
        raise ValueError(f"{cells.path} has no columns left to fit. Give a table with more than ids, dates and labels.")
    labelled = [name for name, kind in kinds.items() if kind == "class" or isinstance(kind, list)]
    stated_numeric = [name for name, kind in kinds.items() if kind in ("number", "count")]
    return tables.typed_columns(cells, used, classes=labelled, numeric={*numeric, *stated_numeric} - {*labelled})


def columns_for_model(description: Description, cells: tables.Table, names: list[str]) -> pd.DataFrame:
    """Read those of a fitted model's columns, which have these `names`, that the file has. Each keeps its kind."""
    columns = {names[column.position]: column for column in description.typed_columns}
    cells.known_classes = {name: [str(label) for label in column.labels] for name, column in columns.items()}
    numeric = [name for name, column in columns.items() if not column.labels]
    others = [name for name in names if name not in columns or columns[name].labels]
    present = [name for name in names if name in cells and name != description.time_column]
    rows = tables.typed_columns(cells, present, classes=others, numeric=numeric)
    if description.time_column is not None:
        rows[description.time_column] = read_times(cells, description.time_column)
    if not description.takes_limits:  # it places a row with a cell such as <0.05 by the rest of its cells
        for name in rows.columns.intersection(numeric):
            rows[name] = pd.to_numeric(rows[name], errors="coerce")
    return rows


def text_columns(rows: pd.DataFrame) -> list[str]:
    """Return the columns that were not read as numbers. Among numbers, only limits are text."""
    others = rows.select_dtypes(exclude=float)
    return [name for name, column in others.items() if not any(isinstance(cell, float) for cell in column.dropna())]


# Saying what the model has found


def report_kinds(description: Description) -> None:
    """Print the kind that each column is taken for, and the rules that the rows obey, if the model has either."""
    for kind in KINDS:
        names = [column.name for column in description.typed_columns if column.kind == kind]
        if names:
            plural = "classes" if kind == "class" else f"{kind}s"
            typer.echo(f"Taken as {plural}: {tables.listed(names)}")
    rules = description.rules
    if rules:
        typer.echo("Every row obeys these rules, and so does whatever is filled or sampled:")
    for rule in rules[:_MOST_RULES]:
        typer.echo(f"  {rule}")
    if len(rules) > _MOST_RULES:
        typer.echo(f"  ... and {len(rules) - _MOST_RULES:,} more, which the model's rules_ lists")


# Writing


def fill_as_text(model: LatentModel, cells: tables.Table, rows: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return the file's text with a valid value in each missing cell, and error bars, or for classes probabilities."""
    columns = model.map_.description.typed_columns
    complete, uncertainty = model.map_.fill_valid(read_rows(model, rows))
    error_bars = {}
    for column in columns:
        name = rows.columns[column.position]
        if column.kind == "class":
            error_bars[f"{name}_probability"] = 1 - uncertainty[name]
        else:
            error_bars[f"{name}_std"] = uncertainty[name]
    return as_text(columns, cells, rows, complete), pd.DataFrame(error_bars, rows.index)


def as_text(
    columns: Sequence[TypedColumn], cells: tables.Table, rows: pd.DataFrame, complete: pd.DataFrame
) -> pd.DataFrame:
    """Return the file's text, with new text in the cells that differ between `rows` and their `complete` form."""
    numeric = [rows.columns[column.position] for column in columns if not column.labels]
    result = cells.text(cells, numeric)
    for column in columns:
        name = rows.columns[column.position]
        is_new = complete[name].astype(object) != rows[name].astype(object)
        new_values = complete[name][is_new]
        if column.labels:
            texts = _spell_classes(new_values, rows[name], result.get(name))
        else:
            given = pd.Series(parse_numbers(rows[name]).values, rows.index)
            texts = cells.format_numbers(name, _rounded_fills(new_values, given, exact=column.exact))
        is_replaced = result.index.isin(new_values.index)
        result[name] = texts.reindex(result.index).astype(object).where(is_replaced, result.get(name))
    return result


def _spell_classes(new_labels: pd.Series, labels: pd.Series, texts: pd.Series | None) -> pd.Series:
    """Spell classes as the file first does, which for the code 2 may be "2" or "2.0"."""
    spellings: dict[Any, str] = {}
    if texts is not None:
        for label, text in zip(labels, texts.str.strip(), strict=True):
            spellings.setdefault(label, text)
    return new_labels.astype(object).map(lambda label: spellings.get(label, str(label)))


def _rounded_fills(values: pd.Series, given: pd.Series, *, exact: bool) -> pd.Series:
    """Round filled numbers, unless they must be `exact`. `given` is the column before, with its limits as numbers."""
    spread = given.std()
    numbers = []
    for value, limit in zip(values.astype(float), given[values.index], strict=True):
        number = value if exact else _rounded(value, spread, limit)
        numbers.append(int(number) if number.is_integer() else number)
    return pd.Series(numbers, values.index, object)


def _rounded(value: float, spread: float, limit: float) -> float:
    """Round a value, unless that would move it onto or over the `limit` that it replaces, which is otherwise NaN."""
    size = np.fmin(abs(value), spread)
    if not size > 0:
        return value
    decimals = max(_SIGNIFICANT_DIGITS - int(np.ceil(np.log10(size))), 0)
    rounded = round(value, decimals)
    reaches_limit = (rounded - limit) * (value - limit) <= 0
    return value if reaches_limit else rounded
