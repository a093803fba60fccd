"""Climbing the minibatch bound: Newton steps for a batch's rows, a natural one for q(U), and Adam for the kernel."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax

from gplvm.core import likelihoods
from gplvm.core.arrays import Array
from gplvm.core.collapsed import inducing_root
from gplvm.core.expectations import SHORTEST_PERIODIC
from gplvm.core.kernels import Kernel, covariance
from gplvm.core.minibatch import Belief, belief_divergence, expanded, expected_log_likelihood, frozen, natural_step
from gplvm.core.parameters import Parameters
from gplvm.core.posterior import Posterior, predict_mean
from gplvm.core.priors import divergence
from gplvm.fitting import devices
from gplvm.fitting.attempt import NOISE_FLOOR
from gplvm.fitting.monitor import Journal
from gplvm.fitting.precision import compiled, compiled_for_loops
from gplvm.fitting.refining import Row, normal_of
from gplvm.fitting.stream import Stream

_BATCH = 512
_WARM_UP, _FEWEST_STEPS = 8, 64
_RATE = 0.4  # of the natural steps, until they turn into a plain average over the later batches
_ROW_STEPS = 2
_FIRST_DISPERSION, _FIRST_SIGNAL = 0.2, 0.3
_EFFECT_VARIANCE = 1.0  # of the prior on what a covariate of unit variance adds to a log rate
_ADAM = optax.scale_by_adam(b2=0.99)


class Knobs(NamedTuple):
    """What Adam moves: the inducing points, and the logs of the others."""

    inducing: Array
    lengthscales: Array
    signal: Array
    noise: Array

    def parameters(self) -> Parameters:
        nothing = self.inducing[:0]
        return Parameters(nothing, nothing, self.inducing, *map(jnp.exp, self[1:]))


class State(NamedTuple):
    step: Array
    knobs: Knobs
    adam: Any
    q: Belief
    precision: Array  # (D, M, M), of q
    effects: Array  # (D, R), of the covariates on log rates
    effects_precision: Array  # (D, R, R)


class Trained(NamedTuple):
    """The parameters have no latent points. `cost` is the KL divergence of q(U)."""

    p: Parameters
    posterior: Posterior
    cost: Array


def planned_steps(n_rows: int) -> int:
    return max(_FEWEST_STEPS, n_rows // (2 * _BATCH))


def train(
    stream: Stream, kernel: Kernel, p: Parameters, likelihood: str, n_steps: int, seed: int, journal: Journal
) -> Trained:
    """Go on from a fit with normal noise, which has given every row a place."""
    (n_rows, n_effects), n_columns, size = stream.design.shape, len(stream.group), len(p.inducing)
    # The jitter of normal noise stays as the first fit had it.
    n_fitted, counts = len(p.mean) * (likelihood == "gaussian"), likelihood != "gaussian"
    if counts:
        noise = likelihoods.POISSON if likelihood == "poisson" else _FIRST_DISPERSION
        p = p._replace(signal=np.full(n_columns, _FIRST_SIGNAL * p.signal), noise=np.full(n_columns, noise))
    knobs = Knobs(p.inducing, np.log(p.lengthscales), np.log(p.signal), np.log(p.noise))
    prior = np.broadcast_to(np.reshape(p.signal, (-1, 1, 1)) * np.eye(size), (n_columns, size, size))
    q, effects = Belief(np.zeros((n_columns, size)), 1e-3 * prior), np.zeros((n_columns, n_effects))
    fresh = State(np.array(0), knobs, _adam_state(knobs), q, 0 * prior, effects, np.zeros((*effects.shape, n_effects)))
    state = journal.checkpoint.restored("minibatch", fresh)
    journal.checkpoint.track("minibatch", lambda: state)

    reach = np.minimum(p.lengthscales, np.sqrt(p.mean.var(0) + p.var.mean(0)))
    speed = 0.1 if counts else 0.01  # a change of likelihood leaves the kernel far from its best
    speeds = Knobs(0.01 * reach, speed, speed, speed * (likelihood != "poisson"))

    def read(index: np.ndarray) -> tuple:
        real = np.minimum(index, n_rows - 1)
        return stream.rows(index), stream.mean[real], stream.design[real]

    journal.monitor.stage("Minibatches", n_steps - int(state.step))
    while state.step < n_steps:
        index, rate, pace = _batch(n_rows, int(state.step), seed), *_schedule(int(state.step), n_steps)
        row_steps = min(_ROW_STEPS, stream.steps) if state.step >= _WARM_UP else 0
        weight, paces = n_rows / (index < n_rows).sum(), Knobs(*(pace * speed for speed in speeds))
        block = devices.spread(read, index)
        state, latents = step(kernel, state, block, n_fitted, weight, rate, paces, row_steps)
        if not np.isfinite(state.q.mean).all():
            raise ValueError(
                "The minibatch bound is not finite. Check for extreme values, or use fewer inducing points."
            )
        stream.update(index, *latents)
        journal.monitor.record(-np.inf)
        journal.checkpoint.reached()
    return _conclude(kernel, state, n_fitted)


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


_adam_state = compiled(_ADAM.init)


def bound_and_gradient(
    kernel: Kernel, state: State, block: tuple, n_fitted: Array, weight: Array, row_steps: Array
) -> tuple[Array, tuple, tuple[Array, Array]]:
    """The minibatch bound of a sharded block, in which each row stands for `weight` rows of the table.

    Also gives its gradient in the knobs, that of its likelihood term in q(U) and in the effects, and the rows' latents.
    """

    def share(shared: tuple, block: tuple[Row, Array, Array]) -> tuple[Any, Any]:
        (knobs, q, effects, n_fitted, row_steps), (rows, start, design) = shared, block

        def mapping(knobs: Knobs, q: Belief) -> Any:
            return expanded(kernel, knobs.parameters(), inducing_root(kernel, knobs.parameters(), n_fitted), q)

        def offset(effects: Array) -> Array:
            return None if rows.offset is None else rows.offset + design @ effects.T

        g, backward = jax.vjp(mapping, knobs, q)
        rows_now = rows._replace(offset=offset(effects))
        latents = devices.each_row(lambda row, start: normal_of(g, row, start, row_steps, 1e-2), rows_now, start)
        fit, (by_g, by_effects) = jax.value_and_grad(
            lambda g, effects: expected_log_likelihood(g, rows.values, offset(effects), *latents), (0, 1)
        )(g, effects)
        seen = ~jnp.isnan(rows.values)
        information = seen * likelihoods.information(rows_now.offset, g.f.noise, predict_mean(g.f, latents[0]))
        curvature = jnp.tensordot(information, design[:, :, None] * design[:, None], (0, 0))
        costs = jax.vmap(lambda *row: divergence(kernel, *row))(*latents, rows.prior_mean, rows.prior_var)
        return latents, (fit - costs @ seen.any(1), *backward(by_g), Belief(by_effects, -curvature / 2))

    latents, sums = devices.over_devices(share, (state.knobs, state.q, state.effects, n_fitted, row_steps), block)
    fit, by_knobs, by_q, by_effects = jax.tree.map(lambda part: weight * part, sums)
    cost, by_signal = jax.value_and_grad(lambda signal: belief_divergence(state.q, jnp.exp(signal)))(state.knobs.signal)
    return fit - cost, (by_knobs._replace(signal=by_knobs.signal - by_signal), by_q, by_effects), latents


@compiled_for_loops
def step(
    kernel: Kernel,
    state: State,
    block: tuple,
    n_fitted: Array,
    weight: Array,
    rate: Array,
    paces: Knobs,
    row_steps: Array,
) -> tuple[State, tuple[Array, Array]]:
    _, (by_knobs, by_q, by_effects), latents = bound_and_gradient(kernel, state, block, n_fitted, weight, row_steps)
    p = state.knobs.parameters()
    q, precision = natural_step(state.q.mean, state.precision, by_q, p.signal, rate)
    effects, effects_precision, least_noise = state.effects, state.effects_precision, NOISE_FLOOR
    if block[0].offset is not None:
        # A Newton step on a log rate can overshoot wildly, so none may move by more than one.
        factor = covariance(kernel, p.lengthscales, p.inducing, p.inducing) @ inducing_root(kernel, p, n_fitted).T
        q, least_noise = q._replace(mean=_trusted(state.q.mean, q.mean, factor)), likelihoods.POISSON
    if effects.size:
        belief, effects_precision = natural_step(effects, effects_precision, by_effects, _EFFECT_VARIANCE, rate)
        effects = _trusted(effects, belief.mean, 2 * jnp.eye(effects.shape[1]))
    moves, adam = _ADAM.update(by_knobs, state.adam)
    adam = jax.tree.map(lambda new, old: jnp.where(paces.lengthscales > 0, new, old), adam, state.adam)
    knobs = jax.tree.map(lambda knob, pace, move: knob + pace * move, state.knobs, paces, moves)
    shortest = np.log(SHORTEST_PERIODIC * kernel.having("periodic") + 1e-300)
    knobs = knobs._replace(
        lengthscales=jnp.maximum(knobs.lengthscales, shortest), noise=jnp.maximum(knobs.noise, np.log(least_noise))
    )
    return State(state.step + 1, knobs, adam, q, precision, effects, effects_precision), latents


def _trusted(old: Array, new: Array, factor: Array) -> Array:
    """Shorten each column's move until no element of `factor` times it exceeds one."""
    return old + (new - old) / jnp.maximum(jnp.abs((new - old) @ factor.T).max(1, keepdims=True), 1)


@compiled
def _conclude(kernel: Kernel, state: State, n_fitted: Array) -> Trained:
    p = state.knobs.parameters()
    posterior = frozen(kernel, p, inducing_root(kernel, p, n_fitted), state.q)
    return Trained(p._replace(effects=state.effects.T), posterior, belief_divergence(state.q, p.signal))
