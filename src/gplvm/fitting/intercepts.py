"""How far a new group lies from every point on the map: the variance of its random intercepts.

The fit's own residuals cannot tell, since a mapping with enough dimensions passes through each of a few groups. So the
mapping is conditioned again without some groups, and the variance is that under which those are likeliest. It errs
low, since the other groups keep latent points on which the held-out ones had a say.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.optimize import minimize_scalar

from gplvm.core.conditional import ConditionalPosterior
from gplvm.core.parameters import Latents, Mapping, Parameters
from gplvm.data import folds
from gplvm.fitting.optimise.arrangement import Arrangement
from gplvm.fitting.problem import Problem
from gplvm.fitting.solution import condition_on
from gplvm.maps.placing.density import Density
from gplvm.maps.placing.group_sums import GroupedRows
from gplvm.maps.placing.groups import GroupPlacer

_FOLDS = 5
_MOST_HELD_OUT = 100  # groups, which settle one number well enough
_SHARES = (1e-4, 2.0)  # of the variance between groups, within which that of the intercepts is sought
_LOG_TOLERANCE = 0.3  # a standard deviation is then within a sixth
_LEAST_GAIN = 2.0  # nats; less could be chance, and then there are no intercepts


class _Fold(NamedTuple):
    placer: GroupPlacer  # under a mapping that lacks the rows
    rows: GroupedRows


def intercept_variances(problem: Problem, p: Parameters, density: Density, seed: int) -> np.ndarray:
    """(D,): one share of each column's variance between groups. `p` is the fit of the problem."""
    prior = problem.prior
    rows = GroupedRows(problem.values, np.asarray(prior.mean[:, prior.observed]), np.asarray(prior.groups))
    between_groups = pd.DataFrame(rows.values).groupby(rows.groups).mean().var(ddof=0).fillna(0).to_numpy()

    rng = np.random.default_rng(seed)
    ranks = rng.permutation(rows.groups.max() + 1)[rows.groups]
    fold_of_row = np.where(ranks < _MOST_HELD_OUT, folds.by_group(ranks, _FOLDS), folds.NEVER_HELD_OUT)
    held_out = [
        _Fold(
            GroupPlacer(_conditioned(problem, p.latents, p.mapping, split.training), density), rows.take(split.held_out)
        )
        for split in folds.splits(fold_of_row)
    ]

    def log_density(share: float) -> float:
        return sum(fold.placer.log_density(fold.rows, share * between_groups) for fold in held_out)

    best = minimize_scalar(
        lambda log_share: -log_density(np.exp(log_share)), bounds=np.log(_SHARES), options={"xatol": _LOG_TOLERANCE}
    )
    if -best.fun - log_density(0) < _LEAST_GAIN:
        return np.zeros(len(between_groups))
    return np.exp(best.x) * between_groups


def _conditioned(problem: Problem, latents: Latents, mapping: Mapping, is_kept: np.ndarray) -> ConditionalPosterior:
    """The posterior from only some of the rows, at their fitted latent points."""
    assert latents.var is not None
    arranged = Arrangement(problem.rows(np.flatnonzero(is_kept)), n_rows=len(is_kept))
    padded = arranged.pad(Parameters(Latents(latents.mean[is_kept], latents.var[is_kept]), mapping))
    posterior = condition_on(arranged, padded.latents, padded.mapping).posterior
    trimmed = posterior.trimmed(problem.size.n_inducing, problem.values.shape[1])
    return ConditionalPosterior.split(trimmed, int(problem.prior.observed.sum()))
