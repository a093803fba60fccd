"""The GPLVM with point latents."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from gplvm.core.exact import likelihood_terms
from gplvm.core.parameters import Observations, Parameters
from gplvm.fitting.precision import compiled
from gplvm.fitting.problem import Problem
from gplvm.fitting.refining import Row, laplace_variance, refine_point
from gplvm.fitting.starts import Form
from gplvm.models import inputs
from gplvm.models.gaussian_process import GaussianProcessModel
from gplvm.models.rows import Rows

# The exact model factorises one N x N matrix for each class of columns with the same gaps and noise.
# Each limit is the N of a single matrix that would take as long.
_AUTO_EXACT_ROWS = 1500
_MOST_EXACT_ROWS = 5000
_AUTO_INDUCING = 100

_likelihood_terms = compiled(likelihood_terms)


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
        lower when columns differ in their gaps or their noise.
    noise : {"shared", "per_column"}
        One noise variance, or one for each column. Those are taken from a Bayesian fit and then held,
        since point latents could copy a column and claim that it has no noise.
    standardize, n_starts, max_iter, random_state, progress, method, encoder
        As in `BayesianGPLVM`, but there is no "minibatch" method.

    Attributes
    ----------
    embedding_, embedding_std_ : ndarray of shape (n_rows, n_components)
        Each row's latent point, and its Laplace error bars with the mapping held fixed.
    log_likelihood_ : float
        log p(Y | embedding_) in the data's units, or for the sparse model a lower bound on it.
    data_fit_, complexity_ : float
        Exact model only: the terms -tr(Y' C^-1 Y) / 2 and -(D / 2) log |C| of the log likelihood.
        What remains is -log(2 pi) / 2 for each observed entry.
    inducing_points_ : ndarray or None
        None for the exact model.
    relevance_, history_, method_, n_iter_, converged_, lengthscales_, signal_variance_, noise_variance_
        As in `BayesianGPLVM`, as are `mean_`, `scale_` and `noise_std_`.

    Examples
    --------
    >>> import numpy as np
    >>> t = np.linspace(-2, 2, 40)
    >>> Y = np.column_stack([np.sin(t), np.cos(t), t**2])
    >>> model = GPLVM(1, random_state=0).fit(Y)
    >>> np.allclose(model.inverse_transform(model.embedding_), Y, atol=0.01)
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

    def _n_dimensions(self, shape: tuple[int, int], at_least: int) -> int:  # noqa: ARG002
        inputs.whole_number("n_components", self.n_components)
        return int(self.n_components)

    def _form(self, n_rows: int, values: np.ndarray) -> Form:
        inputs.whole_number("n_inducing", self.n_inducing, "auto", None)
        per_column = self.noise == "per_column"
        exact = Form(False, None, per_column, self.standardize == "learn")
        if self.n_inducing not in ("auto", None):
            return exact._replace(n_inducing=min(int(self.n_inducing), n_rows))
        n_classes = values.shape[1] if per_column else Observations.of(values).patterns.shape[1]
        shrink = n_classes ** (-1 / 3)
        if self.n_inducing == "auto" and n_rows > _AUTO_EXACT_ROWS * shrink:
            return exact._replace(n_inducing=min(_AUTO_INDUCING, n_rows))
        if n_rows > _MOST_EXACT_ROWS * shrink:
            why = f" when {n_classes} sets of columns differ in their gaps or noise" if n_classes > 1 else ""
            raise ValueError(
                f"The exact GPLVM takes at most {int(_MOST_EXACT_ROWS * shrink)} rows{why}, and this data has "
                f'{n_rows}. Use n_inducing="auto" for the sparse model, or BayesianGPLVM.'
            )
        return exact

    def _choose_dimensions(self, problem: Problem, p: Parameters, n_pinned: int) -> np.ndarray:  # noqa: ARG002
        return np.ones(p.mean.shape[1], bool)

    def _variances(self, problem: Problem, p: Parameters) -> np.ndarray:
        mean, var, anchored, _ = problem.prior
        return laplace_variance(self._posterior, Row(problem.values, None, mean, var, anchored / var), p.mean)

    def _store_score(self, log_likelihood: float, divergence: float) -> None:  # noqa: ARG002
        self.log_likelihood_ = log_likelihood

    def _store(self, whole: Problem, rows: np.ndarray, p: Parameters, seed: int) -> None:
        super()._store(whole, rows, p, seed)
        if p.is_exact:
            data_fit, complexity = _likelihood_terms(whole.kernel, p, Observations.of(whole.values[rows]))
            self.data_fit_ = float(data_fit)
            self.complexity_ = float(complexity + self._columns.log_jacobian(whole.values).sum())

    def _refined(self, rows: Rows, start: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """A row with gaps stays at its start, since it may need the map's density to be pinned down."""
        row, gappy = self._engine_rows(rows), rows.gappy[:, None]
        point = np.where(gappy, start, refine_point(self._posterior, row, start))
        return point, ~gappy * laplace_variance(self._posterior, row, point)
