"""Carrying a retargeted body over the ground, with its feet planted and its joint angles changed as little as can be.

The hips follow the source's, scaled by the length of the legs. With other proportions, the feet then slip and miss the
floor. The whole body moves to cancel that, which is enough while it stands on one foot. Only what is left when both
are planted is taken up by the knees, and by a tilt of the pelvis.

Points are in body sizes, as two coordinates along the ground and a height.
"""

from typing import NamedTuple

import numpy as np
from scipy.ndimage import gaussian_filter1d

from gplvm.mocap.body import feet
from gplvm.mocap.body.anatomy import SIDES, Limb, Parts
from gplvm.mocap.body.legs import MAX_EXTENSION, crouch_needed, smooth_envelope, solve_legs
from gplvm.mocap.body.motion import Motion, world_pose
from gplvm.mocap.body.rotations import normalise, rotate, shortest_arc
from gplvm.mocap.body.skeleton import ancestry, first_fork, has_position_channels
from gplvm.mocap.retargeting.neutral_pose import Reference

_UP = np.array([0, 0, 1])
_FIRMNESS = 10  # the weight of a sure contact
_EASE_SECONDS = 0.04  # over which the body's height and a foot's hold on the floor change
_AIRBORNE_WEIGHT = 1e-3  # of a foot that is not planted, so that the body has a height in flight
_MIN_KNEE_GIVE = 0.01  # added to the squared sine of half its flexion, which is the change of length per radian
_MAX_SAG = 0.02  # by which the body sinks or rises so that a leg need not stretch or bend
_FREE_FLEXION = np.radians(4)  # by which a knee may change
_MAX_PELVIC_TILT = np.radians(5)  # to spare it more, which is about as far as the pelvis tilts in a walk
# A foot may then be this much too high or low. That is 7 mm, for which a straight knee would bend by 15 degrees.
_TOLERANCE = 0.004


class _Shifts(NamedTuple):
    body: np.ndarray  # (frames, 3)
    feet: np.ndarray  # (frames, 2, 3), beyond the body's


class Stance(NamedTuple):
    """A body's legs in each frame."""

    hips: np.ndarray  # (frames, 2, 3)
    knees: np.ndarray  # (frames, 2, 3)
    ankles: np.ndarray  # (frames, 2, 3)
    toes: np.ndarray  # (frames, 2, 3)
    flat_heights: np.ndarray  # (2, 2): of each side's ankle and toe above its lowest joint, when the foot is flat

    @classmethod
    def of(cls, motion: Motion, parts: Parts, reference: Reference, axes: np.ndarray) -> "Stance":
        """`axes` has as rows two directions along the ground, and then up."""
        hips, knees, ankles = ([parts[f"{side} {part}"] for side in SIDES] for part in ("hip", "knee", "ankle"))
        toes = [parts.get(f"{side} toe", ankle) for side, ankle in zip(SIDES, ankles, strict=True)]
        positions = motion.positions() @ axes.T
        if reference.is_neutral:
            heights = reference.pose.positions[:, 1]
        else:  # the frame in which the ankles are lowest has to stand in
            heights = positions[positions[:, ankles, 2].sum(1).argmin(), :, 2]
        above = ancestry(motion.skeleton.parents) > 0
        soles = np.array([heights[above[:, ankle]].min() for ankle in ankles])
        flat_heights = np.column_stack([heights[ankles], heights[toes]]) - soles[:, None]
        stance = cls(positions[:, hips], positions[:, knees], positions[:, ankles], positions[:, toes], flat_heights)
        return cls(*(values / stance.body_size for values in stance))

    @property
    def body_size(self) -> float:
        bones = np.array([self.knees - self.hips, self.ankles - self.knees])
        return np.linalg.norm(bones, axis=-1).sum(0).mean() / feet.LEG_LENGTH

    @property
    def foot_points(self) -> np.ndarray:
        """(frames, sides, 2, 3): each ankle and its toe."""
        return np.stack([self.ankles, self.toes], 2)

    @property
    def soles(self) -> np.ndarray:
        """The (frames, 2) height of the heel or the toe, whichever is lower."""
        return (self.foot_points[..., 2] - self.flat_heights).min(-1)


def travel_without_legs(in_place: Motion, source_positions: np.ndarray, leaders: dict[int, int]) -> Motion:
    """Let the first matched joint follow its leader, scaled by how widely the matched joints are spread."""

    def spread(points: np.ndarray) -> float:
        return np.linalg.norm(points - points[:, [0]], axis=-1).sum()

    following = in_place.positions()[:, list(leaders)]
    leading = source_positions[:, list(leaders.values())]
    scale = spread(following) / spread(leading) if spread(following) and spread(leading) else 1
    return _shift(in_place, scale * leading[:, 0] - following[:, 0])


def travel_on_legs(in_place: Motion, legs: list[Limb], target: Stance, source: Stance, axes: np.ndarray) -> Motion:
    """`target` is the stance of the motion that is in place, in these `axes`."""
    fps = in_place.fps
    shifts = _planting_shifts(target, source, fps)
    hip_rises = _hip_rises(target, shifts.feet, fps)
    from_hips = shifts.feet - hip_rises[..., None] * _UP
    foot_errors = _knee_relief(target, from_hips).clip(-_TOLERANCE, _TOLERANCE)

    ankles = [leg.end for leg in legs]
    orientations, positions = world_pose(in_place)
    body_size = np.linalg.norm(np.diff(positions[:, legs], axis=2), axis=-1).sum(-1).mean() / feet.LEG_LENGTH
    to_world = body_size * axes
    goals = positions[:, ankles] + (shifts.body[:, None] + shifts.feet + foot_errors[..., None] * _UP) @ to_world
    moved = _move_hips(in_place, legs, (shifts.body[:, None] + hip_rises[..., None] * _UP) @ to_world)
    crouching = _shift(moved, -crouch_needed(moved, legs, goals)[:, None] * axes[2])
    return solve_legs(crouching, legs, goals, orientations[:, ankles])


def _planting_shifts(target: Stance, source: Stance, fps: float) -> _Shifts:
    """The shifts that keep planted feet as still, and as high, as the source's. The body does as much as it can."""
    body_shift = (source.hips - target.hips).mean(1)
    contacts = _contacts(source, fps)
    # A foot's place is compared with the source's, so a pivot or a slide of the source's own stays.
    slips = feet.on_ground(target.foot_points + body_shift[:, None, None] - source.foot_points)
    foot_shifts = np.zeros(target.ankles.shape)
    n_frames = len(slips)
    if n_frames > 2:
        weights = _FIRMNESS * contacts**2
        common = feet.sliding_correction(slips.reshape(n_frames, -1), weights.reshape(n_frames, -1), fps)
        body_shift[:, :2] += feet.ground_coordinates(common)
        for side in range(len(SIDES)):
            correction = feet.sliding_correction(slips[:, side] + common[:, None], weights[:, side], fps)
            foot_shifts[:, side, :2] = feet.ground_coordinates(correction)

    holds = gaussian_filter1d(contacts.max(-1), _EASE_SECONDS * fps, axis=0, mode="nearest")
    mismatches = source.soles - target.soles - body_shift[:, 2:]
    rise = _body_rise(target, foot_shifts, mismatches, holds, fps)
    body_shift[:, 2] += rise
    mismatches -= rise[:, None]
    clearances = (source.soles - feet.floor_height(source.soles.min(1))).clip(0)
    foot_shifts[..., 2] = np.maximum(holds * mismatches, mismatches - clearances)
    return _Shifts(body_shift, foot_shifts)


def _contacts(stance: Stance, fps: float) -> np.ndarray:
    """The (frames, sides, 2) contact weights of the ankles and toes, on a floor or a treadmill."""
    points = stance.foot_points.reshape(len(stance.hips), -1, 3)
    if len(points) < 3:
        return feet.lowness(points[..., 2]).reshape(stance.foot_points.shape[:-1])
    still = feet.off_the_belt(points, feet.belt_velocity(points, fps), fps)
    return feet.contact_weights(still, fps).reshape(stance.foot_points.shape[:-1])


def _body_rise(
    target: Stance, foot_shifts: np.ndarray, foot_rises: np.ndarray, holds: np.ndarray, fps: float
) -> np.ndarray:
    """The rise of the body that leaves the planted knees as they are, when the feet shift and rise so much.

    If they disagree, the straighter knee has more say, since it must bend further for the same change of length.
    """
    legs = target.ankles - target.hips
    lengthening = np.linalg.norm(legs + foot_shifts, axis=-1) - np.linalg.norm(legs, axis=-1)
    rises = foot_rises - np.clip(lengthening / _steepness(legs), -_MAX_SAG, _MAX_SAG)
    cosines = (normalise(target.knees - target.hips) * normalise(target.ankles - target.knees)).sum(-1)
    weights = (holds + _AIRBORNE_WEIGHT) / ((1 - cosines) / 2 + _MIN_KNEE_GIVE)
    return gaussian_filter1d(np.average(rises, 1, weights), _EASE_SECONDS * fps / 2, mode="nearest")


def _hip_rises(target: Stance, foot_shifts: np.ndarray, fps: float) -> np.ndarray:
    """The (frames, 2) rises of the hips that spare the knees. The pelvis tilts, as with legs of unequal length."""

    def eased(distances: np.ndarray) -> np.ndarray:
        return np.column_stack([smooth_envelope(of_hip, _EASE_SECONDS * fps) for of_hip in distances.clip(0).T])

    relief = _knee_relief(target, foot_shifts).clip(-_MAX_SAG, _MAX_SAG)
    rises = eased(-relief) - eased(relief)
    common = rises.mean(1, keepdims=True)
    half_width = np.linalg.norm(target.hips[:, 0] - target.hips[:, 1], axis=-1).mean() / 2
    limit = half_width * np.sin(_MAX_PELVIC_TILT)
    return common + (rises - common).clip(-limit, limit)


def _knee_relief(target: Stance, foot_shifts: np.ndarray) -> np.ndarray:
    """How far each shifted foot must rise towards its hip, if its knee is not to change much, or to lock straight."""
    thigh, shin = (np.linalg.norm(bone, axis=-1) for bone in (target.knees - target.hips, target.ankles - target.knees))
    extension = np.linalg.norm(target.ankles - target.hips, axis=-1)
    flexion = np.arccos(np.clip((extension**2 - thigh**2 - shin**2) / (2 * thigh * shin), -1, 1))

    def extension_at(angle: np.ndarray) -> np.ndarray:
        return np.sqrt(thigh**2 + shin**2 + 2 * thigh * shin * np.cos(angle.clip(0, np.pi)))

    shortest = extension_at(flexion + _FREE_FLEXION)
    longest = np.maximum(np.minimum(extension_at(flexion - _FREE_FLEXION), MAX_EXTENSION * (thigh + shin)), extension)
    legs = target.ankles + foot_shifts - target.hips
    wanted = np.linalg.norm(legs, axis=-1)
    excess = wanted - wanted.clip(shortest, longest)
    return excess / _steepness(legs)


def _steepness(legs: np.ndarray) -> np.ndarray:
    """How much each leg shortens as its foot rises. One that is far from upright is taken to be at 60 degrees."""
    return np.maximum(-normalise(legs)[..., 2], 0.5)


def _move_hips(motion: Motion, legs: list[Limb], shifts: np.ndarray) -> Motion:
    """Shift and tilt the pelvis so that the hips move by (frames, 2, 3). Other bones keep their world orientations."""
    skeleton = motion.skeleton
    hips = [leg.top for leg in legs]
    orientations, positions = world_pose(motion)
    goals = positions[:, hips] + shifts
    tilts = shortest_arc(positions[:, hips[0]] - positions[:, hips[1]], goals[:, 0] - goals[:, 1])

    above = ancestry(skeleton.parents) > 0
    pelvis = np.flatnonzero(above[hips].all(0))[-1]
    in_pelvis = above[:, pelvis] & above[skeleton.parents[hips]].any(0)
    orientations[:, in_pelvis] = tilts[:, None] @ orientations[:, in_pelvis]
    rotations = orientations.copy()
    rotations[:, 1:] = orientations[:, skeleton.parents[1:]].mT @ orientations[:, 1:]
    tilted = Motion(skeleton, rotations, motion.translations, motion.fps)
    return _shift(tilted, (goals - tilted.positions()[:, hips]).mean(1))


def _shift(motion: Motion, shift: np.ndarray) -> Motion:
    """Move the body in world space, by the last joint above it that has position channels, or else by the root."""
    skeleton = motion.skeleton
    movable = [joint for joint in range(first_fork(skeleton) + 1) if has_position_channels(skeleton, joint)]
    carrier = max(movable, default=0)
    parent_orientation = motion.orientations()[:, skeleton.parents[carrier]] if carrier > 0 else np.eye(3)
    translations = motion.translations.copy()
    translations[:, carrier] += rotate(parent_orientation.mT, shift)
    return Motion(skeleton, motion.rotations, translations, motion.fps)
