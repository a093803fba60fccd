"""Climbing the minibatch bound: Newton steps for a batch's rows, a natural one for q(U), and Adam for the kernel."""

from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax

from gplvm.core.arrays import Array, Scalar
from gplvm.core.bounds.collapsed import inducing_root
from gplvm.core.bounds.minibatch import (
    Normals,
    expanded,
    expected_log_likelihood,
    frozen,
    inducing_divergence,
    natural_step,
)
from gplvm.core.kernels import Kernel
from gplvm.core.likelihoods import Likelihood
from gplvm.core.parameters import Latents, Mapping, constrain, unconstrain
from gplvm.core.posterior import Expansion, Posterior
from gplvm.core.priors.base import divergence
from gplvm.core.rows import Row, best_normal
from gplvm.fitting.checkpoint import Journal, key
from gplvm.fitting.scalable.passes import Stream
from gplvm.runtime import devices
from gplvm.runtime.compiling import compiled

_BATCH = 512
_WARM_UP, _FEWEST_STEPS = 8, 64  # rows wait for q(U) to settle before they move
_RATE = 0.4  # of the natural steps, until they turn into a plain average over the later batches
_ROW_STEPS = 2
_FIRST_SIGNAL = 0.3  # under a new likelihood, as a share of that under normal noise
_EFFECT_VARIANCE = 1.0  # of the prior on what a covariate of unit variance adds to a log rate
_ADAM = optax.scale_by_adam(b2=0.99)
_LOGS = Mapping(inducing=None, lengthscales=np.zeros(()), signal=0.0, noise=np.zeros(()))  # floors, for `constrain`


class Model(NamedTuple):
    """What the steps do not change."""

    kernel: Kernel
    likelihood: Likelihood
    n_fitted: Scalar  # rows, for which the jitter allows

    def root(self, mapping: Mapping) -> Array:
        return inducing_root(self.kernel, mapping, self.n_fitted)


class State(NamedTuple):
    step: Array
    raw: Mapping  # what Adam moves: the inducing points, and the logs of the others
    adam: Any
    q: Normals
    precision: Array  # (D, M, M), of q
    effects: Array  # (D, R), of the covariates on log rates
    effects_precision: Array  # (D, R, R)


def _keys(prefix: str) -> Mapping:
    inducing, lengthscales, signal, noise = (
        key(prefix + name) for name in ("inducing", "lengthscales", "signal", "noise")
    )
    return Mapping(inducing=inducing, lengthscales=lengthscales, signal=signal, noise=noise)


_KEYS = State(
    step=key("step"),
    raw=_keys(""),
    adam=optax.ScaleByAdamState(count=key("count"), mu=_keys("mu."), nu=_keys("nu.")),
    q=Normals(mean=key("q.mean"), covariance=key("q.covariance")),
    precision=key("q.precision"),
    effects=key("effects.mean"),
    effects_precision=key("effects.precision"),
)


def planned_steps(n_rows: int) -> int:
    """Half an epoch."""
    return max(_FEWEST_STEPS, n_rows // (2 * _BATCH))


def first_state(mapping: Mapping, n_columns: int, n_effects: int) -> State:
    assert mapping.inducing is not None
    raw, size = unconstrain(mapping, _LOGS), len(mapping.inducing)
    prior = np.broadcast_to(np.reshape(mapping.signal, (-1, 1, 1)) * np.eye(size), (n_columns, size, size))
    q, effects = Normals(np.zeros((n_columns, size)), 1e-3 * prior), np.zeros((n_columns, n_effects))
    adam = optax.ScaleByAdamState(np.zeros((), np.int32), *[jax.tree.map(np.zeros_like, raw)] * 2)
    return State(np.array(0), raw, adam, q, 0 * prior, effects, np.zeros((*effects.shape, n_effects)))


def train(
    stream: Stream, model: Model, mapping: Mapping, sample: Latents, n_steps: int, seed: int, journal: Journal
) -> tuple[Mapping, Posterior, Array]:
    """Go on from a fit with normal noise, which has given every row a place. Also gives the KL divergence of q(U)."""
    (n_rows, n_effects), n_columns, likelihood = stream.design.shape, len(stream.group), model.likelihood
    if not likelihood.conjugate:
        signal, noise = np.full(n_columns, _FIRST_SIGNAL * mapping.signal), np.full(n_columns, likelihood.first_noise)
        mapping = mapping._replace(signal=signal, noise=noise)
    state = journal.checkpoint.restored("minibatch", _KEYS, first_state(mapping, n_columns, n_effects))
    journal.checkpoint.track("minibatch", _KEYS, lambda: state)

    assert sample.var is not None
    reach = np.minimum(mapping.lengthscales, np.sqrt(sample.mean.var(0) + sample.var.mean(0)))
    speed = np.array(0.01 if likelihood.conjugate else 0.1)  # a new likelihood leaves the kernel far from its best
    speeds, effort = Mapping(0.01 * reach, speed, speed, speed), stream.effort(state.q.mean.shape[1])

    def read(index: np.ndarray) -> tuple:
        real = np.minimum(index, n_rows - 1)
        return stream.rows(index), stream.mean[real], stream.design[real]

    journal.monitor.stage("Minibatches", n_steps - int(state.step))
    while state.step < n_steps:
        index, rate, pace = _batch(n_rows, int(state.step), seed), *_schedule(int(state.step), n_steps)
        row_steps = min(_ROW_STEPS, stream.steps) if state.step >= _WARM_UP else 0
        weight, paces = n_rows / (index < n_rows).sum(), jax.tree.map(partial(np.multiply, pace), speeds)
        state, latents = step(model, state, devices.spread(read, index), weight, rate, paces, row_steps, effort=effort)
        if not np.isfinite(state.q.mean).all():
            raise ValueError(
                "The minibatch bound is not finite. Check for extreme values, or use fewer inducing points."
            )
        stream.update(index, *latents)
        journal.monitor.record(-np.inf)
        journal.checkpoint.reached()
    return _conclude(model, state)


def _batch(n_rows: int, step: int, seed: int) -> np.ndarray:
    """Each epoch takes every row once. A batch is sorted, which is how files are best read, and padded with N."""
    size = devices.block_size(min(_BATCH, n_rows))
    per_epoch = -(-n_rows // size)
    index = np.random.default_rng([seed, step // per_epoch]).permutation(n_rows)[step % per_epoch :: per_epoch]
    return np.pad(np.sort(index), (0, size - len(index)), constant_values=n_rows)


def _schedule(step: int, n_steps: int) -> tuple[float, float]:
    """The rate of the natural step, and Adam's as a share of its full speed."""
    late = max(step - 0.7 * n_steps, 0)
    pace = (step >= _WARM_UP / 2) * min(1, 2 * (1 - step / n_steps)) ** 2
    return 1.0 if step == 0 else 1 / (1 / _RATE + late), float(pace)


def bound_and_gradient(
    model: Model, state: State, block: tuple, weight: Scalar, row_steps: Array
) -> tuple[Array, tuple, tuple[Array, Array]]:
    """The minibatch bound of a sharded block, in which each row stands for `weight` rows of the table.

    Also gives its gradient in the mapping, that of its likelihood term in q(U) and the effects, and the rows' latents.
    """

    def share(shared: tuple, block: tuple[Row, Array, Array]) -> tuple[Any, Any]:
        (model, raw, q, effects, row_steps), (rows, start, design) = shared, block

        def expansion(raw: Mapping, q: Normals) -> Expansion:
            mapping = constrain(raw, _LOGS)
            return expanded(model.kernel, model.likelihood, mapping, model.root(mapping), q)

        def offset(effects: Array) -> Array:
            return rows.offset + design @ effects.T if effects.size else rows.offset

        g, backward = jax.vjp(expansion, raw, q)
        rows_now = rows._replace(offset=offset(effects))
        mean, var = devices.each_row(lambda row, start: best_normal(g, row, start, row_steps, 1e-2), rows_now, start)
        fit, (by_g, by_effects) = jax.value_and_grad(
            lambda g, effects: expected_log_likelihood(g, rows.values, offset(effects), mean, var), (0, 1)
        )(g, effects)
        seen = ~jnp.isnan(rows.values)
        information = seen * model.likelihood.information(g.f.noise, g.f.mean(mean) + rows_now.offset)
        curvature = jnp.tensordot(information, design[:, :, None] * design[:, None], (0, 0))
        cost = seen.any(1) @ divergence(model.kernel.difference(mean, rows.prior_mean), var, rows.prior_var).sum(1)
        return (mean, var), (fit - cost, *backward(by_g), Normals(by_effects, -curvature / 2))

    latents, sums = devices.over_devices(share, (model, state.raw, state.q, state.effects, row_steps), block)
    fit, by_raw, by_q, by_effects = jax.tree.map(lambda part: weight * part, sums)
    cost, by_signal = jax.value_and_grad(lambda signal: inducing_divergence(state.q, jnp.exp(signal)))(state.raw.signal)
    return fit - cost, (by_raw._replace(signal=by_raw.signal - by_signal), by_q, by_effects), latents


@compiled
def step(
    model: Model, state: State, block: tuple, weight: Array, rate: Array, paces: Mapping, row_steps: Array
) -> tuple[State, tuple[Array, Array]]:
    _, (by_raw, by_q, by_effects), latents = bound_and_gradient(model, state, block, weight, row_steps)
    mapping, effects, effects_precision = constrain(state.raw, _LOGS), state.effects, state.effects_precision
    q, precision = natural_step(state.q.mean, state.precision, by_q, mapping.signal, rate)
    if not model.likelihood.conjugate:
        # A Newton step on a log rate can overshoot wildly, so none may move by more than one.
        kzz = model.kernel.covariance(mapping.lengthscales, mapping.inducing, mapping.inducing)
        q = q._replace(mean=_trusted(state.q.mean, q.mean, kzz @ model.root(mapping).T))
    if effects.size:
        moved, effects_precision = natural_step(effects, effects_precision, by_effects, _EFFECT_VARIANCE, rate)
        effects = _trusted(effects, moved.mean, 2 * jnp.eye(effects.shape[1]))
    moves, adam = _ADAM.update(by_raw, state.adam)
    adam = jax.tree.map(lambda new, old: jnp.where(paces.lengthscales > 0, new, old), adam, state.adam)
    raw = jax.tree.map(lambda old, pace, move: old + pace * move, state.raw, paces, moves)
    raw = raw._replace(
        lengthscales=jnp.maximum(raw.lengthscales, np.log(model.kernel.shortest + 1e-300)),
        noise=jnp.maximum(raw.noise, np.log(model.likelihood.least_noise)),
    )
    return State(state.step + 1, raw, adam, q, precision, effects, effects_precision), latents


def _trusted(old: Array, new: Array, factor: Array) -> Array:
    """Shorten each column's move until no element of `factor` times it exceeds one."""
    return old + (new - old) / jnp.maximum(jnp.abs((new - old) @ factor.T).max(1, keepdims=True), 1)


@compiled
def _conclude(model: Model, state: State) -> tuple[Mapping, Posterior, Array]:
    mapping = constrain(state.raw, _LOGS)
    posterior = frozen(model.kernel, model.likelihood, mapping, model.root(mapping), state.q)
    return mapping._replace(effects=state.effects.T), posterior, inducing_divergence(state.q, mapping.signal)
