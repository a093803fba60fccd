"""Campaigns on published reactions, beside random search and a plain Gaussian process, and a process's bands.

python benchmarks/campaigns.py [arylation|transfer|front|latency|bands] [SEEDS]
"""

import os
import sys
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.stats import norm
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import ConstantKernel, Matern, WhiteKernel

from gplvm.transfer import Campaign, ProcessModel

DATA = Path(os.environ["GPLVM_DATA"]) / "reactions"


def levels(table, names):
    return {name: sorted(table[name].unique().tolist()) for name in names}


def ours(campaign, table, names, batches, old=None):
    """The rows of the table that it chose, in order, with its predictions."""
    sheet = None
    for size in batches:
        runs = campaign.suggest(pd.concat([old, sheet]) if old is not None else sheet, size, candidates=table)
        runs = runs.drop(columns=table.columns.difference(names), errors="ignore").merge(table, on=names)
        sheet = pd.concat([sheet, runs], ignore_index=True)
    return sheet


def plain(table, names, batches, rng):
    """One-hot factors, a Matérn kernel, and the top of the expected improvement, after a random first batch."""
    X, y = pd.get_dummies(table[names].astype(str)).to_numpy(float), table["yield"].to_numpy()
    chosen = list(rng.permutation(len(y))[: batches[0]])
    for size in batches[1:]:
        kernel = ConstantKernel() * Matern(3.0, (1, 10), nu=2.5) + WhiteKernel(0.03, (1e-3, 0.3))
        with warnings.catch_warnings(action="ignore"):
            mean, std = GaussianProcessRegressor(kernel, normalize_y=True).fit(X[chosen], y[chosen]).predict(X, True)
        z = (mean - y[chosen].max()) / std
        gain = std * (z * norm.cdf(z) + norm.pdf(z))
        gain[chosen] = -1
        chosen += list(np.argsort(-gain)[:size])
    return table.iloc[chosen]


def coverage(sheet):
    known = sheet.dropna(subset="yield_predicted")
    return ((known["yield"] - known.yield_predicted).abs() <= 1.645 * known.yield_predicted_std).mean()


def arylation(seed):
    table, rng = pd.read_csv(DATA / "direct_arylation.csv"), np.random.default_rng(seed)
    names = list(table.columns[:5])
    sheet = ours(Campaign(levels(table, names), {"yield": "max"}, random_state=seed), table, names, [5] * 10)
    found = {"gplvm": sheet, "plain": plain(table, names, [5] * 10, rng), "random": table.sample(50, random_state=seed)}
    best = {f"{name}, {n} runs": own["yield"].iloc[:n].max() for n in (25, 50) for name, own in found.items()}
    return best | {"coverage": coverage(sheet)}


def transfer(seed):
    """Forty runs on each of six aryl halides, and then two batches of four on one other."""
    table, rng = pd.read_csv(DATA / "buchwald_hartwig.csv"), np.random.default_rng(seed)
    names, halides = ["ligand", "base", "additive"], rng.permutation(table.aryl_halide.unique())
    old = table[table.aryl_halide.isin(halides[:6])].groupby("aryl_halide").sample(40, random_state=seed)
    new = table[table.aryl_halide == halides[6]]
    campaign = Campaign(levels(table, names), {"yield": "max"}, "aryl_halide", halides[6], random_state=seed)
    sheet, yields = ours(campaign, new, names, [4, 4], old), new["yield"].to_numpy()
    best = {"gplvm": sheet["yield"].max(), "plain": plain(new, names, [4, 4], rng)["yield"].max()}
    best["random"] = np.mean([rng.permutation(yields)[:8].max() for _ in range(1000)])
    return {f"{name}, regret": yields.max() - own for name, own in best.items()} | {"coverage": coverage(sheet)}


def front(seed):
    """The hypervolume after 50 runs, as a share of the whole table's, from no yield and the highest cost."""
    table = pd.read_csv(DATA / "direct_arylation.csv")
    names = list(table.columns[:5])

    def volume(runs):
        runs = runs.sort_values("cost")
        return runs["yield"].cummax() @ np.diff(runs.cost, append=table.cost.max())

    campaign = Campaign(levels(table, names), {"yield": "max", "cost": "min"}, random_state=seed)
    found = {"gplvm": ours(campaign, table, names, [5] * 10), "random": table.sample(50, random_state=seed)}
    return {name: volume(own) / volume(table) for name, own in found.items()}


def latency(seed):
    """A batch of five from a sheet of 300 runs, among the other 1428."""
    table = pd.read_csv(DATA / "direct_arylation.csv")
    campaign, began = Campaign(levels(table, table.columns[:5]), {"yield": "max"}), time.process_time()
    campaign.suggest(table.sample(300, random_state=seed), 5)
    return {"CPU seconds": time.process_time() - began}


def bands(seed):
    """Coverage of ten of DataHow's test runs, from a fit to eight of its training runs and calibration on eight."""
    train, test = (pd.read_csv(DATA.with_name("bioprocess") / f"{name}_runs.csv") for name in ("train", "test"))
    order, states = np.random.default_rng(seed).permutation(50), ["VCD", "glucose", "lactate", "titer"]
    model = ProcessModel(states, feeds={"glucose": "feed"}, product=None).fit(train[train.run.isin(order[:8])])
    models = {"as fitted": model, "calibrated": model.calibrate(train[train.run.isin(order[8:16])])}
    test = test[test.run.isin(test.run.unique()[order[:10]])]
    found = {name: own.simulate(test) for name, own in models.items()}
    return {
        f"{state}, {name}": test[state].between(own[state][0.05], own[state][0.95])[test.day > 0].mean()
        for name, own in found.items()
        for state in states
    }


if __name__ == "__main__":
    trials = {trial.__name__: trial for trial in (arylation, transfer, front, latency, bands)}
    for name in sys.argv[1:2] or trials:
        began = time.process_time()
        results = pd.DataFrame([trials[name](seed) for seed in range(int(sys.argv[2]) if sys.argv[2:] else 10)])
        print(f"{name}, {time.process_time() - began:.0f} CPU seconds\n{results.agg(['mean', 'sem']).T.round(3)}")
