"""TableGPLVM with a group and a time, from Python and from the commands."""

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LinearRegression

import gplvm
from tests.support.common import rmse

pytestmark = pytest.mark.xdist_group("subjects")
KEYS = ["patient", "date"]
MEASURED = ["marker", "echo", "weight"]


def clinic(n_patients, seed):
    """Patients who enter at any date and have 1 to 9 uneven visits, in shuffled rows; and each one's hidden slope."""
    rng = np.random.default_rng(seed)
    patient = np.arange(n_patients).repeat(rng.integers(1, 10, n_patients))
    days = pd.Series(rng.integers(0, 120, len(patient))).groupby(patient).cumsum().to_numpy()
    level, slope, build = rng.normal(size=(3, n_patients))[:, patient]
    marker = level + (slope + 1) * days / 200 + 0.2 * rng.normal(size=len(patient))
    is_male = rng.random(n_patients)[patient] < 0.5
    table = pd.DataFrame(
        {
            "patient": [f"P{seed}-{number}" for number in patient],
            "date": pd.Timestamp("2020") + pd.to_timedelta(rng.integers(0, 900, n_patients)[patient] + days, "D"),
            "sex": np.where(is_male, "m", "f"),
            "height": 165 + 12 * is_male + 4 * build,
            "marker": marker,
            "echo": marker + rng.normal(size=n_patients)[patient] + 0.1 * rng.normal(size=len(patient)),
            "weight": 70 + 5 * build + 8 * rng.normal(size=n_patients)[patient] + rng.normal(size=len(patient)),
            "state": np.where(marker > 1, "ill", "well"),
        }
    )
    order = rng.permutation(len(table))
    return table.iloc[order].reset_index(drop=True), slope[order]


def with_gaps(table, seed=0):
    return table.mask((np.random.default_rng(seed).random(table.shape) < 0.2) & ~table.columns.isin(KEYS))


def interpolated(table, name):
    def along_dates(rows):
        known = rows.dropna(subset=name).sort_values("date")
        values = np.interp(rows.date.astype(int), known.date.astype(int), known[name]) if len(known) else np.nan
        return pd.Series(values, rows.index)

    return pd.concat(along_dates(rows) for _, rows in table.groupby("patient")).sort_index()


def coverage(model, shown, truth, name):
    low, high = model.conditional(shown, name, quantiles=(0.05, 0.95)).to_numpy().T
    return truth[name].between(low, high)[shown[name].isna()].mean()


TRAINING, SLOPES = clinic(100, 0)
NEW, _ = clinic(200, 1)


@pytest.fixture(scope="module")
def model():
    return gplvm.TableGPLVM(group_column="patient", time_column="date", random_state=0).fit(with_gaps(TRAINING))


def test_fills_beat_a_line_through_the_subjects_values_and_their_intervals_hold(model):
    shown = with_gaps(NEW)
    filled = model.impute(shown)
    for name in MEASURED:
        gaps = shown[name].isna() & (shown.groupby("patient")[name].transform("count") > 0)
        assert rmse(filled[name][gaps], NEW[name][gaps]) < rmse(interpolated(shown, name)[gaps], NEW[name][gaps])
    assert 0.85 < np.mean([coverage(model, shown, NEW, name) for name in MEASURED]) < 0.95
    assert (filled.state == NEW.state)[shown.state.isna()].mean() > 0.85
    assert (filled.groupby("patient")[["sex", "height"]].nunique() == 1).all(axis=None)
    assert model.rules_ == ["patient determines sex", "patient determines height"]  # and no height determines a sex
    pd.testing.assert_frame_equal(filled[KEYS], NEW[KEYS])


def test_the_order_of_the_rows_and_the_other_subjects_do_not_matter(model):
    shown = with_gaps(NEW)
    some = shown[shown.patient < "P1-12"].sort_values("date")
    pd.testing.assert_frame_equal(model.impute(some), model.impute(shown).loc[some.index])


def test_forecasts_beat_the_last_value_and_their_intervals_widen(model):
    truth = NEW.sort_values(KEYS)
    visit = truth.groupby("patient").cumcount()
    shown = truth.copy()
    shown.loc[visit >= 3, truth.columns.drop(KEYS)] = np.nan
    forecast, std = model.impute(shown, return_std=True)
    last = shown.groupby("patient").marker.ffill()
    assert rmse(forecast.marker, truth.marker) < 0.7 * rmse(last, truth.marker)
    assert std.marker[visit == 7].mean() > 2 * std.marker[visit == 3].mean()
    assert 0.8 < coverage(model, shown, truth, "marker") < 0.97  # a patient's errors are alike, so this is rough


def test_a_forecast_does_not_depend_on_how_many_others_are_asked_for(model):
    known = NEW[NEW.patient == NEW.patient.mode()[0]]
    future = pd.DataFrame({"patient": known.patient.iloc[0], "date": pd.date_range(known.date.max(), periods=100)})
    alone = model.impute(pd.concat([known, future[-1:]], ignore_index=True))
    among_many = model.impute(pd.concat([known, future], ignore_index=True))
    np.testing.assert_allclose(among_many[MEASURED][-1:], alone[MEASURED][-1:])


def test_completions_carry_the_doubt_about_a_column_that_a_subject_lacks(model):
    shown = NEW.assign(weight=np.nan, sex=None)
    tables = model.completions(shown, 20, random_state=0)
    weights = pd.concat([table.weight for table in tables], axis=1)
    by_patient = weights.groupby(NEW.patient)
    assert by_patient.mean().std(axis=1).mean() == pytest.approx(8, rel=0.25)  # the patient's own level is unknown
    assert by_patient.std().mean(axis=None) < 2  # but it is the same at all visits, which vary by 1
    assert 0.83 < coverage(model, shown, NEW, "weight") < 0.97
    assert all((table.groupby("patient").sex.nunique() == 1).all() for table in tables)
    pd.testing.assert_series_equal(tables[0].marker, NEW.marker)


def test_the_map_is_one_of_subjects_and_shows_their_slopes(model):
    assert (pd.DataFrame(model.embedding_).groupby(TRAINING.patient).nunique() == 1).all(axis=None)
    n_visits = TRAINING.groupby("patient").patient.transform("size")
    followed = n_visits >= 6
    points = model.embedding_[followed]
    assert LinearRegression().fit(points, SLOPES[followed]).score(points, SLOPES[followed]) > 0.7
    assert model.embedding_std_[n_visits == 1].mean() > model.embedding_std_[followed].mean()
    assert rmse(model.transform(with_gaps(TRAINING)), model.embedding_) < 0.2 * model.embedding_.std()


def test_samples_are_whole_new_subjects(model):
    synthetic = model.sample(300, random_state=0)
    by_patient = synthetic.groupby("patient")
    assert synthetic.dtypes.equals(TRAINING.dtypes) and synthetic.notna().all(axis=None)
    assert by_patient.ngroups == 300 and by_patient.size().mean() == pytest.approx(5, abs=1)
    assert (by_patient[["sex", "height"]].nunique() == 1).all(axis=None)
    assert not synthetic.patient.isin(TRAINING.patient).any() and not synthetic.height.isin(TRAINING.height).any()
    assert by_patient.weight.std().mean() < 2 and synthetic.weight.std() == pytest.approx(9.4, rel=0.2)
    assert synthetic.marker.corr(synthetic.echo) == pytest.approx(TRAINING.marker.corr(TRAINING.echo), abs=0.15)


def test_samples_of_subjects_agree_with_what_is_given(model):
    men = model.sample(100, random_state=0, given={"sex": "m"})
    assert (men.sex == "m").all() and men.height.mean() == pytest.approx(177, abs=3) and men.height.std() > 2
    with pytest.warns(UserWarning, match="outside the data.*'date'"):
        late = model.sample(5, random_state=0, given={"date": "2030-01-01"})
    assert late.date.tolist() == [pd.Timestamp("2030")] * 5
    with pytest.raises(ValueError, match="'patient', but samples are new subjects"):
        model.sample(given={"patient": "P0-1"})


def test_a_row_without_a_time_still_has_its_subjects_level(model):
    shown = NEW.copy()
    undated = NEW.groupby("patient").cumcount() == 2
    shown.loc[undated, ["date", "weight"]] = np.nan
    filled = model.impute(shown)
    assert rmse(filled.weight[undated], NEW.weight[undated]) < 2 and filled.date[undated].isna().all()


def test_it_says_what_a_new_table_lacks(model):
    with pytest.raises(ValueError, match="time column, 'date'"):
        model.impute(NEW.drop(columns="date"))
    with pytest.warns(UserWarning, match="'patient', so each is taken as a new subject"):
        model.impute(NEW.head().drop(columns="patient"))
    with pytest.warns(UserWarning, match="remembers no subject"):
        model.impute(NEW.head()[KEYS].reindex(columns=NEW.columns))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"group_column": "who"}, "group_column is 'who', which is not a column"),
        ({"time_column": "when"}, "time_column is 'when', which is not a column"),
        ({"group_column": "date", "time_column": "date"}, "'date' is both"),
        ({"group_column": "patient", "kinds": {"patient": "class"}}, "'patient' is the group_column, and is also"),
        ({"group_column": "sex"}, "'sex' has 2"),
        ({"time_column": "state"}, "'state' holds '.*', which is neither a number nor a date"),
    ],
)
def test_wrong_roles_are_named(arguments, message):
    with pytest.raises(ValueError, match=message):
        gplvm.TableGPLVM(**arguments).fit(TRAINING)


def test_a_saved_model_answers_alike_from_python_and_from_the_commands(model, run):
    shown = with_gaps(NEW[NEW.patient < "P1-12"]).reset_index(drop=True)
    shown.to_csv("new.csv", index=False)
    gplvm.save(model, "model.gplvm")
    pd.testing.assert_frame_equal(gplvm.load("model.gplvm").sample(3, 0), model.sample(3, 0))

    assert run("impute model.gplvm new.csv -o filled.csv")[0] == 0
    np.testing.assert_allclose(pd.read_csv("filled.csv")[MEASURED], model.impute(shown)[MEASURED], atol=0.01)
    assert run("transform model.gplvm new.csv -o placed.csv")[0] == 0
    placed = pd.read_csv("placed.csv", parse_dates=["date"])
    pd.testing.assert_frame_equal(placed[KEYS], shown[KEYS])
    np.testing.assert_allclose(placed.h1, model.transform(shown)[:, 0], atol=1e-3)

    shown.drop(columns="date").to_csv("undated.csv", index=False)
    assert "'date'" in run("impute model.gplvm undated.csv -o filled.csv")[0]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("fill visits.csv -o out.csv --group who", "'who'"),
        ("fill visits.csv -o out.csv --group date --time date", "--group names 'date', and so does --time"),
        ("fill visits.csv -o out.csv --time date --drop date", "--time names 'date', and so does --drop"),
        ("fit visits.csv -o out --group sex --kind sex=class", "--group names 'sex', and so does --kind"),
        ("fit visits.csv -o out --group patient --model pca", "--group"),
    ],
)
def test_the_commands_name_wrong_roles(run, options, message):
    TRAINING.to_csv("visits.csv", index=False)
    assert message in run(options)[0]


@pytest.mark.slow
def test_fit_takes_a_repeating_id_as_the_group(run):
    with_gaps(TRAINING).to_csv("visits.csv", index=False)
    status, said = run("fit visits.csv -o out --time date --model table")
    assert status == 0 and "Taking patient as the group" in said
    embedding = pd.read_csv("out/embedding.csv")
    assert (embedding.groupby("patient").h1.nunique() == 1).all() and "date" in embedding


def test_fill_invents_no_relations_between_few_subjects_who_lack_a_column(run):
    rng = np.random.default_rng(0)
    subjects = np.arange(30).repeat(8)
    values = rng.normal(size=(30, 6))[subjects] + 0.15 * rng.normal(size=(240, 6))
    lacks = (subjects[:, None] + np.arange(6)) % 5 == 0
    shown = pd.DataFrame(np.where(lacks, np.nan, values), columns=list("abcdef"))
    shown.assign(subject_id=subjects).to_csv("visits.csv", index=False)
    status, said = run("fill visits.csv -o filled.csv --std")
    assert status == 0 and "Taking subject_id as the group" in said

    filled = pd.read_csv("filled.csv")
    errors = (filled[shown.columns] - values).to_numpy()[lacks]
    assert rmse(errors, 0) < 1.05 * rmse((shown.mean().to_numpy() - values)[lacks], 0)
    assert np.mean(np.abs(errors) < 1.645 * filled.filter(like="_std").to_numpy()[lacks]) > 0.8  # of 36 levels


@pytest.mark.slow
def test_a_time_alone_makes_one_series():
    rng = np.random.default_rng(0)
    truth = pd.DataFrame(rng.normal(size=(300, 3)).cumsum(0), columns=list("abc")).assign(date=np.arange(300))
    shown = with_gaps(truth)
    model = gplvm.TableGPLVM(time_column="date", random_state=0).fit(shown)
    line = shown.interpolate(limit_direction="both")  # which is the best there is, for a random walk
    assert rmse(model.impute(shown), truth) < 1.1 * rmse(line, truth)
    assert 0.83 < np.mean([coverage(model, shown, truth, name) for name in "abc"]) < 0.97
