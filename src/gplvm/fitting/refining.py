"""The latent point that one row would have had in a fit, found from a nearby start with the mapping held fixed."""

from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from gplvm.core import likelihoods
from gplvm.core.arrays import Array
from gplvm.core.expectations import unpack
from gplvm.core.kernels import covariance
from gplvm.core.newton import Local, minimise
from gplvm.core.posterior import (
    Expansion,
    Posterior,
    expand,
    expected_outputs,
    expected_squared_error,
    linearise,
    predict_mean,
    predict_variance,
)
from gplvm.core.priors import divergence, offset
from gplvm.fitting.batches import in_batches
from gplvm.fitting.precision import compiled

_MOST_ANCHORS = 1000
_MOST_PAIRED = 100  # centres, of which every pair is worth keeping for each column


class Row(NamedTuple):
    """One row as the engine sees it, or many with a leading axis."""

    values: Array  # (D,), with NaN in the gaps
    offset: Array  # (D,), the log of each count's mean where the mapping is zero; None unless they are counts
    prior_mean: Array  # (Q,)
    prior_var: Array  # (Q,)
    prior_precision: Array  # (Q,), zero unless the user gave the prior


def nearest(f: Posterior, anchors: Array, rows: Row) -> Array:
    """For each row, the latent point among some `anchors` at which the mapping comes closest to it."""
    anchors = anchors[:: -(-len(anchors) // _MOST_ANCHORS)]
    means = _predict_mean(f._replace(basis=None), anchors)
    return anchors[
        in_batches(lambda *part: _nearest(f._replace(basis=None), anchors, means, Row(*part)), *rows, size=256)
    ]


def refine(f: Posterior, rows: Row, start: Array) -> tuple[Array, Array]:
    """The mean and variance of each row in a Bayesian fit."""
    g = _expand(f)
    return in_batches(lambda start, *part: _refine(g, Row(*part), start), start, *rows)


def refine_point(f: Posterior, rows: Row, start: Array) -> Array:
    """The point of each row in a fit with point latents."""
    return in_batches(lambda start, *part: _refine_point(f, Row(*part), start), start, *rows)


def laplace_variance(f: Posterior, rows: Row, points: Array) -> Array:
    """How well each row's observed entries pin down its latent point."""
    return in_batches(lambda at, *part: _laplace_variance(f._replace(basis=None), Row(*part), at), points, *rows)


def distances(f: Posterior, anchors: Array, means: Array, row: Row) -> Array:
    """How badly a row fits each anchor, where the mapping has these means."""
    misfit = likelihoods.distances(jnp.nan_to_num(row.values), ~jnp.isnan(row.values), row.offset, f.noise, means)
    return misfit + offset(f.kernel, anchors, row.prior_mean) ** 2 @ row.prior_precision


def normal_of(g: Expansion, row: Row, start: Array, max_steps: Array, tolerance: float) -> tuple[Array, Array]:
    """Maximise a row's own term of the bound, over the mean and the log variance of its latent point."""
    f, seen, values = g.f, ~jnp.isnan(row.values), jnp.nan_to_num(row.values)
    squared_error, information = expected_squared_error(g, values, seen / f.noise), _information(f, row, start)

    def loss(x: Array) -> Array:
        mean, var = x[: len(start)], jnp.exp(x[len(start) :])
        cost = divergence(f.kernel, mean, var, row.prior_mean, row.prior_var)
        if row.offset is None:
            return cost + squared_error(mean, var) / 2  # whose cost does not grow with the columns
        outputs = expected_outputs(g, mean[None], var[None])
        return cost - (seen * likelihoods.log_likelihood(values, row.offset, f.noise, *outputs)).sum()

    def local(x: Array) -> Local:
        value, gradient = jax.value_and_grad(loss)(x)
        by_mean = information(x[: len(start)]) + jnp.diag(1 / row.prior_var)
        by_log_var = jnp.diag(jnp.maximum(gradient[len(start) :] + 0.5, 0.5))
        return Local(value, gradient, jax.scipy.linalg.block_diag(by_mean, by_log_var))

    log_var = -jnp.log(jnp.diag(information(start)) + 1 / row.prior_var)
    x, _ = minimise(local, jnp.append(start, log_var), max_steps, tolerance)
    return x[: len(start)], jnp.exp(x[len(start) :])


def point_of(f: Posterior, row: Row, start: Array, max_steps: Array, tolerance: float) -> Array:
    """Maximise a row's own term of the objective of point latents."""
    precision, values = ~jnp.isnan(row.values) / f.noise, jnp.nan_to_num(row.values)
    information = _information(f, row, start)

    def loss(point: Array) -> Array:
        error = (predict_mean(f, point[None])[0] - values) ** 2 + predict_variance(f, point[None])[0]
        return (precision @ error + row.prior_precision @ offset(f.kernel, point, row.prior_mean) ** 2) / 2

    def local(point: Array) -> Local:
        curvature = information(point) + jnp.diag(row.prior_precision + 1e-6 / f.lengthscales**2)
        return Local(*jax.value_and_grad(loss)(point), curvature)

    return minimise(local, start, max_steps, tolerance)[0]


def variance_at(f: Posterior, row: Row, point: Array) -> Array:
    return jnp.diag(jnp.linalg.inv(_information(f, row, point)(point) + jnp.diag(1 / row.prior_var)))


def _information(f: Posterior, row: Row, start: Array) -> Callable[[Array], Array]:
    """What a row's entries tell about its latent point, as a function of a point near `start`."""
    size, n_columns = f.weights.shape

    def weights(mean: Array) -> Array:
        return ~jnp.isnan(row.values) * likelihoods.information(row.offset, f.noise, mean)

    def by_column(point: Array) -> Array:
        mean, jacobian = linearise(f, point)
        return (jacobian.T * weights(mean)) @ jacobian

    if 2 * size >= n_columns or size > _MOST_PAIRED:
        return by_column
    # A wide table's columns are summed once. With normal noise, that loses nothing.
    first, second = np.triu_indices(size)
    gram = unpack(weights(predict_mean(f, start[None])[0]) @ (f.weights[first] * f.weights[second]).T, size)

    def summed(point: Array) -> Array:
        jacobian = jax.jacfwd(lambda h: covariance(f.kernel, f.lengthscales, h[None], f.centres)[0])(point)
        return jacobian.T @ gram @ jacobian

    return summed


_expand, _predict_mean = compiled(expand), compiled(predict_mean)


@compiled
def _nearest(f: Posterior, anchors: Array, means: Array, rows: Row) -> Array:
    return jax.vmap(lambda row: distances(f, anchors, means, row).argmin())(rows)


@compiled
def _refine(g: Expansion, rows: Row, starts: Array) -> tuple[Array, Array]:
    return jax.vmap(lambda row, start: normal_of(g, row, start, 100, 1e-7 if row.offset is None else 1e-4))(
        rows, starts
    )


@compiled
def _refine_point(f: Posterior, rows: Row, starts: Array) -> Array:
    return jax.vmap(lambda row, start: point_of(f, row, start, 30, 1e-6))(rows, starts)


@compiled
def _laplace_variance(f: Posterior, rows: Row, points: Array) -> Array:
    return jax.vmap(lambda row, point: variance_at(f, row, point))(rows, points)
