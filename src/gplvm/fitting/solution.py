"""The fit of a table's sample, which for most tables is every row.

It optimises the objective, refits it for the error bars, puts the parameters in canonical form, drops the dimensions
that are switched off, and conditions the Gaussian process on the data.
"""

from typing import NamedTuple

import numpy as np

from gplvm.core.arrays import Array
from gplvm.core.bounds import log_likelihood
from gplvm.core.bounds.exact import likelihood_terms
from gplvm.core.kernels import Kernel
from gplvm.core.parameters import Latents, Mapping, Observations, Parameters
from gplvm.core.posterior import Posterior, condition
from gplvm.core.priors.base import Prior
from gplvm.core.priors.independent import Independent
from gplvm.core.rows import Row
from gplvm.data.units import Units
from gplvm.fitting.canonical import active_dimensions, canonicalise, relevance, standardise
from gplvm.fitting.checkpoint import Journal
from gplvm.fitting.encoder import finish_encoder, prepare_encoder
from gplvm.fitting.optimise.arrangement import Arrangement
from gplvm.fitting.optimise.stages import Optimum, Search, optimise
from gplvm.fitting.problem import BackConstraint, ModelSize, Problem
from gplvm.fitting.refits import refit
from gplvm.fitting.training import Training
from gplvm.maps.disagreement import Refits
from gplvm.maps.encoder import Encoder
from gplvm.maps.placing.solver import INERT, RowSolver
from gplvm.runtime import devices
from gplvm.runtime.compiling import Effort, compiled

# The optimiser amplifies rounding errors. With the values on this grid, a change of units gives it the same numbers.
_GRID = 2.0**-20


class Solution(NamedTuple):
    """A fit in the engine's units, in which the data is centred and scaled, with only the dimensions that it keeps."""

    units: Units
    kept: np.ndarray  # for each dimension that was tried, whether it is kept
    relevance: np.ndarray  # of each dimension that was tried
    n_active: int
    prior: Independent  # of all the table's rows
    rows: np.ndarray  # those that have been placed
    parameters: Parameters  # as the optimiser left them, but with the effects and the scales moved into the units
    latents: Latents  # each row's own normal; for point latents the variances are error bars
    posterior: Posterior
    encoder: Encoder | None
    log_likelihood: float  # or its bound, less the KL divergence of q(U)
    cost: float  # KL(q(H) || p(H)), or for point latents the penalty of a prior that the user gave
    exact_terms: Array | None  # the data fit and the complexity
    evaluations: int
    converged: bool
    at_limit: bool  # a larger model than a fit tries by itself might have predicted better
    refits: Refits | None  # whose rows are numbered as in the table


class Conditioning(NamedTuple):
    """What follows from the parameters and the data."""

    posterior: Posterior
    log_likelihood: Array
    exact_terms: Array | None


def solve(training: Training, journal: Journal) -> tuple[Solution, Training]:
    """The solution, and the training at the size that the fit chose."""
    encoder: Encoder | None = None
    constraint: BackConstraint | None = None
    if training.settings.encoder:
        encoder, constraint = prepare_encoder(training.problem.values, training.seed)
    optimum, refits = _optimise_sample(training, constraint, journal)

    p = devices.from_first_process(optimum.parameters)
    training = training.resize(ModelSize.of(p.mapping))
    problem = training.problem
    if training.warm_start:  # whose axes stay as they are
        p = standardise(problem.kernel, problem.prior, p)
    else:
        p = canonicalise(problem.kernel, problem.prior, p, training.n_pinned)

    scales = p.mapping.scales
    units, problem = _move_into_units(training.data.units, problem, p.mapping)
    mapping = p.mapping._replace(effects=None, scales=None)
    if training.method != "full":
        mapping = _add_unsampled_noise(mapping, problem, training, units)
    p = Parameters(p.latents, mapping, p.dynamics)

    arranged = Arrangement(problem)
    padded = arranged.pad(p)
    padded_marginals, costs = _marginals(problem.kernel, arranged.prior, padded, arranged.data)
    marginals = arranged.unpad_latents(padded_marginals)
    active = active_dimensions(problem.prior, marginals)
    kept = _kept_dimensions(active, training)

    # A dimension that is not kept gets so long a lengthscale that the kernel ignores it.
    inert = padded.mapping._replace(lengthscales=np.where(kept, mapping.lengthscales, INERT))
    conditioning = condition_on(arranged, padded_marginals, inert)
    posterior = _trim(conditioning.posterior, problem, kept)
    mean, var = p._replace(latents=marginals).take(kept).latents
    if var is None:
        solver = RowSolver(posterior, exact=mapping.inducing is None)
        var = solver.variances(Row.of(problem.values, None, problem.prior), np.asarray(mean))
    if encoder and constraint:
        encoder = finish_encoder(encoder, constraint, mean, scales)

    solution = Solution(
        units=units,
        kept=kept,
        relevance=relevance(problem.prior, p),
        n_active=int(active.sum()),
        prior=training.prior.take(kept),
        rows=training.rows,
        parameters=p.take(kept),
        latents=Latents(mean, var),
        posterior=posterior,
        encoder=encoder,
        log_likelihood=float(conditioning.log_likelihood),
        cost=float(costs @ kept),
        exact_terms=conditioning.exact_terms,
        evaluations=optimum.evaluations,
        converged=optimum.converged,
        at_limit=optimum.at_limit,
        refits=refits,
    )
    if training.method == "full":
        journal.monitor.record(solution.log_likelihood - solution.cost)
    return solution, training


def condition_on(arranged: Arrangement, latents: Latents, mapping: Mapping) -> Conditioning:
    """Condition on the arrangement's data. The arguments and the posterior have its padding."""
    problem = arranged.problem
    effort = Effort.for_one_call(len(problem.values) * problem.size.n_inducing**2)
    return _conditioned(problem.kernel, latents, mapping, arranged.data, effort=effort)


def _optimise_sample(
    training: Training, constraint: BackConstraint | None, journal: Journal
) -> tuple[Optimum, Refits | None]:
    problem = training.problem
    has_user_prior = bool((problem.prior.anchored & ~problem.prior.observed).any())
    search = Search(
        n_starts=training.settings.n_starts_for(len(problem.values), anchored=has_user_prior),
        max_iter=training.settings.max_iter,
        limits=training.limits,
        warm_start=training.warm_start,
        has_every_row=training.method == "full",
    )
    rounded = problem._replace(values=np.round(problem.values / _GRID) * _GRID, constraint=constraint)
    optimum = optimise(rounded, search, training.seed, journal)
    if not training.settings.refits:
        return optimum, None
    keeps_inactive = training.settings.n_components is not None
    refits = refit(optimum, search, training.seed, journal.monitor, keeps_inactive=keeps_inactive)
    return optimum, refits.among(training.rows) if refits else None


def _move_into_units(units: Units, problem: Problem, mapping: Mapping) -> tuple[Units, Problem]:
    """The units and the problem, with the covariates' effects and the column scales that the fit has learnt.

    The learnt effects are a correction to the least-squares ones, which are biased if batches differ in the embedding.
    """
    columns = units.columns
    if mapping.effects is not None:
        units = units.with_effects(units.covariates.effects[:, columns.varying] + mapping.effects * columns.factor)
    if mapping.scales is not None:
        units = units._replace(columns=columns.times(mapping.scales))
    no_covariates = problem.design[:, :0]
    return units, problem._replace(values=problem.process_targets(mapping), design=no_covariates)


def _add_unsampled_noise(mapping: Mapping, sample: Problem, training: Training, units: Units) -> Mapping:
    """Add to a column's own noise any variance that the sample clearly lacks, as that of a rare gene."""
    if len(mapping.noise) == 1:
        return mapping
    sample_var = np.nansum(sample.values**2, 0) / np.maximum((~np.isnan(sample.values)).sum(0), 1)
    table_var = (training.data.survey.std[units.columns.varying] / units.columns.factor) ** 2
    return mapping._replace(noise=mapping.noise + np.maximum(table_var - 2 * sample_var, 0))


def _kept_dimensions(active: np.ndarray, training: Training) -> np.ndarray:
    """A mask of the dimensions that are active, that have a role, or that the user asked for."""
    if training.settings.n_components is not None:
        return np.ones(len(active), bool)
    n_pinned = training.n_pinned
    if not training.problem.kernel.stationary[-1]:
        n_pinned += 1  # a linear factor would vanish with its last dimension, where the others tend to one
    return active | (np.arange(len(active)) < n_pinned)


def _trim(posterior: Posterior, problem: Problem, kept: np.ndarray) -> Posterior:
    """The posterior without the padding, and without the dimensions that are not kept."""
    n_rows, n_columns = problem.values.shape
    posterior = posterior.trimmed(problem.structure.n_inducing or n_rows, n_columns)
    f = posterior.f
    f = f._replace(kernel=f.kernel.take(kept), lengthscales=f.lengthscales[kept], centres=f.centres[:, kept])
    return posterior._replace(f=f)


@compiled
def _marginals(kernel: Kernel, prior: Prior, p: Parameters, data: Observations) -> tuple[Latents, Array]:
    return prior.marginals(kernel, p, data.real)


@compiled
def _conditioned(kernel: Kernel, latents: Latents, mapping: Mapping, data: Observations) -> Conditioning:
    terms = likelihood_terms(kernel, latents, mapping, data) if mapping.inducing is None else None
    return Conditioning(
        condition(kernel, latents, mapping, data), log_likelihood(kernel, latents, mapping, data), terms
    )
