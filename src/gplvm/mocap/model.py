"""`StyleModel`, the estimator for style-based inverse kinematics.

It checks its arguments and keeps what was learnt. The methods are in `posing`, `tracking` and `synthesis`.
"""

from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property, partial
from numbers import Real
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.spatial.transform import Rotation
from sklearn.base import BaseEstimator, clone
from sklearn.utils.validation import check_is_fitted, check_random_state

from gplvm.mocap.body.markers import Markers
from gplvm.mocap.body.motion import Motion, checked_rate, up_axis, world_pose
from gplvm.mocap.body.skeleton import require_same, unique_names
from gplvm.mocap.posing.features import Body, as_motion, decode
from gplvm.mocap.posing.prior import KeyPoses, PosePrior, key_poses, pose_prior
from gplvm.mocap.posing.results import Result, clip_and_latent
from gplvm.mocap.posing.search import anchor_to_pose, search
from gplvm.mocap.posing.style import Style, fit_style
from gplvm.mocap.posing.targets import orientation_goals, point_goals, pose_targets
from gplvm.mocap.synthesis import generation, keyframes
from gplvm.mocap.synthesis.motion_graph import MotionGraph, motion_graph
from gplvm.mocap.synthesis.routes import waypoints
from gplvm.mocap.tracking import calibration
from gplvm.mocap.tracking.actors import Actor
from gplvm.mocap.tracking.marker_sets import MarkerSet, assign_joints, select_markers
from gplvm.mocap.tracking.rig import checked_markers
from gplvm.mocap.tracking.tracker import OfflineTracker, Tracker
from gplvm.models.base import without_refits
from gplvm.models.dynamical import DynamicalGPLVM


class StyleModel(BaseEstimator):
    """How a character moves, learnt from clips, to find natural poses from a few targets (Grochow et al., 2004).

    It is a `DynamicalGPLVM` of the joints' rotations and the hips' tilt and height, with a learnt scale for each.
    Where the character stands and which way it faces play no part. The floor is level, at the clips' height.

    Parameters
    ----------
    n_components, n_inducing, n_starts, max_iter, random_state, progress
        As in `BayesianGPLVM`.
    up : {0, 1, 2} or None
        Whether X, Y or Z points up. By default Y or Z, whichever the clips suggest.

    Attributes
    ----------
    skeleton_ : Skeleton
    fps_ : float
        The first clip's frame rate, which is the default for results.
    up_ : int
        The axis that points up.
    models_ : list of DynamicalGPLVM
        One, or in a blend one for each style. Clips are fitted at about 30 frames/s.
    markers_ : MarkerSet or None
        After `calibrate`, the markers' `names`, `joints`, `offsets` in those joints' frames, and `noise`.
    """

    markers_: MarkerSet | None = None

    def __init__(
        self,
        n_components: int | None = None,
        *,
        n_inducing: int = 50,
        n_starts: int | None = 2,
        max_iter: int = 200,
        up: int | None = None,
        random_state: Any = 0,
        progress: bool = True,
    ) -> None:
        self.n_components = n_components
        self.n_inducing = n_inducing
        self.n_starts = n_starts
        self.max_iter = max_iter
        self.up = up
        self.random_state = random_state
        self.progress = progress

    def fit(self, motions: Motion | Iterable[Motion], y: None = None) -> Self:  # noqa: ARG002 - scikit-learn passes y
        """Learn from clips of one skeleton. They may differ in frame rate."""
        clips = list(motions) if isinstance(motions, Iterable) else [motions]
        if not clips or not all(isinstance(clip, Motion) for clip in clips):
            raise ValueError("Give a list of clips, as in fit([mocap.read('walk.bvh')]).")
        if max(map(len, clips)) < 2:
            raise ValueError("Each clip has only one frame. Join key poses into one clip, in order, with concatenate.")
        if self.up not in (None, 0, 1, 2):
            raise ValueError(f"up is {self.up!r}. Give 0, 1 or 2, for the X, Y or Z axis.")
        require_same([clip.skeleton for clip in clips], [f"clip {n + 1}" for n in range(len(clips))])
        options = self.get_params()
        up = options.pop("up")
        body = Body.from_clips(clips, up_axis(clips) if up is None else int(up))
        style = fit_style(without_refits(DynamicalGPLVM(standardize="learn", **options)), body, clips)
        for stale in ("_prior", "_key_poses", "_motion_graph", "markers_"):  # from an earlier fit
            self.__dict__.pop(stale, None)
        self.styles_: tuple[Style, ...] = (style,)
        self.body_ = body
        self.skeleton_ = clips[0].skeleton
        self.fps_ = clips[0].fps
        return self

    @property
    def up_(self) -> int:
        return self.body_.up_axis

    @property
    def models_(self) -> list[DynamicalGPLVM]:
        return [style.model for style in self.styles_]

    def pose(
        self,
        targets: Mapping[str, ArrayLike],
        start: Motion | Result | None = None,
        orientations: Mapping[str, Any] | None = None,
        weights: Mapping[str, float] | None = None,
        *,
        camera: ArrayLike | None = None,
    ) -> Result:
        """The likeliest pose that meets some targets. `misses` has the distance left to any that is out of reach.

        Parameters
        ----------
        targets : dict
            For some joints, a point (x, y, z) in the world, or (u, v) in the camera's image.
        start : Motion or Result, optional
            Stay near its last frame, such as the pose before a target was dragged.
        orientations : dict, optional
            For some joints, a rotation in world space: a matrix as in `Motion.orientations`, or a SciPy Rotation.
        weights : dict, optional
            How firmly each joint's targets hold, from 0 to 100. The default is 1.
        camera : array-like of shape (3, 4), optional
            The projection matrix, which takes (x, y, z, 1) to a multiple of (u, v, 1).

        Returns
        -------
        Result
            Of one frame. For a point in the image, `misses` has the distance to its ray.
        """
        check_is_fitted(self)
        skeleton = self.skeleton_
        points = point_goals(targets, camera, self.body_)
        rotations = orientation_goals(orientations)
        solver_targets = pose_targets(skeleton, self.body_, points, rotations, weights)
        start_clip = self._clip(start, "start")
        if start_clip is not None:
            anchor_to_pose(self.body_, start_clip[-1], solver_targets)
        solved, _ = search(self._prior, self._key_poses, solver_targets)
        motion, latent = clip_and_latent(skeleton, self._prior, [solved], self.fps_)

        world = world_pose(motion)
        distances = {name: goal.distance(world.positions[0, skeleton.index(name)]) for name, goal in points.items()}
        angles = {
            name: Rotation.from_matrix(world.orientations[0, skeleton.index(name)].T @ goal).magnitude()
            for name, goal in rotations.items()
        }
        return Result(motion, pd.Series(distances, dtype=float), latent, pd.Series(angles, dtype=float))

    def tracker(self, joints: Sequence[str], *, fps: float | None = None, noise: float | None = None) -> Tracker:
        """Follow markers live, with ``step(frame)``.

        Parameters
        ----------
        joints : list of str
            The joint that each marker is at. After `calibrate`, its name or the joint that it is on.
        fps : float, optional
            The markers' frame rate. By default `fps_`.
        noise : float, optional
            The standard deviation of their errors, in the clips' units. By default a thousandth of the body's
            size, or what `calibrate` found. More gives smoother motion, which follows them less closely.
        """
        return Tracker(self._prior, self._key_poses, self.skeleton_, joints, self._rate(fps), noise, self.markers_)

    def track(
        self,
        markers: ArrayLike | Markers,
        joints: Sequence[str] | None = None,
        *,
        fps: float | None = None,
        noise: float | None = None,
        smooth: bool = True,
    ) -> Result:
        """Whole-body motion from markers. Any frames before the first marker take the first pose.

        Parameters
        ----------
        markers : array-like of shape (frames, len(joints), 3), or Markers
            NaN where one is lost. A calibrated style picks its own from a Markers, by name.
        joints, fps, noise
            As in `tracker`. After `calibrate`, the joints are by default those of all its markers.
        smooth : bool
            Use later frames too, and keep planted toes from sliding on the floor or a treadmill.
            Otherwise the poses are those of `tracker`.
        """
        if isinstance(markers, Markers):
            fps = markers.fps if fps is None else fps
            markers, joints = select_markers(markers, joints, self.markers_)
        if joints is None:
            if self.markers_ is None:
                raise ValueError("Give joints, with the name of each marker's joint, or calibrate the style first.")
            joints = self.markers_.names
        tracker = OfflineTracker(
            self._prior, self._key_poses, self.skeleton_, joints, self._rate(fps), noise, self.markers_
        )
        return tracker.run(markers, smooth=smooth)

    def calibrate(
        self,
        markers: ArrayLike | Markers,
        joints: Sequence[str | None] | Mapping[str, str | None] | None = None,
        fps: float | None = None,
    ) -> "StyleModel":
        """A new style with an actor's bone lengths and posture, which knows where each marker sits on its bone.

        It works in the markers' units, with their up axis and floor, all of which it finds.

        Parameters
        ----------
        markers : Markers, or array-like of shape (frames, markers, 3)
            A take in this style, of a stride or more, with NaN where a marker is lost.
        joints : list or dict, optional
            The joint whose bone carries each marker, or None to leave it out. A bone may have any number. For a
            Markers they are proposed from the common names, and a dict by marker corrects that.
        fps : float, optional
            By default that of a Markers, or `fps_`.
        """
        check_is_fitted(self)
        if isinstance(markers, Markers):
            positions = markers.positions
            names = markers.names
            fps = markers.fps if fps is None else fps
        elif joints is None or isinstance(joints, Mapping | str):
            raise ValueError("These markers have no names. Give a list of their joints, or give a Markers.")
        else:
            names = [str(name) for name in unique_names([str(joint) for joint in joints])]
            positions = checked_markers(markers, pd.Index(names), None, one_frame=False)
        assigned = assign_joints(self.skeleton_, names, joints, positions)
        used = [column for column, joint in enumerate(assigned) if joint is not None]
        rate = self._rate(fps)
        actor, marker_set = calibration.calibrate(
            Actor(self.skeleton_, self.body_, self.styles_),
            positions[:, used],
            names=[names[column] for column in used],
            joints=[str(assigned[column]) for column in used],
            fps=rate,
        )
        return self._derived(actor, rate, marker_set)

    def generate(
        self,
        seconds: float | None,
        start: Motion | Result | None = None,
        end: Motion | Result | None = None,
        path: ArrayLike | None = None,
        fps: float | None = None,
        random_state: Any = None,
    ) -> Result:
        """New motion in this style: free, along a path, or between two poses.

        Parameters
        ----------
        seconds : float or None
            From the first frame to the last. With a path, None is the time that the style's own speed takes.
        start, end : Motion or Result, optional
            The motion begins with the last frame of `start`, and finishes with the first of `end`.
        path : array-like of shape (points, 2) or (points, 3), optional
            Points on the ground, as (x, z) if Y is up, to walk through in that time. A closed path is gone round as
            many whole times as best suits the style's speed.
        fps : float, optional
            By default `fps_`.
        random_state : int, RandomState or None

        Returns
        -------
        Result
            It has no targets, so `misses` has no columns.
        """
        check_is_fitted(self)
        request = generation.Request(
            seconds=seconds,
            start=self._clip(start, "start"),
            end=self._clip(end, "end"),
            path=None if path is None else waypoints(path, self.body_),
            fps=self._rate(fps),
        )
        rng = check_random_state(random_state)
        return generation.generate(self.skeleton_, self._prior, self._motion_graph, request, rng)

    def keyframe(
        self, keys: Mapping[float, Mapping[str, ArrayLike] | Motion | Result], *, fps: float | None = None
    ) -> Result:
        """Motion that passes through keyed targets or poses, from the first key to the last.

        Parameters
        ----------
        keys : dict
            For each time in seconds, the (x, y, z) of some joints. Each joint follows a smooth path through its
            own keys, which never overshoots them, and waits at its first and last.
            A key may instead be a whole pose: the first frame of a clip. Then any other key is first posed, and
            `generate` moves from each pose to the next, taking steps as it needs.
        fps : float, optional
            By default `fps_`.

        Returns
        -------
        Result
            As from `track`, with the joints in order of first mention, or with whole poses as from `generate`.
        """
        check_is_fitted(self)
        rate = self._rate(fps)
        times = keyframes.key_times(keys, rate)
        targets = {time: key for time, key in keys.items() if not isinstance(key, Motion | Result)}
        if len(targets) == len(keys):
            markers, joints = keyframes.interpolate_targets(targets, rate, self.body_)
            tracker = OfflineTracker(
                self._prior, self._key_poses, self.skeleton_, joints, rate, noise=None, marker_set=None
            )
            return tracker.run(markers, smooth=True)
        poses = []
        for key in keys.values():
            posed = self.pose(key) if isinstance(key, Mapping) else key
            clip = posed.motion if isinstance(posed, Result) else posed
            poses.append(clip[0])
        return keyframes.join_poses(times, poses, rate, partial(self.generate, fps=rate, random_state=0))

    def blend(self, other: "StyleModel", share: float = 0.5) -> "StyleModel":
        """A new style between this one, at a `share` of 0, and another of the same skeleton, at 1."""
        if not isinstance(other, StyleModel):
            raise TypeError("Give another fitted StyleModel to blend with.")
        check_is_fitted(self)
        check_is_fitted(other)
        if not (isinstance(share, Real) and 0 <= float(share) <= 1):
            raise ValueError(f"share is {share!r}. Give a number from 0 to 1.")
        require_same([self.skeleton_, other.skeleton_], ["this style", "the other"])
        if self.body_.n_joints != other.body_.n_joints or self.up_ != other.up_:
            raise ValueError("The styles differ in which way is up, or in which joint travels. Export the clips alike.")
        shares = [(style, 1 - share) for style in self.styles_]
        shares += [(style.resized(other.body_.size / self.body_.size), share) for style in other.styles_]
        styles = tuple(style._replace(weight=style.weight * float(part)) for style, part in shares if part > 0)
        return self._derived(Actor(self.skeleton_, self.body_, styles), self.fps_, self.markers_)

    def _derived(self, actor: Actor, fps: float, marker_set: MarkerSet | None) -> "StyleModel":
        """A fitted copy of this estimator, with another actor, frame rate and marker set."""
        model = clone(self)
        model.skeleton_ = actor.skeleton
        model.body_ = actor.body
        model.styles_ = actor.styles
        model.fps_ = fps
        if marker_set is not None:
            model.markers_ = marker_set
        return model

    @cached_property
    def _prior(self) -> PosePrior:
        check_is_fitted(self)
        return pose_prior(self.skeleton_, self.body_, self.styles_)

    @cached_property
    def _key_poses(self) -> KeyPoses:
        return key_poses(self._prior, self.styles_)

    @cached_property
    def _motion_graph(self) -> MotionGraph:
        return motion_graph(self.skeleton_, self._prior, self.styles_)

    def _clip(self, given: Motion | Result | None, name: str) -> Motion | None:
        """The clip in the argument with this name, which must have the style's skeleton."""
        clip = given.motion if isinstance(given, Result) else given
        if clip is not None:
            if not isinstance(clip, Motion):
                raise TypeError(f"{name} must be a Motion, or the result of an earlier pose.")
            require_same([self.skeleton_, clip.skeleton], ["the style", f"the {name}"])
        return clip

    def _rate(self, fps: float | None) -> float:
        return self.fps_ if fps is None else checked_rate(fps)


def main_style(model: StyleModel) -> int:
    """The index of the style with most weight in a blend."""
    return int(np.argmax([style.weight for style in model.styles_]))


def training_poses(model: StyleModel) -> Motion:
    """The main style's training frames as it reconstructs them, at the origin of the ground."""
    style = model.styles_[main_style(model)]
    pose = decode(np, model.body_, style.features(style.model.embedding_))
    return as_motion(model.skeleton_, model.body_, pose.rotations, pose.height[:, None] * model.body_.up, model.fps_)
