"""gplvm campaign."""

import typer

from gplvm.cli.campaign.check import check
from gplvm.cli.campaign.init import init
from gplvm.cli.campaign.next import next_runs

app = typer.Typer(help="Run a campaign of experiments from one settings file and one sheet.", no_args_is_help=True)
for name, command in {"init": init, "next": next_runs, "check": check}.items():
    app.command(name)(command)  # type: ignore[type-var]
