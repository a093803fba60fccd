"""The arguments that the motion commands share."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer

import gplvm


class Axis(StrEnum):
    x = "x"
    y = "y"
    z = "z"


StyleFile = Annotated[Path, typer.Argument(metavar="MODEL", help="A model.gplvm file, as `gplvm mocap fit` writes.")]
SkeletonFile = Annotated[
    Path | None, typer.Option("--skeleton", metavar="ASF", help="For AMC files. By default, the one beside them.")
]
Rate = Annotated[float | None, typer.Option(help="The input's frames per second, if not as it states. AMC has 120.")]
MotionFiles = Annotated[
    list[Path],
    typer.Option(
        "--output", "-o", metavar="FILE", help="A .bvh, .glb, .c3d, .trc, .csv, .png or .gif. May be repeated."
    ),
]


def load_style(path: Path) -> Any:
    style = gplvm.load(path)
    if not isinstance(style, gplvm.mocap.StyleModel):
        raise ValueError(f"{path} is a model of a table, not a style of motion. Make one with `gplvm mocap fit`.")
    return style
