"""`gplvm mocap generate`: write the motion that `StyleModel.generate` makes."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from gplvm.cli.mocap.options import ClipUnits, MotionFiles, OutputRate, SkeletonFile, StyleFile, load_style
from gplvm.cli.options import Seed, protect_inputs

if TYPE_CHECKING:
    import numpy as np


def generate(
    model: StyleFile,
    output: MotionFiles,
    seconds: Annotated[float | None, typer.Option(help="How long. By default, what the path takes.")] = None,
    path: Annotated[
        Path | None, typer.Option(metavar="TABLE", help="Points on the ground, in columns such as x and z.")
    ] = None,
    start: Annotated[Path | None, typer.Option(metavar="CLIP", help="Begin with the last frame of this clip.")] = None,
    end: Annotated[Path | None, typer.Option(metavar="CLIP", help="Finish with the first frame of this clip.")] = None,
    skeleton: SkeletonFile = None,
    fps: OutputRate = None,
    seed: Seed = 0,
    units: ClipUnits = None,
) -> None:
    """Make new motion in a style: free, along a path, or between two poses."""
    from gplvm import mocap
    from gplvm.cli.mocap.files import writing

    protect_inputs(output, model, *filter(None, [path, start, end]))
    if seconds is None and path is None:
        raise ValueError("Say how long with --seconds, or where to go with --path.")
    if skeleton and not (start or end):
        raise ValueError("--skeleton is for an AMC file in --start or --end. Leave it out.")
    with writing(output, mocap.Motion, units) as write:
        style = load_style(model)
        points = None if path is None else _read_path(path, style.up_)
        start_clip = None if start is None else mocap.read(start, skeleton)
        end_clip = None if end is None else mocap.read(end, skeleton)
        motion = style.generate(seconds, start_clip, end_clip, points, fps, seed).motion
        write.clip(motion, up=style.up_)
    typer.echo(f"Wrote {motion} as {', '.join(map(str, output))}")


def _read_path(path: Path, up: int) -> "np.ndarray":
    """The points in a table that has a column for each axis along the ground."""
    from gplvm.io import tables

    cells = tables.read_cells(path, tables.ReadOptions())
    columns = {name.lower(): name for name in cells}
    first, second = (name for axis, name in enumerate("xyz") if axis != up)
    if first not in columns or second not in columns:
        raise ValueError(f"{path} needs the columns {first} and {second}, with a row for each point.")
    return cells.numbers([columns[first], columns[second]]).to_numpy()
