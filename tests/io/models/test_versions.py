"""Files of every version open, and give the answers that were recorded when they were written."""

import json

import numpy as np
import pandas as pd
import pytest

from gplvm import assess, load, project, save
from gplvm.io.models import migrations
from gplvm.io.models.schema import SavedModel, SavedRecord
from tests.support.common import FIXTURES, MODELS, sheet
from tests.support.walker import MARKERS, SKELETON


def model_of(version, name):
    return load(FIXTURES / f"format-{version}" / f"{name}.gplvm")


def answers_of(version, name="expected"):
    return np.load(FIXTURES / f"format-{version}" / f"{name}.npz")


@pytest.mark.parametrize("path", sorted(FIXTURES.glob("*/*.gplvm")), ids=lambda path: f"{path.parent.name}-{path.stem}")
def test_saving_an_old_file_again_keeps_every_name_and_array(path, tmp_path):
    save(load(path), tmp_path / "again.gplvm")
    old = dict(np.load(path))
    new = dict(np.load(tmp_path / "again.gplvm"))
    old_header = json.loads(old.pop("header").tobytes())
    new_header = json.loads(new.pop("header").tobytes())
    np.testing.assert_equal({name: new[name] for name in old}, old)
    assert old_header["model"]["fitted"].keys() <= new_header["model"]["fitted"].keys()
    assert new_header["version"] == 5
    load(tmp_path / "again.gplvm")


@pytest.mark.parametrize("name", MODELS)
def test_maps_of_version_1(name):
    model = model_of(1, name)
    expected = answers_of(1)
    np.testing.assert_allclose(model.transform(expected["rows"]), expected[f"{name}_transform"], atol=1e-3)
    np.testing.assert_allclose(model.impute(expected["rows"]), expected[f"{name}_impute"], atol=1e-3)
    np.testing.assert_allclose(model.inverse_transform(model.embedding_, True), expected[f"{name}_inverse"], atol=1e-6)


def test_a_map_of_version_1_keeps_the_units_of_its_prior():
    model = model_of(1, "years")
    rows, latent = sheet(20, seed=1)
    np.testing.assert_allclose(model.transform(rows)[:, 0], 2020 + latent[:, 0], atol=0.6)
    np.testing.assert_allclose(model.inverse_transform(model.embedding_), sheet()[0], atol=0.2)


def test_a_series_of_version_2():
    model = model_of(2, "dynamical")
    expected = answers_of(2)
    np.testing.assert_allclose(model.predict([3.1, 25], "b", return_std=True), expected["predict"], atol=1e-6)
    np.testing.assert_allclose(model.impute(expected["rows"], times=expected["times"]), expected["impute"], atol=1e-2)


def test_a_style_of_version_2():
    style = model_of(2, "style")
    expected = answers_of(2)
    pose = style.pose(dict(zip(MARKERS, expected["handles"], strict=True)))
    np.testing.assert_allclose(pose.motion.positions(), expected["pose"], atol=1)
    assert style.skeleton_.channels == SKELETON.channels


def test_a_file_of_version_4_may_hold_an_older_style(tmp_path):
    """Blending an old style with a new one used to write such a file."""
    members = dict(np.load(FIXTURES / "format-2" / "style.gplvm"))
    header = json.loads(members["header"].tobytes()) | {"version": 4}
    members["header"] = np.frombuffer(json.dumps(header).encode(), np.uint8)
    np.savez(tmp_path / "blend.npz", **members)
    (style,) = load(tmp_path / "blend.npz").styles_
    assert not style.travel.any()
    assert not style.model.map_.follows_trend


def test_multi_output_models_of_version_2():
    expected = answers_of(2, "transfer")
    rows = pd.DataFrame({"x": [0.2, 0.7], "task": ["t1", "new"]})
    np.testing.assert_allclose(model_of(2, "tasks").predict(rows, True), expected["predict"], atol=1e-6)
    plan = pd.DataFrame({"hour": [0, 1, 4], "level": 2.0, "feed": 1.0, "warmth": 1.0, "product": "new"})
    np.testing.assert_allclose(model_of(2, "process").simulate(plan), expected["simulate"], rtol=0.05)


def test_a_model_of_counts_and_an_encoder_of_version_2():
    expected = answers_of(2, "scale")
    np.testing.assert_allclose(model_of(2, "counts").impute(expected["counts"]), expected["impute"], rtol=0.02)
    np.testing.assert_allclose(model_of(2, "encoder").transform(sheet(5, seed=3)[0]), expected["transform"])


def test_poisson_counts_of_version_2_lose_the_dispersion_that_stood_for_them():
    posterior = SavedRecord("Posterior", {"noise": np.full(3, 1e-8)})
    fitted = {
        "_posterior": posterior,
        "_counts": SavedRecord("Counts", {}),
        "_prior_mean": np.zeros(2),
        "dispersion_": np.zeros(3),
    }
    migrations.upgrade(SavedModel("BayesianGPLVM", {}, fitted, None))
    assert fitted["_likelihood"] == "poisson"
    assert not posterior.fields["noise"].any()


def test_a_table_views_and_a_linear_map_of_version_3():
    rows = pd.read_csv(FIXTURES / "format-3" / "rows.csv")
    expected = answers_of(3)
    table = model_of(3, "table")
    np.testing.assert_allclose(table.score_samples(rows), expected["scores"])
    np.testing.assert_allclose(table.conditional(rows, "variety"), expected["chances"])
    assert table.rules_ == []
    assert table.sample(3, 0).notna().all(axis=None)
    views = model_of(3, "views")
    np.testing.assert_allclose(views.inverse_transform([[0.1, -0.2]])["sugar"], expected["sugar"])
    np.testing.assert_allclose(views.view_relevance_, expected["shares"])
    np.testing.assert_allclose(assess(model_of(3, "ppca"), rows).rows["p_value"], expected["p_values"])


def test_a_model_with_classes_descriptors_and_an_independent_task_of_version_3():
    rows = pd.DataFrame({"ligand": ["D", "A"], "x": [0.2, 0.7], "task": ["s", "new"]})
    found = model_of(3, "tasks").predict(rows, return_std=True)
    np.testing.assert_allclose(found, [[0.96365, 0.07722], [0.55151, 0.51974]], atol=1e-4)


def test_a_gaussian_process_map_of_version_3_keeps_its_reference_scores():
    model = model_of(3, "bayesian")
    expected = answers_of(3, "released")
    np.testing.assert_allclose(model.transform(expected["rows"]), expected["bayesian_transform"], atol=1e-3)
    np.testing.assert_allclose(model.impute(expected["rows"]), expected["bayesian_impute"], atol=1e-3)
    p_values = assess(model, expected["rows"]).rows["p_value"]
    np.testing.assert_allclose(p_values, expected["bayesian_p_values"], atol=1e-6)


def test_a_process_model_of_version_3_keeps_its_calibrated_bands():
    plan = pd.DataFrame({"hour": [0, 1, 4], "level": 2.0, "warmth": 1.0, "product": "a"})
    expected = answers_of(3, "released")["process_simulate"]
    np.testing.assert_allclose(model_of(3, "process").simulate(plan), expected, rtol=1e-5)


def test_a_style_of_version_3_keeps_its_calibrated_markers_and_its_travel():
    style = model_of(3, "style")
    expected = answers_of(3, "released")
    tracked = style.track(expected["markers"]).motion
    np.testing.assert_allclose(tracked.positions(), expected["style_track"], atol=0.01)
    generated = style.generate(0.5, random_state=0).motion
    # The legs are solved for contacts that are now found in the clips, and no longer in the new motion.
    below_hips = np.array([name.endswith(("tLeg", "Foot", "Foot_End")) for name in generated.skeleton.joint_names])
    differences = np.abs(generated.positions() - expected["style_generate"])
    assert differences[:, ~below_hips].max() < 0.01
    assert differences[:, below_hips].max() < 5  # centimetres


def test_a_table_of_version_4():
    rows = pd.read_csv(FIXTURES / "format-4" / "rows.csv", float_precision="round_trip")
    filled = pd.read_csv(FIXTURES / "format-4" / "filled.csv", float_precision="round_trip")
    model = model_of(4, "table")
    assert {"town determines region", "a + b = total", "start < end", "subject determines age"} <= set(model.rules_)
    pd.testing.assert_frame_equal(model.impute(rows), filled)


def test_a_wide_map_of_version_4(monkeypatch):
    """Its recorded fills give the broad normal the weight that the file has, which `impute` lowers by default."""
    expected = answers_of(4)
    model = model_of(4, "wide")
    monkeypatch.setattr("gplvm.maps.placing.placement.LEAST_BROAD_WEIGHT", model.map_.density.weights[-1])
    np.testing.assert_allclose(model.impute(expected["rows"], True), expected["impute"], atol=1e-4)


def test_a_series_of_version_4():
    forecast = model_of(4, "series").predict([-3, 45], None, True)
    np.testing.assert_allclose(forecast, answers_of(4)["predict"], atol=1e-6)


def test_a_map_of_version_5_keeps_its_picture_and_its_refits():
    model = model_of(5, "bayesian")
    expected = answers_of(5)
    np.testing.assert_allclose(project(model), expected["picture"])
    np.testing.assert_allclose(model.embedding_std_, expected["embedding_std"])
    np.testing.assert_allclose(model.transform(expected["rows"], return_std=True), expected["transform"], atol=1e-3)
    np.testing.assert_allclose(model.impute(expected["rows"], True), expected["impute"], atol=1e-3)


def test_a_map_with_inputs_and_groups_of_version_5():
    responses = model_of(5, "groups").inverse_transform([[-1.0], [0.5]], inputs=pd.Series([3.0, 16.0], name="dose"))
    np.testing.assert_allclose(responses, answers_of(5)["responses"], atol=1e-6)


def test_a_table_of_repeated_measures_of_version_5():
    rows, filled = (
        pd.read_csv(FIXTURES / "format-5" / name, parse_dates=["date"], float_precision="round_trip")
        for name in ("rows.csv", "filled.csv")
    )
    pd.testing.assert_frame_equal(model_of(5, "subjects").impute(rows), filled)


def test_a_process_model_of_version_5_keeps_its_feeds_timing():
    model = model_of(5, "process")
    plan = pd.DataFrame({"hour": [0, 2, 4, 6], "level": 2.0, "feed": [0, 1.0, 0, 0]})
    assert model.feed_timing_ == {"level": "later"}
    np.testing.assert_allclose(model.simulate(plan), answers_of(5)["simulate"], rtol=0.05)


def test_a_folder_in_place_of_a_file_is_refused_with_the_usual_name(tmp_path):
    with pytest.raises(IsADirectoryError, match=r"model\.gplvm"):
        load(tmp_path)
