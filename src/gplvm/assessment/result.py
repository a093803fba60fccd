"""An assessment, and what it comes to in plain words."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from gplvm.assessment.dimensions import in_words, n_needed
from gplvm.maps.reference import FOREIGN_P_VALUE

# Rules of thumb, which decide only the wording of a finding, and whether the page marks it.
_USEFUL_SKILL = 0.1
_LEAST_FAIR_COVERAGE = 0.8
_MOST_FAIR_COVERAGE = 0.97
_MANY_FOREIGN = 3 * FOREIGN_P_VALUE  # three times the share of the rows that chance would flag


class Finding(NamedTuple):
    """A sentence or two about a fit."""

    text: str
    sound: bool  # it gives no cause for concern
    counts_foreign: bool = False  # it is about the rows that are flagged


@dataclass(frozen=True, repr=False, eq=False)
class Assessment:
    """What `gplvm.assess` found. Printing it gives the findings in words.

    Attributes
    ----------
    dimensions : DataFrame
        A row for each of h1, h2 and so on. `explained` is the share of the variation that this dimension and those
        before it reproduce, with the others held at their average.
    columns : DataFrame
        A row for each column. `skill` is 1 if its hidden cells are predicted perfectly, and 0 if no better than by its
        average. `coverage` is the share of them that lie in their 90% intervals. Both are NaN for a constant column.
    rows : DataFrame
        With the data's index. `score` is minus the log of the row's squared Mahalanobis distance from the map,
        relative to a typical row's. `p_value` is the share of ordinary new rows that would score as low, and `foreign`
        says that it is at most 0.01. `worst_column` names the cell that is most surprising, given the rest of the row.
    """

    dimensions: pd.DataFrame
    columns: pd.DataFrame
    rows: pd.DataFrame

    def __repr__(self) -> str:
        return "\n".join(finding.text for finding in findings(self))


def findings(assessment: Assessment, noun: str = "row", item: str = "column") -> list[Finding]:
    """Put an assessment into words, in which a row is called a `noun`, and a column an `item`."""
    figures = main_figures(assessment)
    found = [dimensions_finding(assessment.dimensions["explained"].to_numpy())]
    if figures["skill"] is not None:
        found.append(_skill_finding(assessment.columns["skill"].dropna(), item))
    if figures["coverage"] is not None:
        found.append(_coverage_finding(figures["coverage"]))
    found.append(_foreign_finding(figures["n_foreign"], len(assessment.rows), noun))
    return found


def main_figures(assessment: Assessment) -> dict[str, Any]:
    """Return the figures that summary.json holds. The skill is the columns' median, and the coverage their mean."""
    explained = assessment.dimensions["explained"].to_numpy()
    return {
        "explained": explained.tolist(),
        "n_needed": n_needed(explained),
        "skill": _float_or_none(assessment.columns["skill"].dropna().median()),
        "coverage": _float_or_none(assessment.columns["coverage"].mean()),
        "n_foreign": int(assessment.rows["foreign"].sum()),
    }


def dimensions_finding(shares: np.ndarray) -> Finding:
    """Say how much the dimensions reproduce. This alone can be said without the data."""
    return Finding(in_words(shares), sound=bool(shares[-1] >= _USEFUL_SKILL))


def _skill_finding(skills: pd.Series, item: str) -> Finding:
    median = float(skills.median())
    text = (
        f"Hidden values are predicted with a skill of {median:.2f} in the median {item}, "
        "where 1 is perfect and 0 is no better than its average."
    )
    n_poor = (skills < _USEFUL_SKILL).sum()
    if n_poor:
        text += f" The map says little about {n_poor:,} of the {len(skills):,} {item}s."
    return Finding(text, sound=median >= _USEFUL_SKILL)


def _coverage_finding(coverage: float) -> Finding:
    if coverage < _LEAST_FAIR_COVERAGE:
        verdict = "are too narrow"
    elif coverage > _MOST_FAIR_COVERAGE:
        verdict = "are wider than needed"
    else:
        verdict = "are fair"
    text = f"Error bars {verdict}: 90% intervals hold {coverage:.0%} of hidden values."
    return Finding(text, sound=coverage >= _LEAST_FAIR_COVERAGE)


def _foreign_finding(n_foreign: int, n_rows: int, noun: str) -> Finding:
    verb = "is" if n_foreign == 1 else "are"
    text = f"{n_foreign:,} of the {n_rows:,} {noun}s {verb} flagged as unusual. About 1 in 100 would be by chance."
    return Finding(text, sound=n_foreign <= 1 + _MANY_FOREIGN * n_rows, counts_foreign=True)


def _float_or_none(value: float) -> float | None:
    return None if np.isnan(value) else float(value)
