"""Starting points. The start decides which optimum a fit reaches, and no one recipe suits all data."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from gplvm.core.parameters import Latents, Mapping, Parameters
from gplvm.core.priors.state_space import time_steps
from gplvm.core.priors.temporal import Temporal
from gplvm.data.gaps import fill_gaps
from gplvm.data.landmarks import landmarks
from gplvm.fitting.initialise import layouts
from gplvm.fitting.problem import Problem
from gplvm.inference.smoothing import likeliest

_DENOISED_COLUMNS = 30  # neighbours are sought among this many principal components
_STRUCTURED = 10  # principal components, beyond which a start takes the data for noise
_FIRST_TSNE_SCALE = 0.2  # times the root of the number of rows, which is how t-SNE's maps grow


class Recipe(NamedTuple):
    """One way to start.

    `layout` gives the first `n_leading` free dimensions, and principal components of its residuals give
    the rest. A dimension that holds 1/k as much as the first gets a lengthscale of k ** `fade`.
    """

    layout: str
    n_leading: int
    snr: float  # the signal variance over the noise variance
    fade: float
    neighbours: int = 10  # in the graph of Isomap


def recipes(n_dims: int, cramped: bool) -> list[Recipe]:
    """Recipes in order of promise. t-SNE is slow, and pays only when there are too few dimensions for the data."""
    return [
        Recipe("pca", n_dims, snr=100, fade=1),
        Recipe("isomap", 2, snr=100, fade=0.75),
        Recipe("tsne", 2, snr=30, fade=1) if cramped else Recipe("pca", n_dims, snr=200, fade=0.5),
        Recipe("isomap", 2, snr=30, fade=1, neighbours=5),
        Recipe("isomap", 1, snr=30, fade=1),
        Recipe("isomap", n_dims, snr=100, fade=0.5),
        Recipe("isomap", 2, snr=10, fade=1.5, neighbours=20),
        Recipe("isomap", 1, snr=10, fade=1.5, neighbours=5),
    ]


def starts(problem: Problem, n_starts: int, rng: np.random.Generator) -> list[Callable[[], Parameters]]:
    """A function that makes each start: the recipes in turn, with new landmarks and inducing points each time."""
    filled, n_dims = fill_gaps(problem.values), len(problem.kernel.families)
    scores = layouts.pca(filled, max(_DENOISED_COLUMNS, n_dims))
    most = _most_snr(filled, scores[:, : max(n_dims, _STRUCTURED)])
    cramped = n_dims <= 3 and not problem.prior.anchored.any()  # a prior lays the rows out already
    book = [recipe._replace(snr=min(recipe.snr, most)) for recipe in recipes(n_dims, cramped)]
    seeds = [int(rng.integers(2**31)) for _ in range(n_starts)]
    return [partial(_start, problem, filled, scores, book[k % len(book)], seed) for k, seed in enumerate(seeds)]


def _most_snr(values: np.ndarray, scores: np.ndarray) -> float:
    """A start with little noise would chase the noise of data that is mostly that, such as sparse gene counts.

    The high power makes this bind only when the principal components leave well over a third unexplained.
    """
    return max(1 - scores.var(0).sum() / values.var(0).sum(), 0.1) ** -4


def _start(problem: Problem, filled: np.ndarray, scores: np.ndarray, recipe: Recipe, seed: int) -> Parameters:
    kernel, structure, values, prior, design, constraint = problem
    mean, lengthscales = _latents(problem, scores, recipe, seed)
    spread = np.where(prior.anchored, np.minimum(prior.var, lengthscales**2), np.where(kernel.circular, 0.3, 1.0))
    variances = np.mean(np.nan_to_num(values) ** 2, 0) if structure.noise_per_column else np.ones(1)
    mapping = Mapping(
        inducing=spread_out(mean, lengthscales, structure.n_inducing, seed) if structure.n_inducing else None,
        lengthscales=lengthscales,
        signal=np.float64(1),
        noise=variances / recipe.snr,
        effects=np.zeros((design.shape[1], values.shape[1])) if design.size else None,
        scales=np.ones(values.shape[1]) if structure.learns_scales else None,
    )
    latents = Latents(mean, np.broadcast_to(0.1 * spread, mean.shape) if structure.bayesian else None)
    start = Parameters(latents, mapping, None, _FIRST_TSNE_SCALE * len(mean) ** 0.5 if constraint else None, filled)
    if not isinstance(prior, Temporal):
        return start
    decay, frequency, _ = likeliest(time_steps(prior.clock), mean / mean.std(0), white_shares=(0.1,))
    return start._replace(dynamics=np.array([mean.std(0), decay, frequency]))


def _latents(problem: Problem, scores: np.ndarray, recipe: Recipe, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """Latent means and lengthscales: anchored dimensions at their prior, then the layout, then its residuals."""
    kernel, prior = problem.kernel, problem.prior
    mean, lengthscales = np.array(prior.mean), np.sqrt(prior.mean.var(0) + prior.var.mean(0))
    lengthscales[kernel.circular] = 1
    # A prior that is the same in every row says nothing about where a row lies.
    placed = prior.anchored & (np.ptp(prior.mean, axis=0) > 0)
    if placed.any():
        # Rows that share a prior mean would start at one point, with no gradient to part them.
        hint = layouts.predicted(scores, mean[:, placed]) - mean[:, placed]
        reach = np.sqrt(prior.var[:, placed])
        mean[:, placed] += reach * np.tanh(hint / reach)
    rings, lines = (np.flatnonzero(~placed & mask) for mask in (kernel.circular, ~kernel.circular))
    needed = 2 * len(rings) + len(lines)
    if not needed:
        return mean, lengthscales

    rest = layouts.residuals(scores, mean[:, placed], seed) if recipe.layout == "pca" else scores
    n_known = 0 if recipe.layout == "pca" else placed.sum()
    n_leading = min(needed, max(recipe.n_leading, 2 * len(rings)))
    leading = _layout(recipe, rest, n_leading + n_known, seed)
    if n_known:
        leading = layouts.pca(layouts.residuals(leading, mean[:, placed], seed), n_leading)
    leading = leading * np.sqrt(rest.var(0).max() / (leading.var(0).max() + 1e-300))
    trailing = layouts.pca(layouts.residuals(scores, np.hstack([mean[:, placed], leading]), seed), needed)
    # Dimensions beyond the rank of the data start as faint noise.
    faint = 1e-3 * scores.std(0).max() * np.random.default_rng(seed).standard_normal((len(mean), needed))
    coordinates = np.hstack([leading, trailing, 0 * faint])[:, :needed] + faint

    size = coordinates.std(0)
    coordinates = (coordinates - coordinates.mean(0)) / size
    n_ring = 2 * len(rings)
    mean[:, rings] = np.arctan2(coordinates[:, 1:n_ring:2], coordinates[:, 0:n_ring:2])
    mean[:, lines] += coordinates[:, n_ring:] * lengthscales[lines]
    lengthscales[lines] *= (size.max() / size[n_ring:]) ** recipe.fade
    return mean, lengthscales


def _layout(recipe: Recipe, values: np.ndarray, n_dims: int, seed: int) -> np.ndarray:
    if recipe.layout == "isomap":
        return layouts.isomap(values, n_dims, recipe.neighbours, seed)
    if recipe.layout == "tsne" and len(values) > 20 and values.shape[1] > 2:
        return layouts.tsne(values, n_dims, seed)
    return layouts.pca(values, n_dims)


def spread_out(points: np.ndarray, lengthscales: np.ndarray, n_chosen: int, seed: int) -> np.ndarray:
    """Some of the points, chosen to cover them all as the kernel measures distance."""
    if n_chosen >= len(points):
        return points[:n_chosen]
    return points[landmarks(points / lengthscales, n_chosen, seed)]
