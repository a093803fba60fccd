"""t-SNE (van der Maaten and Hinton, 2008), with a pull towards the first two principal components.

t-SNE keeps neighbours, and leaves the arrangement of its clusters to chance. The pull is the regulariser of DREAMS
(Kury, Kobak and Damrich, 2025): the squared distance from the principal components, scaled to the layout's size. Here
it fades, so that the clusters first settle where those put them, and then single rows join their neighbours.
The gradient of t-SNE and its optimiser are openTSNE's.
"""

from functools import partial
from typing import Any, NamedTuple

import numpy as np
from sklearn.neighbors import NearestNeighbors

_PERPLEXITY = 20  # the usual 30 blurs small classes, and 10 loses some of each row's ten nearest neighbours
_NEIGHBOURS_PER_PERPLEXITY = 3  # beyond which the affinities are negligible (van der Maaten, 2014)
_FIRST_SPREAD = 0.01  # small, so that all rows attract each other at first
_BARNES_HUT_ANGLE = 0.8  # which takes half the time of the usual 0.5, and keeps neighbours as well
_MOMENTUM = 0.8


class _Phase(NamedTuple):
    """A part of the optimisation."""

    share: float  # of the steps
    exaggeration: float  # of the attraction between neighbours
    pull: float  # towards the principal components


_PHASES = [
    _Phase(share=1 / 6, exaggeration=4, pull=0.03),
    _Phase(share=1 / 3, exaggeration=1, pull=0.01),
    _Phase(share=1 / 2, exaggeration=1, pull=0.001),
]


def tsne(scores: np.ndarray, n_steps: int) -> np.ndarray:
    """Lay out distinct rows, given as principal components. The result is (N, 2), and involves no random numbers."""
    from openTSNE import TSNEEmbedding  # which a model of two dimensions never needs

    n_rows = len(scores)
    leading = scores[:, :2] - scores[:, :2].mean(0)
    target = leading / np.linalg.norm(leading)
    start = np.ascontiguousarray(_FIRST_SPREAD * np.sqrt(n_rows) * target)
    layout = TSNEEmbedding(start, _affinities(scores), theta=_BARNES_HUT_ANGLE, momentum=_MOMENTUM)
    for phase in _PHASES:
        layout.optimize(
            round(phase.share * n_steps),
            negative_gradient_method=partial(_objective, target=target, pull=phase.pull),
            exaggeration=phase.exaggeration,
            learning_rate=n_rows / phase.exaggeration,  # Belkina et al. (2019)
            max_step_norm=5,
            inplace=True,
        )
    return np.array(layout)


def _affinities(scores: np.ndarray) -> Any:
    """The neighbours are found here, since openTSNE would import pynndescent if it could, which takes many seconds."""
    from openTSNE.affinity import PerplexityBasedNN
    from openTSNE.nearest_neighbors import PrecomputedNeighbors

    n_neighbours = min(_NEIGHBOURS_PER_PERPLEXITY * _PERPLEXITY, len(scores) - 1)
    distances, neighbours = NearestNeighbors(n_neighbors=n_neighbours, algorithm="brute").fit(scores).kneighbors()
    # The search for each row's bandwidth starts at one, so the data's unit must not matter.
    index = PrecomputedNeighbors(neighbours, distances / distances.mean())
    return PerplexityBasedNN(knn_index=index, perplexity=n_neighbours / _NEIGHBOURS_PER_PERPLEXITY)


def _objective(
    layout: np.ndarray, affinities: Any, *, target: np.ndarray, pull: float, **options: Any
) -> tuple[float, np.ndarray]:
    """The KL divergence of t-SNE, and its gradient with the pull added. The `target` has a norm of one."""
    from openTSNE.tsne import kl_divergence_bh

    divergence, gradient = kl_divergence_bh(layout, affinities, **options)
    positions = np.asarray(layout)
    return divergence, gradient + pull / len(positions) * (positions - np.linalg.norm(positions) * target)
