"""Kernels: a closed set of families, multiplied over groups of latent dimensions."""

from collections.abc import Callable
from dataclasses import dataclass
from math import prod

import jax
import jax.numpy as jnp
import numpy as np

from gplvm.core.arrays import Array

FAMILIES = ("linear", "rbf", "matern32", "matern52", "periodic")

# A Matérn kernel is a scale mixture of RBFs: sum_i weight_i exp(-precision_i r^2 / 2). These
# least-squares fits are within 1e-3 of it everywhere, and have expectations in closed form.
MIXTURES = {
    "rbf": ((1.0,), (1.0,)),
    "matern32": ((0.203115, 0.505573, 0.253702, 0.037610), (0.411177, 1.155570, 4.045443, 24.334158)),
    "matern52": ((0.169454, 0.526786, 0.273168, 0.030592), (0.449804, 1.019839, 2.661065, 10.032890)),
}


@jax.tree_util.register_static
@dataclass(frozen=True)
class Kernel:
    """The family of each latent dimension. Dimensions of one family share one factor of the product.

    With `as_mixture`, Matérn factors are replaced by their entry in `MIXTURES`.
    """

    families: tuple[str, ...]
    as_mixture: bool = False

    def having(self, family: str) -> np.ndarray:
        """A mask of the dimensions of one family."""
        return np.array(self.families) == family

    def groups(self) -> list[tuple[str, np.ndarray | slice]]:
        """Each family in use, with an index of its dimensions."""
        if len(set(self.families)) == 1:
            return [(self.families[0], slice(None))]  # which, unlike an array, leaves nothing to compile
        return [(family, np.flatnonzero(self.having(family))) for family in dict.fromkeys(self.families)]


def covariance(kernel: Kernel, lengthscales: Array, a: Array, b: Array) -> Array:
    """The kernel matrix between two sets of points, for a signal variance of one."""

    def factor(family: str, dims: np.ndarray | slice) -> Array:
        left, right, scale = a[:, dims], b[:, dims], lengthscales[dims]
        if family == "linear":
            return (left / scale) @ (right / scale).T
        if family == "periodic":
            return jnp.exp(((jnp.cos(left[:, None] - right) - 1) / scale**2).sum(-1))
        squared = squared_distances(left / scale, right / scale)
        if kernel.as_mixture:
            return sum(w * jnp.exp(-p * squared / 2) for w, p in zip(*MIXTURES[family], strict=True))
        return _PROFILES[family](squared)

    return prod(factor(*group) for group in kernel.groups())


def variance(kernel: Kernel, lengthscales: Array, points: Array) -> Array:
    """The diagonal of `covariance` between a set of points and itself."""
    linear = kernel.having("linear")
    return ((points / lengthscales)[:, linear] ** 2).sum(1) if linear.any() else jnp.ones(len(points))


def squared_distances(a: Array, b: Array) -> Array:
    """All squared Euclidean distances, as one matrix product."""
    return (a**2).sum(1)[:, None] + (b**2).sum(1) - 2 * a @ b.T


def _matern32(squared: Array) -> Array:
    """(1 + r) exp(-r), where r is the distance times sqrt(3)."""
    r = _root(3 * squared)
    return (1 + r) * jnp.exp(-r)


def _matern52(squared: Array) -> Array:
    """(1 + r + r^2 / 3) exp(-r), where r is the distance times sqrt(5)."""
    r = _root(5 * squared)
    return (1 + r + r**2 / 3) * jnp.exp(-r)


def _root(squared: Array) -> Array:
    """A square root whose gradient is finite at zero."""
    return jnp.sqrt(jnp.maximum(squared, 1e-20))


_PROFILES: dict[str, Callable[[Array], Array]] = {
    "rbf": lambda squared: jnp.exp(-squared / 2),
    "matern32": _matern32,
    "matern52": _matern52,
}
