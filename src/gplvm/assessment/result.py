"""An assessment, and what it comes to in plain words."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from gplvm.assessment.arrangement import BROADLY_REPRODUCIBLE, shift_in_words
from gplvm.assessment.dimensions import DimensionSummary
from gplvm.data.dependence import COPIES, SERIES, SUBJECTS
from gplvm.maps.reference import FOREIGN_P_VALUE

# Rules of thumb, which decide only the wording of a finding, and whether the page marks it.
_USEFUL_SKILL = 0.1
_LEAST_FAIR_COVERAGE = 0.8
_MOST_FAIR_COVERAGE = 0.97
_MANY_FOREIGN = 3 * FOREIGN_P_VALUE  # three times the share of the rows that chance would flag
_LEAST_JUDGED_ROWS = 30  # with fewer, a lack of skill shows nothing
_BEST_COLUMNS = 0.99  # the quantile of the skills that must be useful. Among thousands, the very best is luck.
_CLOSE_FIT = 0.1  # of what as many columns would leave: the variation that a map may leave, to be called close

_HELD_OUT_TOGETHER = {
    SUBJECTS: "Each subject's {noun}s were held out together, so these figures are those of new subjects.",
    SERIES: (
        "Neighbouring {noun}s are alike, as in a time series. They were held out in stretches, "
        "so these figures are those of later {noun}s."
    ),
    COPIES: "Some {noun}s are copies of others, and were held out with them.",
}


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
        before it reproduce, with the others held at their average. `share` is its own part of what they all
        reproduce, which does not depend on their order.
    columns : DataFrame
        A row for each column. `skill` is 1 if its hidden cells are predicted perfectly, and 0 if no better than by its
        average. `coverage` is the share of them that lie in their 90% intervals. Both are NaN for a constant column,
        and the skill for a nearly constant one.
    rows : DataFrame
        With the data's index. `score` is minus the log of the row's squared Mahalanobis distance from the map,
        relative to a typical row's. `p_value` is the share of ordinary new rows that would score as low, and `foreign`
        says that it is at most 0.01. `worst_column` names the cell that is likeliest to be wrong. `measured` is its
        value, and `expected` is what the rest of the row predicts for it.
    held_out_together : tuple of str
        Why training rows were held out in groups: any of "subjects", "series" and "copies".
    predicts_views : bool
        Whether the skill is that of a whole view from the others.
    refit_shift : float or None
        How far a refit moves the training rows, as a share of the map's spread. None if the model made no refits.
    """

    dimensions: pd.DataFrame
    columns: pd.DataFrame
    rows: pd.DataFrame
    held_out_together: tuple[str, ...] = ()
    predicts_views: bool = False
    refit_shift: float | None = None

    def __repr__(self) -> str:
        return "\n".join(finding.text for finding in findings(self))


def findings(assessment: Assessment, noun: str = "row", item: str = "column") -> list[Finding]:
    """Put an assessment into words, in which a row is called a `noun`, and a column an `item`."""
    figures = main_figures(assessment)
    dimensions = dimension_summary(assessment)
    found = [dimensions_finding(dimensions, item)]
    if dimensions.has_structure:
        found += arrangement_findings(assessment.refit_shift, noun)
    found += [
        Finding(_HELD_OUT_TOGETHER[cause].format(noun=noun), sound=True) for cause in assessment.held_out_together
    ]
    if figures["skill"] is not None:
        found.append(_skill_finding(assessment, noun, item))
    if figures["coverage"] is not None:
        found.append(_coverage_finding(figures["coverage"]))
    found.append(_foreign_finding(figures["n_foreign"], len(assessment.rows), noun))
    return found


def main_figures(assessment: Assessment) -> dict[str, Any]:
    """Return the figures that summary.json holds. The skill is the columns' median, and the coverage their mean."""
    dimensions = dimension_summary(assessment)
    return {
        "explained": dimensions.explained.tolist(),
        "shares": dimensions.shares.tolist(),
        "n_needed": dimensions.n_needed,
        "refit_shift": assessment.refit_shift,
        "held_out_together": list(assessment.held_out_together),
        "skill": _float_or_none(assessment.columns["skill"].dropna().median()),
        "coverage": _float_or_none(assessment.columns["coverage"].mean()),
        "n_foreign": int(assessment.rows["foreign"].sum()),
    }


def dimension_summary(assessment: Assessment) -> DimensionSummary:
    """Return the dimensions' shares, and whether they show any structure or only copy the columns."""
    skills = assessment.columns["skill"].dropna()
    can_tell = len(skills) > 1 and len(assessment.rows) >= _LEAST_JUDGED_ROWS and not assessment.predicts_views
    lacks_skill = can_tell and skills.quantile(_BEST_COLUMNS) < _USEFUL_SKILL
    return DimensionSummary(
        explained=assessment.dimensions["explained"].to_numpy(),
        shares=assessment.dimensions["share"].to_numpy(),
        has_structure=not lacks_skill or _fits_closely(assessment),
    )


def dimensions_finding(dimensions: DimensionSummary, item: str = "column") -> Finding:
    """Say how much the dimensions reproduce. This can be said without the data."""
    sound = dimensions.has_structure and dimensions.explained[-1] >= _USEFUL_SKILL
    return Finding(dimensions.in_words(item), sound=bool(sound))


def arrangement_findings(shift: float | None, noun: str) -> list[Finding]:
    """Say whether the arrangement is reproducible, if refits have measured that. This needs no data either."""
    if shift is None:
        return []
    return [Finding(shift_in_words(shift, noun), sound=shift <= BROADLY_REPRODUCIBLE)]


def _fits_closely(assessment: Assessment) -> bool:
    """Say whether few dimensions reproduce far more than as many columns would. Of dependent rows, that is memory."""
    left_by_columns = 1 - len(assessment.dimensions) / max(assessment.columns["coverage"].count(), 1)
    left = 1 - assessment.dimensions["explained"].iloc[-1]
    return not assessment.held_out_together and bool(left < _CLOSE_FIT * left_by_columns)


def _skill_finding(assessment: Assessment, noun: str, item: str) -> Finding:
    skills = assessment.columns["skill"].dropna()
    median = float(skills.median())
    text = (
        f"Hidden values are predicted with a skill of {median:.2f} in the median {item}, "
        "where 1 is perfect and 0 is no better than its average."
    )
    n_poor = (skills < _USEFUL_SKILL).sum()
    if n_poor:
        text += f" The map says little about {n_poor:,} of the {len(skills):,} {item}s."
    if median < _USEFUL_SKILL and _fits_closely(assessment):
        text += f" The {noun}s lie close to it, but where it folds, the other {item}s leave several values possible."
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
