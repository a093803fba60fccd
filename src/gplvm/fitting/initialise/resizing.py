"""Starts that reuse a fit: for a larger or a smaller model, and for more rows."""

import numpy as np

from gplvm.core.parameters import Latents, Parameters
from gplvm.data.components import Components
from gplvm.data.imputation import knn_impute, observed_distances
from gplvm.fitting.initialise.classical import smooth_residuals
from gplvm.fitting.initialise.conditional import InputRegression
from gplvm.fitting.initialise.inducing import spread_out
from gplvm.fitting.problem import Problem

_COMPARED_COMPONENTS = 50  # in which a wide table's rows find their neighbours
_BLOCK_ROWS = 1000  # whose distances to all the fitted rows are held at once
_MIN_NOISE_SHARE = 0.1  # of the noise, which new dimensions must leave unexplained at their start


def with_more_dimensions(p: Parameters, residuals: np.ndarray, n_added: int, seed: int) -> Parameters:
    """New dimensions hold the principal components of the residuals, and act linearly, as in probabilistic PCA."""
    n_rows, n_columns = residuals.shape
    mapping = p.mapping
    leading = Components.of(residuals, n_added).scores
    # Dimensions beyond the rank of the residuals start as faint noise.
    scores = 1e-3 * np.sqrt(mapping.noise.min()) * np.random.default_rng(seed).standard_normal((n_rows, n_added))
    scores[:, : leading.shape[1]] += leading
    eigenvalues = scores.var(0)
    explained_share = eigenvalues.sum() / n_columns / mapping.noise.mean()
    noise = mapping.noise * max(1 - explained_share, _MIN_NOISE_SHARE)

    mean = np.hstack([p.latents.mean, scores / np.sqrt(eigenvalues)])
    var = p.latents.var
    if var is not None:
        var = np.hstack([var, np.tile(noise.mean() / (noise.mean() + eigenvalues), (n_rows, 1))])
    mapping = mapping._replace(
        inducing=None if mapping.inducing is None else np.pad(mapping.inducing, ((0, 0), (0, n_added))),
        lengthscales=np.append(mapping.lengthscales, np.sqrt(mapping.signal * n_columns / eigenvalues)),
        noise=noise,
    )
    return p._replace(latents=Latents(mean, var), mapping=mapping)


def with_inducing_points(p: Parameters, n_inducing: int, seed: int) -> Parameters:
    """With so many inducing points, spread afresh over the rows, which converges as fast as adding to the old ones."""
    mean = np.asarray(p.latents.mean)
    inducing = spread_out(mean, np.asarray(p.mapping.lengthscales), n_inducing, seed)
    return p._replace(mapping=p.mapping._replace(inducing=inducing))


def with_size(p: Parameters, problem: Problem, seed: int) -> Parameters:
    """A start at the problem's size, from a fit of its rows at another. No posterior is needed.

    Any new dimensions come from what a regression on the old ones leaves. Any that must go are the least relevant.
    """
    mean = np.asarray(p.latents.mean)
    n_added = problem.size.n_dims - mean.shape[1]
    if n_added > 0:
        values = problem.values if p.fills is None else np.where(np.isnan(problem.values), p.fills, problem.values)
        p = with_more_dimensions(p, smooth_residuals(np.nan_to_num(values), mean, seed), n_added, seed)
    elif n_added < 0:
        relevance = mean.std(0) / p.mapping.lengthscales
        relevance[: problem.size.n_dims][problem.prior.anchored | problem.kernel.circular] = np.inf
        p = p.take(np.sort(np.argsort(-relevance, kind="stable")[: problem.size.n_dims]))
    return with_inducing_points(p, problem.size.n_inducing, seed)


def with_all_rows(p: Parameters, problem: Problem, rows: np.ndarray) -> Parameters:
    """Parameters for a whole problem from those for some of its rows. Any other row starts at the nearest of them."""
    regression = InputRegression.of(problem) if problem.conditional else None
    if regression:
        table = regression.summaries[problem.prior.groups]
    elif problem.components:
        table = problem.components.scores[:, :_COMPARED_COMPONENTS]
    else:
        table = problem.values
    fitted = knn_impute(table[rows])
    blocks = np.array_split(table, len(table) // _BLOCK_ROWS + 1)
    nearest = np.concatenate([observed_distances(block, fitted).argmin(1) for block in blocks])
    nearest[rows] = np.arange(len(rows))
    fills = regression.fitted if regression else fitted[nearest]
    mean, var = p.latents
    structure = problem.structure
    return p._replace(
        latents=Latents(mean[nearest], var[nearest] if structure.bayesian and var is not None else None),
        mapping=p.mapping if structure.n_inducing else p.mapping._replace(inducing=None),
        fills=None if problem.components else fills,
    )
