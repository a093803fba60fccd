"""A script that reads the points of a C3D file with ezc3d, and prints them as an NPZ archive.

It has its own process because a damaged file can make ezc3d crash, hang or take all the memory.
"""

import sys
from contextlib import suppress
from importlib import import_module
from io import BytesIO
from pathlib import Path

import numpy as np

_MODEL_OUTPUTS = ("ANGLES", "FORCES", "MOMENTS", "POWERS", "SCALARS")


def main(path: Path) -> None:
    ezc3d = import_module("ezc3d")  # before the limit, which libraries could use up as they load
    with suppress(ImportError, ValueError, OSError):  # not every system can limit memory
        import resource

        resource.setrlimit(resource.RLIMIT_AS, (2**30 + 200 * path.stat().st_size,) * 2)
    file = ezc3d.c3d(str(path))
    point = {name: entry.get("value") for name, entry in file["parameters"]["POINT"].items()}
    positions = file["data"]["points"][:3].T
    positions[file["data"]["meta_points"]["residuals"][0].T < 0] = np.nan
    count = positions.shape[1]
    labels = [label for more in ["", *range(2, 2 + count // 255)] for label in point.get(f"LABELS{more}", [])]
    names = labels[:count] + [f"*{n}" for n in range(len(labels), count)]
    np.savez(
        archive := BytesIO(),
        positions=positions,
        names=names,
        is_marker=~np.isin(names, [name for kind in _MODEL_OUTPUTS for name in point.get(kind, [])]),
        fps=file["header"]["points"]["frame_rate"],
        units="".join(point["UNITS"][:1]),
        scale=point["SCALE"][0],
    )
    sys.stdout.buffer.write(archive.getvalue())


if __name__ == "__main__":
    main(Path(sys.argv[1]))
