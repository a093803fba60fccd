"""One form for the many parameter sets that describe the same model.

The likelihood does not change if a latent dimension is shifted, scaled or reflected together with its inducing points
and lengthscale, or if the dimensions change places. These functions choose among such equivalents.
"""

import numpy as np

from gplvm.core.arrays import Array
from gplvm.core.kernels import Kernel
from gplvm.core.parameters import Latents, Mapping, Parameters
from gplvm.core.priors.base import Prior

_UNINFORMED = 0.95  # a dimension is switched off when its posterior keeps this share of the prior's variance
_WHITE_NOISE = 1e-3  # a lengthscale of this many posterior standard deviations leaves no two rows correlated


def canonicalise(kernel: Kernel, prior: Prior, p: Parameters, n_pinned: int) -> Parameters:
    """Give free dimensions unit variance and a positive skew, and sort all but the first `n_pinned` by relevance."""
    if p.latents.var is None:
        free = prior.free(kernel)
        for family, index in kernel.factors():
            dims = np.arange(len(kernel.families))[index]
            p = _rotate_to_principal_axes(p, dims[free[dims]], centre=family.stationary)
    p = reflect_to_positive_skew(prior, standardise(kernel, prior, p))
    return p.take(order_by_relevance(prior, p, n_pinned))


def standardise(kernel: Kernel, prior: Prior, p: Parameters) -> Parameters:
    """The same model, with each free dimension shifted and scaled to match its prior, and each angle wrapped."""
    mean, var = p.latents
    shift, scale = prior.frame(kernel, p, np.ones(len(mean)))
    mean = kernel.difference((mean - shift) / scale, prior.mean) + prior.mean
    mapping = p.mapping._replace(lengthscales=p.mapping.lengthscales / scale)
    if mapping.inducing is not None:
        mapping = mapping._replace(inducing=(mapping.inducing - shift) / scale)
    if p.dynamics is not None:
        _, decay, frequency = p.dynamics
        p = p._replace(dynamics=np.vstack([np.ones_like(scale), decay, frequency]))
    if var is None:
        return p._replace(latents=Latents(mean), mapping=mapping)
    var = var / scale**2
    return p._replace(latents=Latents(mean, var), mapping=_with_usable_lengthscales(kernel, mapping, var))


def reflect_to_positive_skew(prior: Prior, p: Parameters) -> Parameters:
    """The same standardised model, in which no dimension is skewed to the left unless the user gave its prior."""
    sign = np.where(~prior.anchored & ((p.latents.mean**3).sum(0) < 0), -1.0, 1.0)
    inducing = None if p.mapping.inducing is None else sign * p.mapping.inducing
    return p._replace(
        latents=p.latents._replace(mean=sign * p.latents.mean), mapping=p.mapping._replace(inducing=inducing)
    )


def relevance(prior: Prior, p: Parameters) -> np.ndarray:
    """Shares of the ARD weights 1 / lengthscale^2. A dimension in the user's units is measured against its spread."""
    weights = np.where(prior.anchored, p.latents.mean.var(0), 1.0) / p.mapping.lengthscales**2
    return weights / weights.sum()


def order_by_relevance(prior: Prior, p: Parameters, n_pinned: int) -> np.ndarray:
    """The first `n_pinned` dimensions, and then the others from the most relevant down."""
    others = n_pinned + np.argsort(-relevance(prior, p)[n_pinned:], kind="stable")
    return np.concatenate([np.arange(n_pinned), others])


def active_dimensions(prior: Prior, marginals: Latents) -> np.ndarray:
    """A mask of the dimensions that the data uses. A model of pure noise is given its first latent one."""
    if marginals.var is None:
        return np.ones(len(prior.anchored), bool)
    informed = (marginals.var / prior.var).mean(0) < _UNINFORMED
    active = np.array(prior.anchored | informed)
    n_inputs = prior.observed.sum()
    if not active[n_inputs:].any():
        active[n_inputs] = True
    return active


def _with_usable_lengthscales(kernel: Kernel, mapping: Mapping, var: Array) -> Mapping:
    """Raise any lengthscale that is so short that the kernel is white noise, to one at which it still is.

    On data with no structure the bound is flat there, and the optimiser can drift on until the kernel overflows.
    """
    least_std = np.sqrt(np.minimum(var.min(0), 1))
    shortest = np.where(kernel.stationary, _WHITE_NOISE * least_std, 0)
    return mapping._replace(lengthscales=np.maximum(mapping.lengthscales, shortest))


def _rotate_to_principal_axes(p: Parameters, dims: np.ndarray, *, centre: bool) -> Parameters:
    """Rotate these dimensions of point latents. Once they are measured in lengthscales, the kernel is blind to that."""
    if len(dims) < 2:
        return p
    lengthscales = np.array(p.mapping.lengthscales)
    scaled = p.latents.mean[:, dims] / lengthscales[dims]
    if centre:
        scaled = scaled - scaled.mean(0)
    _, ascending_axes = np.linalg.eigh(scaled.T @ scaled)
    transform = np.eye(len(lengthscales))
    transform[np.ix_(dims, dims)] = ascending_axes[:, ::-1] / lengthscales[dims, None]
    lengthscales[dims] = 1
    inducing = None if p.mapping.inducing is None else p.mapping.inducing @ transform
    mapping = p.mapping._replace(inducing=inducing, lengthscales=lengthscales)
    return p._replace(latents=Latents(p.latents.mean @ transform), mapping=mapping)
