"""Laying out the training rows by t-SNE, and measuring how far a refit would move them."""

import numpy as np

from gplvm.maps.disagreement import aligned_residuals, local_mean
from gplvm.maps.interface import Estimate
from gplvm.projection.features import FeatureSpace
from gplvm.projection.landmarks import Landmarks
from gplvm.projection.tsne import tsne

_MAX_LAID_OUT = 10_000  # rows. A table with more has only landmarks laid out, and the other rows are placed.
_LANDMARKS = 2000
_STEPS = 300  # from the principal components, after which the neighbours hardly change
_REPLICATES = 2
_REPLICATE_STEPS = 120  # so that the replicates together take less time than the layout
_REPLICATE_SHARE = 0.9  # of the landmarks
_DRAWS = 8  # from a row's posterior, which are placed to find how unsure its position is


def landmark_rows(embedding: np.ndarray) -> np.ndarray:
    """Return the rows that t-SNE lays out, in ascending order. Of rows with the same latent point, it takes one."""
    rows = np.arange(len(embedding))
    if len(rows) > _MAX_LAID_OUT:
        rows = np.sort(np.random.default_rng(0).permutation(rows)[:_LANDMARKS])
    _, distinct = np.unique(embedding[rows], axis=0, return_index=True)
    return rows[np.sort(distinct)]


def lay_out(space: FeatureSpace, posterior: Estimate) -> Estimate:
    """Return the position of every training row, and its standard deviation.

    That is how far refits move the rows around it, or how far its own posterior does if that is more.
    """
    scores = space.scores(posterior.value)
    rows = landmark_rows(posterior.value)
    layout = tsne(scores[rows], _STEPS)
    landmarks = Landmarks(scores[rows], layout)
    positions = landmarks.place(scores)

    rng = np.random.default_rng(0)
    replicates = [_replicate(space, _take(posterior, rows), rng) for _ in range(_REPLICATES)]
    # The axes mean nothing, so they share one variance. As on the map, the farthest replicate counts.
    squared_residuals = np.column_stack([(aligned_residuals(layout, each) ** 2).mean(1) for each in replicates])
    refit_var = local_mean(positions, layout, squared_residuals).max(1)
    var = np.column_stack([refit_var, refit_var])

    # Placing draws is slow, so a large table does it only for the rows with the widest posteriors.
    widest = np.argsort(-(posterior.std**2).sum(1), kind="stable")[:_MAX_LAID_OUT]
    posterior_var = variance_of_draws(space, landmarks, _take(posterior, widest), positions[widest])
    var[widest] = np.maximum(var[widest], posterior_var)
    return Estimate(positions, np.sqrt(var))


def variance_of_draws(
    space: FeatureSpace, landmarks: Landmarks, posterior: Estimate, positions: np.ndarray
) -> np.ndarray:
    """Return the mean squared distance of the rows' `positions` from those of draws from their latent posteriors."""
    # Every row takes the same draws, so that none depends on the others.
    draws = np.random.default_rng(0).standard_normal((_DRAWS, posterior.value.shape[1]))
    placed = [landmarks.place(space.scores(posterior.value + draw * posterior.std)) for draw in draws]
    return np.mean((np.array(placed) - positions) ** 2, axis=0)


def _replicate(space: FeatureSpace, posterior: Estimate, rng: np.random.Generator) -> np.ndarray:
    """The picture that a refit might give: of a draw from each row's posterior, and without some of the rows.

    Refits differ far less in their decoded rows than in their latent points, so the map need not be fitted again.
    """
    scores = space.scores(rng.normal(posterior.value, posterior.std))
    kept = rng.permutation(len(scores))[: round(_REPLICATE_SHARE * len(scores))]
    return Landmarks(scores[kept], tsne(scores[kept], _REPLICATE_STEPS)).place(scores)


def _take(posterior: Estimate, rows: np.ndarray) -> Estimate:
    return Estimate(posterior.value[rows], posterior.std[rows])
