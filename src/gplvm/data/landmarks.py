"""A few rows that cover all the others."""

import numpy as np
from scipy.spatial.distance import cdist


def landmarks(points: np.ndarray, n_chosen: int, seed: int) -> np.ndarray:
    """Their index, by greedy k-means++ (Arthur and Vassilvitskii, 2007).

    scikit-learn's, with the import that it needs, would add a quarter to the time of a small fit.
    """
    rng, n_trials = np.random.default_rng(seed), 2 + int(np.log(n_chosen))
    chosen, squared = [], np.full(len(points), np.inf)
    trials = rng.integers(len(points), size=1)
    for _ in range(n_chosen):
        options = np.minimum(squared, cdist(points[trials], points, "sqeuclidean"))
        best = options.sum(1).argmin()
        chosen.append(trials[best])
        squared = options[best]
        total = squared.cumsum()
        trials = np.searchsorted(total, rng.random(n_trials) * total[-1])
    return np.array(chosen)
