"""gplvm impute."""

from typing import Annotated, Any

import typer

from gplvm.atomic import replacing
from gplvm.cli.options import (
    Data,
    Decimal,
    Encoding,
    Missing,
    ModelFile,
    OutputFile,
    Sheet,
    SizeFactors,
    Transpose,
    protect_inputs,
)


def impute(
    model: ModelFile,
    data: Data,
    output: OutputFile,
    std: Annotated[bool, typer.Option("--std", help="Add a NAME_std column of error bars for each column.")] = False,
    sizes: SizeFactors = None,
    encoding: Encoding = None,
    transpose: Transpose = False,
    decimal: Decimal = None,
    sheet: Sheet = None,
    missing: Missing = None,
) -> None:
    """Fill the gaps in a table, and flag unusual rows. Columns are matched by name, and other cells are copied."""
    from gplvm import tables
    from gplvm.cli import mixed
    from gplvm.cli.rows import arguments_for, beside, for_model, table_model, verdicts

    protect_inputs([output], model, data)
    fitted = table_model(model)
    cells = tables.read_cells(data, tables.Reading(encoding, transpose, decimal, sheet, missing))
    numbers = for_model(fitted, cells, sizes)
    with replacing(output) as (draft,):
        arguments = arguments_for(fitted, cells, sizes)
        if hasattr(fitted, "kinds_"):
            (result, doubts), n_gaps = mixed.filled(fitted, cells, numbers), mixed.n_gaps(fitted, numbers)
        else:
            (result, doubts), n_gaps = _filled(fitted, cells, numbers, arguments), numbers.isna().sum().sum()
        result = beside(result, doubts) if std else result
        tables.write_table(beside(result, verdicts(fitted, cells, numbers, arguments)), draft, like=output)
    typer.echo(f"Filled {n_gaps} gaps in {len(numbers)} rows, and wrote {output}")


def _filled(fitted: Any, cells: Any, numbers: Any, arguments: dict[str, Any]) -> tuple[Any, Any]:
    from gplvm.cli.rows import beside

    filled, spread = fitted.impute(numbers, return_std=True, **arguments)
    guesses = filled.apply(lambda column: cells.written(column.name, column))
    result = beside(cells.text(cells, numbers.columns), guesses.drop(columns=list(cells), errors="ignore"))
    result[numbers.columns] = result[numbers.columns].mask(numbers.isna(), guesses)
    return result, spread.add_suffix("_std")
