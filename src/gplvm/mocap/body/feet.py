"""Foot contacts, on a floor or a treadmill, and the smooth correction that stops planted feet from sliding.

A point is planted when it is both low and slow. Points here are (frames, points, 3) arrays, with two coordinates
along the ground and then the height. Their unit is the body size, which is about the character's height. A place on
the ground is a complex number, so that turning it to a heading is a multiplication by exp(i heading).
"""

from collections.abc import Iterable

import numpy as np
from scipy import sparse
from scipy.ndimage import find_objects, gaussian_filter1d, label
from scipy.sparse.linalg import spsolve

from gplvm.mocap.body.anatomy import LEG, Limb, body_parts, limbs
from gplvm.mocap.body.skeleton import Skeleton, ancestry

LEG_LENGTH = 0.48  # from the hip to the ankle
_FLOOR_QUANTILE = 0.1
_HIGHEST_ANKLE = 0.07  # above the lowest point. A point that is always higher is held up, as when standing on one leg.

# The contact weight falls smoothly from one to zero between each pair of limits.
_SURELY_LOW = 0.015  # body sizes above the floor
_SURELY_RAISED = 0.04
_SURELY_STILL = 0.15  # body sizes per second
_SURELY_MOVING = 0.35

SURE_CONTACT = 0.5  # a weight
_VELOCITY_SMOOTHING = 0.02  # seconds
_MIN_BELT_SPEED = 0.1  # body sizes per second: planted feet that move more slowly are on a floor
_MAX_VELOCITIES = 500  # among which the belt's is sought, since every pair is compared
_EASE_SECONDS = 0.015  # a correction changes no faster than this
_FADE_SECONDS = 1.0  # over which a correction returns to zero


def find_legs(skeleton: Skeleton) -> list[Limb]:
    """The legs that can be found, with the left first."""
    return limbs(skeleton, body_parts(skeleton), LEG)


def find_feet(skeleton: Skeleton) -> list[np.ndarray]:
    """For each of those legs, the joints of its foot: the ankle, and then all that hang from it."""
    above = ancestry(skeleton.parents)
    return [np.flatnonzero(above[:, leg.end]) for leg in find_legs(skeleton)]


def on_ground(points: np.ndarray) -> np.ndarray:
    """The first two coordinates as a complex number."""
    return points[..., 0] + 1j * points[..., 1]


def ground_coordinates(places: np.ndarray) -> np.ndarray:
    """The inverse of `on_ground`: complex places as (..., 2) coordinates."""
    return np.stack([places.real, places.imag], -1)


def belt_velocity(points: np.ndarray, fps: float) -> complex:
    """The velocity of a treadmill's belt, or zero on a floor: the mode of the velocities of points that are low."""
    velocities = np.gradient(on_ground(points), axis=0)[lowness(points[..., 2]) > 0.9] * fps
    velocities = velocities[:: len(velocities) // _MAX_VELOCITIES + 1]
    are_neighbours = np.abs(velocities[:, None] - velocities) < _MIN_BELT_SPEED
    densest = velocities[are_neighbours[are_neighbours.sum(1).argmax()]]
    mode = complex(np.median(densest.real), np.median(densest.imag))
    return mode if abs(mode) > _MIN_BELT_SPEED else 0j


def off_the_belt(points: np.ndarray, belt: complex, fps: float) -> np.ndarray:
    """The points as seen from a belt that has this velocity."""
    return points - np.outer(np.arange(len(points)) / fps, [belt.real, belt.imag, 0])[:, None]


def contact_weights(points: np.ndarray, fps: float) -> np.ndarray:
    """How surely each point is planted on ground that is still, from 0 to 1, as (frames, points)."""
    velocities = np.gradient(points, axis=0) * fps
    velocities = gaussian_filter1d(velocities, _VELOCITY_SMOOTHING * fps, axis=0, mode="nearest")
    stillness = _smoothstep_down(np.linalg.norm(velocities, axis=-1), _SURELY_STILL, _SURELY_MOVING)
    return lowness(points[..., 2]) * stillness


def toe_contacts(of_toes: np.ndarray, of_ankles: np.ndarray) -> np.ndarray:
    """The (frames, toes) contact weights of tracked toes, given their own and those of their ankles.

    A toe without a marker may wander from the floor. So if it misses most of a stance of its ankle, it takes that.
    """
    contacts = of_toes.copy()
    for toe, ankle in zip(contacts.T, of_ankles.T, strict=True):
        for (stance,) in find_objects(label(ankle > SURE_CONTACT)[0]):
            if toe[stance].mean() < SURE_CONTACT:
                toe[stance] = np.maximum(toe[stance], ankle[stance])
    return contacts


def sliding_correction(
    places: np.ndarray, contacts: np.ndarray, fps: float, fixed_frames: Iterable[int] = ()
) -> np.ndarray:
    """The one shift c(t) of some (frames, points) places p that best keeps them still while in contact.

    It solves the least squares problem

        minimise  sum of contact |p' + c'|^2  +  (ease |c''|)^2  +  (|c| / fade)^2

    with finite differences for the derivatives. The shift is zero in the `fixed_frames`.
    """
    n_frames = len(places)
    weights = contacts[1:] * contacts[:-1]
    velocity = sparse.diags([-fps, fps], [0, 1], (n_frames - 1, n_frames), dtype=float).tocsr()
    acceleration = velocity[:-1, :-1] @ velocity
    ridge = np.full(n_frames, _FADE_SECONDS**-2)
    ridge[list(fixed_frames)] = 1e12
    normal_matrix = (
        velocity.T @ sparse.diags(weights.sum(1)) @ velocity
        + _EASE_SECONDS**2 * acceleration.T @ acceleration
        + sparse.diags(ridge)
    )
    gradient = velocity.T @ (weights * (velocity @ places)).sum(1)
    return -on_ground(spsolve(normal_matrix.tocsc(), ground_coordinates(gradient)))


def floor_height(heights: np.ndarray) -> np.ndarray:
    """Where each point lies when it is on the floor, from its (frames, ...) heights."""
    return np.quantile(heights, _FLOOR_QUANTILE, axis=0)


def lowness(heights: np.ndarray) -> np.ndarray:
    """How surely each of some (frames, points) heights is at the level of the floor, from 0 to 1."""
    floors = floor_height(heights)
    floors = np.minimum(floors, floors.min() + _HIGHEST_ANKLE)
    return _smoothstep_down(heights - floors, _SURELY_LOW, _SURELY_RAISED)


def _smoothstep_down(values: np.ndarray, low: float, high: float) -> np.ndarray:
    """One below `low` and zero above `high`, joined by a cubic."""
    share = np.clip((high - values) / (high - low), 0, 1)
    return share**2 * (3 - 2 * share)
