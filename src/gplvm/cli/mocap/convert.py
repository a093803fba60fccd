"""`gplvm mocap convert`: read a clip or markers, and write them in other formats."""

from pathlib import Path
from typing import Annotated

import typer

from gplvm.cli.mocap.options import MotionFiles, Rate, SkeletonFile, Subject, Units
from gplvm.cli.options import protect_inputs
from gplvm.cli.reading import Reading, with_reading_options


@with_reading_options
def convert(
    source: Annotated[Path, typer.Argument(metavar="FILE", help="A BVH or AMC clip, or C3D, TRC or CSV markers.")],
    output: MotionFiles,
    skeleton: SkeletonFile = None,
    fps: Rate = None,
    resample: Annotated[float | None, typer.Option(metavar="FPS", help="Write a clip at this frame rate.")] = None,
    *,
    reading: Reading,
    root: Annotated[str | None, typer.Option(metavar="JOINT", help="Which of a BVH file's skeletons to read.")] = None,
    scale: Annotated[float, typer.Option(help="Multiplies a clip's lengths.")] = 1,
    units: Units = None,
    subject: Subject = None,
) -> None:
    """Write a clip as BVH or glTF, as its joints' positions, or as a picture. Markers go between C3D, TRC and CSV."""
    from gplvm.cli.mocap import files
    from gplvm.mocap.body.motion import Motion, scaled
    from gplvm.mocap.body.units import implied_by_scale

    protect_inputs(output, source)
    take = files.read(source, skeleton, fps, reading, root=root, units=units, subject=subject)
    if scale != 1:
        if not isinstance(take, Motion) or not 0 < scale < float("inf"):
            raise ValueError("--scale takes a positive number, and is for clips. Markers state their own units.")
        take = scaled(take, scale)
        units = units or implied_by_scale(take.skeleton, scale)
    if resample is not None:
        if not isinstance(take, Motion):
            raise ValueError(f"{source} holds markers, and --resample is for clips. Leave it out.")
        take = take.resample(resample)
    with files.writing(output, type(take), units) as write:
        if isinstance(take, Motion):
            write.clip(take)
        else:
            write.markers(take)
    typer.echo(f"Wrote {take} as {', '.join(map(str, output))}")
