"""The arguments that the motion commands share."""

from enum import StrEnum
from math import isfinite
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import gplvm

if TYPE_CHECKING:
    from gplvm.mocap import StyleModel


class Axis(StrEnum):
    x = "x"
    y = "y"
    z = "z"

    @property
    def number(self) -> int:
        return "xyz".index(self.value)


StyleFile = Annotated[Path, typer.Argument(metavar="MODEL", help="A model.gplvm file, as `gplvm mocap fit` writes.")]
SkeletonFile = Annotated[
    Path | None, typer.Option("--skeleton", metavar="ASF", help="For AMC files. By default, the one beside them.")
]
Rate = Annotated[float | None, typer.Option(help="The input's frames per second, if not as it states. AMC has 120.")]
OutputRate = Annotated[float | None, typer.Option(help="The result's frames per second. By default the style's.")]
Units = Annotated[
    str | None,
    typer.Option(metavar="UNIT", help="The input's unit of length, if not as it states: mm, cm, m, in, cmu."),
]
ClipUnits = Annotated[
    str | None, typer.Option(metavar="UNIT", help="The skeleton's unit, for glTF and markers: mm, cm, m, in, cmu.")
]
Subject = Annotated[str | None, typer.Option(metavar="NAME", help="Use only the markers whose names begin NAME:.")]
NewStyleFile = Annotated[Path, typer.Option("--output", "-o", metavar="FILE", help="The .gplvm file to write.")]
MotionFiles = Annotated[
    list[Path],
    typer.Option(
        "--output", "-o", metavar="FILE", help="A .bvh, .glb, .c3d, .trc, .csv, .png or .gif. May be repeated."
    ),
]


def load_style(path: Path) -> "StyleModel":
    from gplvm.mocap import StyleModel

    style = gplvm.load(path)
    if not isinstance(style, StyleModel):
        raise ValueError(f"{path} is a model of a table, not a style of motion. Make one with `gplvm mocap fit`.")
    return style


def by_joint(option: str, texts: list[str] | None) -> dict[str, list[float]]:
    """Parse the JOINT=X,Y,Z values of the option with this name."""
    triples: dict[str, list[float]] = {}
    for text in texts or []:
        name, _, numbers = text.rpartition("=")
        try:
            values = [float(number) for number in numbers.split(",")]
        except ValueError:
            values = []
        if not name or len(values) != 3 or not all(map(isfinite, values)):
            raise ValueError(f"{option} is {text!r}. Give a joint and three numbers, as in {option} lhand=10,20,5.")
        if name in triples:
            raise ValueError(f"{option} names {name!r} twice. Give each joint one.")
        triples[name] = values
    return triples
