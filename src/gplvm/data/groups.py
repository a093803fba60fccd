"""Groups of rows, such as the visits of one patient. They are numbered from zero, in order of appearance."""

from typing import Any

import numpy as np
import pandas as pd

# A sample of rows should show many groups, so a large group gives only so many rows that this many would fill it.
_SAMPLED_GROUPS = 100


def number_groups(groups: Any, n_rows: int) -> np.ndarray:
    """Check the user's labels, and return each row's group number. Without labels, each row is a group."""
    if groups is None:
        return np.arange(n_rows)
    if isinstance(groups, str):
        raise ValueError(f"groups is the text {groups!r}. Give a label for each row, as in groups=table[{groups!r}].")
    labels = pd.DataFrame(groups) if np.ndim(groups) in (1, 2) else None
    if labels is None or labels.shape != (n_rows, 1):
        raise ValueError(f"groups has shape {np.shape(groups)}. Give one label for each of the {n_rows} rows.")
    numbers, _ = pd.factorize(labels.iloc[:, 0])
    if (numbers < 0).any():
        name = group_name(groups)
        what = "groups" if name is None else f"The group {name!r}"
        raise ValueError(
            f"{what} is missing in row {labels.index[numbers.argmin()]}. Give it a label, or drop the row."
        )
    return numbers


def group_name(groups: Any) -> str | None:
    """The name of the column that holds the labels, if they come with one."""
    (name,) = pd.DataFrame(groups).columns
    return name if isinstance(name, str) else None


def first_rows(groups: np.ndarray) -> np.ndarray:
    """The first row of each group, in order of the groups' numbers."""
    _, rows = np.unique(groups, return_index=True)
    return rows


def group_sums(values: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """Sum the rows of an array within each group."""
    sums = np.zeros((groups.max() + 1, *values.shape[1:]))
    np.add.at(sums, groups, values)
    return sums


def sample_groups(groups: np.ndarray, n_sampled: int, rng: np.random.Generator) -> np.ndarray:
    """About so many rows, in ascending order: random groups, each whole unless it is very large."""
    sizes = np.bincount(groups)
    order = rng.permutation(len(sizes))
    if n_sampled >= len(groups):
        return np.arange(len(groups))

    most_rows = -(-n_sampled // min(len(sizes), _SAMPLED_GROUPS))
    while np.minimum(sizes, most_rows).sum() < n_sampled:  # the other groups are small
        most_rows *= 2
    n_groups = np.searchsorted(np.minimum(sizes, most_rows)[order].cumsum(), n_sampled) + 1
    rows = np.flatnonzero(np.isin(groups, order[:n_groups]))
    if sizes.max() <= most_rows:
        return rows
    shuffled = rng.permutation(rows)
    rank_in_group = pd.Series(shuffled).groupby(groups[shuffled]).cumcount().to_numpy()
    return np.sort(shuffled[rank_in_group < most_rows])
