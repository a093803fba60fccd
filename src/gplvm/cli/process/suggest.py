"""gplvm process suggest: `ProcessModel.suggest` on a saved model and one planned run."""

from typing import Annotated

import typer

from gplvm.cli.multioutput.options import named_numbers, parse_goal
from gplvm.cli.options import OutputFile, protect_inputs
from gplvm.cli.process.options import Plan, ProcessFile
from gplvm.cli.reading import Reading, with_reading_options
from gplvm.runtime.atomic import replacing


@with_reading_options
def suggest(
    model: ProcessFile,
    plan: Plan,
    output: OutputFile,
    state: Annotated[str, typer.Option(metavar="NAME", help="The state whose final value matters.")],
    bounds: Annotated[
        list[str],
        typer.Option(metavar="COL=LOW:HIGH", help="A setting, feed or first state to vary, or FEED_start or FEED_end."),
    ],
    goal: Annotated[str, typer.Option(help="max, min, or a target value.")] = "max",
    *,
    reading: Reading,
) -> None:
    """Write the variant of one planned run that is expected to end best, with its bands."""
    from gplvm.cli import rows
    from gplvm.cli.process import files
    from gplvm.io import tables
    from gplvm.transfer.process.recipes import chosen_value

    protect_inputs([output], model, plan)
    fitted = files.load_process_model(model)
    box = named_numbers(bounds, "--bounds", "COL=LOW:HIGH")
    cells = tables.read_cells(plan, reading)
    with replacing(output) as (draft,):
        planned = files.read_process_table(fitted, cells, fitted.products_)
        best = fitted.suggest(planned, state, bounds=box, goal=parse_goal(goal))
        bands = files.simulate_bands(fitted, best)
        tables.write_table(rows.beside(best, bands), draft, like=output)
    low, median, high = bands.iloc[-1][files.band_columns(state)]
    chosen = ", ".join(f"{name} {chosen_value(best, fitted.roles_, name):.4g}" for name in box)
    typer.echo(f"With {chosen}, {state} ends at {median:.4g} (90%: {low:.4g} to {high:.4g}).\nWrote {output}")
