"""Bringing older model files up to date. No other module knows that they differ from today's.

This works on saved names alone, so no change to the code's classes can affect it. Each step looks at what a file
lacks, not at its version number. A file used to state the first version that could hold its model, and one of version 4
may hold older parts, such as a style of version 2 that was blended with a new one.

What an old file lacks and nothing can stand in for stays absent, and is optional in its form: a map's reference scores,
a table's rules and subjects, and the lag of a series' lagged regression. A constructor's argument that a file lacks
takes its default.
"""

import numpy as np

from gplvm.io.models.schema import Entries, SavedModel, SavedRecord

_FIXED_CLASS_DISTANCE = 2.0  # the squared distance between two classes of an input, before it was learnt


def upgrade(saved: SavedModel) -> None:
    """Change a model of any version, in place, into one of the current version that gives the same answers."""
    for step in _STEPS.get(saved.name, []):
        step(saved.fitted)


def _upgrade_gaussian_process(fitted: Entries) -> None:
    fitted.setdefault("method_", "full")  # the only one in version 1
    fitted["_origin"] = fitted.get("_origin", 0) + np.zeros(len(fitted["_prior_mean"]))
    if "_likelihood" not in fitted:
        fitted["_likelihood"] = _infer_likelihood(fitted)
    if fitted["_likelihood"] == "poisson":  # which was written as a negative binomial with a dispersion of 1e-8
        posterior = fitted["_posterior"].fields
        posterior["noise"] = np.zeros_like(posterior["noise"])


def _infer_likelihood(fitted: Entries) -> str:
    """The likelihood's name, from the fitted state, since the parameter may have been changed after the fit."""
    if fitted.get("_counts") is None:
        return "gaussian"
    return "negative_binomial" if fitted["dispersion_"].any() else "poisson"


def _upgrade_series(fitted: Entries) -> None:
    fitted.setdefault("_follows_trend", False)


def _upgrade_tasks(fitted: Entries) -> None:
    if fitted.get("_classes"):
        fitted.setdefault("_distinct", np.full(len(fitted["_classes"]), _FIXED_CLASS_DISTANCE))


def _upgrade_process(fitted: Entries) -> None:
    n_states = len(fitted["models_"])
    fitted.setdefault("band_factors_", np.ones(n_states))  # its bands stay uncalibrated
    midpoint_rule = {
        "nodes": np.array([0, 0.5]),
        "weights": np.array([0.0, 1.0]),
        "longest_step": fitted["_spacing"] / 1.5,
    }
    fitted.setdefault("_integrator", SavedRecord("Integrator", midpoint_rule))
    fitted.setdefault("_half_saturation", np.zeros(n_states))
    fitted.setdefault("_feed_timings", np.zeros(n_states, int))
    fitted.setdefault("_baseline", None)
    fitted.setdefault("_baseline_weights", np.zeros(n_states))
    fitted.setdefault("_rmse", np.full(n_states, np.nan))
    fitted.setdefault("_baseline_rmse", np.full(n_states, np.nan))
    for rate_model in fitted["models_"]:
        upgrade(rate_model)


def _upgrade_styles(fitted: Entries) -> None:
    for style in fitted["_styles"]:
        series_model = style.fields["model"]
        upgrade(series_model)
        n_frames = len(series_model.fitted["embedding_"])
        style.fields.setdefault("travel", np.zeros((n_frames, 3)))  # as if its clips were made on a treadmill


_STEPS = {
    "BayesianGPLVM": [_upgrade_gaussian_process],
    "DynamicalGPLVM": [_upgrade_gaussian_process, _upgrade_series],
    "GPLVM": [_upgrade_gaussian_process],
    "LVMOGP": [_upgrade_tasks],
    "ProcessModel": [_upgrade_process],
    "StyleModel": [_upgrade_styles],
    "TableGPLVM": [_upgrade_gaussian_process],
}
