"""The files of a campaign: reading its TOML settings and its sheet, and writing its page."""

import tomllib
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd
import typer

from gplvm.cli.multioutput.files import read_descriptor_table
from gplvm.cli.privacy import report_rows_held
from gplvm.io import tables
from gplvm.io.tables.appending import AppendOnlySheet, require_appendable
from gplvm.io.text import decode
from gplvm.runtime.atomic import replacing
from gplvm.transfer import Campaign
from gplvm.transfer.campaign.checking import Check
from gplvm.transfer.campaign.page import page
from gplvm.transfer.campaign.percentages import factor_is_in_points, response_is_in_points
from gplvm.transfer.design.factors import CategoricalFactor
from gplvm.transfer.design.settings import is_number, require_known_keys

_SETTING_TYPES: dict[str, Any] = {
    "sheet": str,
    "tab": str,
    "task_column": str,
    "task": str | int,
    "seed": int,
    "factors": dict,
    "goals": dict,
    "constraints": list,
    "descriptors": dict,
}


class CampaignFiles(NamedTuple):
    """A campaign, and where its files are. The paths in a settings file are relative to it."""

    path: Path  # of the settings file
    campaign: Campaign
    sheet: Path
    tab: str | None  # of a workbook

    @classmethod
    def read(cls, path: Path, text: str | None = None) -> "CampaignFiles":
        """Read a settings file, or the `text` that is to be written there."""
        settings = _read_settings(path, text)
        descriptors = {
            column: read_descriptor_table(path.parent / str(file))
            for column, file in settings.get("descriptors", {}).items()
        }
        campaign = Campaign(
            factors=settings.get("factors", {}),
            goals=settings.get("goals", {}),
            task_column=settings.get("task_column"),
            task=settings.get("task"),
            constraints=settings.get("constraints", ()),
            random_state=settings.get("seed", 0),
            descriptors=descriptors,
        )
        sheet = path.parent / settings["sheet"]
        require_appendable(sheet)
        return cls(path, campaign, sheet, settings.get("tab"))

    def open_sheet(self) -> AppendOnlySheet:
        """Read the sheet, and say which of its columns the campaign does not use."""
        sheet = self.read_sheet()
        unused = [name for name in sheet.cells if name not in self.campaign.columns_]
        if unused:
            typer.echo(f"Not read, as neither factors nor goals: {tables.listed(unused)}")
        return sheet

    def read_sheet(self) -> AppendOnlySheet:
        """The sheet as it is now."""
        if not self.sheet.exists():
            raise ValueError(f"There is no {self.sheet}. Put it back, or correct `sheet` in {self.path}.")
        campaign = self.campaign
        factor_names = [factor.name for factor in campaign.factors_]
        needed = factor_names + [goal.name for goal in campaign.goals_]
        if campaign.task_column is not None:
            needed.append(campaign.task_column)
        text_columns = [campaign.task_column, "reason"]
        for factor in campaign.factors_:
            if isinstance(factor, CategoricalFactor) and not any(map(is_number, factor.classes)):
                text_columns.append(factor.name)
        numeric = [name for name in campaign.columns_ if name not in text_columns]
        return AppendOnlySheet.read(self.sheet, needed, numeric, self.tab, keys=factor_names)

    def add_runs(self, sheet: AppendOnlySheet, runs: pd.DataFrame) -> range:
        """Add suggested runs to the sheet, and return their rows. A percentage is written as its column is read."""
        campaign = self.campaign
        in_points = [
            factor.name for factor in campaign.factors_ if factor_is_in_points(factor, sheet.cells[factor.name])
        ]
        for goal in campaign.goals_:
            if response_is_in_points(goal, sheet.cells[goal.name]):
                in_points += goal.prediction_columns
        return sheet.add(runs, in_points)

    def write_page(self, sheet: pd.DataFrame, check: Check | None = None) -> None:
        """Write the page beside the settings file. Without a `check`, it makes that of the task to improve."""
        check = check or self.campaign.check(sheet, other_tasks=False)
        target = self.path.with_suffix(".html")
        with replacing(target) as (draft,):
            draft.write_text(page(self.campaign, sheet, self.path.stem, check), "utf-8")
        typer.echo(f"Wrote {target}")
        report_rows_held([self.sheet, target])


def _read_settings(path: Path, text: str | None) -> dict[str, Any]:
    """Parse the TOML, and check the names and types of its top-level settings."""
    if text is None:
        if not path.exists():
            raise ValueError(f"There is no {path}. Check its name, or make it with `gplvm campaign init`.")
        text = decode(path.read_bytes(), path).content
    try:
        settings = tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        raise ValueError(f"{path} is not TOML: {error}. Correct it, and put text in quotes.") from None
    require_known_keys(settings, _SETTING_TYPES, str(path))
    required = {"sheet": None}  # which fails the check unless the file sets it
    for key, value in (required | settings).items():
        if not isinstance(value, _SETTING_TYPES[key]):
            raise ValueError(f"In {path}, `{key}` is {value!r}. Write it as the manual's page on campaigns does.")
    return settings
