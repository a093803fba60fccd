"""One form for the many parameter sets that describe the same model."""

import numpy as np

from gplvm.core.kernels import Kernel
from gplvm.core.parameters import Parameters
from gplvm.core.priors import Prior, best_frame, offset

_UNINFORMED = 0.95  # a dimension is switched off when its posterior keeps this share of the prior's variance


def canonical(kernel: Kernel, prior: Prior, p: Parameters, n_pinned: int) -> Parameters:
    """Free dimensions get unit variance and a positive skew, and all but the first `n_pinned` go by relevance."""
    free = prior.free(kernel)
    if not p.is_bayesian:
        for family, _ in kernel.groups():
            p = _principal_axes(p, np.flatnonzero(free & kernel.having(family)), centre=family != "linear")
    shift, scale = best_frame(kernel, prior, p)
    if prior.clock is not None:
        scale = p.dynamics[0]
        p = p._replace(dynamics=np.vstack([np.ones_like(scale), p.dynamics[1:]]))
    mean = offset(kernel, (p.mean - shift) / scale, prior.mean) + prior.mean
    sign = np.where(~prior.anchored & ((mean**3).sum(0) < 0), -1.0, 1.0)
    inducing = sign * (p.inducing - shift) / scale
    p = Parameters(sign * mean, p.var / scale**2, inducing, p.lengthscales / scale, *p[4:])
    order = n_pinned + np.argsort(-relevance(prior, p)[n_pinned:], kind="stable")
    return p.take(np.concatenate([np.arange(n_pinned), order]))


def relevance(prior: Prior, p: Parameters) -> np.ndarray:
    """Shares of 1 / lengthscale^2, with a dimension in the user's own units measured against its spread."""
    weights = np.where(prior.anchored, p.mean.var(0), 1.0) / p.lengthscales**2
    return weights / weights.sum()


def active(prior: Prior, p: Parameters) -> np.ndarray:
    """The dimensions that the data uses. A model of pure noise is given its first."""
    used = prior.anchored | ((p.var / prior.var).mean(0) < _UNINFORMED)
    return used if used.any() else np.arange(len(used)) == 0


def _principal_axes(p: Parameters, dims: np.ndarray, *, centre: bool) -> Parameters:
    """A kernel is blind to rotations of point latents, once they are measured in lengthscales."""
    if len(dims) < 2:
        return p
    mean, inducing, lengthscales = p.mean.copy(), p.inducing.copy(), p.lengthscales.copy()
    scaled = mean[:, dims] / lengthscales[dims]
    about = scaled - centre * scaled.mean(0)
    axes = np.linalg.eigh(about.T @ about)[1][:, ::-1]
    mean[:, dims], inducing[:, dims] = scaled @ axes, inducing[:, dims] / lengthscales[dims] @ axes
    lengthscales[dims] = 1
    return p._replace(mean=mean, inducing=inducing, lengthscales=lengthscales)
