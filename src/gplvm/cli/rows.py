"""Between a file's columns and a model's."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import typer

import gplvm
from gplvm import tables
from gplvm.cli.options import report_columns, size_factors

_OTHER_KINDS = {
    "StyleModel": "a style of motion, not a model of a table. Use it with `gplvm mocap`",
    "LVMOGP": "a multi-output model, not a map of a table. Use it with `gplvm multioutput`",
    "ProcessModel": "a model of a process, not a map of a table. Open it in Python with gplvm.load",
}


def table_model(path: Path) -> Any:
    model = gplvm.load(path)
    if not hasattr(model, "embedding_"):
        raise ValueError(f"{path} is {_OTHER_KINDS[type(model).__name__]}.")
    return model


def for_model(model: Any, cells: tables.Table, sizes: str | None) -> pd.DataFrame:
    """The numbers in the model's columns, matched by name. An absent column is all gaps."""
    path = cells.path
    if not hasattr(model, "feature_names_in_"):
        names = [name for name in tables.measurement_columns(cells) if name != sizes]
        if len(names) != model.n_features_in_:
            raise ValueError(
                f"The model has {model.n_features_in_} unnamed columns, and {path} has {len(names)} numeric ones. "
                "Give just the model's columns in order, or fit it on a DataFrame so that they match by name."
            )
        model.feature_names_in_ = np.array(names, dtype=object)
    names = list(model.feature_names_in_)
    absent = [name for name in names if name not in cells]
    if absent == names:
        raise ValueError(f"{path} has none of the model's columns. Its header should name: {tables.listed(names)}.")
    if absent:
        typer.echo(f"These columns are absent from {path}, and are treated as gaps: {tables.listed(absent)}", err=True)
    numbers = cells.numbers(name for name in names if name in cells)
    report_columns(
        cells, [*numbers, *(name for name in cells if name == sizes or name in model.map_.units.covariates.columns)]
    )
    return numbers.reindex(columns=names)


def arguments_for(model: Any, cells: tables.Table, sizes: str | None) -> dict[str, Any]:
    """The covariates that the model was fitted with, and the size factors, if there are any."""
    if sizes is not None and not model.map_.units.counts:
        raise ValueError("--size-factors is for a model of counts, and this is not one. Leave it out.")
    names = model.map_.units.covariates.columns
    tables.require_columns(cells, names, "The model's list of covariates")
    covariates = cells.classes(names)
    arguments = {"covariates": covariates.mask(covariates == "") if names else None}
    return arguments if sizes is None else arguments | {"size_factors": size_factors(cells, sizes)}


def embedding_table(mean: np.ndarray, std: np.ndarray, carried: pd.DataFrame) -> pd.DataFrame:
    """The latent coordinates and their standard deviations, and then the file's own ids and labels."""
    names = [f"h{q + 1}" for q in range(mean.shape[1])]
    return beside(pd.DataFrame(np.hstack([mean, std]), carried.index, names + [f"{n}_std" for n in names]), carried)


def beside(first: pd.DataFrame, second: pd.DataFrame) -> pd.DataFrame:
    """Two tables side by side. A name that is already taken gets a suffix."""
    return first.join(second, rsuffix="_2")
