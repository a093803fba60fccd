"""The posterior of f(x, h), whose kernel is an RBF over the observed inputs x times a kernel over the latent point h.

At a given x, the first factor only scales each inducing point's feature. What is left is an ordinary posterior over h.
"""

from typing import NamedTuple

import numpy as np
from jaxtyping import Float

from gplvm.core.kernels import FAMILIES, Kernel
from gplvm.core.posterior import Posterior

INPUT_FAMILY = "rbf"


class ConditionalPosterior(NamedTuple):
    """A posterior over P input coordinates and Q latent dimensions, with its kernel in two factors."""

    latent: Posterior  # over h, as if the inputs' factor were one at every inducing point
    input_lengthscales: Float[np.ndarray, " P"]
    input_centres: Float[np.ndarray, "M P"]  # the inducing points' inputs

    @classmethod
    def split(cls, joint: Posterior, n_inputs: int) -> "ConditionalPosterior":
        """From a posterior whose first dimensions are the inputs."""
        f = joint.f
        latent = f._replace(
            kernel=f.kernel.take(np.arange(n_inputs, len(f.lengthscales))),
            lengthscales=f.lengthscales[n_inputs:],
            centres=f.centres[:, n_inputs:],
        )
        return cls(joint._replace(f=latent), np.asarray(f.lengthscales[:n_inputs]), np.asarray(f.centres[:, :n_inputs]))

    @property
    def joint(self) -> Posterior:
        """The inverse of `split`."""
        f = self.latent.f
        families = (INPUT_FAMILY,) * len(self.input_lengthscales) + f.kernel.families
        joint = f._replace(
            kernel=Kernel(families, f.kernel.as_mixture),
            lengthscales=np.append(self.input_lengthscales, f.lengthscales),
            centres=np.hstack([self.input_centres, f.centres]),
        )
        return self.latent._replace(f=joint)

    def input_factors(self, inputs: Float[np.ndarray, "N P"]) -> Float[np.ndarray, "N M"]:
        """The inputs' kernel between some rows and the inducing points."""
        return np.asarray(FAMILIES[INPUT_FAMILY].covariance(self.input_lengthscales, inputs, self.input_centres))

    def at(self, inputs: Float[np.ndarray, " P"]) -> Posterior:
        """The posterior over h, with the inputs held at these values."""
        factors = self.input_factors(inputs[None]).T
        f = self.latent.f._replace(weights=factors * self.latent.f.weights)
        return self.latent._replace(f=f, basis=factors * self.latent.basis)
