"""Inferring a task that comes after the fit, by importance sampling. The fitted tasks and the kernel stay as they are.

A few rows leave the posterior of a new task far from normal, so it is represented by weighted particles. They are
drawn under three hypotheses, and the marginal likelihood of the task's rows decides between those:

- A *related* task shares f with the fitted tasks, the *family*. It has its own latent position, noise and output scale.
- A *scaled* task is a related one times a normal gain, so it may be mirrored, fainter or stronger.
- An *independent* task shares nothing with the family. It is a Gaussian process with its own hyperparameters.

If `specific_share` is above zero, a random share of a related task's variance, with that median, is its own process.

Each hypothesis is a function from standard normal draws to particles, so one sampler serves all three.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr, ndtri, softmax

from gplvm.core.arrays import Array
from gplvm.core.parameters import NOISE_FLOOR
from gplvm.multitask.conditioning import ConditionedProcess
from gplvm.multitask.descriptors import KNOWN_POSITION_VAR
from gplvm.multitask.hyperpriors import LogPrior, log_priors
from gplvm.multitask.kernel import noise_covariance
from gplvm.multitask.particles import TaskParticles, append_particles, concatenate_particles, replace_particles
from gplvm.multitask.posterior import TaskPosterior
from gplvm.multitask.prior import TaskDeviation, TaskPoints
from gplvm.multitask.rows import TaskRows
from gplvm.multitask.sampling import N_DRAWS, adaptive_importance_sample, quasi_normal_draws, systematic_resample
from gplvm.multitask.units import UnitPrior

_N_PARTICLES = 32  # the most that a task keeps; each costs a regression in every prediction
_MAX_SAMPLING_ROWS = 64  # the rows that weigh the particles; predictions use all of a task's rows
_SCALED_ODDS = 0.1  # prior odds, where a related task has 1: a new task is expected to resemble the old ones
_INDEPENDENT_ODDS = 0.1  # likewise
_MIN_INDEPENDENT_ROWS = 3  # fewer cannot show an independent task's own spread
# The fitted tasks may happen to agree, so a related task's prior has at least these spreads.
_MIN_LOG_LATENT_VAR_STD = 1.5
_MIN_LOG_NOISE_STD = 0.7
_MIN_POSITION_VAR = 0.1
_INDEPENDENT_LOG_NOISE_STD = 2.0  # wider than a fit's prior, since there is no latent position to absorb the noise
_HYPERPARAMETER_RANGE = (1e-6, 1e3)  # keeps the covariance of an extreme draw fit for a Cholesky factor


class _TaskHypothesis(NamedTuple):
    prior_odds: float
    n_dims: int  # of the standard normal draws that it takes
    particles: Callable[[np.ndarray], TaskParticles]


def infer_new_task(
    posterior: TaskPosterior, task: int, unit_prior: UnitPrior, descriptors: np.ndarray | None, specific_share: float
) -> TaskPosterior:
    """The posterior with fresh particles for a new task, given its adapted rows and any descriptors."""
    posterior = replace_particles(posterior, TaskParticles.of(posterior).take(posterior.particle_task != task))
    related = _related_hypothesis(posterior, task, unit_prior, descriptors)
    if specific_share > 0:
        related = _partly_related_hypothesis(posterior, related, specific_share)
    prior_draws = quasi_normal_draws(related.n_dims)
    rows = posterior.adapted_rows_of(task)
    if not rows.n_rows:
        half = prior_draws[: _N_PARTICLES // 2]
        antithetic = np.vstack([half, -half])
        return append_particles(posterior, related.particles(antithetic))

    evenly_spaced = np.linspace(0, rows.n_rows - 1, _MAX_SAMPLING_ROWS).astype(int)
    rows = rows.take(np.unique(evenly_spaced))
    hypotheses = [related, _scaled_hypothesis(related)]
    values_vary = np.ptp(rows.values) > 1e-6 * unit_prior.unit
    # Differences are a `ProcessModel`'s rates. It needs `TaskPrior.expansion`, which has no independent tasks.
    if rows.n_rows >= _MIN_INDEPENDENT_ROWS and values_vary and not rows.are_differences:
        hypotheses.append(_independent_hypothesis(posterior, related, rows))
    process = _process_near(posterior, related.particles(prior_draws), rows)
    if unit_prior.centred_on_rows:
        level = _family_level(posterior, process, related, rows)
        hypotheses = [_recentred(hypothesis, level) for hypothesis in hypotheses]
    return append_particles(posterior, _sample_particles(posterior, process, rows, hypotheses))


def log_marginal_likelihoods(
    posterior: TaskPosterior, process: ConditionedProcess, rows: TaskRows, particles: TaskParticles
) -> np.ndarray:
    """For each particle, log p(the new task's rows | the rows of the fit), up to a constant."""
    prior = append_particles(posterior, particles).prior
    numbers = posterior.n_particles + np.arange(len(particles.task))
    with_fitted_tasks = prior.over_tasks(numbers, np.arange(posterior.n_fitted_tasks))
    moments = process.predict_new_tasks(rows.inputs, with_fitted_tasks)

    # Every array has a first axis of particles, and is in that particle's units.
    unit = particles.unit[:, None]
    stated_errors = prior.parameters.error_factor * noise_covariance(rows.error_var, rows.chain) / unit[..., None] ** 2
    noise = prior.parameters.noise * particles.task_noise[:, None, None] * np.eye(rows.n_rows)
    covariance = prior.covariance_of_each(rows.inputs, numbers) - moments.explained_covariance + stated_errors + noise
    residuals = (rows.values - particles.centre[:, None]) / unit - moments.mean

    root = np.linalg.cholesky(covariance)
    whitened = np.linalg.solve(root, residuals[..., None])
    half_log_determinant = np.log(np.diagonal(root, axis1=1, axis2=2) * unit).sum(1)
    return -(whitened**2).sum((1, 2)) / 2 - half_log_determinant


def _sample_particles(
    posterior: TaskPosterior, process: ConditionedProcess, rows: TaskRows, hypotheses: list[_TaskHypothesis]
) -> TaskParticles:
    """Draw an importance sample under each hypothesis, pool them by their prior odds, and resample the pool."""
    samples = []
    log_weights = []
    for hypothesis in hypotheses:

        def log_likelihood(draws: np.ndarray, hypothesis: _TaskHypothesis = hypothesis) -> np.ndarray:
            return log_marginal_likelihoods(posterior, process, rows, hypothesis.particles(draws))

        sample = adaptive_importance_sample(log_likelihood, hypothesis.n_dims)
        samples.append(hypothesis.particles(sample.draws))
        log_weights.append(sample.log_weights + np.log(hypothesis.prior_odds))

    drawn = systematic_resample(softmax(np.concatenate(log_weights)), _N_PARTICLES)
    kept, counts = np.unique(drawn, return_counts=True)
    return concatenate_particles(*samples).take(kept)._replace(weight=counts / _N_PARTICLES)


def _process_near(posterior: TaskPosterior, prior_particles: TaskParticles, rows: TaskRows) -> ConditionedProcess:
    """The process given the fit's rows. If those are too many, it keeps the ones that could bear on the new rows."""
    inputs = np.resize(rows.inputs, (N_DRAWS, rows.inputs.shape[1]))
    near = TaskPoints(inputs, posterior.n_particles + np.arange(N_DRAWS))
    return append_particles(posterior, prior_particles).conditioned_process(near)


def _family_level(
    posterior: TaskPosterior, process: ConditionedProcess, related: _TaskHypothesis, rows: TaskRows
) -> float:
    """The mean of f over the inputs of these rows, for a typical task of the family."""
    typical = related.particles(np.zeros((1, related.n_dims)))
    typical = typical._replace(deviation=typical.deviation._replace(gain=np.ones(1)))
    prior = append_particles(posterior, typical).prior
    with_fitted_tasks = prior.over_tasks(np.array([posterior.n_particles]), np.arange(posterior.n_fitted_tasks))
    return float(process.predict_new_tasks(rows.inputs, with_fitted_tasks).mean.mean())


def _recentred(hypothesis: _TaskHypothesis, level: float) -> _TaskHypothesis:
    """Lower a centre that is the mean of a task's rows, by what the family's `level` at their inputs explains.

    A task's first rows are often where the old tasks did best, so their mean overstates its level elsewhere.
    """

    def particles(draws: np.ndarray) -> TaskParticles:
        on_rows = hypothesis.particles(draws)
        return on_rows._replace(centre=on_rows.centre - on_rows.unit * on_rows.deviation.gain * level)

    return hypothesis._replace(particles=particles)


def _related_hypothesis(
    posterior: TaskPosterior, task: int, unit_prior: UnitPrior, descriptors: np.ndarray | None
) -> _TaskHypothesis:
    """A task of the fitted family. Its draws are Q for its position, and one each for its variance, noise and unit."""
    params = posterior.prior.parameters
    n_latent = params.latent_mean.shape[1]
    fitted_latent_var = params.latent_var[: posterior.n_fitted_tasks]
    fitted_noise = params.task_noise[: posterior.n_fitted_tasks]
    # The variance of the mean and the usual variance about it add up to the prior's 1.
    position_std = np.sqrt(np.maximum(1 - np.median(fitted_latent_var, 0), _MIN_POSITION_VAR))
    bias_variance = posterior.prior.bias_variances[0] + unit_prior.centre_var  # the fitted tasks all have the first's

    def particles(draws: np.ndarray) -> TaskParticles:
        count = len(draws)
        position_draws, scalar_draws = np.split(draws, [n_latent], axis=1)
        var_draws, noise_draws, unit_draws = scalar_draws.T
        latent_mean = position_draws * position_std
        latent_var = _log_normal_like(fitted_latent_var, var_draws[:, None], _MIN_LOG_LATENT_VAR_STD).clip(max=1)
        if descriptors is not None:
            described_dims = slice(n_latent - len(descriptors), n_latent)
            latent_mean[:, described_dims] = descriptors
            latent_var[:, described_dims] = KNOWN_POSITION_VAR
        return TaskParticles(
            latent_mean=latent_mean,
            latent_var=latent_var,
            task_noise=_log_normal_like(fitted_noise, noise_draws, _MIN_LOG_NOISE_STD).clip(params.task_noise.min()),
            bias_variance=np.full(count, bias_variance),
            deviation=TaskDeviation.none(count, params),
            centre=np.full(count, unit_prior.centre),
            unit=unit_prior.unit * np.exp(unit_prior.log_unit_std * unit_draws),
            task=np.full(count, task),
            weight=np.full(count, 1 / count),
        )

    return _TaskHypothesis(prior_odds=1.0, n_dims=n_latent + 3, particles=particles)


def _partly_related_hypothesis(
    posterior: TaskPosterior, related: _TaskHypothesis, median_share: float
) -> _TaskHypothesis:
    """A related task of whose variance a share, which its first draw sets, comes from an independent process.

    That process has the fitted lengthscales.
    """
    params = posterior.prior.parameters
    family_variance = params.rbf_variance + params.linear_variances.sum()

    def particles(draws: np.ndarray) -> TaskParticles:
        share_draws, related_draws = np.split(draws, [1], axis=1)
        share = ndtr(share_draws.ravel() + ndtri(median_share))
        whole = related.particles(related_draws)
        deviation = whole.deviation._replace(gain=np.sqrt(1 - share), variance=share * family_variance)
        return whole._replace(deviation=deviation)

    return _TaskHypothesis(related.prior_odds, related.n_dims + 1, particles)


def _scaled_hypothesis(related: _TaskHypothesis) -> _TaskHypothesis:
    """A related task times a standard normal gain, which is its first draw. Its bias has a variance higher by 1."""

    def particles(draws: np.ndarray) -> TaskParticles:
        gains, related_draws = np.split(draws, [1], axis=1)
        unscaled = related.particles(related_draws)
        return unscaled._replace(
            bias_variance=unscaled.bias_variance + 1, deviation=unscaled.deviation._replace(gain=gains.ravel())
        )

    return _TaskHypothesis(_SCALED_ODDS, related.n_dims + 1, particles)


def _independent_hypothesis(posterior: TaskPosterior, related: _TaskHypothesis, rows: TaskRows) -> _TaskHypothesis:
    """A task with a gain of zero and a process of its own, under the priors that a fit to its rows alone would have.

    Its draws are for the lengthscales, the profile weights, the signal variance and the noise variance.
    """
    params = posterior.prior.parameters
    n_inputs = len(params.lengthscales)
    sizes = [n_inputs, len(params.profile_weights), 1, 1]
    priors = log_priors(n_inputs, with_classes=params.class_positions is not None)
    noise_prior = priors["noise"]._replace(scale=_INDEPENDENT_LOG_NOISE_STD)
    typical = related.particles(np.zeros((N_DRAWS, related.n_dims)))  # gives the units, and a position that is not used
    values = (rows.values - typical.centre[0]) / typical.unit[0]

    def particles(draws: np.ndarray) -> TaskParticles:
        lengthscale_draws, weight_draws, signal_draws, noise_draws = np.split(draws, np.cumsum(sizes[:-1]), axis=1)
        signal = _log_normal(priors["rbf_variance"], signal_draws.ravel())
        noise = _log_normal(noise_prior, noise_draws.ravel())
        deviation = TaskDeviation(
            gain=np.zeros(len(draws)),
            variance=values.var() * signal,
            lengthscales=_log_normal(priors["lengthscales"], lengthscale_draws),
            profile_weights=_log_normal(priors["profile_weights"], weight_draws),
        )
        return typical._replace(
            task_noise=values.var() * (noise + NOISE_FLOOR * signal) / params.noise,
            bias_variance=np.full(len(draws), np.mean(values**2)),
            deviation=deviation,
        )

    return _TaskHypothesis(_INDEPENDENT_ODDS, sum(sizes), particles)


def _log_normal(prior: LogPrior, draws: np.ndarray) -> np.ndarray:
    """Turn standard normal draws into those of a positive hyperparameter."""
    return np.exp(prior.location + prior.scale * draws).clip(*_HYPERPARAMETER_RANGE)


def _log_normal_like(fitted_values: Array, draws: np.ndarray, min_log_std: float) -> np.ndarray:
    """Turn standard normal draws into log-normal ones, with the median and at least the spread of the fitted tasks."""
    logs = np.log(fitted_values)
    return np.exp(np.median(logs, 0) + draws * np.hypot(logs.std(0), min_log_std))
