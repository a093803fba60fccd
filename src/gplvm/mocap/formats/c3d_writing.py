"""Writing markers as C3D, by revising the file that they came from, or else an empty one.

Only what the markers change is rewritten. So analog channels, events, a model's outputs, and parameters that only
their maker understands all stay. ezc3d's writer would lose the header's events and the analog offsets.
"""

import warnings
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from gplvm.mocap.body.markers import Markers, is_seen
from gplvm.mocap.body.units import is_known, metres_per_unit, standard_name
from gplvm.mocap.formats.c3d import (
    HEADER_LIMIT,
    LABELS_PER_PARAMETER,
    TIME_OFFSET,
    C3dFile,
    decode_c3d,
    seen_positions,
)
from gplvm.mocap.formats.c3d_parameters import (
    BLOCK,
    INTEL,
    MAGIC,
    C3dHeader,
    ParameterValue,
    block_start,
    decode_floats,
    encode_floats,
    encode_words,
    first_number,
    header_block,
    parameter_section,
    read_header,
    whole_blocks,
)

_LOST = [0, 0, 0, -1]  # a point with a negative residual
_MODELLED = 0  # the residual of a point that was not measured
_FULL_SCALE = 32000  # the format's advice for the largest coordinate, as a whole number
_MAX_WORD = 2**15 - 1
_MAX_FRAME_NUMBER = 2**31
_CLOCK_TOLERANCE = 1e-5  # seconds, which is well under an analog sample
_EVENT_TIMES_START = 304  # in the header, which has room for this many:
_MAX_HEADER_EVENTS = 18

_Changes = dict[str, ParameterValue]

# What readers expect of a file without analog channels.
_NO_ANALOGS: _Changes = {
    "ANALOG:USED": 0,
    "ANALOG:RATE": 0.0,
    "ANALOG:GEN_SCALE": 1.0,
    "ANALOG:SCALE": np.zeros(0),
    "ANALOG:OFFSET": np.zeros(0, int),
    "ANALOG:LABELS": [],
    "ANALOG:DESCRIPTIONS": [],
    "ANALOG:UNITS": [],
    "FORCE_PLATFORM:USED": 0,
}


class _Alignment(NamedTuple):
    """How the markers' frames lie among those of their file."""

    frames: np.ndarray  # the file's nearest frame to each
    analogs: np.ndarray  # (frames, values), grouped by the markers' frames
    slowing: float = 1  # the factor on the file's times, if its rate has been overruled
    delay: float = 0  # seconds that are then added, if its start has been


def write_c3d(markers: Markers, draft: Path, destination: Path) -> None:
    """Write the `draft` of a file that will move to its `destination`."""
    source = markers.source
    if source is not None and source.c3d is not None:
        file = decode_c3d(source.c3d)
        markers = _in_units_of_force_plates(markers, file, destination)
        alignment = _align(markers, file)
        if alignment is not None:
            draft.write_bytes(_revise(file, markers, alignment, destination))
            return
        warnings.warn(
            f"The markers' frames no longer line up with those of their file, so {destination} holds only the "
            "markers, without its analog channels, events and parameters. After cropping, set start_time. After "
            "resampling, the frame rate must divide the analog rate.",
            stacklevel=3,
        )
    n_frames = len(markers.positions)
    alignment = _Alignment(np.zeros(n_frames, int), np.zeros((n_frames, 0)))
    draft.write_bytes(_revise(_empty_file(), markers, alignment, destination))


def _empty_file() -> C3dFile:
    """One with no points, whose parameters start at its second block."""
    content = whole_blocks(bytes([2, MAGIC])) + whole_blocks(bytes([1, MAGIC, 1, INTEL]))
    content = content[:BLOCK] + parameter_section(content, {"POINT:USED": 0} | _NO_ANALOGS)
    header = C3dHeader(INTEL, 0, 0, first_frame=1, last_frame=0, scale=0, data_start=len(content), rate=0)
    return C3dFile(content, header, {}, np.zeros((1, 0, 4)), np.zeros((1, 0)))


def _in_units_of_force_plates(markers: Markers, file: C3dFile, destination: Path) -> Markers:
    """Markers that were converted go back to the file's unit, if its force plates are placed and calibrated in that."""
    units = standard_name(file.units)
    has_plates = first_number(file.parameters, "FORCE_PLATFORM:USED") > 0
    if not has_plates or markers.units == units or not (is_known(markers.units) and is_known(units)):
        return markers
    only_relabelled = _has_points(file.points[0], markers.positions[0])
    if only_relabelled:
        return markers
    warnings.warn(f"{destination} is in {units}, not {markers.units}, as its force plates are.", stacklevel=4)
    factor = metres_per_unit(str(markers.units)) / metres_per_unit(file.units)
    return replace(markers, positions=factor * markers.positions, units=units)


def _align(markers: Markers, file: C3dFile) -> _Alignment | None:
    """The same frames at any rate, or frames that have been resampled or cropped. None if they cannot be placed."""
    n_frames = len(markers.positions)
    n_original = len(file.points)
    rate = file.rate or markers.fps
    if n_frames == n_original:
        delay = markers.start_time - file.start_time(markers.fps)
        return _Alignment(np.arange(n_frames), file.analogs, rate / markers.fps, delay)

    step = rate / markers.fps
    start = (markers.start_time - file.start_time(rate)) * rate  # like the step, in the file's frames
    overrun = start + step * n_frames - n_original
    if start < -1e-3 or overrun >= step:
        return None
    frames = np.round(start + step * np.arange(n_frames)).astype(int).clip(0, n_original - 1)
    # Slicing the positions leaves start_time as it was, so a crop must show that it starts where it says.
    is_whole = abs(start) < 1e-3 and overrun > -1
    starts_there = _has_points(file.points[frames[0]], markers.positions[0])
    if not is_whole and not starts_there:
        return None
    if not file.analogs.size:
        return _Alignment(frames, file.analogs[frames])

    samples = file.analogs.reshape(-1, _n_channels(file))
    samples_per_frame = len(samples) / n_original
    if not np.isclose(step * samples_per_frame, round(step * samples_per_frame)):
        return None
    chosen = round(start * samples_per_frame) + np.arange(n_frames * round(step * samples_per_frame))
    return _Alignment(frames, samples[chosen.clip(0, len(samples) - 1)].reshape(n_frames, -1))


def _has_points(points: np.ndarray, positions: np.ndarray) -> bool:
    """Whether most of one frame's (markers, 3) positions are among these (points, 4)."""
    seen = positions[is_seen(positions)]
    is_among = np.isclose(seen[:, None], points[:, :3], rtol=1e-6, atol=0).all(-1).any(1)
    return bool(is_among.sum() > len(seen) / 2)


def _n_channels(file: C3dFile) -> int:
    n_channels = int(first_number(file.parameters, "ANALOG:USED"))
    return n_channels if n_channels and not file.analogs.shape[1] % n_channels else max(file.analogs.shape[1], 1)


def _revise(file: C3dFile, markers: Markers, alignment: _Alignment, destination: Path) -> bytes:
    """The bytes of the file with these markers."""
    points, changes = _revised_points(file, markers, alignment.frames)
    scale = _scale(file.header.scale, points)
    if scale != file.header.scale:
        changes["POINT:SCALE"] = scale
        points[..., 3] = _rescaled_residuals(points[..., 3], abs(file.header.scale / scale))
    if markers.units != standard_name(file.units):
        changes["POINT:UNITS"] = markers.units or ""
    header = file.header._replace(n_points=points.shape[1], n_analog_values=alignment.analogs.shape[1], scale=scale)

    analog_samples = header.n_analog_values // _n_channels(file)
    if markers.fps != file.rate:
        header = header._replace(rate=markers.fps)
        changes["POINT:RATE"] = markers.fps
        changes["ANALOG:RATE"] = markers.fps * analog_samples
    if not file.header.n_points or len(points) != len(file.points) or abs(alignment.delay) > _CLOCK_TOLERANCE:
        header, numbering = _renumbered(header, markers, destination)
        changes |= numbering
    else:
        header = header._replace(first_frame=read_header(file.content).first_frame)

    data = _encode_frames(header, points, alignment.analogs)
    if not changes:  # then the parameters stay byte for byte
        data_end = header.data_start + len(data)
        return file.content[: header.data_start] + data + file.content[data_end:]
    return _assemble(file, header, changes, whole_blocks(data), alignment)


def _revised_points(file: C3dFile, markers: Markers, frames: np.ndarray) -> tuple[np.ndarray, _Changes]:
    """The (frames, points, 4) points, and any change to their labels. One that has not moved keeps its residual."""
    labels = file.labels
    columns = file.marker_columns
    points = file.points[frames]
    changes: _Changes = {}
    if markers.names != [labels[column] for column in columns]:
        outputs = [column for column in range(len(labels)) if column not in columns]
        new = len(labels)  # the column for a marker that the file lacks
        kept = [labels.index(name) if name in labels else new for name in markers.names] + outputs
        points = np.insert(points, new, _LOST, axis=1)[:, kept]
        descriptions = [*file.point_texts("DESCRIPTIONS"), ""]
        changes["POINT:USED"] = len(kept)
        changes |= _in_parts("POINT:LABELS", markers.names + [labels[column] for column in outputs])
        changes |= _in_parts("POINT:DESCRIPTIONS", [descriptions[column] for column in kept])
        columns = list(range(len(markers.names)))

    moved = (markers.positions != seen_positions(points[:, columns])).any(-1)  # which includes every lost point
    revised = np.where(is_seen(markers.positions)[..., None], np.insert(markers.positions, 3, _MODELLED, -1), _LOST)
    points[:, columns] = np.where(moved[..., None], revised, points[:, columns])
    return points, changes


def _in_parts(key: str, texts: list[str]) -> _Changes:
    """A long list runs on in parameters that are numbered from 2."""
    starts = range(0, len(texts), LABELS_PER_PARAMETER)
    return {
        f"{key}{part if part > 1 else ''}": texts[start : start + LABELS_PER_PARAMETER]
        for part, start in enumerate(starts, 1)
    }


def _scale(scale: float, points: np.ndarray) -> float:
    """The file's own scale, unless it has none, or has whole numbers that cannot reach a point.

    A new scale is negative, which means floats, so that the measured points are not rounded again.
    """
    reach = np.abs(np.nan_to_num(points[..., :3], posinf=0, neginf=0)).max()
    if scale < 0 or (scale > 0 and round(reach / scale) <= _MAX_WORD):
        return scale
    return -float(np.float32(reach / _FULL_SCALE)) or -1.0


def _rescaled_residuals(words: np.ndarray, factor: float) -> np.ndarray:
    """A word's high byte lists the cameras, and its low byte is the residual, as a multiple of the scale."""
    cameras, residuals = np.divmod(words, 256)
    return np.where(words < 0, words, 256 * cameras + np.ceil(factor * residuals).clip(0, 255))


def _renumbered(header: C3dHeader, markers: Markers, destination: Path) -> tuple[C3dHeader, _Changes]:
    """Number the frames by their times, since the format has no other clock."""
    n_frames = len(markers.positions)
    first = round(markers.start_time * markers.fps) + 1
    if not 1 <= first < _MAX_FRAME_NUMBER:
        first = 1
    last = first + n_frames - 1
    changes: _Changes = {
        "POINT:FRAMES": min(n_frames, HEADER_LIMIT),
        "POINT:LONG_FRAMES": float(n_frames),
        "TRIAL:ACTUAL_START_FIELD": np.array([first % 2**16, first // 2**16]),
        "TRIAL:ACTUAL_END_FIELD": np.array([last % 2**16, last // 2**16]),
    }
    numbered_start = (first - 1) / markers.fps
    offset = float(markers.start_time - numbered_start)
    changes[TIME_OFFSET] = repr(offset) if abs(offset) > _CLOCK_TOLERANCE else "0"
    if abs(offset) > _CLOCK_TOLERANCE:
        warnings.warn(
            f"C3D counts time in whole frames from zero, so other programs will start {destination} at "
            f"{numbered_start:.5f} s, not {markers.start_time:.5f}. TRC holds any clock.",
            stacklevel=5,
        )
    if last >= HEADER_LIMIT:  # then only the trial has the numbers, and the header at most their count
        return header._replace(first_frame=1, last_frame=min(n_frames, HEADER_LIMIT)), changes
    return header._replace(first_frame=first, last_frame=last), changes


def _encode_frames(header: C3dHeader, points: np.ndarray, analogs: np.ndarray) -> bytes:
    if header.scale < 0:
        return encode_floats(np.hstack([points.reshape(len(points), -1), analogs]), header.processor)
    whole = np.round(points / [header.scale, header.scale, header.scale, 1])
    return encode_words(np.hstack([whole.reshape(len(points), -1), analogs]), header.processor)


def _assemble(file: C3dFile, header: C3dHeader, changes: _Changes, data: bytes, alignment: _Alignment) -> bytes:
    """The header, the parameters, the frames, and any rotations of segments, which some programs put last."""
    changes = changes | _retimed_parameters(file, alignment)
    rotations_start = block_start(int(first_number(file.parameters, "ROTATION:DATA_START")))
    has_rotations = rotations_start > file.header.data_start
    rotations = file.content[rotations_start:] if has_rotations else b""
    if has_rotations and len(alignment.frames) != len(file.points):
        rotations = b""
        changes["ROTATION:USED"] = 0

    def section(data_start: int) -> bytes:
        starts: _Changes = {"POINT:DATA_START": data_start // BLOCK + 1}
        if has_rotations:
            starts["ROTATION:DATA_START"] = (data_start + len(data)) // BLOCK + 1
        return parameter_section(file.content, changes | starts)

    before_parameters = file.content[: block_start(file.content[0])]
    header = header._replace(data_start=len(before_parameters) + len(section(0)))
    block = header_block(file.content, header, header.n_analog_values // _n_channels(file))
    event_times = slice(_EVENT_TIMES_START, _EVENT_TIMES_START + 4 * min(file.n_header_events, _MAX_HEADER_EVENTS))
    seconds = alignment.slowing * decode_floats(file.content[event_times], header.processor) + alignment.delay
    block[event_times] = encode_floats(seconds, header.processor)
    return bytes(block) + before_parameters[BLOCK:] + section(header.data_start) + data + rotations


def _retimed_parameters(file: C3dFile, alignment: _Alignment) -> _Changes:
    """When the clock is overruled, events stay on their frames. Their times are in minutes and seconds."""
    changes: _Changes = {}
    if alignment.slowing == 1 and not alignment.delay:
        return changes
    times = file.parameters.get("EVENT:TIMES", [])
    if times and not len(times) % 2:
        seconds = alignment.slowing * np.reshape(times, (-1, 2)) @ [60, 1] + alignment.delay
        changes["EVENT:TIMES"] = np.column_stack(np.divmod(seconds, 60))
    for key in ("TRIAL:CAMERA_RATE", "ROTATION:RATE"):
        if first_number(file.parameters, key):
            changes[key] = first_number(file.parameters, key) / alignment.slowing
    return changes
