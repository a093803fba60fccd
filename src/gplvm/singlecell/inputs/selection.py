"""The data that a map's model is given: the chosen cells and genes, with their covariates and size factors."""

import warnings
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from anndata import AnnData

from gplvm.core.likelihoods import LIKELIHOODS
from gplvm.data.checks import one_of
from gplvm.data.counts import Counts, size_factors
from gplvm.data.source import Source
from gplvm.io.tables import listed
from gplvm.models.bayesian import BayesianGPLVM
from gplvm.singlecell.cell_map import CellMap
from gplvm.singlecell.inputs import expression
from gplvm.singlecell.inputs.expression import InputSettings
from gplvm.singlecell.inputs.outliers import find_outliers
from gplvm.singlecell.inputs.table import ExpressionTable
from gplvm.singlecell.inputs.totals import unlogged_totals

_RARE_GENE_SHARE = 0.02  # of the cells: a gene that is detected in fewer is rare


class CellData(NamedTuple):
    """A table of expression, and what else the model is told about each cell."""

    table: ExpressionTable
    covariates: pd.DataFrame | None
    size_factors: np.ndarray | None  # as the user gave them

    def row_arguments(self) -> dict[str, Any]:
        """The keyword arguments that go with the table in the model's `fit` and `transform`."""
        return {"covariates": self.covariates, "size_factors": self.size_factors}

    def with_covariates(self, more: pd.DataFrame) -> "CellData":
        return self._replace(covariates=pd.concat([self.covariates, more], axis=1))


def training_data(
    adata: AnnData, settings: InputSettings, mask_var: Any, options: dict[str, Any], *, drop_rare_genes: bool = False
) -> tuple[CellData, list[str]]:
    """The data for a model with these `options`, and the names of the outliers, which read as missing values."""
    likelihood = options.get("likelihood", "gaussian")
    one_of("likelihood", likelihood, LIKELIHOODS)
    are_counts = likelihood != "gaussian"
    covariates = settings.read_covariates(adata)
    given_factors = settings.read_size_factors(adata)
    factors = size_factors(given_factors, adata.n_obs, counts=are_counts)

    totals = unlogged_totals(expression.find_matrix(adata, settings.layer).values) if settings.are_genes else None
    if totals is not None:
        totals.refuse_empty_droplets()
    table = expression.training_table(adata, settings, mask_var, None if are_counts else totals)
    if are_counts:
        counts = Counts.of(Source(BayesianGPLVM(), table, fitting=True, counts=True), factors)
        table = replace(table, counts=counts, size_factors=factors)
    elif totals is not None:
        scaling = "" if totals.is_normalised_panel else ", scaled to the median total"
        warnings.warn(
            f"The expression values look like raw counts, so each cell is read as log1p of its counts{scaling}. "
            "adata keeps its values. To normalise them in another way, do so first.",
            stacklevel=3,
        )

    is_outlier = find_outliers(table)
    outliers = [str(name) for name in table.index[is_outlier]]
    if outliers:
        warnings.warn(
            f"These cells are far from all others, and would distort the map: {listed(outliers)}. They were left out "
            "of the fit, and keep their prior. Check their quality.",
            stacklevel=3,
        )
    table = table.excluding(is_outlier)
    if drop_rare_genes and settings.are_genes:
        table = without_rare_genes(table)
    return CellData(table, covariates, given_factors), outliers


def matching_data(adata: AnnData, cell_map: CellMap) -> CellData:
    """Read these cells with the settings and genes that the map was fitted with, for its model's `transform`."""
    settings = cell_map.settings
    covariates = settings.read_covariates(adata)
    given_factors = settings.read_size_factors(adata)
    table = expression.matching_table(adata, settings, cell_map.model.feature_names_in_, cell_map.target_total)
    if not cell_map.counts and settings.are_genes:
        expression.warn_if_counts(table)
    factors = size_factors(given_factors, adata.n_obs, counts=bool(cell_map.counts))
    return CellData(replace(table, counts=cell_map.counts, size_factors=factors), covariates, given_factors)


def without_rare_genes(table: ExpressionTable) -> ExpressionTable:
    """Drop the genes that are detected in few cells, but never over half of the genes.

    Standardising would turn their few detections into extreme values, which would dominate the fit.
    """
    sample = table.normalised(table.sample_rows())
    detection_rates = ((sample > sample.min()).sum() / sample.count()).to_numpy()
    return table.select_genes(detection_rates >= min(_RARE_GENE_SHARE, np.nanmedian(detection_rates)))
