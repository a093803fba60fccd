"""A motion graph (Kovar, Gleicher and Pighin, 2002) over a style's training frames, sampled as a Markov chain.

The GPLVM's prior over time treats each latent dimension alone, so its samples leave the loop of a stride. Here a
frame goes on to its successor in its clip, or crosses to the successor of a frame with nearly the same pose and
velocity. Backward messages, as in a hidden Markov model, keep the chain from dead ends and lead it to a given last
pose. The clips are cross-faded where it crosses.

In the shapes, N counts the frames, Q the latent dimensions, J the joints and P those of the feet.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.interpolate import CubicSpline
from scipy.ndimage import gaussian_filter1d
from scipy.spatial.distance import cdist
from scipy.special import entr
from sklearn.neighbors import NearestNeighbors

from gplvm.mocap.body import feet
from gplvm.mocap.body.motion import Motion
from gplvm.mocap.body.skeleton import Skeleton
from gplvm.mocap.posing.features import encode
from gplvm.mocap.posing.prior import PosePrior
from gplvm.mocap.posing.style import Style, phase_descriptors
from gplvm.mocap.synthesis.contacts import captured_feet, floor_heights, foot_points

GRAPH_FPS = 30  # steps of the chain per second, which is about the rate at which a style is fitted
_VELOCITY_STEPS = 3  # in comparing frames, a velocity counts as the distance that it covers in so many steps
_MAX_CROSSING_PROBABILITY = 0.15  # at one step
_MAX_CROSSINGS = 8  # from one frame
_MIN_JUMP = 12  # steps: crossing to a nearer frame of the same clip would be a stutter
_FADE_STEPS = 6  # on either side of a crossing
_HORIZON = 150  # steps over which backward messages are passed
_MIN_COVERAGE = 0.75  # the share of the frames over which a long walk should spread, as it does in styles of walks
_MAX_BALANCINGS = 50  # more would force crossings between frames that are far apart
_LOG_TEMPO_STD = 0.1  # how much the tempo may change so that a last pose is met


class Frames(NamedTuple):
    """Some of a style's frames, at the graph's rate."""

    latent: np.ndarray  # (N, Q)
    features: np.ndarray  # (N, 6 J)
    travel: np.ndarray  # (N, 3): the velocity over the ground as the body sees it, and the rate of turning
    contacts: np.ndarray  # (N, P): how surely each joint of the feet was planted in the capture


class _StyleClips(NamedTuple):
    clips: list[Frames]
    floors: np.ndarray  # (P,), the height of each joint of the feet when it is on the floor


class _Kinematics(NamedTuple):
    """What frames are compared by: their joints, without the body's placement, in body sizes."""

    positions: np.ndarray  # (N, 3 J)
    velocities: np.ndarray  # (N, 3 J), as the distance in `_VELOCITY_STEPS` frames


class MotionGraph(NamedTuple):
    frames: Frames
    clips: np.ndarray  # (N,), the number of each frame's clip, in order
    kinematics: _Kinematics
    transitions: sparse.csr_array  # (N, N) probabilities. A row sums to less than one where a clip ends.
    floors: np.ndarray  # (P,), in body sizes

    @property
    def mean_velocity(self) -> complex:
        """In body sizes per second, as the body sees it."""
        return complex(feet.on_ground(self.frames.travel).mean())

    def likelihoods(self, prior: PosePrior, clip: Motion, frame: int) -> np.ndarray:
        """How well each of the graph's frames matches one of a clip, with its velocity if it has one.

        It is a Student's t kernel of the distance, whose scale is that to the best match.
        """
        given = _kinematics(prior, encode(prior.body, clip))
        squared = ((self.kinematics.positions - given.positions[frame]) ** 2).sum(1)
        if len(clip) > 1:
            velocity = given.velocities[frame] * (clip.fps / GRAPH_FPS)
            squared += ((self.kinematics.velocities - velocity) ** 2).sum(1)
        return (1 + (squared - squared.min()) / (squared.min() + 1e-6)) ** -6.0

    def sample(
        self, steps: float, first: np.ndarray | None, last: np.ndarray | None, rng: np.random.RandomState
    ) -> Frames:
        """A walk of about so many steps, whose first and last frames have these `likelihoods` if they are given."""
        n_steps = max(round(steps), 1)
        anywhere = np.ones(len(self.clips))
        # From each frame, the probability of reaching the horizon without running off the end of a clip.
        survival = self._backward_messages(anywhere, min(n_steps, _HORIZON))[-1]
        probabilities = anywhere if first is None else first
        walk: list[int] = []

        # The last frame has no say until it comes within the horizon.
        n_free = n_steps if last is None else max(n_steps - _HORIZON, 0)
        for _ in range(n_free):
            walk.append(_draw(probabilities * survival, rng))
            probabilities = self._next_probabilities(walk[-1])
        messages = [survival] if last is None else self._messages_from_end(last, probabilities, n_free, steps)
        for message in messages:
            walk.append(_draw(probabilities * message, rng))
            probabilities = self._next_probabilities(walk[-1])

        weights = self._cross_fade(np.array(walk))
        return Frames(*(weights @ values for values in self.frames))

    def _next_probabilities(self, frame: int) -> np.ndarray:
        return self.transitions[[frame]].toarray()[0]

    def _backward_messages(self, last: np.ndarray, n_steps: int) -> list[np.ndarray]:
        """For 0 to `n_steps` steps before the end, the likelihood of that end from each frame."""
        messages = [last]
        for _ in range(n_steps):
            messages.append(self.transitions @ messages[-1] + 1e-200)
        return messages

    def _messages_from_end(
        self, last: np.ndarray, probabilities: np.ndarray, n_taken: int, steps: float
    ) -> list[np.ndarray]:
        """The messages for each remaining frame of a walk, in order.

        A stride fits only certain lengths of walk. So this takes the most probable length, under a log-normal prior
        about `steps`, and the caller changes the tempo to suit.
        """
        n_remaining = max(round(steps), 1) - n_taken
        lengths = np.arange(max(n_remaining // 2, 1), 2 * n_remaining + 1)
        messages = self._backward_messages(last, lengths[-1])
        log_likelihoods = np.log([probabilities @ messages[length] + 1e-300 for length in lengths])
        log_priors = -((np.log((n_taken + lengths) / steps) / _LOG_TEMPO_STD) ** 2) / 2
        best = lengths[(log_likelihoods + log_priors).argmax()]
        return messages[best::-1]

    def _cross_fade(self, walk: np.ndarray) -> sparse.csr_array:
        """The (steps, N) weights that average, at each step, where the clips of the neighbouring steps would be."""
        lags = np.arange(1 - _FADE_STEPS, _FADE_STEPS)
        steps = np.arange(len(walk))[:, None]
        neighbours = np.clip(steps + lags, 0, len(walk) - 1)
        continued = walk[neighbours] - (neighbours - steps)  # each neighbour's clip, run on or back to this step

        # A clip fades out before it ends.
        clip_starts = np.searchsorted(self.clips, self.clips[walk[neighbours]], "left")
        clip_stops = np.searchsorted(self.clips, self.clips[walk[neighbours]], "right")
        room = np.clip(np.minimum(continued - clip_starts + 1, clip_stops - continued) / _FADE_STEPS, 0, 1)
        weights = (np.cos(np.pi * lags / (2 * _FADE_STEPS)) * np.sin(np.pi * room / 2)) ** 2
        weights /= weights.sum(1)[:, None]

        rows = np.repeat(steps, len(lags))
        columns = continued.clip(clip_starts, clip_stops - 1).ravel()
        return sparse.csr_array((weights.ravel(), (rows, columns)), (len(walk), len(self.clips)))


def _draw(weights: np.ndarray, rng: np.random.RandomState) -> int:
    return int(rng.choice(len(weights), p=weights / weights.sum()))


def motion_graph(skeleton: Skeleton, prior: PosePrior, styles: Sequence[Style]) -> MotionGraph:
    """In a blend, the graph is that of the main style, and each other joins it at the same point of the stride."""
    resampled = [_resampled_clips(skeleton, prior, style) for style in styles]
    clips_of_styles = [of_style.clips for of_style in resampled]
    main = int(prior.weights.argmax())
    clips = np.concatenate([np.full(len(clip.latent), n) for n, clip in enumerate(clips_of_styles[main])])
    leader = _concatenate(clips_of_styles[main])
    in_step = [
        leader if number == main else _in_step_with(leader, _concatenate(style_clips))
        for number, style_clips in enumerate(clips_of_styles)
    ]
    frames = Frames(
        latent=np.hstack([part.latent for part in in_step]),
        features=np.tensordot(prior.weights, [part.features for part in in_step], 1),
        travel=np.tensordot(prior.weights, [part.travel for part in in_step], 1),
        contacts=np.tensordot(prior.weights, [part.contacts for part in in_step], 1),
    )
    by_clip = [_kinematics(prior, frames.features[clips == clip]) for clip in np.unique(clips)]
    kinematics = _Kinematics(
        positions=np.concatenate([part.positions for part in by_clip]),
        velocities=np.concatenate([part.velocities for part in by_clip]),
    )
    floors = np.tensordot(prior.weights, [of_style.floors for of_style in resampled], 1)
    return MotionGraph(frames, clips, kinematics, _balanced(_transitions(kinematics, clips)), floors)


def _resampled_clips(skeleton: Skeleton, prior: PosePrior, style: Style) -> _StyleClips:
    """Each training clip that is long enough to fade, as the model reconstructs it at the graph's rate."""
    clip_numbers, seconds = style.training_times()
    captured = style.captured_features()
    clips = []
    feet_in_clips = []
    for number in np.unique(clip_numbers):
        in_clip = clip_numbers == number
        times = seconds[in_clip]
        new_times = np.arange(times[0], times[-1] + 1e-6, 1 / GRAPH_FPS)
        if len(new_times) > _FADE_STEPS:
            latent = CubicSpline(times, style.model.embedding_[in_clip])(new_times)
            travel = CubicSpline(times, style.travel[in_clip])(new_times)
            points = foot_points(skeleton, prior, CubicSpline(times, captured[in_clip])(new_times))
            of_feet = captured_feet(points, travel, GRAPH_FPS)
            clips.append(Frames(latent, style.features(latent), of_feet.travel, of_feet.contacts))
            feet_in_clips.append(of_feet)
    if not clips:
        raise ValueError("The style's clips are too short to show how it moves. Fit it to a second of motion or more.")
    return _StyleClips(clips, floor_heights(feet_in_clips))


def _concatenate(clips: list[Frames]) -> Frames:
    return Frames(*map(np.concatenate, zip(*clips, strict=True)))


def _in_step_with(leader: Frames, other: Frames) -> Frames:
    """For each of the leader's frames, the other's that is at the same point of its stride, smoothed over time."""
    nearest = cdist(phase_descriptors(leader.features), phase_descriptors(other.features)).argmin(1)
    return Frames(*(gaussian_filter1d(values[nearest], 1, axis=0, mode="nearest") for values in other))


def _kinematics(prior: PosePrior, features: np.ndarray) -> _Kinematics:
    """The joints' positions and velocities in the successive frames of one clip."""
    positions = prior.at_origin(features).positions.reshape(len(features), -1) / prior.body.size
    if len(positions) < 2:
        return _Kinematics(positions, np.zeros_like(positions))
    return _Kinematics(positions, _VELOCITY_STEPS * np.gradient(positions, axis=0))


def _transitions(kinematics: _Kinematics, clips: np.ndarray) -> sparse.csr_array:
    """A frame goes on to its successor, or to that of a similar frame, by a Student's t kernel of their distance."""
    n_frames = len(clips)
    frames = np.arange(n_frames)
    descriptors = np.hstack([kinematics.positions, kinematics.velocities])
    has_successor = np.append(np.diff(clips) == 0, False)
    candidates = frames[has_successor]
    min_jump = min(_MIN_JUMP, np.bincount(clips).min() // 2)

    # The nearest frames may all be a frame's own neighbours in time, so there must be enough beyond those.
    n_neighbours = min(_MAX_CROSSINGS + 2 * min_jump, len(candidates))
    distances, nearest = NearestNeighbors().fit(descriptors[candidates]).kneighbors(descriptors, n_neighbours)
    similar = candidates[nearest]
    allowed = (clips[similar] != clips[:, None]) | (np.abs(similar - frames[:, None]) >= min_jump)
    allowed &= allowed.cumsum(1) <= _MAX_CROSSINGS

    typical_distance = np.median(np.where(allowed, distances, np.inf).min(1)) + 1e-6
    probabilities = np.where(allowed, (1 + (distances / typical_distance) ** 2 / 4) ** -4.0, 0)
    probabilities *= _MAX_CROSSING_PROBABILITY / np.maximum(probabilities.sum(1, keepdims=True), 1)
    crossing = sparse.csr_array(
        (probabilities.ravel(), (frames.repeat(n_neighbours), similar.ravel() + 1)), (n_frames, n_frames)
    )
    staying = np.where(has_successor, 1 - probabilities.sum(1), 0)
    return (crossing + sparse.diags_array(staying[:-1], offsets=1)).tocsr()


def _balanced(transitions: sparse.csr_array) -> sparse.csr_array:
    """Transitions under which a long walk visits much of the clips.

    A dance repeats itself only where it stands still, and a walk that shuns dead ends would stay there. Each Sinkhorn
    iteration brings the matrix nearer to doubly stochastic, under which all frames are visited equally.
    """
    for _ in range(_MAX_BALANCINGS):
        if _coverage(transitions) >= _MIN_COVERAGE:
            break
        transitions = transitions @ sparse.diags_array(1 / np.maximum(transitions.sum(0), 1e-12))
        transitions = sparse.diags_array(1 / np.maximum(transitions.sum(1), 1e-12)) @ transitions
    return transitions.tocsr()


def _coverage(transitions: sparse.csr_array) -> float:
    """The perplexity of the frame in the middle of a long walk, as a share of all frames."""
    arriving = np.ones(transitions.shape[0])
    surviving = np.ones(transitions.shape[0])
    backwards = transitions.T
    for _ in range(_HORIZON):
        arriving = backwards @ arriving + 1e-100
        surviving = transitions @ surviving + 1e-100
    probabilities = arriving * surviving / (arriving @ surviving)
    return float(np.exp(entr(probabilities).sum()) / len(probabilities))
