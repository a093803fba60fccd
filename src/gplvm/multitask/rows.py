"""Measurements of several tasks, and their arrangement for the objective."""

from typing import NamedTuple

import numpy as np

from gplvm.core.arrays import Array
from gplvm.multitask.objective import Block, Grid
from gplvm.runtime.padding import rounded_up

_ONE_BLOCK = 512  # rows
_GROUP = 16  # the most tasks of many rows that share a block
_LEAST_SHARE = 0.35  # the share of a grid's inputs that each task must have, if there are gaps
_ROW_COST = 5e4  # what a row costs in blocks, in the units in which an eigendecomposition costs its size cubed


class TaskRows(NamedTuple):
    """One measurement in each row."""

    inputs: np.ndarray  # (N, K)
    task: np.ndarray  # (N,), a number
    values: np.ndarray  # (N,)
    errors: np.ndarray  # (N,), variances
    chain: np.ndarray  # (N, 3), as `noise_covariance` takes it

    def take(self, index: np.ndarray) -> "TaskRows":
        return TaskRows(*(part[index] for part in self))

    def plus(self, other: "TaskRows") -> "TaskRows":
        return TaskRows(*map(np.concatenate, zip(self, other, strict=True)))

    def with_noise(self, noise: Array, factor: Array) -> "TaskRows":
        """With their whole noise as their errors: this independent part, and a multiple of the stated ones."""
        total = np.add(noise, factor * self.errors)
        shares = self.chain[:, 1:] * np.sqrt(factor * self.errors / total)[:, None]
        return self._replace(errors=total, chain=np.column_stack([self.chain[:, 0], shares]))

    def merged(self) -> tuple["TaskRows", np.ndarray, np.ndarray]:
        """One row for each set of replicates, sorted by task and then input, with their count and sum of squares."""
        keys = np.column_stack([self.task, self.inputs, self.errors, self.chain])
        _, first, group, counts = np.unique(keys, True, True, True, axis=0)
        mean = np.bincount(group, self.values, len(first)) / counts
        scatter = np.bincount(group, (self.values - mean[group]) ** 2, len(first))
        return self.take(first)._replace(values=mean), counts, scatter


def as_grid(rows: TaskRows) -> Grid | None:
    """The rows as a grid, if that is the quicker form. Its bound is tight only if many tasks can speak for a gap."""
    inputs, column = np.unique(rows.inputs, axis=0, return_inverse=True)
    n_rows, shape = len(column), (int(rows.task.max()) + 1, len(inputs))
    full_enough = np.bincount(rows.task).min() >= shape[1] * (_LEAST_SHARE if shape[0] > _GROUP else 1)
    if (
        n_rows <= _ONE_BLOCK
        or not full_enough
        or rows.errors.any()
        or shape[0] ** 3 + shape[1] ** 3 > _ROW_COST * n_rows
    ):
        return None
    values = np.full(shape, np.nan)
    values[rows.task, column] = rows.values
    gaps = np.array(np.nonzero(np.isnan(values)))
    return Grid(inputs, np.nan_to_num(values), gaps) if values.size - gaps.shape[1] == n_rows else None


def as_blocks(rows: TaskRows, rng: np.random.Generator, least_length: int = 0) -> Block:
    """Stacked blocks. Few rows make one. Many are taken to be independent between blocks, given some anchor rows."""
    rows, counts, scatter = rows.merged()
    n_rows = len(counts)
    pieces, weights = [np.arange(n_rows)], [1.0]
    if n_rows > _ONE_BLOCK:
        n_anchors, size = (128, 128) if n_rows <= 4 * _ONE_BLOCK else (48, 112)
        anchors, rest = np.split(rng.permutation(n_rows), [n_anchors])
        n_tasks = rows.task.max() + 1
        n_groups = int(np.ceil(n_tasks / max(_GROUP, size * n_tasks / n_rows)))
        groups = [rest[rows.task[rest] % n_groups == group] for group in range(n_groups)]
        cells = [cell for group in groups if len(group) for cell in partition(rows.inputs, group, size)]
        pieces, weights = [anchors, *(np.r_[anchors, cell] for cell in cells)], [1.0 - len(cells)] + [1.0] * len(cells)
    length = rounded_up(max(least_length, *map(len, pieces)), 32)
    width = rounded_up(max(len(np.unique(rows.task[piece])) for piece in pieces), 32)

    def block(piece: np.ndarray, weight: float) -> Block:
        index, real = np.resize(piece, length), np.arange(length) < len(piece)
        members, place = np.unique(rows.task[index], return_inverse=True)
        numbers = (
            rows.values[index] * real,
            np.where(real, counts[index], 1.0),
            scatter[index] * real,
            rows.errors[index],
            rows.chain[index],
        )
        return Block(
            rows.inputs[index], np.resize(members, width), np.eye(width)[place] * real[:, None], *numbers, weight
        )

    return Block(*map(np.array, zip(*map(block, pieces, weights), strict=True)))


def partition(points: np.ndarray, index: np.ndarray, size: int) -> list[np.ndarray]:
    """These rows, in compact cells of at most `size`."""
    n_cells = -(-len(index) // size)
    if n_cells == 1:
        return [index]
    order = index[np.argsort(points[index, points[index].std(0).argmax()], kind="stable")]
    return [
        cell
        for half in np.split(order, [len(index) * (n_cells // 2) // n_cells])
        for cell in partition(points, half, size)
    ]
