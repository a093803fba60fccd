"""The fit of several views: manifold relevance determination (Damianou, Ek, Titsias and Lawrence, 2012).

It is a Bayesian GPLVM with one set of latents and a mapping for each view, so its bound is the sum of the views'
collapsed bounds, less one KL divergence. The stages of `optimise/stages.py` maximise it. This module poses the problem,
and afterwards measures how much of each view each dimension explains.
"""

from typing import NamedTuple

import numpy as np

from gplvm.core.kernels import Kernel
from gplvm.core.parameters import Latents, unstack_views
from gplvm.core.posterior import Posterior
from gplvm.core.priors.independent import Independent
from gplvm.data.imputation import knn_impute
from gplvm.fitting.canonical import active_dimensions, reflect_to_positive_skew, standardise
from gplvm.fitting.checkpoint import Checkpoint, Journal
from gplvm.fitting.limits import SizeLimits
from gplvm.fitting.optimise.arrangement import Arrangement
from gplvm.fitting.optimise.stages import Search, optimise
from gplvm.fitting.problem import Problem, Structure
from gplvm.fitting.refits import refit
from gplvm.fitting.solution import condition_on
from gplvm.maps.disagreement import Refits
from gplvm.runtime.progress import Monitor

# By default a fit tries some dimensions for what the views share, and some more for each view's private signals.
_SHARED_DIMENSIONS = 8
_DIMENSIONS_PER_VIEW = 2
_MAX_DIMENSIONS = 16
_INDUCING = 50  # for each view, as many as a single mapping starts with
_MAX_ITER = 300  # evaluations in each stage
_MAX_SHARE_ROWS = 1000  # over which the shares of variance are averaged
_MIN_SCALE = 1e-4  # of a dimension that explains nothing, so that its lengthscale stays positive


class ViewsSolution(NamedTuple):
    """A fit with only the dimensions that it keeps, sorted by how much they explain.

    Each dimension's prior variance is its mean share of the views, so that plain distances weigh it by that.
    """

    latents: Latents
    prior_var: np.ndarray  # (Q,)
    posteriors: tuple[Posterior, ...]
    shares: np.ndarray  # (V, Q), of each view's variance
    bound: float
    evaluations: int
    converged: bool
    refits: Refits | None


def solve_views(
    views: list[np.ndarray], n_dims: int | None, seed: int, rng: np.random.Generator, monitor: Monitor, *, refits: bool
) -> ViewsSolution:
    """Fit views that are centred, of unit variance, and NaN where missing. Without `n_dims`, ARD chooses how many.

    A value that is missing inside a view takes the mean of the row's nearest neighbours, and then counts as data.
    `seed` is for the starts, and `rng` for the shares.
    """
    problem = views_problem([_fill_inside(view) for view in views], n_dims or _default_dimensions(views))
    search = Search(
        n_starts=2, max_iter=_MAX_ITER, limits=SizeLimits.fixed(problem.size), warm_start=None, has_every_row=True
    )
    optimum = optimise(problem, search, seed, Journal(monitor, Checkpoint(None)))
    refitted = refit(optimum, search, seed, monitor, keeps_inactive=n_dims is not None) if refits else None

    prior = problem.prior
    p = reflect_to_positive_skew(prior, standardise(problem.kernel, prior, optimum.parameters))
    mean = np.asarray(p.latents.mean)
    var = np.asarray(p.latents.var)
    arranged = Arrangement(problem)
    padded = arranged.pad(p)
    conditioning = condition_on(arranged, padded.latents, padded.mapping)
    _, divergences = prior.marginals(problem.kernel, p, np.ones(len(mean)))
    posteriors = [
        posterior.trimmed(problem.size.n_inducing, width)
        for posterior, width in zip(unstack_views(conditioning.posterior), problem.view_widths, strict=True)
    ]
    shares = np.array(
        [_variance_shares(posterior, mean, view, rng) for posterior, view in zip(posteriors, views, strict=True)]
    )

    kept = np.arange(n_dims) if n_dims else np.flatnonzero(active_dimensions(prior, p.latents))
    kept = kept[np.argsort(-shares.sum(0)[kept], kind="stable")]
    scales = np.sqrt(shares.mean(0)[kept]).clip(_MIN_SCALE)
    return ViewsSolution(
        latents=Latents(mean[:, kept] * scales, var[:, kept] * scales**2),
        prior_var=scales**2,
        posteriors=tuple(_select_and_rescale(posterior, kept, scales) for posterior in posteriors),
        shares=shares[:, kept],
        bound=float(conditioning.log_likelihood - divergences.sum()),
        evaluations=optimum.evaluations,
        converged=optimum.converged,
        refits=refitted,
    )


def views_problem(views: list[np.ndarray], n_dims: int) -> Problem:
    """The problem of views in which each row is complete or all NaN: RBF kernels, and one noise for each view."""
    n_rows = len(views[0])
    kernel = Kernel(("rbf",) * n_dims, as_mixture=True)
    return Problem(
        kernel=kernel,
        structure=Structure(
            bayesian=True, n_inducing=min(_INDUCING, n_rows), noise_per_column=False, learns_scales=False
        ),
        values=np.hstack(views),
        prior=Independent.standard(kernel, n_rows),
        design=np.zeros((n_rows, 0)),
        view_widths=tuple(view.shape[1] for view in views),
    )


def _default_dimensions(views: list[np.ndarray]) -> int:
    n_rows = len(views[0])
    n_columns = sum(view.shape[1] for view in views)
    return min(_SHARED_DIMENSIONS + _DIMENSIONS_PER_VIEW * len(views), _MAX_DIMENSIONS, n_rows - 1, n_columns)


def _fill_inside(view: np.ndarray) -> np.ndarray:
    """The view with its missing values roughly filled, apart from the rows that lack all of it."""
    present = ~np.isnan(view).all(1)
    filled = view.copy()
    filled[present] = knn_impute(view[present])
    return filled


def _variance_shares(
    posterior: Posterior, points: np.ndarray, view: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """The view's R^2, divided among the dimensions by their total effects (Sobol, 1993).

    A dimension's total effect is how far the decoded rows move when its coordinates are shuffled among the rows.
    """
    rows = np.flatnonzero(~np.isnan(view).all(1))[:_MAX_SHARE_ROWS]
    points = points[rows]
    values = view[rows]
    shuffled = rng.permutation(points)
    decoded = posterior.f.mean(points)
    effects = np.zeros(points.shape[1])
    for dim in range(points.shape[1]):
        perturbed = points.copy()
        perturbed[:, dim] = shuffled[:, dim]
        effects[dim] = ((posterior.f.mean(perturbed) - decoded) ** 2).sum()
    r_squared = max(1 - np.nansum((values - decoded) ** 2) / np.nansum(values**2), 0)
    return r_squared * effects / (effects.sum() + 1e-300)


def _select_and_rescale(posterior: Posterior, dims: np.ndarray, scales: np.ndarray) -> Posterior:
    """The posterior over only these dimensions, each multiplied by its scale.

    The others stay at zero, where their factor of the RBF kernel is a constant for each centre.
    """
    f = posterior.f
    dropped = np.delete(f.centres / f.lengthscales, dims, 1)
    constants = np.exp(-(dropped**2).sum(1) / 2)[:, None]
    f = f._replace(
        kernel=f.kernel.take(dims),
        lengthscales=f.lengthscales[dims] * scales,
        centres=f.centres[:, dims] * scales,
        weights=f.weights * constants,
    )
    return posterior._replace(f=f, basis=posterior.basis * constants)
