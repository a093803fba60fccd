"""Planting wrong cells in a table, and the plain way to find them."""

import numpy as np


def plant(values, n_cells, seed=0):
    """Move one cell in each of some rows by two standard deviations. Return the table, and their rows and columns."""
    rng = np.random.default_rng(seed)
    std = np.nanstd(values, 0)
    rows = rng.choice(np.flatnonzero(~np.isnan(values).any(1)), n_cells, replace=False)
    columns = rng.choice(np.flatnonzero(std > 0), n_cells)
    planted = values.copy()
    planted[rows, columns] += 2 * std[columns] * rng.choice([-1, 1], n_cells)
    return planted, rows, columns


def named_by_regression(values):
    """Each row's column with the largest standardised residual, from least squares on the other columns."""
    standardised = np.nan_to_num((values - np.nanmean(values, 0)) / np.nanstd(values, 0).clip(1e-12))
    precision = np.linalg.inv(np.cov(standardised.T) + 1e-9 * np.eye(values.shape[1]))
    return np.abs(standardised @ precision / np.sqrt(np.diag(precision))).argmax(1)
