"""The arguments that commands share."""

from pathlib import Path
from typing import Annotated

import typer

Data = Annotated[Path, typer.Argument(metavar="DATA", help="A CSV file with a header. An empty cell is missing.")]
ModelFile = Annotated[Path, typer.Argument(metavar="MODEL", help="A model.gplvm file, as `gplvm fit` writes.")]
OutputFile = Annotated[Path, typer.Option("--output", "-o", metavar="FILE", help="The CSV file to write.")]
OutputFolder = Annotated[Path, typer.Option("--output", "-o", metavar="DIR", help="The folder to write into.")]


def protect_inputs(outputs: list[Path], *inputs: Path) -> None:
    for output in outputs:
        if any(output.resolve() == path.resolve() for path in inputs):
            raise ValueError(f"Writing {output} would overwrite an input. Choose another place with -o.")
