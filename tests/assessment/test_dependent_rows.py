"""With subjects, copies or a series, the reported figures are those that new subjects or later rows really get."""

import json

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

import gplvm
from gplvm.assessment.result import main_figures
from gplvm.cli import app
from tests.support.common import rmse
from tests.support.dependent_rows import COLUMNS, noise, noise_twice, random_walks, subjects

SUBJECTS = subjects()
NEW_SUBJECTS = subjects(400, 1, seed=1)


def bayesian():
    return gplvm.BayesianGPLVM(2, n_starts=1, max_iter=200, random_state=0)


def real_figures(model, training, new):
    """The median skill and the coverage of `impute` on new rows, each of which has one cell hidden."""
    is_hidden = np.arange(len(new))[:, None] % len(COLUMNS) == np.arange(len(COLUMNS))
    shown = new.copy()
    shown[COLUMNS] = new[COLUMNS].mask(is_hidden)
    filled, std = model.impute(shown, return_std=True)
    errors = (filled[COLUMNS] - new[COLUMNS]).where(is_hidden)
    baselines = (new[COLUMNS] - training[COLUMNS].mean()).where(is_hidden)
    skills = 1 - (errors**2).sum() / (baselines**2).sum()
    return skills.median(), (errors.abs() < 1.645 * std[COLUMNS]).to_numpy()[is_hidden].mean()


def assert_honest(figures, model, training, new):
    skill, coverage = real_figures(model, training, new)
    assert figures["skill"] == pytest.approx(skill, abs=0.1)
    assert figures["coverage"] == pytest.approx(coverage, abs=0.07)
    assert skill > -0.1
    assert coverage > 0.8


def fit_by_command(table, folder, *options):
    table.to_csv(folder / "table.csv", index=False)
    result = CliRunner().invoke(app, ["fit", str(folder / "table.csv"), "-o", str(folder), *options])
    assert result.exit_code == 0, result.output
    return result.output, json.loads((folder / "summary.json").read_text()), gplvm.load(folder / "model.gplvm")


@pytest.fixture(scope="module")
def of_subjects():
    """It is given no ids, but each subject's rows are adjacent."""
    return bayesian().fit(SUBJECTS[COLUMNS])


def test_groups_give_the_figures_of_new_subjects(of_subjects):
    found = gplvm.assess(of_subjects, SUBJECTS, groups=SUBJECTS.subject_id)
    assert found.held_out_together == ("subjects",)
    assert_honest(main_figures(found), of_subjects, SUBJECTS, NEW_SUBJECTS[COLUMNS])
    assert "no structure was found" in repr(found)
    assert "those of new subjects" in repr(found)


def test_a_known_subjects_further_rows_are_still_filled_from_memory(of_subjects):
    visits = SUBJECTS[COLUMNS][::8]
    filled = of_subjects.impute(visits.assign(a=np.nan))
    assert (filled.a - visits.a).abs().median() < 0.4 * visits.a.std()


def test_copies_are_held_out_together():
    rows = noise_twice().sample(frac=1, random_state=0)
    model = bayesian().fit(rows)
    found = gplvm.assess(model, rows)
    assert found.held_out_together == ("copies",)
    assert_honest(main_figures(found), model, rows, noise(600, seed=1))


def test_the_command_finds_a_series_and_reports_what_later_rows_get(tmp_path):
    walks = random_walks()
    output, summary, model = fit_by_command(walks, tmp_path, "-q", "2")
    futures = pd.concat([walks.iloc[-1] + random_walks(60, seed) for seed in range(1, 21)], ignore_index=True)
    assert summary["held_out_together"] == ["series"]
    assert "as in a time series" in output
    assert_honest(summary, model, walks, futures)


@pytest.mark.slow
@pytest.mark.parametrize("options", [["--model", "bayesian", "-q", "2"], []])
def test_the_command_finds_a_repeating_id_among_shuffled_rows(tmp_path, options):
    output, summary, model = fit_by_command(SUBJECTS.sample(frac=1, random_state=0), tmp_path, *options)
    assert summary["held_out_together"] == ["subjects"]
    assert "subject_id" in output
    assert_honest(summary, model, SUBJECTS, NEW_SUBJECTS[model.feature_names_in_])


@pytest.mark.slow
def test_a_subject_that_lacks_a_column_is_filled_no_worse_than_by_the_mean(tmp_path):
    lacks = (np.arange(240) // 8 % 6)[:, None] == np.arange(6)
    gappy = SUBJECTS.assign(**SUBJECTS[COLUMNS].mask(lacks))
    gappy.to_csv(tmp_path / "gaps.csv", index=False)
    result = CliRunner().invoke(app, ["fill", str(tmp_path / "gaps.csv"), "-o", str(tmp_path / "out.csv"), "--std"])
    assert result.exit_code == 0, result.output
    filled = pd.read_csv(tmp_path / "out.csv")
    errors = (filled[COLUMNS] - SUBJECTS[COLUMNS]).to_numpy()[lacks]
    errors_of_mean = (gappy[COLUMNS].mean() - SUBJECTS[COLUMNS]).to_numpy()[lacks]
    assert rmse(errors, 0) < 1.03 * rmse(errors_of_mean, 0)
    assert np.mean(np.abs(errors) < 1.645 * filled.filter(like="_std").to_numpy()[lacks]) > 0.8


@pytest.mark.slow
def test_a_table_model_that_never_knew_the_groups_is_fitted_again_for_each_fold():
    rows = SUBJECTS.sample(frac=1, random_state=0)
    model = gplvm.TableGPLVM(random_state=0).fit(rows[COLUMNS])
    by_row = main_figures(gplvm.assess(model, rows))
    by_subject = main_figures(gplvm.assess(model, rows, groups=rows.subject_id))
    skill, coverage = real_figures(model, rows, NEW_SUBJECTS[COLUMNS])
    assert by_row["skill"] > 0.8 > 0 > by_subject["skill"]
    assert by_subject["skill"] == pytest.approx(skill, abs=0.4)  # 30 subjects measure so bad a skill only roughly
    assert by_subject["coverage"] == pytest.approx(coverage, abs=0.1)


def test_a_table_model_of_a_series_fills_its_own_gaps_as_well_as_if_the_rows_were_shuffled(tmp_path):
    truth = SUBJECTS[COLUMNS]
    gappy = truth.mask(np.random.default_rng(0).random(truth.shape) < 0.1)
    gappy.loc[80:119, "a"] = np.nan  # of five whole subjects
    is_in_run = np.zeros(truth.shape, bool)
    is_in_run[80:120, 0] = True
    is_scattered = gappy.isna().to_numpy() & ~is_in_run

    gplvm.save(gplvm.TableGPLVM(random_state=0).fit(gappy), tmp_path / "model.gplvm")
    model = gplvm.load(tmp_path / "model.gplvm")
    filled, std = model.impute(gappy, return_std=True)
    errors = (filled - truth).to_numpy()
    shuffled = gappy.sample(frac=1, random_state=0)
    shuffled_errors = (gplvm.TableGPLVM(random_state=0).fit(shuffled).impute(shuffled).sort_index() - truth).to_numpy()
    is_covered = np.abs(errors) < 1.645 * std.to_numpy()
    assert rmse(errors[is_scattered], 0) < 1.15 * rmse(shuffled_errors[is_scattered], 0)
    assert is_covered[is_scattered].mean() == pytest.approx(0.9, abs=0.07)
    assert std.to_numpy()[is_in_run].mean() > 0.7 * truth.a.std()

    spread = np.std(model.completions(gappy, 20, random_state=0), axis=0)
    assert spread[is_in_run].mean() > 1.5 * np.median(spread[is_scattered])
    assert rmse(model.conditional(gappy, "b")[0.5], truth.b) < 0.6 * truth.b.std()


def test_the_command_finds_no_structure_in_independent_columns(tmp_path):
    output, summary, _ = fit_by_command(noise(), tmp_path)
    assert "no structure was found" in output
    assert (summary["n_needed"], summary["held_out_together"]) == (0, [])


def test_independent_columns_of_mixed_kinds_have_no_structure():
    rng = np.random.default_rng(0)
    table = noise().assign(a=rng.lognormal(size=240), b=rng.poisson(3, 240), c=rng.choice(list("pqrs"), 240))
    found = gplvm.assess(gplvm.TableGPLVM(random_state=0).fit(table), table)
    assert "no structure was found" in repr(found)
    assert main_figures(found)["n_needed"] == 0
    assert gplvm.plot.dimensions(found).get_title() == "No structure was found"


def test_groups_of_the_wrong_length_are_refused(of_subjects):
    with pytest.raises(ValueError, match="one label for each of the 240 rows"):
        gplvm.assess(of_subjects, SUBJECTS, groups=[1, 2, 3])
