"""`gplvm mocap pose`: write the pose that `StyleModel.pose` finds, and print its distance from each target."""

from math import degrees
from pathlib import Path
from typing import Annotated

import typer

from gplvm.cli.mocap.options import ClipUnits, MotionFiles, SkeletonFile, StyleFile, by_joint, load_style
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
    units: ClipUnits = None,
) -> None:
    """Find the most natural pose that meets some targets, and say how far each is missed."""
    from scipy.spatial.transform import Rotation

    from gplvm import mocap
    from gplvm.cli.mocap.files import writing

    protect_inputs(output, model, *filter(None, [start]))
    targets = by_joint("--target", target)
    angles = by_joint("--orientation", orientation)
    if not targets and not angles:
        raise ValueError("There is nothing to aim at. Give one or more, as in --target lhand=10,20,5.")
    rotations = {name: Rotation.from_euler("xyz", euler, degrees=True) for name, euler in angles.items()}
    if skeleton and not start:
        raise ValueError("--skeleton is for an AMC file in --start. Leave it out.")
    with writing(output, mocap.Motion, units) as write:
        style = load_style(model)
        start_clip = None if start is None else mocap.read(start, skeleton)
        result = style.pose(targets, start_clip, rotations)
        write.clip(result.motion, up=style.up_)
    for name, distance in result.misses.items():
        typer.echo(f"{name} is {distance:.3g} from its target")
    for name, angle in result.angle_misses.items():
        typer.echo(f"{name} is {degrees(angle):.3g} degrees from its orientation")
    typer.echo(f"Wrote {', '.join(map(str, output))}")
