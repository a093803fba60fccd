"""Comparing rows that have gaps, before there is a model of them."""

import numpy as np

from gplvm.core.arrays import Array

NEIGHBOURS = 5  # whose mean stands in for a gap


def observed_distances(values: np.ndarray, others: Array) -> np.ndarray:
    """Squared distances to complete rows, over each row's observed entries, apart from a constant for that row."""
    return ~np.isnan(values) @ others.T**2 - 2 * np.nan_to_num(values) @ others.T


def filled_from(values: np.ndarray, others: np.ndarray, distances: np.ndarray) -> np.ndarray:
    """Each gap takes the mean of the nearest of the other rows."""
    k = min(NEIGHBOURS, np.isfinite(distances[0]).sum())
    near = distances <= np.partition(distances, k - 1, axis=1)[:, k - 1, None]
    return np.where(np.isnan(values), near @ others / near.sum(1, keepdims=True), values)


def fill_gaps(values: np.ndarray) -> np.ndarray:
    """A rough completion, good enough to find neighbours in. Each round compares with the rows as completed so far."""
    filled = np.nan_to_num(values)
    for _ in range(3 if np.isnan(values).any() else 0):
        distances = observed_distances(values, filled)
        np.fill_diagonal(distances, np.inf)
        filled = filled_from(values, filled, distances)
    return filled
