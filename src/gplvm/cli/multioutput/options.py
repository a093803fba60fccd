"""The arguments that the multi-output commands share."""

from pathlib import Path
from typing import Annotated

import typer

TaskModelFile = Annotated[Path, typer.Argument(metavar="MODEL", help="A model.gplvm from `gplvm multioutput`.")]
Outputs = Annotated[
    list[str],
    typer.Option("--outputs", "-y", metavar="A,B", help="The measured column, or in a wide table one for each task."),
]
Errors = Annotated[list[str] | None, typer.Option("--std", metavar="A,B", help="Columns of known standard errors.")]
Task = Annotated[str | None, typer.Option(metavar="NAME", help="The task of every row, in place of a task column.")]
