"""gplvm campaign check: cross-validate the campaign's models on its sheet."""

import typer

from gplvm.cli.campaign.options import SettingsFile
from gplvm.cli.options import recorded_warnings


def check(settings: SettingsFile) -> None:
    """Say how well runs are predicted, whether other products help and which factors matter, and write the page."""
    from gplvm.cli.campaign.files import CampaignFiles

    files = CampaignFiles.read(settings)
    sheet = files.open_sheet().cells
    with recorded_warnings():
        result = files.campaign.check(sheet)
        typer.echo(result)
        files.write_page(sheet, result)
