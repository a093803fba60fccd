"""Following markers through time with the Kalman filter: live, or over a recorded take.

The filter starts from a search over the training poses, and searches afresh when its pose is far from the markers. A
recorded take is also smoothed backwards (Rauch-Tung-Striebel). The frames in which its toes are planted on the ground
are then found, and it is tracked again with further targets that keep those toes from sliding.
"""

import warnings
from collections.abc import Sequence
from numbers import Real
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from gplvm.mocap.body import feet
from gplvm.mocap.body.markers import is_seen
from gplvm.mocap.body.motion import world_pose
from gplvm.mocap.body.skeleton import Skeleton
from gplvm.mocap.posing.prior import KeyPoses, PosePrior
from gplvm.mocap.posing.results import Result, clip_and_latent
from gplvm.mocap.posing.search import search
from gplvm.mocap.posing.solver import SolvedPose, pose_at
from gplvm.mocap.posing.targets import ANCHOR_LAYER, POINT_STD, Targets, joint_slots
from gplvm.mocap.tracking import kalman
from gplvm.mocap.tracking.marker_sets import MarkerSet
from gplvm.mocap.tracking.rig import MarkerRig, checked_markers
from gplvm.runtime.compiling import compiled

_LOST_TRACK = 0.05  # of the body's size: a mean residual, beyond the noise, at which the filter may have lost its way
_LAG_SECONDS = 1.5  # of later frames, which smoothing always has
_WINDOW_LAGS = 4  # smoothing holds this many lags of frames at once, so that memory stays small
_PLANTED_STD = 0.002  # of the body's size: how far a planted toe may slide

_pose_at = compiled(pose_at)


class _Contacts(NamedTuple):
    """In one frame, where each joint would be if it did not slide, and how firmly it is held there."""

    points: np.ndarray  # (J, 3)
    weights: np.ndarray  # (J,), zero but for planted toes


class _Frame(NamedTuple):
    """What is observed in one frame."""

    markers: np.ndarray  # (M, 3)
    contacts: _Contacts | None = None


class _FilteredFrame(NamedTuple):
    frame: _Frame
    pose: SolvedPose
    estimate: kalman.StateEstimate | None  # None until a marker has been seen
    restarted: bool  # whether the pose came from a search, and owes nothing to earlier frames


class Tracker:
    """The estimate of a moving body, one frame after another. Get one from `StyleModel.tracker`."""

    def __init__(
        self,
        prior: PosePrior,
        keys: KeyPoses,
        skeleton: Skeleton,
        joints: Sequence[str],
        fps: float,
        noise: float | None,
        marker_set: MarkerSet | None,
    ) -> None:
        if noise is not None and not (isinstance(noise, Real) and 0 <= float(noise) < np.inf):
            raise ValueError(f"noise is {noise!r}. Give the markers' standard deviation, in the clips' units.")
        if isinstance(joints, str) or not len(joints):
            raise ValueError(f"joints is {joints!r}. Give a list with the name of each marker's joint.")
        if marker_set is None:
            slots = joint_slots(skeleton, prior.body, joints)
            offsets = np.zeros((len(joints), 3))
        else:
            carriers, offsets = marker_set.joints_and_offsets(joints)
            slots = joint_slots(skeleton, prior.body, carriers, allow_repeats=True)
            noise = marker_set.noise if noise is None else noise
        self._prior = prior
        self._keys = keys
        self._skeleton = skeleton
        self._fps = fps
        self._labels = pd.Index(joints)
        self._rig = MarkerRig.on_joints(slots, offsets)
        self._noise = max(noise or 0, POINT_STD * prior.body.size)
        self._max_residual = _LOST_TRACK * prior.body.size + 2 * self._noise
        self._model = kalman.state_model(prior, 1 / fps)
        self._estimate: kalman.StateEstimate | None = None

    def step(self, frame: ArrayLike) -> Result:
        """The pose in the next frame, from markers of shape (len(joints), 3) with NaN where one is lost."""
        markers = checked_markers(frame, self._labels, self._prior.body, one_frame=True)
        result = self._result([self._filter(_Frame(markers)).pose], markers[None])
        return Result(result.motion, pd.Series(result.misses[0], self._labels), result.latent, markers=result.markers)

    def _filter(self, frame: _Frame) -> _FilteredFrame:
        """Advance the estimate by one frame."""
        targets = self._targets(frame)
        if self._estimate is None:
            pose, precision = search(self._prior, self._keys, targets)
            if self._rig.usable(frame.markers).any():
                self._estimate = kalman.initial_estimate(self._model, pose, precision)
            return _FilteredFrame(frame, pose, self._estimate, restarted=True)

        pose, self._estimate = kalman.update(self._prior, self._model, self._estimate, targets)
        residual = self._mean_residual(pose, frame)
        if residual > self._max_residual:
            searched, precision = search(self._prior, self._keys, targets)
            if self._mean_residual(searched, frame) < residual / 2:
                self._estimate = kalman.initial_estimate(self._model, searched, precision)
                return _FilteredFrame(frame, searched, self._estimate, restarted=True)
        return _FilteredFrame(frame, pose, self._estimate, restarted=False)

    def _targets(self, frame: _Frame) -> Targets:
        body = self._prior.body
        targets = self._rig.targets(body, frame.markers, self._noise)
        if frame.contacts is not None:
            along_ground = np.diag(1 - body.up)
            targets.points[ANCHOR_LAYER] = frame.contacts.points
            targets.point_weights[ANCHOR_LAYER] = frame.contacts.weights[:, None, None] * along_ground
        return targets

    def _mean_residual(self, pose: SolvedPose, frame: _Frame) -> float:
        """The mean distance from the markers that are seen, or zero if none is."""
        usable = self._rig.usable(frame.markers)
        residuals = self._rig.predict(pose.orientations, pose.positions) - frame.markers
        return np.linalg.norm(residuals[usable], axis=1).sum() / max(usable.sum(), 1)

    def _result(self, poses: list[SolvedPose], markers: np.ndarray) -> Result:
        motion, latent = clip_and_latent(self._skeleton, self._prior, poses, self._fps)
        world = world_pose(motion)
        predicted = self._rig.predict(world.orientations, world.positions, self._prior.body.base_in(self._skeleton))
        return Result(motion, np.linalg.norm(predicted - markers, axis=-1), latent, markers=predicted)


class OfflineTracker(Tracker):
    """A tracker for a take that is already recorded, which can use later frames too."""

    def run(self, take: ArrayLike, *, smooth: bool) -> Result:
        """Track (frames, markers, 3) positions. Frames before the first marker take the first pose."""
        body = self._prior.body
        markers = checked_markers(take, self._labels, body, one_frame=False)
        has_markers = is_seen(markers).any(1)
        if not has_markers.any():
            raise ValueError("Every marker is lost in every frame, so there is nothing to track.")
        first = int(has_markers.argmax())
        frames = [_Frame(positions) for positions in markers[first:]]
        poses = self._smooth_and_plant(frames) if smooth else [self._filter(frame).pose for frame in frames]
        result = self._result([poses[0]] * first + poses, markers)
        mean_residual = np.nanmean(result.misses)
        if mean_residual > self._max_residual:
            warnings.warn(
                f"The markers are missed by {mean_residual:.3g} on average, and the body is about {body.size:.3g} "
                "tall. Check that they have the clips' units, up axis and floor, and that each is given its own "
                "joint, or calibrate.",
                stacklevel=3,
            )
        return result

    def _smooth_and_plant(self, frames: list[_Frame]) -> list[SolvedPose]:
        poses = self._smooth(frames)
        contacts = self._find_contacts(np.array([pose.positions for pose in poses]))
        if contacts is None:
            return poses
        return self._smooth([_Frame(frame.markers, held) for frame, held in zip(frames, contacts, strict=True)])

    def _smooth(self, frames: list[_Frame]) -> list[SolvedPose]:
        """Filter forwards and smooth backwards, in overlapping windows, and never across a restart."""
        self._estimate = None
        lag = int(_LAG_SECONDS * self._fps) + 1
        poses: list[SolvedPose] = []
        window: list[_FilteredFrame] = []
        for frame in frames:
            filtered = self._filter(frame)
            if filtered.restarted:
                poses += self._smooth_window(window)
                window = []
            window.append(filtered)
            if len(window) == _WINDOW_LAGS * lag:
                poses += self._smooth_window(window)[:-lag]
                window = window[-lag:]
        return poses + self._smooth_window(window)

    def _smooth_window(self, window: list[_FilteredFrame]) -> list[SolvedPose]:
        """The smoothed poses of some successive frames.

        The smoother is linear, so a pose that it moves far may leave its markers, and is then solved again.
        """
        if len(window) < 2:
            return [filtered.pose for filtered in window]
        # A frame without an estimate is followed by a restart, so it is alone in its window.
        estimates = [filtered.estimate for filtered in window if filtered.estimate is not None]
        poses = []
        for unknowns, filtered in zip(kalman.smooth(self._model, estimates), window, strict=True):
            frame = filtered.frame
            pose = _pose_at(self._prior, unknowns, filtered.pose.cost)
            if self._mean_residual(pose, frame) > self._mean_residual(filtered.pose, frame) + self._noise:
                pose = kalman.nearest_pose(self._prior, self._model, unknowns, self._targets(frame))
            poses.append(pose)
        return poses

    def _find_contacts(self, positions: np.ndarray) -> list[_Contacts] | None:
        """Each frame's contacts, from the body's (frames, J, 3) positions. None if no toe is ever planted."""
        body = self._prior.body
        base = body.base_in(self._skeleton)
        all_feet = [foot - base for foot in feet.find_feet(self._skeleton)]
        toes = [joint for foot in all_feet for joint in foot[1:]]
        if not toes or len(positions) < 3:
            return None
        ankles = [foot[0] for foot in all_feet for _ in foot[1:]]  # of each toe
        points = body.from_world(positions[:, toes + ankles])
        points = feet.off_the_belt(points, feet.belt_velocity(points[:, : len(toes)], self._fps), self._fps)
        planted = feet.toe_contacts(*np.hsplit(feet.contact_weights(points, self._fps), 2))
        if not planted.any():
            return None

        stilled = positions.copy()
        for column, toe in enumerate(toes):
            places = feet.on_ground(points[:, [column]])
            stilled[:, toe] += body.to_world(feet.sliding_correction(places, planted[:, [column]], self._fps))
        weights = np.zeros((len(positions), body.n_joints))
        weights[:, toes] = planted / (_PLANTED_STD * body.size)
        return [_Contacts(stilled[frame], weights[frame]) for frame in range(len(positions))]
