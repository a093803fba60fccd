"""The interactive page of a multi-output model, which shows a curve for any point of the tasks' latent space."""

from collections.abc import Sequence
from math import ceil
from typing import Any

import numpy as np
import pandas as pd

from gplvm.explorer import summary
from gplvm.explorer.page import Report
from gplvm.explorer.points import page_header, points_scene
from gplvm.models.multioutput import LVMOGP, task_map_of
from gplvm.multitask.fitted import TaskMap
from gplvm.multitask.kernel import latent_relevance
from gplvm.multitask.posterior import TaskPosterior
from gplvm.multitask.prior import TaskPoints
from gplvm.transfer.plot.page_curves import export_curves

_MAX_ANCHORS = 500  # tasks that a curve is interpolated from; the page holds the inverse of their kernel matrix


def explore(model: LVMOGP, *, output: str = "output", title: str | None = None, warnings: Sequence[str] = ()) -> Report:
    """A page on which to move over the embedding of the tasks, and see the curve that a task there would have.

    At a known task that is its prediction. Every input can be set, and the most similar tasks are listed. `output`
    names what was measured, and `title` and `warnings` are as in `gplvm.explore`. For the products of a
    `ProcessModel`, pass one of its `models_`.
    """
    fitted = task_map_of(model, "plot.explore")
    mean, std = fitted.embedding()
    curves = export_curves(fitted)
    n_tasks = summary.counted(len(fitted.tasks), "task")
    n_measurements = summary.counted(fitted.all_rows().n_rows, "distinct measurement")
    notes = [
        "The nearest task on the map need not be the most alike. The list beside it ranks them as the model does.",
        "Crosses span one standard deviation each way.",
        "Between the known tasks, a curve combines theirs, and its band adds what they leave unexplained.",
    ]
    if not curves.is_exact:
        notes.append("Some curves are close to the model's, but not exact. Their values are marked with “about”.")

    scene: dict[str, Any] = points_scene(mean, std, _annotations(fitted)) | {
        "noun": "task",
        "named": True,
        "decoder": _task_interpolation(fitted.posterior, len(fitted.tasks)) | {"curves": curves.arrays},
        "columns": {"names": [], "ranked": []},
        "lead": f"{n_tasks}, learnt together from {n_measurements}.",
        "first": _most_relevant_dimensions(fitted.posterior, mean),
        "colour": "learnt" if len(fitted.tasks) > fitted.n_fitted_tasks else None,
        "notes": notes,
    }
    view = _curves_view(fitted, output)
    if not curves.is_exact:  # but the readout can be, wherever a task was measured
        rows = fitted.all_rows()
        prediction = fitted.posterior.predict(TaskPoints(rows.inputs, rows.task))
        view["measurements"] |= {"mean": prediction.mean, "std": prediction.measurement_std}
    return Report(scene | summary.progress(model, []) | page_header(title or "Map of the tasks", view, warnings))


def _annotations(fitted: TaskMap) -> pd.DataFrame:
    """What the page says of each task."""
    is_adapted = np.arange(len(fitted.tasks)) >= fitted.n_fitted_tasks
    return pd.DataFrame(
        {
            "task": [str(name) for name in fitted.tasks],
            "measurements": np.bincount(fitted.all_rows().task, minlength=len(fitted.tasks)),
            "learnt": pd.Categorical.from_codes(is_adapted.astype(int), ["in the fit", "later"]),
        }
    )


def _most_relevant_dimensions(posterior: TaskPosterior, embedding: np.ndarray) -> np.ndarray:
    """The two latent dimensions along which the prior lets the curves change most, over the spread of the tasks."""
    relevance = latent_relevance(posterior.prior.kernel, posterior.prior.parameters) * embedding.var(0)
    return np.sort(np.argsort(-relevance)[:2])


def _curves_view(fitted: TaskMap, output: str) -> dict[str, Any]:
    """The panel of curves: a control for each input, the input to draw along at first, and the measurements."""
    rows = fitted.all_rows()
    measured = fitted.measured_inputs()
    categories = fitted.inputs.categories
    controls = [
        {
            "name": str(name),
            "range": [values.min(), values.max()],
            "start": np.quantile(values, 0.5, method="lower"),
            "lengthscale": lengthscale,
            "classes": [str(label) for label in categories.get(name, ())],
        }
        for name, values, lengthscale in zip(fitted.inputs.names, measured.T, fitted.lengthscales, strict=True)
    ]
    is_categorical = np.array([name in categories for name in fitted.inputs.names])
    numeric_then_shortest = np.lexsort([fitted.standardised_lengthscales, is_categorical])
    units = fitted.posterior.average_by_task(fitted.posterior.unit)
    within_a_decade = bool(np.ptp(np.log10(units)) < 1)
    return {
        "kind": "curves",
        "inputs": controls,
        "first": int(numeric_then_shortest[0]),
        "output": output,
        "measurements": {"task": rows.task, "values": rows.values, "inputs": measured},
        "comparable": within_a_decade and not fitted.separate_units.any(),  # whether tasks can share an axis
    }


def _task_interpolation(posterior: TaskPosterior, n_tasks: int) -> dict[str, Any]:
    """What the page needs to interpolate: given the anchors' curves f, that at h is k(h, anchors) K^-1 f."""
    kernel = posterior.prior.kernel
    params = posterior.prior.parameters
    anchors = np.arange(0, n_tasks, ceil(n_tasks / _MAX_ANCHORS))
    return {
        "kind": "tasks",
        "anchors": anchors,
        "inverse": np.linalg.pinv(posterior.task_covariance(anchors), 1e-10, hermitian=True),
        "lengthscales": params.latent_lengthscales,
        "signal": float(params.rbf_variance) if kernel.has_latent_rbf else 0.0,
        "slopes": params.linear_variances if kernel.has_latent_linear else np.zeros_like(params.linear_variances),
        "offset": float(params.bias_variance) if kernel.separable else 0.0,
        "kinship": posterior.relatedness(),
        "centre": posterior.average_by_task(posterior.centre),
        "unit": posterior.average_by_task(posterior.unit),
    }
