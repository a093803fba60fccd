"""The tasks' page: a curve for any point of their map."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils.validation import check_is_fitted

from gplvm.explorer import summary
from gplvm.explorer.page import Report
from gplvm.explorer.scene import points_scene
from gplvm.models.multioutput import LVMOGP
from gplvm.multitask.kernel import amplitude
from gplvm.transfer.slices import Slice, predictions

_MOST_INPUTS, _MOST_ANCHORS = 8, 500
_MOST_POINTS, _LEAST_POINTS, _PREDICTIONS = 150, 25, 30_000  # of one curve, and for all of them together


def explore(model: LVMOGP, *, output: str = "output", title: str | None = None, warnings: Sequence[str] = ()) -> Report:
    """A page on which to move over the map of the tasks, and see the curve that a task there would have.

    At a known task that is its prediction. `output` names what was measured, and `title` and `warnings` are as in
    `gplvm.explore`. For the products of a `ProcessModel`, pass one of its `models_`.
    """
    if not isinstance(model, LVMOGP):
        raise TypeError(f"Expected an LVMOGP, not a {type(model).__name__}. Of a ProcessModel, pass one of `models_`.")
    check_is_fitted(model)
    known, rows, tasks = model.map_.posterior, model.map_.all_rows(), np.arange(len(model.tasks_))
    annotations = pd.DataFrame({"task": [str(name) for name in model.tasks_]})
    annotations["measurements"] = np.bincount(rows.task, minlength=len(tasks))
    annotations["learnt"] = pd.Categorical.from_codes((tasks >= known.n_fitted).astype(int), ["in the fit", "later"])
    colour = "learnt" if len(tasks) > known.n_fitted else None
    scene = points_scene(model.task_embedding_, model.task_embedding_std_, annotations, colour)

    names = model.inputs_[np.argsort(known.prior.parameters.lengthscales, kind="stable")[:_MOST_INPUTS]]
    n_points = int(np.clip(_PREDICTIONS // (len(tasks) * len(names)), _LEAST_POINTS, _MOST_POINTS))
    slices = [Slice.of(model, name, {}, n_points) for name in names]
    decoder = _decoder(model, np.vstack([line.points for line in slices]))
    view = {
        "kind": "curves",
        "inputs": [
            line._asdict() | {"name": str(name), "points": None} for name, line in zip(names, slices, strict=True)
        ],
        "output": output,
        "measurements": {"task": rows.task, "values": rows.values},
        "comparable": not model.map_.own_units.any() and bool(np.ptp(np.log10(decoder["unit"])) < 1),
    }
    # How far the prior lets the curves change, per unit of each dimension and over the tasks' spread along it.
    rates = decoder["signal"] / decoder["lengthscales"] ** 2 + decoder["slopes"]
    relevance = rates * model.task_embedding_.var(0) + 1e-300
    counts = [summary.counted(*pair) for pair in [(len(tasks), "task"), (len(rows.task), "distinct measurement")]]
    scene |= {"title": title or "Map of the tasks", "noun": "task", "named": True, "decoder": decoder, "view": view}
    scene |= {"lead": f"{counts[0]}, learnt together from {counts[1]}.", "relevance": relevance / relevance.sum()}
    scene["summary"] = [
        "Tasks that lie close respond alike. Crosses span one standard deviation.",
        f"The inputs that matter most, for their spread, come first: {', '.join(map(str, names))}.",
        "Between the known tasks, a curve combines theirs, and its band adds what they leave unexplained.",
    ]
    return Report(scene | summary.progress(model, warnings))


def _decoder(model: LVMOGP, points: np.ndarray) -> dict[str, Any]:
    """Given the tasks' curves f, that of a task at h has the mean k(h, tasks) K^-1 f."""
    known, tasks = model.map_.posterior, np.arange(len(model.tasks_))
    p, latent = known.prior.parameters, known.prior.kernel.latent
    anchors = tasks[:: -(-len(tasks) // _MOST_ANCHORS)]
    mean, variance = predictions(model.map_, points, tasks)
    return {
        "kind": "tasks",
        "anchors": anchors,
        "inverse": np.linalg.pinv(known.over_tasks(anchors), 1e-10, hermitian=True),
        "lengthscales": p.latent_lengthscales,
        "signal": float(p.signal) * (latent != "linear"),
        "slopes": p.slopes * (latent != "rbf"),
        "peak": amplitude(p, points) ** 2 + known.prior.kernel.separable * p.offset,
        "mean": mean,
        "variance": variance,
        "centre": np.bincount(known.owner, known.weight * known.centre),
        "unit": np.bincount(known.owner, known.weight * known.unit),
    }
