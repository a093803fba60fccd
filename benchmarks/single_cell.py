"""Pseudotime and the cell cycle on published data, beside Pyro, scanpy's DPT and PCA.

    GPLVM_DATA=... ./run python benchmarks/single_cell.py

Pyro is installed into its own environment. Run nothing else meanwhile.
"""

import argparse
import os
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import scanpy as sc
from anndata import AnnData
from processes import best_threads, environment, measure
from scipy.stats import spearmanr
from sklearn.decomposition import PCA

from gplvm.singlecell import tl

sys.path.append(str(Path(__file__).parents[1]))
from tests.support.cells import hidden_time_auc, hide_times, phase_accuracy, published, snapshot

DATA = Path(os.environ["GPLVM_DATA"])
SCRIPT = "one_guo_fit.py"


def race_pyro(python: Path) -> None:
    """Time Guo's fit in both libraries. Pyro runs between our runs, in case the machine's speed drifts."""
    threads = best_threads(python, SCRIPT, "pyro", 200)
    runs = [measure(sys.executable, SCRIPT, "gplvm", seed) for seed in range(2)]
    theirs = measure(python, SCRIPT, "pyro", 4000, threads=threads)
    runs += [measure(sys.executable, SCRIPT, "gplvm", seed) for seed in range(2, 5)]
    ours = pd.DataFrame(runs)
    print(f"Guo, 5 seeds\n{ours.agg(['median', 'min', 'max']).T.round(1)}\nPyro: {theirs}")
    print(f"Pyro takes {theirs['seconds'] / ours.seconds.median():.1f} times as long\n", flush=True)


def diffusion_auc(adata: AnnData) -> float:
    """How well scanpy's diffusion pseudotime, with its defaults, recovers the hidden capture times.

    The root is the cell of the first given capture that lies at the far end of the first diffusion component.
    """
    sc.pp.neighbors(adata)
    sc.tl.diffmap(adata)
    component = adata.obsm["X_diffmap"][:, 1]  # column 0 is the constant one
    first = adata.obs.merged.to_numpy() == 0
    towards_start = np.sign(component[first].mean() - component[~first].mean())
    adata.uns["iroot"] = np.where(first, towards_start * component, -np.inf).argmax()
    sc.tl.dpt(adata)
    return hidden_time_auc(adata, "dpt_pseudotime")


def quality(seed: int) -> dict:
    """Each data set's measure for one seed, beside that of a plain method."""
    leaves = tl.pseudotime(published(DATA, "windram", seed), "time", random_state=seed, copy=True).obs
    result = {"Windram, Spearman": spearmanr(leaves.gplvm_pseudotime, leaves.true_hours).statistic}
    for name in ("kouno", "klein", "moignard", "shalek"):
        adata = hide_times(snapshot(DATA, name)[0] if name == "shalek" else published(DATA, name, seed))
        result[f"{name}, AUC"] = hidden_time_auc(tl.pseudotime(adata, "merged", random_state=seed, copy=True))
        result[f"{name}, DPT's AUC"] = max(diffusion_auc(sc.pp.scale(adata, copy=True)), diffusion_auc(adata))
    ring = tl.cell_cycle(published(DATA, "mcdavid", seed), random_state=seed, copy=True)
    result["McDavid, accuracy"] = phase_accuracy(ring.obs.gplvm_angle, ring.obs.phase)
    first_component, second_component = PCA(2).fit_transform(ring.X).T
    result["McDavid, PCA's accuracy"] = phase_accuracy(np.arctan2(first_component, second_component), ring.obs.phase)
    return result


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--pyro-python", type=Path, help="an interpreter that already has Pyro and pandas")
    race_pyro(parser.parse_args().pyro_python or environment("pyro-ppl", "pandas"))
    by_seed = pd.DataFrame([quality(seed) for seed in range(3)])
    print("3 seeds", by_seed.agg(["median", "min", "max"]).T.round(4), sep="\n")
