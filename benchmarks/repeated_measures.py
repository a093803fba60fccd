"""TableGPLVM on tables in which each subject has several rows.

    GPLVM_DATA=... ./run python benchmarks/repeated_measures.py [PART ...]

The parts are filling, absent, forecasts, samples and size.
"""

import time
import warnings

import numpy as np
import pandas as pd
import table_peers as peers
from any_table import SEEDS, read, relative_error
from processes import peak_megabytes, run_parts
from sklearn.neighbors import NearestNeighbors

from gplvm import TableGPLVM

TABLES = {
    "pbcseq": ("longitudinal/pbcseq.csv", "id", "day"),
    "states": ("longitudinal/state_economies.csv", "state", "year"),
}
LABORATORY = ["bili", "chol", "albumin", "alk.phos", "ast", "platelet", "protime"]
EM_ROUNDS = 300


def fit(table, subject, when, seed=0):
    return TableGPLVM(group_column=subject, time_column=when, random_state=seed, progress=False).fit(table)


def interpolate(shown, subject, when):
    """A straight line between each subject's own values. A class takes the last one seen, or else the next."""
    filled = shown.copy()
    text = peers.text_columns(shown)
    for _, rows in shown.sort_values(when).groupby(subject):
        for name, column in rows.drop(columns=[subject, when]).items():
            known = column.notna()
            if name in text:
                filled.loc[rows.index, name] = column.ffill().bfill()
            elif known.any():
                filled.loc[rows.index, name] = np.interp(rows[when], rows[when][known], column[known])
    return peers.fill_with_averages(filled)


def coverage(model, shown, truth, columns):
    """The share of these columns' hidden cells that their 90% intervals hold."""
    held = []
    for name in columns:
        low, high = model.conditional(shown, name, quantiles=(0.05, 0.95)).to_numpy().T
        held.append(truth[name].between(low, high)[shown[name].isna() & truth[name].notna()])
    return pd.concat(held).mean()


def measurements(table, subject, when):
    """The columns that have many values, and that change within a subject."""
    numbers = table.drop(columns=[subject, when]).select_dtypes("number")
    changes = numbers.groupby(table[subject]).nunique().max() > 1
    return numbers.columns[changes & (numbers.nunique() > 10)]


def filling():
    """A fifth of the cells are hidden at random, but never a subject or a time."""
    for name, (path, subject, when) in TABLES.items():
        truth = read(path)
        keys = [subject, when]
        results = []
        for seed in SEEDS:
            shown = truth.mask((np.random.default_rng(seed).random(truth.shape) < 0.2) & ~truth.columns.isin(keys))
            model = fit(shown, subject, when, seed)
            fills = {"ours": model.impute(shown), "own rows": interpolate(shown, subject, when)}
            errors = {
                method: relative_error(*(table.drop(columns=keys) for table in (filled, truth, shown)))
                for method, filled in fills.items()
            }
            results.append(errors | {"coverage": coverage(model, shown, truth, measurements(truth, subject, when))})
        print(name, pd.DataFrame(results).mean().round(3).to_dict())


def split_subjects(table, subject, seed):
    """The rows of two thirds of the subjects, and those of the rest."""
    subjects = np.random.default_rng(seed).permutation(np.asarray(table[subject].unique()))
    is_new = table[subject].isin(subjects[: len(subjects) // 3])
    return table[~is_new], table[is_new]


def absent():
    """A third of the subjects are new, and lack each measurement in turn."""
    for name, (path, subject, when) in TABLES.items():
        table = read(path)
        results = []
        for seed in SEEDS:
            train, test = split_subjects(table, subject, seed)
            model = fit(train, subject, when, seed)
            columns = measurements(table, subject, when)
            results.append({each: coverage(model, test.assign(**{each: np.nan}), test, [each]) for each in columns})
        by_column = pd.DataFrame(results).mean()
        print(name, f"coverage {by_column.mean():.3f}", by_column.round(2).to_dict())


def design(rows):
    return np.column_stack([np.ones(len(rows)), rows["day"] / 1000])


def patient_sums(rows, name):
    """For each patient, in order of id: X'X, X'y and y'y of the rows that have this value."""
    columns = np.column_stack([design(rows), rows[name]])
    columns[rows[name].isna()] = 0
    products = pd.DataFrame((columns[:, :, None] * columns[:, None]).reshape(-1, 9), rows["id"])
    sums = products.groupby("id").sum().to_numpy().reshape(-1, 3, 3)
    return sums[:, :2, :2], sums[:, :2, 2:], sums[:, 2, 2]


def mixed_model(train, shown, name):
    """The best linear unbiased prediction from a random intercept and slope, fitted by EM (Laird and Ware, 1982)."""
    mean = np.array([[train[name].mean()], [0]])
    noise = train[name].var()
    covariance = noise * np.eye(2)

    def posterior(xx, xy):
        prior_precision = np.linalg.inv(covariance)
        covariances = np.linalg.inv(prior_precision + xx / noise)
        return covariances @ (prior_precision @ mean + xy / noise), covariances

    xx, xy, yy = patient_sums(train, name)
    for _ in range(EM_ROUNDS):
        lines, covariances = posterior(xx, xy)
        second_moments = covariances + lines @ lines.mT
        mean = lines.mean(0)
        covariance = second_moments.mean(0) - mean @ mean.T
        noise = (yy.sum() - 2 * (lines * xy).sum() + (second_moments * xx).sum()) / train[name].count()
    lines, _ = posterior(*patient_sums(shown, name)[:2])
    patients, _ = pd.factorize(shown["id"], sort=True)
    return pd.Series((design(shown) * lines[patients, :, 0]).sum(1), shown.index)


def forecast_errors(model, train, test):
    """Each method's RMSE over the standard deviation, for each laboratory value and for its log; and our coverage."""
    is_later = test.groupby("id").cumcount() >= 3
    shown = test.copy()
    shown.loc[is_later, test.columns.drop(["id", "day"])] = np.nan
    logs = [table.assign(**np.log(table[LABORATORY])) for table in (train, shown)]
    forecasts = {
        "ours": model.impute(shown)[LABORATORY],
        "last value": shown.groupby("id")[LABORATORY].ffill().fillna(train[LABORATORY].mean()),
        "mixed model": pd.DataFrame({name: mixed_model(train, shown, name) for name in LABORATORY}),
        "mixed model of logs": np.exp(pd.DataFrame({name: mixed_model(*logs, name) for name in LABORATORY})),
    }
    errors = {}
    for method, forecast in forecasts.items():
        forecast = forecast.clip(lower=train[LABORATORY].min(), upper=train[LABORATORY].max(), axis=1)
        for scale, transform in {"": np.positive, ", in logs": np.log}.items():
            squares = (transform(forecast) - transform(test[LABORATORY]))[is_later] ** 2
            errors[method + scale] = np.sqrt(squares.mean()) / transform(train[LABORATORY]).std()
    return pd.DataFrame(errors), coverage(model, shown, test, LABORATORY)


def forecasts():
    """A third of the patients are new. From their first three visits, predict the laboratory values of all the rest."""
    table = read(TABLES["pbcseq"][0])
    results = []
    for seed in SEEDS:
        train, test = split_subjects(table, "id", seed)
        errors, covered = forecast_errors(fit(train, "id", "day", seed), train, test)
        results.append({**errors.mean(), "coverage": covered})
    print(pd.DataFrame(results).mean().round(3).to_string())


def first_visits(table):
    """A row for each patient who has three visits, with the logs of their laboratory values but cholesterol."""
    table = table.sort_values(["id", "day"]).assign(visit=lambda rows: rows.groupby("id").cumcount())
    values = table[table["visit"] < 3].pivot(index="id", columns="visit", values=LABORATORY)
    return np.log(values.drop(columns="chol", level=0).dropna())


def samples():
    """How near 500 synthetic patients lie to the training patients, over how near real new ones do."""
    table = read(TABLES["pbcseq"][0])
    levels = [0.01, 0.1, 0.5]
    results = []
    for seed in SEEDS:
        train, test = split_subjects(table, "id", seed)
        synthetic = fit(train, "id", "day", seed).sample(500, seed)
        known = first_visits(train)
        neighbours = NearestNeighbors(n_neighbors=1).fit(known / known.std())
        drawn, real = (neighbours.kneighbors(first_visits(rows) / known.std())[0] for rows in (synthetic, test))
        ratios = dict(zip(levels, np.quantile(drawn, levels) / np.quantile(real, levels), strict=True))
        results.append(ratios | {"real ages": synthetic["age"].isin(train["age"]).mean()})
    print(pd.DataFrame(results).mean().round(3).to_dict())


def size():
    """Subjects with ten visits and ten columns. The memory is the process's peak so far, so run this part alone."""
    rng = np.random.default_rng(0)
    for n_subjects in (2500, 10_000):
        subjects = np.arange(n_subjects).repeat(10)
        days = rng.uniform(10, 60, (n_subjects, 10)).cumsum(1).ravel()
        level, slope = rng.normal(size=(2, n_subjects))[:, subjects]
        courses = np.column_stack([level, slope * days / 200, np.sin(days / 100 + level)])
        values = courses @ rng.normal(size=(3, 10)) + 0.3 * rng.normal(size=(len(days), 10))
        table = pd.DataFrame(values).add_prefix("x").mask(rng.random(values.shape) < 0.1).assign(id=subjects, day=days)
        began = time.process_time()
        model = fit(table, "id", "day")
        fitted = time.process_time()
        model.impute(table)
        seconds = f"fit {fitted - began:.0f} and fill {time.process_time() - fitted:.0f} CPU seconds"
        print(f"{len(table):,} rows: {seconds}, peak {peak_megabytes():.0f} MB")


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    run_parts(filling, absent, forecasts, samples, size)
