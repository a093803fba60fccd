"""How a fitted map describes itself to the page, the plots and the commands, which know nothing else of its kind."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import pandas as pd


class FitObjective(NamedTuple):
    """What a fit maximises."""

    name: str
    short_name: str  # for a command's last message
    key: str  # in summary.json. With an underscore after it, it is the estimator's attribute for the final value.


ELBO = FitObjective("evidence lower bound", "bound", "elbo")
LOG_LIKELIHOOD = FitObjective("log likelihood", "log likelihood", "log_likelihood")


class TypedColumn(NamedTuple):
    """A column of a model that tells numbers, counts, ordinals and classes apart."""

    name: Any
    position: int  # among all the table's columns, some of which the model may have set aside
    kind: str  # "number", "count", "ordinal" or "class"
    labels: tuple[Any, ...]  # of its classes or named levels. A column that holds numbers has none.
    exact: bool  # its filled values must keep all their digits, since they are levels or obey a rule
    view: int = 0  # the number of its view, which is its row of `Description.view_shares`


class Description(NamedTuple):
    """The defaults are for a model that takes every column as exact numbers, and nothing beside the table."""

    # The model and its fit
    title: str = "latent variable model"  # as in "laid out by a ..."
    objective: FitObjective = LOG_LIKELIHOOD
    stops_early: bool = False  # its fit usually ends at its limit of steps, which is then no cause for concern
    holds_rows: bool = False  # its file holds training rows, or enough to work them out
    periodic: Sequence[int] = ()  # the latent dimensions that are angles

    # What it takes
    counts: bool = False  # raw counts, and with them size factors
    covariates: Sequence[str] = ()  # the names of those that it was fitted with
    inputs: Sequence[Any] = ()  # likewise, of the observed inputs in its kernel
    class_inputs: Sequence[Any] = ()  # those of them that are classes
    grouped: bool = False  # the rows of a group share one latent point
    group_column: str | None = None  # the name of the groups' labels, if they had one
    time_column: Any = None  # the name of the column of times, if that is among the columns of its table
    holds_out_groups: bool = False  # its cross-validation takes any groups, without fitting again
    typed_columns: Sequence[TypedColumn] = ()  # the columns that it models, if they may be of any kind
    takes_limits: bool = False  # censored values, such as "<0.05"

    # What it has found
    input_relevance: Sequence[float] = ()  # the share of the modelled variation in which each input takes part
    rules: Sequence[str] = ()  # in words, those that all its rows obey
    view_shares: pd.DataFrame | None = None  # the share of each view's variation that each dimension explains

    # Its page
    notes: Sequence[str] = ()  # on how to read it
    colour_by: Any = None  # the name of a modelled column of classes
    withheld: Sequence[
        Any
    ] = ()  # columns that may be private, such as ids, which are shown only if the user names them
