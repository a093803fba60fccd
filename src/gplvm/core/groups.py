"""The latent point that a group of rows shares, found from a nearby start with the mapping held fixed.

With normal noise, the group's weighted squared error is quadratic in k(h), the latent kernel at the inducing points:

    sum over rows and columns of precision (y - f(x, h))^2  =  constant - 2 linear' k(h) + k(h)' gram k(h)

Those coefficients are sums over the rows. So one compiled program serves groups of every size, at the same cost.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Float

from gplvm.core.arrays import Array, Scalar
from gplvm.core.kernels.base import unpack
from gplvm.core.linalg import inverse_cholesky
from gplvm.core.newton import Local, minimise
from gplvm.core.posterior import Predictor
from gplvm.core.rows import maximise_bound


class SquaredError(NamedTuple):
    """The coefficients of one group's squared error, or of many groups' along a leading axis."""

    constant: Float[Array, "*groups"]
    linear: Float[Array, "*groups M"]
    gram: Float[Array, "*groups pairs"]  # the upper triangle


class MappingVariance(NamedTuple):
    """The same weighted sum of the variances of f(x, h), which is prior k(h, h) - k(h)' reduction k(h)."""

    prior: Float[Array, "*groups"]
    reduction: Float[Array, "*groups pairs"]  # the upper triangle


class GroupMode(NamedTuple):
    """Laplace's approximation to a group's posterior under one normal prior."""

    latent: Float[Array, "... Q"]
    latent_var: Float[Array, "... Q"]
    features: Float[Array, "... M"]  # k(h) at the mode
    feature_root: Float[Array, "... Q M"]  # R, such that the covariance of the linearised k(h) is R'R
    log_evidence: Float[Array, "..."]  # without the normalising constants of the noise and of the prior


def group_mode(
    f: Predictor, error: SquaredError, start: Array, centre: Array, precision: Array, max_steps: int, tolerance: float
) -> GroupMode:
    """Find a mode under the prior N(centre, precision^-1), by damped Gauss-Newton."""
    gram = unpack(error.gram, len(f.centres))

    def local(point: Array) -> Local:
        features, jacobian = _linearised_features(f, point)
        slope = gram @ features - error.linear
        from_centre = f.kernel.difference(point, centre)
        return Local(
            value=(error.constant + features @ (slope - error.linear) + from_centre @ precision @ from_centre) / 2,
            gradient=slope @ jacobian + precision @ from_centre,
            curvature=jacobian.T @ gram @ jacobian + precision,
        )

    mode, at_mode = minimise(local, start, max_steps, tolerance)
    features, jacobian = _linearised_features(f, mode)
    root = inverse_cholesky(at_mode.curvature)
    log_evidence = jnp.log(jnp.diag(root)).sum() - at_mode.value
    return GroupMode(mode, (root**2).sum(0), features, root @ jacobian.T, log_evidence)


def group_normal(
    f: Predictor,
    error: SquaredError,
    variance: MappingVariance,
    start: Array,
    prior: tuple[Array, Array],
    max_steps: int,
    tolerance: float,
) -> tuple[Float[Array, " Q"], Float[Array, " Q"]]:
    """Maximise a group's own term of the bound, over the mean and variance of q(h). `prior` has those of p(h)."""
    gram = unpack(error.gram, len(f.centres))
    first, second = np.triu_indices(len(f.centres))
    psi2_weights = np.where(first == second, 1, 2) * (error.gram - variance.reduction)

    def expected_loss(mean: Array, var: Array) -> Scalar:
        psi0, psi1, psi2 = f.kernel.moments(f.lengthscales, mean[None], var[None], f.centres)
        return (variance.prior * psi0[0] - 2 * error.linear @ psi1[0] + psi2_weights @ psi2[0]) / 2

    def information(point: Array) -> Array:
        _, jacobian = _linearised_features(f, point)
        return jacobian.T @ gram @ jacobian

    prior_mean, prior_var = prior
    return maximise_bound(f.kernel, [expected_loss], information, prior_mean, prior_var, start, max_steps, tolerance)


def _linearised_features(f: Predictor, point: Float[Array, " Q"]) -> tuple[Float[Array, " M"], Float[Array, "M Q"]]:
    def features(h: Array) -> Array:
        return f.features(h[None])[0]

    return features(point), jax.jacfwd(features)(point)
