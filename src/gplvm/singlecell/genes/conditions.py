"""The conditions of a gene test, such as treated and control, and their replicate samples."""

from typing import Literal, NamedTuple

import numpy as np
import pandas as pd

from gplvm.data.checks import warn
from gplvm.io.tables import listed
from gplvm.singlecell.genes.replicates import count_replicates, find_sample_column
from gplvm.singlecell.inputs.expression import lookup

_FEWEST_CELLS = 5  # in a condition, or in a replicate
_MOST_CONDITIONS = 20  # every pair is compared


class Conditions(NamedTuple):
    """Each cell's condition and sample."""

    names: list[str]
    codes: np.ndarray  # each cell's position in `names`, or -1 if it is left out
    sample_key: str | None  # the column of the samples, if there is one

    def without_nested(self, covariates: pd.DataFrame | None, between: str) -> pd.DataFrame | None:
        """Drop the covariates that are nested in the conditions, since they would absorb the conditions' effect."""
        if covariates is None:
            return None
        codes = pd.Series(np.where(self.codes < 0, np.nan, self.codes), covariates.index)
        of_classes = [name for name in covariates if name == between or covariates[name].dtype.kind not in "iuf"]
        nested = []
        for name in of_classes:
            conditions_per_class = codes.groupby(covariates[name].array, observed=True).nunique()
            if conditions_per_class.max() == 1:
                nested.append(name)
        return covariates.drop(columns=nested)


def read_conditions(obs: pd.DataFrame, between: str, sample_key: str | Literal[False] | None) -> Conditions:
    """Read the conditions from the column `between`, and check that they have the cells and samples for a test.

    With a `sample_key` of None, a column of samples is looked for.
    """
    column = lookup(obs, between, "between", "obs").astype("category")
    if sample_key:
        column = column.where(read_samples(obs, sample_key) >= 0)

    counts = column.value_counts(sort=False)
    present = counts.index[counts > 0]
    kept = counts.index[counts >= _FEWEST_CELLS]
    if len(present) > _MOST_CONDITIONS:
        raise ValueError(f"between names {between!r}, which has over {_MOST_CONDITIONS} classes. Give conditions.")
    if len(kept) < 2:
        found = f"only the class {listed(kept)}" if len(kept) else "no class"
        raise ValueError(
            f"between names {between!r}, which has {found} with {_FEWEST_CELLS} cells or more. A test needs at least "
            "two groups."
        )
    if len(kept) < len(present):
        warn(f"These classes have too few cells, and are left out: {listed(present.difference(kept))}")

    names = [str(name) for name in kept]
    codes = pd.Index(list(kept)).get_indexer(column.astype(object))
    if sample_key is None:
        sample_key = find_sample_column(obs, codes)
        if sample_key is not None:
            warn(
                f"{sample_key!r} seems to hold the replicate samples of {between!r}, so they are the unit of the test. "
                "To choose, give sample_key (--sample on the command line)."
            )
    elif sample_key:
        samples = read_samples(obs, sample_key)
        for code, name in enumerate(names):
            if count_replicates(samples[codes == code]) < 2:
                raise ValueError(
                    f"The condition {name!r} has fewer than two samples in {sample_key!r} with {_FEWEST_CELLS} cells "
                    "or more. Replicates are the unit of the test, so give more, or name none to compare the cells."
                )
    return Conditions(names, codes, sample_key or None)


def read_samples(obs: pd.DataFrame, sample_key: str) -> np.ndarray:
    """The number of each cell's sample, or -1 if it has none."""
    return pd.factorize(lookup(obs, sample_key, "sample_key", "obs"))[0]
