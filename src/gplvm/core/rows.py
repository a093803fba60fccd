"""The latent point of one row, found from a nearby start with the mapping held fixed.

Each function maximises the row's term of a fit's objective by damped Newton steps, with the Fisher information J' W J
as the curvature, where J is the Jacobian of the mapping's mean.
"""

from collections.abc import Callable, Sequence
from functools import reduce
from operator import add
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Float

from gplvm.core.arrays import Array, Scalar
from gplvm.core.kernels import Kernel
from gplvm.core.kernels.base import unpack
from gplvm.core.linalg import invert, solve
from gplvm.core.newton import Local, minimise
from gplvm.core.posterior import Expansion, Posterior, Predictor, expected_outputs, expected_squared_error
from gplvm.core.priors.base import Prior, divergence

_MAX_PAIRED_CENTRES = 100  # up to here, it pays to keep the product of every pair of weights for each column


class Row(NamedTuple):
    """One row with its prior, or many with a leading axis. Its values are centred and scaled, unless counts."""

    values: Float[Array, "*rows D"]  # NaN where missing
    offset: Float[Array, "*rows #D"]  # what its size and covariates add to the mapping, for counts
    prior_mean: Float[Array, "*rows Q"]
    prior_var: Float[Array, "*rows Q"]
    prior_precision: Float[Array, "*rows Q"]  # that a point latent feels: zero unless the user gave the prior

    @classmethod
    def of(cls, values: np.ndarray, offset: np.ndarray | None, prior: Prior) -> "Row":
        """Rows with these values, and the prior's marginals."""
        if offset is None:
            offset = np.zeros((len(values), 1))
        return cls(values, offset, prior.mean, prior.var, prior.anchored / prior.var)

    def take(self, index: np.ndarray | slice) -> "Row":
        return Row(*(part[index] for part in self))


def best_normal(
    g: Expansion, row: Row, start: Float[Array, " Q"], max_steps: Array | int, tolerance: float
) -> tuple[Float[Array, " Q"], Float[Array, " Q"]]:
    """Maximise a row's own term of the bound, over the mean and the log variance of its latent point."""
    return best_shared_normal([(g, row)], start, max_steps, tolerance)


def best_shared_normal(
    views: Sequence[tuple[Expansion, Row]], start: Float[Array, " Q"], max_steps: Array | int, tolerance: float
) -> tuple[Float[Array, " Q"], Float[Array, " Q"]]:
    """`best_normal` under several mappings, each with its own part of the row. The parts have the same prior."""
    first_expansion, first_row = views[0]
    kernel = first_expansion.f.kernel
    view_losses = [_expected_loss(g, row) for g, row in views]
    view_informations = [_fisher_information(g.f, row, start) for g, row in views]

    def information(point: Array) -> Array:
        return reduce(add, (of_view(point) for of_view in view_informations))

    return maximise_bound(
        kernel, view_losses, information, first_row.prior_mean, first_row.prior_var, start, max_steps, tolerance
    )


def maximise_bound(
    kernel: Kernel,
    expected_losses: Sequence[Callable[[Array, Array], Scalar]],
    information: Callable[[Array], Array],
    prior_mean: Float[Array, " Q"],
    prior_var: Float[Array, " Q"],
    start: Float[Array, " Q"],
    max_steps: Array | int,
    tolerance: float,
) -> tuple[Float[Array, " Q"], Float[Array, " Q"]]:
    """The mean and variance of the q(h) that minimises its KL divergence plus these functions of the two.

    `information` gives the Fisher information of those losses at a point.
    """
    n_dims = len(start)

    def split(x: Array) -> tuple[Array, Array]:
        """The parts of a vector that belong to the mean and to the log variance."""
        return x[:n_dims], x[n_dims:]

    def loss(x: Array) -> Array:
        mean, log_var = split(x)
        var = jnp.exp(log_var)
        prior_kl = divergence(kernel.difference(mean, prior_mean), var, prior_var).sum()
        return reduce(add, (expected_loss(mean, var) for expected_loss in expected_losses), prior_kl)

    def local(x: Array) -> Local:
        value, gradient = jax.value_and_grad(loss)(x)
        mean, _ = split(x)
        mean_curvature = information(mean) + jnp.diag(1 / prior_var)
        # In a log variance s, the loss is nearly c exp(s) - s / 2, whose curvature is its gradient plus a half.
        _, log_var_gradient = split(gradient)
        log_var_curvature = jnp.append(0 * start, jnp.maximum(log_var_gradient + 0.5, 0.5))
        return Local(value, gradient, jnp.pad(mean_curvature, (0, n_dims)) + jnp.diag(log_var_curvature))

    def step_from(here: Local, damping: Array) -> Array:
        """Marquardt's step. Only the means are coupled, so only they need a linear system."""
        diagonal = jnp.diag(here.curvature)
        mean_curvature = here.curvature[:n_dims, :n_dims]
        mean_step = solve(mean_curvature + damping * jnp.diag(diagonal[:n_dims]), here.gradient[:n_dims])
        _, log_var_step = split(here.gradient / diagonal / (1 + damping))
        return -jnp.append(mean_step, log_var_step)

    first_log_var = -jnp.log(jnp.diag(information(start)) + 1 / prior_var)
    optimum, _ = minimise(local, jnp.append(start, first_log_var), max_steps, tolerance, step_from)
    mean, log_var = split(optimum)
    return mean, jnp.exp(log_var)


def best_point(
    posterior: Posterior, row: Row, start: Float[Array, " Q"], max_steps: Array | int, tolerance: float
) -> Float[Array, " Q"]:
    """Maximise a row's own term of the objective of point latents."""
    f = posterior.f
    values = jnp.nan_to_num(row.values)
    precision = ~jnp.isnan(row.values) / f.noise
    information = _fisher_information(f, row, start)

    def loss(point: Array) -> Array:
        error = (f.mean(point[None])[0] - values) ** 2 + posterior.variance(point[None])[0]
        return (precision @ error + row.prior_precision @ f.kernel.difference(point, row.prior_mean) ** 2) / 2

    def local(point: Array) -> Local:
        # The small ridge keeps the curvature positive definite where neither the row nor a prior says anything.
        curvature = information(point) + jnp.diag(row.prior_precision + 1e-6 / f.lengthscales**2)
        value, gradient = jax.value_and_grad(loss)(point)
        return Local(value, gradient, curvature)

    optimum, _ = minimise(local, start, max_steps, tolerance)
    return optimum


def laplace_variance(f: Predictor, row: Row, point: Float[Array, " Q"]) -> Float[Array, " Q"]:
    """The variances of a row's latent point by Laplace's method, with the Fisher information as the curvature."""
    information = _fisher_information(f, row, point)
    covariance, _ = invert(information(point) + jnp.diag(1 / row.prior_var))
    return jnp.diag(covariance)


def _expected_loss(g: Expansion, row: Row) -> Callable[[Array, Array], Array]:
    """Minus a row's expected log likelihood, apart from a constant, given the mean and variance of its latent point."""
    f = g.f
    observed = ~jnp.isnan(row.values)
    values = jnp.nan_to_num(row.values)
    if f.likelihood.conjugate:
        squared_error = expected_squared_error(g, values, observed / f.noise)  # whose cost does not grow with D
        return lambda mean, var: squared_error(mean, var) / 2

    def loss(mean: Array, var: Array) -> Array:
        output_mean, output_var = expected_outputs(g, mean[None], var[None])
        return -(observed * f.likelihood.log_density(values, f.noise, output_mean + row.offset, output_var)).sum()

    return loss


def _fisher_information(f: Predictor, row: Row, start: Array) -> Callable[[Array], Array]:
    """The information J' W J of a row's entries about its latent point, as a function of a point near `start`."""
    n_centres, n_columns = f.weights.shape

    def column_precisions(mean: Array) -> Array:
        return ~jnp.isnan(row.values) * f.likelihood.information(f.noise, mean + row.offset)

    def through_columns(point: Array) -> Array:
        mean, jacobian = f.linearised(point)
        return (jacobian.T * column_precisions(mean)) @ jacobian

    if 2 * n_centres >= n_columns:
        return through_columns

    # A wide table's columns are summed once, with W as it is at the start. With normal noise, that loses nothing.
    precisions = column_precisions(f.mean(start[None])[0])
    if n_centres > _MAX_PAIRED_CENTRES:
        gram = (f.weights * precisions) @ f.weights.T
    else:
        first, second = np.triu_indices(n_centres)
        gram = unpack(precisions @ (f.weights[first] * f.weights[second]).T, n_centres)

    def through_centres(point: Array) -> Array:
        jacobian = jax.jacfwd(lambda h: f.features(h[None])[0])(point)
        return jacobian.T @ gram @ jacobian

    return through_centres
