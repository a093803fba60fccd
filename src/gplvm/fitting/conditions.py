"""The observed inputs and the groups of a training table, checked, and what a fit needs of them."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from gplvm.core.kernels import Kernel
from gplvm.core.priors.conditional import Conditional
from gplvm.core.priors.independent import Independent
from gplvm.data.covariates import classes_of
from gplvm.data.groups import group_name, number_groups, sample_groups
from gplvm.data.input_space import InputSpace
from gplvm.data.source import Source
from gplvm.data.survey import rows_of_each_class
from gplvm.data.units import PerRow
from gplvm.fitting.settings import Settings


class Conditions(NamedTuple):
    """What is known of each row, beside its values."""

    space: InputSpace
    inputs: np.ndarray  # (N, K), as `space` reads them
    groups: np.ndarray  # (N,), numbers. Without the user's labels, each row has its own.
    grouped: bool  # whether the user gave labels
    group_column: str | None

    @classmethod
    def of(cls, source: Source, per_row: PerRow, settings: Settings) -> "Conditions | None":
        """Check the user's inputs and groups. None if there are neither."""
        if per_row.inputs is None and per_row.groups is None:
            return None
        _refuse_unsupported(per_row, settings)
        source.require_room()
        n_rows = len(source)
        groups = number_groups(per_row.groups, n_rows)
        if not groups.any():
            raise ValueError("All the rows are in one group, which would be one point on the map. Leave groups out.")
        grouped = per_row.groups is not None
        group_column = group_name(per_row.groups) if grouped else None
        space = InputSpace.of(per_row.inputs, n_rows)
        return cls(space, space.read(per_row.inputs, n_rows), groups, grouped, group_column)

    @property
    def n_coordinates(self) -> int:
        return len(self.space.input_of_coordinate)

    def shape_by_group(self, n_columns: int) -> tuple[int, int]:
        """The number of groups, and of the values that describe one. Rows at other inputs are further values."""
        sizes = np.bincount(self.groups)
        return len(sizes), n_columns * sizes.max() if self.n_coordinates else n_columns

    def prior(self, kernel: Kernel) -> Independent:
        """The prior of all the rows, for a kernel whose first dimensions are the inputs' coordinates."""
        return Conditional.of(kernel, self.space.coordinates(self.inputs), self.groups)

    def sample_rows(self, n_sampled: int, covariates: Any, seed: int) -> np.ndarray:
        """Random groups, and further rows where they would have too few of some class."""
        rng = np.random.default_rng(seed)
        rows = sample_groups(self.groups, n_sampled, rng)
        class_inputs = self.inputs[:, np.flatnonzero(self.space.coding.class_counts)]
        classes = [*class_inputs.T, *classes_of(covariates, len(self.groups))]
        sampled_first = np.argsort(~np.isin(np.arange(len(self.groups)), rows), kind="stable")
        return np.union1d(rows, rows_of_each_class(classes, sampled_first))


def refuse_two_roles(X: Any, per_row: PerRow) -> None:
    """Raise an error that names any input or group column that is also given as something else."""
    roles = {
        "one of the inputs": _names(per_row.inputs),
        "the groups": _names(per_row.groups),
        "a covariate": _names(per_row.covariates),
        "a column of X": _names(X),
    }
    for first in ("one of the inputs", "the groups"):
        for name in roles[first]:
            others = [role for role in roles if role != first and name in roles[role]]
            if others:
                raise ValueError(f"Column {name!r} is both {first} and {others[0]}. Give it only one role.")


def _names(table: Any) -> list[str]:
    """The names that a table or a column comes with."""
    if isinstance(table, pd.Series):
        names = [table.name]
    elif isinstance(table, pd.DataFrame | dict):
        names = list(table)
    else:
        names = []
    return [name for name in names if isinstance(name, str)]


def _refuse_unsupported(per_row: PerRow, settings: Settings) -> None:
    what = "inputs" if per_row.inputs is not None else "groups"
    if not settings.bayesian:
        raise ValueError(f"A GPLVM with point latents takes no {what}. Use BayesianGPLVM.")
    if not settings.conjugate:
        raise ValueError(
            f"A model with {what} needs normal noise, not likelihood={settings.likelihood!r}. Normalise and log the "
            "counts, or give known causes as covariates."
        )
    if settings.encoder:
        raise ValueError(f"The encoder sees only a row's values, so it cannot use {what}. Leave it out.")
    if settings.method == "minibatch":
        raise ValueError(f'A model with {what} has no method="minibatch". Use method="auto", which suits large tables.')
    if per_row.prior_mean is not None:
        raise ValueError(f"A model with {what} takes no prior_mean. Give those values as inputs instead.")
