"""Entries of uns survive a file, and those of every released version still give their answers."""

import anndata
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from gplvm.singlecell import get, tl
from gplvm.singlecell.saved import map_entry, read_map
from tests.support.cells import (
    assert_same_times,
    course,
)
from tests.support.common import FIXTURES

pytestmark = pytest.mark.xdist_group("cells")


def test_everything_survives_an_h5ad_file(tmp_path):
    adata = course()
    adata.obs["hours"] = [f"{time:.0f}h" for time in adata.obs.hours]
    adata.obs["plate"] = np.resize(["a/1", "b"], 160)
    query = adata[:20].copy()
    tl.pseudotime(adata, "hours", covariates="plate", n_inducing=5, max_iter=10)
    tl.embed(adata, 2, max_iter=5, n_starts=1)
    tl.gene_trends(adata, "plate")
    adata.write_h5ad(tmp_path / "cells.h5ad")
    back = anndata.read_h5ad(tmp_path / "cells.h5ad")

    pd.testing.assert_frame_equal(get.trends(back), get.trends(adata))
    pd.testing.assert_frame_equal(back.uns["gplvm_trends"]["ranking"], adata.uns["gplvm_trends"]["ranking"], False)
    np.testing.assert_equal(vars(get.model(back)), vars(get.model(adata)))
    first, second = (tl.ingest(query, reference, copy=True) for reference in (adata, back))
    pd.testing.assert_frame_equal(first.obs, second.obs)
    np.testing.assert_equal(dict(first.obsm), dict(second.obsm))
    second.write_h5ad(tmp_path / "query.h5ad")


def test_results_of_format_1_still_open():
    saved = anndata.read_h5ad(FIXTURES / "format-1" / "cells.h5ad")
    again = anndata.AnnData(saved.X, saved.obs[["hours"]], saved.var[[]])
    tl.ingest(again, saved)
    assert_same_times(again, saved, 0.1)
    np.testing.assert_allclose(again.obs.gplvm_pseudotime_std, saved.obs.gplvm_pseudotime_std, rtol=0.05)
    np.testing.assert_allclose(again.obsm["X_gplvm"], saved.obsm["X_gplvm"], atol=0.02)
    assert get.trends(saved).shape == (300, 6)


def test_gene_programs_of_format_1_still_open():
    saved = anndata.read_h5ad(FIXTURES / "format-1" / "programs.h5ad")
    again = tl.ingest(anndata.AnnData(saved.X, saved.obs[["hours"]], saved.var[[]]), saved, copy=True)
    assert_same_times(again, saved, 0.1)
    np.testing.assert_allclose(again.obsm["gplvm_time_programs"], saved.obsm["gplvm_time_programs"])


def test_a_pseudotime_of_format_1_asks_for_a_new_fit_before_lineages():
    with pytest.raises(ValueError, match=r"earlier gplvm.*Run tl\.pseudotime again"):
        tl.lineages(anndata.read_h5ad(FIXTURES / "format-1" / "cells.h5ad"))


def test_results_of_format_2_still_open():
    saved = anndata.read_h5ad(FIXTURES / "cells-2.h5ad")
    again = tl.ingest(anndata.AnnData(saved.X, saved.obs[["plate"]], saved.var[[]]), saved, copy=True)
    assert_same_times(again[1:], saved[1:], 1e-5)  # the first is the root
    np.testing.assert_allclose(again.obsm["gplvm_fates"], saved.obsm["gplvm_fates"], atol=1e-5)
    assert (len(saved.uns["gplvm_lineages"]["ends"]), len(get.tests(saved))) == (2, saved.n_vars)


def test_a_pseudotime_of_format_2_keeps_its_ends_and_takes_given_ones():
    saved = anndata.read_h5ad(FIXTURES / "cells-2.h5ad")
    ends = saved.uns["gplvm_lineages"]["ends"]
    again = tl.lineages(saved, copy=True)
    np.testing.assert_allclose(again.obsm["gplvm_fates"], saved.obsm["gplvm_fates"], atol=1e-5)
    np.testing.assert_allclose(again.uns["gplvm_lineages"]["ends"].support, ends.support)
    given = tl.lineages(saved, list(ends.cell), copy=True)
    assert abs(given.obsm["gplvm_fates"].to_numpy() - saved.obsm["gplvm_fates"].to_numpy()).mean() < 0.1


def test_a_free_map_of_format_3_still_opens():
    saved = anndata.read_h5ad(FIXTURES / "cells-3.h5ad")
    again = tl.ingest(anndata.AnnData(saved.X, var=saved.var[[]]), saved, copy=True)
    np.testing.assert_allclose(again.obsm["X_gplvm"], saved.obsm["X_gplvm"], atol=0.02)
    np.testing.assert_allclose(saved.obsm["X_gplvm"], get.model(saved).metric_coordinates(), atol=1e-6)


def test_results_of_format_4_still_open():
    saved = anndata.read_h5ad(FIXTURES / "cells-4.h5ad")
    again = tl.ingest(anndata.AnnData(saved.X, var=saved.var[[]]), saved, copy=True)
    is_root = saved.obs_names == saved.obs.truth.idxmin()
    assert_same_times(again[~is_root], saved[~is_root], 1e-5)
    assert_allclose(again.obsm["gplvm_fates"], saved.obsm["gplvm_fates"], atol=1e-5)
    ends = tl.lineages(saved, copy=True).uns["gplvm_lineages"]["ends"]
    assert_allclose(ends.support, saved.uns["gplvm_lineages"]["ends"].support)


def test_results_of_a_newer_format_are_refused(timed):
    adata = timed.copy()
    adata.uns["gplvm_time"]["gplvm_format"] += 1
    with pytest.raises(ValueError, match="newer gplvm"):
        get.model(adata)


def test_format_2_gives_the_answers_that_its_release_gave():
    saved = anndata.read_h5ad(FIXTURES / "cells-2.h5ad")
    expected = np.load(FIXTURES / "cells-2-expected.npz")
    again = tl.ingest(anndata.AnnData(saved.X, saved.obs[["plate"]], saved.var[[]]), saved, copy=True)
    answers = {
        "pseudotime": again.obs.gplvm_pseudotime,
        "pseudotime_std": again.obs.gplvm_pseudotime_std,
        "foreign": again.obs.gplvm_foreign,
        "lineage": again.obs.gplvm_lineage.cat.codes,
        "scores": again.obsm["gplvm_time_scores"],
        "decoded": get.model(saved).inverse_transform(saved.obsm["gplvm_time_latent"][:10]),
        "tests": get.tests(saved).loc[saved.var_names, ["p_value", "q_value", "effect", "parting_time"]],
    }
    for name, answer in answers.items():
        assert_allclose(answer, expected[name], atol=1e-5, err_msg=name)
    assert_allclose(again.obsm["gplvm_time_latent"], expected["latent"], atol=0.02)  # which an optimiser finds


def saved_names(entry, prefix=""):
    """The path of every value in a nested dict."""
    names = set()
    for name, value in entry.items():
        names |= saved_names(value, f"{prefix}{name}/") if isinstance(value, dict) else {prefix + name}
    return names


@pytest.mark.parametrize(
    ("file", "key"),
    [
        ("format-1/cells.h5ad", "gplvm_time"),
        ("format-1/programs.h5ad", "gplvm_time"),
        ("cells-2.h5ad", "gplvm_time"),
        ("cells-3.h5ad", "gplvm"),
        ("cells-4.h5ad", "gplvm_time"),
    ],
)
def test_a_map_is_written_under_the_names_that_it_was_read_from(file, key):
    entry = anndata.read_h5ad(FIXTURES / file).uns[key]
    written = saved_names(map_entry(read_map(entry, key)))
    of_version_4 = {name for name in written if name.startswith(("trajectory/ends/", "trajectory/forest/averaging"))}
    assert written == saved_names(entry) | of_version_4
