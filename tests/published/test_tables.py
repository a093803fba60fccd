"""TableGPLVM on published tables. `benchmarks/any_table.py` has the comparisons with other tools."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

from gplvm import PPCA, TableGPLVM, assess
from tests.support.common import neighbour_errors

pytestmark = pytest.mark.xdist_group("mixed")


@pytest.mark.filterwarnings("ignore:.* far out of line")
@pytest.mark.parametrize(
    ("name", "largest"), [pytest.param("ames", "price", marks=pytest.mark.slow), ("credit", "Assets"), ("bfi", "age")]
)
def test_no_one_column_becomes_the_map(data_folder, name, largest):
    table = pd.read_csv(data_folder / "tables" / f"{name}.csv").sample(400, random_state=0).dropna(axis=1, thresh=300)
    numbers = table.select_dtypes("number")
    with pytest.warns(UserWarning, match=f"'{largest}'.* far larger scale"):
        PPCA(max_iter=5).fit(numbers)
    axes = pd.DataFrame(TableGPLVM(random_state=0).fit_transform(table), table.index)
    links = np.array([numbers.loc[:, numbers.std() > 0].corrwith(axes[q]).abs() for q in axes])
    assert abs(numbers[largest].corr(axes[0])) < 0.95
    assert np.mean(links.max(0) > 0.3) > 0.6


def test_oil_with_gross_errors_gives_nearly_the_clean_map(oil):
    values, bad = oil[0].iloc[:, :12], np.random.default_rng(0).random((1000, 12)) < 0.01
    with pytest.warns(UserWarning, match="far out of line"):
        model = TableGPLVM(random_state=0).fit(values * np.where(bad, 100, 1))
    named = bad[model.suspect_cells_["row"], values.columns.get_indexer(model.suspect_cells_["column"])]
    assert named.all() and len(named) > 0.9 * bad.sum()
    assert neighbour_errors(model.embedding_, oil[0]["label"]) <= 30


@pytest.mark.filterwarnings("ignore:.* far out of line")
@pytest.mark.parametrize(("name", "best_peer"), [("cardio", 0.957), ("ionosphere", 0.990)])
def test_anomalies_score_low(data_folder, name, best_peer):
    table = pd.read_csv(data_folder / "outliers" / f"odds_{name}.csv")
    table = table.take(np.random.default_rng(0).permutation(len(table)))
    normal, half = table.pop("anomaly") == 0, len(table) // 2
    scores = TableGPLVM(random_state=0).fit(table[:half][normal[:half]]).score_samples(table[half:])
    assert roc_auc_score(normal[half:], scores) > best_peer - 0.01


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:.* far out of line")
def test_faults_in_a_plant_are_caught_although_its_rows_are_few_enough_for_factors(data_folder):
    """At 1% false alarms. PCA's control charts catch under 60%."""
    plant = pd.read_csv(data_folder / "outliers" / "tennessee_eastman.csv.gz")
    sensors = plant.drop(columns=["run", "fault", "sample", "faulty"])
    is_training = plant["run"] == "d00"
    scores = TableGPLVM(random_state=0).fit(sensors[is_training]).score_samples(sensors[~is_training])
    faulty = plant["faulty"][~is_training] == 1
    assert np.mean(scores[faulty] < np.quantile(scores[~faulty], 0.01)) > 0.76


def test_every_axis_of_the_penguins_has_a_share_and_the_main_one_a_large_one(data_folder):
    penguins = pd.read_csv(data_folder / "tables" / "penguins.csv")
    shares = assess(TableGPLVM(random_state=0).fit(penguins), penguins).dimensions.share
    assert shares.min() > 0.005
    assert shares.iloc[0] >= shares.mean()
