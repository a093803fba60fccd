"""What is learnt from clips: a dynamical GPLVM of pose features, and how real poses differ from its predictions.

In the shapes, J counts the joints and N the training frames. A pose residual is a change of height and a further
rotation of each joint.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from gplvm.mocap.body.feet import ground_coordinates
from gplvm.mocap.body.motion import Motion
from gplvm.mocap.posing.features import (
    HEIGHT,
    Body,
    decode,
    encode,
    ground_track,
    movement_directions,
    pose_residuals,
)
from gplvm.models.dynamical import DynamicalGPLVM

_TRAINING_FPS = 30  # faster frames add time to a fit, and nothing to a style
# A first frame is no part of the motion if the step from it is this many times as large as the next ten, and more.
_CUT_RATIO = 3
_MIN_STEPS = 10
_MIN_CUT = 0.5  # about 20 degrees in one joint


class Style(NamedTuple):
    """One style. Its model's D columns are the features' coordinates along the directions in which joints move."""

    model: DynamicalGPLVM
    centre: np.ndarray  # (6 J,)
    directions: np.ndarray  # (D, 6 J): features are `centre + columns @ directions`
    residual_covariance: np.ndarray  # (1 + 3 J, 1 + 3 J), of the training poses' residuals from the model's
    pose_covariance: np.ndarray  # the same, of their residuals from the mean pose
    weight: float  # its share in a blend
    travel: np.ndarray  # (N, 3), for each training frame: see `travel_rates`

    def features(self, points: np.ndarray) -> np.ndarray:
        """The features that the model predicts at some latent points."""
        return self.centre + self.model.inverse_transform(points) @ self.directions

    def captured_features(self) -> np.ndarray:
        """The training frames' own features, but for the directions in which a joint hardly moves."""
        fitted = self.model.map_
        return self.centre + fitted.training_values() @ self.directions

    def training_times(self) -> tuple[np.ndarray, np.ndarray]:
        """For each training frame, the number of its clip and its time in seconds."""
        fitted = self.model.map_
        return fitted.training_times()

    def resized(self, ratio: float) -> "Style":
        """The same style in other units of body size, where `ratio` is the old unit over the new."""
        stretch = np.ones(len(self.centre))
        stretch[HEIGHT] = ratio
        return self._replace(
            centre=self.centre * stretch, directions=self.directions * stretch, travel=self.travel * [ratio, ratio, 1]
        )


def fit_style(model: DynamicalGPLVM, body: Body, motions: Sequence[Motion]) -> Style:
    """Fit the model to the clips, each of which is one sequence."""
    frames = [_training_frames(motion) for motion in motions]
    times = np.concatenate(
        [np.arange(len(clip))[chosen] / clip.fps for clip, chosen in zip(motions, frames, strict=True)]
    )
    motions = [clip[chosen] for clip, chosen in zip(motions, frames, strict=True)]
    features = np.concatenate([encode(body, motion) for motion in motions])
    centre = features.mean(0)
    directions = movement_directions(features)
    if not len(directions):
        raise ValueError("No joint moves in these clips, so they have no style. Give a clip with some motion.")
    clips = np.repeat(np.arange(len(motions)), [len(motion) for motion in motions])
    model.fit((features - centre) @ directions.T, times=times, sequences=clips)

    def covariance_about(reference: np.ndarray) -> np.ndarray:
        residuals = pose_residuals(body, decode(np, body, features), decode(np, body, reference))
        return residuals.T @ residuals / len(residuals)

    predicted = centre + model.inverse_transform(model.embedding_) @ directions
    return Style(
        model,
        centre,
        directions,
        residual_covariance=covariance_about(predicted),
        pose_covariance=covariance_about(centre),
        weight=1.0,
        travel=np.concatenate([travel_rates(body, motion) for motion in motions]),
    )


def _training_frames(motion: Motion) -> slice:
    """About 30 frames a second, without the T-pose that some exporters put before the first."""
    stride = max(round(motion.fps / _TRAINING_FPS), 1)
    steps = np.linalg.norm(np.diff(motion.rotations[::stride], axis=0).reshape(-1, motion.rotations[0].size), axis=1)
    starts_apart = len(steps) > _MIN_STEPS and steps[0] > _CUT_RATIO * steps[1 : _MIN_STEPS + 1].max() + _MIN_CUT
    return slice(stride if starts_apart else 0, None, stride)


def travel_rates(body: Body, motion: Motion) -> np.ndarray:
    """For each frame, the velocity over the ground as the body sees it, and then its rate of turning.

    They are in body sizes and radians per second.
    """
    if len(motion) < 2:
        return np.zeros((1, 3))
    places, headings = ground_track(body, motion)
    velocities = np.gradient(places) * np.exp(-1j * headings)
    return motion.fps * np.column_stack([ground_coordinates(velocities), np.gradient(headings)])


def phase_descriptors(features: np.ndarray) -> np.ndarray:
    """Centred features at a common amplitude.

    Frames of two styles that are near in these share a phase of the stride.
    """
    return (features - features.mean(0)) / features.std(0).sum()
