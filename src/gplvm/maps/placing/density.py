"""Where the training rows lie in the latent space.

An embedding is lumpy, so N(0, I) is a poor density for a new row's latent point. This is a mixture of normals instead:
one for each k-means cell of the embedding, and one broad normal over all of it. The mixture keeps samples near the
training rows, and weighs the places that a row with missing values could belong to.
"""

from itertools import islice
from math import ceil
from typing import NamedTuple

import numpy as np
from scipy.spatial.distance import cdist

from gplvm.core.kernels import Kernel
from gplvm.data import folds
from gplvm.data.landmarks import landmarks

_MOST_ANCHORS = 4000  # training rows from which the density is estimated, and which it keeps
_MOST_CELLS = 64
_ROWS_PER_CELL = 12  # on average, so that each has a covariance to estimate
_K_MEANS_ROUNDS = 10
SEARCHED_CELLS = 7  # whose evidence is summed when a row is placed. Where more overlap, the others' weight is lost.

LEAST_BROAD_WEIGHT = 0.01
_BROAD_WEIGHTS = np.array([LEAST_BROAD_WEIGHT, 0.03, 0.1, 0.3, 0.6, 0.9])  # among which held-out points choose
_FOLDS = 5
_ENOUGH_HELD_OUT = 200  # points, after which the remaining folds are skipped


class Density(NamedTuple):
    """A mixture of C normals: one for each of C - 1 cells, and last the broad one, which catches unusual rows.

    The anchors are training rows' latent points, from which searches start.
    """

    weights: np.ndarray  # (C,)
    means: np.ndarray  # (C, Q)
    covariances: np.ndarray  # (C, Q, Q)
    anchors: np.ndarray  # (A, Q), ordered by component
    cell_of_anchor: np.ndarray  # (A,)


def fit_density(
    kernel: Kernel,
    lengthscales: np.ndarray,
    mean: np.ndarray,
    var: np.ndarray,
    seed: int,
    most_cells: int = _MOST_CELLS,
) -> Density:
    """The density of training rows whose latent points have these (N, Q) means and variances."""
    rng = np.random.default_rng(seed)
    anchors = rng.permutation(len(mean))[:_MOST_ANCHORS]
    mean = mean[anchors]
    var = var[anchors]
    draws = mean + np.sqrt(var) * rng.standard_normal(mean.shape)
    broad_weight = _choose_broad_weight(kernel, lengthscales, mean, var, draws, seed, most_cells)
    return _fit_mixture(kernel, lengthscales, mean, var, broad_weight, seed, most_cells)


def draw(density: Density, n_samples: int, rng: np.random.RandomState) -> np.ndarray:
    """Latent points from the cells of the mixture, without its broad normal."""
    cell_weights = density.weights[:-1]
    cells = rng.choice(len(cell_weights), n_samples, p=cell_weights / cell_weights.sum())
    points = rng.standard_normal((n_samples, density.means.shape[1]))
    for cell, root in enumerate(np.linalg.cholesky(density.covariances[:-1])):
        points[cells == cell] = points[cells == cell] @ root.T + density.means[cell]
    return points


def k_means_cells(
    kernel: Kernel, lengthscales: np.ndarray, points: np.ndarray, seed: int, most_cells: int
) -> np.ndarray:
    """The number of each latent point's cell, by the kernel's distance."""
    return _k_means(_euclidean_coordinates(kernel, lengthscales, points), seed, most_cells)


def _choose_broad_weight(
    kernel: Kernel,
    lengthscales: np.ndarray,
    mean: np.ndarray,
    var: np.ndarray,
    draws: np.ndarray,
    seed: int,
    most_cells: int,
) -> float:
    """The weight under which held-out `draws`, one from each row's posterior, are likeliest.

    Cells overfit a cloud that is nearly normal, the more so in many dimensions, and the broad normal then takes over.
    """
    if len(mean) < 2 * _FOLDS:
        return LEAST_BROAD_WEIGHT
    n_folds_needed = ceil(_ENOUGH_HELD_OUT * _FOLDS / len(mean))
    candidates = _BROAD_WEIGHTS[:, None]
    log_likelihoods = np.zeros(len(candidates))
    for split in islice(folds.splits(folds.interleaved(len(mean), _FOLDS)), n_folds_needed):
        # Fitted with a broad weight of one half, so that each candidate weight can be applied afterwards.
        density = _fit_mixture(kernel, lengthscales, mean[split.training], var[split.training], 0.5, seed, most_cells)
        in_cells, in_broad = _log_densities(kernel, density, draws[split.held_out])
        log_likelihoods += np.logaddexp(in_cells + np.log1p(-candidates), in_broad + np.log(candidates)).sum(1)
    return _BROAD_WEIGHTS[log_likelihoods.argmax()]


def _log_densities(kernel: Kernel, density: Density, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each point's weighted log density, up to a constant: under its likeliest cells, and under the broad normal."""
    whitening = np.linalg.inv(np.linalg.cholesky(density.covariances))
    whitened = kernel.difference(points, density.means[:, None]) @ whitening.mT
    log_peaks = np.log(density.weights) + np.log(np.diagonal(whitening, axis1=1, axis2=2)).sum(1)
    by_component = log_peaks[:, None] - (whitened**2).sum(2) / 2
    likeliest_cells = np.sort(by_component[:-1], 0)[-SEARCHED_CELLS:]
    return np.logaddexp.reduce(likeliest_cells), by_component[-1]


def _fit_mixture(
    kernel: Kernel,
    lengthscales: np.ndarray,
    mean: np.ndarray,
    var: np.ndarray,
    broad_weight: float,
    seed: int,
    most_cells: int,
) -> Density:
    """Split the points into k-means cells, and give each its covariance, shrunk towards that of the average cell."""
    cell_of_row = k_means_cells(kernel, lengthscales, mean, seed, most_cells)
    memberships = [cell_of_row == cell for cell in range(cell_of_row.max() + 1)]
    centres = np.array([_centre(kernel, mean[members]) for members in memberships])

    deviations = kernel.difference(mean, centres[cell_of_row])
    pooled = deviations.T @ deviations / len(mean)
    pseudo_rows = mean.shape[1] / 2  # the pooled covariance counts as this many rows of each cell
    covariances = []
    for members in memberships:
        scatter = deviations[members].T @ deviations[members] + pseudo_rows * pooled
        covariances.append(scatter / (members.sum() + pseudo_rows - 0.5) + np.diag(var[members].mean(0)))
    broad_covariance = np.diag(mean.var(0) + var.mean(0))

    order = np.argsort(cell_of_row, kind="stable")
    return Density(
        weights=np.append((1 - broad_weight) * np.mean(memberships, 1), broad_weight),
        means=np.vstack([centres, mean.mean(0)]),
        covariances=np.array([*covariances, broad_covariance]),
        anchors=mean[order],
        cell_of_anchor=cell_of_row[order],
    )


def _euclidean_coordinates(kernel: Kernel, lengthscales: np.ndarray, points: np.ndarray) -> np.ndarray:
    """Coordinates in which Euclidean distance is the kernel's distance, with each angle on a circle."""
    with_cosines = np.where(kernel.circular, np.cos(points), points) / lengthscales
    sines = (np.sin(points) / lengthscales)[:, kernel.circular]
    return np.hstack([with_cosines, sines])


def _centre(kernel: Kernel, points: np.ndarray) -> np.ndarray:
    """The mean of the points, which for an angle is the circular mean."""
    return np.where(kernel.circular, np.angle(np.exp(1j * points).mean(0)), points.mean(0))


def _k_means(points: np.ndarray, seed: int, most_cells: int) -> np.ndarray:
    """Each point's cell, by Lloyd's algorithm. scikit-learn's depends on thread order, so is not reproducible."""
    n_cells = int(np.clip(len(points) // _ROWS_PER_CELL, 1, most_cells))
    centres = points[landmarks(points, n_cells, seed)]
    for _ in range(_K_MEANS_ROUNDS):
        nearest = cdist(points, centres).argmin(1)
        cells = np.unique_inverse(nearest).inverse_indices  # numbered without any that has become empty
        centres = np.array([points[cells == cell].mean(0) for cell in range(cells.max() + 1)])
    return cells
