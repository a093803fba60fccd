"""What a map's axes are: how much each adds, and which columns move along it, by their rank correlations."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from gplvm.assessment.dimensions import DimensionSummary, percent

_LEAST_CORRELATION = 0.3  # with a coordinate, for a column to be said to rise or fall along it
_LEAST_CORRELATION_RATIO = 0.5  # with the coordinate's bins, for a column to be said to swing
_BINS = 8
_MOST_NAMES = 3  # for each verb, to keep to one line
_LEAST_SHARE = 0.005  # below which a dimension would be said to add 0%
_LEAST_VIEW_SHARE = 0.02  # of a view's variation, for a dimension to be active in it, as in MOFA (Argelaguet, 2018)


def dimensions_card(dimensions: DimensionSummary, item: str) -> dict[str, Any]:
    """Give each dimension's share of the variation, and what it reproduces together with those before it.

    That total starts at the last dimension that is needed. Before it, it would depend on their order more than on
    what each does. A column is called an `item`.
    """
    added = []
    for dim, share in enumerate(dimensions.shares):
        text = percent(share) if share >= _LEAST_SHARE else "<1%"
        total = percent(dimensions.explained[dim]) if dim + 1 >= dimensions.n_needed else ""
        added.append({"gain": share, "text": text, "total": total})
    return {"verdict": dimensions.in_words(item), "needed": dimensions.n_needed, "added": added}


def view_shares(shares: pd.DataFrame) -> list[dict[str, Any]]:
    """Say how much of each view each dimension explains."""
    return [{"view": str(view), "texts": [f"{share:.0%}" for share in row]} for view, row in shares.iterrows()]


def sharing(shares: pd.Series) -> str:
    """Say whether a dimension, which explains these shares of the views, is shared or private."""
    active = [str(view) for view, share in shares.items() if round(share, 2) >= _LEAST_VIEW_SHARE]
    if not active:
        return "It explains little of any view."
    if len(active) == 1:
        return f"Private to {active[0]}."
    if len(active) == len(shares):
        return "Shared by both views." if len(shares) == 2 else "Shared by all views."
    return f"Shared by {', '.join(active[:-1])} and {active[-1]}."


def meaning(coordinate: np.ndarray, values: np.ndarray, names: Sequence[str], *, signed: bool = True) -> str:
    """Say which columns of some decoded rows follow a coordinate. Columns of one name count once.

    A column rises or falls by its Spearman correlation. If none does, one may still swing up and down, which its
    correlation ratio over bins of the coordinate shows. Unless columns are `signed`, they are only said to move.
    """
    varies = np.ptp(values, axis=0) > 1e-12 * np.abs(values).max(0)
    varying_names = np.asarray(names, object)[varies]
    ranks = _standardised(pd.DataFrame(values[:, varies]).rank())
    coordinate_ranks = pd.Series(coordinate).rank(method="first")
    correlations = ranks.mul(_standardised(coordinate_ranks), axis=0).mean().to_numpy()

    if not signed:
        phrases = [_phrase("move", varying_names, np.abs(correlations), _LEAST_CORRELATION)]
    elif (np.abs(correlations) < _LEAST_CORRELATION).all():
        ratios = _correlation_ratios(ranks, coordinate_ranks)
        phrases = [_phrase("swing", varying_names, ratios, _LEAST_CORRELATION_RATIO)]
    else:
        phrases = [
            _phrase("rise", varying_names, correlations, _LEAST_CORRELATION),
            _phrase("fall", varying_names, -correlations, _LEAST_CORRELATION),
        ]
    sentence = "; ".join(phrase for phrase in phrases if phrase)
    return f"{sentence}." if sentence else "Nothing follows it over the whole map."


def average_ends(coordinate: np.ndarray, values: np.ndarray) -> list[np.ndarray]:
    """Return the average of the tenth of the rows at the coordinate's low end, and of the tenth at its high one."""
    order = np.argsort(coordinate)
    count = max(len(coordinate) // 10, 1)
    return [values[end].mean(0).astype(np.float32) for end in (order[:count], order[-count:])]


def _standardised(ranks: Any) -> Any:
    return (ranks - ranks.mean()) / ranks.std(ddof=0)


def _correlation_ratios(standardised: pd.DataFrame, coordinate_ranks: pd.Series) -> np.ndarray:
    """Return the root of the share of each column's variance that lies between the bins, less what chance gives."""
    n_rows = len(coordinate_ranks)
    bins = (coordinate_ranks - 1) * _BINS // n_rows
    between_bins = (standardised.groupby(bins).mean() ** 2).mean().to_numpy()
    return np.sqrt(np.maximum(between_bins - _BINS / n_rows, 0))


def _phrase(verb: str, names: np.ndarray, strengths: np.ndarray, least: float) -> str:
    """Name the columns that are strong enough, the strongest first, as in "a, b, c and 2 more rise"."""
    order = np.argsort(-strengths, kind="stable")
    found = list(dict.fromkeys(names[order[strengths[order] >= least]]))
    if not found:
        return ""
    if len(found) == 1:
        return f"{found[0]} {verb}s"
    subject = ", ".join(found[:_MOST_NAMES])
    if len(found) > _MOST_NAMES:
        subject += f" and {len(found) - _MOST_NAMES:,} more"
    return f"{subject} {verb}"
