"""gplvm campaign check."""

import typer

from gplvm.cli.campaign.options import SettingsFile


def check(settings: SettingsFile) -> None:
    """Say how well held-out runs are predicted and whether other products help, and write the page."""
    from gplvm.cli.campaign.files import Project

    project = Project.read(settings)
    sheet = project.ledger().cells
    typer.echo(result := project.campaign.check(sheet))
    project.write_page(sheet, result)
