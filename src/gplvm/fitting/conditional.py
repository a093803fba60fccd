"""The end of a fit with observed inputs or groups: going on to every row of a large table, and making the map.

Up to here, the inputs were the first dimensions of the problem. The map keeps them apart from the latent ones.
"""

import numpy as np

from gplvm.core.conditional import ConditionalPosterior
from gplvm.core.parameters import Latents, Parameters
from gplvm.data.groups import first_rows
from gplvm.fitting.checkpoint import Journal
from gplvm.fitting.conditions import Conditions
from gplvm.fitting.intercepts import intercept_variances
from gplvm.fitting.optimise.arrangement import Arrangement
from gplvm.fitting.problem import Problem
from gplvm.fitting.solution import Solution, condition_on
from gplvm.fitting.training import Training
from gplvm.maps.conditional import ConditionalMap
from gplvm.maps.mahalanobis import Extent
from gplvm.maps.placing.density import Density, fit_density
from gplvm.maps.placing.group_sums import GroupedRows
from gplvm.maps.placing.groups import MOST_CELLS, GroupPlacer

_N_PAIRS = 2000  # of rows, over which an input's effect is averaged
_LEAST_VARIANCE = 0.01  # of the data's; a mapping that explains less has no relevant inputs


def extend_to_groups(solution: Solution, training: Training, journal: Journal) -> Solution:
    """Place every group by the sample's mapping, and then learn the mapping that all the rows imply."""
    rows = np.flatnonzero(training.data.survey.occupied)
    problem = _problem_of(rows, solution, training)
    prior = problem.prior
    is_latent = ~prior.observed
    inputs = np.asarray(prior.mean[:, prior.observed])

    journal.monitor.stage("Placing every row", 1)
    posterior = ConditionalPosterior.split(solution.posterior, inputs.shape[1])
    placer = GroupPlacer(posterior, _density(posterior, solution, training.seed))
    mean = np.array(prior.mean)
    var = np.array(prior.var)
    grouped_rows = GroupedRows(problem.values, inputs, np.asarray(prior.groups))
    mean[:, is_latent], var[:, is_latent] = placer.normals(grouped_rows, _latent_prior(solution))

    p = Parameters(Latents(mean, var), solution.parameters.mapping)
    arranged = Arrangement(problem)
    padded = arranged.pad(p)
    conditioning = condition_on(arranged, padded.latents, padded.mapping)
    log_likelihood = float(conditioning.log_likelihood)
    cost = float(solution.prior.rows(rows).cost(problem.kernel, p.latents, np.ones(len(rows))).sum())
    journal.monitor.record(log_likelihood - cost)
    return solution._replace(
        rows=rows,
        parameters=p,
        latents=p.latents,
        posterior=conditioning.posterior.trimmed(problem.size.n_inducing, problem.values.shape[1]),
        log_likelihood=log_likelihood,
        cost=cost,
    )


def conditional_map(solution: Solution, training: Training) -> tuple[ConditionalMap, tuple[np.ndarray, np.ndarray]]:
    """The fitted map, and the mean and variance of each row's latent point. An empty row has those of its group."""
    conditions = training.conditions
    assert conditions is not None and solution.latents.var is not None
    prior = solution.prior
    is_latent = ~prior.observed
    posterior = ConditionalPosterior.split(solution.posterior, conditions.n_coordinates)

    one_row_each = first_rows(conditions.groups)
    mean = np.array(prior.mean[one_row_each][:, is_latent])
    var = np.array(prior.var[one_row_each][:, is_latent])
    placed = conditions.groups[solution.rows]
    mean[placed] = solution.latents.mean[:, is_latent]
    var[placed] = solution.latents.var[:, is_latent]

    density = _density(posterior, solution, training.seed)
    extent = _latent_prior(solution)
    fitted = ConditionalMap.of(
        posterior,
        conditions.space,
        input_relevance=_total_effects(posterior, conditions, mean[conditions.groups]),
        intercept_var=_intercept_variances(solution, training, density),
        grouped=conditions.grouped,
        group_column=conditions.group_column,
        units=solution.units,
        origin=np.zeros(is_latent.sum()),
        density=density,
        prior_mean=extent.mean,
        prior_var=extent.var,
        encoder=None,
        streamed=training.method != "full",
    )
    return fitted, (mean[conditions.groups], var[conditions.groups])


def _problem_of(rows: np.ndarray, solution: Solution, training: Training) -> Problem:
    """The problem of these ascending rows, in the solution's units and dimensions."""
    data = training.data
    values = solution.units.as_normal(data.source.read(rows), data.design[rows], data.size_factors[rows])
    no_covariates = data.design[rows, :0]
    return Problem(
        solution.posterior.f.kernel, training.problem.structure, values, solution.prior.rows(rows), no_covariates
    )


def _latent_prior(solution: Solution) -> Extent:
    prior = solution.prior
    return Extent(np.asarray(prior.mean[0, ~prior.observed]), np.asarray(prior.var[0, ~prior.observed]))


def _density(posterior: ConditionalPosterior, solution: Solution, seed: int) -> Density:
    """The density of the latent points of the groups that have been placed."""
    f = posterior.latent.f
    one_row_each = first_rows(np.asarray(solution.prior.groups)[solution.rows])
    mean, var = (np.asarray(part)[one_row_each][:, ~solution.prior.observed] for part in solution.latents)
    return fit_density(f.kernel, np.asarray(f.lengthscales), mean, var, seed, MOST_CELLS)


def _intercept_variances(solution: Solution, training: Training, density: Density) -> np.ndarray:
    """Those of `intercepts.py`, from the sample. A brief fit only places groups, and predicts none."""
    if training.settings.brief or not training.problem.grouped:
        return np.zeros(training.problem.values.shape[1])
    sampled = np.isin(solution.rows, training.rows)
    latents = Latents(*(np.asarray(part)[sampled] for part in solution.latents))
    p = Parameters(latents, solution.parameters.mapping)
    return intercept_variances(_problem_of(training.rows, solution, training), p, density, training.seed)


def _total_effects(posterior: ConditionalPosterior, conditions: Conditions, embedding: np.ndarray) -> np.ndarray:
    """The share of the mapping's variance in which each input takes part: its total Sobol index (Jansen, 1999).

    That is half the mean squared change in a row's prediction, when the input is taken from another row. Lengthscales
    would not do, since a nearly linear effect has a long one, however large it is.
    """
    receivers, donors = np.random.default_rng(0).integers(len(embedding), size=(2, _N_PAIRS))
    f = posterior.joint.f

    def predict(inputs: np.ndarray) -> np.ndarray:
        return np.asarray(f.mean(np.hstack([conditions.space.coordinates(inputs), embedding[receivers]])))

    unchanged = predict(conditions.inputs[receivers])
    effects = np.zeros(len(conditions.space.names))
    for position in range(len(effects)):
        swapped = conditions.inputs[receivers]
        swapped[:, position] = conditions.inputs[donors, position]
        effects[position] = ((predict(swapped) - unchanged) ** 2).mean() / 2
    return np.minimum(effects / max(unchanged.var(0).mean(), _LEAST_VARIANCE), 1)
