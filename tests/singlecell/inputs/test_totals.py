"""Telling counts from logs, and cells from empty droplets, by the values alone."""

import numpy as np
import pytest
from scipy.sparse import csc_matrix, csr_matrix

from gplvm.singlecell import tl
from gplvm.singlecell.inputs import selection
from gplvm.singlecell.inputs.detection import find_detection
from gplvm.singlecell.inputs.expression import InputSettings
from gplvm.singlecell.inputs.totals import unlogged_totals
from tests.support.cells import as_anndata, sequenced_mice, with_empty_droplets

COUNTS = sequenced_mice(0, n_cells=200).X


@pytest.mark.parametrize("layout", [np.asarray, csr_matrix, csc_matrix])
def test_unlogged_values_are_told_from_logged_ones(layout):
    per_million = 1e6 * COUNTS / COUNTS.sum(1, keepdims=True)
    for unlogged in (COUNTS, COUNTS.astype(int), per_million):
        np.testing.assert_allclose(unlogged_totals(layout(unlogged)).totals, unlogged.sum(1), rtol=1e-5)
    for other in (np.log1p(COUNTS), np.log2(1 + per_million), COUNTS - 1, 1.0 * (COUNTS > 0), 1000.5 + COUNTS):
        assert unlogged_totals(layout(other)) is None


def test_a_few_genes_of_a_normalised_matrix_are_logged_without_being_scaled_again():
    panel = (1e4 * COUNTS / COUNTS.sum(1, keepdims=True))[:, :20]
    with pytest.warns(UserWarning, match=r"log1p of its counts\. "):
        data, _ = selection.training_data(as_anndata(panel), InputSettings(), None, {})
    np.testing.assert_allclose(data.table[:], np.log1p(panel), rtol=1e-6)


def test_empty_droplets_are_refused_with_a_threshold_that_keeps_just_the_cells():
    unfiltered = np.vstack([np.zeros((2000, 300)), with_empty_droplets(COUNTS, 1800)])
    threshold = unlogged_totals(unfiltered).least_cell_total
    assert np.flatnonzero(unfiltered.sum(1) >= threshold).tolist() == list(range(2000, 2200))
    with pytest.raises(
        ValueError, match=rf"3800 of these 4000 barcodes.*filter_cells\(adata, min_counts={threshold:.0f}\)"
    ):
        tl.pseudotime(as_anndata(unfiltered), root=2000)


def test_small_cells_and_a_few_poor_ones_are_no_empty_droplets():
    with_small_cells = np.vstack([30 * COUNTS, 2 * COUNTS])
    for counts in (COUNTS, with_small_cells, with_empty_droplets(COUNTS, 20)):
        assert unlogged_totals(counts).least_cell_total == 0


def test_dropouts_are_found_after_scaling_and_beside_missing_values():
    logged = np.log1p(COUNTS[:, (COUNTS == 0).mean(0) > 0.5])
    logged[0] = np.nan
    scaled = (logged - np.nanmean(logged, 0)) / np.nanstd(logged, 0)
    detection = find_detection(scaled)
    np.testing.assert_allclose(detection.shares_detected(scaled)[1:], (logged[1:] > 0).mean(1))
    np.testing.assert_allclose(detection.rates, (logged[1:] > 0).mean(0), atol=0.01)
