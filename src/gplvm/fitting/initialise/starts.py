"""Starting points for a single mapping. The start decides which optimum a fit reaches, and no recipe suits all data.

A recipe lays the rows out by PCA, Isomap, t-SNE or a Laplacian eigenmap, and adds a mapping that is smooth enough for
its inducing points. The numbers in the recipes only make them differ: `optimise/race.py` finds the best for the data.
"""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from gplvm.core.parameters import Latents, Mapping, Parameters
from gplvm.core.priors.state_space import time_steps
from gplvm.core.priors.temporal import Temporal
from gplvm.data.imputation import knn_impute
from gplvm.fitting.initialise import classical, rings
from gplvm.fitting.initialise.inducing import covering_lengthscales, spread_out
from gplvm.fitting.problem import Problem
from gplvm.maps.series.smoothing import fit_oscillators

DENOISED_COLUMNS = 30  # neighbours are sought among this many principal components
_STRUCTURED = 10  # principal components, beyond which a start takes the data for noise
_FIRST_TSNE_SCALE = 0.2  # times the root of the number of rows, which is how t-SNE's embeddings grow
_EXACT_LANDMARKS = 50  # which stand in for the inducing points of an exact model, when its lengthscales are chosen
# A nearly linear start's signal variance, over the variance that it explains.
_MIN_LINEAR_SIGNAL = 9  # so the rows span a third of a lengthscale at most
_MAX_LINEAR_SIGNAL = 400  # with more, the jitter would act as noise
_MIN_LINEAR_NOISE = 1e-4  # for data whose rank is no more than the number of dimensions


class Recipe(NamedTuple):
    """One way to start.

    `method` gives the first `n_leading` free dimensions, and principal components of its residuals give the rest.
    A dimension whose spread is 1/k of the first's gets a lengthscale of k ** `ard_power`.
    """

    method: str
    n_leading: int
    snr: float  # the signal variance over the noise variance
    ard_power: float
    neighbours: int = 10  # in the graph of Isomap or of an eigenmap
    linear: bool = False  # the mapping starts nearly linear, with the noise of probabilistic PCA in place of `snr`


def recipes(problem: Problem, max_snr: float) -> list[Recipe]:
    """Recipes in order of promise."""
    n_dims = problem.size.n_dims
    if n_dims <= 3 and not problem.prior.anchored.any():
        # t-SNE is slow, and pays only when there are too few dimensions for the data, and no prior lays the rows out.
        third = Recipe("tsne", 2, snr=30, ard_power=1)
    elif problem.wide:
        third = _nearly_linear_recipe(n_dims)
    else:
        third = Recipe("pca", n_dims, snr=200, ard_power=0.5)
    ordered = [
        Recipe("pca", n_dims, snr=100, ard_power=1),
        Recipe("isomap", 2, snr=100, ard_power=0.75),
        third,
        Recipe("isomap", 2, snr=30, ard_power=1, neighbours=5),
        Recipe("isomap", 1, snr=30, ard_power=1),
        Recipe("isomap", n_dims, snr=100, ard_power=0.5),
        Recipe("isomap", 2, snr=10, ard_power=1.5, neighbours=20),
        Recipe("isomap", 1, snr=10, ard_power=1.5, neighbours=5),
    ]
    if problem.kernel.circular.any():
        # A noisy ring needs many neighbours, and one that passes close by itself needs few.
        for position, neighbours in [(1, 10), (3, 3), (4, 5), (5, 2)]:
            ordered.insert(position, Recipe("spectral", n_dims, snr=30, ard_power=1, neighbours=neighbours))
    return [recipe._replace(snr=min(recipe.snr, max_snr)) for recipe in ordered]


def _nearly_linear_recipe(n_dims: int) -> Recipe:
    return Recipe("pca", n_dims, snr=1, ard_power=1, linear=True)


class Starts:
    """The ways to start one problem. What they share is worked out once."""

    def __init__(self, problem: Problem) -> None:
        self._problem = problem
        self._laid_out = problem  # whose rows the recipes arrange
        self._filled = knn_impute(problem.values)
        n_scores = max(DENOISED_COLUMNS, problem.size.n_dims)
        components = problem.components
        self._scores = components.scores[:, :n_scores] if components else classical.pca(self._filled, n_scores)
        self._total_variance = self._filled.var(0).sum()

    def varied(self, n_starts: int, rng: np.random.Generator) -> list[Callable[[], Parameters]]:
        """A function that makes each start: the recipes in turn, with new landmarks and inducing points each time."""
        ordered = recipes(self._laid_out, self._max_snr())
        seeds = [int(rng.integers(2**31)) for _ in range(n_starts)]
        return [partial(self._start, ordered[k % len(ordered)], seed) for k, seed in enumerate(seeds)]

    def nearly_linear(self) -> Parameters:
        """Probabilistic PCA, as nearly as the model can express it."""
        return self._start(_nearly_linear_recipe(self._laid_out.size.n_dims), seed=0)

    def at(self, coordinates: np.ndarray, seed: int) -> Parameters:
        """A start with these latent means, and a smooth mapping that has yet to be fitted to them."""
        n_rows, n_dims = coordinates.shape
        std = np.where(self._problem.kernel.circular, 1, coordinates.std(0) + 1e-12)
        var = np.tile(0.01 * std**2, (n_rows, 1))
        return self._parameters(coordinates, var, std * np.sqrt(n_dims), signal=1, noise=0.1, seed=seed)

    def _max_snr(self) -> float:
        """The highest signal-to-noise ratio of a start. A high one would overfit noisy data, such as gene counts.

        The high power makes this bind only when the principal components leave well over a third unexplained.
        """
        leading = self._scores[:, : max(self._laid_out.size.n_dims, _STRUCTURED)]
        unexplained_share = 1 - leading.var(0).sum() / self._total_variance
        return max(unexplained_share, 0.1) ** -4

    def _start(self, recipe: Recipe, seed: int) -> Parameters:
        problem = self._problem
        mean, lengthscales = means_and_lengthscales(problem, self._scores, recipe, seed)
        free = np.asarray(problem.prior.free(problem.kernel) & problem.kernel.stationary)
        if recipe.linear and free.any():
            return self._linear_start(mean, lengthscales, free, seed)
        var = self._latent_variances(lengthscales)
        if free.any():
            n_inducing = problem.size.n_inducing or _EXACT_LANDMARKS
            lengthscales[free] = covering_lengthscales(
                problem.kernel.take(free), mean[:, free], lengthscales[free], n_inducing, seed
            )
        return self._parameters(mean, var, lengthscales, signal=1, noise=1 / recipe.snr, seed=seed)

    def _latent_variances(self, lengthscales: np.ndarray) -> np.ndarray:
        """Variances that are small beside the distance over which the mapping changes."""
        prior = self._problem.prior
        if_anchored = np.minimum(prior.var, lengthscales**2)
        otherwise = np.where(self._problem.kernel.circular, 0.3, 1.0)
        return 0.1 * np.where(prior.anchored, if_anchored, otherwise)

    def _linear_start(self, mean: np.ndarray, lengthscales: np.ndarray, free: np.ndarray, seed: int) -> Parameters:
        """The start that PCA's embedding gives with the noise and the slopes of probabilistic PCA.

        Over distances far below its lengthscale l, a mapping of variance s is linear, with slopes of variance s / l^2.
        So s and l^2 grow together, until what is left of the curvature is below the noise.
        """
        n_rows, n_columns = self._filled.shape
        n_components = min(len(free), n_rows - 1, n_columns - 1)
        eigenvalues = self._scores.var(0)[:n_components]
        noise = max((self._total_variance - eigenvalues.sum()) / (n_columns - len(eigenvalues)), _MIN_LINEAR_NOISE)
        explained = max(eigenvalues.sum() / n_columns, _MIN_LINEAR_NOISE)
        signal = explained * np.clip(explained / noise, _MIN_LINEAR_SIGNAL, _MAX_LINEAR_SIGNAL)
        shares = lengthscales[free] ** -2 / (lengthscales[free] ** -2).sum()
        var = self._latent_variances(lengthscales)
        var[:, free] = noise / (noise + shares * explained * n_columns)
        lengthscales[free] = np.sqrt(signal / (shares * explained))
        return self._parameters(mean, var, lengthscales, signal=signal, noise=noise, seed=seed)

    def _parameters(
        self, mean: np.ndarray, var: np.ndarray, lengthscales: np.ndarray, *, signal: float, noise: float, seed: int
    ) -> Parameters:
        """Add whatever other parameters the problem has.

        `noise` is a share of the data's variance, or with a noise for each column, of that column's.
        """
        problem = self._problem
        structure = problem.structure
        n_columns = problem.values.shape[1]
        variances = np.mean(np.nan_to_num(problem.values) ** 2, 0) if structure.noise_per_column else np.ones(1)
        mapping = Mapping(
            inducing=spread_out(mean, lengthscales, structure.n_inducing, seed) if structure.n_inducing else None,
            lengthscales=lengthscales,
            signal=np.float64(signal),
            noise=noise * variances,
            effects=np.zeros((problem.design.shape[1], n_columns)) if problem.design.size else None,
            scales=np.ones(n_columns) if structure.learns_scales else None,
        )
        dynamics = None
        if isinstance(problem.prior, Temporal):
            amplitude = mean.std(0)
            steps = time_steps(problem.prior.clock)
            decay, frequency, _ = fit_oscillators(steps, mean / amplitude, white_shares=(0.1,))
            dynamics = np.array([amplitude, decay, frequency])
        return Parameters(
            latents=Latents(mean, var if structure.bayesian else None),
            mapping=mapping,
            dynamics=dynamics,
            tsne_scale=_FIRST_TSNE_SCALE * len(mean) ** 0.5 if problem.constraint else None,
            fills=self._filled,
        )


def means_and_lengthscales(
    problem: Problem, scores: np.ndarray, recipe: Recipe, seed: int
) -> tuple[np.ndarray, np.ndarray]:
    """Dimensions whose prior says where each row lies start near that. The others come from the recipe."""
    circular = problem.kernel.circular
    prior = problem.prior
    mean = np.array(prior.mean)
    lengthscales = np.sqrt(prior.mean.var(0) + prior.var.mean(0))
    lengthscales[circular] = 1

    # A prior that is the same in every row says nothing about where a row lies.
    known = prior.anchored & (np.ptp(prior.mean, axis=0) > 0)
    if known.any():
        # Rows that share a prior mean would start at one point, with no gradient to part them. So each moves, by at
        # most a standard deviation, towards the prior means of the rows that it resembles.
        pull = classical.leave_one_out_predictions(scores, mean[:, known]) - mean[:, known]
        prior_std = np.sqrt(prior.var[:, known])
        mean[:, known] += prior_std * np.tanh(pull / prior_std)

    angles = np.flatnonzero(~known & circular)
    lines = np.flatnonzero(~known & ~circular)
    n_circular = 2 * len(angles)  # an angle needs two coordinates, and those come first
    n_coordinates = n_circular + len(lines)
    if not n_coordinates:
        return mean, lengthscales

    coordinates = _coordinates(scores, mean[:, known], recipe, len(angles), n_coordinates, seed)
    std = coordinates.std(0)
    coordinates = (coordinates - coordinates.mean(0)) / std
    mean[:, angles] = np.arctan2(coordinates[:, 1:n_circular:2], coordinates[:, 0:n_circular:2])
    mean[:, lines] += coordinates[:, n_circular:] * lengthscales[lines]
    lengthscales[lines] *= (std.max() / std[n_circular:]) ** recipe.ard_power
    return mean, lengthscales


def _coordinates(
    scores: np.ndarray, known: np.ndarray, recipe: Recipe, n_angles: int, n_coordinates: int, seed: int
) -> np.ndarray:
    """The recipe's embedding of what the `known` coordinates leave, and then principal components of its residuals."""
    n_leading = min(n_coordinates, max(recipe.n_leading, 2 * n_angles))
    n_known = known.shape[1]
    embedded = scores
    if recipe.method == "spectral" and n_angles:
        leading = rings.spectral_circles(scores, n_angles, recipe.neighbours, seed)
    elif recipe.method == "pca":
        embedded = classical.smooth_residuals(scores, known, seed)
        leading = classical.pca(embedded, n_leading)
    else:
        # Neighbours must be found in the whole data, so the known coordinates are taken out afterwards.
        leading = _neighbour_embedding(recipe, scores, n_leading + n_known, seed)
        if n_known:
            leading = classical.pca(classical.smooth_residuals(leading, known, seed), n_leading)
    leading = leading * np.sqrt(embedded.var(0).max() / (leading.var(0).max() + 1e-300))
    trailing = classical.pca(classical.smooth_residuals(scores, np.hstack([known, leading]), seed), n_coordinates)

    # Dimensions beyond the rank of the data start as faint noise.
    faint = 1e-3 * scores.std(0).max() * np.random.default_rng(seed).standard_normal((len(scores), n_coordinates))
    return np.hstack([leading, trailing, np.zeros_like(faint)])[:, :n_coordinates] + faint


def _neighbour_embedding(recipe: Recipe, values: np.ndarray, n_dims: int, seed: int) -> np.ndarray:
    """Isomap or t-SNE. PCA stands in for a method that cannot be used."""
    if recipe.method == "isomap":
        return classical.isomap(values, n_dims, recipe.neighbours, seed)
    if recipe.method == "tsne" and len(values) > 20 and values.shape[1] > 2:
        return classical.tsne(values, n_dims, seed)
    return classical.pca(values, n_dims)
