"""`gplvm mocap track`: run `StyleModel.track` on a file of markers, after calibrating if they are on the skin."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from gplvm.cli.mocap.calibrate import calibrate_and_report
from gplvm.cli.mocap.options import Axis, MotionFiles, Rate, SkeletonFile, StyleFile, Subject, Units, load_style
from gplvm.cli.options import column_names, protect_inputs
from gplvm.cli.reading import Reading, with_reading_options

if TYPE_CHECKING:
    from gplvm.mocap import Markers, StyleModel

# With so many well-known skin markers, the command calibrates without being asked. Calibration needs three.
_MIN_SKIN_MARKERS = 3


@with_reading_options
def track(
    model: StyleFile,
    markers: Annotated[Path, typer.Argument(metavar="MARKERS", help="C3D, TRC or CSV, or a clip to take them from.")],
    output: MotionFiles,
    joints: Annotated[
        list[str] | None,
        typer.Option(metavar="A,B=C", help="The markers to use, as JOINT or MARKER=JOINT. By default, all of them."),
    ] = None,
    scale: Annotated[
        float | None,
        typer.Option(help="Multiplies the markers, to put them in the clips' units. By default, as needed."),
    ] = None,
    up: Annotated[Axis | None, typer.Option(help="The markers' up axis, if it is not that of the clips.")] = None,
    noise: Annotated[float | None, typer.Option(help="Their error, in the clips' units. More is smoother.")] = None,
    skeleton: SkeletonFile = None,
    fps: Rate = None,
    *,
    reading: Reading,
    calibrate: Annotated[
        bool, typer.Option("--calibrate", help="First learn the actor, as is done anyway for well-known skin markers.")
    ] = False,
    smooth: Annotated[bool, typer.Option(help="Use later frames too, and keep planted feet still.")] = True,
    units: Units = None,
    subject: Subject = None,
) -> None:
    """Turn a few markers, some of which may be lost at times, into whole-body motion."""
    import numpy as np
    from scipy.spatial.transform import Rotation

    from gplvm import mocap
    from gplvm.cli.mocap import files
    from gplvm.mocap.body.units import is_known, metres_per_unit, unit_of_length
    from gplvm.mocap.tracking.marker_sets import select_markers, sites_by_name

    protect_inputs(output, model, markers)
    if scale is not None and not 0 < scale < np.inf:
        raise ValueError(f"--scale is {scale}. Give a positive number, such as 0.1 from millimetres to centimetres.")
    take = files.as_markers(files.read(markers, skeleton, fps, reading, units=units, subject=subject), units)
    style = load_style(model)
    is_placed = scale not in (None, 1) or up is not None
    if calibrate and is_placed:
        raise ValueError("--calibrate finds the units and the up axis. Leave out --scale and --up.")
    with files.writing(output, mocap.Motion, units) as write:
        joint_names = style.skeleton_.joint_names
        skin_markers = sites_by_name(style.skeleton_, take.names).keys() - set(joint_names)
        # A calibrated style, or any of these options, already says how the markers relate to the skeleton.
        is_set_up = style.markers_ is not None or joints or is_placed
        if calibrate or (len(skin_markers) >= _MIN_SKIN_MARKERS and not is_set_up):
            style = calibrate_and_report(style, take, joints)
            joints = None  # they were corrections to the calibration
            scale = 1
        if scale is None:
            scale = _scale_to_style(take, style)

        if style.markers_ is not None and not joints and style.markers_.columns_in(take.names):
            positions, labels = select_markers(take, None, style.markers_)
        else:
            columns, labels = _columns_and_joints(joints, take.names, joint_names, markers)
            positions = take.positions[:, columns]

        style_up = np.eye(3)[style.up_]
        markers_up = style_up if up is None else np.eye(3)[up.number]
        to_style_axes = Rotation.from_rotvec(np.cross(markers_up, style_up) * np.pi / 2).as_matrix()
        result = style.track(scale * positions @ to_style_axes.T, labels, fps=take.fps, noise=noise, smooth=smooth)
        if take.units is not None and is_known(take.units):
            write.units = unit_of_length(metres_per_unit(take.units) / scale)
        write.clip(result.motion, up=style.up_, take=take)
    lost = np.isnan(result.misses).mean()
    typer.echo(f"Tracked {len(positions)} frames at {take.fps:g} frames/s from {len(labels)} markers, {lost:.1%} lost")
    typer.echo(f"They are missed by {np.nanmean(result.misses):.3g} on average, {np.nanmax(result.misses):.3g} at most")
    typer.echo(f"Wrote {', '.join(map(str, output))}")


def _scale_to_style(take: "Markers", style: "StyleModel") -> float:
    """From the markers' stated unit to the skeleton's likely one, unless they fit the body better as they are."""
    import numpy as np

    from gplvm.mocap.body.markers import span
    from gplvm.mocap.body.units import is_known, likely_unit, metres_per_unit

    style_units = likely_unit(style.skeleton_)
    relative_span = span(take.positions) / style.body_.size
    if take.units is None or not is_known(take.units) or not relative_span:
        return 1
    scale = metres_per_unit(take.units) / metres_per_unit(style_units)
    if abs(np.log(scale * relative_span)) >= abs(np.log(relative_span)):
        return 1
    typer.echo(
        f"The markers are in {take.units}, and the style seems to be in {style_units}: using --scale {scale:.6g}"
    )
    return scale


def _columns_and_joints(
    texts: list[str] | None, markers: list[str], joints: list[str], path: Path
) -> tuple[list[int], list[str]]:
    """The numbers of the markers that `--joints` chooses, and their joints. By default all are named after joints."""
    from gplvm.io.tables import listed

    if not texts:
        unknown = [name for name in markers if name not in joints]
        if unknown:
            raise ValueError(
                f"These markers are not named after joints: {listed(unknown)}. "
                f"Choose some with --joints MARKER=JOINT,..., and add --calibrate if they are on the skin. "
                f"The joints are {', '.join(joints)}."
            )
        return list(range(len(markers))), markers
    columns = []
    chosen_joints = []
    for text in column_names(texts):
        marker, _, joint = text.partition("=")
        if marker not in markers:
            raise ValueError(f"--joints names {marker!r}, which is not in {path}. Choose from: {', '.join(markers)}.")
        columns.append(markers.index(marker))
        chosen_joints.append(joint or marker)
    return columns, chosen_joints
