"""Gaussian processes over time as state-space models, whose cost is linear in the rows.

Each dimension is a damped oscillator driven by white noise, with a variance of one:

    k(t) = exp(-decay |t|) (cos(frequency t) + decay sin(frequency |t|) / frequency)

At a frequency of zero this is the Matérn 3/2 kernel. The state is the value and its rate of change, which is
scaled so that the stationary covariance is the identity. An infinite step in time starts a new sequence.
"""

import jax
import jax.numpy as jnp
from jaxtyping import Float

from gplvm.core.arrays import Array, Scalar, namespace

_JITTER = 1e-9  # lets two rows share a time


def time_steps(clock: Float[Array, "N 2"]) -> Float[Array, " N"]:
    """The time since the row before, from each row's sequence and time."""
    xp = namespace(clock)
    change = xp.diff(clock, axis=0)
    return xp.append(xp.inf, xp.where(change[:, 0] == 0, change[:, 1], xp.inf))


def transitions(steps: Float[Array, " N"], decay: Float[Array, " Q"], frequency: Scalar) -> Float[Array, "2 2 N Q"]:
    """The matrices A that carry a state over each step. It gains the covariance I - A A'."""
    xp = namespace(steps, decay, frequency)
    linked = xp.isfinite(steps)[:, None]
    t = xp.where(linked, steps[:, None], 0)
    fade, natural = linked * xp.exp(-decay * t), xp.sqrt(decay**2 + frequency**2)
    cos, sin = fade * xp.cos(frequency * t), fade * xp.sin(frequency * t) / frequency
    return xp.array([[cos + decay * sin, natural * sin], [-natural * sin, cos - decay * sin]])


def state_space(
    steps: Float[Array, " N"], decay: Float[Array, " Q"], frequency: Float[Array, " Q"]
) -> tuple[Float[Array, "N 2*Q 2*Q"], Float[Array, "N 2*Q 2*Q"]]:
    """The transitions of all the values and then all the rates, and the covariances that they gain."""
    xp, size = namespace(steps, decay, frequency), 2 * len(decay)
    moves = xp.einsum("ijnq,qr->niqjr", transitions(steps, decay, frequency), xp.eye(len(decay)))
    moves = moves.reshape(-1, size, size)
    return moves, (1 + _JITTER) * xp.eye(size) - moves @ moves.mT


def smooth(
    moves: Float[Array, "2 2 N Q"], precision: Float[Array, "N Q"], centre: Float[Array, "N Q"]
) -> tuple[Float[Array, "N Q"], Float[Array, "N Q"], Float[Array, " Q"]]:
    """The means and variances of q(h), proportional to p(h) exp(-precision (h - centre)^2 / 2), and KL(q || p).

    q is an exponential family, so the gradient of its log normaliser holds its moments: that is the smoother.
    A weak factor's centre can be very far off, so the moments are taken about its mean under a standard normal.
    """
    near = centre * precision / (1 + precision)  # which is also the factor's pull there
    log_z, backward = jax.vjp(lambda precision, pull: log_normaliser(moves, precision, near, pull), precision, near)
    by_precision, away = backward(jnp.ones_like(log_z))
    return near + away, -2 * by_precision - away**2, (precision * by_precision + near * away).sum(0) - log_z


def log_normaliser(moves: Array, precision: Array, centre: Array, pull: Array) -> Array:
    """log E exp(pull d - precision d^2 / 2) for each dimension, where d = h - centre, by a Kalman filter.

    It carries the mean (x, v), and the covariance less the identity, [[xx, xv], [xv, vv]].
    """

    def step(state: Array, inputs: Array) -> tuple[Array, Array]:
        (x, v, xx, xv, vv), (a, b, c, d, precision, centre, pull) = state, inputs
        x, v = a * x + b * v, c * x + d * v
        top, bottom = (a * xx + b * xv, a * xv + b * vv), (c * xx + d * xv, c * xv + d * vv)
        xx, xv, vv = top[0] * a + top[1] * b, top[0] * c + top[1] * d, bottom[0] * c + bottom[1] * d
        var = 1 + xx
        gain, surprise = (part / (1 + precision * var) for part in (precision, pull - precision * (x - centre)))
        after = x + var * surprise, v + xv * surprise, xx - gain * var**2, xv - gain * var * xv, vv - gain * xv**2
        return jnp.array(after), jnp.array([x - centre, var])

    inputs = jnp.stack([*moves[0], *moves[1], precision, centre, pull], 1)
    away, var = jax.lax.scan(jax.checkpoint(step), jnp.zeros((5, pull.shape[1])), inputs)[1].swapaxes(0, 1)
    spread = 1 + precision * var
    return ((2 * pull * away + pull**2 * var - precision * away**2) / spread - jnp.log(spread)).sum(0) / 2
