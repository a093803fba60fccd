"""gplvm mocap."""

import typer

from gplvm.cli.mocap.convert import convert
from gplvm.cli.mocap.fill import fill
from gplvm.cli.mocap.fit import fit
from gplvm.cli.mocap.pose import pose
from gplvm.cli.mocap.retarget import retarget
from gplvm.cli.mocap.track import track

app = typer.Typer(help="Learn a style of motion from clips, and use it to pose and to track.", no_args_is_help=True)
for command in (fit, pose, track, fill, convert, retarget):
    app.command()(command)
