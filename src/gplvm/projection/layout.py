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


def landmark_rows(embedding: np.ndarray) -> np.ndarray:
    """Return the rows that t-SNE lays out, in ascending order. Of rows with the same latent point, it takes one."""
    rows = np.arange(len(embedding))
    if len(rows) > _MAX_LAID_OUT:
        rows = np.sort(np.random.default_rng(0).permutation(rows)[:_LANDMARKS])
    _, distinct = np.unique(embedding[rows], axis=0, return_index=True)
    return rows[np.sort(distinct)]


def lay_out(space: FeatureSpace, posterior: Estimate) -> Estimate:
    """Return the position of every training row, and the standard deviation of that over refits."""
    scores = space.scores(posterior.value)
    rows = landmark_rows(posterior.value)
    layout = tsne(scores[rows], _STEPS)
    positions = Landmarks(scores[rows], layout).place(scores)

    of_landmarks = Estimate(posterior.value[rows], posterior.std[rows])
    rng = np.random.default_rng(0)
    replicates = [_replicate(space, of_landmarks, rng) for _ in range(_REPLICATES)]
    squared_residuals = np.mean([aligned_residuals(layout, each) ** 2 for each in replicates], axis=0)
    return Estimate(positions, np.sqrt(local_mean(positions, layout, squared_residuals)))


def _replicate(space: FeatureSpace, posterior: Estimate, rng: np.random.Generator) -> np.ndarray:
    """The picture that a refit might give: of a draw from each row's posterior, and without some of the rows.

    Refits differ far less in their decoded rows than in their latent points, so the map need not be fitted again.
    """
    scores = space.scores(rng.normal(posterior.value, posterior.std))
    kept = rng.permutation(len(scores))[: round(_REPLICATE_SHARE * len(scores))]
    return Landmarks(scores[kept], tsne(scores[kept], _REPLICATE_STEPS)).place(scores)
