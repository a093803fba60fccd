"""When a style's feet were planted in its clips, and on what floor.

Contacts are found in the training frames as they were captured, and travel with those frames through the motion graph
(Kovar, Gleicher and Pighin, 2002). They could not be found in new motion, whose feet slide until they are planted.

P counts the joints of the feet, in the order of `feet.find_feet`. Lengths are in body sizes.
"""

from typing import NamedTuple

import numpy as np
from scipy.ndimage import gaussian_filter1d, grey_opening

from gplvm.mocap.body import feet
from gplvm.mocap.body.skeleton import Skeleton
from gplvm.mocap.posing.prior import PosePrior
from gplvm.mocap.synthesis.travel import integrate

_FLOOR_QUANTILE = 0.25  # of a joint's heights in contact, since a real floor is not quite level in the capture
_LONG_STANCE = 1.0  # seconds. The slip of a shorter one is small, and the next step undoes it.
_SLIP_SECONDS = 0.1  # over which the body follows the slip of its feet
_SLIP_RIDGE = 0.1  # in contacts: with fewer, the body keeps the travel that it had
_TURN_LEVER = 0.3  # so that feet that are apart can stop the body turning, but the joints of one foot cannot


class CapturedFeet(NamedTuple):
    """The feet in one clip."""

    travel: np.ndarray  # (N, 3), relative to the surface under them, which differs from the clip's only on a belt
    contacts: np.ndarray  # (N, P), from 0 to 1
    heights: np.ndarray  # (N, P)


def foot_points(skeleton: Skeleton, prior: PosePrior, features: np.ndarray) -> np.ndarray:
    """The (frames, P, 3) joints of the feet in some poses, at the origin of the ground."""
    joints = [joint - prior.body.base_in(skeleton) for foot in feet.find_feet(skeleton) for joint in foot]
    return prior.body.from_world(prior.at_origin(features).positions[:, joints])


def captured_feet(points: np.ndarray, travel: np.ndarray, fps: float) -> CapturedFeet:
    """From a clip's `foot_points` and its travel."""
    heights = points[..., 2]
    if not points.size:
        return CapturedFeet(travel, heights, heights)
    track = integrate(travel, 1 / fps)
    places = track.places[:, None] + np.exp(1j * track.headings)[:, None] * feet.on_ground(points)
    in_world = np.dstack([feet.ground_coordinates(places), heights])
    belt = feet.belt_velocity(in_world, fps)
    contacts = feet.contact_weights(feet.off_the_belt(in_world, belt, fps), fps)
    belt_as_body_sees_it = feet.ground_coordinates(belt * np.exp(-1j * track.headings))
    return CapturedFeet(travel - np.pad(belt_as_body_sees_it, ((0, 0), (0, 1))), contacts, heights)


def floor_heights(clips: list[CapturedFeet]) -> np.ndarray:
    """The (P,) height of each joint when it is on the floor. For one that is never planted, the least that it has."""
    heights = np.concatenate([clip.heights for clip in clips])
    is_planted = np.concatenate([clip.contacts for clip in clips]) > feet.SURE_CONTACT
    return np.array(
        [
            np.quantile(of_joint[planted], _FLOOR_QUANTILE) if planted.any() else heights.min()
            for of_joint, planted in zip(heights.T, is_planted.T, strict=True)
        ]
    )


def without_slip(travel: np.ndarray, points: np.ndarray, contacts: np.ndarray, dt: float) -> np.ndarray:
    """The travel, corrected so that feet that stand for long stay where they are on the whole.

    Cross-fades mix the velocities of different frames, so a figure that stands would drift away from its feet. In each
    frame, the change v + i w p of velocity and turning is that which best cancels the slip of the planted points p.
    """
    contacts = grey_opening(contacts, (round(_LONG_STANCE / dt) + 1, 1), mode="constant")
    places = feet.on_ground(points)
    slips = feet.on_ground(travel)[:, None] + 1j * travel[:, 2:] * places + np.gradient(places, dt, axis=0)
    by_rate = np.stack(np.broadcast_arrays(1, 1j, 1j * places), -1)  # (frames, P, 3), the slip that each rate causes
    normal_matrices = np.einsum("fp,fpa,fpb->fab", contacts, by_rate.conj(), by_rate).real
    gradients = np.einsum("fp,fpa,fp->fa", contacts, by_rate.conj(), slips).real

    def smoothed(values: np.ndarray) -> np.ndarray:
        return gaussian_filter1d(values, _SLIP_SECONDS / dt, axis=0, mode="nearest")

    ridge = _SLIP_RIDGE * np.diag([1, 1, _TURN_LEVER**2])
    return travel - np.linalg.solve(smoothed(normal_matrices) + ridge, smoothed(gradients)[..., None])[..., 0]
