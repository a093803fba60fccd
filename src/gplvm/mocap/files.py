"""Reading and writing clips, in the format that the file's suffix names."""

from pathlib import Path

from gplvm.atomic import replacing
from gplvm.mocap.acclaim import read_amc
from gplvm.mocap.bvh import read_bvh, write_bvh
from gplvm.mocap.motion import Motion, checked_clip

_ADVICE = {
    ".asf": "It holds only a skeleton: read an AMC file, and give this one as its skeleton.",
    ".c3d": "It holds markers, not joints: use read_markers.",
}


def read(path: str | Path, skeleton: str | Path | None = None, fps: float | None = None) -> Motion:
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

    Returns
    -------
    Motion
    """
    path = Path(path)
    suffix = path.suffix.lower()
    if suffix == ".amc":
        return read_amc(
            path, _skeleton_beside(path) if skeleton is None else Path(skeleton), 120 if fps is None else fps
        )
    if suffix != ".bvh":
        raise ValueError(f"{path} is not a .bvh or .amc file. {_ADVICE.get(suffix, 'Export the motion as BVH.')}")
    if skeleton is not None:
        raise ValueError(f"{path} holds its own skeleton. Give a skeleton only with an AMC file.")
    return read_bvh(path, fps)


def _skeleton_beside(path: Path) -> Path:
    path.stat()  # a mistyped name should be reported as that, not as a missing skeleton
    found = sorted(path.parent.glob("*.[aA][sS][fF]"))
    named = [asf for asf in found if f"{path.stem}_".lower().startswith(f"{asf.stem}_".lower())]
    if named or len(found) == 1:
        return max(named or found, key=lambda asf: len(asf.stem))
    beside = f"it could be any of {', '.join(asf.name for asf in found)}" if found else "there is none beside it"
    raise ValueError(f"{path} needs an ASF file, and {beside}. Give its path as the skeleton.")


def write(motion: Motion, path: str | Path) -> None:
    """Write a clip as BVH.

    Joints keep their rotation orders, and gain any channels that the motion needs. They are listed depth first.

    Parameters
    ----------
    motion : Motion
    path : str or Path
        Must end in .bvh. An earlier file is replaced only once the new one is complete.
    """
    path = Path(path)
    if path.suffix.lower() != ".bvh":
        raise ValueError(f"Motion is written only as BVH. Give a name that ends in .bvh, not {path.name!r}.")
    with replacing(path) as [draft]:
        write_bvh(checked_clip(motion), draft)
