"""The cells' page: gene levels for any point of their map."""

from collections.abc import Sequence

import numpy as np
from anndata import AnnData

from gplvm.explorer.page import Report
from gplvm.explorer.scene import model_scene
from gplvm.singlecell import expression
from gplvm.singlecell.corrected import count_sizes
from gplvm.singlecell.pl.cells import labels_of, model_of_cells, time_ticks, time_title
from gplvm.singlecell.results import CellMap


def explore(
    adata: AnnData,
    color: str | None = None,
    *,
    key: str | None = None,
    title: str | None = None,
    warnings: Sequence[str] = (),
) -> Report:
    """A page on which to move over the map of the cells, and see the levels of their genes there.

    It holds all of `obs`. `color` and `key` are as in `embedding`, and `title` and `warnings` as in `gplvm.explore`.
    """
    fitted = CellMap.read(adata, key)
    model, labels, annotations = model_of_cells(adata, fitted), labels_of(adata, fitted, color), adata.obs.copy()
    layer, use_rep = fitted.params.get("layer"), fitted.params.get("use_rep")
    if labels is not None and (labels.name in annotations or labels.name not in model.feature_names_in_):
        annotations[labels.name] = labels.array
    annotations = annotations.rename_axis(adata.obs_names.name or "cell").reset_index(allow_duplicates=True)

    def measured(rows: np.ndarray) -> np.ndarray:
        sizes = count_sizes(adata, layer, fitted)
        values = expression.matching_table(adata, layer, use_rep, model.feature_names_in_)[rows]
        return values if sizes is None else values / sizes[rows]

    colour, item = None if labels is None else str(labels.name), "gene" if use_rep in (None, "X") else "component"
    scene = model_scene(model, annotations, noun="cell", item=item, warnings=warnings, colour=colour, measured=measured)
    if fitted.periodic[0]:
        scene["axes"][0]["name"] = "angle (radians)"
    elif fitted.clock:
        ticks = time_ticks(adata, fitted, model.embedding_[:, 0])
        scene["axes"][0] |= {"name": time_title(fitted), "knots": fitted.clock.scale._asdict(), "ticks": ticks.tolist()}
    view = {"kind": "profile", "unordered": True}
    return Report(scene | {"title": title or "Map of the cells", "view": view, "named": True})
