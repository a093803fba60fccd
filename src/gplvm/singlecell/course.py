"""A curve or a ring through the cells that has no more detail than time accounts for.

Cells differ in many ways besides age. Given enough inducing points, a curve would wind through those differences
too. That raises the bound and spoils the order, so the bound cannot choose their number.
"""

from typing import Any

import numpy as np
import pandas as pd

from gplvm.fitting.smoothing import smooth
from gplvm.models.bayesian import BayesianGPLVM

_FEWEST_INDUCING, _MOST_INDUCING = 5, 30
_GROWTH = 1.6
_ENOUGH = 0.03  # of the residual variance
_CELLS, _GENES = 2000, 500  # that are checked


def fit_curve(model: BayesianGPLVM, table: pd.DataFrame, n_captures: int, **arguments: Any) -> None:
    """Start with about an inducing point for each capture, and add more while the residuals still follow time."""
    size = max(n_captures + 1, _FEWEST_INDUCING)
    while True:
        model.set_params(n_inducing=size).fit(table, **arguments)
        if size >= _MOST_INDUCING or _missed(model, table, arguments["covariates"]) < _ENOUGH:
            return
        size = round(size * _GROWTH)


def _missed(model: BayesianGPLVM, table: pd.DataFrame, covariates: pd.DataFrame | None) -> float:
    """The share of the residuals that a finer curve would explain, if the cells were not allowed to move."""
    rng = np.random.default_rng(0)
    cells, genes = rng.permutation(len(table))[:_CELLS], rng.permutation(table.shape[1])[:_GENES]
    latent, known = model.embedding_[cells], None if covariates is None else covariates.iloc[cells]
    expected = model.inverse_transform(latent) + model._covariates.design(known, len(cells)) @ model._covariates.effects
    residuals = np.nan_to_num((table.iloc[cells].to_numpy() - expected) / model.noise_std_)[:, genes]
    ring = bool(model._posterior.kernel.having("periodic")[0])
    points = latent[:, 0] / (2 * np.pi) % 1 if ring else (latent[:, 0] - latent.min()) / (np.ptp(latent) + 1e-12)
    left = smooth(points, residuals, points[:1], periodic=ring).noise
    return float(np.nan_to_num(1 - left.sum() / (residuals.var(0, ddof=1).sum() + 1e-300)))
