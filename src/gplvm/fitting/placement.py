"""The posterior over the latent point of a new row, and what follows from it.

With gaps that posterior can have several modes. Each of the few components of the latent density
that could explain the row gets its own Laplace approximation, weighted by its evidence.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.scipy.special import logsumexp

from gplvm.core.arrays import Array
from gplvm.core.newton import Local, minimise
from gplvm.core.posterior import (
    Posterior,
    expected_squared_error,
    linearise,
    predict_mean,
    predict_variance,
    squared_error_terms,
)
from gplvm.core.priors import divergence, offset
from gplvm.fitting.density import Density
from gplvm.fitting.precision import compiled

_MODES = 8
_BATCH = 64  # one fixed size, so that nothing is compiled twice and a row never depends on its company


class Placement(NamedTuple):
    """For each row: its best latent point, the completed row, their variances, and log p(observed entries)."""

    latent: Array
    latent_var: Array
    filled: Array
    filled_var: Array
    log_density: Array


def place(f: Posterior, density: Density, rows: Array, prior_mean: Array, prior_precision: Array) -> Placement:
    """Place rows that have NaN in their gaps. A row's own prior, if its precision is not zero, tilts the density."""
    at_anchors = predict(f, density.anchors)
    return _in_batches(lambda *batch: _place(f, density, at_anchors, *batch), rows, prior_mean, prior_precision)


def refine(f: Posterior, rows: Array, start: Array, prior_mean: Array, prior_var: Array) -> tuple[Array, Array]:
    """The mean and variance that each row would have had in a Bayesian fit, with the mapping held fixed."""
    return _in_batches(lambda *batch: _refine(f, *batch), rows, start, prior_mean, prior_var)


def refine_point(f: Posterior, rows: Array, start: Array, prior_mean: Array, prior_precision: Array) -> Array:
    """The point that each row would have had in a fit with point latents, with the mapping held fixed."""
    return _in_batches(lambda *batch: _refine_point(f, *batch), rows, start, prior_mean, prior_precision)


def predict(f: Posterior, points: Array) -> tuple[Array, Array]:
    """The mean and the variance, noise included, of each column at each latent point."""
    return _in_batches(lambda batch: _predict(f, batch), points, size=8 * _BATCH)


def laplace_variance(f: Posterior, rows: Array, points: Array, prior_var: Array) -> Array:
    """How well each row's observed entries pin down its latent point."""
    return _in_batches(lambda *batch: _laplace_variance(f, *batch), rows, points, prior_var)


def _in_batches(function: Callable, *arrays: np.ndarray, size: int = _BATCH) -> Any:
    n_rows = len(arrays[0])
    batches = [np.minimum(np.arange(first, first + size), n_rows - 1) for first in range(0, n_rows, size)]
    results = [function(*(array[batch] for array in arrays)) for batch in batches]
    return jax.tree.map(lambda *parts: np.concatenate(parts)[:n_rows], *results)


@compiled
def _predict(f: Posterior, points: Array) -> tuple[Array, Array]:
    return predict_mean(f, points), predict_variance(f, points) + f.noise


def _information(f: Posterior, point: Array, precision: Array) -> Array:
    _, jacobian = linearise(f, point)
    return (jacobian.T * precision) @ jacobian


@compiled
def _laplace_variance(f: Posterior, rows: Array, points: Array, prior_var: Array) -> Array:
    def one(row: Array, point: Array, var: Array) -> Array:
        return jnp.diag(jnp.linalg.inv(_information(f, point, ~jnp.isnan(row) / f.noise) + jnp.diag(1 / var)))

    return jax.vmap(one)(rows, points, prior_var)


@compiled
def _place(f: Posterior, density: Density, at_anchors: tuple, *batch: Array) -> Placement:
    return jax.vmap(lambda *row: _place_row(f, density, at_anchors, *row))(*batch)


def _place_row(
    f: Posterior, density: Density, at_anchors: tuple, row: Array, prior_mean: Array, prior_precision: Array
) -> Placement:
    seen, row = ~jnp.isnan(row), jnp.nan_to_num(row)
    log_weights, centres, precisions = _tilt(f, density, prior_mean, prior_precision)

    def mode(component: Array, anchor: Array) -> Placement:
        """Least squares from one anchor, with each column's variance held at its value there."""
        weight = seen / at_anchors[1][anchor]

        def local(point: Array) -> Local:
            mean, jacobian = linearise(f, point)
            miss, away = mean - row, offset(f.kernel, point, centres[component])
            pull = precisions[component] @ away
            curvature = (jacobian.T * weight) @ jacobian + precisions[component]
            return Local((weight @ miss**2 + away @ pull) / 2, (weight * miss) @ jacobian + pull, curvature)

        point, _ = minimise(local, density.anchors[anchor], max_steps=25, tolerance=1e-4)
        (mean, jacobian), var = linearise(f, point), predict_variance(f, point[None])[0] + f.noise
        spread, log_det = _invert((jacobian.T * (seen / var)) @ jacobian + precisions[component])
        away = offset(f.kernel, point, centres[component])
        surprise = seen @ ((mean - row) ** 2 / var + jnp.log(2 * jnp.pi * var)) + away @ precisions[component] @ away
        evidence = log_weights[component] - (surprise + log_det) / 2
        return Placement(point, jnp.diag(spread), mean, var + ((jacobian @ spread) * jacobian).sum(1), evidence)

    modes = jax.vmap(mode)(*_candidates(f, density, at_anchors, row, seen, prior_mean, prior_precision))
    share, best = jax.nn.softmax(modes.log_density), modes.latent[modes.log_density.argmax()]
    filled = share @ modes.filled
    return Placement(
        latent=offset(f.kernel, best, prior_mean) + prior_mean,
        latent_var=share @ (modes.latent_var + offset(f.kernel, modes.latent, best) ** 2),
        filled=filled,
        filled_var=share @ (modes.filled_var + (modes.filled - filled) ** 2),
        log_density=logsumexp(modes.log_density),
    )


def _candidates(
    f: Posterior, density: Density, at_anchors: tuple, row: Array, seen: Array, prior_mean: Array, precision: Array
) -> tuple[Array, Array]:
    """The components whose anchors come closest to the row, and the catch-all; and an anchor to start each from."""
    mean, n_cells = at_anchors[0], len(density.weights) - 1
    distance = mean**2 @ (seen / f.noise) - 2 * mean @ (row / f.noise)
    distance += offset(f.kernel, density.anchors, prior_mean) ** 2 @ precision
    closest = jax.ops.segment_min(distance, density.owner, n_cells, indices_are_sorted=True)
    _, cells = jax.lax.top_k(-closest, min(_MODES - 1, n_cells))
    anchors = jnp.where(density.owner == cells[:, None], distance, jnp.inf).argmin(1)
    return jnp.append(cells, n_cells), jnp.append(anchors, anchors[0])


def _tilt(f: Posterior, density: Density, prior_mean: Array, prior_precision: Array) -> tuple[Array, Array, Array]:
    """The mixture times a row's prior: log weights (with half the log determinant), centres and precisions."""
    own, own_log_det = _invert(density.covariances)
    precisions = own + jnp.diag(prior_precision)
    covariances, log_det = _invert(precisions)
    away = offset(f.kernel, prior_mean, density.means)
    move = jnp.einsum("cij,cj->ci", covariances, prior_precision * away)
    conflict = (prior_precision * away * (away - move)).sum(1)
    log_weights = jax.nn.log_softmax(jnp.log(density.weights) - (own_log_det + log_det + conflict) / 2)
    return log_weights + log_det / 2, density.means + move, precisions


def _invert(matrices: Array) -> tuple[Array, Array]:
    """The inverses of positive definite matrices, and the log determinants of the matrices."""
    root = jnp.linalg.cholesky(matrices)
    inverse = jax.scipy.linalg.cho_solve((root, True), jnp.broadcast_to(jnp.eye(root.shape[-1]), root.shape))
    return inverse, 2 * jnp.log(jnp.diagonal(root, axis1=-2, axis2=-1)).sum(-1)


@compiled
def _refine(f: Posterior, *batch: Array) -> tuple[Array, Array]:
    def one(row: Array, start: Array, prior_mean: Array, prior_var: Array) -> tuple[Array, Array]:
        precision = ~jnp.isnan(row) / f.noise
        terms = squared_error_terms(f, jnp.nan_to_num(row), precision)

        def loss(x: Array) -> Array:
            mean, var = x[: len(start)], jnp.exp(x[len(start) :])
            error = expected_squared_error(f, terms, mean, var)
            return error / 2 + divergence(f.kernel, mean, var, prior_mean, prior_var)

        def local(x: Array) -> Local:
            value, gradient = jax.value_and_grad(loss)(x)
            by_mean = _information(f, x[: len(start)], precision) + jnp.diag(1 / prior_var)
            by_log_var = jnp.diag(jnp.maximum(gradient[len(start) :] + 0.5, 0.5))
            return Local(value, gradient, jax.scipy.linalg.block_diag(by_mean, by_log_var))

        log_var = -jnp.log(jnp.diag(_information(f, start, precision)) + 1 / prior_var)
        x, _ = minimise(local, jnp.append(start, log_var), max_steps=100, tolerance=1e-7)
        return x[: len(start)], jnp.exp(x[len(start) :])

    return jax.vmap(one)(*batch)


@compiled
def _refine_point(f: Posterior, *batch: Array) -> Array:
    def one(row: Array, start: Array, prior_mean: Array, prior_precision: Array) -> Array:
        precision, row = ~jnp.isnan(row) / f.noise, jnp.nan_to_num(row)

        def loss(point: Array) -> Array:
            error = (predict_mean(f, point[None])[0] - row) ** 2 + predict_variance(f, point[None])[0]
            return (precision @ error + prior_precision @ offset(f.kernel, point, prior_mean) ** 2) / 2

        def local(point: Array) -> Local:
            curvature = _information(f, point, precision) + jnp.diag(prior_precision + 1e-6 / f.lengthscales**2)
            return Local(*jax.value_and_grad(loss)(point), curvature)

        return minimise(local, start, max_steps=30, tolerance=1e-6)[0]

    return jax.vmap(one)(*batch)
