"""The estimator of the Bayesian GPLVM (Titsias and Lawrence, 2010)."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted

from gplvm.data import checks
from gplvm.data.input_table import n_input_rows
from gplvm.fitting.fit import Fit
from gplvm.fitting.settings import Settings
from gplvm.models.base import as_result, refuse_unfitted
from gplvm.models.gaussian_process import GaussianProcessModel


class BayesianGPLVM(GaussianProcessModel):
    """A nonlinear map with a normal posterior for each row, which finds out how many dimensions it needs.

    The variational model of Titsias and Lawrence (2010), with automatic relevance determination (ARD).

    Parameters
    ----------
    n_components : int or None
        The number of latent dimensions. None starts with up to 10, and drops those that ARD switches off. In a table
        of over 20 columns, it goes on to as many as 40 while that predicts held-out rows better.
    kernel : str or list of str
        "rbf", "matern32", "matern52", "linear" or "periodic" (an angle, with period 2 pi). A list
        names the dimensions in turn, and its last name covers the rest: ["periodic", "rbf"].
    n_inducing : int or "auto"
        More inducing points allow a more detailed mapping. Time grows with their square. "auto" starts with 50, or two
        for each dimension, and grows likewise to at most 200. A warning says when a fit has reached its limit.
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
    likelihood : {"gaussian", "poisson", "negative_binomial"}
        The last two are for raw counts, and model their log rates. `noise` and `standardize` then apply to the first
        fit, which is of logged counts and chooses the dimensions.
    method : {"auto", "full", "subsample", "minibatch"}
        "full" optimises all rows together. "subsample" does that for a sample, places every row, and then learns the
        mapping from them all. "minibatch" goes on from there by stochastic steps. "auto" is "minibatch" for counts,
        "subsample" above 10,000 rows or 25 million entries, and otherwise "full".
    encoder : bool
        Make each latent point a smooth function of its row, and keep neighbours near each other. `transform` is then
        instant. "auto" subsamples as soon as there are more rows than a sample has.

    Attributes
    ----------
    embedding_, embedding_std_ : ndarray of shape (n_rows, n_dimensions)
        Each row's latent point, with the most relevant dimension first, and error bars that include how far refits
        disagree. With `groups`, the rows of a group have the same one.
    posterior_std_ : ndarray of shape (n_rows, n_dimensions)
        The variational posterior's standard deviations alone, from which `elbo_` follows.
    relevance_ : ndarray
        The ARD share of every dimension tried. The shares sum to one.
    input_relevance_ : Series
        For each of the `inputs`, the share of the modelled variation in which it takes part.
    n_active_ : int
        How many dimensions the data uses.
    elbo_ : float
        The lower bound on the log marginal likelihood, in the data's units.
    history_ : ndarray of shape (n_evaluations, 2)
        Seconds since the fit began, and the best objective so far.
    method_ : str
        The method that was used.
    dispersion_ : ndarray of shape (n_columns,)
        For counts: their variance is mean + dispersion_ * mean ** 2. Each column also has its own `signal_variance_`.
    n_iter_, converged_ : int, bool
        The evaluations spent on the winning start, and whether it stopped before `max_iter`.
    inducing_points_, lengthscales_, signal_variance_, noise_variance_
        The kernel's parameters, for `(X - mean_) / scale_`.
    mean_, scale_, noise_std_ : ndarray of shape (n_columns,)
        In the data's units.

    Examples
    --------
    >>> import numpy as np
    >>> rng = np.random.default_rng(0)
    >>> t = rng.uniform(-2, 2, 100)
    >>> X = np.column_stack([np.sin(t), np.cos(t), t**2]) + 0.02 * rng.standard_normal((100, 3))
    >>> model = BayesianGPLVM(random_state=0).fit(X)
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
        n_inducing: int | str = "auto",
        noise: str = "shared",
        standardize: bool | str = False,
        n_starts: int | None = None,
        max_iter: int = 1000,
        random_state: Any = None,
        progress: bool = True,
        likelihood: str = "gaussian",
        method: str = "auto",
        encoder: bool = False,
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
        self.likelihood = likelihood
        self.method = method
        self.encoder = encoder

    @property
    def input_relevance_(self) -> pd.Series:
        """The share of the modelled variation in which each of the `inputs` takes part, by itself or with others."""
        check_is_fitted(self)
        description = self.map_.description
        return pd.Series(description.input_relevance, pd.Index(description.inputs, name="input"), float, "relevance")

    def inverse_transform(self, H: ArrayLike, return_std: bool = False, *, inputs: Any = None) -> Any:
        """The data that the model expects at latent points, in its original units for average covariates and size.

        Parameters
        ----------
        H : array-like of shape (n_points, n_dimensions)
        return_std : bool
            Also return standard deviations, which include the observation noise. They take the points as exact.
            To include the uncertainty about where a group lies, predict its rows with `impute`.
        inputs : array-like or DataFrame, optional
            Each point's values of the inputs that the model was fitted with. One row of inputs serves all the points,
            and one point serves all the rows of inputs, which gives its course over them.

        Returns
        -------
        ndarray of shape (n_points, n_columns), or two of them
        """
        refuse_unfitted(self, inputs, None)
        points = checks.latent_points(H, self.embedding_.shape[1])
        if len(points) == 1:
            points = points.repeat(n_input_rows(inputs), axis=0)
        return as_result(self.map_.decode_at(points, inputs), return_std)

    def sample(self, n: int = 1, random_state: Any = None, *, inputs: Any = None, groups: Any = None) -> np.ndarray:
        """Generate `n` new rows, observation noise included, as an array of shape (n, n_columns).

        A model with `inputs` needs those of each row, or one row of them for all. Rows with the same label in `groups`
        are of one new group.
        """
        refuse_unfitted(self, inputs, groups)
        checks.whole_number("n", n)
        return self.map_.sample_at(n, check_random_state(random_state), inputs, groups)

    def _settings(self) -> Settings:
        return Settings(bayesian=True, methods=("auto", "full", "subsample", "minibatch"), **self._arguments())

    def _keep_fit(self, fit: Fit) -> None:
        super()._keep_fit(fit)
        self.elbo_ = fit.elbo
        self.n_active_ = fit.n_active

    def _summary(self) -> dict[str, Any]:
        summary = {"n_active": self.n_active_} | super()._summary()
        if self.map_.description.inputs:
            summary["input_relevance"] = self.input_relevance_.to_dict()
        return summary
