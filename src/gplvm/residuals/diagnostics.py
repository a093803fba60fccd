"""How far rows lie from a table's ensemble, on a scale that does not depend on which of their values are missing.

A mixture has no Mahalanobis distance. So a row's log density is converted to the squared Mahalanobis distance that
would give the same fall below the peak under a single Student-t distribution.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import logsumexp

from gplvm.maps.reference import Distances, Reference
from gplvm.residuals.distributions.members import Conditioner
from gplvm.residuals.distributions.mixture import DEGREES_OF_FREEDOM

_MAX_CODED_VALUE = 1e6  # standard deviations, beyond which a square would swamp the other cells' digits
_MAX_EXPONENT = 100  # which keeps a distance finite
_SUSPICIOUS = 2.5  # standard deviations. A row with no residual this large just gets its largest, which spares time.
_SHORT_LIST = 4  # fields, each of which costs a pass through every member


class HeldOutChecks(NamedTuple):
    """The results of cross-validation on the training rows."""

    reference: Reference  # their held-out distances, among which a new row's is ranked
    columns: np.ndarray  # (F, 2), each field's skill and coverage


def equivalent_distances(
    members: list[Conditioner], weights: np.ndarray, coded: np.ndarray, left_out: np.ndarray, penalties: np.ndarray
) -> Distances:
    """Each row's equivalent squared distance q, and its number n of observed entries.

    With v degrees of freedom, q solves

        (v + n) / 2 * log(1 + q / v) = peak log density - (the row's log density - its penalty)

    The densities are those of the `members`, mixed by their `weights`. `left_out` has the centre that stands for each
    row, or -1.
    """
    coded = coded.clip(-_MAX_CODED_VALUE, _MAX_CODED_VALUE)
    n_observed = (~np.isnan(coded)).sum(1)
    by_member = [member.diagnostics(coded, left_out) for member in members]
    peak = logsumexp([each.peak for each in by_member], axis=0, b=weights[:, None])
    log_density = logsumexp([each.log_density for each in by_member], axis=0, b=weights[:, None])
    fall = peak - log_density + penalties
    exponent = np.minimum(2 * fall / (DEGREES_OF_FREEDOM + n_observed), _MAX_EXPONENT)
    squared = DEGREES_OF_FREEDOM * np.expm1(exponent)
    return Distances(squared.clip(0), n_observed)


def worst_fields(
    members: list[Conditioner],
    weights: np.ndarray,
    coded: np.ndarray,
    left_out: np.ndarray,
    field_of_column: np.ndarray,
    is_confirmed: np.ndarray,
) -> np.ndarray:
    """The field of each row that is likeliest to be wrong: that without which the rest of the row is likeliest.

    The first member, which is linear, draws up a short list by its residuals. A mixture's residuals would not do, since
    a wrong cell leads it to a wrong centre, from which the right cells look wrong. A cell in the (N, F) mask
    `is_confirmed` is named only if its row has no other.
    """
    coded = coded.clip(-_MAX_CODED_VALUE, _MAX_CODED_VALUE)
    by_column = np.where(np.isnan(coded), -1, np.abs(members[0].standardised_residuals(coded, left_out)))
    sizes = np.full((len(coded), field_of_column.max() + 1), -1.0)
    np.maximum.at(sizes.T, field_of_column, by_column.T)
    sizes[is_confirmed] = -0.5  # below any residual, and above a missing value
    worst = sizes.argmax(1)

    rows = np.flatnonzero(sizes.max(1) > _SUSPICIOUS)
    if not len(rows):
        return worst
    short_list = np.argsort(-sizes[rows], axis=1, kind="stable")[:, :_SHORT_LIST]
    log_densities = np.empty(short_list.shape)
    for place, fields in enumerate(short_list.T):
        rest = np.where(field_of_column == fields[:, None], np.nan, coded[rows])
        by_member = [member.log_densities(rest, left_out[rows]) for member in members]
        is_measured = sizes[rows, fields] >= 0
        log_densities[:, place] = np.where(is_measured, logsumexp(by_member, axis=0, b=weights[:, None]), -np.inf)
    worst[rows] = short_list[np.arange(len(rows)), log_densities.argmax(1)]
    return worst
