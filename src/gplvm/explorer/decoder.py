"""A model's mapping as the plain arrays from which the page computes what `inverse_transform` does."""

from typing import Any

import numpy as np

from gplvm.core.kernels import MIXTURES, Kernel
from gplvm.core.posterior import Posterior
from gplvm.models.linear import PPCA

_MOST_NUMBERS = 2_500_000  # 27 MB of the page
_NEGLIGIBLE = 1e-5  # of a variance


def decoder_of(model: Any, order: np.ndarray) -> dict[str, Any]:
    """The mapping to as many of the varying columns as a page has room for, taken in this order of all the columns."""
    f, units = _posterior(model), model._columns
    columns = order[units.varying[order]]
    own = (np.cumsum(units.varying) - 1)[columns]
    new_group = np.isin(np.arange(len(own)), np.unique(f.group[own], return_index=True)[1])
    sizes = np.cumsum(sum(f.basis.shape[1:]) + new_group * f.basis[0].size)
    columns, own = (part[: max((sizes <= _MOST_NUMBERS).sum(), 1)] for part in (columns, own))
    groups, group = np.unique(f.group[own], return_inverse=True)
    return {
        "kind": "map",
        "factors": [_factor(f.kernel, family) for family in dict.fromkeys(f.kernel.families)],
        "lengthscales": f.lengthscales,
        "origin": model._origin + np.zeros(len(f.lengthscales)),
        "centres": f.centres,
        "columns": columns,
        "weights": f.weights.T[own],
        "basis": f.basis[groups].mT,
        "group": group,
        "shrinkage": f.shrinkage[own],
        "signal": np.broadcast_to(f.signal, len(f.group))[own],
        "noise": f.noise[own],
        "offset": np.log(model._counts.rates[columns]) if model._counts else None,
        "scale": units.factor[own],
        "centre": units.mean,
        "varying": units.varying.astype(np.uint8),
    }


def _factor(kernel: Kernel, family: str) -> dict[str, Any]:
    mixture = MIXTURES.get(family) if kernel.as_mixture or family == "rbf" else None
    return {"family": family, "dims": np.flatnonzero(kernel.having(family)), "mixture": mixture}


def _posterior(model: Any) -> Posterior:
    if isinstance(model, PPCA):  # a linear kernel, with a centre on each axis and no doubt about the weights
        stretch, (_, loadings, noise) = model._stretch(), model._factors
        (n_dims, n_columns), kernel = loadings.shape, Kernel(("linear",) * len(stretch))
        no_doubt = np.zeros((1, n_dims, 0)), np.zeros((n_columns, 0)), np.zeros(n_columns, int)
        return Posterior(
            kernel, stretch, np.zeros(()), np.full(n_columns, noise), np.diag(stretch), loadings, *no_doubt
        )
    f = model._posterior
    if model.inducing_points_ is not None:
        return f
    # An exact model's basis is square in its rows. Leaving out an eigenvector changes the variance by at most the
    # share eigenvalue / (eigenvalue + noise), which for most of them is nothing.
    needed = (1 - f.noise[:, None] * f.shrinkage > _NEGLIGIBLE).any(0)
    return f._replace(basis=f.basis[..., needed], shrinkage=f.shrinkage[:, needed])
