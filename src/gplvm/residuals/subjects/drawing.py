"""Drawing all the unknown cells of a subject together, as deviations from their predictions.

The deviations have the covariance of the joint process. A class, or a quantity with two levels, is drawn first, with
its conditional mean as its probability, and later cells are conditioned on the outcome (Qaqish, 2003).
"""

from typing import NamedTuple

import numpy as np
from scipy.linalg import solve_triangular

from gplvm.core.regression import DenseRegression
from gplvm.residuals.columns.coding import ClassCoder, Coding
from gplvm.residuals.distributions.sampling import draw_indicators
from gplvm.residuals.subjects.process import SubjectProcess, SubjectWindow, spread_traits
from gplvm.residuals.subjects.visits import Visits
from gplvm.residuals.subjects.windows import Cells
from gplvm.runtime.threads import one_blas_thread


class DiscreteColumns(NamedTuple):
    """The coded columns whose draws must be one of a few values."""

    coding: Coding
    field_of_column: np.ndarray  # (D,)
    mask: np.ndarray  # (D,)
    levels: dict[int, np.ndarray]  # the two coded values of each such column that is a quantity

    @classmethod
    def of(cls, coding: Coding) -> "DiscreteColumns":
        mask = np.ones(coding.width, bool)
        levels = {}
        for _, d, quantity in coding.quantities():
            mask[d] = len(quantity.levels) == 2
            if mask[d]:
                levels[d] = quantity.warp.forward(quantity.levels)
        return cls(coding, coding.field_of_column, mask, levels)

    def draw(self, d: int, mean: np.ndarray, uniforms: np.ndarray) -> np.ndarray:
        """Coded values of the field that starts at column d, with these (n, width) means."""
        coder = self.coding.coders[int(self.field_of_column[d])]
        if isinstance(coder, ClassCoder):
            return draw_indicators(coder, mean, uniforms)
        low = float(self.levels[d][0])
        high = float(self.levels[d][1])
        is_high = low + uniforms[:, None] * (high - low) < mean
        return np.where(is_high, high, low)


@one_blas_thread()
def draw_deviations(
    process: SubjectProcess,
    coding: Coding,
    known: np.ndarray,
    means: np.ndarray,
    visits: Visits,
    n: int,
    rng: np.random.Generator,
) -> np.ndarray:
    """(n, N, D) deviations from the coded `means`, which are zero in the `known` entries."""
    discrete = DiscreteColumns.of(coding)
    deviations = np.zeros((n, *known.shape))
    known = known & (~process.is_trait | (visits.first_rows() == np.arange(len(known)))[:, None])
    for window in process.windows(known, visits, in_sequence=True):
        is_discrete = discrete.mask[window.block.columns[window.wanted.columns]]
        order = np.argsort(~is_discrete, kind="stable")
        window = window._replace(wanted=Cells(window.wanted.rows[order], window.wanted.columns[order]))
        rows, columns = window.in_table(window.wanted)
        shift, root = _conditional(process, window, deviations)

        whitened = rng.standard_normal((n, len(rows)))
        start = 0
        while start < is_discrete.sum():
            stop = start + coding.coders[discrete.field_of_column[columns[start]]].width
            cell = slice(start, stop)
            mean = means[rows[cell], columns[cell]] + shift[:, cell] + whitened[:, :start] @ root[cell, :start].T
            drawn = discrete.draw(columns[start], mean, rng.random(n))
            whitened[:, cell] = solve_triangular(root[cell, cell], (drawn - mean).T, lower=True, check_finite=False).T
            start = stop
        deviations[:, rows, columns] = shift + whitened @ root.T
    return spread_traits(deviations, visits, process.is_trait)


def _conditional(
    process: SubjectProcess, window: SubjectWindow, deviations: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The wanted deviations' mean in each draw, given those drawn before, and their covariance's Cholesky factor."""
    given_rows, given_columns = window.in_table(window.given)
    _, wanted_columns = window.in_table(window.wanted)
    prior = window.covariance(window.given, window.given)
    earlier = deviations[:, given_rows, given_columns].T
    regression = DenseRegression(prior + np.diag(process.floors[given_columns]), earlier)
    cross = window.covariance(window.wanted, window.given)
    whitened_cross = regression.whiten(cross)
    covariance = window.covariance(window.wanted, window.wanted) - whitened_cross @ whitened_cross.T
    covariance += np.diag(process.floors[wanted_columns])
    return regression.mean(cross).T, np.linalg.cholesky(covariance)
