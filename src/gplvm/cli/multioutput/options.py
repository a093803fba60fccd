"""The arguments that the multi-output commands share."""

from pathlib import Path
from typing import Annotated, Any

import typer

TaskModelFile = Annotated[Path, typer.Argument(metavar="MODEL", help="A model.gplvm from `gplvm multioutput`.")]
Outputs = Annotated[
    list[str],
    typer.Option("--outputs", "-y", metavar="A,B", help="The measured column, or in a wide table one for each task."),
]
Errors = Annotated[list[str] | None, typer.Option("--std", metavar="A,B", help="Columns of known standard errors.")]
Task = Annotated[str | None, typer.Option(metavar="NAME", help="The task of every row, in place of a task column.")]


def aim(goal: str) -> str | float:
    try:
        return goal if goal in ("max", "min") else float(goal)
    except ValueError:
        raise ValueError(f"--goal is {goal!r}. Give max, min or a target value.") from None


def named_texts(texts: list[str] | None, option: str, form: str) -> dict[str, str]:
    for text in texts or []:
        if "=" not in text:
            raise ValueError(f"{option} is {text!r}. Write it as {form}.")
    return dict(text.split("=", 1) for text in texts or [])


def named_numbers(texts: list[str] | None, option: str, form: str) -> dict[str, Any]:
    """The numbers after each name, with None for one that is left empty."""
    settings = {}
    for text in texts or []:
        name, _, values = text.rpartition("=")
        try:
            numbers = [float(value) if value.strip() else None for value in values.split(":")]
        except ValueError:
            numbers = []
        if not name or name.strip() in settings or len(numbers) != form.count(":") + 1:
            raise ValueError(f"{option} is {text!r}. Write it as {form}, once for each name.")
        settings[name.strip()] = numbers
    return settings
