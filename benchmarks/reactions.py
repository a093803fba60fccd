"""The protocols of campaigns on published experiments. They need only pandas, so that peers can run them as well.

A search takes a `Problem`, and returns the rows of its table that it chose, in order.
"""

import os
import time
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

DATA = Path(os.environ["GPLVM_DATA"])
CONDITIONS = ["base", "ligand", "solvent", "concentration", "temperature"]


class Problem(NamedTuple):
    """One trial: a table of results to search, in batches of given sizes."""

    table: pd.DataFrame  # every run that could be made, with its results
    names: list[str]  # of the factors
    goals: dict
    batches: list[int]
    seed: int
    old: pd.DataFrame | None = None  # the runs that were made before
    task_column: str | None = None

    @property
    def factors(self) -> dict[str, list]:
        both = pd.concat([self.table, self.old])
        return {name: sorted(both[name].unique().tolist()) for name in self.names}

    @property
    def task(self):
        return self.task_column and self.table[self.task_column].iloc[0]


def _arylations() -> pd.DataFrame:
    return pd.read_csv(DATA / "reactions" / "direct_arylation.csv")


def _couplings() -> pd.DataFrame:
    return pd.read_csv(DATA / "reactions" / "buchwald_hartwig.csv")


def _coverage(runs: pd.DataFrame) -> dict:
    """The share of the chosen runs that lie within their 90% intervals, if the search gave any."""
    if "yield_predicted" not in runs:
        return {}
    known = runs.dropna(subset="yield_predicted")
    return {"coverage": ((known["yield"] - known.yield_predicted).abs() <= 1.645 * known.yield_predicted_std).mean()}


def arylation(search, seed):
    """From an empty sheet, in batches of five."""
    runs = search(Problem(_arylations(), CONDITIONS, {"yield": "max"}, [5] * 10, seed))
    return {f"best of {n}": runs["yield"].iloc[:n].max() for n in (25, 50)} | _coverage(runs)


def coupling(search, seed):
    """The same on other reactions, with the aryl halide as a factor."""
    runs = search(
        Problem(_couplings(), ["aryl_halide", "ligand", "base", "additive"], {"yield": "max"}, [5] * 10, seed)
    )
    return {f"best of {n}": runs["yield"].iloc[:n].max() for n in (25, 50)} | _coverage(runs)


def transfer(search, number):
    """Forty runs on each of six aryl halides, then two batches of four on another. Ten seeds of nine are 90 trials."""
    turn, seed = divmod(number, 10)
    table = _couplings()
    halides = np.random.default_rng(seed).permutation(table.aryl_halide.unique())
    old_halides, new_halides = np.split(halides, [6])
    old = table[table.aryl_halide.isin(old_halides)].groupby("aryl_halide").sample(40, random_state=seed)
    new = table[table.aryl_halide == new_halides[turn % 9]]
    runs = search(Problem(new, ["ligand", "base", "additive"], {"yield": "max"}, [4, 4], seed, old, "aryl_halide"))
    return {"regret": new["yield"].max() - runs["yield"].max()} | _coverage(runs)


def front(search, seed):
    """The hypervolume after 50 runs, as a share of the whole table's, from no yield and the highest cost."""
    table = _arylations()

    def volume(runs):
        runs = runs.sort_values("cost")
        return runs["yield"].cummax() @ np.diff(runs.cost, append=table.cost.max())

    runs = search(Problem(table, CONDITIONS, {"yield": "max", "cost": "min"}, [5] * 10, seed))
    return {"hypervolume": volume(runs) / volume(table)}


def latency(search, seed):
    """A batch of five from a sheet of 300 runs, among 2000 others."""
    table = _couplings().sample(2300, random_state=seed)
    names = ["aryl_halide", "ligand", "base", "additive"]
    began = time.process_time()
    search(Problem(table[300:], names, {"yield": "max"}, [5], seed, table[:300]))
    return {"CPU seconds": time.process_time() - began}


def _materials(search, seed, file, aim):
    """Ten random runs and then four batches of five, on a table whose replicates are averaged (Liang et al., 2021)."""
    table = pd.read_csv(DATA / "reactions" / file)
    *names, response = table.columns
    table = table.groupby(names, as_index=False).mean()
    start = table.iloc[np.random.default_rng(seed).permutation(len(table))[:10]]
    chosen = search(Problem(table.drop(start.index), names, {response: aim}, [5] * 4, seed, start))
    sign = 1 if aim == "max" else -1
    found = sign * pd.concat([start, chosen])[response]
    threshold = (sign * table[response]).quantile(0.95)
    return {"best": sign * found.max(), "of the best 5%": int((found >= threshold).sum())}


def silver(search, seed):
    return _materials(search, seed, "silver_nanoparticles.csv", "min")


def p3ht(search, seed):
    return _materials(search, seed, "p3ht_films.csv", "max")


def barrel(search, seed):
    return _materials(search, seed, "crossed_barrel.csv", "max")


def _with_and_without_old_tasks(search, table, task_column, names, old, new_tasks, seed):
    """The regret of each new task after two batches of four, with the old runs and from an empty sheet."""
    regrets = {}
    for task in new_tasks:
        new = table[table[task_column] == task]
        problem = Problem(new, names, {"yield": "max"}, [4, 4], seed)
        problems = {"alone": problem, "with old tasks": problem._replace(old=old, task_column=task_column)}
        for label, each in problems.items():
            regrets[f"{task}, {label}"] = new["yield"].max() - search(each)["yield"].max()
    return regrets


def reizman(search, seed):
    """Each of four Suzuki couplings, with 40 runs on each of the other three."""
    table = pd.read_csv(DATA / "reactions" / "suzuki_reizman.csv").rename(columns={"yld": "yield"})
    names = ["catalyst", "t_res", "temperature", "catalyst_loading"]
    table = table.groupby(["case", *names], as_index=False)["yield"].mean()
    regrets = {}
    for case in table.case.unique():
        old = table[table.case != case].groupby("case").sample(40, random_state=seed)
        regrets |= _with_and_without_old_tasks(search, table, "case", names, old, [case], seed)
    return regrets


def perera(search, seed):
    """Each of 15 pairs of reactants, in three random groups of five, with 40 runs on each pair of the next group."""
    table = pd.read_csv(DATA / "reactions" / "suzuki_perera.csv", keep_default_na=False, na_values=[""])
    names = ["ligand", "base", "solvent"]
    table = table.groupby(["pair", *names], as_index=False)["yield"].mean()
    groups = np.split(np.random.default_rng(seed).permutation(table.pair.unique()), 3)
    regrets = {}
    for new_pairs, old_pairs in zip(groups, np.roll(groups, -1, axis=0), strict=True):
        old = table[table.pair.isin(old_pairs)].groupby("pair").sample(40, random_state=seed)
        regrets |= _with_and_without_old_tasks(search, table, "pair", names, old, new_pairs, seed)
    return dict(sorted(regrets.items()))


TRIALS = {
    trial.__name__: trial
    for trial in (arylation, coupling, transfer, front, latency, silver, p3ht, barrel, reizman, perera)
}
