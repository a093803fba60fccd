"""The members of a table's ensemble: Student-t mixtures with a full scale matrix, and factor models."""

import numpy as np

from gplvm.residuals.distributions.factors import FactorModel
from gplvm.residuals.distributions.mixture import MixtureConditioner, StudentTMixture

Member = StudentTMixture | FactorModel  # as it is saved
Conditioner = MixtureConditioner | FactorModel  # as it is used: each has `moments`, `log_densities` and `diagnostics`


def conditioner_of(member: Member) -> Conditioner:
    """The member, ready to be conditioned on rows. A factor model is ready as it is."""
    return MixtureConditioner(member) if isinstance(member, StudentTMixture) else member


def with_centre_groups(member: Conditioner, groups: np.ndarray) -> Conditioner:
    """The member, such that leaving out a centre leaves out its whole group. Factors have no centres."""
    return member.with_groups(groups) if isinstance(member, MixtureConditioner) else member


def residual_scales(member: Member) -> np.ndarray:
    """(D,): the diagonal of the scale matrix of what a member's centres, or its factors, leave unexplained."""
    return np.diag(member.scale) if isinstance(member, StudentTMixture) else member.noise


def width_of(member: Member) -> int:
    """The number of coded columns."""
    return len(residual_scales(member))
