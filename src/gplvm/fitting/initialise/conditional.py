"""Starts for a problem with observed inputs or groups.

The latent points must hold what the inputs leave, so the columns are first regressed on the inputs. A group is then
summarised by the curve that its own residuals follow over the inputs, as in functional PCA. Groups that have the same
average and respond differently are thus apart. The usual recipes lay out these summaries.
"""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.spatial.distance import cdist

from gplvm.core.parameters import Parameters
from gplvm.core.priors.independent import Independent
from gplvm.core.regression import nystrom_projection, ridge_weights
from gplvm.data import folds
from gplvm.data.groups import group_sums
from gplvm.data.imputation import knn_impute
from gplvm.data.landmarks import landmarks
from gplvm.fitting.initialise import classical
from gplvm.fitting.initialise.continuation import continued_factors
from gplvm.fitting.initialise.inducing import covering_lengthscales
from gplvm.fitting.initialise.starts import DENOISED_COLUMNS, Recipe, Starts, means_and_lengthscales
from gplvm.fitting.problem import Problem

_LENGTHSCALES = (0.25, 0.5, 1.0, 2.0)  # of the inputs, in units of their total spread, among which held-out rows choose
_FOLDS = 3
_LANDMARKS = 30  # of the regression on the inputs
_POPULATION_PENALTY = 0.1  # the noise over the signal, roughly, for the curve of all the rows
_GROUP_PENALTY = 0.3  # likewise for one group's curve, which has few rows
_LEAST_SHARE = 1e-3  # of the variance, that the latent points and the noise start with
_LINEAR_STRETCH = 3  # of the latent lengthscales in the nearly linear start, whose signal grows to keep its slopes
_CONTINUED = Recipe("pca", n_leading=3, snr=30, ard_power=1)


class InputRegression(NamedTuple):
    """What smooth regressions on the inputs explain of a problem's values, and what they leave."""

    lengthscale: float
    fitted: np.ndarray  # (N, D), by the curve of all the rows
    summaries: np.ndarray  # (G, K), of each group's residuals. Those of single rows keep their missing values.
    residual_var: float  # about the curve of all the rows
    within_var: float  # about each group's own curve

    @classmethod
    def of(cls, problem: Problem) -> "InputRegression":
        inputs = np.asarray(problem.prior.mean[:, problem.prior.observed])
        groups = np.asarray(problem.prior.groups)
        spread = _spread(inputs)
        candidates = spread * np.array(_LENGTHSCALES)
        lengthscale = min(candidates, key=lambda scale: _held_out_error(_features(inputs, scale), problem))

        features = _features(inputs, lengthscale)
        fitted = features @ _population_weights(features, problem.values)
        residuals = problem.values - fitted
        residual_var = max(float(np.nanmean(residuals**2)), _LEAST_SHARE)
        if not problem.grouped:
            return cls(lengthscale, fitted, residuals[np.argsort(groups)], residual_var, within_var=0.0)
        # Groups may differ in a curved response even where their average is flat.
        features = _features(inputs, min(lengthscale, spread))
        summaries, within_var = _group_curves(features, np.nan_to_num(residuals), groups)
        return cls(lengthscale, fitted, summaries, residual_var, within_var)


class ConditionalStarts(Starts):
    """The recipes of `Starts`, for the groups' summaries, with the inputs beside the latent points that they give."""

    def __init__(self, problem: Problem) -> None:
        self._problem = problem
        self._regression = InputRegression.of(problem)
        self._filled = np.where(np.isnan(problem.values), self._regression.fitted, problem.values)

        summaries = knn_impute(self._regression.summaries)
        # Faint noise parts groups whose summaries are all the same.
        summaries = summaries + 1e-6 * np.random.default_rng(0).standard_normal(summaries.shape)
        kernel = problem.kernel.take(np.flatnonzero(~problem.prior.observed))
        prior = Independent.standard(kernel, len(summaries))
        self._laid_out = Problem(kernel, problem.structure, summaries, prior, np.zeros((len(summaries), 0)))
        self._scores = classical.pca(summaries, max(DENOISED_COLUMNS, len(kernel.families)))
        self._total_variance = summaries.var(0).sum()

    def varied(self, n_starts: int, rng: np.random.Generator) -> list[Callable[[], Parameters]]:
        """With inputs, the second start and every fourth after it are by continuation, each from another row."""
        starts = super().varied(n_starts, rng)
        if self._problem.prior.observed.any():
            for position in range(1, n_starts, 4):
                starts.insert(position, partial(self._by_continuation, int(rng.integers(2**31))))
        return starts[:n_starts]

    def at(self, coordinates: np.ndarray, seed: int) -> Parameters:
        start = super().at(coordinates, seed)
        lengthscales = np.where(self._problem.prior.observed, self._regression.lengthscale, start.mapping.lengthscales)
        return start._replace(mapping=start.mapping._replace(lengthscales=lengthscales))

    def _by_continuation(self, seed: int) -> Parameters:
        """The leading dimensions are the factors of `continuation.py`, and the others come from what those leave."""
        problem = self._problem
        inputs = np.asarray(problem.prior.mean[:, problem.prior.observed])
        groups = np.asarray(problem.prior.groups)
        features = _features(inputs, _spread(inputs))
        residuals = classical.pca(np.nan_to_num(problem.values - self._regression.fitted), DENOISED_COLUMNS)
        distances = np.linalg.norm(inputs - np.random.default_rng(seed).choice(inputs), axis=1)
        factors, left_over = continued_factors(features, residuals, groups, distances)
        curves, _ = _group_curves(features, left_over, groups)
        return self._start_from(np.hstack([factors, classical.pca(curves, DENOISED_COLUMNS)]), _CONTINUED, seed)

    def _start(self, recipe: Recipe, seed: int) -> Parameters:
        return self._start_from(self._scores, recipe, seed)

    def _start_from(self, scores: np.ndarray, recipe: Recipe, seed: int) -> Parameters:
        """A mapping of variance s varies by about s / l^2 over the latent points. That is set to what inputs leave."""
        problem = self._problem
        regression = self._regression
        latent_mean, latent_lengthscales = means_and_lengthscales(self._laid_out, scores, recipe, seed)
        inputs = problem.prior.mean[:, problem.prior.observed]
        mean = np.hstack([inputs, latent_mean[problem.prior.groups]])

        stretch = _LINEAR_STRETCH if recipe.linear else 1
        latent_lengthscales = stretch * latent_lengthscales / np.sqrt(regression.residual_var)
        lengthscales = np.append(np.full(inputs.shape[1], regression.lengthscale), latent_lengthscales)
        stationary = problem.kernel.stationary
        if stationary.any():
            lengthscales[stationary] = covering_lengthscales(
                problem.kernel.take(stationary),
                mean[:, stationary],
                lengthscales[stationary],
                problem.size.n_inducing,
                seed,
            )
        snr = 10 if recipe.linear else recipe.snr
        noise = max(regression.residual_var / snr, regression.within_var / 2)
        var = self._latent_variances(lengthscales) / problem.group_sizes[:, None]
        return self._parameters(mean, var, lengthscales, signal=stretch**2, noise=noise, seed=seed)


def starts_for(problem: Problem) -> Starts:
    """The ways to start this problem."""
    return ConditionalStarts(problem) if problem.conditional else Starts(problem)


def _spread(inputs: np.ndarray) -> float:
    """The root of the inputs' total variance, or one if they have none."""
    return float(np.sqrt(inputs.var(0).sum())) or 1.0


def _features(inputs: np.ndarray, lengthscale: float) -> np.ndarray:
    """Nyström features of an RBF kernel. Without inputs, they are one constant."""
    if not inputs.shape[1]:
        return np.ones((len(inputs), 1))
    centres = inputs[landmarks(inputs, min(_LANDMARKS, len(inputs)), seed=0)]

    def kernel(points: np.ndarray) -> np.ndarray:
        return np.exp(-cdist(points, centres, "sqeuclidean") / (2 * lengthscale**2))

    return kernel(inputs) @ nystrom_projection(kernel(centres), tolerance=1e-4)


def _population_weights(features: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Ridge regression of each column, over its observed rows."""
    weights = ridge_weights(features, np.nan_to_num(values), _POPULATION_PENALTY)
    for column in np.flatnonzero(np.isnan(values).any(0)):
        observed = ~np.isnan(values[:, column])
        weights[:, column] = ridge_weights(features[observed], values[observed, column], _POPULATION_PENALTY)
    return weights


def _held_out_error(features: np.ndarray, problem: Problem) -> float:
    """The squared error of the regression, on groups that it has not seen."""
    error = 0.0
    for training, held_out in folds.splits(folds.by_group(np.asarray(problem.prior.groups), _FOLDS)):
        weights = _population_weights(features[training], problem.values[training])
        error += np.nansum((problem.values[held_out] - features[held_out] @ weights) ** 2)
    return error


def _group_curves(features: np.ndarray, residuals: np.ndarray, groups: np.ndarray) -> tuple[np.ndarray, float]:
    """Ridge regression within each group. Return coordinates for the curves, and the variance that they leave.

    The distance between two groups' coordinates is that between their curves, over the inputs of all the rows.
    """
    scores = classical.pca(residuals, DENOISED_COLUMNS)
    grams = group_sums(features[:, :, None] * features[:, None], groups)
    penalty = _GROUP_PENALTY * np.eye(features.shape[1])
    weights = np.linalg.solve(grams + penalty, group_sums(features[:, :, None] * scores[:, None], groups))
    left_over = scores - np.einsum("nf,nfk->nk", features, weights[groups])
    within_var = (residuals.var(0).sum() - scores.var(0).sum() + left_over.var(0).sum()) / residuals.shape[1]
    root = np.linalg.qr(features, mode="r") / np.sqrt(len(features))
    return (root @ weights).reshape(len(weights), -1), float(within_var)
