"""Following markers through time, by a Kalman filter whose update is the pose solver.

The state is the solver's unknowns and their rates of change. The latent points keep the dynamics that the style
learnt, so a limb whose marker is lost goes on with its stride.
"""

import warnings
from collections.abc import Sequence
from numbers import Real

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from gplvm.core.linalg import invert
from gplvm.core.priors.state_space import state_space
from gplvm.mocap import handles
from gplvm.mocap.repertoire import Keys, Repertoire
from gplvm.mocap.results import Result, motion_of
from gplvm.mocap.search import search
from gplvm.mocap.skeleton import Skeleton
from gplvm.mocap.solver import Solution, Targets, solve
from gplvm.runtime.compiling import compiled_for_loops

_MOST_STEPS = 8
_DEPARTURE_RATES = [12.0], [10.0]  # the decay and frequency, per second, with which a pose returns to the map
_AGILITY = 0.5, 0.5, 1.0  # how much the stance's speeds change in a second, in body sizes and radians per second
_DRAG = 0.5  # per second
_ASTRAY = 0.05  # of the body's size: a mean miss at which the filter may have lost its way


class Tracker:
    """The belief about a moving body, one frame after another. Get one from `StyleModel.tracker`."""

    def __init__(
        self,
        repertoire: Repertoire,
        keys: Keys,
        skeleton: Skeleton,
        joints: Sequence[str],
        fps: float,
        noise: float | None,
    ) -> None:
        if noise is not None and not (isinstance(noise, Real) and 0 <= float(noise) < np.inf):
            raise ValueError(f"noise is {noise!r}. Give the markers' standard deviation, in the clips' units.")
        if isinstance(joints, str) or not len(joints):
            raise ValueError(f"joints is {joints!r}. Give a list with the name of each marker's joint.")
        self._repertoire, self._keys, self._skeleton, self._fps = repertoire, keys, skeleton, fps
        self._joints, self._slots = pd.Index(joints), handles.slots(skeleton, repertoire.body, joints)
        self._slack = max(noise or 0, handles.SLACK * repertoire.body.size)
        self._dynamics = _dynamics(repertoire, 1 / fps)
        self._belief: tuple[np.ndarray, np.ndarray] | None = None

    def step(self, frame: ArrayLike) -> Result:
        """The pose in the next frame, from markers of shape (len(joints), 3) with NaN where one is lost."""
        markers = handles.checked_markers(frame, self._joints, self._repertoire.body, one_frame=True)
        result = self._result([self._advance(markers)], markers[None])
        return Result(result.motion, pd.Series(result.misses[0], self._joints), result.latent)

    def _result(self, solutions: list[Solution], markers: np.ndarray) -> Result:
        motion, latent = motion_of(self._skeleton, self._repertoire, solutions, self._fps)
        numbers = self._slots + len(self._skeleton.parents) - len(self._repertoire.body.bones)
        return Result(motion, np.linalg.norm(motion.positions()[:, numbers] - markers, axis=-1), latent)

    def _advance(self, markers: np.ndarray) -> Solution:
        body, seen = self._repertoire.body, ~np.isnan(markers[:, 0]) & (self._slots >= 0)
        targets, slots = handles.no_targets(body), self._slots[seen]
        targets.points[0, slots], targets.grips[0, slots] = markers[seen], np.eye(3) / self._slack

        def miss(solution: Solution) -> float:
            return np.linalg.norm(solution.positions[slots] - markers[seen], axis=1).sum() / max(len(slots), 1)

        if self._belief is None:
            solution, precision = search(self._repertoire, self._keys, targets)
            self._belief = _first_belief(solution, precision) if len(slots) else None
            return solution
        solution, self._belief = _update(self._repertoire, self._dynamics, self._belief, targets)
        if miss(solution) > _ASTRAY * body.size + 2 * self._slack:
            fresh, precision = search(self._repertoire, self._keys, targets)
            if miss(fresh) < miss(solution) / 2:
                solution, self._belief = fresh, _first_belief(fresh, precision)
        return solution


class Replay(Tracker):
    """A tracker for a take that is already recorded."""

    def run(self, frames: ArrayLike) -> Result:
        markers = handles.checked_markers(frames, self._joints, self._repertoire.body, one_frame=False)
        if not (seen := ~np.isnan(markers).all((1, 2))).any():
            raise ValueError("Every marker is lost in every frame, so there is nothing to track.")
        solutions = [self._advance(frame) for frame in markers[seen.argmax() :]]
        result = self._result(solutions[:1] * seen.argmax() + solutions, markers)
        if (miss := np.nanmean(result.misses)) > _ASTRAY * (size := self._repertoire.body.size) + 2 * self._slack:
            warnings.warn(
                f"The markers are missed by {miss:.3g} on average, and the body is about {size:.3g} tall. Check that "
                "they have the clips' units, up axis and floor, and that each is given its own joint.",
                stacklevel=3,
            )
        return result


def _dynamics(repertoire: Repertoire, dt: float) -> tuple[np.ndarray, np.ndarray]:
    """The state's transition over one frame, and the covariance that it gains."""
    away = np.tile(_DEPARTURE_RATES, repertoire.departures.shape[1])
    (move,), (gained,) = state_space(np.array([dt]), *np.hstack([repertoire.rates, away, np.ones((2, 3))]))
    # The stance has no place to return to. It coasts, with a speed that changes at random and slowly fades.
    size = len(move) // 2
    for unknown, agility in zip(range(size - 3, size), _AGILITY, strict=True):
        pair = np.ix_(*[[unknown, unknown + size]] * 2)
        move[pair] = [[1, dt], [0, np.exp(-_DRAG * dt)]]
        gained[pair] = agility**2 * np.array([[dt**3 / 3, dt**2 / 2], [dt**2 / 2, dt]])
    return move, gained


def _first_belief(solution: Solution, precision: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    size = len(precision)
    covariance = np.eye(2 * size)
    covariance[:size, :size] = np.linalg.inv(precision)
    return np.append(solution.unknowns, np.zeros(size)), covariance


@compiled_for_loops
def _update(repertoire: Repertoire, dynamics: tuple, belief: tuple, targets: Targets) -> tuple[Solution, tuple]:
    (move, gained), size = dynamics, len(belief[0]) // 2
    mean, covariance = move @ belief[0], move @ belief[1] @ move.T + gained
    expected, precision = mean[:size], invert(covariance[:size, :size])[0]
    solution, curvature = solve(repertoire, targets, expected, expected, (precision + precision.T) / 2, _MOST_STEPS)
    gain = covariance[:, :size] @ precision
    covariance -= gain @ (covariance[:size, :size] - invert(curvature)[0]) @ gain.T
    return solution, (mean + gain @ (solution.unknowns - expected), (covariance + covariance.T) / 2)
