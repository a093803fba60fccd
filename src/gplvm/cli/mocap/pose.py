"""gplvm mocap pose."""

from math import degrees
from pathlib import Path
from typing import Annotated

import typer

from gplvm.cli.mocap.options import MotionFiles, SkeletonFile, StyleFile, by_joint, load_style
from gplvm.cli.options import protect_inputs


def pose(
    model: StyleFile,
    output: MotionFiles,
    target: Annotated[
        list[str] | None, typer.Option(metavar="JOINT=X,Y,Z", help="Where a joint should be. May be repeated.")
    ] = None,
    orientation: Annotated[
        list[str] | None,
        typer.Option(metavar="JOINT=X,Y,Z", help="Its turn from rest, in degrees about the world's X, then Y, then Z."),
    ] = None,
    start: Annotated[Path | None, typer.Option(metavar="CLIP", help="Stay near the last frame of this clip.")] = None,
    skeleton: SkeletonFile = None,
) -> None:
    """Find the most natural pose that meets some targets, and say how far each is missed."""
    from scipy.spatial.transform import Rotation

    from gplvm import mocap
    from gplvm.cli.mocap.files import writing

    protect_inputs(output, model, *([start] if start else []))
    targets, angles = by_joint("--target", target), by_joint("--orientation", orientation)
    if not targets and not angles:
        raise ValueError("There is nothing to aim at. Give one or more, as in --target lhand=10,20,5.")
    turns = {name: Rotation.from_euler("xyz", own, degrees=True) for name, own in angles.items()}
    if skeleton and not start:
        raise ValueError("--skeleton is for an AMC file in --start. Leave it out.")
    with writing(output, mocap.Motion) as write:
        result = load_style(model).pose(targets, start and mocap.read(start, skeleton), turns)
        write(result.motion)
    for name, miss in result.misses.items():
        typer.echo(f"{name} is {miss:.3g} from its target")
    for name, miss in result.angle_misses.items():
        typer.echo(f"{name} is {degrees(miss):.3g} degrees from its orientation")
    typer.echo(f"Wrote {', '.join(map(str, output))}")
