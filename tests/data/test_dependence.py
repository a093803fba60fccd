"""Copies, subjects and series are found and held out together, and a table that is merely sorted is left alone."""

import numpy as np
import pandas as pd
import pytest
from sklearn import datasets

from gplvm.data import folds
from gplvm.data.dependence import COPIES, SERIES, SUBJECTS, find_dependence, number_subjects
from gplvm.data.repeating_ids import find_repeating_id
from tests.support.common import hide
from tests.support.dependent_rows import noise, noise_twice, random_walks, subjects


def folds_of(dependence):
    return dependence.folds(np.arange(len(dependence.groups)))


def n_split(groups, fold_of_row):
    """How many of the groups have rows in several folds."""
    return (pd.Series(fold_of_row).groupby(np.asarray(groups)).nunique() > 1).sum()


@pytest.mark.parametrize("shuffled", [False, True])
def test_copies_share_a_fold(shuffled):
    rows = noise_twice().sample(frac=1, random_state=0) if shuffled else noise_twice()
    found = find_dependence(rows.to_numpy())
    assert (found.causes, found.n_groups) == ((COPIES,), 120)
    assert n_split(rows.a, folds_of(found).of_row) == 0


def test_rows_that_are_equal_by_chance_are_no_copies():
    assert find_dependence(np.random.default_rng(0).integers(3, size=(500, 5)).astype(float)).causes == ()


def test_known_subjects_share_a_fold_in_any_order_and_the_folds_are_even():
    rows = subjects().sample(frac=0.8, random_state=0)
    found = find_dependence(rows.iloc[:, 1:].to_numpy(), number_subjects(rows.subject_id, len(rows)))
    fold_of_row = folds_of(found).of_row
    assert (found.causes, n_split(rows.subject_id, fold_of_row)) == ((SUBJECTS,), 0)
    assert np.ptp(np.bincount(fold_of_row)) <= 8


@pytest.mark.parametrize("seed", range(5))
def test_adjacent_rows_of_a_subject_are_found_without_an_id(seed):
    rows = subjects(seed=seed)
    found = find_dependence(hide(rows.iloc[:, 1:].to_numpy(), 0.1))
    assert (found.causes, n_split(rows.subject_id, folds_of(found).of_row)) == ((SERIES,), 0)


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("with_time", [False, True])
def test_a_random_walk_is_only_ever_extrapolated(seed, with_time):
    rows = random_walks(seed=seed)
    found = find_dependence((rows.reset_index() if with_time else rows).to_numpy())
    assert found.causes == (SERIES,)
    for training, held_out in folds_of(found).splits():
        before, after = np.flatnonzero(held_out)[[0, -1]]
        assert not (training[:before].any() and training[after:].any())
        assert training.mean() > 0.3


def test_a_stretch_is_forecast_from_the_longer_side():
    assert folds.one_side(3).tolist() == [[False, True, True], [True, False, False], [True, True, False]]


@pytest.mark.parametrize("name", ["iris", "wine", "breast_cancer", "diabetes", "digits"])
def test_a_table_that_is_sorted_by_class_or_by_a_column_is_no_series(name):
    values, target = getattr(datasets, f"load_{name}")(return_X_y=True)
    for key in (target, values[:, 2], -values[:, 3]):
        assert find_dependence(values[np.argsort(key, kind="stable")]).causes == ()


def test_a_curve_that_is_sorted_by_one_of_its_columns_is_no_series():
    rng = np.random.default_rng(0)
    x = np.sort(rng.uniform(-2, 2, 200))
    others = np.column_stack([np.sin(x), x**2, np.exp(x)]) + 0.05 * rng.normal(size=(200, 3))
    assert find_dependence(np.column_stack([x, others])).causes == ()


def test_groups_need_a_label_for_each_row():
    assert len(set(number_subjects(["a", None, "a", None], 4))) == 3
    with pytest.raises(ValueError, match="one label for each of the 5 rows"):
        number_subjects(["a", "b"], 5)


@pytest.mark.parametrize("name", ["subject_id", "run", "Patient", "id"])
def test_a_repeating_id_is_found_by_its_name(name):
    rows = subjects().rename(columns={"subject_id": name}).assign(row_id=range(240), site=np.arange(240) // 40)
    assert find_repeating_id(rows) == name
    assert find_repeating_id(rows.assign(**{name: np.arange(240) // 8})) == name
    assert find_repeating_id(rows.drop_duplicates(name)) is None


def test_the_subjects_of_a_panel_are_found_under_any_name_and_classes_are_not():
    rows = subjects().rename(columns={"subject_id": "country"})
    assert find_repeating_id(rows) is None
    assert find_repeating_id(rows.assign(year=2000 + np.arange(240) % 8)) == "country"
    assert find_repeating_id(datasets.load_digits(as_frame=True).frame) is None


@pytest.mark.parametrize("name", ["class_id", "speciesID", "product category id"])
def test_codes_of_classes_are_no_subjects(name):
    assert find_repeating_id(subjects().rename(columns={"subject_id": name})) is None


def test_a_units_name_needs_numbered_units_that_differ():
    rows = subjects(6, 40).rename(columns={"subject_id": "plant"})
    assert find_repeating_id(rows) == "plant"
    assert find_repeating_id(rows.assign(plant=np.repeat(["maize", "rice", "oat", "rye", "pea", "flax"], 40))) is None
    assert find_repeating_id(noise().assign(batch=np.arange(240) // 20)) is None


def test_the_years_of_one_series_are_no_subjects():
    assert find_repeating_id(random_walks().assign(year=1960 + np.arange(240) // 4, quarter=np.arange(240) % 4)) is None


def test_a_trend_under_a_season_drifts_and_the_season_alone_does_not():
    weeks = np.arange(2000)[:, None]
    season = np.sin(2 * np.pi * weeks / 52) + 0.1 * noise(2000).to_numpy()
    assert find_dependence(season + weeks / 100).drifts
    assert find_dependence(season).causes == (SERIES,)
    assert not find_dependence(season).drifts
