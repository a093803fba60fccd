"""gplvm campaign init: turn the options into a commented TOML settings file, and start a sheet."""

import json
import math
import os
import re
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any

import typer

from gplvm.cli.campaign.options import SettingsFile, named_values
from gplvm.runtime.atomic import replacing

_FACTORS_HEADING = """# Also: {range = [1, 20], whole = true} and {range = [0.001, 1], log = true}.
# Add per_batch = true to a factor that must be the same for a whole batch.
[factors]"""
_GOALS_HEADING = """# Also: {aim = "max", limits = [0, 100]} for what is possible; {within = [-inf, 2]}.
[goals]"""
_CONSTRAINT_EXAMPLES = """# [[constraints]]
# sum = ["water", "ethanol"]
# equals = 1  # or at_least, at_most

# [[constraints]]
# forbid = {solvent = ["ether"], temperature = {range = [35, inf]}}
"""
# Python would read these as numbers, but they are names: 007, the well 1E3, the lot 1_2, and words.
_CODE = re.compile(r"0\d+|\d+E\d+|.*_.*|(?i:[-+]?(nan|inf|infinity))")


def init(
    settings: SettingsFile,
    factor: Annotated[list[str], typer.Option(metavar="NAME=A,B", help="Or NAME=LOW:HIGH[:STEP]. Once for each.")],
    goal: Annotated[list[str], typer.Option(metavar="NAME=max", help="Or min, a target, or LOW:HIGH. Once for each.")],
    runs: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="The .csv or .xlsx sheet, old or new. By default, beside SETTINGS."),
    ] = None,
    tab: Annotated[str | None, typer.Option(metavar="NAME", help="Of a workbook that has several.")] = None,
    task: Annotated[
        str | None, typer.Option(metavar="COL=NAME", help="The column of products, and the one to improve.")
    ] = None,
) -> None:
    """Write a settings file to edit, and an empty sheet unless there is one."""
    import pandas as pd

    from gplvm.cli.campaign.files import CampaignFiles
    from gplvm.io import tables

    if settings.exists():
        raise ValueError(f"{settings} exists already. Edit it, or choose another name.")
    runs = runs or settings.with_suffix(".csv")
    text = _settings_text(Path(os.path.relpath(runs, settings.parent)), tab, task, factor, goal)
    files = CampaignFiles.read(settings, text)
    if runs.exists():
        files.campaign.best(files.open_sheet().cells)  # which checks every cell
        with replacing(settings) as (settings_draft,):
            settings_draft.write_text(text, "utf-8")
        written = str(settings)
    else:
        if tab:
            raise ValueError(f"There is no {runs} to have the tab {tab!r}. Check its name, or leave out --tab.")
        with replacing(settings, runs) as (settings_draft, sheet_draft):
            settings_draft.write_text(text, "utf-8")
            tables.write_table(pd.DataFrame(columns=files.campaign.columns_), sheet_draft, like=runs)
        written = f"{settings} and {runs}"
    typer.echo(f"Wrote {written}. For the first runs: gplvm campaign next {settings}")


def _settings_text(sheet: Path, tab: str | None, task: str | None, factors: list[str], goals: list[str]) -> str:
    """The settings file for these options."""
    lines = [f"sheet = {_toml(sheet.as_posix())}"]
    if tab:
        lines.append(f"tab = {_toml(tab)}")
    if task:
        task_column, task_name = named_values([task], "--task").popitem()
        lines += [f"task_column = {_toml(task_column)}", f"task = {_toml(task_name)}"]
    lines += ["", _FACTORS_HEADING]
    for name, text in named_values(factors, "--factor").items():
        lines.append(f"{_toml(name)} = {_toml(_parse_factor(text))}")
    lines += ["", _GOALS_HEADING]
    for name, text in named_values(goals, "--goal").items():
        lines.append(f"{_toml(name)} = {_toml(_parse_goal(text))}")
    return "\n".join([*lines, "", _CONSTRAINT_EXAMPLES])


def _number_or_text(text: str) -> Any:
    for kind in (int, float):
        with suppress(ValueError):
            return kind(text)
    return text.strip()


def _parse_factor(text: str) -> Any:
    """LOW:HIGH, LOW:HIGH:STEP, or A,B,... If any of a list is text or a code, they all are."""
    if "," not in text:
        match [_number_or_text(part) for part in text.split(":")]:
            case [low, high]:
                return {"range": [low, high]}
            case [low, high, step]:
                return {"range": [low, high], "step": step}
    labels = [part.strip() for part in text.split(",")]
    values = [_number_or_text(label) for label in labels]
    has_names = any(isinstance(value, str) for value in values) or any(map(_CODE.fullmatch, labels))
    return labels if has_names else values


def _parse_goal(text: str) -> Any:
    """max, min, a target, or LOW:HIGH, of which either end may be empty."""
    low, colon, high = text.partition(":")
    if not colon:
        return _number_or_text(text)
    return {"within": [_number_or_text(low) if low else -math.inf, _number_or_text(high) if high else math.inf]}


def _toml(value: Any) -> str:
    """A value as inline TOML. The standard library reads TOML, but cannot write it."""
    if isinstance(value, dict):
        return "{" + ", ".join(f"{key} = {_toml(entry)}" for key, entry in value.items()) + "}"
    if isinstance(value, list):
        return f"[{', '.join(map(_toml, value))}]"
    return json.dumps(value, ensure_ascii=False) if isinstance(value, str) else repr(value)
