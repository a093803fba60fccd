"""`gplvm mocap calibrate`: run `StyleModel.calibrate` on a file of markers, and report what it found."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import gplvm
from gplvm.cli.mocap.options import NewStyleFile, Rate, SkeletonFile, StyleFile, Subject, load_style
from gplvm.cli.options import column_names, protect_inputs
from gplvm.cli.privacy import report_rows_held
from gplvm.cli.reading import Reading, with_reading_options
from gplvm.runtime.atomic import replacing

if TYPE_CHECKING:
    from gplvm.mocap import Markers, StyleModel


@with_reading_options
def calibrate(
    model: StyleFile,
    markers: Annotated[Path, typer.Argument(metavar="MARKERS", help="A take in this style: C3D, TRC or CSV.")],
    output: NewStyleFile,
    joints: Annotated[
        list[str] | None,
        typer.Option(metavar="MARKER=JOINT,...", help="Correct the proposed joints. MARKER= leaves a marker out."),
    ] = None,
    skeleton: SkeletonFile = None,
    fps: Rate = None,
    *,
    reading: Reading,
    subject: Subject = None,
) -> None:
    """Learn an actor's bone lengths and where the markers sit, and write a style that tracks that actor."""
    from gplvm.cli.mocap import files

    protect_inputs([output], model, markers)
    take = files.as_markers(files.read(markers, skeleton, fps, reading, subject=subject))
    with replacing(output) as [draft]:
        gplvm.save(calibrate_and_report(load_style(model), take, joints), draft)
    typer.echo(f"Wrote {output}")
    report_rows_held([output])


def calibrate_and_report(style: "StyleModel", take: "Markers", corrections: list[str] | None) -> "StyleModel":
    """Calibrate, and print each joint's markers and the units. The corrections are as `--joints` takes them."""
    joints: dict[str, str | None] = {}
    for text in column_names(corrections):
        marker, equals, joint = text.partition("=")
        if equals:
            joints[marker] = joint or None
        else:
            joints[marker] = marker
    fitted = style.calibrate(take, joints)

    assert fitted.markers_ is not None
    markers_on: dict[str, list[str]] = {}
    for name, joint in zip(fitted.markers_.names, fitted.markers_.joints, strict=True):
        markers_on.setdefault(joint, []).append(name)
    for joint, names in markers_on.items():
        typer.echo(f"{joint}: {', '.join(names)}")
    ratio = fitted.body_.size / style.body_.size
    typer.echo(
        f"Calibrated with {'xyz'[fitted.up_]} up, in the markers' units: about {ratio:.3g} to one of the style's"
    )
    return fitted
