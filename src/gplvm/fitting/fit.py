"""A fit: from a table and settings to a fitted map.

`training.py` checks the table and poses the problem, and `solution.py` solves it for a sample of the rows, which is
usually all of them. For a large table or counts, `scalable/extension.py` then goes on to every row.
`conditional.py` ends a fit that has observed inputs or groups.
"""

from os import PathLike
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import check_random_state

from gplvm.core.priors.state_space import time_steps
from gplvm.core.priors.temporal import site_precision
from gplvm.data.source import Source
from gplvm.data.timing import TimeUnit, number_sequences
from gplvm.data.units import PerRow
from gplvm.fitting.checkpoint import Checkpoint, Journal
from gplvm.fitting.conditional import conditional_map, extend_to_groups
from gplvm.fitting.initialise.warm_start import WarmStart
from gplvm.fitting.scalable.extension import extend
from gplvm.fitting.settings import Settings
from gplvm.fitting.solution import Solution, solve
from gplvm.fitting.training import Training
from gplvm.maps.gaussian_process import ProcessMap
from gplvm.maps.placing.density import fit_density
from gplvm.maps.series.lagged_regression import typical_lag
from gplvm.maps.series.map import SeriesMap, Timeline
from gplvm.maps.series.smoothing import ResidualProcess
from gplvm.runtime import devices
from gplvm.runtime.progress import Monitor

_ROW_NOISE_DOF = 20.0  # so a row's own residuals outweigh the table's noise level once it has more than so many


class Resumable(NamedTuple):
    """Where a fit keeps its progress, and the arguments that another must share to go on from there."""

    path: str | PathLike[str] | None
    arguments: dict[str, Any]


class Fit(NamedTuple):
    """The map, and what is known only of the training rows and of the search."""

    map: ProcessMap
    embedding: np.ndarray
    embedding_var: np.ndarray
    history: np.ndarray
    log_jacobian: float  # puts the solution's log likelihood in the data's units
    solution: Solution
    training: Training

    @property
    def elbo(self) -> float:
        """The objective in the data's units."""
        return self.solution.log_likelihood - self.solution.cost + self.log_jacobian

    @property
    def relevance(self) -> np.ndarray:
        """The share of each latent dimension that was tried."""
        if not self._n_inputs:
            return self.solution.relevance
        of_latent = self.solution.relevance[self._n_inputs :]
        return of_latent / of_latent.sum()

    @property
    def n_active(self) -> int:
        """How many latent dimensions the data uses."""
        return self.solution.n_active - self._n_inputs

    @property
    def _n_inputs(self) -> int:
        """The solution's first dimensions, which are not latent."""
        return int(self.solution.prior.observed.sum())


def fit_map(
    source: Source,
    per_row: PerRow,
    settings: Settings,
    resumable: Resumable,
    clock: np.ndarray | None = None,
    init: WarmStart | None = None,
) -> Fit:
    """Fit a GPLVM. `clock` has each row's sequence and time, if the prior is over time."""
    with Monitor(show=settings.progress) as monitor:
        checkpoint = Checkpoint(resumable.path)
        fresh_seed = check_random_state(settings.random_state).randint(2**31 - 1)
        seed = int(devices.from_first_process(checkpoint.restore("seed", "seed", fresh_seed)))
        training = Training.of(source, per_row, settings, seed, clock, init)
        checkpoint.track("seed", "seed", lambda: seed)
        checkpoint.claim(lambda: training.identity(resumable.arguments))
        monitor.resume(checkpoint.restore("history", "records", monitor.records))
        checkpoint.track("history", "records", lambda: monitor.records)

        journal = Journal(monitor, checkpoint)
        solution, training = solve(training, journal)
        if training.method != "full":
            solution = (extend_to_groups if training.conditions else extend)(solution, training, journal)

    log_jacobian = training.data.log_jacobian(solution.units.columns)
    history = monitor.history() + np.array([0, log_jacobian])
    if training.conditions:
        conditional, (mean, var) = conditional_map(solution, training)
        return Fit(conditional, mean, var, history, log_jacobian, solution, training)

    fitted = _process_map(solution, training)
    # A row without any values keeps its prior.
    mean = np.array(solution.prior.mean)
    var = np.array(solution.prior.var)
    mean[solution.rows] = solution.latents.mean
    var[solution.rows] = solution.latents.var
    return Fit(fitted, mean + fitted.origin, var, history, log_jacobian, solution, training)


def fit_series(
    source: Source,
    covariates: Any,
    settings: Settings,
    resumable: Resumable,
    times: ArrayLike | None,
    sequences: Any,
    init: WarmStart | None,
) -> Fit:
    """`fit_map` with a prior over time. Its map is a `SeriesMap`."""
    sequence_numbers, _ = number_sequences(sequences, len(source))
    time_unit = TimeUnit.of(times, sequence_numbers)
    clock = time_unit.clock(times, sequence_numbers)
    fit = fit_map(source, PerRow(covariates=covariates), settings, resumable, clock, init)

    parameters = fit.solution.parameters
    fitted_rows = fit.solution.rows
    assert parameters.dynamics is not None
    # A row without any values has a site of zero precision, so the smoother places it from its neighbours in time.
    site_precisions = np.zeros(fit.embedding.shape)
    site_means = np.zeros(fit.embedding.shape)
    site_precisions[fitted_rows] = site_precision(parameters)
    site_means[fitted_rows] = parameters.latents.mean
    values = fit.map.units.whole(source, covariates).values
    decay_and_frequency = np.asarray(parameters.dynamics[1:])
    timeline = Timeline(decay_and_frequency, clock, values, site_precisions, site_means)
    if len(fitted_rows) < len(clock):
        mean, var = timeline.marginals()
        fit = fit._replace(embedding=mean, embedding_var=var)

    decoded, _ = fit.map.predict(fit.embedding)
    timeline = timeline._replace(lag=typical_lag(clock, decoded))
    fitted_residuals = (values - decoded)[fitted_rows]
    residuals = ResidualProcess.of(time_steps(clock[fitted_rows]), fitted_residuals, fit.map.posterior.f.noise)
    fitted = SeriesMap(
        **fit.map.__getstate__(), timeline=timeline, residuals=residuals, time_unit=time_unit, follows_trend=True
    )
    return fit._replace(map=fitted)


def _process_map(solution: Solution, training: Training) -> ProcessMap:
    """The fitted map: the solution's posterior, and a density that says where in the latent space the rows lie."""
    f = solution.posterior.f
    prior = solution.prior
    mean = np.asarray(solution.latents.mean)
    var = np.asarray(solution.latents.var)
    return ProcessMap(
        units=solution.units,
        posterior=solution.posterior,
        origin=training.origin[solution.kept],
        density=fit_density(f.kernel, np.asarray(f.lengthscales), mean, var, training.seed),
        # A new row that comes without a prior of its own could lie wherever the training rows do.
        prior_mean=np.where(prior.anchored, mean.mean(0), prior.mean[0]),
        prior_var=np.where(prior.anchored, mean.var(0) + var.mean(0), prior.var[0]),
        encoder=solution.encoder,
        bayesian=training.settings.bayesian,
        exact=solution.parameters.mapping.inducing is None,
        streamed=training.method != "full",
        row_noise_dof=_ROW_NOISE_DOF if training.problem.wide and training.settings.conjugate else None,
    )
