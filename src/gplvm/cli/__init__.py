"""The command line. Commands import the library only when they run, so that --help is quick."""

import os
import sys
import warnings
from io import TextIOWrapper

import typer

from gplvm.cli import campaign, mocap, multioutput, process
from gplvm.cli.demo import demo
from gplvm.cli.fill import fill
from gplvm.cli.fit import fit
from gplvm.cli.impute import impute
from gplvm.cli.pseudotime import pseudotime
from gplvm.cli.transform import transform

app = typer.Typer(
    help="Map a table into a few dimensions with error bars, place new rows on the map, and fill gaps.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
for command in (fit, fill, transform, impute, pseudotime, demo):
    app.command()(command)
app.add_typer(campaign.app, name="campaign")
app.add_typer(mocap.app, name="mocap")
app.add_typer(multioutput.app, name="multioutput")
app.add_typer(process.app, name="process")


def main() -> None:
    """Run a command. Bad input ends in one message, with no traceback."""
    os.environ["MPLBACKEND"] = "agg"
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    with warnings.catch_warnings():
        warnings.showwarning = lambda message, *_: typer.echo(f"Warning: {message}", err=True)
        try:
            app()
        except OSError as error:
            cure = " Check the path, its permissions and the free space on the disk." if error.errno else ""
            sys.exit(f"Error: {error}{cure}")
        except MemoryError:
            sys.exit("Error: There is not enough memory. Use fewer rows or columns, or a machine with more memory.")
        except (ValueError, ModuleNotFoundError) as error:
            sys.exit(f"Error: {error}")
