"""What a multi-output fit maximises: a likelihood in blocks or in Kronecker form, less the cost of its parameters."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from gplvm.core.arrays import Array, Scalar
from gplvm.core.bounds.exact import normal_log_density
from gplvm.core.linalg import eigh
from gplvm.core.priors.base import divergence
from gplvm.multitask.kernel import (
    DISTINCT,
    TaskKernel,
    TaskParameters,
    input_covariance,
    noise_covariance,
    task_covariance,
    wander_covariance,
)

# The centre and spread of each parameter's log, for inputs and outputs of size one. They only matter with few rows.
LOG_PRIORS = {
    "lengthscales": (0.3, 1.5),
    "shares": (0.0, 3.0),
    "latent_lengthscales": (0.7, 1.5),
    "signal": (0.0, 2.0),
    "slopes": (-3.0, 2.0),
    "offset": (-3.0, 2.0),
    "common": (0.0, 1.0),
    "wander": (-4.0, 2.0),
    "noise": (-3.5, 0.8),
    "task_noise": (0.0, 0.7),
    "scales": (0.0, 0.7),
    "error_factor": (0.0, 3.0),
}
_TILT = 0.15  # the spread of each
# Classes give a few rows many ways to be explained. So their places are held near the origin, and the logs of the
# lengthscales near that at which two rows that differ in everything are still a little alike.
_PLACE, _REACH = 0.5, 0.4
_EFFECTS = 2.0  # the sum of the inputs' own effects


class Block(NamedTuple):
    """Rows whose joint likelihood is computed exactly. Replicates are one row. A padding row belongs to no task."""

    inputs: Array  # (n, K)
    members: Array  # (T,), the tasks that have rows here
    belongs: Array  # (n, T), one where the row is that member's
    values: Array  # (n,), the mean of the replicates
    counts: Array  # (n,)
    scatter: Array  # (n,), their sum of squares about that mean
    errors: Array  # (n,), the stated error variance of each of them
    chain: Array  # (n, 3), as `noise_covariance` takes it, for the stated errors
    weight: Scalar  # of this block in the objective


class Grid(NamedTuple):
    """Every task at every input, for a separable kernel."""

    inputs: Array  # (n, K)
    values: Array  # (P, n), zero in the gaps
    gaps: Array  # (2, G), their tasks and inputs


def log_likelihood(kernel: TaskKernel, p: TaskParameters, data: Block | Grid) -> Array:
    return _of_grid(kernel, p, data) if isinstance(data, Grid) else data.weight * _of_block(kernel, p, data)


def log_priors(n_inputs: int, *, with_classes: bool) -> dict[str, tuple[float, float]]:
    if not with_classes:
        return LOG_PRIORS
    return LOG_PRIORS | {
        "lengthscales": (np.log(n_inputs) / 2, _REACH),
        "effects": (np.log(_EFFECTS / n_inputs), 1.2),
        "distinct": (np.log(DISTINCT), 1.5),
        "stretches": (-0.7, 0.8),
    }


def cost(p: TaskParameters) -> Array:
    """KL(q(H) || N(0, I)), and the priors of the other parameters: Student's t with four degrees, or else normal."""
    priors = log_priors(len(p.lengthscales), with_classes=p.places is not None).items()
    scores = {name: jnp.ravel(jnp.log(getattr(p, name)) - centre) / spread for name, (centre, spread) in priors}
    crowded = 0 if p.places is None else ((p.places / _PLACE) ** 2).sum() / 2
    # Given the chance, free embeddings would take the place of the noise. So its prior has no long tail.
    normal, student = jnp.hstack([scores.pop("noise"), p.tilts / _TILT]), jnp.hstack(list(scores.values()))
    return divergence(p.mean, p.var, 1).sum() + crowded + normal @ normal / 2 + 2.5 * jnp.log1p(student**2 / 4).sum()


def n_fitted(p: TaskParameters, n_dims: int) -> float:
    """About how many numbers a fit has spent. A place counts as far as the rows have moved it from its prior."""
    places = 0 if p.places is None else ((p.places[:, :2] / _PLACE) ** 2).sum()
    return float(np.clip(1 - p.var[:, :n_dims], 0, 1).sum() + places + len(p.lengthscales) + 3)


def _of_block(kernel: TaskKernel, p: TaskParameters, block: Block) -> Array:
    seen, among = block.belongs.sum(1), task_covariance(kernel, p, block.members, block.members)
    scale, noise = (block.belongs @ part[block.members] + 1 - seen for part in (p.scales, p.noise * p.task_noise))
    stated = p.error_factor * block.errors / scale**2
    gram = input_covariance(kernel, p, block.inputs, block.inputs) * (block.belongs @ among @ block.belongs.T)
    own = p.offset + wander_covariance(kernel, p, block.inputs, block.inputs)
    gram += p.common + own * (block.belongs @ block.belongs.T) + jnp.diag(noise / block.counts)
    gram, noise = gram + noise_covariance(stated / block.counts + 1e-100, block.chain), noise + stated
    spare = block.scatter / scale**2 / noise + (block.counts - 1) * jnp.log(2 * np.pi * noise) + jnp.log(block.counts)
    return normal_log_density(gram, block.values / scale, seen) - spare.sum() / 2 - block.counts @ jnp.log(scale)


def _of_grid(kernel: TaskKernel, p: TaskParameters, grid: Grid) -> Array:
    """Exact for a complete grid. With gaps it is a lower bound, in which each is a normal about its fill."""
    tasks, std = np.arange(len(grid.values)), jnp.sqrt(p.noise * p.task_noise)
    values = jnp.asarray(grid.values).at[*grid.gaps].set(p.fills) / (p.scales * std)[:, None]
    among = task_covariance(kernel, p, tasks, tasks) / jnp.outer(std, std)
    whitened = _kronecker(among, input_covariance(kernel, p, grid.inputs, grid.inputs), values)
    counts = len(grid.inputs) - jnp.bincount(grid.gaps[0], length=len(tasks))
    return whitened - counts @ jnp.log(np.sqrt(2 * np.pi) * p.scales * std)


@jax.custom_vjp
def _kronecker(left: Array, right: Array, values: Array) -> Array:
    """-(y' C^-1 y + log |C|) / 2 for C = left (kron) right + I, from the eigenvectors of each factor.

    The gradient is written out, since differentiating `eigh` fails on repeated eigenvalues.
    """
    return _kronecker_and_gradient(left, right, values)[0]


def _kronecker_and_gradient(left: Array, right: Array, values: Array) -> tuple[Array, tuple]:
    (a, u), (b, v) = eigh(left), eigh(right)
    a, b = jnp.maximum(a, 0), jnp.maximum(b, 0)
    gain = 1 / (jnp.outer(a, b) + 1)
    weights = u @ (gain * (u.T @ values @ v)) @ v.T
    by_left = weights @ right @ weights.T - (u * (gain @ b)) @ u.T
    by_right = weights.T @ left @ weights - (v * (a @ gain)) @ v.T
    return (jnp.log(gain).sum() - (weights * values).sum()) / 2, (by_left / 2, by_right / 2, -weights)


_kronecker.defvjp(_kronecker_and_gradient, lambda gradient, weight: tuple(weight * g for g in gradient))
