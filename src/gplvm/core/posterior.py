"""The frozen result of a fit: a differentiable map from a latent point to a mean and a variance."""

from typing import NamedTuple

import jax
import jax.numpy as jnp

from gplvm.core.arrays import Array
from gplvm.core.collapsed import per_column, statistics, whiten
from gplvm.core.expectations import moments, unpack
from gplvm.core.kernels import Kernel, covariance, variance
from gplvm.core.parameters import Observations, Parameters


class Posterior(NamedTuple):
    """The posterior over the mapping, in one form for sparse and exact models.

    With k the unit-variance kernel between a point and the `centres`, column d has mean
    `k @ weights[:, d]`, and its prior variance falls by `(k @ basis[group[d]]) ** 2 @ shrinkage[d]`.
    """

    kernel: Kernel
    lengthscales: Array  # (Q,)
    signal: Array  # ()
    noise: Array  # (D,)
    centres: Array  # (M, Q): the inducing points, or the latent points of an exact model
    weights: Array  # (M, D)
    basis: Array  # (G, M, M)
    shrinkage: Array  # (D, M)
    group: Array  # (D,)


def condition(kernel: Kernel, p: Parameters, data: Observations) -> Posterior:
    """Condition the Gaussian process on the data."""
    noise = jnp.broadcast_to(p.noise, len(data.group))
    if p.is_exact:
        seen = data.patterns.T[:, :, None]
        second, first = p.signal * covariance(kernel, p.lengthscales, p.mean, p.mean) * seen * seen.mT, data.values
        to_basis = p.signal * seen * jnp.eye(len(p.mean))
    else:
        root, (_, first, second) = whiten(kernel, p, statistics(kernel, p, data))
        to_basis = jnp.sqrt(p.signal) * root.T
    eigenvalues, vectors = jnp.linalg.eigh(second)
    eigenvalues = jnp.maximum(eigenvalues, 0)[data.group]
    gain, basis = 1 / (eigenvalues + noise[:, None]), to_basis @ vectors
    weights = per_column(basis, data.group, gain * per_column(vectors.mT, data.group, first.T)).T
    centres, shrinkage = (p.mean, gain) if p.is_exact else (p.inducing, eigenvalues * gain)
    return Posterior(kernel, p.lengthscales, p.signal, noise, centres, weights, basis, shrinkage, data.group)


def predict_mean(f: Posterior, points: Array) -> Array:
    """The mean of each column at each latent point."""
    return covariance(f.kernel, f.lengthscales, points, f.centres) @ f.weights


def linearise(f: Posterior, point: Array) -> tuple[Array, Array]:
    """The mean of the mapping at a point, and its (D, Q) Jacobian."""
    jacobian, mean = jax.jacfwd(lambda h: (predict_mean(f, h[None])[0],) * 2, has_aux=True)(point)
    return mean, jacobian


def predict_variance(f: Posterior, points: Array) -> Array:
    """The variance of each column at each latent point, without the observation noise."""
    squares = (covariance(f.kernel, f.lengthscales, points, f.centres) @ f.basis) ** 2
    known = squares[0] @ f.shrinkage.T if len(squares) == 1 else jnp.einsum("dnm,dm->nd", squares[f.group], f.shrinkage)
    return jnp.maximum(f.signal * variance(f.kernel, f.lengthscales, points)[:, None] - known, 0)


def squared_error_terms(f: Posterior, row: Array, precision: Array) -> tuple[Array, Array, Array]:
    """What E sum_d precision_d (row_d - f_d(h))^2 multiplies each kernel moment by, apart from a constant."""
    pooled = jnp.zeros(f.basis.shape[:2]).at[f.group].add(precision[:, None] * f.shrinkage)
    quadratic = (f.weights * precision) @ f.weights.T - jnp.einsum("gim,gjm->ij", f.basis * pooled[:, None], f.basis)
    return f.signal * precision.sum(), -2 * f.weights @ (precision * row), quadratic


def expected_squared_error(f: Posterior, terms: tuple[Array, Array, Array], mean: Array, var: Array) -> Array:
    """That expectation for h ~ N(mean, diag var), from one row's `squared_error_terms`."""
    psi0, psi1, psi2 = moments(f.kernel, f.lengthscales, mean[None], var[None], f.centres)
    return terms[0] * psi0[0] + terms[1] @ psi1[0] + (terms[2] * unpack(psi2[0], len(f.centres))).sum()
