"""Saving a model and loading it again."""

import errno
import json
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.base import BaseEstimator
from sklearn.exceptions import NotFittedError

from gplvm import PPCA, load, save
from gplvm.io.models.schema import Entry, Record, SavedForm
from gplvm.models import registry
from gplvm.transfer import ProcessModel
from tests.support.common import FIXTURES, GP_MODELS, MODELS, hide, python, sheet

Y = sheet()[0]


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.gplvm"


def test_every_attribute_survives(fitted, path):
    save(fitted, path)
    np.testing.assert_equal(vars(load(path)), vars(fitted))


@pytest.mark.slow
def test_a_new_process_gives_identical_output(tmp_path):
    models = [make(max_iter=20).fit(Y) for make in MODELS.values()]
    for number, model in enumerate(models):
        save(model, tmp_path / f"{number}.gplvm")
    rows = hide(Y[:5], 0.3)
    np.save(tmp_path / "rows.npy", rows)
    answers = "(*m.transform(rows, True), *m.impute(rows, True), m.score_samples(rows), m.sample(3, 0))"
    outputs = f"[a.tolist() for m in models for a in {answers}]"
    code = "import sys, gplvm, numpy; models, rows = map(gplvm.load, sys.argv[1:-1]), numpy.load(sys.argv[-1])"
    printed = python(f"{code}; print({outputs})", *sorted(tmp_path.iterdir()))
    assert json.loads(printed) == eval(outputs, {"models": models, "rows": rows})


def test_names_options_and_output_format_survive(path):
    frame = pd.DataFrame(Y, columns=list("αβγδεζηθ"))
    options = {"kernel": ["rbf", "matern32"], "n_components": np.int64(2), "random_state": np.random.RandomState(0)}
    model = GP_MODELS["sparse"](max_iter=5, **options).fit(frame).set_output(transform="pandas")
    save(model, path)
    loaded = load(path)
    assert loaded.kernel == ["rbf", "matern32"]
    pd.testing.assert_frame_equal(loaded.transform(frame), model.transform(frame))


def test_a_file_states_the_current_version(path):
    save(PPCA().fit(Y), path)
    assert json.loads(np.load(path)["header"].tobytes())["version"] == 5


@pytest.mark.parametrize(("name", "other"), [("format-2/counts", "gaussian"), ("format-1/bayesian", "poisson")])
def test_a_likelihood_that_is_changed_after_the_fit_does_not_change_the_saved_map(name, other, path):
    model = load(FIXTURES / f"{name}.gplvm")
    save(model.set_params(likelihood=other), path)
    assert load(path).map_ == model.map_


@pytest.mark.parametrize("failure", [KeyboardInterrupt(), OSError(errno.ENOSPC, "No space left on device")])
def test_a_failed_save_leaves_the_earlier_file(path, failure, monkeypatch):
    def write_half(draft, _):
        draft.write_text("PK")
        raise failure

    save(PPCA().fit(Y), path)
    before = path.read_bytes()
    monkeypatch.setattr(Path, "write_bytes", write_half)
    with pytest.raises(type(failure)):
        save(PPCA(3).fit(Y), path)
    assert path.read_bytes() == before
    assert list(path.parent.iterdir()) == [path]


def test_only_fitted_models_are_saved(path):
    with pytest.raises(NotFittedError):
        save(PPCA(), path)
    with pytest.raises(TypeError, match=r"Call save\(model, path\)"):
        save("model.gplvm", PPCA())


def test_a_process_model_whose_fit_failed_is_not_saved(path):
    model = ProcessModel(["level"])
    with pytest.raises(ValueError, match="no column"):
        model.fit(pd.DataFrame({"day": [0, 1]}))
    with pytest.raises(NotFittedError):
        save(model, path)


@dataclass
class Ball:
    centre: np.ndarray
    radius: float


class Bounding(BaseEstimator):
    def fit(self, X):
        self.ball_ = Ball(X.mean(0), float(X.std()))
        return self


@pytest.mark.usefixtures("temporary_registrations")
def test_a_new_estimator_is_saved_under_the_names_in_its_form(path):
    record = Record("Sphere", Ball, [Entry("middle", "C", attribute="centre"), Entry("radius", ">0")])
    registry.register(
        "Bounding", SavedForm(Bounding, attributes=[Entry("_sphere", attribute="ball_")], records=[record])
    )
    model = Bounding().fit(Y)
    save(model, path)
    assert set(np.load(path)) == {"header", "_sphere.middle"}
    np.testing.assert_equal(vars(load(path).ball_), vars(model.ball_))
