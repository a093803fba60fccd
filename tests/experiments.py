"""Protocols and plain baselines for the multi-output models. The tests and the benchmarks share them."""

import warnings

import numpy as np
import pandas as pd
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF, ConstantKernel, Matern, WhiteKernel

from gplvm import LVMOGP


def servo(folder):
    """The inputs with their task, the output, and the training rows of each split."""
    table = pd.read_csv(folder / "multi_output" / "servo.csv")
    splits = [np.isin(np.arange(167), np.random.default_rng(seed).permutation(167)[:117]) for seed in range(20)]
    return table[["pgain", "vgain"]].assign(task=table.motor + table.screw), table.rise_time, splits


def dna(folder):
    table = pd.read_csv(folder / "dna_amplification" / "competitors.csv")
    location = table.groupby(["surface", "BP", "GC"]).ngroup()
    splits = [~np.isin(location, np.random.default_rng(seed).permutation(327)[:98]) for seed in range(5)]
    return pd.DataFrame({"log_BP": np.log(table.BP), "GC": table.GC, "task": table.surface}), table.r, splits


def lvmogp(X, y, new, **options):
    with warnings.catch_warnings(action="ignore"):  # a split can hold out a whole task
        return LVMOGP(task_column="task", **{"random_state": 0} | options).fit(X, y).predict(new, return_std=True)


def plain_gp(X, y, new, shape=RBF):
    """scikit-learn's exact GP with a lengthscale for each column."""
    kernel = ConstantKernel() * shape(np.ones(X.shape[1])) + WhiteKernel(0.1, (1e-6, 10))
    with warnings.catch_warnings(action="ignore"):
        return GaussianProcessRegressor(kernel, normalize_y=True).fit(X, y).predict(new, return_std=True)


def one_hot_gp(X, y, new):
    both, inputs = pd.concat([X, new]), X.drop(columns="task")
    numbers = (both[inputs.columns] - inputs.mean()) / inputs.std()
    design = np.hstack([numbers, pd.get_dummies(both.task, dtype=float)])
    return plain_gp(design[: len(X)], y, design[len(X) :])


def held_out(predict, X, y, splits):
    """The RMSE and the coverage of 90% intervals, averaged over the splits."""

    def score(train):
        mean, std = predict(X[train], y[train], X[~train])
        return {
            "rmse": np.sqrt(np.mean((mean - y[~train]) ** 2)),
            "coverage": np.mean(abs(mean - y[~train]) < 1.645 * std),
        }

    return pd.DataFrame(map(score, splits)).mean()


def series(folder, name):
    """A table indexed by day, and the same with its usual stretches hidden."""
    if name == "exchange":
        truth = pd.read_csv(folder / "multi_output" / "exchange_rates_2007.csv", index_col="day").drop(columns="date")
        stretches = {"CAD": (50, 100), "JPY": (100, 150), "AUD": (150, 200)}
    else:
        truth = pd.read_csv(folder / "multi_output" / "air_temperature.csv", index_col="day").loc[10:15]
        stretches = {"cambermet": (10.2, 10.8), "chimet": (13.5, 14.2)}
    seen = truth.copy()
    for column, (start, stop) in stretches.items():
        seen.loc[start:stop, column] = np.nan
    return truth, seen


def independent_gps(truth, seen):
    filled, days = seen.copy(), ((seen.index - seen.index[0]) / np.std(seen.index)).to_numpy()[:, None]
    for name in seen.columns[(seen.isna() & truth.notna()).any()]:
        known = seen[name].notna()
        filled[name] = plain_gp(days[known], seen[name][known], days, lambda size: Matern(size, nu=1.5))[0]
    return filled


def standardised_error(filled, truth, seen):
    """The squared error in the stretches as a share of the training mean's, averaged over the outputs."""
    hidden = truth.where(seen.isna())
    return (((hidden - np.asarray(filled)) ** 2).mean() / ((hidden - seen.mean()) ** 2).mean()).mean()
