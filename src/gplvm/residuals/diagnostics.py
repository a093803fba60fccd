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


class HeldOutChecks(NamedTuple):
    """The results of cross-validation on the training rows."""

    reference: Reference  # their held-out distances, among which a new row's is ranked
    columns: np.ndarray  # (F, 2), each field's skill and coverage


def equivalent_distances(
    members: list[Conditioner], weights: np.ndarray, coded: np.ndarray, left_out: np.ndarray, penalties: np.ndarray
) -> tuple[Distances, np.ndarray]:
    """Each row's equivalent squared distance q with its number n of observed entries, and its worst coded column.

    With v degrees of freedom, q solves

        (v + n) / 2 * log(1 + q / v) = peak log density - (the row's log density - its penalty)

    The densities are those of the `members`, mixed by their `weights`. The member with the largest weight chooses the
    most surprising column. `left_out` has the centre that stands for each row, or -1.
    """
    coded = coded.clip(-_MAX_CODED_VALUE, _MAX_CODED_VALUE)
    n_observed = (~np.isnan(coded)).sum(1)
    by_member = [member.diagnostics(coded, left_out) for member in members]
    peak = logsumexp([each.peak for each in by_member], axis=0, b=weights[:, None])
    log_density = logsumexp([each.log_density for each in by_member], axis=0, b=weights[:, None])
    fall = peak - log_density + penalties
    exponent = np.minimum(2 * fall / (DEGREES_OF_FREEDOM + n_observed), _MAX_EXPONENT)
    squared = DEGREES_OF_FREEDOM * np.expm1(exponent)
    return Distances(squared.clip(0), n_observed), by_member[weights.argmax()].worst
