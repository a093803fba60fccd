"""The part that the GPLVM and the Bayesian GPLVM share, which is nearly everything."""

from abc import abstractmethod
from collections.abc import Callable, Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import check_random_state

from gplvm.core.arrays import Array
from gplvm.core.kernels import Kernel
from gplvm.core.objective import likelihood
from gplvm.core.parameters import Observations, Parameters
from gplvm.core.posterior import Posterior, condition
from gplvm.core.priors import Prior, with_prior
from gplvm.fitting import placement
from gplvm.fitting.canonical import canonical, relevance
from gplvm.fitting.density import draw, fit_density
from gplvm.fitting.monitor import Monitor
from gplvm.fitting.precision import compiled
from gplvm.fitting.problem import Problem
from gplvm.fitting.race import optimise
from gplvm.fitting.starts import Form
from gplvm.models import inputs
from gplvm.models.base import LatentModel, RowPrior

_GRID = 2.0**-20


class GaussianProcessModel(LatentModel):
    """A latent model whose mapping is a Gaussian process."""

    kernel: str | Sequence[str]
    noise: str
    n_starts: int | None
    max_iter: int
    random_state: Any
    progress: bool
    _origin: np.ndarray
    _learns_scales = True

    @abstractmethod
    def _n_dimensions(self, values: np.ndarray, at_least: int) -> int:
        """How many latent dimensions to try."""

    @abstractmethod
    def _form(self, values: np.ndarray) -> Form:
        """Which parameters to fit."""

    @abstractmethod
    def _choose_dimensions(self, problem: Problem, p: Parameters, n_pinned: int) -> np.ndarray:
        """A mask of the dimensions to keep."""

    @abstractmethod
    def _store_own(self, problem: Problem, p: Parameters, log_likelihood: float, divergence: float) -> np.ndarray:
        """Store what is particular to this model, and return the variances of the latent points."""

    def fit(
        self,
        Y: ArrayLike,
        y: None = None,  # noqa: ARG002 - scikit-learn passes y
        *,
        prior_mean: ArrayLike | None = None,
        prior_std: ArrayLike | None = None,
        covariates: Any = None,
    ) -> Self:
        """Fit the model.

        Parameters
        ----------
        Y : array-like of shape (n_rows, n_columns)
            NaN means missing.
        y : None
            Unused, as scikit-learn requires. Labels never reach the model.
        prior_mean : array-like of shape (n_rows,) or (n_rows, k), optional
            The mean of a normal prior for each row on the first k dimensions, such as a capture time.
            Those dimensions keep their place, direction and units.
        prior_std : float or array-like, optional
            Its standard deviation: one number, or one per row, per dimension, or per both.
        covariates : array-like or DataFrame of shape (n_rows,) or (n_rows, k), optional
            Known causes to keep out of the map, such as a batch. Each adds a term to the mean of every column:
            a slope if it holds numbers, and an offset for each class if it holds text or is categorical.

        Returns
        -------
        self
        """
        return self._fit(lambda: self._problem(Y, prior_mean, prior_std, covariates))

    def _fit(self, validated: Callable[[], tuple[Problem, int]]) -> Self:
        with Monitor(show=self.progress) as monitor:
            whole, n_pinned = validated()
            rows = self._fitted_rows(whole)
            problem = whole.rows(rows)
            # The optimiser amplifies rounding errors. On a grid, a change of units gives it the same numbers.
            rounded = problem._replace(values=np.round(problem.values / _GRID) * _GRID)
            seed = int(check_random_state(self.random_state).randint(2**31 - 1))
            most = 3 if problem.prior.anchored.any() else 8  # a prior makes the starts much alike
            n_starts = self.n_starts or int(np.clip(3000 // len(problem.values), 3, most))
            form, rng = self._form(problem.values), np.random.default_rng(seed)
            run = optimise(rounded, form, n_starts, self.max_iter, rng, monitor)

        self.history_ = monitor.history() + np.array([0, self._columns.log_jacobian(problem.values).sum()])
        self.n_iter_, self.converged_ = run.evaluations, run.converged
        p = canonical(problem.kernel, problem.prior, run.parameters, n_pinned)
        # The fit corrects the least-squares effects, which take some of the map with them if batches differ in it.
        self._covariates.effects[:, self._columns.varying] += p.effects * self._columns.factor
        whole = whole._replace(values=whole.values - whole.design @ p.effects)
        if len(p.scales):
            self._columns, whole = self._columns.times(p.scales), whole._replace(values=whole.values * p.scales)
            self.scale_ = self._columns.scale
        p = p._replace(effects=p.effects[:0], scales=p.scales[:0])
        self.relevance_ = relevance(whole.prior, p)
        kept = self._choose_dimensions(whole.rows(rows), p, n_pinned)
        self._origin = self._origin[kept]
        self._store(whole.take(kept), rows, p.take(kept), seed)
        return self

    def _fitted_rows(self, whole: Problem) -> np.ndarray:
        """The rows that have any entries, in the order in which the engine takes them."""
        return np.flatnonzero(~np.isnan(whole.values).all(1))

    def _problem(
        self, Y: ArrayLike, prior_mean: ArrayLike | None, prior_std: ArrayLike | None, covariates: Any
    ) -> tuple[Problem, int]:
        """The validated problem, and how many of its first dimensions have a role that fixes their place."""
        names = inputs.kernel_names(self.kernel)
        inputs.one_of("noise", self.noise, ("shared", "per_column"))
        inputs.whole_number("n_starts", self.n_starts, None)
        inputs.whole_number("max_iter", self.max_iter)
        values, design, (mean, var) = self._training_rows(Y, covariates, prior_mean, prior_std)
        n_dims = self._n_dimensions(values, max(len(names), mean.shape[1]))
        kernel = Kernel(inputs.families(names, n_dims), as_mixture=self._form(values).bayesian)
        prior = inputs.with_row_prior(Prior.standard(kernel, len(values)), mean, var)
        # Far from zero, as calendar years are, squared distances would be lost to rounding.
        movable = ~kernel.having("linear") & ~kernel.having("periodic")
        self._origin = np.median(prior.mean, axis=0) * movable
        prior = prior._replace(mean=prior.mean - self._origin)
        return Problem(kernel, values, prior, design), max(len(names) - 1, mean.shape[1])

    def _store(self, whole: Problem, rows: np.ndarray, p: Parameters, seed: int) -> None:
        kernel, values, prior, _ = problem = whole.rows(rows)
        p, self._posterior, log_likelihood, divergence = _conclude(kernel, p, Observations.of(values), prior)
        log_likelihood += self._columns.log_jacobian(values).sum()
        var = self._store_own(problem, p, float(log_likelihood), float(divergence))
        self._density = fit_density(kernel, p.lengthscales, p.mean, var, seed)
        # A new row that comes without a prior of its own could lie wherever the training rows do.
        self._prior_mean = np.where(prior.anchored, p.mean.mean(0), prior.mean[0])
        self._prior_var = np.where(prior.anchored, p.mean.var(0) + var.mean(0), prior.var[0])

        self.lengthscales_, self.inducing_points_ = p.lengthscales, None if p.is_exact else p.inducing + self._origin
        self.signal_variance_ = float(p.signal * self._columns.unit**2)
        self._store_noise(p.noise)
        self.embedding_, self.embedding_std_ = whole.prior.mean + self._origin, np.sqrt(whole.prior.var)
        self.embedding_[rows], self.embedding_std_[rows] = p.mean + self._origin, np.sqrt(var)

    def _new_prior(self, given: RowPrior) -> Prior:
        shape = len(given[0]), 1
        mean, var = np.tile(self._prior_mean, shape), np.tile(self._prior_var, shape)
        prior = inputs.with_row_prior(Prior(mean, var, np.zeros(mean.shape[1], bool)), *given)
        return prior._replace(mean=prior.mean - self._origin * prior.anchored)

    def _place(self, values: np.ndarray, prior: RowPrior) -> placement.Placement:
        mean, var, anchored, _ = self._new_prior(prior)
        placed = placement.place(self._posterior, self._density, values, mean, anchored / var)
        empty = np.isnan(values).all(1)
        placed.latent[empty], placed.latent_var[empty], placed.log_density[empty] = mean[empty], var[empty], 0
        return placed

    def _predict(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return placement.predict(self._posterior, points)

    def _draw(self, n_samples: int, rng: np.random.RandomState) -> np.ndarray:
        return draw(self._density, n_samples, rng)


@compiled
def _conclude(
    kernel: Kernel, p: Parameters, data: Observations, prior: Prior
) -> tuple[Parameters, Posterior, Array, Array]:
    p, cost = with_prior(kernel, prior, p)
    return p, condition(kernel, p, data), likelihood(kernel, p, data), cost
