"""gplvm campaign next: suggest a batch of runs, and append it to the sheet."""

from typing import Annotated

import typer

from gplvm.cli.campaign.options import SettingsFile, named_values
from gplvm.cli.options import recorded_warnings


def next_runs(
    settings: SettingsFile,
    number: Annotated[int, typer.Option("--number", "-n", min=1, help="How many runs.")] = 4,
    repeats: Annotated[bool, typer.Option("--repeats", help="Allow a finished run to be made again.")] = False,
    fix: Annotated[
        list[str] | None, typer.Option(metavar="NAME=VALUE", help="A factor's value in all these runs. Once for each.")
    ] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Print the runs, and change no file.")] = False,
) -> None:
    """Add the next runs to the sheet, and write the page. Save and close the sheet first."""
    import pandas as pd

    from gplvm.cli.campaign.files import CampaignFiles
    from gplvm.io.tables.appending import require_closed

    files = CampaignFiles.read(settings)
    if not dry_run:
        require_closed(files.sheet)
    sheet = files.open_sheet()
    with recorded_warnings():
        runs = files.campaign.suggest(sheet.cells, number, repeats=repeats, fixed=named_values(fix or [], "--fix"))
        for goal in files.campaign.goals_:
            for name in goal.prediction_columns:
                runs[name] = runs[name].map(lambda value: float(f"{value:.4g}"))
        typer.echo(runs.dropna(axis=1, how="all").to_string(index=False))
        if dry_run:
            return

        rows = files.add_runs(sheet, runs)
        typer.echo(f"Added rows {rows[0]} to {rows[-1]} to {files.sheet}. Fill in their results, or write `failed`.")
        # The new runs may have filled rows that held only formulas. The sheet need not have columns for their reasons.
        earlier = sheet.cells.drop(rows, errors="ignore")
        added = runs.set_axis(rows).astype(object)
        names = [factor.name for factor in files.campaign.factors_]
        added[names] = files.read_sheet().cells.loc[rows, names]  # as they are shown there, such as 45%
        files.write_page(pd.concat([earlier, added]))
