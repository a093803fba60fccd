"""Reading the markers of C3D files. docs/methods/posing.md says where the libraries for that fall short."""

import math
from pathlib import Path
from typing import NamedTuple

import numpy as np

from gplvm.data.columns.numbers import plain_number
from gplvm.mocap.body.markers import Markers, Source, without_sentinels
from gplvm.mocap.body.motion import checked_rate
from gplvm.mocap.formats.c3d_parameters import (
    BLOCK,
    MAGIC,
    C3dHeader,
    C3dParameters,
    block_start,
    byte_order,
    decode_floats,
    first_number,
    read_header,
    read_parameters,
    strings,
)
from gplvm.mocap.formats.clock import NTSC

HEADER_LIMIT = 2**16 - 1  # the header counts frames in 16 bits
LABELS_PER_PARAMETER = 255
# The format puts frame 1 at 0 seconds. This parameter of our own has any further seconds that a take's clock needs.
TIME_OFFSET = "GPLVM:TIME_OFFSET"
_MODEL_OUTPUTS = ("ANGLES", "FORCES", "MOMENTS", "POWERS", "SCALARS", "REACTIONS")  # stored as if they were points
_EVENT_COUNT = slice(300, 302)  # in the header


class C3dFile(NamedTuple):
    """A file's contents, decoded."""

    content: bytes
    header: C3dHeader  # with the scale, rate and first frame that the parameters give
    parameters: C3dParameters
    points: np.ndarray  # (frames, points, 4): x, y, z, and a word that holds the cameras and the residual
    analogs: np.ndarray  # (frames, values), as stored: the channels of each sample in turn

    @property
    def labels(self) -> list[str]:
        """A point without one is named by its number."""
        return [label or f"*{point}" for point, label in enumerate(self.point_texts("LABELS"))]

    @property
    def marker_columns(self) -> list[int]:
        """The points that are not a model's outputs."""
        outputs = {name for kind in _MODEL_OUTPUTS for name in strings(self.parameters, f"POINT:{kind}")}
        return [column for column, label in enumerate(self.labels) if label not in outputs]

    @property
    def units(self) -> str:
        return next(iter(strings(self.parameters, "POINT:UNITS")), "")

    @property
    def rate(self) -> float | None:
        """The video rate or the short decimal, such as 59.94, of which the file has only the nearest 32-bit float."""
        if not 0 < self.header.rate < np.inf:
            return None
        stored = np.float32(self.header.rate)
        video_rate = round(self.header.rate / NTSC) * NTSC
        return video_rate if np.float32(video_rate) == stored else float(str(stored))

    @property
    def n_header_events(self) -> int:
        return int(np.frombuffer(self.content[_EVENT_COUNT], f"{byte_order(self.header.processor)}u2")[0])

    def point_texts(self, name: str) -> list[str]:
        """One for each point, from a parameter such as LABELS, which runs on in LABELS2, LABELS3 and so on."""
        n_points = self.header.n_points
        texts = strings(self.parameters, f"POINT:{name}")
        for number in range(2, 2 + n_points // LABELS_PER_PARAMETER):
            texts += strings(self.parameters, f"POINT:{name}{number}")
        return texts[:n_points] + [""] * (n_points - len(texts))

    def start_time(self, fps: float) -> float:
        """At this frame rate. Some programs count frames from 0."""
        offset = plain_number(next(iter(strings(self.parameters, TIME_OFFSET)), "0"))
        return max(self.header.first_frame - 1, 0) / fps + (offset if math.isfinite(offset) else 0)


def read_c3d(path: Path, fps: float | None) -> Markers:
    content = path.read_bytes()
    if len(content) < 2 * BLOCK or content[1] != MAGIC:
        raise ValueError(f"{path} is not a C3D file. Export the markers as C3D, TRC or CSV.")
    try:
        file = decode_c3d(content)
    except (ValueError, IndexError, ArithmeticError) as error:
        raise ValueError(f"{path} is damaged or cut short. Export or copy it again.") from error

    columns = file.marker_columns
    if not columns or not len(file.points):
        raise ValueError(f"{path} holds no markers. Export it with its marker trajectories.")
    rate = file.rate if fps is None else checked_rate(fps)
    if rate is None:
        raise ValueError(f"{path} does not state its frame rate. Give it with --fps, or fps= in Python.")
    labels = file.labels
    holds = {
        "analog channels": file.analogs.size,
        "events": file.n_header_events or first_number(file.parameters, "EVENT:USED"),
    }
    return Markers(
        seen_positions(file.points[:, columns]),
        [labels[column] for column in columns],
        rate,
        file.units,
        start_time=file.start_time(rate),
        first_frame=file.header.first_frame,
        source=Source(tuple(what for what, count in holds.items() if count), content),
    )


def decode_c3d(content: bytes) -> C3dFile:
    """Damage shows as a ValueError, an IndexError or an ArithmeticError."""
    parameters = read_parameters(content)
    header = read_header(content)
    header = header._replace(
        scale=first_number(parameters, "POINT:SCALE") or header.scale,
        rate=first_number(parameters, "POINT:RATE") or header.rate,
    )
    n_frames = _count_frames(content, header, parameters)
    trial = _trial_frames(parameters)
    if len(trial) == n_frames:  # a program that crops a take may leave the trial's ends as they were
        header = header._replace(first_frame=trial.start)

    data = content[header.data_start : header.data_start + n_frames * header.frame_bytes]
    if header.scale < 0:
        values = decode_floats(data, header.processor)
    else:
        values = np.frombuffer(data, f"{byte_order(header.processor)}i2").astype(float)
    points, analogs = np.hsplit(values.reshape(n_frames, header.values_per_frame), [4 * header.n_points])
    points = points.reshape(n_frames, header.n_points, 4)
    if header.scale >= 0:
        points[..., :3] *= header.scale
        if strings(parameters, "ANALOG:FORMAT") == ["UNSIGNED"]:
            analogs %= 2**16
    return C3dFile(content, header, parameters, points, analogs)


def seen_positions(points: np.ndarray) -> np.ndarray:
    """The positions of (..., 4) points, with NaN where the residual is negative or the coordinates are sentinels."""
    positions = without_sentinels(points[..., :3])
    positions[(points[..., 3] < 0) | ~np.isfinite(positions).all(-1)] = np.nan
    return positions


def _count_frames(content: bytes, header: C3dHeader, parameters: C3dParameters) -> int:
    """The number of frames, which may be more than the header's 16 bits can count.

    Programs state a longer take in the TRIAL fields, in POINT:FRAMES or in POINT:LONG_FRAMES. Some state it nowhere,
    and then the size of the data shows it.
    """
    frame_bytes = header.frame_bytes
    rotations_start = block_start(int(first_number(parameters, "ROTATION:DATA_START")))
    data_stop = rotations_start if rotations_start > header.data_start else None
    data = content[header.data_start : data_stop]
    capacity = len(data) // frame_bytes if frame_bytes else 0

    in_header = header.last_frame - header.first_frame + 1
    header_is_full = header.last_frame == HEADER_LIMIT
    in_parameters = int(
        max(
            len(_trial_frames(parameters)),
            first_number(parameters, "POINT:FRAMES"),
            first_number(parameters, "POINT:LONG_FRAMES"),
        )
    )
    if in_parameters > HEADER_LIMIT and (header_is_full or in_parameters <= capacity):
        return in_parameters
    if header_is_full or capacity >= in_header + HEADER_LIMIT:
        before_padding = math.ceil(len(data.rstrip(b"\0")) / frame_bytes)
        return max(in_header, min(capacity, before_padding))
    return in_header if in_header > 0 else in_parameters


def _trial_frames(parameters: C3dParameters) -> range:
    """The frame numbers between the trial's ends, each of which is a low and a high 16-bit word, if it has them."""
    start = parameters.get("TRIAL:ACTUAL_START_FIELD", [])
    end = parameters.get("TRIAL:ACTUAL_END_FIELD", [])
    if len(start) != 2 or len(end) != 2:
        return range(0)
    first, last = (int(low) + int(high) * 2**16 for low, high in (start, end))
    return range(first, last + 1)
