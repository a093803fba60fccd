"""The saved forms of the estimators of a numeric table: PCA, PPCA and the three GPLVMs.

`map_parts` has the records that they hold, and names the axes.
"""

from dataclasses import replace
from functools import partial
from typing import Any, cast

import numpy as np

from gplvm.core.conditional import ConditionalPosterior
from gplvm.core.likelihoods import LIKELIHOODS
from gplvm.data.timing import TimeUnit
from gplvm.data.units import Units
from gplvm.io.models.forms.map_parts import (
    COLUMNS,
    COVARIATES,
    FACTORS,
    GAUSSIAN_PROCESS_RECORDS,
    RESIDUALS,
    TIMELINE,
    FlatPosterior,
)
from gplvm.io.models.schema import Entries, Entry, SavedForm
from gplvm.maps.conditional import ConditionalMap
from gplvm.maps.gaussian_process import ProcessMap
from gplvm.maps.linear import LinearMap
from gplvm.maps.numeric import NumericMap
from gplvm.maps.reference import Reference
from gplvm.maps.series.map import SeriesMap
from gplvm.models.bayesian import BayesianGPLVM
from gplvm.models.dynamical import DynamicalGPLVM
from gplvm.models.pca import PCA
from gplvm.models.point import GPLVM
from gplvm.models.ppca import PPCA

# Public attributes

OPTIMISER_ATTRIBUTES = [
    Entry("history_", "evaluation 2"),
    Entry("n_iter_"),
    Entry("converged_"),
]
EMBEDDING_ATTRIBUTES = [
    Entry("embedding_", "N Q"),
    Entry("embedding_std_", "N Q"),
    Entry("refit_std_", "N Q", optional=True),
    Entry("layout_", "N 4", optional=True),
]
_MAP_ATTRIBUTES = [
    *OPTIMISER_ATTRIBUTES,
    *EMBEDDING_ATTRIBUTES,
    Entry("n_features_in_"),
    Entry("feature_names_in_", "text C", optional=True),
    Entry("relevance_", "tried"),
    Entry("mean_", "C"),
    Entry("scale_", "C"),
    Entry("noise_std_", "C"),
    Entry("noise_variance_", "#C"),
]
_LINEAR_ATTRIBUTES = [
    *_MAP_ATTRIBUTES,
    Entry("components_", "Q C"),
    Entry("explained_variance_ratio_", "Q"),
    Entry("log_likelihood_", "float"),
]
_GAUSSIAN_PROCESS_ATTRIBUTES = [
    *_MAP_ATTRIBUTES,
    Entry("method_"),
    Entry("lengthscales_", "Q"),
    Entry("signal_variance_", "#C"),
    Entry("dispersion_", "C", optional=True),
]
_POINT_ATTRIBUTES = [
    *_GAUSSIAN_PROCESS_ATTRIBUTES,
    Entry("inducing_points_", "M Q", optional=True),
    Entry("log_likelihood_", "float"),
    Entry("data_fit_", "float", optional=True),
    Entry("complexity_", "float", optional=True),
]
_BAYESIAN_ATTRIBUTES = [
    *_GAUSSIAN_PROCESS_ATTRIBUTES,
    Entry("inducing_points_", "M Q"),
    Entry("elbo_", "float"),
    Entry("n_active_"),
]
_SERIES_ATTRIBUTES = [
    *_BAYESIAN_ATTRIBUTES,
    Entry("timescales_", "any Q"),
    Entry("periods_", "any Q"),
    Entry("sequences_", "text sequence"),
]


# What every map has

_MAP_ENTRIES = [
    Entry("_columns"),
    Entry("_covariates"),
    Entry("_counts", optional=True),
    Entry("_scores", "reference", optional=True),
    Entry("_typical", ">0", optional=True),
    Entry("_digest", "int", optional=True),
]


def _map_entries(fitted: NumericMap) -> Entries:
    entries: Entries = {
        "_columns": fitted.units.columns,
        "_covariates": fitted.units.covariates,
        "_counts": fitted.units.counts,
    }
    if fitted.reference is not None:
        entries["_scores"] = fitted.reference.scores
        entries["_typical"] = fitted.reference.typical
        entries["_digest"] = fitted.reference.digest
    return entries


def _read_units(entries: Entries, n_outputs: int) -> Units:
    """The map's units, whose varying columns must be as many as the mapping's `n_outputs`."""
    if entries["_columns"].varying.sum() != n_outputs:
        raise ValueError("its parts disagree on the number of columns")
    return Units(entries["_columns"], entries["_covariates"], entries["_counts"])


def _read_reference(entries: Entries) -> Reference | None:
    if entries["_scores"] is None:
        return None
    return Reference(entries["_scores"], float(entries["_typical"]), int(entries["_digest"]))


# PCA and PPCA

_LINEAR_ENTRIES = [
    *_MAP_ENTRIES,
    Entry("_factors"),
]


def _linear_entries(model: PPCA) -> Entries:
    fitted: Any = model.map_
    return _map_entries(fitted) | {"_factors": fitted.factors}


def _restore_linear(model: PPCA, entries: Entries, *, projects: bool) -> None:
    factors = entries["_factors"]
    fitted = LinearMap.of(_read_units(entries, len(factors.offset)), factors, projects=projects)
    model.map_ = replace(fitted, reference=_read_reference(entries))


# GPLVM and BayesianGPLVM

GAUSSIAN_PROCESS_ENTRIES = [
    *_MAP_ENTRIES,
    Entry("_likelihood"),
    Entry("_posterior"),
    Entry("_density"),
    Entry("_origin", "Q"),
    Entry("_prior_mean", "Q"),
    Entry("_prior_var", ">0 Q"),
    Entry("_encoder", optional=True),
    Entry("_row_noise_dof", ">0", optional=True),
    Entry("_fill_calibration", optional=True),
    # With observed inputs or groups, `_posterior` is the latent factor of a `ConditionalPosterior`.
    Entry("_input_space", optional=True),
    Entry("_input_lengthscales", ">0 P", optional=True),
    Entry("_input_centres", "M P", optional=True),
    Entry("_input_relevance", "INPUT", optional=True),
    Entry("_intercept_var", "D", optional=True),
    Entry("_grouped", "bool", optional=True),
    Entry("_group_column", optional=True),
]


def gaussian_process_entries(fitted: ProcessMap) -> Entries:
    """The `GAUSSIAN_PROCESS_ENTRIES` of a map."""
    likelihood_names = {likelihood: name for name, likelihood in LIKELIHOODS.items()}
    entries = _map_entries(fitted) | {
        "_likelihood": likelihood_names[fitted.posterior.f.likelihood],
        "_posterior": FlatPosterior.from_posterior(fitted.posterior),
        "_density": fitted.density,
        "_origin": fitted.origin,
        "_prior_mean": fitted.prior_mean,
        "_prior_var": fitted.prior_var,
        "_encoder": fitted.encoder,
        "_fill_calibration": fitted.fill_calibration,
        "_row_noise_dof": None if fitted.row_noise_dof is None else np.array(fitted.row_noise_dof),
    }
    if fitted.description.inputs or fitted.description.grouped:
        entries |= _conditional_entries(cast("ConditionalMap", fitted))
    return entries


def _conditional_entries(fitted: ConditionalMap) -> Entries:
    return {
        "_posterior": FlatPosterior.from_posterior(fitted.conditional.latent),
        "_input_space": fitted.space,
        "_input_lengthscales": fitted.conditional.input_lengthscales,
        "_input_centres": fitted.conditional.input_centres,
        "_input_relevance": fitted.input_relevance,
        "_intercept_var": fitted.intercept_var,
        "_grouped": np.array(fitted.grouped),
        "_group_column": fitted.group_column,
    }


def gaussian_process_fields(entries: Entries, method: str) -> dict[str, Any]:
    """The fields of a map that come from its `GAUSSIAN_PROCESS_ENTRIES`, and from the `method_` of its fit."""
    posterior = entries["_posterior"]
    return {
        "units": _read_units(entries, len(posterior.noise)),
        "reference": _read_reference(entries),
        "posterior": posterior.to_posterior(LIKELIHOODS[entries["_likelihood"]]),
        "density": entries["_density"],
        "origin": entries["_origin"],
        "prior_mean": entries["_prior_mean"],
        "prior_var": entries["_prior_var"],
        "encoder": entries["_encoder"],
        "fill_calibration": entries["_fill_calibration"],
        "row_noise_dof": None if entries["_row_noise_dof"] is None else float(entries["_row_noise_dof"]),
        "streamed": method != "full",
    }


def bayesian_map(entries: Entries, method: str) -> ProcessMap:
    """The map of a Bayesian fit, with any inputs and groups, from its `GAUSSIAN_PROCESS_ENTRIES`."""
    fields = gaussian_process_fields(entries, method)
    space = entries["_input_space"]
    if space is None:
        return ProcessMap(**fields, bayesian=True, exact=False)
    if len(space.input_of_coordinate) != len(entries["_input_lengthscales"]):
        raise ValueError("its parts disagree on the number of inputs")
    return ConditionalMap.of(
        ConditionalPosterior(fields.pop("posterior"), entries["_input_lengthscales"], entries["_input_centres"]),
        space,
        input_relevance=entries["_input_relevance"],
        intercept_var=entries["_intercept_var"],
        grouped=bool(entries["_grouped"]),
        group_column=entries["_group_column"],
        **fields,
    )


def _gplvm_entries(model: Any) -> Entries:
    return gaussian_process_entries(model.map_)


def _restore_point(model: GPLVM, entries: Entries) -> None:
    exact = model.inducing_points_ is None
    model.map_ = ProcessMap(**gaussian_process_fields(entries, model.method_), bayesian=False, exact=exact)


def _restore_bayesian(model: BayesianGPLVM, entries: Entries) -> None:
    model.map_ = bayesian_map(entries, model.method_)


# DynamicalGPLVM

_SERIES_ENTRIES = [
    *GAUSSIAN_PROCESS_ENTRIES,
    Entry("_timeline"),
    Entry("_residuals"),
    Entry("_step", ">0"),
    Entry("_dated"),
    Entry("_follows_trend", "bool"),
]


def _series_entries(model: DynamicalGPLVM) -> Entries:
    fitted: Any = model.map_
    return gaussian_process_entries(fitted) | {
        "_timeline": fitted.timeline,
        "_residuals": fitted.residuals,
        "_step": fitted.time_unit.step,
        "_dated": fitted.time_unit.dated,
        "_follows_trend": np.array(fitted.follows_trend),
    }


def _restore_series(model: DynamicalGPLVM, entries: Entries) -> None:
    model.map_ = SeriesMap(
        **gaussian_process_fields(entries, model.method_),
        bayesian=True,
        exact=False,
        timeline=entries["_timeline"],
        residuals=entries["_residuals"],
        time_unit=TimeUnit(entries["_step"], entries["_dated"]),
        follows_trend=bool(entries["_follows_trend"]),
    )


PCA_FORM = SavedForm(
    PCA,
    attributes=_LINEAR_ATTRIBUTES,
    records=[COLUMNS, COVARIATES, FACTORS],
    entries=_LINEAR_ENTRIES,
    to_entries=_linear_entries,
    from_entries=partial(_restore_linear, projects=True),
)
PPCA_FORM = SavedForm(
    PPCA,
    attributes=_LINEAR_ATTRIBUTES,
    records=[COLUMNS, COVARIATES, FACTORS],
    entries=_LINEAR_ENTRIES,
    to_entries=_linear_entries,
    from_entries=partial(_restore_linear, projects=False),
)
POINT_FORM = SavedForm(
    GPLVM,
    attributes=_POINT_ATTRIBUTES,
    records=GAUSSIAN_PROCESS_RECORDS,
    entries=GAUSSIAN_PROCESS_ENTRIES,
    to_entries=_gplvm_entries,
    from_entries=_restore_point,
)
BAYESIAN_FORM = SavedForm(
    BayesianGPLVM,
    attributes=_BAYESIAN_ATTRIBUTES,
    records=GAUSSIAN_PROCESS_RECORDS,
    entries=GAUSSIAN_PROCESS_ENTRIES,
    to_entries=_gplvm_entries,
    from_entries=_restore_bayesian,
)
SERIES_FORM = SavedForm(
    DynamicalGPLVM,
    attributes=_SERIES_ATTRIBUTES,
    records=[*GAUSSIAN_PROCESS_RECORDS, TIMELINE, RESIDUALS],
    entries=_SERIES_ENTRIES,
    to_entries=_series_entries,
    from_entries=_restore_series,
)
