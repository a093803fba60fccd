"""The prior of a multi-output model: a kernel over inputs, times one over uncertain embeddings of the tasks.

It works on NumPy's arrays and on JAX's. Shapes: P tasks, Q latent dimensions and K inputs.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import jax
import numpy as np

from gplvm.core.arrays import Array, namespace
from gplvm.core.kernels import FAMILIES
from gplvm.core.kernels.matern import exponential
from gplvm.core.kernels.radial import Radial, squared_distances

# Kernels as functions of the squared distance. "auto" learns a sum of a smooth, a middling and a rough one.
_PROFILES: dict[str, list[Callable[[Array], Array]]] = {
    name: [family.profile] for name, family in FAMILIES.items() if isinstance(family, Radial)
}
_PROFILES["auto"] = [*_PROFILES["rbf"], *_PROFILES["matern32"], exponential]
INPUT_KERNELS, LATENT_KERNELS = tuple(_PROFILES), ("auto", "rbf", "linear")
DISTINCT = 2.0  # unless descriptors explain it, two classes differ as much as two draws of a standardised quantity
EFFECT_WIDTH = 3.0  # the squared distance over which an input's own effect changes
_SOFTENING = 1e-9  # added to squared distances, so that their root neither magnifies rounding nor loses its gradient


@jax.tree_util.register_static
@dataclass(frozen=True)
class TaskKernel:
    """The names of the two kernels. The latent "auto" is an RBF plus a linear one, which lets tasks be opposed.

    If `separable`, the tasks' levels are a constant in the input kernel, so that a grid has a Kronecker covariance.
    If `wandering`, each task adds a rough process of its own, since series often share their swells but not ripples.
    If any input is a category, `classes` counts each input's classes, with zero for a quantity. Such an input holds the
    number of its class. A campaign always counts them, for the priors and the `effects` that come with them.
    """

    inputs: str
    latent: str
    separable: bool = False
    wandering: bool = False
    classes: tuple[int, ...] = ()

    @property
    def n_profiles(self) -> int:
        return len(_PROFILES[self.inputs])


class TaskParameters(NamedTuple):
    """Everything that a multi-output fit learns. All but `mean`, `tilts`, `fills` and `places` are positive."""

    mean: Array  # (P, Q)
    var: Array  # (P, Q)
    lengthscales: Array  # (K,)
    tilts: Array  # (K,), how the log of the amplitude changes along each input
    shares: Array  # of the input kernel's profiles, up to a common factor
    latent_lengthscales: Array  # (Q,)
    signal: Array  # (), the variance of the latent RBF
    slopes: Array  # (Q,), the variances of the latent linear kernel
    offset: Array  # (), the variance of each task's own level
    common: Array  # (), the variance of the level that they share
    wander: Array  # (), the variance of each task's own rough process
    noise: Array  # ()
    task_noise: Array  # (P,), multiples of `noise`
    scales: Array  # (P,), which divide each task's values
    error_factor: Array  # (), which multiplies the stated error variances
    fills: Array  # the values in the gaps of a grid
    # The rest are None unless the kernel counts classes.
    places: Any = None  # (C, 2 or more), of the classes of each category in turn
    distinct: Any = None  # (K,), the squared distance between two classes, besides that between their places
    effects: Any = None  # (K,), the variance of what each input does alone, beside that of all together
    stretches: Any = None  # (K, traits), by which a fit multiplies the descriptors of classes into further places


def input_covariance(kernel: TaskKernel, p: TaskParameters, a: Array, b: Array) -> Array:
    """The kernel matrix between two sets of inputs."""
    if kernel.classes:
        stationary = varied_covariance(kernel, p, p.lengthscales[None], p.shares[None], a, b)[0]
    else:
        stationary = _mixed(kernel, p.shares, _squared(kernel, p, a, b))
    return stationary * amplitude(p, a)[:, None] * amplitude(p, b) + kernel.separable * p.offset


def varied_covariance(
    kernel: TaskKernel, p: TaskParameters, lengthscales: Array, shares: Array, a: Array, b: Array
) -> Array:
    """The stationary part of that matrix, for each row of these lengthscales and shares."""
    xp, gaps = namespace(lengthscales, a), _gaps(kernel, p, a, b)
    squared: Any = sum(gap / own[:, None, None] ** 2 for gap, own in zip(gaps, lengthscales.T, strict=True))
    joint = _mixed(kernel, shares.T[:, :, None, None], squared + _SOFTENING)
    if p.effects is None:
        return joint
    alone = sum(p.effects[k] * xp.exp(-gap / EFFECT_WIDTH) for k, gap in enumerate(gaps))
    return (joint + alone) / (1 + p.effects.sum())


def wander_covariance(kernel: TaskKernel, p: TaskParameters, a: Array, b: Array) -> Array | float:
    """What two sets of inputs share besides, if they are of the same task."""
    return p.wander * exponential(_squared(kernel, p, a, b)) if kernel.wandering else 0


def in_lengthscales(kernel: TaskKernel, p: TaskParameters, inputs: np.ndarray) -> np.ndarray:
    """Coordinates in which near rows are alike."""
    return np.hstack([own / size for own, size in zip(_coordinates(kernel, p, inputs), p.lengthscales, strict=True)])


def _coordinates(kernel: TaskKernel, p: TaskParameters, inputs: Array) -> list[Array]:
    """Each input's columns: a quantity, or the place of a class. One that came after the fit is at the origin."""
    xp, parts, first = namespace(p.lengthscales, inputs), [], 0
    for k, count in enumerate(kernel.classes or [0] * inputs.shape[1]):
        column = inputs[:, k, None]
        parts.append((column == xp.arange(count)) @ p.places[first : first + count] if count else column)
        first += count
    return parts


def _gaps(kernel: TaskKernel, p: TaskParameters, a: Array, b: Array) -> list[Array]:
    """The squared distance along each input."""
    gaps = []
    for k, (left, right) in enumerate(zip(_coordinates(kernel, p, a), _coordinates(kernel, p, b), strict=True)):
        if kernel.classes and kernel.classes[k]:
            gaps.append(squared_distances(left, right).clip(0) + p.distinct[k] * (a[:, k, None] != b[:, k]))
        else:
            gaps.append((left - right.T) ** 2)
    return gaps


def _squared(kernel: TaskKernel, p: TaskParameters, a: Array, b: Array) -> Array:
    if kernel.classes:
        return namespace(p.lengthscales, a).stack(_gaps(kernel, p, a, b), -1) @ p.lengthscales**-2 + _SOFTENING
    return squared_distances(a / p.lengthscales, b / p.lengthscales).clip(0) + _SOFTENING


def _mixed(kernel: TaskKernel, shares: Array, squared: Array) -> Array:
    shares = shares / shares.sum(0)
    terms = [shares[i] * profile(squared) for i, profile in enumerate(_PROFILES[kernel.inputs])]
    return sum(terms[1:], terms[0])


def amplitude(p: TaskParameters, inputs: Array) -> Array:
    """Outputs often vary more at one end of an input. The trend levels off beyond the data."""
    xp = namespace(p.tilts, inputs)
    return xp.exp(2 * xp.tanh(inputs / 2) @ p.tilts)


def noise_covariance(variances: Array, chain: Array) -> Array:
    """The noise of rows, some of which are differences of successive measurements and so share an error.

    `chain` holds each row's serial number, and the shares of its standard deviation that come from the measurement
    before it and the one after it. They are zero for a row that stands alone.
    """
    xp = namespace(variances, chain)
    before, after = (chain[:, 1:] * xp.sqrt(variances)[:, None]).T
    shared = (chain[:, :1] == chain[:, 0] + 1) * xp.outer(before, after)
    return xp.diag(variances) - shared - shared.T


def task_covariance(kernel: TaskKernel, p: TaskParameters, a: Array, b: Array) -> Array:
    """E k(h_a, h_b) between the tasks with these numbers, whose embeddings are independent normals.

    Doubt about a task's place weakens its ties to the others and leaves its variance whole, so it has more of its own.
    """
    xp, same = namespace(p.mean, a), a[:, None] == b
    total = xp.zeros(same.shape)
    if kernel.latent != "linear":
        exponent, widening = 0, 1
        for q, lengthscale in enumerate(p.latent_lengthscales):
            mean, var = p.mean[:, q] / lengthscale, p.var[:, q] / lengthscale**2
            width = 1 + var[a, None] + var[b]
            exponent, widening = exponent + (mean[a, None] - mean[b]) ** 2 / width, widening * width
        total += p.signal * xp.where(same, 1, xp.exp(-exponent / 2) / xp.sqrt(widening))
    if kernel.latent != "rbf":
        total += (p.mean[a] * p.slopes) @ p.mean[b].T + same * (p.var[b] @ p.slopes)
    return total
