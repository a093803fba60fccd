"""Fit the logistic regression behind an end's `support`, and check it by leaving one set out at a time.

    GPLVM_DATA=... ./run python benchmarks/end_support.py

Each candidate end, on the published sets and on flawed simulations, is real if it is the first at a true end. The last
line has the coefficients for `gplvm/singlecell/trees/ends.py`.
"""

import os
import sys
import warnings
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy.spatial.distance import cdist
from sklearn.linear_model import LogisticRegression

from gplvm.singlecell.inputs import selection
from gplvm.singlecell.inputs.expression import InputSettings
from gplvm.singlecell.trees.trajectory import end_search, fit_trajectory

sys.path.append(str(Path(__file__).parents[1]))
from tests.support.cells import FLAWS, TRUE_ENDS, flawed_tree, snapshot

DATA = Path(os.environ["GPLVM_DATA"])
SEEDS = range(3)
SIMULATION_SEEDS = (200, 201)
LEAST_SEPARATION = 2  # candidates within the noise would flatter the calibration
NAMING_CELLS = 7
MAY_HAVE_SUBTYPES = "klein", "schlitzer"  # by their authors, so a further end at the last stage is not judged


def candidates(name: str, adata: AnnData, root: int, true_ends: list[set], seed: int) -> Iterator[dict]:
    """The regressors of each candidate, given the ends before it, and whether it is real."""
    data, _ = selection.training_data(adata, InputSettings(), None, {}, drop_rare_genes=True)
    trajectory, placement = fit_trajectory(data.table, None, root, seed, are_genes=True)
    search = end_search(trajectory.ensemble, data.table, placement.scores, ~placement.is_unplaced, are_genes=True)
    unfound = list(true_ends)
    ends: list[int] = []
    for cell in search.candidates():
        evidence = search.evidence(cell, ends)
        neighbours = np.argsort(cdist(search.position(cell)[None], placement.scores)[0])[:NAMING_CELLS]
        label = adata.obs.label.iloc[neighbours].mode()[0]
        true_end = next((labels for labels in unfound if label in labels), None)
        is_judged = true_end is not None or name not in MAY_HAVE_SUBTYPES or label not in true_ends[0]
        if is_judged and evidence.separation > LEAST_SEPARATION:
            yield {"set": name, "label": label, "real": true_end is not None, "regressors": evidence.regressors()[1:]}
        if true_end is not None:
            unfound.remove(true_end)
        if true_end is not None or evidence.support >= 0.5:
            ends.append(cell)


def all_candidates() -> Iterator[dict]:
    for name, true_ends in TRUE_ENDS.items():
        adata, root = snapshot(DATA, name)
        for seed in SEEDS:
            tree_seed = np.random.RandomState(seed).randint(2**31 - 1)  # as `tl.pseudotime` draws it
            yield from candidates(name, adata, adata.obs_names.get_loc(root), true_ends, tree_seed)
    for flaw in FLAWS:
        for n_ends in range(1, 6):
            for seed in SIMULATION_SEEDS:
                adata = flawed_tree(flaw, n_ends, seed)
                truth = adata.obs.truth
                adata.obs["label"] = adata.obs.fate.where(truth > 0.75 * truth.quantile(0.97), -1)
                early_cell = truth.argsort().iloc[len(truth) // 50]
                yield from candidates(flaw, adata, early_cell, [{fate} for fate in range(n_ends)], 0)


def regression(rows: pd.DataFrame) -> LogisticRegression:
    """A published set counts half, since its seeds repeat its candidates. The penalty is slight."""
    weights = np.where(rows.set.isin(TRUE_ENDS), 0.5, 1)
    return LogisticRegression(C=300, max_iter=2000).fit(np.vstack(rows.regressors), rows.real, weights)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    table = pd.DataFrame(all_candidates())
    for name, left_out in table.groupby("set"):
        model = regression(table[table.set != name])
        table.loc[left_out.index, "support"] = model.predict_proba(np.vstack(left_out.regressors))[:, 1]

    source = np.where(table.set.isin(TRUE_ENDS), "published", "simulated")
    bins = pd.cut(table.support, [0, 0.1, 0.5, 0.9, 1])
    print(table.groupby([source, bins]).agg(n=("real", "size"), stated=("support", "mean"), real=("real", "mean")))
    is_wrong = (table.support >= 0.5) != table.real
    print("Wrongly judged:", table[is_wrong].groupby(["real", "set", "label"], sort=False).size(), sep="\n")
    model = regression(table)
    print("Coefficients:", np.append(model.intercept_, model.coef_).round(1).tolist())
