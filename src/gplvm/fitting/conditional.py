"""The end of a fit with observed inputs or groups: going on to every row of a large table, and making the map.

Up to here, the inputs were the first dimensions of the problem. The map keeps them apart from the latent ones.
"""

import numpy as np

from gplvm.core.conditional import ConditionalPosterior
from gplvm.core.parameters import Latents, Parameters
from gplvm.data.groups import first_rows
from gplvm.fitting.checkpoint import Journal
from gplvm.fitting.conditions import Conditions
from gplvm.fitting.optimise.arrangement import Arrangement
from gplvm.fitting.problem import Problem
from gplvm.fitting.solution import Solution, condition_on
from gplvm.fitting.training import Training
from gplvm.maps.conditional import ConditionalMap
from gplvm.maps.placing.density import fit_density
from gplvm.maps.placing.groups import MOST_CELLS, GroupedRows, GroupSolver

_N_PAIRS = 2000  # of rows, over which an input's effect is averaged
_LEAST_VARIANCE = 0.01  # of the data's; a mapping that explains less has no relevant inputs


def extend_to_groups(solution: Solution, training: Training, journal: Journal) -> Solution:
    """Place every group by the sample's mapping, and then learn the mapping that all the rows imply."""
    data = training.data
    rows = np.flatnonzero(data.survey.occupied)
    values = solution.units.as_normal(data.source.whole(), data.design, data.size_factors)[rows]
    prior = solution.prior.rows(rows)
    is_latent = ~prior.observed
    inputs = prior.mean[:, prior.observed]

    journal.monitor.stage("Placing every row", 1)
    posterior = ConditionalPosterior.split(solution.posterior, inputs.shape[1])
    solver = GroupSolver(posterior, prior.mean[0, is_latent], prior.var[0, is_latent])
    sampled_points = solution.latents.mean[first_rows(training.problem.prior.groups)][:, is_latent]
    latents = Latents(np.array(prior.mean), np.array(prior.var))
    latents.mean[:, is_latent], latents.var[:, is_latent] = solver.normals_from_nearest(
        GroupedRows(values, inputs, prior.groups), sampled_points
    )

    kernel = solution.posterior.f.kernel
    p = Parameters(latents, solution.parameters.mapping)
    arranged = Arrangement(Problem(kernel, training.problem.structure, values, prior, data.design[rows, :0]))
    padded = arranged.pad(p)
    conditioning = condition_on(arranged, padded.latents, padded.mapping)
    log_likelihood = float(conditioning.log_likelihood)
    cost = float(prior.cost(kernel, latents, np.ones(len(rows))).sum())
    journal.monitor.record(log_likelihood - cost)
    return solution._replace(
        rows=rows,
        parameters=p,
        latents=latents,
        posterior=conditioning.posterior.trimmed(len(posterior.input_centres), values.shape[1]),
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

    f = posterior.latent.f
    placed = np.unique(placed)
    density = fit_density(f.kernel, np.asarray(f.lengthscales), mean[placed], var[placed], training.seed, MOST_CELLS)
    fitted = ConditionalMap.of(
        posterior,
        conditions.space,
        input_relevance=_total_effects(posterior, conditions, mean[conditions.groups]),
        grouped=conditions.grouped,
        group_column=conditions.group_column,
        units=solution.units,
        origin=np.zeros(is_latent.sum()),
        density=density,
        prior_mean=prior.mean[0, is_latent],
        prior_var=prior.var[0, is_latent],
        encoder=None,
        streamed=training.method != "full",
    )
    return fitted, (mean[conditions.groups], var[conditions.groups])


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
