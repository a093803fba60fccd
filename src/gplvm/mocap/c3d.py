"""Optical markers, and the C3D files that hold them."""

import os
import subprocess
import sys
import warnings
from dataclasses import dataclass, field, replace
from importlib import import_module
from io import BytesIO
from pathlib import Path
from types import ModuleType
from typing import NamedTuple

import numpy as np

from gplvm.atomic import replacing
from gplvm.mocap.motion import checked_rate

_BLOCK, _KEY, _DEC = 512, 0x50, 85
_MOST_FRAMES = 2**16 - 2  # the header counts them in 16 bits


class _Source(NamedTuple):
    """A file's bytes, the markers that were read from them, and where among its points those are."""

    content: bytes
    markers: "Markers"
    columns: np.ndarray
    scale: float  # of whole-number coordinates; negative if they are floats


@dataclass(frozen=True, eq=False, repr=False)
class Markers:
    """The paths of optical markers.

    Parameters
    ----------
    positions : (frames, markers, 3) array
        NaN where a marker is lost.
    names : list of str
    fps : float
        Frames per second.
    units : str
        The unit of length.
    source : optional
        Set by `read_markers`, so that ``dataclasses.replace(markers, positions=filled)`` can be written
        with everything else that the file held.

    Examples
    --------
    >>> Markers(np.ones((200, 2, 3)), ["LHEE", "RHEE"], fps=100)
    Markers(200 frames at 100 frames/s, 2 markers, 0.0% lost)
    """

    positions: np.ndarray
    names: list[str]
    fps: float
    units: str = "mm"
    source: _Source | None = field(default=None, kw_only=True)

    def __post_init__(self) -> None:
        positions, names = np.array(self.positions, float), [str(name) for name in self.names]
        if positions.shape[1:] != (len(names), 3) or not positions.size:
            raise ValueError(
                f"positions has shape {positions.shape}, and there are {len(names)} names. "
                "Give (frames, markers, 3), with at least one frame and a name for each marker."
            )
        if np.isinf(positions).any():
            raise ValueError("positions holds infinity. Use NaN where a marker is lost.")
        positions[np.isnan(positions).any(-1)] = np.nan
        vars(self).update(positions=positions, names=names, fps=checked_rate(self.fps))

    def __repr__(self) -> str:
        frames, lost = len(self.positions), np.isnan(self.positions).mean()
        return f"Markers({frames} frames at {self.fps:g} frames/s, {len(self.names)} markers, {lost:.1%} lost)"


def read_markers(path: str | Path) -> Markers:
    """Read the markers of a C3D file.

    A point is lost if its residual is negative, or if it is exactly (0, 0, 0). Points that the file lists as a model's
    angles, forces, moments, powers or scalars are left out. Needs ``pip install ".[mocap]"`` in the clone.
    """
    _ezc3d()
    path = Path(path)
    content = path.read_bytes()
    if len(content) < 2 * _BLOCK or content[1] != _KEY:
        raise ValueError(f"{path} is not a C3D file. Export the markers as C3D.")
    damaged = ValueError(f"{path} is damaged or cut short. Export or copy it again, as C3D for Intel processors.")
    try:
        child = subprocess.run(
            [sys.executable, "-P", Path(__file__).with_name("c3d_child.py"), path],
            env={**os.environ, "OPENBLAS_NUM_THREADS": "1", "PYTHONPATH": os.pathsep.join(sys.path)},
            capture_output=True,
            check=True,
            timeout=15 + len(content) / 1e6,
        )
    except subprocess.SubprocessError as error:
        raise damaged from error
    found = dict(np.load(BytesIO(child.stdout)))
    positions, columns, scale = found["positions"], np.flatnonzero(found["is_marker"]), float(found["scale"])
    if not len(columns):
        raise ValueError(f"{path} holds no markers. Export it with its marker trajectories.")
    try:
        whole = _points(content, len(positions), scale).shape[:2] == positions.shape[:2]
        positions[~positions.any(-1)] = np.nan
        markers = Markers(positions[:, columns], found["names"][columns], float(found["fps"]), str(found["units"]))
    except ValueError as error:
        raise damaged from error
    if not whole:
        raise damaged
    return replace(markers, source=_Source(content, markers, columns, scale))


def write_markers(markers: Markers, path: str | Path) -> None:
    """Write markers as C3D.

    If they were read from a file and only their positions have changed, everything else in that file is kept byte for
    byte. Changed points get a residual of 0, which marks them as modelled, and lost ones are marked invalid.
    """
    path, source = Path(path), markers.source
    if path.suffix.lower() != ".c3d":
        raise ValueError(f"Markers are written only as C3D. Give a name that ends in .c3d, not {path.name!r}.")
    if source and _layout(markers) != _layout(source.markers):
        warnings.warn(
            f"The markers' frames, names, rate or units have changed, so {path} holds only the markers, "
            "without the analog channels, events and parameters of the file that they came from.",
            stacklevel=2,
        )
        source = None
    with replacing(path) as [draft]:
        if source:
            draft.write_bytes(_patched(source, markers.positions))
        else:
            _write_new(markers, draft)


def _layout(markers: Markers) -> tuple:
    return len(markers.positions), markers.names, markers.fps, markers.units


def _ezc3d() -> ModuleType:
    try:
        return import_module("ezc3d")
    except ModuleNotFoundError as error:
        raise ModuleNotFoundError(
            'C3D files need ezc3d. In your clone of gplvm, run: pip install ".[mocap]"'
        ) from error


def _write_new(markers: Markers, path: Path) -> None:
    if len(markers.positions) > _MOST_FRAMES:
        raise ValueError(f"A new C3D file holds at most {_MOST_FRAMES} frames. Write the markers in parts.")
    file = _ezc3d().c3d()
    for name, value in {"RATE": [markers.fps], "LABELS": list(markers.names), "UNITS": [markers.units]}.items():
        file["parameters"]["POINT"][name]["value"] = value
    file["data"]["points"] = markers.positions.T
    lower_case = path.with_suffix(".c3d")  # ezc3d would add this suffix to any other
    file.write(str(lower_case))
    lower_case.replace(path)


def _points(content: bytes | bytearray, frames: int, scale: float) -> np.ndarray:
    """A view of the stored x, y, z and residual, (frames, points, 4). Too few bytes for them is a ValueError."""
    _, points, analogs, first, last, _, _, _, block = np.frombuffer(content, "<u2", 9).tolist()
    frames, width = max(frames, last - first + 1), 4 * points + analogs
    words = np.frombuffer(content, "<f4" if scale < 0 else "<i2", frames * width, (block - 1) * _BLOCK)
    return words.reshape(frames, width)[:, : 4 * points].reshape(frames, points, 4)


def _patched(source: _Source, positions: np.ndarray) -> bytearray:
    """The file with other positions. ezc3d's writer would lose its header events and analog offsets."""
    lost = np.isnan(positions[..., 0])
    words = np.dstack([np.nan_to_num(positions), -1.0 * lost])
    if source.scale > 0:
        words[..., :3] = np.round(words[..., :3] / source.scale)
        if not np.array_equal(words, words.clip(-(2**15), 2**15 - 1)):
            raise ValueError(
                f"The file stores whole numbers, which reach only {2**15 * source.scale:g} {source.markers.units} "
                "from the origin, and a marker is beyond that. Set it to NaN, or export the original with floats."
            )
    elif source.content[(source.content[0] - 1) * _BLOCK + 3] == _DEC:
        # The same bits mean a quarter as much to that processor, which also swaps their halves.
        words = (4 * words).astype("<f4", order="C")[..., None].view("<u2")[..., ::-1].copy().view("<f4")[..., 0]
    content = bytearray(source.content)
    frames, markers = np.nonzero((positions != source.markers.positions).any(-1))  # which includes every NaN
    _points(content, len(positions), source.scale)[frames, source.columns[markers]] = words[frames, markers]
    return content
