"""The arguments that the process commands share."""

from pathlib import Path
from typing import Annotated

import typer

ProcessFile = Annotated[Path, typer.Argument(metavar="MODEL", help="A model.gplvm from `gplvm process`.")]
Plan = Annotated[Path, typer.Argument(metavar="PLAN", help="A table like the runs. Only first rows need the states.")]
