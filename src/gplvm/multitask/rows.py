"""Measurements of several tasks, with standardised inputs and numbered tasks, as the model takes them."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from gplvm.core.arrays import Array
from gplvm.data.inputs import InputCoding
from gplvm.data.measurements import ErrorChain, Measurements


class TaskRows(NamedTuple):
    """One measurement in each row."""

    inputs: np.ndarray  # (N, K)
    task: np.ndarray  # (N,), a number
    values: np.ndarray  # (N,)
    error_var: np.ndarray  # (N,)
    chain: np.ndarray  # (N, 3), a packed `ErrorChain`

    @classmethod
    def of(cls, measured: Measurements, coding: InputCoding, tasks: np.ndarray) -> "TaskRows":
        """The measurements with standardised inputs, and with each task numbered by its position among `tasks`."""
        return cls(
            inputs=coding.standardise(measured.inputs),
            task=pd.Index(tasks).get_indexer(measured.tasks),
            values=measured.values,
            error_var=measured.error_var,
            chain=measured.chain,
        )

    @property
    def n_rows(self) -> int:
        return len(self.task)

    @property
    def are_differences(self) -> bool:
        """Whether they are differences of successive measurements, as the rates of a process are."""
        return bool(self.chain.any())

    def take(self, index: np.ndarray) -> "TaskRows":
        """The rows with these positions, or under this mask."""
        return TaskRows(*(field[index] for field in self))

    def concatenate(self, other: "TaskRows") -> "TaskRows":
        """These rows, followed by the other's."""
        return TaskRows(*(np.concatenate(pair) for pair in zip(self, other, strict=True)))

    def with_total_noise(self, noise: Array, error_factor: Array) -> "TaskRows":
        """The same rows, whose `error_var` is now independent `noise` plus `error_factor` times the stated variance."""
        stated = error_factor * self.error_var
        total = np.add(noise, stated)
        stated_share = np.sqrt(stated / total)
        chain = ErrorChain.unpack(self.chain)
        chain = ErrorChain(chain.serial, chain.share_before * stated_share, chain.share_after * stated_share)
        return self._replace(error_var=total, chain=chain.pack())

    def merge_replicates(self) -> "MergedRows":
        """One row for each set of replicates, sorted by task and then by input."""
        keys = np.column_stack([self.task, self.inputs, self.error_var, self.chain])
        _, first, group, counts = np.unique(keys, return_index=True, return_inverse=True, return_counts=True, axis=0)
        mean = np.bincount(group, self.values, len(first)) / counts
        scatter = np.bincount(group, (self.values - mean[group]) ** 2, len(first))
        return MergedRows(self.take(first)._replace(values=mean), counts, scatter)


class MergedRows(NamedTuple):
    """The sufficient statistics of each set of replicates."""

    rows: TaskRows  # whose values are the means
    counts: np.ndarray
    scatter: np.ndarray  # the sum of squares about the mean
