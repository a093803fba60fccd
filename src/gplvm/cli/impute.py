"""`gplvm impute`: copy a file, with its missing values filled by a saved model."""

from typing import Annotated, Any

import typer

from gplvm.cli.options import Data, FilledFile, ModelFile, SizeFactors, protect_inputs
from gplvm.cli.privacy import report_rows_held
from gplvm.cli.reading import Reading, with_reading_options
from gplvm.runtime.atomic import replacing


@with_reading_options
def impute(
    model: ModelFile,
    data: Data,
    output: FilledFile,
    std: Annotated[bool, typer.Option("--std", help="Add a NAME_std column of error bars for each column.")] = False,
    sizes: SizeFactors = None,
    *,
    reading: Reading,
) -> None:
    """Fill the gaps in a table, and flag unusual rows. Columns are matched by name, and other cells are copied."""
    from gplvm.cli import typed
    from gplvm.cli.filling import FillPlan
    from gplvm.cli.rows import flag_foreign_rows, load_latent_model, per_row_arguments, read_model_columns
    from gplvm.io import tables
    from gplvm.io.tables.filled import require_copyable

    require_copyable(data, output)
    protect_inputs([output], model, data)
    fitted = load_latent_model(model)
    description = fitted.map_.description
    cells = tables.read_cells(data, reading)
    rows = read_model_columns(fitted, cells, sizes)
    with replacing(output) as (draft,):
        arguments = per_row_arguments(fitted, cells, sizes)
        plan = FillPlan.for_model(description, cells, rows)
        if description.typed_columns:
            texts, error_bars = typed.fill_as_text(fitted, cells, rows)
        else:
            texts, error_bars = _fill_numbers_as_text(fitted, cells, rows, arguments)
        added = [plan.blank_unmeasured(error_bars)] if std else []
        scores = flag_foreign_rows(fitted, cells, rows, arguments)
        added.append(scores.loc[:, :"worst_column"])  # the copy has the measured cells already
        plan.write([plan.edits(texts, *added)], draft, output)
    plan.report()
    typer.echo(f"Filled {plan.n_filled} gaps in {len(rows)} rows, and wrote {output}")
    report_rows_held([output])


def _fill_numbers_as_text(fitted: Any, cells: Any, rows: Any, arguments: dict[str, Any]) -> tuple[Any, Any]:
    """Return the text of a model's value for each missing cell, and every cell's standard deviation."""
    import pandas as pd

    values, std = fitted.impute(rows, return_std=True, **arguments)
    texts = {name: cells.format_numbers(name, values[name][column.isna()]) for name, column in rows.items()}
    return pd.DataFrame(texts, rows.index), std.add_suffix("_std")
