"""`gplvm transform`: place the rows of a file on a saved model's map."""

import typer

from gplvm.cli.options import Data, ModelFile, OutputFile, SizeFactors, protect_inputs
from gplvm.cli.privacy import report_rows_held
from gplvm.cli.reading import Reading, with_reading_options
from gplvm.runtime.atomic import replacing


@with_reading_options
def transform(
    model: ModelFile,
    data: Data,
    output: OutputFile,
    sizes: SizeFactors = None,
    *,
    reading: Reading,
) -> None:
    """Place new rows on a map and in its picture, and flag unusual ones. Columns match by name; others are copied."""
    from gplvm.cli.rows import (
        beside,
        embedding_table,
        flag_foreign_rows,
        load_latent_model,
        per_row_arguments,
        read_model_columns,
    )
    from gplvm.io import tables
    from gplvm.models.base import modelled_columns
    from gplvm.projection import place_rows

    protect_inputs([output], model, data)
    fitted = load_latent_model(model).set_output(transform="default")
    cells = tables.read_cells(data, reading)
    rows = read_model_columns(fitted, cells, sizes)
    with replacing(output) as (draft,):
        arguments = per_row_arguments(fitted, cells, sizes)
        latent, in_picture = place_rows(fitted, rows, **arguments)
        measured = rows.select_dtypes(float).columns.intersection(modelled_columns(fitted))
        carried = cells.text(name for name in cells if name not in measured)
        scores = flag_foreign_rows(fitted, cells, rows, arguments, latent.value)
        tables.write_table(beside(embedding_table(latent, in_picture, carried), scores), draft, like=output)
    typer.echo(f"Placed {len(rows)} rows, and wrote {output}")
    report_rows_held([output])
