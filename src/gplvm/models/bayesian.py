"""The Bayesian GPLVM."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from gplvm.core.parameters import Parameters
from gplvm.fitting.canonical import active
from gplvm.fitting.placement import refine
from gplvm.fitting.problem import Problem
from gplvm.fitting.starts import Form
from gplvm.models import inputs
from gplvm.models.base import RowPrior
from gplvm.models.gaussian_process import GaussianProcessModel

_MOST_DIMENSIONS = 10


class BayesianGPLVM(GaussianProcessModel):
    """A nonlinear map with a normal posterior for each row, which finds out how many dimensions it needs.

    The variational model of Titsias and Lawrence (2010), with automatic relevance determination (ARD).

    Parameters
    ----------
    n_components : int or None
        The number of latent dimensions. None tries up to 10, and drops those that ARD switches off.
    kernel : str or list of str
        "rbf", "matern32", "matern52", "linear" or "periodic" (an angle, with period 2 pi). A list
        names the dimensions in turn, and its last name covers the rest: ["periodic", "rbf"].
    n_inducing : int
        More inducing points allow a more detailed mapping. Time grows with their square.
    noise : {"shared", "per_column"}
        One noise variance, or one for each column.
    standardize : bool or "learn"
        Scale each column to unit variance first. "learn" goes on to fit the scales (Grochow et al., 2004), which
        turns down columns that the map cannot explain. Columns are always centred.
    n_starts : int or None
        How many starts to race. None means 8 for small data, falling to 3 above 750 rows or with a prior.
    max_iter : int
        The most evaluations of the objective in any one stage of the fit.
    random_state : int, RandomState or None
        The same integer gives the same fit.
    progress : bool
        Show a progress bar on a terminal or in a notebook, if the fit takes a while.

    Attributes
    ----------
    embedding_, embedding_std_ : ndarray of shape (n_rows, n_dimensions)
        The posterior of each row's latent point, with the most relevant dimension first.
    relevance_ : ndarray
        The ARD share of every dimension tried. The shares sum to one.
    n_active_ : int
        How many dimensions the data uses.
    elbo_ : float
        The lower bound on the log marginal likelihood, in the data's units.
    history_ : ndarray of shape (n_evaluations, 2)
        Seconds since the fit began, and the best objective so far.
    n_iter_, converged_ : int, bool
        The evaluations spent on the winning start, and whether it stopped before `max_iter`.
    inducing_points_, lengthscales_, signal_variance_, noise_variance_
        The kernel's parameters, for `(Y - mean_) / scale_`.
    mean_, scale_, noise_std_ : ndarray of shape (n_columns,)
        In the data's units.

    Examples
    --------
    >>> import numpy as np
    >>> rng = np.random.default_rng(0)
    >>> t = rng.uniform(-2, 2, 100)
    >>> Y = np.column_stack([np.sin(t), np.cos(t), t**2]) + 0.02 * rng.standard_normal((100, 3))
    >>> model = BayesianGPLVM(random_state=0).fit(Y)
    >>> model.n_active_
    1
    >>> model.impute([[np.sin(1), np.cos(1), np.nan]]).round(1)
    array([[0.8, 0.5, 1. ]])
    """

    def __init__(
        self,
        n_components: int | None = None,
        *,
        kernel: str | Sequence[str] = "rbf",
        n_inducing: int = 50,
        noise: str = "shared",
        standardize: bool | str = False,
        n_starts: int | None = None,
        max_iter: int = 1000,
        random_state: Any = None,
        progress: bool = True,
    ) -> None:
        self.n_components = n_components
        self.kernel = kernel
        self.n_inducing = n_inducing
        self.noise = noise
        self.standardize = standardize
        self.n_starts = n_starts
        self.max_iter = max_iter
        self.random_state = random_state
        self.progress = progress

    def _n_dimensions(self, values: np.ndarray, at_least: int) -> int:
        inputs.whole_number("n_components", self.n_components, None)
        return int(self.n_components or max(at_least, min(_MOST_DIMENSIONS, len(values) - 1, values.shape[1])))

    def _form(self, values: np.ndarray) -> Form:
        inputs.whole_number("n_inducing", self.n_inducing)
        return Form(
            True, min(int(self.n_inducing), len(values)), self.noise == "per_column", self.standardize == "learn"
        )

    def _choose_dimensions(self, problem: Problem, p: Parameters, n_pinned: int) -> np.ndarray:
        used = active(problem.prior, p)
        self.n_active_ = int(used.sum())
        if self.n_components is not None:
            return np.ones_like(used)
        # A linear factor would vanish with its last dimension, where the others tend to one.
        return used | (np.arange(len(used)) < n_pinned + (problem.kernel.families[-1] == "linear"))

    def _store_own(self, problem: Problem, p: Parameters, log_likelihood: float, divergence: float) -> np.ndarray:  # noqa: ARG002
        self.elbo_ = log_likelihood - divergence
        return p.var

    def _embed(self, values: np.ndarray, prior: RowPrior) -> tuple[np.ndarray, np.ndarray]:
        """Finish from the best mode as the fit would have, so that a training row lands on its own embedding."""
        placed, (prior_mean, prior_var, *_) = self._place(values, prior), self._new_prior(prior)
        mean, var = refine(self._posterior, values, placed.latent, prior_mean, prior_var)
        # One diagonal normal is too sure of a row whose gaps leave it several places to be.
        return mean, np.maximum(var, placed.latent_var * np.isnan(values).any(1, keepdims=True))
