"""Categorical inputs of a multi-output model."""

import numpy as np
import pandas as pd
import pytest

from gplvm import LVMOGP, load, save, transfer
from tests.support.common import rmse
from tests.support.experiments import PEAKS, screen

pytestmark = pytest.mark.xdist_group("campaign")  # whose compiled programs it shares


@pytest.fixture(scope="module")
def model():
    return LVMOGP(n_starts=1, random_state=0).fit(screen(30)[["ligand", "pH"]], screen(30).y)


def test_similar_classes_inform_each_other(model):
    old = screen(30)
    new = screen(300, 1)
    alone = {name: runs.sort_values("pH") for name, runs in old.groupby("ligand")}
    interpolated = [np.interp(pH, alone[name].pH, alone[name].y) for name, pH in zip(new.ligand, new.pH, strict=True)]
    mean, std = model.predict(new, return_std=True)
    assert rmse(mean, new.y) < 0.6 * rmse(interpolated, new.y)
    assert (np.abs(mean - new.y) < 1.645 * std).mean() > 0.8
    positions = model.class_embedding_["ligand"]
    assert set((positions - positions.loc["A"]).pow(2).sum(axis=1).nsmallest(3).index) == set("ACE")


def test_stray_spaces_make_no_new_class(model):
    runs = screen(30).assign(ligand=lambda runs: runs.ligand + np.resize(["", " ", "", "", ""], 30))
    spaced = LVMOGP(n_starts=1, random_state=0).fit(runs[["ligand", "pH"]], runs.y)
    np.testing.assert_array_equal(spaced.predict(runs), model.predict(screen(30)))


def test_an_input_that_does_nothing_has_no_importance():
    runs = screen(30).assign(y=lambda runs: np.sin(runs.pH))
    shares = LVMOGP(n_starts=1, random_state=0).fit(runs[["ligand", "pH"]], runs.y).input_importance_
    assert shares[0] < 0.02
    assert shares.sum() == pytest.approx(1)


def test_a_model_with_classes_is_saved_drawn_and_searched(model, tmp_path):
    save(model, tmp_path / "model.gplvm")
    new = screen(60, 1)
    np.testing.assert_array_equal(load(tmp_path / "model.gplvm").predict(new), model.predict(new))
    assert [label.get_text() for label in transfer.plot.curves(model, "ligand").axes[0].get_xticklabels()] == list(
        PEAKS
    )
    assert transfer.plot.curves(model, "pH", at={"ligand": "B"}).get_supxlabel() == "pH, at ligand = B"
    assert transfer.suggest(model, candidates=new).y.item() > new.y.quantile(0.8)
    with pytest.raises(ValueError, match="'ligand' is a category"):
        transfer.suggest(model, bounds={"ligand": (0, 1), "pH": (5, 9)})


def test_an_unseen_class_is_uncertain_until_it_is_adapted_to(model):
    new = pd.DataFrame({"ligand": ["Z", "Y"], "pH": 7.0})
    with pytest.warns(UserWarning, match="no class 'Z'"):
        before = model.predict(new, return_std=True)[1]
        after = model.adapt(new[:1], [50.0], task=model.tasks_[0]).predict(new, return_std=True)[1]
    assert after[0] < after[1] <= before[1]


@pytest.mark.parametrize("n_known", [1, 3, 4])
def test_rows_that_adapt_is_given_twice_count_once(model, n_known):
    new = screen(4, 1)
    first = model.adapt(new[:n_known], new.y[:n_known], "new")
    with pytest.warns(UserWarning, match=f"already has {n_known} of these 4 rows"):
        twice = first.adapt(new, new.y, "new").map_
    once = model.adapt(new, new.y, "new").map_
    inputs = once.inputs.read(screen(6, 2))
    np.testing.assert_allclose(twice.predict(inputs, 1), once.predict(inputs, 1))
