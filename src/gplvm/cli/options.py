"""The arguments that commands share."""

import warnings
from collections.abc import Container, Iterator
from contextlib import contextmanager
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer

Data = Annotated[Path, typer.Argument(metavar="DATA", help="A CSV file with a header. An empty cell is missing.")]
ModelFile = Annotated[Path, typer.Argument(metavar="MODEL", help="A model.gplvm file, as `gplvm fit` writes.")]
OutputFile = Annotated[Path, typer.Option("--output", "-o", metavar="FILE", help="The CSV file to write.")]
OutputFolder = Annotated[Path, typer.Option("--output", "-o", metavar="DIR", help="The folder to write into.")]
Seed = Annotated[int, typer.Option(min=0, max=2**32 - 1, help="The same seed gives the same fit.")]
SizeFactors = Annotated[
    str | None,
    typer.Option("--size-factors", metavar="COL", help="For counts: each row's size. By default, its total."),
]
CheckpointFile = Annotated[
    Path | None, typer.Option(metavar="FILE", help="Keep the fit's progress here, and go on from it if it exists.")
]


class Likelihood(StrEnum):
    gaussian = "gaussian"
    poisson = "poisson"
    negative_binomial = "negative_binomial"


LikelihoodName = Annotated[Likelihood, typer.Option(help="The last two are for raw counts.")]


def column_names(texts: list[str] | None, known: Container[str] = ()) -> list[str]:
    """The names in a repeatable A,B option. A `known` name may hold a comma of its own."""
    return [name.strip() for text in texts or [] for name in ([text] if text in known else text.split(",")) if name]


@contextmanager
def recorded_warnings() -> Iterator[list[str]]:
    """Show each warning once as it comes, and keep its text for the summary."""
    texts: list[str] = []
    show = warnings.showwarning

    def record(message: Warning | str, *details: Any) -> None:
        if str(message) not in texts:
            texts.append(str(message))
            show(message, *details)

    with warnings.catch_warnings():
        warnings.showwarning = record  # type: ignore[assignment]
        yield texts


def protect_inputs(outputs: list[Path], *inputs: Path) -> None:
    for output in outputs:
        if any(output.resolve() == path.resolve() for path in inputs):
            raise ValueError(f"Writing {output} would overwrite an input. Choose another place with -o.")


def require_counts_for(sizes: str | None, likelihood: Likelihood) -> None:
    if sizes is not None and likelihood == Likelihood.gaussian:
        raise ValueError("--size-factors is for counts. Add --likelihood negative_binomial, or leave it out.")


def size_factors(cells: Any, column: str | None) -> Any:
    """The numbers in the column that --size-factors names, if it names one."""
    from gplvm import tables

    if column is None:
        return None
    tables.require_columns(cells, [column], "--size-factors")
    return tables.to_numbers(cells[[column]], cure="")[column].to_numpy()
