"""The estimator of the GPLVM with point latents (Lawrence, 2005)."""

from collections.abc import Sequence
from typing import Any

from gplvm.fitting.fit import Fit
from gplvm.fitting.settings import Settings
from gplvm.models.gaussian_process import GaussianProcessModel


class GPLVM(GaussianProcessModel):
    """A nonlinear map with one best latent point for each row (Lawrence, 2005).

    Parameters
    ----------
    n_components : int
        The number of latent dimensions.
    kernel : str or list of str
        As in `BayesianGPLVM`. "linear" gives dual probabilistic PCA.
    n_inducing : int, "auto" or None
        None is the exact model, which takes at most 5000 rows. A number gives the sparse model.
        "auto" is exact up to 1500 rows, and has 100 inducing points above that. Both limits are
        lower when columns differ in their missing values or their noise.
    noise : {"shared", "per_column"}
        One noise variance, or one for each column. Those are taken from a Bayesian fit and then held,
        since point latents could copy a column and claim that it has no noise.
    standardize, n_starts, max_iter, random_state, progress, method, encoder
        As in `BayesianGPLVM`, but there is no "minibatch" method.

    Attributes
    ----------
    embedding_, embedding_std_ : ndarray of shape (n_rows, n_components)
        Each row's latent point, and error bars that include how far refits disagree.
    posterior_std_ : ndarray of shape (n_rows, n_components)
        The Laplace error bars alone, with the mapping held fixed.
    log_likelihood_ : float
        log p(X | embedding_) in the data's units, or for the sparse model a lower bound on it.
    data_fit_, complexity_ : float
        Exact model only: the terms -tr(X' C^-1 X) / 2 and -(D / 2) log |C| of the log likelihood.
        What remains is -log(2 pi) / 2 for each observed entry.
    inducing_points_ : ndarray or None
        None for the exact model.
    relevance_, history_, method_, n_iter_, converged_, lengthscales_, signal_variance_, noise_variance_
        As in `BayesianGPLVM`, as are `mean_`, `scale_` and `noise_std_`.

    Examples
    --------
    >>> import numpy as np
    >>> t = np.linspace(-2, 2, 40)
    >>> X = np.column_stack([np.sin(t), np.cos(t), t**2])
    >>> model = GPLVM(1, random_state=0).fit(X)
    >>> np.allclose(model.inverse_transform(model.embedding_), X, atol=0.01)
    True
    """

    def __init__(
        self,
        n_components: int = 2,
        *,
        kernel: str | Sequence[str] = "rbf",
        n_inducing: int | str | None = "auto",
        noise: str = "shared",
        standardize: bool | str = False,
        n_starts: int | None = None,
        max_iter: int = 120,
        random_state: Any = None,
        progress: bool = True,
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
        self.method = method
        self.encoder = encoder

    def _settings(self) -> Settings:
        return Settings(bayesian=False, methods=("auto", "full", "subsample"), **self._arguments())

    def _keep_fit(self, fit: Fit) -> None:
        super()._keep_fit(fit)
        self.log_likelihood_ = fit.solution.log_likelihood + fit.log_jacobian
        if fit.solution.exact_terms is not None:
            data_fit, complexity = fit.solution.exact_terms
            self.data_fit_ = float(data_fit)
            self.complexity_ = float(complexity + fit.log_jacobian)

    def _summary(self) -> dict[str, Any]:
        summary = super()._summary()
        if self.map_.exact:
            summary |= {"data_fit": self.data_fit_, "complexity": self.complexity_}
        return summary
