"""The frozen result of a fit: a differentiable map from a latent point to a mean and a variance."""

from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp

from gplvm.core.arrays import Array
from gplvm.core.collapsed import Statistics, inducing_root, per_column, statistics, whiten
from gplvm.core.expectations import moments, pack
from gplvm.core.kernels import Kernel, covariance, variance
from gplvm.core.linalg import few_by_few, one_by_one
from gplvm.core.parameters import Observations, Parameters


class Posterior(NamedTuple):
    """The posterior over the mapping, in one form for sparse and exact models.

    With k the unit-variance kernel between a point and the `centres`, column d has mean
    `k @ weights[:, d]`, and its prior variance falls by `(k @ basis[group[d]]) ** 2 @ shrinkage[d]`.
    """

    kernel: Kernel
    lengthscales: Array  # (Q,)
    signal: Array  # (), or (D,) for counts
    noise: Array  # (D,), a variance, or the dispersion of counts
    centres: Array  # (M, Q): the inducing points, or the latent points of an exact model
    weights: Array  # (M, D)
    basis: Array  # (G, M, M)
    shrinkage: Array  # (D, M)
    group: Array  # (D,)


class Expansion(NamedTuple):
    """A posterior made ready for uncertain latent points: E f^2 = signal * psi0 + psi2 @ squares'."""

    f: Posterior  # without the fields for its variance
    squares: Array  # (D, M (M + 1) / 2)


def condition(kernel: Kernel, p: Parameters, data: Observations) -> Posterior:
    """Condition the Gaussian process on the data."""
    if not p.is_exact:
        root = inducing_root(kernel, p, len(p.mean))
        return posterior_from(kernel, p, root, whiten(p, root, statistics(kernel, p, data)), data.group)
    seen = data.patterns.T[:, :, None]
    gram = p.signal * covariance(kernel, p.lengthscales, p.mean, p.mean) * seen * seen.mT
    return _solved(kernel, p, p.signal * seen * jnp.eye(len(p.mean)), data.values, gram, data.group)


def posterior_from(kernel: Kernel, p: Parameters, root: Array, whitened: Statistics, group: Array) -> Posterior:
    """A sparse model's posterior, from sums over its rows."""
    return _solved(kernel, p, jnp.sqrt(p.signal) * root.T, whitened.psi1_y, whitened.psi2, group)


def _solved(kernel: Kernel, p: Parameters, to_basis: Array, first: Array, second: Array, group: Array) -> Posterior:
    noise, (eigenvalues, vectors) = jnp.broadcast_to(p.noise, len(group)), one_by_one(jnp.linalg.eigh, second)
    eigenvalues = jnp.maximum(eigenvalues, 0)[group]
    gain, basis = 1 / (eigenvalues + noise[:, None]), to_basis @ vectors
    weights = per_column(basis, group, gain * per_column(vectors.mT, group, first.T)).T
    centres, shrinkage = (p.mean, gain) if p.is_exact else (p.inducing, eigenvalues * gain)
    return Posterior(kernel, p.lengthscales, p.signal, noise, centres, weights, basis, shrinkage, group)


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
    if len(squares) == 1:
        known = squares[0] @ f.shrinkage.T
    else:  # groups are numbered in order, so if each is one column there is nothing to look up
        known = jnp.einsum("dnm,dm->nd", squares if len(squares) == len(f.group) else squares[f.group], f.shrinkage)
    return jnp.maximum(f.signal * variance(f.kernel, f.lengthscales, points)[:, None] - known, 0)


def expand(f: Posterior) -> Expansion:
    return expansion(f, lambda group, shrinkage: (f.basis[group] * shrinkage) @ f.basis[group].T, f.group, f.shrinkage)


def expansion(f: Posterior, known: Callable[..., Array], *columns: Array) -> Expansion:
    """`known` gives each column's (M, M) matrix, whose quadratic form in k is the fall in its prior variance."""
    squares = few_by_few(lambda mean, *own: pack(jnp.outer(mean, mean) - known(*own)), f.weights.T, *columns)
    return Expansion(f._replace(basis=None, shrinkage=None, group=None), squares)


def expected_outputs(g: Expansion, mean: Array, var: Array) -> tuple[Array, Array]:
    """The mean and variance of each column's f(h), for rows with h ~ N(mean, diag var)."""
    psi0, psi1, psi2 = moments(g.f.kernel, g.f.lengthscales, mean, var, g.f.centres)
    first = psi1 @ g.f.weights
    return first, psi0[:, None] * g.f.signal + psi2 @ g.squares.T - first**2


def expected_squared_error(g: Expansion, row: Array, precision: Array) -> Callable[[Array, Array], Array]:
    """E sum_d precision_d (row_d - f_d(h))^2, apart from a constant, as a function of the mean and variance of h."""
    terms = (g.f.signal * precision).sum(), -2 * g.f.weights @ (precision * row), precision @ g.squares

    def error(mean: Array, var: Array) -> Array:
        psi0, psi1, psi2 = moments(g.f.kernel, g.f.lengthscales, mean[None], var[None], g.f.centres)
        return terms[0] * psi0[0] + terms[1] @ psi1[0] + terms[2] @ psi2[0]

    return error
