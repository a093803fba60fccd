"""What a map's axes are: how much each adds, and which columns move along it."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from gplvm.assessment.dimensions import gains, in_words, n_needed, percent

_BINS = 8
_STEADY, _UNSTEADY = 0.3, 0.5  # correlations that are worth a mention: with the coordinate, and with its bins
_MOST_NAMES = 3


def dimensions(shares: np.ndarray) -> dict[str, Any]:
    """One that adds nothing by itself, but comes before another that matters, is counted with that."""
    needed, added = n_needed(shares), []
    for number, (gain, share) in enumerate(zip(gains(shares), shares, strict=True), 1):
        text = f"{gain:.0%}" if gain >= 0.005 else "with next" if number < needed else "<1%"
        added.append({"gain": gain, "text": text, "total": percent(share)})
    return {"dimensions": {"verdict": in_words(shares), "needed": needed, "added": added}}


def meaning(coordinate: np.ndarray, values: np.ndarray, names: Sequence[str], *, signed: bool = True) -> str:
    """In words, from what the model expects of some rows. Columns of one name count once.

    Unless they are `signed`, their directions are arbitrary, and they are only said to move.
    """
    varies = np.ptp(values, axis=0) > 1e-12 * np.abs(values).max(0)
    ranks, along = pd.DataFrame(values[:, varies]).rank(), pd.Series(coordinate).rank(method="first")
    ranks, known = (ranks - ranks.mean()) / ranks.std(ddof=0), np.asarray(names, object)[varies]
    steady = ranks.mul((along - along.mean()) / along.std(ddof=0), axis=0).mean().to_numpy()
    binned = (ranks.groupby((along - 1) * _BINS // len(along)).mean() ** 2).mean().to_numpy()
    unsteady = np.sqrt(np.maximum(binned - _BINS / len(along), 0)) * (np.abs(steady) < _STEADY).all()

    parts, ways = [], [("rises", steady, _STEADY), ("falls", -steady, _STEADY), ("swings", unsteady, _UNSTEADY)]
    for verb, strength, least in ways if signed else [("moves", np.abs(steady), _STEADY)]:
        order = np.argsort(-strength, kind="stable")[: (strength >= least).sum()]
        if found := list(dict.fromkeys(known[order])):
            more = f" and {len(found) - _MOST_NAMES:,} more" * (len(found) > _MOST_NAMES)
            parts.append(f"{', '.join(found[:_MOST_NAMES])}{more} {verb[:-1] if found[1:] else verb}")
    return f"{'; '.join(parts)}." if parts else "Nothing follows it over the whole map."


def ends(coordinate: np.ndarray, values: np.ndarray) -> list[np.ndarray]:
    """The average of the tenth of the rows at either end."""
    order, count = np.argsort(coordinate), max(len(coordinate) // 10, 1)
    return [values[own].mean(0).astype(np.float32) for own in (order[:count], order[-count:])]
