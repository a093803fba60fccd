"""`gplvm mocap fill`: run `fill_gaps` on a file of markers."""

from pathlib import Path
from typing import Annotated

import typer

from gplvm.cli.mocap.options import Rate, Units
from gplvm.cli.options import Seed, protect_inputs
from gplvm.cli.reading import Reading, with_reading_options


@with_reading_options
def fill(
    markers: Annotated[Path, typer.Argument(metavar="MARKERS", help="A C3D, TRC or CSV file.")],
    output: Annotated[Path, typer.Option("--output", "-o", metavar="FILE", help="A C3D, TRC or CSV to write.")],
    max_gap: Annotated[float | None, typer.Option(metavar="SECONDS", help="Leave longer gaps as they are.")] = None,
    fps: Rate = None,
    seed: Seed = 0,
    *,
    reading: Reading,
    units: Units = None,
) -> None:
    """Fill the gaps in markers. Everything else in a C3D file is kept."""
    from gplvm import mocap
    from gplvm.cli.mocap import files
    from gplvm.io.tables import listed
    from gplvm.mocap.body.markers import is_seen, stray_markers

    protect_inputs([output], markers)
    take = files.read(markers, None, fps, reading, units=units)
    if not isinstance(take, mocap.Markers):
        raise ValueError(f"{markers} is a clip, which has no gaps. Give a C3D, TRC or CSV file of markers.")
    with files.writing([output], mocap.Markers) as write:
        filled = mocap.fill_gaps(take, max_gap=max_gap, random_state=seed)
        write.markers(filled)
    is_stray = stray_markers(take)
    n_lost = (~is_seen(take.positions[:, ~is_stray])).sum()
    n_still_lost = (~is_seen(filled.positions[:, ~is_stray])).sum()
    if is_stray.any():
        strays = [name for name, stray in zip(take.names, is_stray, strict=True) if stray]
        typer.echo(f"Left the unlabelled markers as they were: {listed(strays)}")
    typer.echo(f"Filled {n_lost - n_still_lost} of {n_lost} lost points, and wrote {output}")
