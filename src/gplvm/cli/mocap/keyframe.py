"""`gplvm mocap keyframe`: write the motion that `StyleModel.keyframe` makes through keyed poses or targets."""

import re
from pathlib import Path
from typing import Annotated, Any

import typer

from gplvm.cli.mocap.options import ClipUnits, MotionFiles, OutputRate, SkeletonFile, StyleFile, by_joint, load_style
from gplvm.cli.options import protect_inputs

# SECONDS:TARGET, or SECONDS=CLIP with an optional @FRAME.
_KEY = re.compile(r"(?P<time>-?\d*\.?\d+)(?::(?P<target>.+)|=(?P<clip>.+?)(?:@(?P<frame>-?\d+))?)")


def keyframe(
    model: StyleFile,
    output: MotionFiles,
    key: Annotated[
        list[str],
        typer.Option(metavar="SECONDS=CLIP[@FRAME]", help="A pose, or a target as SECONDS:JOINT=X,Y,Z. Repeat it."),
    ],
    skeleton: SkeletonFile = None,
    fps: OutputRate = None,
    units: ClipUnits = None,
) -> None:
    """Make motion that passes through keyed poses or targets."""
    from gplvm import mocap
    from gplvm.cli.mocap.files import writing

    targets: dict[float, list[str]] = {}
    poses: dict[float, Any] = {}
    for text in key:
        match = _KEY.fullmatch(text)
        if not match:
            raise ValueError(f"--key is {text!r}. Give a pose as in 0=walk.bvh@12, or a target as in 1.5:lfoot=2,2,4.")
        time = float(match["time"])
        if time in poses or (match["clip"] and time in targets):
            raise ValueError(f"--key gives a pose and something else at {time:g} seconds. Keep one.")
        if match["target"]:
            targets.setdefault(time, []).append(match["target"])
            continue
        protect_inputs(output, Path(match["clip"]))
        clip = mocap.read(match["clip"], skeleton)
        frame = int(match["frame"] or 0)
        if not -len(clip) <= frame < len(clip):
            raise ValueError(f"{match['clip']} has no frame {frame}. Give one from 0 to {len(clip) - 1}.")
        poses[time] = clip[frame]
    if skeleton and not poses:
        raise ValueError("--skeleton is for an AMC file in --key. Leave it out.")
    protect_inputs(output, model)
    with writing(output, mocap.Motion, units) as write:
        keys = poses | {time: by_joint("--key", texts) for time, texts in targets.items()}
        style = load_style(model)
        motion = style.keyframe(keys, fps=fps).motion
        write.clip(motion, up=style.up_)
    typer.echo(f"Wrote {motion} as {', '.join(map(str, output))}")
