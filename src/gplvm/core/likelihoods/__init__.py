"""Likelihoods: how an entry depends on the mapping."""

from gplvm.core.likelihoods.base import Likelihood
from gplvm.core.likelihoods.gaussian import Gaussian
from gplvm.core.likelihoods.negative_binomial import NegativeBinomial
from gplvm.core.likelihoods.poisson import Poisson

LIKELIHOODS: dict[str, Likelihood] = {
    "gaussian": Gaussian(),
    "poisson": Poisson(),
    "negative_binomial": NegativeBinomial(),
}
