"""A fit in plain words."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from gplvm.assessment.result import Finding

ERROR_BARS = "Error bars span one standard deviation each way. Those of expected values include the noise."
_NAMES = {
    "BayesianGPLVM": "Bayesian GPLVM",
    "DynamicalGPLVM": "GPLVM with dynamics",
    "MultiViewGPLVM": "GPLVM of several views",
    "PCA": "principal component analysis",
    "PPCA": "probabilistic PCA",
    "TableGPLVM": "GPLVM",
}


class Words(NamedTuple):
    """For a row, and for a column."""

    noun: str
    item: str


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def distinct(names: Sequence[str]) -> list[str]:
    repeats = pd.Series(names).groupby(pd.Series(names)).cumcount()
    return [f"{name} ({n + 1})" if n else name for name, n in zip(names, repeats, strict=True)]


def lead(model: Any, n_columns: int, words: Words) -> str:
    name = type(model).__name__
    return (
        f"{counted(len(model.embedding_), words.noun)} of {counted(n_columns, words.item)}, "
        f"laid out by a {_NAMES.get(name, name)} so that similar ones lie close."
    )


def notes(model: Any, words: Words) -> list[str]:
    found = []
    if model.map_.units.counts:
        found.append(f"Counts are scaled to a {words.noun} of average size, except in the table of a known one.")
    if covariates := model.map_.units.covariates.columns:
        found.append(f"These were kept out of the map: {', '.join(covariates)}.")
    return [*found, ERROR_BARS]


def sampling(scene: dict[str, Any], words: Words) -> list[str]:
    text = f"The page holds a random {counted(len(scene['rows']), words.noun)}. Search and lasso see only those."
    return [text] * (len(scene["rows"]) < scene["total"])


def omissions(scene: dict[str, Any], decoder: dict[str, Any], words: Words) -> list[str]:
    """What was left out to keep the page small."""
    found = sampling(scene, words)
    if len(decoder["columns"]) < decoder["varying"].sum():
        found.append(f"The probe shows the {counted(len(decoder['columns']), words.item)} that vary most.")
    return found


def progress(model: Any, findings: Sequence[Finding], *, brief: bool = False) -> dict[str, Any]:
    """The course of the fit, and how it ended, after any other findings. A `brief` fit is meant to stop early."""
    seconds, best = model.history_.T
    names = {"elbo_": "evidence lower bound", "log_likelihood_": "log likelihood"}
    objective = next((name for attribute, name in names.items() if hasattr(model, attribute)), "objective")
    ending = Finding("The fit ran until it stopped improving.", sound=True)
    if not model.converged_:
        # The likelihood of point latents creeps upwards long after their map has settled.
        is_usual = brief or type(model).__name__ == "GPLVM"
        advice = ", as is usual for this model." if is_usual else ". A higher max_iter may improve it."
        ending = Finding(f"The fit ran to its limit of steps{advice}", is_usual)
    return {
        "history": {
            "seconds": seconds[np.isfinite(best)],
            "best": best[np.isfinite(best)],
            "caption": f"The {objective}, which the fit makes as high as it can.",
        },
        "findings": [own._asdict() for own in (*findings, ending)],
    }
