"""Probabilistic PCA (Tipping and Bishop, 1999). It is closed form or nearly so, and needs no compiling."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from gplvm.fitting.attempt import NOISE_FLOOR

_TOLERANCE = 1e-9  # nats per observed entry


class Factors(NamedTuple):
    """row = offset + h @ loadings + noise, with h ~ N(0, I)."""

    offset: np.ndarray  # (D,)
    loadings: np.ndarray  # (Q, D)
    noise: float


def closed_form(values: np.ndarray, n_dims: int) -> Factors:
    """The maximum of the likelihood of a complete, centred table."""
    n_rows, n_columns = values.shape
    _, singular, axes = np.linalg.svd(values, full_matrices=False)
    eigenvalues = singular**2 / n_rows
    # The mean of all D - Q discarded eigenvalues, of which those beyond the N-th are zero.
    noise = max(eigenvalues[n_dims:].sum() / max(n_columns - n_dims, 1), NOISE_FLOOR)
    lengths = np.sqrt(np.maximum(eigenvalues[:n_dims] - noise, 1e-12 * noise))
    return Factors(np.zeros(n_columns), lengths[:, None] * axes[:n_dims], noise)


def infer(
    factors: Factors, values: np.ndarray, prior_mean: np.ndarray, prior_var: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The posterior mean and covariance of each row's latent point, and the log density of its observed entries."""
    offset, loadings, noise = factors
    seen, n_dims = ~np.isnan(values), len(loadings)
    misses = np.nan_to_num(values - offset - prior_mean @ loadings)
    outer = (loadings[:, None] * loadings).reshape(n_dims**2, -1)
    precision = (seen @ outer.T).reshape(-1, n_dims, n_dims) / noise + np.eye(n_dims) / prior_var[:, None]
    covariance = np.linalg.inv(precision)
    move = np.einsum("nij,nj->ni", covariance, misses @ loadings.T / noise)
    distance = (seen * (misses - move @ loadings) ** 2).sum(1) / noise + (move**2 / prior_var).sum(1)
    volume = seen.sum(1) * np.log(2 * np.pi * noise) + np.linalg.slogdet(precision)[1] + np.log(prior_var).sum(1)
    return prior_mean + move, covariance, -(distance + volume) / 2


def expectation_maximisation(
    values: np.ndarray, start: Factors, max_iter: int, report: Callable[[float], None]
) -> tuple[Factors, bool]:
    """Maximise the likelihood of the observed entries. Also says whether it converged."""
    seen, filled, n_dims = ~np.isnan(values), np.nan_to_num(values), len(start.loadings)
    standard = np.zeros((len(values), n_dims)), np.ones((len(values), n_dims))
    factors, previous = start, -np.inf
    for remaining in reversed(range(max_iter)):
        mean, covariance, log_density = infer(factors, values, *standard)
        report(log_density.sum())
        converged = log_density.sum() - previous < _TOLERANCE * seen.sum()
        if converged or not remaining:
            break
        previous = log_density.sum()

        # Regress each column on [h, 1] over its observed rows.
        inputs = np.column_stack([mean, np.ones(len(mean))])
        second = inputs[:, :, None] * inputs[:, None] + np.pad(covariance, ((0, 0), (0, 1), (0, 1)))
        cross = filled.T @ inputs
        weights = np.linalg.solve(np.tensordot(seen.T, second, 1), cross[:, :, None])[:, :, 0]
        noise = max(((filled**2).sum() - (weights * cross).sum()) / seen.sum(), NOISE_FLOOR)
        # Fold the latents' own mean and covariance into the weights, without which low noise makes EM crawl.
        centre, loadings = mean.mean(0), weights[:, :-1].T
        root = np.linalg.cholesky(second[:, :-1, :-1].mean(0) - np.outer(centre, centre))
        factors = Factors(weights[:, -1] + centre @ loadings, root.T @ loadings, noise)
    return factors, bool(converged)
