"""Cross-validation by fitting the model again for each fold.

It is for a model whose own checks held out rows one by one, or by other groups than those that now matter. It is
also for a drifting series with inputs, whose kernel would flatter the forecasts if it were kept from the whole table.
"""

import warnings
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.utils import _safe_indexing

from gplvm.data.dependence import Dependence
from gplvm.data.units import PerRow
from gplvm.maps.interface import Estimate
from gplvm.maps.skill import pooled_skill
from gplvm.models.base import LatentModel, modelled_columns, read_rows, without_refits


def refitted_skill(
    model: LatentModel, data: Any, values: np.ndarray, dependence: Dependence, per_row: PerRow
) -> np.ndarray:
    """Return each column's skill and coverage, as `skill.column_skill` does. `values` has the data as numbers."""
    names = pd.Index(modelled_columns(model))
    figures = []
    residuals = []
    for training, held_out in dependence.folds(np.random.default_rng(0).permutation(len(values))).splits():
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # the user has had those of the whole table
            refit = without_refits(clone(model)).fit(_safe_indexing(data, training), **_at(per_row, training))
            rows = read_rows(refit, _safe_indexing(data, held_out), PerRow(**_at(per_row, held_out)))
            measured = refit.map_.cross_validate(rows, Estimate(refit.embedding_, refit.posterior_std_))
        figures.append(pd.DataFrame(measured.columns, modelled_columns(refit)).reindex(names).to_numpy())
        residuals.append(values[held_out] - pd.DataFrame(values[training]).mean().to_numpy())
    return pooled_skill(figures, residuals)


def _at(per_row: PerRow, rows: np.ndarray) -> dict[str, Any]:
    """Return the arguments that were given, for only these rows."""
    return {name: _safe_indexing(given, rows) for name, given in per_row._asdict().items() if given is not None}
