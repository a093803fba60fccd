"""What a fit learns of its table before any optimising: the columns' units, the covariates, and a sample of rows."""

from collections.abc import Iterable
from hashlib import sha256
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from gplvm.core.priors import Prior
from gplvm.fitting.problem import Problem
from gplvm.models.memory import Plan
from gplvm.models.source import Source

_ROWS_PER_CLASS = 20


class Survey(NamedTuple):
    """From one pass over a table."""

    counts: np.ndarray  # (D,), of entries
    mean: np.ndarray  # (D,)
    std: np.ndarray  # (D,)
    occupied: np.ndarray  # (N,), whether the row has any entry

    @classmethod
    def of(cls, blocks: Iterable[np.ndarray]) -> "Survey":
        """Blocks are merged by their own means, so that a large level costs no digits (Chan et al., 1979)."""
        counts, mean, squares, occupied = np.zeros(1), np.zeros(1), np.zeros(1), []
        for values in blocks:
            seen = ~np.isnan(values)
            more = seen.sum(0)
            own = np.nansum(values, 0) / np.maximum(more, 1)
            share = more / np.maximum(counts + more, 1)
            squares = squares + np.nansum((values - own) ** 2, 0) + (own - mean) ** 2 * counts * share
            counts, mean = counts + more, mean + (own - mean) * share
            occupied.append(seen.any(1))
        return cls(counts, mean, np.sqrt(squares / np.maximum(counts, 1)), np.concatenate(occupied))

    def groups(self, columns: np.ndarray) -> np.ndarray:
        """As in `Observations`, for these columns: the complete ones share a group, and the others have one each."""
        keys = np.where(self.counts[columns] == self.occupied.sum(), -1, np.flatnonzero(columns))
        return np.unique(keys, return_inverse=True)[1]


class Table(NamedTuple):
    """The whole training table, with all that was given for each of its rows."""

    source: Source
    design: np.ndarray  # (N, R)
    size_factors: np.ndarray  # (N,)
    survey: Survey
    sample: np.ndarray  # the rows of the first fit
    values: np.ndarray  # the sample in engine units, as a model with normal noise sees it


class Training(NamedTuple):
    """A validated fit. The problem has the rows of the table's sample."""

    table: Table
    problem: Problem
    prior: Prior  # of all the rows
    n_pinned: int  # how many of the first dimensions have a role that fixes their place
    method: str

    def identity(self, settings: dict[str, Any]) -> dict[str, str]:
        """What a checkpoint must agree with. A seed that is not a number is taken from the checkpoint."""

        def digest(*arrays: np.ndarray | None) -> str:
            return sha256(b"".join(np.float32(each).tobytes() for each in arrays if each is not None)).hexdigest()

        plain = {name: np.array(value).tolist() for name, value in settings.items() if name != "progress"}
        texts = {name: repr(value) for name, value in plain.items() if not isinstance(value, np.random.RandomState)}
        return texts | {
            "the data": self.table.source.digest(),
            "the prior or times": digest(self.prior.mean, self.prior.var, self.problem.prior.clock),
            "the covariates": digest(self.table.design.round(6) + 0),
            "the size factors": digest(self.table.size_factors),
        }


def sampled(n_rows: int, plan: Plan | None, classes: list[np.ndarray], seed: int) -> np.ndarray:
    """Random rows in ascending order, and more where they would have too few of one of the covariates' `classes`."""
    order = np.random.default_rng(seed).permutation(n_rows)
    chosen = np.arange(n_rows) < (plan.n_sampled() if plan else n_rows)
    for each in classes:
        chosen |= pd.Series(each[order]).groupby(each[order]).cumcount().to_numpy() < _ROWS_PER_CLASS
    return np.sort(order[chosen])
