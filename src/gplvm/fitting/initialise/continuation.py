"""A linear latent model whose loadings vary smoothly with the inputs, fitted by continuation through the inputs.

If a trait raises a column at high doses and lowers it at low ones, principal components give the trait one sign above
and the other below. That fold is a local optimum which no later step undoes. So this takes the components of the rows
near one input, and adds the other rows from there outwards, each placed by the loadings learnt so far.
"""

import numpy as np

from gplvm.core.regression import ridge_weights
from gplvm.data.groups import group_sums

_STAGES = 16  # in which the rows are added, so that the loadings never extrapolate far
_FIRST_STAGES = 3  # whose rows give the first components
_MOST_FACTORS = 3  # each multiplies the size of the regression
_EXPLAINED = 0.8  # of the first rows' variance, by their factors
_LEAST_NOISE = 0.05  # of the residuals' variance
_PENALTY = 0.1  # of the regression, whose features and factors have variances of about one


def continued_factors(
    features: np.ndarray, residuals: np.ndarray, groups: np.ndarray, distances: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Each group's factors, scaled by how much they explain, and the (N, C) residuals that they leave.

    The loadings are linear in the inputs' (N, F) `features`. The rows are added in order of their `distances`.
    """
    stages = np.array_split(np.argsort(distances, kind="stable"), _STAGES)
    first = np.concatenate(stages[:_FIRST_STAGES])
    _, singular_values, axes = np.linalg.svd(residuals[first], full_matrices=False)
    variances = singular_values**2 / len(first)
    n_factors = min(np.searchsorted(variances.cumsum(), _EXPLAINED * variances.sum()) + 1, _MOST_FACTORS)
    noise = max(variances[n_factors:].sum(), _LEAST_NOISE * residuals.var(0).sum(), 1e-12) / residuals.shape[1]
    loadings = np.tile(np.sqrt(variances[:n_factors, None]) * axes[:n_factors], (len(residuals), 1, 1))

    is_reached = np.isin(np.arange(len(residuals)), first)
    for stage in [first, *stages[_FIRST_STAGES:]]:
        is_reached[stage] = True
        factors = _posterior_means(loadings * is_reached[:, None, None], residuals, groups, noise)
        design = (features[:, :, None] * factors[groups, None]).reshape(len(residuals), -1)
        weights = ridge_weights(design[is_reached], residuals[is_reached], _PENALTY)
        loadings = np.einsum("nf,fkc->nkc", features, weights.reshape(features.shape[1], n_factors, -1))

    left_over = residuals - np.einsum("nk,nkc->nc", factors[groups], loadings)
    return factors * np.sqrt((loadings**2).sum(2).mean(0)), left_over


def _posterior_means(loadings: np.ndarray, residuals: np.ndarray, groups: np.ndarray, noise: float) -> np.ndarray:
    """The factors of each group under a standard normal prior, as in probabilistic PCA."""
    grams = group_sums(loadings @ loadings.mT, groups) + noise * np.eye(loadings.shape[1])
    return np.linalg.solve(grams, group_sums(loadings @ residuals[:, :, None], groups))[..., 0]
