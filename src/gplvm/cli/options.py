"""The arguments and options that commands share, and their checks. `reading.py` has those for reading a table.

Importing this must stay quick, since `gplvm --help` does it.
"""

import warnings
from collections.abc import Container, Iterable, Iterator, Sequence
from contextlib import contextmanager
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer


def _table_file(path: Path) -> Path:
    from gplvm.io.tables import require_writable

    require_writable(path)
    return path


def _folder(path: Path) -> Path:
    from gplvm.io.tables import SUFFIXES

    if path.suffix.lower() in (*SUFFIXES, ".xls", ".html", ".json", ".png", ".gplvm") and not path.is_dir():
        raise ValueError(
            f"This command writes several files into a folder, so it cannot write {path.name}. "
            "Give -o the name of a folder."
        )
    return path


Data = Annotated[
    Path, typer.Argument(metavar="DATA", help="A table: CSV or TSV, gzipped or not, Excel, Parquet, .npy or .h5ad.")
]
ModelFile = Annotated[Path, typer.Argument(metavar="MODEL", help="A model.gplvm file, as `gplvm fit` writes.")]
OutputFile = Annotated[
    Path,
    typer.Option(
        "--output",
        "-o",
        metavar="FILE",
        callback=_table_file,
        help="A .csv, .tsv, .gz, .xlsx or .parquet file to write.",
    ),
]
FilledFile = Annotated[
    Path,
    typer.Option(
        "--output",
        "-o",
        metavar="FILE",
        help="The copy to write: .csv, .tsv, .gz, .xlsx or .parquet. In the input's format, all else stays.",
    ),
]
OutputFolder = Annotated[
    Path, typer.Option("--output", "-o", metavar="DIR", callback=_folder, help="The folder to write into.")
]
Drop = Annotated[list[str] | None, typer.Option(metavar="A,B", help="Columns to leave out.")]
Group = Annotated[
    str | None,
    typer.Option(metavar="COL", help="The column that says whose each row is. By default, an id that repeats."),
]
Time = Annotated[
    str | None, typer.Option(metavar="COL", help="The column that says when each row was measured: numbers or dates.")
]
Kinds = Annotated[
    list[str] | None,
    typer.Option(
        metavar="COL=KIND",
        help="Correct a column's kind: number, count, ordinal, class, or levels in order (S,M,L). Can be repeated.",
    ),
]
Seed = Annotated[int, typer.Option(min=0, max=2**32 - 1, help="The same seed gives the same fit.")]
SizeFactors = Annotated[
    str | None,
    typer.Option("--size-factors", metavar="COL", help="For counts: each row's size. By default, its total."),
]
CheckpointFile = Annotated[
    Path | None, typer.Option(metavar="FILE", help="Keep the fit's progress here, and go on from it if it exists.")
]


class LikelihoodChoice(StrEnum):
    gaussian = "gaussian"
    poisson = "poisson"
    negative_binomial = "negative_binomial"


LikelihoodName = Annotated[LikelihoodChoice, typer.Option(help="The last two are for raw counts.")]


def column_names(texts: list[str] | None, known: Container[str] = ()) -> list[str]:
    """Return the names in a repeatable A,B option. A `known` name may itself hold a comma."""
    names = []
    for text in texts or []:
        parts = [text] if text in known else text.split(",")
        names += [part.strip() for part in parts if part]
    return names


def report_columns(
    cells: Any,
    used: Iterable[str],
    dropped: Iterable[str] = (),
    *,
    by_role: bool = False,
    inputs: Sequence[str] = (),
    group: str | None = None,
) -> None:
    """Say which of a table's columns are used, and which are not. They are chosen by name, or else `by_role`."""
    from gplvm.io.tables import listed

    if cells.guessed_encoding:
        typer.echo(f"{cells.path} is read as {cells.guessed_encoding}. If its letters look wrong, give --encoding.")
    _report_header(cells)

    used = list(used)
    dropped = list(dropped)
    typer.echo(f"{'Fitting' if by_role else 'Using'} {len(cells)} rows of {len(used)} columns: {listed(used)}")
    if inputs:
        typer.echo(f"As inputs: {listed(inputs)}")
    if group is not None:
        typer.echo(f"As the group: {group}")
    accounted_for = {*used, *dropped, *inputs, group}
    set_aside = [name for name in cells if name not in accounted_for]
    if set_aside:
        heading = "Set aside as ids, text or labels" if by_role else "Set aside"
        typer.echo(f"{heading}: {listed(set_aside)}")
    if dropped:
        typer.echo(f"Dropped: {listed(dropped)}")


def _report_header(cells: Any) -> None:
    """Say where the header is, unless it is just the first row."""
    first = cells.header_rows[0]
    last = cells.header_rows[-1]
    if last <= 1:
        return
    rows = f"row {first}" if first == last else f"rows {first} to {last}, whose names are joined"
    skipped = " The rows above it are skipped." if first > 1 else ""
    typer.echo(f"The header of {cells.path} is {rows}.{skipped}")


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


def is_same_file(first: Path, second: Path) -> bool:
    """Ask the file system, which alone knows whether names that differ in case or in their accents are one file."""
    if first.exists() and second.exists():
        return first.samefile(second)
    return first.resolve() == second.resolve()


def protect_inputs(outputs: list[Path], *inputs: Path) -> None:
    """Raise an error if any output is one of the inputs."""
    for output in outputs:
        if any(is_same_file(output, path) for path in inputs):
            raise ValueError(f"Writing {output} would overwrite an input. Choose another place with -o.")


def require_counts_for(sizes: str | None, likelihood: LikelihoodChoice) -> None:
    """Raise an error if --size-factors is given without a likelihood of counts."""
    if sizes is not None and likelihood == LikelihoodChoice.gaussian:
        raise ValueError("--size-factors is for counts. Add --likelihood negative_binomial, or leave it out.")


def size_factors(cells: Any, column: str | None) -> Any:
    """Return the numbers in the column that --size-factors names, if it names one."""
    from gplvm.io import tables

    if column is None:
        return None
    tables.require_columns(cells, [column], "--size-factors")
    return cells.numbers([column])[column].to_numpy()
