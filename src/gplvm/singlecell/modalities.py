"""`tl.embed` for a MuData: one multi-view GPLVM of its cells, in which each modality is a view."""

import sys
from typing import Any

import pandas as pd
from anndata import AnnData

from gplvm.maps.interface import Estimate
from gplvm.models.multiview import MultiViewGPLVM
from gplvm.projection import picture_of
from gplvm.singlecell import results, saved
from gplvm.singlecell.cell_map import CellMap, at_least_two_columns
from gplvm.singlecell.inputs import expression
from gplvm.singlecell.inputs.expression import InputSettings

_MODEL_OPTIONS = ("kinds", "progress")


def is_mudata(data: Any) -> bool:
    """Tell without importing mudata, which is no dependency: whoever has a MuData has imported it."""
    mudata = sys.modules.get("mudata")
    return mudata is not None and isinstance(data, mudata.MuData)


def refuse_unsupported(settings: InputSettings, checkpoint: Any, model_options: dict[str, Any]) -> None:
    arguments = {
        "covariates": settings.covariates,
        "size_factor_key": settings.size_factor_key,
        "checkpoint": checkpoint,
    }
    unsupported = [name for name, value in arguments.items() if value]
    unsupported += [name for name in model_options if name not in _MODEL_OPTIONS]
    if unsupported:
        raise ValueError(f"A MuData is mapped by a MultiViewGPLVM, which takes no {unsupported[0]}. Leave it out.")


def embed(mdata: Any, model: MultiViewGPLVM, settings: InputSettings, mask_var: Any, key: str) -> None:
    """Fit the model and write its results. A cell that a modality lacks has missing values in that view."""
    if not (mask_var is None or isinstance(mask_var, str)):
        raise ValueError("For a MuData, mask_var must name a column of each modality's var, or be None.")
    views = {name: _read_view(name, adata, settings, mask_var) for name, adata in mdata.mod.items()}
    table = pd.concat([view.reindex(mdata.obs_names) for view in views.values()], axis=1)
    if len(views) > 1 and sum(len(view) for view in views.values()) == len(table):
        examples = "; ".join(f"{name} has {view.index[0]!r}" for name, view in views.items())
        raise ValueError(f"No cell is in two modalities ({examples}). Give the same cells the same obs_names.")
    model.set_params(views={name: list(view.columns) for name, view in views.items()}).fit(table)

    cell_map = CellMap("embed", key, model, InputSettings(), outliers=[])
    picture = picture_of(model)  # first, so that the saved model has it
    entry = saved.modalities_entry(cell_map)
    mdata.obsm[cell_map.coordinates_key] = at_least_two_columns(model.embedding_.copy())
    mdata.obsm[f"{key}_latent"] = model.embedding_
    mdata.obsm[f"{key}_latent_std"] = model.embedding_std_
    results.write_picture(mdata, cell_map, Estimate(picture.positions, picture.std))
    mdata.uns[key] = entry


def _read_view(name: str, adata: AnnData, settings: InputSettings, mask_var: Any) -> pd.DataFrame:
    """One modality's chosen features, in columns that are named "modality:feature"."""
    if not adata.obs_names.is_unique:
        raise ValueError(f"Modality {name!r} repeats the names of cells. Call obs_names_make_unique() on it.")
    table = expression.training_table(adata, settings, mask_var)
    return pd.DataFrame(table[:], adata.obs_names, [f"{name}:{feature}" for feature in table.columns])
