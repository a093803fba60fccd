"""gplvm process fit."""

from typing import Annotated

import typer

from gplvm.atomic import replacing
from gplvm.cli.options import (
    Data,
    Decimal,
    Encoding,
    Missing,
    OutputFolder,
    Seed,
    Sheet,
    Transpose,
    column_names,
    protect_inputs,
    recorded_warnings,
)

_FEWEST_HELD = 3  # runs


def fit(
    data: Data,
    output: OutputFolder,
    states: Annotated[list[str], typer.Option(metavar="A,B", help="The measured columns that change in a run.")],
    feed: Annotated[list[str] | None, typer.Option(metavar="STATE=COL", help="A fed state, and its feed rate.")] = None,
    settings: Annotated[list[str] | None, typer.Option(metavar="A,B", help="Conditions such as temperature.")] = None,
    time: Annotated[str, typer.Option(metavar="COL", help="The column of times.")] = "day",
    run: Annotated[str, typer.Option(metavar="COL", help="The column that tells runs apart.")] = "run",
    product: Annotated[str | None, typer.Option(metavar="COL", help="By default `product`, if there is one.")] = None,
    calibrate: Annotated[bool, typer.Option(help="Set the bands' widths by holding out every third run.")] = True,
    seed: Seed = 0,
    encoding: Encoding = None,
    transpose: Transpose = False,
    decimal: Decimal = None,
    sheet: Sheet = None,
    missing: Missing = None,
) -> None:
    """Fit a table with a row for each time in each run, and write the model and its roll-outs."""
    import pandas as pd

    from gplvm import tables, transfer
    from gplvm.cli.process import files

    protect_inputs(targets := [output / name for name in files.FILES], data)
    for text in feed or []:
        if "=" not in text:
            raise ValueError(f"--feed is {text!r}. Write it as STATE=COL, such as glucose=feed.")
    with recorded_warnings() as warned:
        cells = tables.read_cells(data, tables.Reading(encoding, transpose, decimal, sheet, missing))
        model = transfer.ProcessModel(
            column_names(states, cells),
            feeds=dict(text.split("=", 1) for text in feed or []),
            settings=column_names(settings, cells),
            time=time,
            run=run,
            product=product or ("product" if "product" in cells else None),
            random_state=seed,
        )
        runs = files.runs_for(model, cells)
        whole = files.whole_starts(model, runs)
        # A product's first run is never held out, so that each is known to the fit.
        firsts = runs.drop_duplicates(model.product).index if model.product else runs.index[:1]
        held = [own for own in whole if not own.index.isin(firsts).any()][1::3] if calibrate else []
        with replacing(*targets) as drafts:
            if len(held) >= _FEWEST_HELD:
                later = pd.concat(held)
                model = model.fit(runs.drop(later.index)).calibrate(later).adapt(later)
                typer.echo(f"The bands are calibrated on {len(held)} held-out runs.")
            else:
                model.fit(runs)
                typer.echo(f"The bands are not calibrated{', since too few runs could be held out' * calibrate}.")
            files.write_model(model, runs, drafts, {"data": str(data), "seed": seed, "warnings": warned})
    typer.echo(f"Wrote {', '.join(files.FILES)} in {output}")
