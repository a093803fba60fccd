"""The part that the GPLVM and the Bayesian GPLVM share, which is nearly everything."""

from abc import abstractmethod
from collections.abc import Callable, Sequence
from os import PathLike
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
from gplvm.fitting import devices, placement
from gplvm.fitting.canonical import canonical, relevance
from gplvm.fitting.checkpoint import Checkpoint
from gplvm.fitting.density import draw, fit_density
from gplvm.fitting.encoder import Encoder, trained, untrained
from gplvm.fitting.monitor import Journal, Monitor
from gplvm.fitting.precision import compiled
from gplvm.fitting.problem import Problem
from gplvm.fitting.race import optimise
from gplvm.fitting.refining import Row, laplace_variance, nearest
from gplvm.fitting.starts import Form
from gplvm.models import counts, inputs, large
from gplvm.models.base import LatentModel
from gplvm.models.covariates import classes_of
from gplvm.models.memory import Plan
from gplvm.models.rows import Rows
from gplvm.models.source import Source
from gplvm.models.training import Training

_GRID = 2.0**-20
_GLIMPSE = 200  # rows, which show how the columns differ in their gaps


class GaussianProcessModel(LatentModel):
    """A latent model whose mapping is a Gaussian process."""

    kernel: str | Sequence[str]
    noise: str
    n_starts: int | None
    max_iter: int
    random_state: Any
    progress: bool
    # These hold for a model that has no such setting, or that was saved without it.
    likelihood, method, method_, encoder = "gaussian", "full", "full", False
    _encoder: Encoder | None = None
    _methods: tuple[str, ...] = "auto", "full", "subsample"
    _origin: np.ndarray
    _posterior: Posterior
    _learns_scales = True

    @abstractmethod
    def _n_dimensions(self, shape: tuple[int, int], at_least: int) -> int:
        """How many latent dimensions to try."""

    @abstractmethod
    def _form(self, n_rows: int, values: np.ndarray) -> Form:
        """Which parameters to fit, for a table whose gaps are like those of these values."""

    @abstractmethod
    def _choose_dimensions(self, problem: Problem, p: Parameters, n_pinned: int) -> np.ndarray:
        """A mask of the dimensions to keep."""

    @abstractmethod
    def _variances(self, problem: Problem, p: Parameters) -> np.ndarray:
        """The variances of the latent points."""

    @abstractmethod
    def _store_score(self, log_likelihood: float, divergence: float) -> None:
        """From the two terms of the objective, in the data's units."""

    @abstractmethod
    def _refined(self, rows: Rows, start: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Finish placing rows as the fit would have, so that a training row lands on its own embedding."""

    def fit(
        self,
        Y: ArrayLike,
        y: None = None,  # noqa: ARG002 - scikit-learn passes y
        *,
        prior_mean: ArrayLike | None = None,
        prior_std: ArrayLike | None = None,
        covariates: Any = None,
        size_factors: ArrayLike | None = None,
        checkpoint: str | PathLike[str] | None = None,
    ) -> Self:
        """Fit the model.

        Parameters
        ----------
        Y : array-like of shape (n_rows, n_columns)
            NaN means missing. A sparse matrix, a memory-mapped array or an AnnData is read in blocks.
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
        size_factors : float or array-like of shape (n_rows,), optional
            For counts: each row's expected counts are in proportion to its factor. By default that comes from the
            row's total. Give 1 if the rows had equal exposure.
        checkpoint : path, optional
            A file in which to keep the fit's progress. If it exists, the fit goes on from it to the same result.

        Returns
        -------
        self
        """
        given = prior_mean, prior_std, covariates, size_factors
        return self._fit(lambda seed: self._training(Y, *given, seed), checkpoint)

    def _fit(self, validated: Callable[[int], Training], path: str | PathLike[str] | None) -> Self:
        with Monitor(show=self.progress) as monitor:
            checkpoint, seed = Checkpoint(path), check_random_state(self.random_state).randint(2**31 - 1)
            seed = int(devices.from_first_process(checkpoint.restored("seed", seed)))
            training = validated(seed)
            checkpoint.track("seed", lambda: seed)
            checkpoint.claim(lambda: training.identity({"the model": type(self).__name__} | self.get_params()))
            journal = monitor.keep_in(checkpoint)
            p, kept = self._fit_sample(training, seed, journal)
            if training.method != "full":
                self._extend(training, p, kept, seed, journal)
        self.history_ = monitor.history() + np.array([0, self._log_jacobian(training)])
        self.method_ = training.method
        return self

    def _training(
        self,
        Y: ArrayLike,
        prior_mean: ArrayLike | None,
        prior_std: ArrayLike | None,
        covariates: Any,
        size_factors: ArrayLike | None,
        seed: int,
    ) -> Training:
        names, of_counts = self._checked_kernel(), self.likelihood != "gaussian"
        source = self._training_source(Y, of_counts=of_counts)
        mean, var = given = inputs.row_prior(prior_mean, prior_std, len(source))
        self._refuse_prior_for_encoder(mean)
        factors = counts.size_factors(size_factors, len(source), counts=of_counts)
        at_least = max(len(names), mean.shape[1])
        plan = self._plan(source, self._n_dimensions(source.shape, at_least), covariates)
        if of_counts:
            self._counts = counts.Counts.of(source, factors)
        table = self._training_table(source, covariates, given, factors, plan, seed)
        n_dims, form = self._n_dimensions(table.values.shape, at_least), self._form(len(source), table.values)
        kernel = Kernel(inputs.families(names, n_dims), as_mixture=form.bayesian)
        prior = inputs.with_row_prior(Prior.standard(kernel, len(source)), mean, var)
        # Far from zero, as calendar years are, squared distances would be lost to rounding.
        movable = ~kernel.having("linear") & ~kernel.having("periodic")
        self._origin = np.median(prior.mean, axis=0) * movable
        prior = prior._replace(mean=prior.mean - self._origin)
        design = table.design[table.sample, : 0 if self.encoder else None]  # an encoder's inputs must not move
        problem = Problem(kernel, table.values, prior.rows(table.sample), design)
        return Training(table, problem, prior, max(len(names) - 1, mean.shape[1]), plan.method)

    def _checked_kernel(self) -> list[str]:
        """Check the settings, and give the kernel's names."""
        names = inputs.kernel_names(self.kernel)
        inputs.one_of("noise", self.noise, ("shared", "per_column"))
        inputs.one_of("likelihood", self.likelihood, counts.LIKELIHOODS)
        inputs.one_of("method", self.method, self._methods)
        inputs.whole_number("n_starts", self.n_starts, None)
        inputs.whole_number("max_iter", self.max_iter)
        if self.encoder not in (True, False):
            raise ValueError(f"encoder must be True or False, not {self.encoder!r}.")
        if self.likelihood != "gaussian" and self.method not in ("auto", "minibatch"):
            raise ValueError(f'Counts need the minibatch bound, not method={self.method!r}. Use method="auto".')
        if self.encoder and self.likelihood != "gaussian":
            raise ValueError("The encoder does not take counts. Leave it out, or normalise and log the counts.")
        if self.encoder and "periodic" in names:
            raise ValueError("The encoder cannot give an angle. Leave it out, or use a kernel that is not periodic.")
        return names

    def _refuse_prior_for_encoder(self, prior_mean: np.ndarray) -> None:
        if self.encoder and prior_mean.size:
            raise ValueError("An encoder places a row by its values alone. Leave out the encoder, or prior_mean.")

    def _plan(self, source: Source, n_dims: int, covariates: Any) -> Plan:
        glimpse = source.read(np.unique(np.linspace(0, len(source) - 1, _GLIMPSE).astype(int)))
        size, n_groups = self._form(len(source), glimpse).n_inducing or 0, Observations.of(glimpse).patterns.shape[1]
        method = self.method if self.likelihood == "gaussian" else "minibatch"
        n_effects = sum(max(int(each.max()), 1) for each in classes_of(covariates, len(source)))
        plan = Plan(*source.shape, n_dims, size, n_groups, bool(self.encoder), method, n_effects).settled()
        plan.require_room(can_sample="method" in self.get_params())
        return plan

    def _fit_sample(self, training: Training, seed: int, journal: Journal) -> tuple[Parameters, np.ndarray]:
        """Fit and store the sample's rows, with normal noise. Gives their parameters, and the dimensions kept."""
        whole, n_pinned = training.problem, training.n_pinned
        rows = self._fitted_rows(whole)
        problem = whole.rows(rows)
        encoder, constraint = untrained(problem.values, seed) if self.encoder else (None, None)
        # The optimiser amplifies rounding errors. On a grid, a change of units gives it the same numbers.
        rounded = problem._replace(values=np.round(problem.values / _GRID) * _GRID, constraint=constraint)
        most = 3 if problem.prior.anchored.any() else 8  # a prior makes the starts much alike
        n_starts = self.n_starts or int(np.clip(3000 // len(problem.values), 3, most))
        form, rng = self._form(len(rows), problem.values), np.random.default_rng(seed)
        run = optimise(rounded, form, n_starts, self.max_iter, rng, journal, final=training.method == "full")

        self.n_iter_, self.converged_ = run.evaluations, run.converged
        p = canonical(problem.kernel, problem.prior, devices.from_first_process(run.parameters), n_pinned)
        # The fit corrects the least-squares effects, which take some of the map with them if batches differ in it.
        self._covariates.effects[: len(p.effects), self._columns.varying] += p.effects * self._columns.factor
        whole = whole._replace(values=whole.values - whole.design @ p.effects)
        if len(p.scales):
            self._columns, whole = self._columns.times(p.scales), whole._replace(values=whole.values * p.scales)
            self.scale_ = self._columns.scale
        self.relevance_ = relevance(whole.prior, p)
        kept = self._choose_dimensions(whole.rows(rows), p, n_pinned)
        self._origin, p = self._origin[kept], p.take(kept)
        if encoder and constraint:
            self._encoder = trained(encoder, constraint, p.mean, p.scales)
        p = p._replace(effects=p.effects[:0], scales=p.scales[:0], closeness=p.closeness[:0])
        if training.method != "full":
            p = large.with_unseen_noise(p, whole.values, training.table.survey, self._columns)
        self._store(whole.take(kept), rows, p, seed)
        return p, kept

    def _extend(self, training: Training, p: Parameters, kept: np.ndarray, seed: int, journal: Journal) -> None:
        """Go on from the sample to every row."""
        prior, occupied = training.prior.take(kept), training.table.survey.occupied
        extension = large.Extension(training.table, prior, self._columns, self._covariates, self._counts, journal)
        result = extension.placed(self._posterior, p, self._encoder)
        if training.method == "minibatch":
            result = extension.trained(result, self.likelihood, self.max_iter, seed)
            self.n_iter_ += result.n_steps
            self.converged_ &= result.n_steps < self.max_iter
            result, order = result.by_relevance(prior, training.n_pinned)
            self.relevance_[kept] = self.relevance_[kept].sum() * relevance(prior, result.p)
            self._encoder = self._encoder and self._encoder._replace(weights=self._encoder.weights[:, order])
        p, self._posterior = result.p, result.posterior
        cost = result.divergence(prior.rows(occupied), occupied)
        journal.monitor.record(result.log_likelihood - cost)
        journal.checkpoint.reached(milestone=True)
        self._store_map(prior, occupied, p._replace(mean=p.mean[occupied]), p.var[occupied], seed)
        if self._counts:
            self._store_counts(self._counts, p)
        self._store_score(result.log_likelihood + self._log_jacobian(training), cost)

    def _fitted_rows(self, whole: Problem) -> np.ndarray:
        """The rows that have any entries, in the order in which the engine takes them."""
        return np.flatnonzero(~np.isnan(whole.values).all(1))

    def _log_jacobian(self, training: Training) -> float:
        return float(training.table.survey.counts[self._columns.varying] @ -np.log(self._columns.factor))

    def _store(self, whole: Problem, rows: np.ndarray, p: Parameters, seed: int) -> None:
        kernel, values, prior, *_ = problem = whole.rows(rows)
        p, self._posterior, log_likelihood, divergence = _conclude(kernel, p, Observations.of(values), prior)
        self._store_score(float(log_likelihood + self._columns.log_jacobian(values).sum()), float(divergence))
        self._store_map(whole.prior, rows, p, self._variances(problem, p), seed)

    def _store_map(self, prior: Prior, rows: np.ndarray, p: Parameters, var: np.ndarray, seed: int) -> None:
        """`p` and `var` are for these rows. The others are empty, and get their prior."""
        self._density = fit_density(self._posterior.kernel, p.lengthscales, p.mean, var, seed)
        # A new row that comes without a prior of its own could lie wherever the training rows do.
        self._prior_mean = np.where(prior.anchored, p.mean.mean(0), prior.mean[0])
        self._prior_var = np.where(prior.anchored, p.mean.var(0) + var.mean(0), prior.var[0])

        self.lengthscales_, self.inducing_points_ = p.lengthscales, None if p.is_exact else p.inducing + self._origin
        self.signal_variance_: Any = float(np.mean(p.signal) * self._columns.unit**2)
        self._store_noise(p.noise)
        self.embedding_, self.embedding_std_ = prior.mean + self._origin, np.sqrt(prior.var)
        self.embedding_[rows], self.embedding_std_[rows] = p.mean + self._origin, np.sqrt(var)

    def _store_counts(self, sizes: counts.Counts, p: Parameters) -> None:
        """Counts go to the engine as they are, so their columns have no units to convert."""
        varying, self.mean_, self.scale_ = self._columns.varying, sizes.rates, np.ones(len(sizes.rates))
        self._columns = self._columns._replace(mean=sizes.rates * ~varying, scale=self.scale_, unit=1.0)
        self._covariates.effects[:], self._covariates.effects[:, varying] = 0, p.effects
        self.signal_variance_, self.dispersion_ = np.zeros((2, len(varying)))
        self.signal_variance_[varying], self.dispersion_[varying] = p.signal, p.noise * (self.likelihood != "poisson")
        self.noise_variance_ = sizes.rates + self.dispersion_ * sizes.rates**2
        self.noise_std_ = np.sqrt(self.noise_variance_)

    def _engine_rows(self, rows: Rows) -> Row:
        shape = len(rows.values), 1
        mean, var = np.tile(self._prior_mean, shape), np.tile(self._prior_var, shape)
        mean, var, anchored, _ = inputs.with_row_prior(Prior(mean, var, np.zeros(mean.shape[1], bool)), *rows.prior)
        return Row(rows.values, rows.offset, mean - self._origin * anchored, var, anchored / var)

    def _place(self, rows: Rows) -> placement.Placement:
        row, empty = self._engine_rows(rows), np.isnan(rows.values).all(1)
        placed = placement.place(self._posterior, self._density, row)
        placed.latent[empty], placed.latent_var[empty] = row.prior_mean[empty], row.prior_var[empty]
        placed.log_density[empty] = 0
        return placed

    def _embed(self, rows: Rows) -> tuple[np.ndarray, np.ndarray]:
        """Rows start from their best mode. After a large fit, complete ones start from an anchor, as the fit's did."""
        row, gappy = self._engine_rows(rows), rows.gappy
        searched = gappy | (self.method_ == "full" and not self._encoder)
        start, spread = np.zeros((2, *row.prior_mean.shape))
        if searched.any():
            start[searched], spread[searched] = self._place(rows.take(searched))[:2]
        if self._encoder:
            mean = self._embed_mean(rows)
            var = laplace_variance(self._posterior, row, mean)
        else:
            if not searched.all():
                start[~searched] = nearest(self._posterior, self._density.anchors, row)[~searched]
            mean, var = self._refined(rows, start)
        # One diagonal normal is too sure of a row whose gaps leave it several places to be.
        return mean, np.maximum(var, spread * gappy[:, None])

    def _embed_mean(self, rows: Rows) -> np.ndarray:
        if not self._encoder:
            return super()._embed_mean(rows)
        self._refuse_prior_for_encoder(rows.prior[0])
        return np.where(np.isnan(rows.values).all(1)[:, None], self._prior_mean, self._encoder.encode(rows.values))

    def _predict(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        offset = np.log(self._counts.rates[self._columns.varying]) if self._counts else None
        return placement.observe(self._posterior, points, offset)

    def _draw(self, n_samples: int, rng: np.random.RandomState) -> np.ndarray:
        return draw(self._density, n_samples, rng)


@compiled
def _conclude(
    kernel: Kernel, p: Parameters, data: Observations, prior: Prior
) -> tuple[Parameters, Posterior, Array, Array]:
    p, cost = with_prior(kernel, prior, p)
    return p, condition(kernel, p, data), likelihood(kernel, p, data), cost
