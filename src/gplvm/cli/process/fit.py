"""gplvm process fit: `ProcessModel.fit` on a table of runs."""

from typing import Annotated

import typer

from gplvm.cli.multioutput.options import named_texts
from gplvm.cli.options import Data, OutputFolder, Seed, column_names, protect_inputs, recorded_warnings
from gplvm.cli.reading import Reading, with_reading_options


@with_reading_options
def fit(
    data: Data,
    output: OutputFolder,
    states: Annotated[list[str], typer.Option(metavar="A,B", help="The measured columns that change in a run.")],
    feed: Annotated[list[str] | None, typer.Option(metavar="STATE=COL", help="A fed state, and its feed rate.")] = None,
    settings: Annotated[list[str] | None, typer.Option(metavar="A,B", help="Conditions such as temperature.")] = None,
    time: Annotated[str, typer.Option(metavar="COL", help="The column of times.")] = "day",
    run: Annotated[str, typer.Option(metavar="COL", help="The column that tells runs apart.")] = "run",
    product: Annotated[str | None, typer.Option(metavar="COL", help="By default `product`, if there is one.")] = None,
    seed: Seed = 0,
    *,
    reading: Reading,
) -> None:
    """Fit a table with a row for each time in each run, and write the model and its roll-outs."""
    from gplvm import transfer
    from gplvm.cli.process import files
    from gplvm.io import tables

    protect_inputs([output / name for name in files.FILES], data)
    feeds = named_texts(feed, "--feed", "STATE=COL, such as glucose=feed")
    with recorded_warnings() as warned:
        cells = tables.read_cells(data, reading)
        model = transfer.ProcessModel(
            column_names(states, cells),
            feeds=feeds,
            settings=column_names(settings, cells),
            time=time,
            run=run,
            product=product or ("product" if "product" in cells else None),
            random_state=seed,
        )
        runs = files.read_process_table(model, cells, known_products=())
        with files.drafts_in(output) as drafts:
            model.fit(runs)
            files.report_fit(model)
            files.write_model(model, runs, drafts, {"data": str(data), "seed": seed, "warnings": warned})
