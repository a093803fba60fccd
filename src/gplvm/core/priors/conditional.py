"""The prior of y = f(x, h), with observed inputs x, and groups of rows that share their latent point h.

An input is a latent dimension that has no variance and pays no KL divergence. The rows of a group share one q(h), which
pays one. This is the model of Dai, Álvarez and Lawrence (2017), with any number of columns.
"""

from dataclasses import dataclass, replace

import jax
import numpy as np
from jaxtyping import Bool, Float, Int

from gplvm.core.arrays import Array, namespace
from gplvm.core.kernels import Kernel
from gplvm.core.parameters import Latents, Parameters
from gplvm.core.priors.independent import Independent

NO_VARIANCE = 1e-16  # of an input: it has a logarithm, and is lost in rounding beside a squared lengthscale


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Conditional(Independent):
    """The anchored dimensions are the inputs, and `mean` holds their values. The groups are independent.

    The parameters keep an entry for each row, and a group's q(h) is the average of its rows' entries. So whatever takes
    some rows of a problem, or pads them, need not know of groups.
    """

    group_of_row: Int[Array, " N"]  # numbered from zero, without gaps

    @classmethod
    def of(cls, kernel: Kernel, inputs: Float[Array, "N P"], groups: Int[Array, " N"]) -> "Conditional":
        """The first P of the kernel's dimensions are the inputs, and the others are standard normal."""
        prior = Independent.standard(kernel, len(groups)).anchored_at(inputs, np.full(inputs.shape, NO_VARIANCE))
        return cls(prior.mean, prior.var, prior.anchored, groups)

    @property
    def observed(self) -> Bool[Array, " Q"]:
        return self.anchored

    @property
    def groups(self) -> Int[Array, " N"]:
        return self.group_of_row

    def rows(self, index: np.ndarray) -> "Conditional":
        taken = super().rows(index)
        return replace(taken, group_of_row=np.unique_inverse(taken.group_of_row).inverse_indices)

    def share(self, latents: Latents, weights: Array) -> Latents:
        assert latents.var is not None
        xp = namespace(latents, weights)
        shares = self._shares(weights)[:, None]
        mean = xp.where(self.observed, self.mean, self.group_totals(shares * latents.mean))
        # Tied variances are shared already, by all but the few groups that straddle two runs.
        var = latents.var if latents.tied else self.group_totals(shares * latents.var)
        return Latents(mean, xp.where(self.observed, NO_VARIANCE, var))

    def group_totals(self, values: Array) -> Array:
        if namespace(values, self.group_of_row) is not np:
            return jax.ops.segment_sum(values, self.group_of_row, len(values))[self.group_of_row]
        totals = np.zeros(values.shape)
        np.add.at(totals, self.group_of_row, values)
        return totals[self.group_of_row]

    def marginals(self, kernel: Kernel, p: Parameters, weights: Array) -> tuple[Latents, Array]:
        return super().marginals(kernel, p._replace(latents=self.share(p.latents, weights)), weights)

    def frame(self, kernel: Kernel, p: Parameters, weights: Array) -> tuple[Array, Array]:
        return super().frame(kernel, p, self._shares(weights))

    def cost(self, kernel: Kernel, latents: Latents, weights: Array) -> Array:
        return ~self.observed * super().cost(kernel, latents, self._shares(weights))

    def _shares(self, weights: Float[Array, " N"]) -> Float[Array, " N"]:
        """Each row's share of its group, so that every group counts once."""
        return weights / namespace(weights).maximum(self.group_totals(weights), 1)
