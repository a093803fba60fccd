"""New motion in a style.

1. Poses and travel come from a walk on the motion graph, which is stretched in time to the seconds asked for.
2. The travel is integrated into a track on the ground. That is bent along a route, or towards a given last pose.
3. The model's errors, cross-fades and bending all make the feet slide. So the legs are solved to plant them in the
   frames in which they were planted in the capture.

Travel is the body's velocity over the ground and its rate of turning. Places on the ground are complex numbers, in
body sizes: a unit that is about the character's height.
"""

import warnings
from numbers import Real
from typing import NamedTuple

import numpy as np
from scipy.interpolate import CubicSpline

from gplvm.mocap.body import feet
from gplvm.mocap.body.motion import Motion
from gplvm.mocap.body.skeleton import Skeleton
from gplvm.mocap.posing.features import Body, GroundTrack, as_motion, decode, encode, ground_track
from gplvm.mocap.posing.prior import PosePrior
from gplvm.mocap.posing.results import Result, result_without_targets
from gplvm.mocap.synthesis.contacts import foot_points, without_slip
from gplvm.mocap.synthesis.motion_graph import GRAPH_FPS, Frames, MotionGraph
from gplvm.mocap.synthesis.planting import FootPlan, plant_feet
from gplvm.mocap.synthesis.routes import Route, joining_curve, path_length
from gplvm.mocap.synthesis.travel import STEP_SECONDS, integrate, integrate_straight

_MAX_FRAMES = 200_000  # so that a mistyped time cannot exhaust the memory
_MIN_SPEED = 0.05  # body sizes per second: a slower style stays where it is
_CLOSED_PATH = 0.02  # of a path's length: ends that are nearer than this make it a loop
_OFF_PATH = 0.25  # a given pose that is further than this from its end of the path is added to the path
_ROUTE_DISTANCE = 1.5  # given poses that are further apart get a route between them
_MIN_NATURAL_PACE = 0.5  # as a share of the style's own speed: outside these limits the steps look wrong
_MAX_NATURAL_PACE = 1.6
_TEMPO_PACE_LIMITS = 0.4, 2  # beyond these paces the tempo changes no further, and only the stride does
_MAX_DRIFT = 0.35  # body sizes per second towards a given last pose, beyond which the feet cannot make it up
_SETTLE_SECONDS = 1.5  # over which a given pose gives way to the style

_FIRST = 0
_LAST = -1


class Request(NamedTuple):
    """The arguments of `StyleModel.generate`."""

    seconds: float | None
    start: Motion | None
    end: Motion | None
    path: np.ndarray | None  # places on the ground
    fps: float


class _Endpoint(NamedTuple):
    """A given pose that the new motion must have."""

    frame: int  # of the new motion: _FIRST or _LAST
    features: np.ndarray  # (6 J,)
    place: complex
    heading: float
    likelihoods: np.ndarray  # of the graph's frames

    def fade(self, times: np.ndarray, seconds: float) -> np.ndarray:
        """Weights that fall from one at this end to zero over so many seconds, along a raised cosine."""
        from_first = np.cos(np.pi / 2 * np.minimum(times / min(seconds, times[-1]), 1)) ** 2
        return from_first if self.frame == _FIRST else from_first[::-1]


class _Plan(NamedTuple):
    route: Route | None
    seconds: float
    tempo: float  # relative to the style's own


class _FootMoves(NamedTuple):
    """For each frame and foot, a change from where the body carries it."""

    shifts: np.ndarray  # complex
    turns: np.ndarray  # radians about up


def generate(
    skeleton: Skeleton, prior: PosePrior, graph: MotionGraph, request: Request, rng: np.random.RandomState
) -> Result:
    body = prior.body
    start = None if request.start is None else _endpoint(prior, graph, _FIRST, request.start[-2:])
    end = None if request.end is None else _endpoint(prior, graph, _LAST, request.end[:2])
    endpoints = [endpoint for endpoint in (start, end) if endpoint is not None]
    plan = _plan(graph, request, endpoints)

    # Contacts would not show at a low frame rate, so the work is done at a multiple of it.
    oversampling = int(np.ceil(GRAPH_FPS / request.fps - 0.01))
    fps = request.fps * oversampling
    times = np.arange(max(round(plan.seconds * request.fps), 1) * oversampling + 1) / fps
    walk = graph.sample(
        plan.tempo * times[-1] * GRAPH_FPS,
        first=None if start is None else start.likelihoods,
        last=None if end is None else end.likelihoods,
        rng=rng,
    )
    steps = np.linspace(0, len(walk.latent) - 1, len(times))
    frames = Frames(*(CubicSpline(np.arange(len(values)), values)(steps) for values in walk))
    clip_dt = steps[1] / GRAPH_FPS  # the time that one frame took in the training clips
    features = frames.features + sum(
        endpoint.fade(times, _SETTLE_SECONDS)[:, None] * (endpoint.features - frames.features[endpoint.frame])
        for endpoint in endpoints
    )

    contacts = frames.contacts.clip(0, 1)
    travel = without_slip(frames.travel, foot_points(skeleton, prior, frames.features), contacts, clip_dt)

    if plan.route is None:
        natural = integrate(travel, clip_dt)
        track = _track_between(natural, endpoints, times)
    else:
        natural = integrate_straight(travel, clip_dt)
        track = _track_along(plan.route, natural, endpoints, times)
    motion = _on_track(skeleton, body, features, track, fps)

    legs = feet.find_legs(skeleton)
    if legs and len(times) > 2:
        natural_points = body.from_world(_on_track(skeleton, body, features, natural, fps).positions())
        ankles = feet.on_ground(natural_points[:, [leg.end for leg in legs]])
        moves = _foot_moves(plan.route, ankles, natural, track)
        freedom = np.prod([np.ones(len(times)), *(1 - endpoint.fade(times, STEP_SECONDS) for endpoint in endpoints)], 0)
        motion = plant_feet(motion, body, FootPlan(moves.shifts, moves.turns, contacts, graph.floors, freedom))
    return result_without_targets(motion[::oversampling], frames.latent[::oversampling])


def _endpoint(prior: PosePrior, graph: MotionGraph, frame: int, context: Motion) -> _Endpoint:
    """The endpoint for this `frame` of the new motion.

    `context` has the last two frames of a clip that comes before, or the first two of one that comes after. The nearer
    is the given pose. The other, if there is one, shows its velocity.
    """
    in_context = _LAST if frame == _FIRST else _FIRST
    pose = context[in_context]
    (features,) = encode(prior.body, pose)
    (place,), (heading,) = ground_track(prior.body, pose)
    return _Endpoint(frame, features, place, heading, graph.likelihoods(prior, context, in_context))


def _plan(graph: MotionGraph, request: Request, endpoints: list[_Endpoint]) -> _Plan:
    """Choose the route and the time. A change of speed is shared equally between the tempo and the stride."""
    seconds = request.seconds
    path_sets_the_time = seconds is None and request.path is not None
    is_valid = isinstance(seconds, Real) and 0 < float(seconds) * max(request.fps, GRAPH_FPS) < _MAX_FRAMES
    if not path_sets_the_time and not is_valid:
        raise ValueError(f"seconds is {seconds!r}. Give a positive length of time, of under {_MAX_FRAMES} frames.")
    points = _route_points(graph.mean_velocity, request, endpoints)
    if points is None:
        assert seconds is not None
        return _Plan(None, seconds, tempo=1)

    route = Route.through(points)
    speed = abs(graph.mean_velocity)
    natural_seconds = route.length / speed
    seconds = natural_seconds if seconds is None else seconds
    pace = route.length / (speed * seconds)
    if not _MIN_NATURAL_PACE < pace < _MAX_NATURAL_PACE:
        warnings.warn(
            f"The way takes {pace:.2g} times the style's own speed, so the steps will look wrong. "
            f"Give it about {natural_seconds:.3g} seconds.",
            stacklevel=4,
        )
    return _Plan(route, seconds, tempo=float(np.sqrt(np.clip(pace, *_TEMPO_PACE_LIMITS))))


def _route_points(velocity: complex, request: Request, endpoints: list[_Endpoint]) -> np.ndarray | None:
    """The places to walk through: the user's path, or a curve between distant poses. None leaves the motion free."""
    speed = abs(velocity)
    points = request.path
    if points is None:
        if len(endpoints) < 2 or speed <= _MIN_SPEED:
            return None
        start, end = endpoints
        if abs(start.place - end.place) <= _ROUTE_DISTANCE:
            return None
        directions = np.exp(1j * np.array([start.heading, end.heading])) * velocity / speed
        return joining_curve(start.place, end.place, directions)

    if speed < _MIN_SPEED:
        raise ValueError("This style stays in one place, so it cannot follow a path. Fit it to clips that travel.")
    length = path_length(points)
    is_closed = abs(points[-1] - points[0]) < _CLOSED_PATH * length
    if is_closed and request.seconds is not None:
        n_laps = max(round(request.seconds * speed / length), 1)
        points = np.tile(points, n_laps)
    for endpoint in endpoints:
        if abs(endpoint.place - points[endpoint.frame]) > _OFF_PATH:
            points = np.insert(points, 0 if endpoint.frame == _FIRST else len(points), endpoint.place)
    return points


def _track_between(natural: GroundTrack, endpoints: list[_Endpoint], times: np.ndarray) -> GroundTrack:
    """The natural track, moved rigidly to one endpoint, and bent evenly over time to meet any second."""
    places, headings = natural
    for endpoint in endpoints:
        is_second = endpoint is not endpoints[0]
        share = times / times[-1] if is_second else np.ones(len(times))
        turns = share * _wrap(endpoint.heading - headings[endpoint.frame])
        turned_steps = np.diff(places) * np.exp(0.5j * (turns[1:] + turns[:-1]))
        places = places[0] + np.append(0, np.cumsum(turned_steps))
        shortfall = endpoint.place - places[endpoint.frame]
        if is_second and abs(shortfall) > _MAX_DRIFT * times[-1]:
            warnings.warn(
                "The style does not reach the end in that time, so the steps will look wrong. "
                "Change the seconds, or give a path.",
                stacklevel=4,
            )
        places = places + share * shortfall
        headings = headings + turns
    return GroundTrack(places, headings)


def _track_along(route: Route, straight: GroundTrack, endpoints: list[_Endpoint], times: np.ndarray) -> GroundTrack:
    """A straight track laid along the route, and eased into the endpoints."""
    places, turns = route.bend(straight.places, _stride_stretch(route, straight))
    headings = straight.headings + turns
    for endpoint in endpoints:
        fade = endpoint.fade(times, _SETTLE_SECONDS)
        places += fade * (endpoint.place - places[endpoint.frame])
        headings += fade * _wrap(endpoint.heading - headings[endpoint.frame])
    return GroundTrack(places, headings)


def _stride_stretch(route: Route, straight: GroundTrack) -> float:
    """The factor by which the strides must lengthen for a straight track to cover the route."""
    return route.length / max(straight.places[-1].real, 1e-9)


def _on_track(skeleton: Skeleton, body: Body, features: np.ndarray, track: GroundTrack, fps: float) -> Motion:
    """The clip that has these poses at the track's places and headings."""
    pose = decode(np, body, features)
    pose.rotations[:, 0] = body.yaws(track.headings) @ pose.rotations[:, 0]
    base_positions = body.to_world(track.places) + pose.height[:, None] * body.up
    return as_motion(skeleton, body, pose.rotations, base_positions, fps)


def _foot_moves(route: Route | None, ankles: np.ndarray, natural: GroundTrack, track: GroundTrack) -> _FootMoves:
    """On a route each foot takes its own place, so that it does not swing round with the body at a corner.

    `ankles` are (frames, feet) places on the natural track.
    """
    if route is None:
        return _FootMoves(np.zeros_like(ankles), np.zeros(ankles.shape))
    stretch = _stride_stretch(route, natural)
    natural_places = natural.places[:, None]
    body_places, body_turns = route.bend(natural_places, stretch)
    foot_places, foot_turns = route.bend(ankles, stretch)
    # Each foot's place relative to the body is compared on the straight track, and then turned as the body is.
    shifts = (foot_places - body_places) * np.exp(-1j * body_turns) - (ankles - natural_places)
    return _FootMoves(shifts * np.exp(1j * (track.headings - natural.headings))[:, None], foot_turns - body_turns)


def _wrap(angle: float) -> float:
    """The same angle, between -pi and pi."""
    return (angle + np.pi) % (2 * np.pi) - np.pi
