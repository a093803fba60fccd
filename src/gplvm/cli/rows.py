"""For the commands that use a saved model: reading a file's rows as the model takes them, and tables of results."""

from collections.abc import Collection
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import typer

import gplvm
from gplvm.assessment.tables import assess_rows
from gplvm.cli import typed
from gplvm.cli.conditions import read_model_conditions
from gplvm.cli.options import report_columns, size_factors
from gplvm.data.checks import warn
from gplvm.data.units import PerRow
from gplvm.io import tables
from gplvm.maps.interface import Estimate
from gplvm.models.base import LatentModel, dimension_names, feature_names
from gplvm.models.registry import registration_of
from gplvm.projection import COLUMNS

_MOST_NAMED = 3  # foreign rows, in a warning
_CELL_VALUES = ["measured", "expected"]  # of a row's worst cell


def load_latent_model(path: Path) -> LatentModel:
    """Load a model that embeds rows. Any other is refused, with a word on where it can be used."""
    model = gplvm.load(path)
    registration = registration_of(model)
    if registration is not None and registration.not_a_map:
        raise ValueError(f"{path} is {registration.not_a_map}.")
    return model


def read_model_columns(model: LatentModel, cells: tables.Table, sizes: str | None) -> pd.DataFrame:
    """Return the values in the model's columns, matched by name. A column that the file lacks is all missing."""
    if feature_names(model) is None:
        _name_columns_by_position(model, cells, sizes)
    names = list(model.feature_names_in_)
    time_column = model.map_.description.time_column
    if time_column is not None:
        tables.require_columns(cells, [time_column], "The model's time")
    absent = [name for name in names if name not in cells]
    if absent == names:
        raise ValueError(
            f"{cells.path} has none of the model's columns. Its header should name: {tables.listed(names)}."
        )
    if absent:
        notice = f"These columns are absent from {cells.path}, and are treated as gaps: {tables.listed(absent)}"
        typer.echo(notice, err=True)

    description = model.map_.description
    if description.typed_columns:
        rows = typed.columns_for_model(description, cells, names)
    else:
        rows = cells.numbers((name for name in names if name in cells), skip_censored=True)
    beside_columns = [sizes, *description.covariates, *description.inputs, description.group_column]
    also_used = [name for name in cells if name in beside_columns and name not in rows]
    report_columns(cells, [*rows, *also_used])
    return rows.reindex(columns=names)


def per_row_arguments(model: LatentModel, cells: tables.Table, sizes: str | None) -> dict[str, Any]:
    """Read the covariates, inputs and groups that the model was fitted with, and the size factors, if there are any."""
    description = model.map_.description
    if sizes is not None and not description.counts:
        raise ValueError("--size-factors is for a model of counts, and this is not one. Leave it out.")
    # A model of mixed columns has its groups and times among those columns.
    arguments = {} if description.typed_columns else read_model_conditions(cells, description)
    if description.covariates:
        names = list(description.covariates)
        tables.require_columns(cells, names, "The model's list of covariates")
        covariates = cells.classes(names)
        arguments["covariates"] = covariates.mask(covariates == "")
    if sizes is not None:
        arguments["size_factors"] = size_factors(cells, sizes)
    return arguments


def flag_foreign_rows(
    model: LatentModel,
    cells: tables.Table,
    rows: pd.DataFrame,
    arguments: dict[str, Any],
    embedding: np.ndarray | None = None,
) -> pd.DataFrame:
    """Return the table of the rows' scores, and warn if any is foreign. An `embedding` spares placing them."""
    scores = assess_rows(model, rows, PerRow(**arguments), embedding)
    n_foreign = int(scores["foreign"].sum())
    if n_foreign:
        worst_rows = np.argsort(scores["score"].to_numpy(), kind="stable")[: min(n_foreign, _MOST_NAMED)]
        to_check = ", ".join(
            f"{cells.describe_observation(row)} ({_worst_cell_in_words(scores.iloc[row])})" for row in worst_rows
        )
        if n_foreign > _MOST_NAMED:
            to_check += " first"
        verb = "is" if n_foreign == 1 else "are"
        warn(
            f"{n_foreign} of the {len(scores)} rows {verb} unlike those that the model was fitted to, and flagged in "
            f"the column foreign; about 1 in 100 would be by chance. Check {to_check}."
        )
    return for_a_file(scores)


def for_a_file(scores: pd.DataFrame) -> pd.DataFrame:
    """Return `Assessment.rows` with columns of one type each. Worst cells that may be classes become text."""
    mixed = scores[_CELL_VALUES].select_dtypes(object)
    return scores.assign(**mixed.map(_cell_as_text, na_action="ignore").astype("str").mask(mixed.isna()))


def _cell_as_text(value: Any) -> str:
    return f"{value:.12g}" if isinstance(value, float) else str(value)


def _worst_cell_in_words(scores: pd.Series) -> str:
    measured, expected = (f"{value:.4g}" if isinstance(value, float) else value for value in scores[_CELL_VALUES])
    return f"{scores['worst_column']} is {measured}, where the rest predict {expected}"


def embedding_table(latent: Estimate, in_picture: Estimate, carried: pd.DataFrame) -> pd.DataFrame:
    """Return the latent coordinates and their standard deviations, those in the picture, and the file's own columns."""
    names = dimension_names(latent.value.shape[1])
    std_names = [f"{name}_std" for name in names]
    coordinates = pd.DataFrame(np.hstack([*latent, *in_picture]), carried.index, [*names, *std_names, *COLUMNS])
    return beside(coordinates, carried)


def beside(first: pd.DataFrame, second: pd.DataFrame) -> pd.DataFrame:
    """Put two tables side by side. A name that is already taken gets a suffix."""
    return first.join(with_unique_names(second, first.columns))


def with_unique_names(table: pd.DataFrame, taken: Collection[str]) -> pd.DataFrame:
    """Add the suffix _2 to each column whose name is taken, as often as is needed to make it new."""
    used = {*taken, *table}
    new_names = {}
    for name in table.columns.intersection(list(taken)):
        new_name = name
        while new_name in used:
            new_name += "_2"
        used.add(new_name)
        new_names[name] = new_name
    return table.rename(columns=new_names)


def _name_columns_by_position(model: LatentModel, cells: tables.Table, sizes: str | None) -> None:
    """Give a model that was fitted on an array the names of the file's numeric columns."""
    description = model.map_.description
    names = tables.measurement_columns(cells, [sizes, *description.inputs, description.group_column])
    if len(names) != model.n_features_in_:
        raise ValueError(
            f"The model has {model.n_features_in_} unnamed columns, and {cells.path} has {len(names)} numeric ones. "
            "Give just the model's columns in order, or fit it on a DataFrame so that they match by name."
        )
    model.feature_names_in_ = np.array(names, dtype=object)
