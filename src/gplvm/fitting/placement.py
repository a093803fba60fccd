"""The posterior over the latent point of a new row, and what follows from it.

With gaps that posterior can have several modes. Each of the few components of the latent density
that could explain the row gets its own Laplace approximation, weighted by its evidence.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax.scipy.special import logsumexp

from gplvm.core import likelihoods
from gplvm.core.arrays import Array
from gplvm.core.newton import Local, minimise
from gplvm.core.posterior import Posterior, linearise, predict_mean, predict_variance
from gplvm.core.priors import offset
from gplvm.fitting.batches import BATCH, in_batches
from gplvm.fitting.density import Density
from gplvm.fitting.precision import compiled
from gplvm.fitting.refining import Row, distances

_MODES = 8
_LARGE = 30_000  # groups of columns times centres, beyond which a batch's variances would fill too much memory


class Placement(NamedTuple):
    """For each row: its best latent point, the completed row, their variances, and log p(observed entries)."""

    latent: Array
    latent_var: Array
    filled: Array
    filled_var: Array
    log_density: Array


def place(f: Posterior, density: Density, rows: Row) -> Placement:
    """Place rows that have NaN in their gaps. A row's own prior, if the user gave one, tilts the density."""
    at_anchors = predict(f, density.anchors)
    return in_batches(lambda *part: _place(f, density, at_anchors, Row(*part)), *rows, size=_batch_size(f))


def predict(f: Posterior, points: Array) -> tuple[Array, Array]:
    """The mean and the variance of the mapping at each latent point."""
    return in_batches(lambda batch: _predict(f, batch), points, size=_MODES * _batch_size(f))


def observe(f: Posterior, points: Array, offset: Array = None) -> tuple[Array, Array]:
    """The mean and the variance of each column's entries at each latent point. Counts need their (D,) `offset`."""
    mean, var = predict(f, points)
    if offset is None:
        return mean, var + f.noise
    return in_batches(lambda *batch: _entry_moments(offset, f.noise, *batch), mean, var)


def _batch_size(f: Posterior) -> int:
    return BATCH if f.basis[..., 0].size < _LARGE else BATCH // 4


_entry_moments = compiled(likelihoods.entry_moments)


@compiled
def _predict(f: Posterior, points: Array) -> tuple[Array, Array]:
    return predict_mean(f, points), predict_variance(f, points)


@compiled
def _place(f: Posterior, density: Density, at_anchors: tuple, rows: Row) -> Placement:
    return jax.vmap(lambda row: _place_row(f, density, at_anchors, row))(rows)


def _place_row(f: Posterior, density: Density, at_anchors: tuple, row: Row) -> Placement:
    seen, values = ~jnp.isnan(row.values), jnp.nan_to_num(row.values)
    log_weights, centres, precisions = _tilt(f, density, row.prior_mean, row.prior_precision)

    def mode(component: Array, anchor: Array) -> Placement:
        """Gauss-Newton from one anchor, with each column's variance held at its value there."""
        held = likelihoods.widened(row.offset, f.noise, at_anchors[0][anchor], at_anchors[1][anchor])

        def near(point: Array, mean: Array, jacobian: Array, noise: tuple[Array, Array]) -> Local:
            away = offset(f.kernel, point, centres[component])
            pull = precisions[component] @ away
            return Local(
                away @ pull / 2 - seen @ likelihoods.log_likelihood(values, *noise, mean),
                pull - (seen * likelihoods.slope(values, *noise, mean)) @ jacobian,
                (jacobian.T * (seen * likelihoods.information(*noise, mean))) @ jacobian + precisions[component],
            )

        point, _ = minimise(lambda at: near(at, *linearise(f, at), held), density.anchors[anchor], 25, tolerance=1e-4)
        (mean, jacobian), var = linearise(f, point), predict_variance(f, point[None])[0]
        noise = likelihoods.widened(row.offset, f.noise, mean, var)
        surprise, _, curvature = near(point, mean, jacobian, noise)
        spread, log_det = _invert(curvature)
        evidence = log_weights[component] + seen @ likelihoods.normaliser(values, *noise) - surprise - log_det / 2
        filled = likelihoods.entry_moments(row.offset, f.noise, mean, var + ((jacobian @ spread) * jacobian).sum(1))
        return Placement(point, jnp.diag(spread), *filled, evidence)

    modes = jax.vmap(mode)(*_candidates(density, distances(f, density.anchors, at_anchors[0], row)))
    share, best = jax.nn.softmax(modes.log_density), modes.latent[modes.log_density.argmax()]
    filled = share @ modes.filled
    return Placement(
        latent=offset(f.kernel, best, row.prior_mean) + row.prior_mean,
        latent_var=share @ (modes.latent_var + offset(f.kernel, modes.latent, best) ** 2),
        filled=filled,
        filled_var=share @ (modes.filled_var + (modes.filled - filled) ** 2),
        log_density=logsumexp(modes.log_density),
    )


def _candidates(density: Density, distance: Array) -> tuple[Array, Array]:
    """The components whose anchors come closest to the row, and the catch-all; and an anchor to start each from."""
    n_cells = len(density.weights) - 1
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
