"""The priors of the multi-output model's parameters, and the penalty that they add to its objective.

They suit standardised inputs and outputs, and matter only when there are few rows.
"""

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np

from gplvm.core.arrays import Array
from gplvm.core.priors.base import divergence
from gplvm.multitask.kernel import CLASS_DISTANCE, N_CLASS_DIMS, TaskParameters


class LogPrior(NamedTuple):
    """The location and scale of the prior on the log of a positive parameter."""

    location: float
    scale: float


_LOG_PRIORS = {
    "lengthscales": LogPrior(0.3, 1.5),
    "profile_weights": LogPrior(0.0, 3.0),
    "latent_lengthscales": LogPrior(0.7, 1.5),
    "rbf_variance": LogPrior(0.0, 2.0),
    "linear_variances": LogPrior(-3.0, 2.0),
    "bias_variance": LogPrior(-3.0, 2.0),
    "shared_bias_variance": LogPrior(0.0, 1.0),
    "specific_variance": LogPrior(-4.0, 2.0),
    "noise": LogPrior(-3.5, 0.8),
    "task_noise": LogPrior(0.0, 0.7),
    "scales": LogPrior(0.0, 0.7),
    "error_factor": LogPrior(0.0, 3.0),
}
_STUDENT_DOF = 4  # heavy tails, so that clear data can overrule a prior
_AMPLITUDE_SLOPE_STD = 0.15  # the amplitude changes by about 15% for each standard deviation of an input
# Classes give a few rows many ways to be explained, so a model with classes has firmer priors.
_CLASS_POSITION_STD = 0.5  # holds the classes near the origin
_FIRM_LENGTHSCALE_SCALE = 0.4  # holds each near sqrt(inputs), at which the most unlike rows still correlate a little
_TOTAL_MAIN_EFFECT = 2.0  # the inputs' main effects together, relative to their joint term
_N_SHARED_PARAMETERS = 3  # a rough allowance for the parameters that are neither positions nor lengthscales


def log_priors(n_inputs: int, *, with_classes: bool) -> dict[str, LogPrior]:
    """The prior of each positive field of `TaskParameters`, apart from the latent variances."""
    if not with_classes:
        return _LOG_PRIORS
    return _LOG_PRIORS | {
        "lengthscales": LogPrior(np.log(n_inputs) / 2, _FIRM_LENGTHSCALE_SCALE),
        "main_effects": LogPrior(np.log(_TOTAL_MAIN_EFFECT / n_inputs), 1.2),
        "class_distance": LogPrior(np.log(CLASS_DISTANCE), 1.5),
        "descriptor_scales": LogPrior(-0.7, 0.8),
    }


def penalty(params: TaskParameters) -> Array:
    """KL(q(H) || N(0, I)), minus the log prior of the other parameters, up to a constant.

    The logs of positive parameters follow Student's t, except that of the noise, which is normal. With a long tail
    the noise could vanish, since free latent positions can take its place.
    """
    with_classes = params.class_positions is not None
    z_scores = {
        name: jnp.ravel(jnp.log(getattr(params, name)) - prior.location) / prior.scale
        for name, prior in log_priors(len(params.lengthscales), with_classes=with_classes).items()
    }
    normal = jnp.hstack([z_scores.pop("noise"), params.amplitude_slopes / _AMPLITUDE_SLOPE_STD])
    student = jnp.hstack(list(z_scores.values()))

    total = divergence(params.latent_mean, params.latent_var, 1).sum()
    if with_classes:
        total += ((params.class_positions / _CLASS_POSITION_STD) ** 2).sum() / 2
    total += normal @ normal / 2
    return total + (_STUDENT_DOF + 1) / 2 * jnp.log1p(student**2 / _STUDENT_DOF).sum()


def effective_parameters(params: TaskParameters, n_dims: int) -> float:
    """Roughly how many parameters a fit has used. A position counts as far as the rows have moved it from its prior."""
    count = np.clip(1 - params.latent_var[:, :n_dims], 0, 1).sum()
    if params.class_positions is not None:
        count += ((params.class_positions[:, :N_CLASS_DIMS] / _CLASS_POSITION_STD) ** 2).sum()
    return float(count + len(params.lengthscales) + _N_SHARED_PARAMETERS)
