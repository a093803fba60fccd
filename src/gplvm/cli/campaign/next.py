"""gplvm campaign next."""

from typing import Annotated

import typer

from gplvm.cli.campaign.options import SettingsFile


def next_runs(
    settings: SettingsFile,
    number: Annotated[int, typer.Option("--number", "-n", min=1, help="How many runs.")] = 4,
    repeats: Annotated[bool, typer.Option("--repeats", help="Allow a finished run to be made again.")] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Print the runs, and change no file.")] = False,
) -> None:
    """Add the next runs to the sheet, and write the page. Save and close the sheet first."""
    import pandas as pd

    from gplvm.cli.campaign.files import Project

    project = Project.read(settings)
    ledger, campaign = project.ledger(), project.campaign
    runs = campaign.suggest(ledger.cells, number, repeats=repeats)
    for name in (f"{goal.name}_{end}" for goal in campaign.goals_ for end in ("predicted", "predicted_std")):
        runs[name] = runs[name].map(lambda value: float(f"{value:.4g}"))
    typer.echo(runs.dropna(axis=1, how="all").to_string(index=False))
    if not dry_run:
        rows = ledger.add(runs)
        typer.echo(f"Added rows {rows[0]} to {rows[-1]} to {project.sheet}. Fill in their results, or write `failed`.")
        project.write_page(pd.concat([ledger.cells.drop(rows, errors="ignore"), runs.set_axis(rows).astype(object)]))
