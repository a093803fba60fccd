"""Reading and writing clips and markers, in the format that the file's suffix names."""

import warnings
from dataclasses import replace
from numbers import Real
from pathlib import Path

import numpy as np

from gplvm.mocap.body import units as lengths
from gplvm.mocap.body.markers import Markers, span
from gplvm.mocap.body.motion import Motion, checked_clip, scaled, up_axis, with_y_up
from gplvm.mocap.formats.acclaim import read_amc
from gplvm.mocap.formats.bvh import read_bvh, write_bvh
from gplvm.mocap.formats.c3d import read_c3d
from gplvm.mocap.formats.c3d_writing import write_c3d
from gplvm.mocap.formats.csv_exports import is_export, read_export
from gplvm.mocap.formats.gltf import write_glb
from gplvm.mocap.formats.trc import read_trc, write_trc
from gplvm.runtime.atomic import replacing

_AMC_FPS = 120  # the rate of the CMU database, since the format states none
_BESIDE_ORIGIN = [1e-6, 0, 0]  # in place of a marker that is seen at the origin, which would be read as lost
_ADVICE = {
    ".asf": "It holds only a skeleton: read an AMC file, and give this one as its skeleton.",
    ".c3d": "It holds markers, not joints: use read_markers.",
    ".trc": "It holds markers, not joints: use read_markers.",
}


def read(
    path: str | Path, skeleton: str | Path | None = None, fps: float | None = None, *, root: str | None = None
) -> Motion:
    """Read a BVH or AMC file. Lengths stay in the file's units.

    Parameters
    ----------
    path : str or Path
        A file that is cut short gives its whole frames, and a warning.
    skeleton : str or Path, optional
        An AMC file's ASF file. By default, the one beside it that has its name or its subject's
        (35.asf for 35_01.amc), or else the only one there.
    fps : float, optional
        Frames per second. By default, what a BVH file states, or 120 for AMC, which states nothing.
    root : str, optional
        In a BVH file with several skeletons, the root of the one to read. By default the first, with a warning.

    Returns
    -------
    Motion
    """
    path = Path(path)
    suffix = path.suffix.lower()
    if suffix == ".amc":
        if root is not None:
            raise ValueError(f"{path} holds one skeleton. Choose a root only in a BVH file.")
        asf = _skeleton_beside(path) if skeleton is None else Path(skeleton)
        return read_amc(path, asf, _AMC_FPS if fps is None else fps)
    if suffix != ".bvh":
        raise ValueError(f"{path} is not a .bvh or .amc file. {_ADVICE.get(suffix, 'Export the motion as BVH.')}")
    if skeleton is not None:
        raise ValueError(f"{path} holds its own skeleton. Give a skeleton only with an AMC file.")
    return read_bvh(path, fps, root)


def _skeleton_beside(path: Path) -> Path:
    """The ASF file whose name is the longest prefix of an AMC file's, or else the only one in its folder."""
    path.stat()  # a mistyped name should be reported as that, not as a missing skeleton
    found = sorted(path.parent.glob("*.[aA][sS][fF]"))
    named = [asf for asf in found if f"{path.stem}_".lower().startswith(f"{asf.stem}_".lower())]
    if named:
        return max(named, key=lambda asf: len(asf.stem))
    if len(found) == 1:
        return found[0]
    beside = f"it could be any of {', '.join(asf.name for asf in found)}" if found else "there is none beside it"
    raise ValueError(f"{path} needs an ASF file, and {beside}. Give its path as the skeleton.")


def write(
    motion: Motion, path: str | Path, *, scale: float = 1, units: str | None = None, up: int | None = None
) -> None:
    """Write a clip as BVH, or as binary glTF with an animated skeleton.

    In BVH, joints keep their rotation orders, and gain any channels that the motion needs. They are listed depth first.

    Parameters
    ----------
    motion : Motion
    path : str or Path
        Must end in .bvh or .glb. An earlier file is replaced only once the new one is complete.
    scale : float
        Multiplies every length.
    units : str, optional
        For glTF, which is in metres: the clip's unit after any scale, such as "cm", or "cmu" for the CMU database's.
        By default it is guessed from the figure's height, with a warning.
    up : {0, 1, 2}, optional
        For glTF, which has Y up: the clip's up axis. By default Y or Z, whichever the clip suggests.
    """
    path = Path(path)
    suffix = path.suffix.lower()
    if suffix not in (".bvh", ".glb"):
        raise ValueError(f"Motion is written only as BVH or glTF. End its name in .bvh or .glb, not {path.name!r}.")
    if not (isinstance(scale, Real) and 0 < float(scale) < float("inf")):
        raise ValueError(f"scale is {scale!r}. Give a positive number, such as 0.01 from centimetres to metres.")
    if up not in (None, 0, 1, 2):
        raise ValueError(f"up is {up!r}. Give 0, 1 or 2, for the X, Y or Z axis.")
    if suffix == ".bvh" and (units is not None or up is not None):
        raise ValueError("BVH keeps the clip's own units and axes. Give units and up only for glTF.")
    motion = scaled(checked_clip(motion), scale)
    with replacing(path) as [draft]:
        if suffix == ".bvh":
            write_bvh(motion, draft)
            return
        units = lengths.clip_units(motion.skeleton, units or lengths.implied_by_scale(motion.skeleton, scale))
        in_metres = scaled(motion, lengths.metres_per_unit(units))
        write_glb(with_y_up(in_metres, up_axis([motion]) if up is None else up), draft)


def read_markers(path: str | Path, *, fps: float | None = None, units: str | None = None) -> Markers:
    """Read the markers of a C3D or TRC file, of a CSV file from Vicon Nexus or Motive, or of a plain CSV table.

    They keep the file's clock, frame numbers, units and axes. A marker is lost where its cells are empty, where it is
    at exactly (0, 0, 0) or at a sentinel such as 9999999, and in C3D where its residual is negative. A model's angles,
    forces, moments, powers, reactions and scalars are left out, as are Motive's rigid bodies and bones.

    Parameters
    ----------
    path : str or Path
    fps : float, optional
        Overrules the file's frame rate.
    units : str, optional
        The unit that the file's numbers are in, if it states none or the wrong one. They are not converted.

    Returns
    -------
    Markers
    """
    path = Path(path)
    if path.suffix.lower() == ".trc":
        markers = read_trc(path, fps)
    elif is_export(path):
        markers = read_export(path, fps)
    elif path.suffix.lower() == ".csv":
        from gplvm.io import tables  # which is slow to import
        from gplvm.mocap.formats.table import markers_from_table

        markers = markers_from_table(tables.read_cells(path, tables.ReadOptions()), fps).markers
    else:
        markers = read_c3d(path, fps)
    return with_stated_units(markers, units, path)


def with_stated_units(markers: Markers, units: str | None, path: Path) -> Markers:
    """The markers of a file, in the unit that the user says they have."""
    if units is None:
        return markers
    units = lengths.checked_units(units)
    if markers.units not in (None, units):
        warnings.warn(
            f"{path} states the unit {markers.units}, but is read as {units}. Its numbers are not converted.",
            stacklevel=3,
        )
    return replace(markers, units=units)


def write_markers(markers: Markers, path: str | Path) -> None:
    """Write markers as C3D, TRC or a plain CSV table, with their clock, frame numbers and units.

    If they were read from a C3D file, a new one keeps all else that was in it, such as analog channels and events.
    Changed points get a residual of 0, which marks them as modelled, and lost ones are marked invalid.
    C3D and TRC need a unit. If the markers have none, it is guessed from their spread, with a warning.
    """
    path = Path(path)
    suffix = path.suffix.lower()
    if suffix not in (".c3d", ".trc", ".csv"):
        raise ValueError(f"Markers are written as C3D, TRC or CSV. End the name in one of those, not {path.name!r}.")
    if not isinstance(markers, Markers):
        raise TypeError(f"Give Markers, not a {type(markers).__name__}, as in Markers(positions, names, fps, units).")
    source = markers.source
    keeps_source = suffix == ".c3d" and source is not None and source.c3d is not None
    if source is not None and source.extras and not keeps_source:
        warnings.warn(
            f"{path.name} holds only markers. The {' and '.join(source.extras)} stay in the original.",
            stacklevel=2,
        )
    if suffix != ".csv" and not keeps_source:
        markers = _in_common_units(markers)
    at_origin = ~markers.positions.any(-1, keepdims=True)
    markers = replace(markers, positions=np.where(at_origin, _BESIDE_ORIGIN, markers.positions))

    with replacing(path) as [draft]:
        if suffix == ".c3d":
            write_c3d(markers, draft, path)
        elif suffix == ".trc":
            write_trc(markers, draft, path)
        else:
            from gplvm.mocap.formats.table import write_table  # which is slow to import

            write_table(markers, draft)


def _in_common_units(markers: Markers) -> Markers:
    """The markers with a unit that other programs know."""
    if markers.units is None:
        return replace(markers, units=lengths.guess_marker_units(span(markers.positions)))
    if lengths.is_multiple(markers.units):
        return replace(markers, positions=1000 * lengths.metres_per_unit(markers.units) * markers.positions, units="mm")
    return markers
