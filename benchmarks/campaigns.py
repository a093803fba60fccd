"""Campaigns on published data, beside BayBE, random search and independent Gaussian processes; and a process's bands.

python benchmarks/campaigns.py NAME [TRIALS] [--baybe]

NAME is a protocol of `reactions.py`: arylation, coupling, transfer, front, latency, silver, p3ht, barrel, reizman or
perera. `--baybe` adds BayBE to those. Or it is dna, cliff or ranking.
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd
from processes import environment, measure
from reactions import DATA, TRIALS
from scipy.stats import norm
from sklearn.gaussian_process.kernels import Matern

from gplvm import transfer

sys.path.insert(0, str(Path(__file__).parents[1]))
from tests.support import experiments

MAX_DRIFT = 0.01  # of an acceptable DNA design
N_RANDOM_SEARCHES = 30  # whose mean is the baseline
MATERIALS = ("silver", "p3ht", "barrel")
WITH_AND_WITHOUT_OLD_TASKS = ("reizman", "perera")


def ours(problem):
    """A search, as `reactions.py` defines it: suggest each batch, and look its results up in the table."""
    campaign = transfer.Campaign(problem.factors, problem.goals, problem.task_column, problem.task, (), problem.seed)
    made = pd.DataFrame()
    results = problem.table.columns.difference(problem.names)
    for size in problem.batches:
        runs = campaign.suggest(pd.concat([problem.old, made]), size, candidates=problem.table)
        made = pd.concat([made, runs.drop(columns=results, errors="ignore").merge(problem.table, on=problem.names)])
    return made


def at_random(problem):
    """A search that picks its runs at random."""
    return problem.table.sample(sum(problem.batches))


def with_a_plain_gp(problem):
    """A search by scikit-learn's Matérn GP on numeric factors. A batch is the runs of greatest expected improvement."""
    ((response, aim),) = problem.goals.items()
    both = pd.concat([problem.table, problem.old])
    inputs = (both[problem.names] - both[problem.names].mean()) / both[problem.names].std()
    values = both[response] if aim == "max" else -both[response]
    done = problem.old.index
    for size in problem.batches:
        left = inputs.drop(done)
        mean, std = experiments.plain_gp(inputs.loc[done], values[done], left, lambda size: Matern(size, nu=2.5))
        z = (mean - values[done].max()) / std
        done = done.append(left.index[np.argsort(-std * (z * norm.cdf(z) + norm.pdf(z)))[:size]])
    return problem.table.loc[done[len(problem.old) :]]


def reactions(name, number):
    """The scores of each method in one trial of `reactions.py`."""
    scores = {"gplvm": TRIALS[name](ours, number)}
    if name in WITH_AND_WITHOUT_OLD_TASKS:
        regrets = pd.Series(scores["gplvm"])
        with_old_tasks, alone = (regrets.filter(like=label) for label in ("with old tasks", "alone"))
        changes = pd.Series(with_old_tasks.to_numpy() - alone.to_numpy(), alone.index.str.replace("alone", "change"))
        return {"with old tasks": with_old_tasks.mean(), "alone": alone.mean(), **changes}
    if name in MATERIALS:
        scores["plain GP"] = TRIALS[name](with_a_plain_gp, number)
    if name != "latency":
        scores["random"] = (
            pd.DataFrame([TRIALS[name](at_random, number) for _ in range(N_RANDOM_SEARCHES)]).mean().to_dict()
        )
    if "--baybe" in sys.argv:
        scores["BayBE"] = measure(environment("baybe==0.15.0", "torch==2.13.0"), "one_baybe_trial.py", name, number)
    return {f"{score}, {method}": value for method in scores for score, value in scores[method].items()}


def dna(seed):
    """Experiments to the design whose rate is nearest to a target, of those that drift little, from the centre."""
    X, rates, _ = experiments.dna(DATA)
    table = X.assign(r=rates, m=pd.read_csv(DATA / "dna_amplification" / "competitors.csv").m)  # m is the drift
    names = ["log_BP", "GC"]
    factors = {name: (X[name].min(), X[name].max()) for name in names}

    def standardise(runs):
        return (runs[names] - X[names].mean()) / X[names].std()

    rows = []
    for surface, target, designs in experiments.dna_designs(DATA):
        designs = designs.merge(table[table.task == surface].groupby(names).m.mean().reset_index()).assign(task=surface)
        goals = {"r": target, "m": (None, MAX_DRIFT)}
        campaign = transfer.Campaign(factors, goals, "task", surface, random_state=seed)

        def with_transfer(done, left, campaign=campaign, old=table[table.task != surface]):
            run = campaign.suggest(pd.concat([old, done]), 1, candidates=left)
            return (left - run[names].iloc[0]).abs().sum(axis=1).idxmin()

        def independent(done, left, target=target):
            rate, rate_std = experiments.plain_gp(standardise(done), done.r, standardise(left))
            drift, drift_std = experiments.plain_gp(standardise(done), done.m, standardise(left))
            best = ((done.r - target) ** 2)[done.m <= MAX_DRIFT].min()
            gain = 1 if np.isnan(best) else experiments.chi_square_improvement(rate, rate_std, target, best)
            return left.index[np.argmax(gain * norm.cdf(MAX_DRIFT, drift, drift_std))]

        is_steady = designs.m <= MAX_DRIFT
        if is_steady.any():
            choosers = {"with_transfer": with_transfer, "independent": independent}
            rows.append(
                {
                    name: experiments.experiments_to_best(designs, target, choose, is_steady)
                    for name, choose in choosers.items()
                }
            )
    return pd.DataFrame(rows).mean().to_dict()


def cliff(seed):
    """The best of 24 runs, in fours, on a peak of 1 with a corner that falls to -50; and that of random search."""
    campaign = transfer.Campaign({"a": (0, 1), "b": (0, 1)}, {"y": "max"}, random_state=seed)
    sheet = experiments.play(campaign, lambda runs: {"y": experiments.peak_and_cliff(runs)}, [4] * 6)
    random_runs = pd.DataFrame(np.random.default_rng(seed).random((24, 2)), columns=["a", "b"])
    return {"gplvm": sheet.y.max(), "random": experiments.peak_and_cliff(random_runs).max()}


def ranking(seed):
    """From 30 random runs of six factors, of which two matter: whether those come first, and the verdicts."""
    factors, sheet, active = experiments.sparse_response(seed)
    table = transfer.Campaign(factors, {"y": "max"}, random_state=seed).check(sheet).factors
    is_active = table.factor.isin(active)
    return {
        "ranked first": is_active[: len(active)].all(),
        "active, said to matter": (table.verdict[is_active] == "matters").mean(),
        "active, said to matter little": (table.verdict[is_active] == "matters little").mean(),
        "inert, said to matter": (table.verdict[~is_active] == "matters").mean(),
        "inert, said to matter little": (table.verdict[~is_active] == "matters little").mean(),
    }


if __name__ == "__main__":
    name, *count = (argument for argument in sys.argv[1:] if argument != "--baybe")
    others = {trial.__name__: trial for trial in (dna, cliff, ranking)}
    numbers = range(int(count[0]) if count else 10)
    results = pd.DataFrame([others[name](number) if name in others else reactions(name, number) for number in numbers])
    print(results.round(3).to_string(), results.agg(["mean", "sem"]).T.round(3), sep="\n")
