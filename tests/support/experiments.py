"""Protocols and plain baselines for the multi-output models. The tests and the benchmarks share them."""

import warnings
from time import process_time

import numpy as np
import pandas as pd
from scipy.stats import ncx2, qmc
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF, ConstantKernel, Matern, WhiteKernel

from gplvm import LVMOGP, transfer


def servo(folder):
    """The inputs with their task, the output, and the training rows of each split."""
    table = pd.read_csv(folder / "multi_output" / "servo.csv")
    splits = [np.isin(np.arange(167), np.random.default_rng(seed).permutation(167)[:117]) for seed in range(20)]
    return table[["pgain", "vgain"]].assign(task=table.motor + table.screw), table.rise_time, splits


def dna(folder):
    """As `servo`. All the runs at one location are held out together."""
    table = pd.read_csv(folder / "dna_amplification" / "competitors.csv")
    location = table.groupby(["surface", "BP", "GC"]).ngroup()
    splits = [~np.isin(location, np.random.default_rng(seed).permutation(327)[:98]) for seed in range(5)]
    return pd.DataFrame({"log_BP": np.log(table.BP), "GC": table.GC, "task": table.surface}), table.r, splits


def lvmogp(X, y, new, **options):
    """Our predictive mean and standard deviation at the new rows."""
    with warnings.catch_warnings(action="ignore"):  # a split can hold out a whole task
        return LVMOGP(task_column="task", **{"random_state": 0} | options).fit(X, y).predict(new, return_std=True)


def plain_gp(X, y, new, shape=RBF):
    """scikit-learn's exact GP with a lengthscale for each column."""
    kernel = ConstantKernel() * shape(np.ones(X.shape[1])) + WhiteKernel(0.1, (1e-6, 10))
    with warnings.catch_warnings(action="ignore"):
        return GaussianProcessRegressor(kernel, normalize_y=True).fit(X, y).predict(new, return_std=True)


def one_hot_gp(X, y, new):
    """`plain_gp` on the standardised inputs, and a column for each task."""
    both = pd.concat([X, new])
    inputs = X.drop(columns="task")
    numbers = (both[inputs.columns] - inputs.mean()) / inputs.std()
    design = np.hstack([numbers, pd.get_dummies(both.task, dtype=float)])
    return plain_gp(design[: len(X)], y, design[len(X) :])


def held_out(predict, X, y, splits):
    """The RMSE and the coverage of 90% intervals, averaged over the splits."""
    return held_out_by_split(predict, X, y, splits).mean()


def held_out_by_split(predict, X, y, splits):
    """Those two scores, with a row for each split."""

    def score(train):
        mean, std = predict(X[train], y[train], X[~train])
        return {
            "rmse": np.sqrt(np.mean((mean - y[~train]) ** 2)),
            "coverage": np.mean(abs(mean - y[~train]) < 1.645 * std),
        }

    return pd.DataFrame(map(score, splits))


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
    """The table with each hidden stretch filled by a Matérn GP of that column alone."""
    filled = seen.copy()
    days = ((seen.index - seen.index[0]) / np.std(seen.index)).to_numpy()[:, None]
    for name in seen.columns[(seen.isna() & truth.notna()).any()]:
        known = seen[name].notna()
        filled[name], _ = plain_gp(days[known], seen[name][known], days, lambda size: Matern(size, nu=1.5))
    return filled


def standardised_error(filled, truth, seen):
    """The squared error in the stretches as a share of the training mean's, averaged over the outputs."""
    hidden = truth.where(seen.isna())
    return (((hidden - np.asarray(filled)) ** 2).mean() / ((hidden - seen.mean()) ** 2).mean()).mean()


STATES = ["VCD", "glucose", "lactate", "titer"]


def process_model(**options):
    return transfer.ProcessModel(STATES, feeds={"glucose": "feed"}, **options)


def published_process_scores(folder, n_runs, seed, n_tests=50, sets=("train", "test")):
    """Forecasts of one set of DataHow's runs from some runs of another, beside a GP on their five design settings.

    An error is the RMSE after the first day over the state's standard deviation, averaged over the states.
    """
    train, test = (pd.read_csv(folder / "bioprocess" / f"{name}_runs.csv") for name in sets)
    spread = test[STATES].std()
    given = np.sort(np.random.default_rng(seed).permutation(50)[:n_runs])
    train = train[train.run.isin(given)]
    test = test[test.run < n_tests]
    truth = test.loc[test.day > 0, STATES]

    started = process_time()
    model = process_model(product=None, random_state=seed).fit(train)
    seconds = process_time() - started
    bands = model.simulate(test).loc[truth.index].swaplevel(axis=1)
    coverage = ((bands[0.05] <= truth) & (truth <= bands[0.95])).mean()

    settings = ["feed_start", "feed_end", "Glc_feed_rate", "Glc_0", "VCD_0"]
    known, new = (pd.read_csv(folder / "bioprocess" / f"{name}_design.csv")[settings] for name in sets)
    X = (known.iloc[given] - known.mean()) / known.std()
    new = (new[:n_tests] - known.mean()) / known.std()
    by_design = truth.copy()
    for state in STATES:
        by_day = train[train.day > 0].pivot(index="run", columns="day", values=state)
        by_design[state] = plain_gp(X, by_day, new)[0].ravel()

    def error(predicted):
        return (((predicted - truth) ** 2).mean() ** 0.5 / spread).mean()

    scores = {
        "error": error(bands[0.5]),
        "design GP": error(by_design),
        "seconds": seconds,
        "coverage": coverage.mean(),
    }
    return pd.Series(scores | coverage.to_dict())


def new_product_scores(constants, held, n_runs=6, n_tests=4, seed=0):
    """Roll-outs for one simulated product from two of its runs. Errors are in shares of each state's spread."""
    measured = transfer.simulated_products(constants, n_runs, noise=0.05, random_state=seed)
    exact = transfer.simulated_products(constants, n_runs, noise=0, random_state=seed)
    is_new = measured["product"] == f"product {held + 1}"
    old = measured[~is_new]
    given = measured[is_new & (measured.run <= 2)]
    test = measured[is_new & measured.run.between(3, 2 + n_tests)]
    later = test.index[test.day > 0]
    truth = exact.loc[later, STATES]

    def simulate(model, **options):
        """The bands after each test run's start, by quantile and then by state."""
        return model.simulate(test, **options).loc[later].swaplevel(axis=1)

    def error(bands):
        return (((bands[0.5] - truth) ** 2).mean() ** 0.5 / exact[STATES].std()).mean()

    def is_inside(bands, table):
        return (table >= bands[0.05]) & (table <= bands[0.95])

    def coverage(bands, table):
        return is_inside(bands, table).sum().sum() / table.count().sum()

    ours = process_model().fit(old).adapt(given)
    bands = simulate(ours)
    as_one_product = pd.concat([old, given]).eval("run = product + run.astype('str')", engine="python")
    scores = {
        "ours": error(bands),
        "covers measurements": coverage(bands, measured.loc[later, STATES]),
        "covers true states": coverage(bands, truth),
        "without noise, covers true states": is_inside(simulate(ours, noise=False), truth).mean(axis=None),
        "lowest": bands[0.05].min(axis=None),
        "two runs alone": error(simulate(process_model().fit(given))),
        "pooled": error(simulate(process_model(product=None).fit(as_one_product))),
    }
    return pd.Series(scores)


DECAYS = {"a": 0.2, "b": 0.35, "c": 0.5, "new": 0.43}  # of each product of `tank`


def tank(product, run, noise=0.02):
    """One run of a substance that is fed until time 3 and decays faster when warm, solved in closed form."""
    rng = np.random.default_rng([run, int(100 * DECAYS[product])])
    time = np.sort(np.r_[0, 3, rng.uniform(0, 8, 7)])
    start, feed, warmth = rng.uniform([1, 1, 0.7], [5, 3, 1.3])
    rate = DECAYS[product] * warmth
    level = start * np.exp(-rate * time) + feed / rate * (np.exp(-rate * (time - 3).clip(0)) - np.exp(-rate * time))
    level *= 1 + np.where(time > 0, noise * rng.standard_normal(9), 0)
    table = pd.DataFrame({"hour": time, "level": level, "feed": np.where(time < 3, feed, 0), "warmth": warmth})
    return table.assign(product=product, run=run)


def tank_runs(products, numbers, **options):
    """The runs with these numbers, of each of these products."""
    return pd.concat([tank(product, run, **options) for product in products for run in numbers], ignore_index=True)


def dna_designs(folder):
    """The recorded experiments, and for each target its surface's mean rate at each length and GC share."""
    X, y, _ = dna(folder)
    for target in pd.read_csv(folder / "dna_amplification" / "targets.csv").itertuples():
        designs = y[X.task == target.surface].groupby([X.log_BP, X.GC]).mean().reset_index()
        yield target.surface, target.target_rate, designs[designs.log_BP >= np.log(target.min_BP) - 1e-9]


def experiments_to_best(designs, target, choose, allowed=slice(None)):
    """How many experiments it takes to run the allowed design whose rate is nearest to the target.

    The first is the design nearest to the centre. `choose` takes those that are done and those that are left.
    """
    inputs = designs[["log_BP", "GC"]]
    best = (designs.r - target).abs()[allowed].idxmin()
    in_unit_square = (inputs - inputs.min()) / (inputs.max() - inputs.min() + 1e-12)
    done = [((in_unit_square - 0.5) ** 2).sum(axis=1).idxmin()]
    while best not in done:
        done.append(choose(designs.loc[done], inputs.drop(done)))
    return len(done)


def design_replay(folder, surfaces=None):
    """Experiments to the best design: with all other surfaces known, and with an independent GP."""
    X, y, _ = dna(folder)
    inputs = X[["log_BP", "GC"]]

    def standardise(table):
        return (table[inputs.columns] - inputs.mean()) / inputs.std()

    models = {}
    rows = []
    for surface, target, designs in dna_designs(folder):
        if surfaces and surface not in surfaces:
            continue
        if surface not in models:
            models[surface] = LVMOGP(task_column="task", random_state=0).fit(X[X.task != surface], y[X.task != surface])

        def ours(done, left, surface=surface, target=target):
            model = models[surface].adapt(done, done.r, surface)
            return transfer.suggest(model, surface, candidates=left, goal=target).index[0]

        def independent(done, left, target=target):
            mean, std = plain_gp(standardise(done), done.r, standardise(left))
            return left.index[chi_square_improvement(mean, std, target, ((done.r - target) ** 2).min()).argmax()]

        rows.append(
            {
                "surface": surface,
                "designs": len(designs),
                "ours": experiments_to_best(designs, target, ours),
                "independent": experiments_to_best(designs, target, independent),
            }
        )
    return pd.DataFrame(rows)


def chi_square_improvement(mean, std, target, best):
    """The expected improvement for a target, as Sedgwick et al. (2024) write it."""
    shift = ((mean - target) / std) ** 2
    one, three, five = (ncx2.cdf(best / std**2, degrees, shift) for degrees in (1, 3, 5))
    return best * one - std**2 * (three + shift * five)


def currin(a, b, fidelity):
    """Currin's function on the unit square, whose top is 13.7987, and its cheap version (Xiong et al., 2013)."""
    if fidelity == "low":
        return np.mean([currin(a + i, np.maximum(b + j, 0), "high") for i in (-0.05, 0.05) for j in (-0.05, 0.05)], 0)
    return -np.expm1(-0.5 / (b + 1e-12)) * np.polyval([2300, 1900, 2092, 60], a) / np.polyval([100, 500, 4, 20], a)


def cost_to_optimum(costs, seed, budget=200):
    """What it costs, start included, to measure a high-fidelity value within 0.5% of the top of `currin`."""
    counts = {"high": 2, "low": 8} if "low" in costs else {"high": 3}
    runs = pd.DataFrame(qmc.LatinHypercube(2, seed=seed).random(sum(counts.values())), columns=["a", "b"])
    runs["task"] = np.repeat(list(counts), list(counts.values()))
    while True:
        y = np.array([currin(*run) for run in runs.itertuples(index=False)])
        spent = runs.task.map(costs).sum()
        if y[runs.task == "high"].max() > 0.995 * 13.7987 or spent >= budget:
            return spent
        model = LVMOGP(task_column="task", random_state=seed).fit(runs, y)
        chosen = transfer.suggest(model, "high", bounds={"a": (0, 1), "b": (0, 1)}, costs=costs)
        runs = pd.concat([runs, chosen[runs.columns]], ignore_index=True)


def response(x, phase):
    """A family of curves, with one hidden setting."""
    return np.sin(5 * x + phase) + 0.5 * phase * x


def family(n_tasks=8, n_rows=12, seed=0):
    """Noisy rows from tasks t0, t1, ..., whose hidden settings rise evenly from -1 to 1."""
    rng = np.random.default_rng(seed)
    task = np.arange(n_tasks).repeat(n_rows)
    X = pd.DataFrame({"x": rng.random(len(task)), "task": [f"t{number}" for number in task]})
    return X, response(X.x, np.linspace(-1, 1, n_tasks)[task]).rename("y") + 0.03 * rng.standard_normal(len(task))


PEAKS = {"A": 6.0, "B": 8.0, "C": 6.1, "D": 7.9, "E": 5.9, "F": 8.1}  # the best pH for each ligand


def reaction(runs):
    """The yield of each run. The ligands A, C and E are alike, and so are the other three."""
    return np.where(runs.ligand.isin(list("ACE")), 60, 90) * np.exp(-((runs.pH - runs.ligand.map(PEAKS)) ** 2) / 2)


def screen(count, seed=0):
    """Runs of each ligand in turn at a random pH, with their yields as `y`."""
    rng = np.random.default_rng(seed)
    runs = pd.DataFrame({"ligand": np.resize(list(PEAKS), count), "pH": rng.uniform(5, 9, count)})
    return runs.assign(y=reaction(runs))


def play(campaign, measure, batches, sheet=None):
    """The sheet after batches of these sizes have been suggested and measured."""
    for size in batches:
        runs = campaign.suggest(sheet, size)
        sheet = pd.concat([sheet, runs.assign(**measure(runs))], ignore_index=True)
    return sheet


def peak_and_cliff(runs):
    """On the unit square of `a` and `b`: a peak of 1, and a corner that falls to -50."""
    peak = np.exp(-((runs.a - 0.35) ** 2 + (runs.b - 0.6) ** 2) / 0.08)
    return peak - 50 * ((runs.a + runs.b - 1.3).clip(lower=0) / 0.7) ** 0.5


def sparse_response(seed, count=30):
    """Six factors, a sheet of random runs, and the two factors that matter. The noise is a fifth of the signal.

    Each of those has a slope, a peak, a step or a wave, or is a category. In every other sheet they also interact.
    """
    rng = np.random.default_rng(seed)
    factors = {name: (0, 1) for name in "abcde"} | {"ligand": list("ABCD")}
    sheet = pd.DataFrame(rng.random((count, 5)), columns=list("abcde")).assign(ligand=rng.choice(list("ABCD"), count))
    shapes = [lambda x: x, lambda x: -((x - 0.45) ** 2), lambda x: np.tanh(15 * (x - 0.5)), lambda x: np.sin(6 * x)]
    active = list(rng.choice(list(factors), 2, replace=False))
    effects = []
    for name in active:
        if name == "ligand":
            effect = sheet.ligand.map(dict(zip("ABCD", rng.normal(size=4), strict=True)))
        else:
            effect = shapes[rng.integers(len(shapes))](sheet[name])
        effects.append((effect - effect.mean()) / effect.std())
    first, second = effects
    signal = first + 0.6 * second + seed % 2 * 0.6 * first * second
    return factors, sheet.assign(y=signal + 0.2 * signal.std() * rng.standard_normal(count)), active
