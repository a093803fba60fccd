"""Clips and markers, in whichever form a file's suffix names.

Beyond the library's formats, the commands take markers as any kind of table, and draw a clip as a picture.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from gplvm import mocap
from gplvm.cli.options import report_columns
from gplvm.io import tables
from gplvm.mocap import Markers, Motion
from gplvm.mocap.body.units import checked_units, clip_units
from gplvm.mocap.formats.csv_exports import is_export
from gplvm.mocap.formats.files import with_stated_units
from gplvm.mocap.formats.table import markers_from_table
from gplvm.runtime.atomic import replacing

_MARKER_OUTPUTS = ".c3d", ".trc", ".csv"
_OUTPUTS_WITH_UNITS = *_MARKER_OUTPUTS, ".glb"
_CLIP_OUTPUTS = *_MARKER_OUTPUTS, ".bvh", ".glb", ".png", ".gif"


def read(
    path: Path,
    skeleton: Path | None,
    fps: float | None,
    reading: tables.ReadOptions,
    *,
    root: str | None = None,
    units: str | None = None,
    subject: str | None = None,
) -> Motion | Markers:
    """A clip has no place for its `units`, so the caller keeps them."""
    suffix = path.suffix.lower()
    if suffix not in (".bvh", ".amc", ".asf", ".c3d", ".trc", *tables.SUFFIXES):
        raise ValueError(f"{path} is not a .bvh, .amc, .c3d, .trc or .csv file. Export it as one of those.")
    is_table = suffix in tables.SUFFIXES and not is_export(path)
    if not is_table:
        reading.refuse(path)
    if suffix in (".bvh", ".amc", ".asf"):
        if subject is not None:
            raise ValueError(f"{path} is a clip, and --subject is for markers. Leave it out.")
        return mocap.read(path, skeleton, fps, root=root)
    if skeleton is not None:
        raise ValueError(f"{path} holds markers, which have no skeleton. Give --skeleton only with an AMC file.")
    if root is not None:
        raise ValueError(f"{path} holds markers, which have no root. Give --root only with a BVH file.")
    if is_table:
        cells = tables.read_cells(path, reading)
        markers, columns = markers_from_table(cells, fps)
        report_columns(cells, columns)
    else:
        markers = mocap.read_markers(path, fps=fps)
    markers = with_stated_units(markers, units, path)
    return markers if subject is None else markers.of_subject(subject)


def as_markers(take: Motion | Markers, units: str | None = None) -> Markers:
    """A clip, in these units, becomes a marker at each of its joints."""
    if isinstance(take, Markers):
        return take
    return Markers(take.positions(), take.skeleton.joint_names, take.fps, units)


@dataclass
class Writer:
    """Writes one result to each of some drafts, by its suffix."""

    drafts: list[Path]
    units: str | None  # of a clip

    def markers(self, markers: Markers) -> None:
        for draft in self.drafts:
            mocap.write_markers(markers, draft)

    def clip(self, clip: Motion, *, up: int | None = None, take: Markers | None = None) -> None:
        """If the clip was tracked from a `take`, its joints' positions keep that take's clock."""
        units = self.units
        if any(draft.suffix.lower() in _OUTPUTS_WITH_UNITS for draft in self.drafts):
            units = clip_units(clip.skeleton, units)
        joints = as_markers(clip, units)
        if take is not None:
            joints = replace(take, positions=joints.positions, names=joints.names, units=units, source=None)
        for draft in self.drafts:
            suffix = draft.suffix.lower()
            if suffix in _MARKER_OUTPUTS:
                mocap.write_markers(joints, draft)
            elif suffix == ".bvh":
                mocap.write(clip, draft)
            elif suffix == ".glb":
                mocap.write(clip, draft, units=units, up=up)
            elif suffix == ".png":
                mocap.plot.poses(clip, up=up).figure.savefig(draft, dpi=130)
            else:
                mocap.plot.animate(clip, up=up).save(draft, writer="pillow")


@contextmanager
def writing(outputs: list[Path], kind: type, units: str | None = None) -> Iterator[Writer]:
    """Check at once that a clip in these units, or markers, can go to these files, and give their writer."""
    suffixes = _CLIP_OUTPUTS if kind is Motion else _MARKER_OUTPUTS
    for output in outputs:
        if output.suffix.lower() not in suffixes:
            what = "A clip" if kind is Motion else "Markers have no skeleton, so they"
            raise ValueError(f"{what} cannot be written as {output.name}. End its name in {', '.join(suffixes)}.")
    units = None if units is None else checked_units(units)
    with replacing(*outputs) as drafts:
        yield Writer(drafts, units)
