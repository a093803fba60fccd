"""Starting points. The start decides which optimum a fit reaches, and no one recipe suits all data."""

from collections.abc import Iterator
from itertools import count
from typing import NamedTuple

import numpy as np
from sklearn.cluster import kmeans_plusplus

from gplvm.core.dynamics import time_steps
from gplvm.core.parameters import Parameters
from gplvm.fitting import layouts
from gplvm.fitting.problem import Problem
from gplvm.fitting.series import likeliest

_DENOISED_COLUMNS = 30  # neighbours are sought among this many principal components
_STRUCTURED = 10  # principal components, beyond which a start takes the data for noise
_NEIGHBOURS = 5


class Form(NamedTuple):
    """Which parameters a model has. Without inducing points it is exact."""

    bayesian: bool
    n_inducing: int | None
    noise_per_column: bool
    learns_scales: bool = False

    @property
    def borrows_noise(self) -> bool:
        """Point latents could copy one column and claim that it has no noise, so a Bayesian fit finds the noise."""
        return self.noise_per_column and not self.bayesian


class Recipe(NamedTuple):
    """One way to start.

    `layout` gives the first `n_leading` free dimensions, and principal components of its residuals give
    the rest. A dimension that holds 1/k as much as the first gets a lengthscale of k ** `fade`.
    """

    layout: str
    n_leading: int
    snr: float  # the signal variance over the noise variance
    fade: float
    neighbours: int = 10  # in the graph of the geodesic layout


def recipes(n_dims: int, cramped: bool) -> list[Recipe]:
    """Recipes in order of promise. t-SNE is slow, and pays only when there are too few dimensions for the data."""
    return [
        Recipe("principal", n_dims, snr=100, fade=1),
        Recipe("geodesic", 2, snr=100, fade=0.75),
        Recipe("neighbourly", 2, snr=30, fade=1) if cramped else Recipe("principal", n_dims, snr=200, fade=0.5),
        Recipe("geodesic", 2, snr=30, fade=1, neighbours=5),
        Recipe("geodesic", 1, snr=30, fade=1),
        Recipe("geodesic", n_dims, snr=100, fade=0.5),
        Recipe("geodesic", 2, snr=10, fade=1.5, neighbours=20),
        Recipe("geodesic", 1, snr=10, fade=1.5, neighbours=5),
    ]


def starts(problem: Problem, form: Form, rng: np.random.Generator) -> Iterator[Parameters]:
    """An endless supply of starts: the recipes in turn, with new landmarks and inducing points each time."""
    filled, n_dims = fill_gaps(problem.values), len(problem.kernel.families)
    scores = layouts.principal(filled, max(_DENOISED_COLUMNS, n_dims))
    most = _most_snr(filled, scores[:, : max(n_dims, _STRUCTURED)])
    cramped = n_dims <= 3 and not problem.prior.anchored.any()  # a prior lays the rows out already
    book = [recipe._replace(snr=min(recipe.snr, most)) for recipe in recipes(n_dims, cramped)]
    for number in count():
        yield _start(problem, form, scores, book[number % len(book)], int(rng.integers(2**31)))


def _most_snr(values: np.ndarray, scores: np.ndarray) -> float:
    """A start with little noise would chase the noise of data that is mostly that, such as sparse gene counts.

    The high power makes this bind only when the principal components leave well over a third unexplained.
    """
    return max(1 - scores.var(0).sum() / values.var(0).sum(), 0.1) ** -4


def _start(problem: Problem, form: Form, scores: np.ndarray, recipe: Recipe, seed: int) -> Parameters:
    mean, lengthscales = _latents(problem, scores, recipe, seed)
    periodic, anchored = problem.kernel.having("periodic"), problem.prior.anchored
    spread = np.where(anchored, np.minimum(problem.prior.var, lengthscales**2), np.where(periodic, 0.3, 1.0))
    variances = np.mean(np.nan_to_num(problem.values) ** 2, 0) if form.noise_per_column else np.ones(1)
    start = Parameters(
        mean=mean,
        var=np.broadcast_to(0.1 * spread, mean.shape) if form.bayesian else mean[:0],
        inducing=spread_out(mean, lengthscales, form.n_inducing or 0, seed),
        lengthscales=lengthscales,
        signal=np.float64(1),
        noise=variances / recipe.snr,
        effects=np.zeros((problem.design.shape[1], problem.values.shape[1])),
        scales=np.ones(problem.values.shape[1] * form.learns_scales),
    )
    if problem.prior.clock is None:
        return start
    decay, frequency, _ = likeliest(time_steps(np, problem.prior.clock), mean / mean.std(0), white_shares=(0.1,))
    return start._replace(dynamics=np.array([mean.std(0), decay, frequency]))


def _latents(problem: Problem, scores: np.ndarray, recipe: Recipe, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """Latent means and lengthscales: anchored dimensions at their prior, then the layout, then its residuals."""
    kernel, prior = problem.kernel, problem.prior
    mean, lengthscales = prior.mean.copy(), np.sqrt(prior.mean.var(0) + prior.var.mean(0))
    lengthscales[kernel.having("periodic")] = 1
    # A prior that is the same in every row says nothing about where a row lies.
    placed = prior.anchored & (np.ptp(prior.mean, axis=0) > 0)
    if placed.any():
        # Rows that share a prior mean would start at one point, with no gradient to part them.
        hint = layouts.predicted(scores, mean[:, placed]) - mean[:, placed]
        reach = np.sqrt(prior.var[:, placed])
        mean[:, placed] += reach * np.tanh(hint / reach)
    rings, lines = (np.flatnonzero(~placed & mask) for mask in (kernel.having("periodic"), ~kernel.having("periodic")))
    needed = 2 * len(rings) + len(lines)
    if not needed:
        return mean, lengthscales

    rest = layouts.residuals(scores, mean[:, placed], seed) if recipe.layout == "principal" else scores
    n_known = 0 if recipe.layout == "principal" else placed.sum()
    n_leading = min(needed, max(recipe.n_leading, 2 * len(rings)))
    leading = _layout(recipe, rest, n_leading + n_known, seed)
    if n_known:
        leading = layouts.principal(layouts.residuals(leading, mean[:, placed], seed), n_leading)
    leading = leading * np.sqrt(rest.var(0).max() / (leading.var(0).max() + 1e-300))
    trailing = layouts.principal(layouts.residuals(scores, np.hstack([mean[:, placed], leading]), seed), needed)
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
    if recipe.layout == "geodesic":
        return layouts.geodesic(values, n_dims, recipe.neighbours, seed)
    if recipe.layout == "neighbourly" and len(values) > 20 and values.shape[1] > 2:
        return layouts.neighbourly(values, n_dims, seed)
    return layouts.principal(values, n_dims)


def spread_out(points: np.ndarray, lengthscales: np.ndarray, n_chosen: int, seed: int) -> np.ndarray:
    """Some of the points, chosen by k-means++ to cover them all as the kernel measures distance."""
    if n_chosen == 0 or n_chosen >= len(points):
        return points[:n_chosen]
    return points[kmeans_plusplus(points / lengthscales, n_chosen, random_state=seed)[1]]


def observed_distances(values: np.ndarray, others: np.ndarray) -> np.ndarray:
    """Squared distances to complete rows, over each row's observed entries, apart from a constant for that row."""
    return ~np.isnan(values) @ others.T**2 - 2 * np.nan_to_num(values) @ others.T


def fill_gaps(values: np.ndarray) -> np.ndarray:
    """A rough completion, good enough to find neighbours in: each gap takes the mean of its nearest rows."""
    gaps = np.isnan(values)
    if not gaps.any():
        return values
    filled = np.nan_to_num(values)
    for _ in range(3):
        # Compare each row's observed entries with the other rows as completed so far.
        distances = observed_distances(values, filled)
        np.fill_diagonal(distances, np.inf)
        k = min(_NEIGHBOURS, len(values) - 1)
        near = distances <= np.partition(distances, k - 1, axis=1)[:, k - 1, None]
        filled = np.where(gaps, near @ filled / near.sum(1, keepdims=True), values)
    return filled
