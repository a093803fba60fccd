"""For `gplvm fit`: which model to fit, and to which of a table's columns.

The models come from the registry. An option applies to a model if its constructor or its `fit` has the argument of
that name. So one with `kinds` takes columns of any kind, and one with `views` takes several views.
"""

from collections.abc import Collection, Sequence
from inspect import signature
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import typer

from gplvm.cli import typed
from gplvm.cli.subjects import SubjectColumns
from gplvm.data.scaling import dominant_columns
from gplvm.io import tables
from gplvm.models import registry
from gplvm.residuals.fit import MAX_CODED_COLUMNS

# The models that are taken without --model
_DEFAULT_FOR_NUMBERS = "bayesian"
_DEFAULT_FOR_MIXED_COLUMNS = "table"
_DEFAULT_FOR_VIEWS = "views"

# Unless --group is given
_LEAST_SUBJECTS = 10  # fewer are batches or sites, whose rows the user would want to see
_MOST_COLUMNS_BY_SUBJECT = 500  # a wider table is mapped far sooner as plain numbers


class ModelChoice(NamedTuple):
    """A model, and the table to fit it to."""

    name: str  # as --model has it
    rows: pd.DataFrame
    carried: pd.DataFrame  # ids and labels as text, to stand beside the map
    arguments: dict[str, Any]  # of the model's constructor, that come from the columns
    inputs: Sequence[str] = ()  # the columns that a model of numbers takes beside its rows
    group: str | None = None
    time: str | None = None  # the first of the inputs, if --time named it

    @property
    def subjects(self) -> SubjectColumns:
        """The group and the time, whichever model takes them."""
        group = self.arguments.get("group_column", self.group)
        time = self.arguments.get("time_column", self.time)
        return SubjectColumns(group, time)

    @property
    def has_groups(self) -> bool:
        """Whether the model is told which rows are of one subject."""
        return self.subjects.group is not None


class ModelOptions(NamedTuple):
    """The options of `gplvm fit` that are about the model."""

    name: str | None
    components: int | None
    seed: int
    standardize: bool
    likelihood: str
    encoder: bool
    has_checkpoint: bool
    has_image: bool
    has_kinds: bool
    has_views: bool
    has_inputs: bool

    @property
    def numeric_flags(self) -> list[str]:
        """Those given that only a model of numbers can have."""
        is_given = {
            "--input": self.has_inputs,
            "--standardize": self.standardize,
            "--image": self.has_image,
            "--encoder": self.encoder,
            "--checkpoint": self.has_checkpoint,
            "--likelihood": self.likelihood != "gaussian",
        }
        return [flag for flag in is_given if is_given[flag]]

    def refuse_clashes(self) -> None:
        """Raise an error if the options do not go together, or the model that is named lacks one."""
        if self.has_inputs:
            self._refuse_beside_inputs()
        is_mixed = self.has_kinds or self.has_views
        if self.name is not None:
            arguments = _arguments_of(self.name)
            self._refuse_what_the_model_lacks(arguments)
            is_mixed = "kinds" in arguments
        if is_mixed and self.numeric_flags:
            raise ValueError(
                f"A model of mixed columns chooses its own scales, and takes no {self.numeric_flags[0]}. Leave it out."
            )

    def estimator(self, choice: ModelChoice) -> Any:
        """Construct the chosen model, with those of the options that it has arguments for."""
        offered = {
            "n_components": self.components,
            "random_state": self.seed,
            "standardize": self.standardize,
            "likelihood": self.likelihood,
            "encoder": self.encoder,
        }
        accepted = _arguments_of(choice.name)
        arguments = {name: value for name, value in offered.items() if name in accepted and value is not None}
        return registry.by_command_name()[choice.name].estimator(**arguments | choice.arguments)

    def for_summary(self, choice: ModelChoice) -> dict[str, Any]:
        """Return the settings that summary.json records."""
        return {
            "seed": self.seed,
            "standardize": choice.arguments.get("standardize", self.standardize),
            "likelihood": self.likelihood,
            "encoder": self.encoder,
        }

    def _refuse_beside_inputs(self) -> None:
        is_given = {
            f"--model {self.name}": self.name not in (None, _DEFAULT_FOR_NUMBERS),
            "--kind": self.has_kinds,
            "--view": self.has_views,
            "--encoder": self.encoder,
            f"--likelihood {self.likelihood}": self.likelihood != "gaussian",
        }
        for flag in is_given:
            if is_given[flag]:
                raise ValueError(
                    f"--input is for --model {_DEFAULT_FOR_NUMBERS} with normal noise, and does not go with {flag}. "
                    "Leave one of them out."
                )

    def _refuse_what_the_model_lacks(self, arguments: Collection[str]) -> None:
        model = f"--model {self.name}"
        if "--likelihood" in self.numeric_flags and "likelihood" not in arguments:
            raise ValueError(f"{model} has only normal noise. Use --model bayesian for counts.")
        if self.components is not None and "n_components" not in arguments:
            raise ValueError(f"{model} has no --components. Leave it out.")
        if "views" in arguments and not self.has_views:
            raise ValueError(f"{model} needs to know the columns of each view. Give --view NAME=PATTERN for each.")
        if "kinds" in arguments:
            return
        for argument in ("standardize", "encoder", "checkpoint"):
            if f"--{argument}" in self.numeric_flags and argument not in arguments:
                raise ValueError(f"{model} has no --{argument}. Leave it out.")
        if self.has_kinds or self.has_views:
            flag = "--view" if self.has_views else "--kind"
            raise ValueError(f"{flag} is for --model table, and {model} takes all columns alike, as numbers.")


class ColumnOptions(NamedTuple):
    """--label, --drop, --kind, --id, --size-factors, --input, --group and --time."""

    label: str | None
    dropped: list[str]
    kinds: list[str] | None
    ids: Sequence[str]
    sizes: str | None
    inputs: Sequence[str] = ()
    subjects: SubjectColumns = SubjectColumns()

    @property
    def labels(self) -> list[str]:
        return [] if self.label is None else [self.label]

    @property
    def excluded(self) -> set[str]:
        """The columns that are left out of the fit."""
        return {*self.dropped, *self.labels, *self.ids, *self.subjects.names}

    def check_inputs(self, cells: tables.Table) -> None:
        """Raise an error if an input is no column, or has another role. It may also be the label."""
        tables.require_columns(cells, self.inputs, "--input")
        for position, name in enumerate(self.inputs):
            for flag, others in {"--drop": self.dropped, "--id": self.ids, "--input": self.inputs[:position]}.items():
                if name in others:
                    raise ValueError(f"--input names {name!r}, and so does {flag}. Give the column only one role.")

    def check_subjects(self, cells: tables.Table) -> None:
        """Raise an error if the group or the time is no column, or has another role. It may be a label or an id."""
        self.subjects.check(cells, {"--drop": self.dropped, "--kind": self._named_by_kinds, "--input": self.inputs})

    def with_repeating_id(self, cells: tables.Table) -> "ColumnOptions":
        """Take an id that repeats as the group, unless that would leave only a few points on the map."""
        if len(cells.columns) > _MOST_COLUMNS_BY_SUBJECT:
            return self
        excluded = {*self.dropped, *self.labels, *self._named_by_kinds}
        subjects = self.subjects.with_repeating_id(cells, excluded, self.ids, _LEAST_SUBJECTS, self.inputs)
        return self._replace(subjects=subjects)

    def ids_to_hold_out(self, cells: tables.Table) -> pd.Series | None:
        return self.subjects.ids_to_hold_out(cells, self.dropped, self.ids, self.inputs)

    @property
    def _named_by_kinds(self) -> list[str]:
        return [text.rpartition("=")[0].strip() for text in self.kinds or []]

    def checked_kinds(self, cells: tables.Table) -> dict[str, Any]:
        """Check that the options name columns of the table, and return the kinds that --kind gives."""
        tables.require_columns(cells, self.dropped, "--drop")
        tables.require_columns(cells, self.labels, "--label")
        return typed.parse_kinds(self.kinds, cells, self.excluded)


def choose(
    cells: tables.Table, options: ModelOptions, columns: ColumnOptions, columns_by_view: dict[str, list[str]]
) -> ModelChoice:
    """Decide on the model, if the user has not, and read the columns as that model takes them."""
    tables.require_columns([name for name in cells if name not in columns.dropped], columns.ids, "--id")
    columns.check_inputs(cells)
    columns.check_subjects(cells)
    name = options.name
    if options.has_views and (name is None or "views" not in _arguments_of(name)):
        name = _DEFAULT_FOR_VIEWS
    if columns.subjects.names and name is not None and not {"groups", "group_column"} & _arguments_of(name):
        raise ValueError(
            f"--model {name} takes no --group or --time. Use --model {_DEFAULT_FOR_MIXED_COLUMNS}, or leave them out."
        )
    if name is not None and options.has_views:
        return _in_views(name, cells, columns, columns_by_view)
    if name is not None and "kinds" in _arguments_of(name):
        follows_subjects = "group_column" in _arguments_of(name)
        return _every_column(name, cells, columns.with_repeating_id(cells) if follows_subjects else columns)
    if name is None and not options.numeric_flags:
        choice = _mixed_if_needed(cells, columns.with_repeating_id(cells))
        if choice is not None:
            return choice
    if options.has_inputs:
        columns = columns.with_repeating_id(cells)
    return _plain_numbers(name, cells, options, columns)


def _plain_numbers(name: str | None, cells: tables.Table, options: ModelOptions, columns: ColumnOptions) -> ModelChoice:
    """Choose the numeric columns, and beside them any inputs and the group. The time is the first input."""
    unfitted = columns.ids if columns.sizes is None else [columns.sizes, *columns.ids]
    numbers, carried = tables.measurements(
        cells, columns.label, columns.dropped, [*unfitted, *columns.inputs, *columns.subjects.names]
    )
    arguments = {}
    has_chosen_scales = name is not None or options.standardize or options.has_image
    if options.has_inputs and not has_chosen_scales:  # without inputs, the model of mixed columns would see to them
        reason = _why_not_plain_numbers(cells, list(numbers))
        if reason is not None:
            typer.echo(f"Using --standardize, since {reason}. Give --model bayesian for the numbers as they are.")
            arguments["standardize"] = True
    group, time = columns.subjects
    inputs = [time, *columns.inputs] if time else columns.inputs
    return ModelChoice(name or _DEFAULT_FOR_NUMBERS, numbers, carried, arguments, inputs, group or None, time or None)


def _arguments_of(name: str) -> set[str]:
    """Return the arguments of a registered model's constructor and of its `fit`."""
    estimator = registry.by_command_name()[name].estimator
    return {*signature(estimator).parameters, *signature(estimator.fit).parameters}


def _every_column(name: str, cells: tables.Table, columns: ColumnOptions) -> ModelChoice:
    """Choose every column but ids, dates and free text, for a model that takes columns of any kind."""
    kinds = columns.checked_kinds(cells)
    rows = typed.columns_to_fit(cells, tables.candidate_columns(cells, columns.excluded), kinds)
    return _mixed_choice(name, cells, rows, columns, kinds)


def _mixed_if_needed(cells: tables.Table, columns: ColumnOptions) -> ModelChoice | None:
    """Choose the model of mixed columns and say why, or return None if the table can be mapped as plain numbers.

    Columns of text are fitted only if --kind names them, or if no column is numeric.
    """
    kinds = columns.checked_kinds(cells)
    numeric = tables.measurement_columns(cells, columns.excluded)
    for name in numeric:
        if name not in kinds:
            tables.refuse_day_counts(cells, name, cells.parse_numbers(name).values)

    names = numeric or tables.candidate_columns(cells, columns.excluded)
    reason = None
    if kinds:
        reason = "--kind is given"
    elif columns.subjects.names:
        reason = "the rows are repeated measures"
    elif names:
        reason = _why_not_plain_numbers(cells, numeric)
    if reason is None:
        return None

    typer.echo(
        f"Using --model {_DEFAULT_FOR_MIXED_COLUMNS}, since {reason}.{_alternatives(cells, columns, numeric, kinds)}"
    )
    rows = typed.columns_to_fit(cells, names, kinds, numeric)
    return _mixed_choice(_DEFAULT_FOR_MIXED_COLUMNS, cells, rows, columns, kinds)


def _alternatives(cells: tables.Table, columns: ColumnOptions, numeric: Collection[str], kinds: Collection[str]) -> str:
    """Return sentences on what else could be fitted, to follow the notice that the model of mixed columns is taken."""
    if not numeric:
        return ""
    advice = ""
    candidates = tables.candidate_columns(cells, columns.excluded)
    if any(name not in numeric and name not in kinds for name in candidates):
        advice += (
            " This leaves out the columns of text. To fit them too, name the model yourself, or give them a --kind."
        )
    if not kinds:
        advice += f" Give --model {_DEFAULT_FOR_NUMBERS} for plain numbers as they are."
    return advice


def _mixed_choice(
    name: str, cells: tables.Table, rows: pd.DataFrame, columns: ColumnOptions, kinds: dict[str, Any]
) -> ModelChoice:
    """Add the group and the time to the columns that are fitted."""
    arguments = {"kinds": kinds} | columns.subjects.arguments
    return ModelChoice(name, columns.subjects.joined_to(rows, cells), _carried(cells, rows, columns), arguments)


def _in_views(name: str, cells: tables.Table, columns: ColumnOptions, views: dict[str, list[str]]) -> ModelChoice:
    """Choose the columns of the views, apart from those that another option leaves out."""
    kinds = columns.checked_kinds(cells)
    excluded = columns.excluded
    views = {view: [column for column in names if column not in excluded] for view, names in views.items()}
    used = {column for names in views.values() for column in names}
    outside = [column for column in kinds if column not in used]
    if outside:
        raise ValueError(f"--kind names {outside[0]!r}, which is in no view. Add it to one, or leave the option out.")
    rows = typed.columns_to_fit(cells, used, kinds)
    for column in rows.columns.difference(typed.text_columns(rows), sort=False):
        cells.refuse_censored(column, cells.parse_numbers(column))
    return ModelChoice(name, rows, _carried(cells, rows, columns), {"kinds": kinds, "views": views})


def _carried(cells: tables.Table, rows: pd.DataFrame, columns: ColumnOptions) -> pd.DataFrame:
    """Return the text of the label, and of every column that is neither dropped nor fitted as plain numbers."""
    left_out = {*columns.dropped, *rows.select_dtypes(float)} - {columns.label}
    carried = cells.text(name for name in cells if name not in left_out)
    carried[columns.labels] = cells.classes(columns.labels)
    return carried


def _why_not_plain_numbers(cells: tables.Table, numeric: Collection[str]) -> str | None:
    """Say what would be wrong with a map of these columns as they are, if anything."""
    if not numeric:
        return "no column is numeric"
    if len(numeric) > MAX_CODED_COLUMNS:  # the table model could not take them
        return None
    spreads = np.zeros(len(numeric))
    for j, name in enumerate(numeric):
        parsed = cells.parse_numbers(name)
        if len(parsed.censored):
            return f"{name} has values beyond a limit"
        values = cells.without_sentinels(name, parsed).values
        if np.isfinite(values).any():
            spreads[j] = values[np.isfinite(values)].std()
    large = np.array(numeric)[dominant_columns(spreads)]
    if len(large):
        return f"the units of {tables.listed(large)} would decide the map"
    return None
