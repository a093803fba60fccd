"""What a page says of its model and its fit, in plain words."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from gplvm.assessment.result import Finding
from gplvm.maps.description import Description

_ERROR_BARS = "Error bars span one standard deviation each way. Those of expected values include the noise."


class Words(NamedTuple):
    """What a page calls things, such as cells and genes."""

    noun: str  # a row
    item: str  # a column


def counted(number: int, noun: str) -> str:
    """Return "1 row" or "2,000 rows"."""
    return f"1 {noun}" if number == 1 else f"{number:,} {noun}s"


def distinct(names: Sequence[str]) -> list[str]:
    """Number the names that are repeated, as in "knee", "knee (2)"."""
    series = pd.Series(names)
    n_earlier = series.groupby(series).cumcount()
    return [f"{name} ({n + 1})" if n else name for name, n in zip(names, n_earlier, strict=True)]


def lead(description: Description, n_rows: int, n_columns: int, words: Words) -> str:
    """Return the sentence under the title."""
    return (
        f"{counted(n_rows, words.noun)} of {counted(n_columns, words.item)}, "
        f"laid out by a {description.title} so that similar ones lie close."
    )


def notes(description: Description, words: Words) -> list[str]:
    """Say how to read the page's values."""
    found = list(description.notes)
    if description.counts:
        found.append(f"Counts are scaled to a {words.noun} of average size, except in the table of a known one.")
    if description.covariates:
        found.append(f"These were kept out of the map: {', '.join(description.covariates)}.")
    return [*found, _ERROR_BARS]


def omissions(scene: dict[str, Any], words: Words) -> list[str]:
    """Say which rows and columns were left out of a scene, to keep the page small."""
    found = []
    n_rows = len(scene["rows"])
    if n_rows < scene["total"]:
        found.append(f"The page holds a random {counted(n_rows, words.noun)}. Search and lasso see only those.")
    n_decoded = len(scene["columns"]["ranked"])
    if n_decoded < scene["columns"]["varying"].sum():
        found.append(f"The probe shows the {counted(n_decoded, words.item)} that vary most.")
    return found


def progress(
    model: Any, findings: Sequence[Finding], *, objective: str = "objective", stops_early: bool = False
) -> dict[str, Any]:
    """Return the scene's history of a fit, and its findings, which end with how the fit ended.

    The model needs only `history_` and `converged_`. One that `stops_early` is meant to run to its limit of steps.
    """
    if model.converged_:
        ending = Finding("The fit ran until it stopped improving.", sound=True)
    elif stops_early:
        ending = Finding("The fit ran to its limit of steps, as is usual for this model.", sound=True)
    else:
        ending = Finding("The fit ran to its limit of steps. A higher max_iter may improve it.", sound=False)
    seconds, best = model.history_.T
    is_finite = np.isfinite(best)
    return {
        "history": {
            "seconds": seconds[is_finite],
            "best": best[is_finite],
            "caption": f"The {objective}, which the fit makes as high as it can.",
        },
        "findings": [finding._asdict() for finding in (*findings, ending)],
    }
