"""What the campaign commands share of their arguments."""

from pathlib import Path
from typing import Annotated

import typer


def named_values(texts: list[str], option: str) -> dict[str, str]:
    """Split each NAME=VALUE of a repeated option."""
    values = {}
    for text in texts:
        name, _, value = (part.strip() for part in text.partition("="))
        if not name or not value or name in values:
            raise ValueError(f"{option} is {text!r}. Write it as NAME=VALUE, once for each name.")
        values[name] = value
    return values


def _require_toml(path: Path) -> Path:
    if path.suffix.lower() != ".toml":
        raise ValueError(f"{path} is no settings file. Give one whose name ends in .toml, such as campaign.toml.")
    return path


SettingsFile = Annotated[
    Path, typer.Argument(metavar="SETTINGS", callback=_require_toml, help="The campaign's .toml file.")
]
