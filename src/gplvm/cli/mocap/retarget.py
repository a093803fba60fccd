"""`gplvm mocap retarget`: run `retarget` on a clip, onto the skeleton in another file."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from gplvm.cli.mocap.options import ClipUnits, MotionFiles, Rate, SkeletonFile, load_style
from gplvm.cli.options import column_names, protect_inputs

if TYPE_CHECKING:
    from gplvm.mocap import Motion, Skeleton


def retarget(
    clip: Annotated[Path, typer.Argument(metavar="CLIP", help="The BVH or AMC file to move.")],
    target: Annotated[Path, typer.Argument(metavar="TARGET", help="A clip, an ASF file or a style, for its skeleton.")],
    output: MotionFiles,
    joints: Annotated[
        list[str] | None, typer.Option(metavar="FROM=TO,...", help="Correct the match. FROM= ignores a joint.")
    ] = None,
    skeleton: SkeletonFile = None,
    fps: Rate = None,
    units: ClipUnits = None,
) -> None:
    """Move a clip to a skeleton of other proportions, joint names or rest pose."""
    from gplvm import mocap
    from gplvm.cli.mocap.files import writing

    protect_inputs(output, clip, target)
    pairs = {}
    for text in column_names(joints):
        source_joint, equals, target_joint = text.partition("=")
        if not equals:
            raise ValueError(
                f"--joints has {text!r}. Give a joint of the clip and one of the target, as in lfemur=thigh.L."
            )
        pairs[source_joint] = target_joint or None
    with writing(output, mocap.Motion, units) as write:
        moved = mocap.retarget(mocap.read(clip, skeleton, fps), _read_target(target), pairs)
        write.clip(moved)
    typer.echo(f"Wrote {moved} as {', '.join(map(str, output))}")


def _read_target(path: Path) -> "Skeleton | Motion":
    """A clip of the skeleton where the file has one, since that also shows how it stands."""
    from gplvm import mocap
    from gplvm.mocap.formats.acclaim import read_asf

    suffix = path.suffix.lower()
    if suffix == ".gplvm":
        from gplvm.mocap.model import training_poses  # which imports JAX

        return training_poses(load_style(path))
    if suffix == ".asf":
        return read_asf(path).skeleton
    return mocap.read(path)
