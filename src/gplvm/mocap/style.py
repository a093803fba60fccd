"""Style-based inverse kinematics."""

from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from numbers import Real
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.spatial.transform import Rotation
from sklearn.base import BaseEstimator, clone
from sklearn.utils.validation import check_is_fitted

from gplvm.mocap import handles
from gplvm.mocap.features import Body
from gplvm.mocap.motion import Motion, checked_rate, up_axis
from gplvm.mocap.repertoire import Keys, Repertoire, Style, assemble
from gplvm.mocap.results import Result, motion_of
from gplvm.mocap.search import search, stay_near
from gplvm.mocap.skeleton import require_same
from gplvm.mocap.tracking import Replay, Tracker
from gplvm.models.dynamical import DynamicalGPLVM


class StyleModel(BaseEstimator):
    """How a character moves, learnt from clips, to find natural poses from a few handles (Grochow et al., 2004).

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
    """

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
        body = Body.of(clips, up_axis(clips) if up is None else int(up))
        self.styles_: tuple[Style, ...] = (Style.of(DynamicalGPLVM(standardize="learn", **options), body, clips),)
        self.body_, self.skeleton_, self.fps_ = body, clips[0].skeleton, clips[0].fps
        self.__dict__.pop("_assembled", None)
        return self

    @property
    def up_(self) -> int:
        return int(self.body_.axes[2].argmax())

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
        """The likeliest pose that meets some targets. One that is out of reach is missed, and `misses` says how far.

        Parameters
        ----------
        targets : dict
            For some joints, a point (x, y, z) in the world, or (u, v) in the camera's image.
        start : Motion or Result, optional
            Stay near its last frame, such as the pose before a handle was dragged.
        orientations : dict, optional
            For some joints, a rotation in world space: a matrix as in `Motion.orientations`, or a SciPy Rotation.
        weights : dict, optional
            How firmly each joint's targets hold, from 0 to 100. The default is 1.
        camera : array-like of shape (3, 4), optional
            The projection matrix, which takes (x, y, z, 1) to a multiple of (u, v, 1).

        Returns
        -------
        Result
            Of one frame. The miss of a point in the image is the distance to its ray.
        """
        repertoire, keys = self._assembled
        skeleton, body = self.skeleton_, self.body_
        places, rotations = handles.places(targets, camera, body), handles.rotations(orientations)
        wanted = handles.gathered(skeleton, body, places, rotations, weights)
        if start is not None:
            start = start.motion if isinstance(start, Result) else start
            if not isinstance(start, Motion):
                raise TypeError("start must be a Motion, or the result of an earlier pose.")
            require_same([skeleton, start.skeleton], ["the style", "the start"])
            wanted = stay_near(body, start[-1], wanted)
        solution, _ = search(repertoire, keys, wanted)
        motion, latent = motion_of(skeleton, repertoire, [solution], self.fps_)
        at, facing = motion.positions()[0], motion.orientations()[0]
        misses = {name: np.linalg.norm(onto @ (at[skeleton.index(name)] - to)) for name, (to, onto) in places.items()}
        turns = {name: Rotation.from_matrix(facing[skeleton.index(name)].T @ to) for name, to in rotations.items()}
        angles = {name: turn.magnitude() for name, turn in turns.items()}
        return Result(motion, pd.Series(misses, dtype=float), latent, pd.Series(angles, dtype=float))

    def tracker(self, joints: Sequence[str], *, fps: float | None = None, noise: float | None = None) -> Tracker:
        """Follow markers live, with ``step(frame)``.

        Parameters
        ----------
        joints : list of str
            The joint that each marker is at.
        fps : float, optional
            The markers' frame rate. By default `fps_`.
        noise : float, optional
            The standard deviation of their errors, in the clips' units. By default a thousandth of the body's
            size. More gives smoother motion, which follows them less closely.
        """
        return Tracker(*self._assembled, self.skeleton_, joints, self._rate(fps), noise)

    def track(
        self, markers: ArrayLike, joints: Sequence[str], *, fps: float | None = None, noise: float | None = None
    ) -> Result:
        """Whole-body motion from (frames, len(joints), 3) markers, with NaN where one is lost.

        The other arguments are those of `tracker`. So is the result, except that any frames before the
        first marker take the first pose.
        """
        return Replay(*self._assembled, self.skeleton_, joints, self._rate(fps), noise).run(markers)

    def keyframe(self, keys: Mapping[float, Mapping[str, ArrayLike]], *, fps: float | None = None) -> Result:
        """Motion that passes through keyed targets, from the first key to the last.

        Parameters
        ----------
        keys : dict
            For each time in seconds, the (x, y, z) of some joints. Each joint follows a smooth path through its
            own keys, which never overshoots them, and waits at its first and last.
        fps : float, optional
            By default `fps_`.

        Returns
        -------
        Result
            As from `track`, with the joints in order of first mention.
        """
        check_is_fitted(self)
        return self.track(*handles.paths(keys, self._rate(fps), self.body_), fps=fps)

    def blend(self, other: "StyleModel", share: float = 0.5) -> "StyleModel":
        """A new style between this one, at a `share` of 0, and another of the same skeleton, at 1."""
        if not isinstance(other, StyleModel):
            raise TypeError("Give another fitted StyleModel to blend with.")
        check_is_fitted(self)
        check_is_fitted(other)
        if not (isinstance(share, Real) and 0 <= float(share) <= 1):
            raise ValueError(f"share is {share!r}. Give a number from 0 to 1.")
        require_same([self.skeleton_, other.skeleton_], ["this style", "the other"])
        if len(self.body_.bones) != len(other.body_.bones) or (self.body_.axes != other.body_.axes).any():
            raise ValueError("The styles differ in which way is up, or in which joint travels. Export the clips alike.")
        parts = [(style, 1 - share) for style in self.styles_]
        parts += [(style.resized(other.body_.size / self.body_.size), share) for style in other.styles_]
        mixed = clone(self)
        mixed.styles_ = tuple(style._replace(weight=style.weight * float(part)) for style, part in parts if part)
        mixed.body_, mixed.skeleton_, mixed.fps_ = self.body_, self.skeleton_, self.fps_
        return mixed

    @cached_property
    def _assembled(self) -> tuple[Repertoire, Keys]:
        check_is_fitted(self)
        return assemble(self.skeleton_, self.body_, self.styles_)

    def _rate(self, fps: float | None) -> float:
        return self.fps_ if fps is None else checked_rate(fps)
