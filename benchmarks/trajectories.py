"""Pseudotime from a root, fates, gene tests and labels, beside Palantir, scanpy's DPT and principal components.

    GPLVM_DATA=... ./run python benchmarks/trajectories.py [PART]...

Palantir is installed into its own environment. Run nothing else meanwhile.
"""

import argparse
import os
import sys
import warnings
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import anndata
import numpy as np
import pandas as pd
from processes import environment, measure
from scipy.stats import spearmanr
from sklearn.decomposition import PCA
from sklearn.model_selection import KFold
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline

from gplvm.singlecell import get, tl

sys.path.append(str(Path(__file__).parents[1]))
from tests.support.cells import STAGED_SETS, TRUE_ENDS, ring_agreement, rooted, sequenced_mice, snapshot, tree

DATA = Path(os.environ["GPLVM_DATA"])
SEEDS = range(3)
SIMULATION_SEEDS = range(100, 104)


class Case(NamedTuple):
    """What a tool is given."""

    adata: anndata.AnnData
    root: str
    seed: int = 0


class Answer(NamedTuple):
    """What `one_trajectory.py` saves."""

    time: np.ndarray
    time_std: np.ndarray
    fates: np.ndarray  # (cells, ends)
    end_cells: np.ndarray  # positions


def interpreter(tool: str) -> Path | str:
    if tool == "gplvm":
        return sys.executable
    return OPTIONS.palantir_python or environment("palantir", "pynndescent<0.6")


def run_tool(tool: str, cases: list[Case]) -> tuple[list[Answer], dict]:
    """Run a tool on the cases in a new process. Return its answers, and the cost of the last."""
    with TemporaryDirectory() as folder:
        files = [f"{folder}/{number}.npz" for number in range(len(cases))]
        for file, case in zip(files, cases, strict=True):
            np.savez(file, X=case.adata.X, root=case.adata.obs_names.get_loc(case.root), seed=case.seed)
        cost = measure(interpreter(tool), "one_trajectory.py", tool, *files)
        return [Answer(**np.load(f"{file}.{tool}.npz")) for file in files], cost


def from_earliest_cell(adata: anndata.AnnData) -> Case:
    return Case(adata, adata.obs.truth.idxmin())


def correlation(answer: Answer, truth: pd.Series) -> float:
    return float(spearmanr(answer.time, truth).statistic)


def published() -> None:
    """The Spearman correlation with the stage on each published set, and the ends. Ours is a median over seeds."""
    sets = {name: snapshot(DATA, name) for name in STAGED_SETS}
    scores = {}
    for tool in ("gplvm", "palantir", "dpt"):
        seeds = SEEDS if tool == "gplvm" else [0]
        cases = {(name, seed): Case(adata, root, seed) for name, (adata, root) in sets.items() for seed in seeds}
        answers, _ = run_tool(tool, list(cases.values()))
        for (name, seed), answer in zip(cases, answers, strict=True):
            cells = cases[name, seed].adata.obs
            scores[tool, name, seed] = correlation(answer, cells.time)
            if tool != "dpt":  # which finds no ends
                print(tool, name, seed, describe_ends(answer, cells.label, TRUE_ENDS[name]), flush=True)
    medians = pd.Series(scores).unstack().median(axis=1).unstack()[STAGED_SETS]
    medians.loc["lead"] = medians.loc["gplvm"] - medians.drop("gplvm").max()
    print(medians.assign(mean=medians.mean(axis=1)).round(3).to_string())


def describe_ends(answer: Answer, labels: pd.Series, true_ends: list[set]) -> list[str]:
    """The label of each end's cell, and the mean probability that cells with that label have of reaching it."""
    descriptions = []
    for label, fates in zip(labels.iloc[answer.end_cells], answer.fates.T, strict=True):
        verdict = "" if label in set.union(*true_ends) else " (false)"
        descriptions.append(f"{label}{verdict}: {fates[labels == label].mean():.2f}")
    return descriptions


def calibration_error(probabilities: np.ndarray, happened: np.ndarray) -> float:
    """The mean distance between the stated probability and the frequency, in ten bins."""
    bins = pd.DataFrame({"stated": probabilities, "happened": happened}).groupby(probabilities // 0.1001)
    means = bins.mean()
    return np.average((means.stated - means.happened).abs(), weights=bins.size())


def simulated() -> None:
    """On trees with one to five ends: counting the ends, ordering the cells, and calibration."""
    cases = [from_earliest_cell(tree(n_ends, seed=seed)) for n_ends in range(1, 6) for seed in SIMULATION_SEEDS]
    for tool in ("gplvm", "palantir"):
        answers, _ = run_tool(tool, cases)
        scores = []
        probabilities = []
        happened = []
        for case, answer in zip(cases, answers, strict=True):
            truth = case.adata.obs.truth
            fate = case.adata.obs.fate.to_numpy()
            has_right_count = max(len(answer.end_cells), 1) == len(set(fate))
            coverage = (abs(answer.time - truth) < 1.645 * answer.time_std).mean()
            scores.append([has_right_count, correlation(answer, truth), coverage])
            probabilities.append(answer.fates.ravel())
            happened.append((fate[:, None] == fate[answer.end_cells]).ravel())
        error = calibration_error(np.concatenate(probabilities), np.concatenate(happened))
        print(tool, "ends counted, Spearman, coverage:", np.mean(scores, 0).round(3), f"calibration error {error:.3f}")


def discovered(adata: anndata.AnnData, between: str | None, **options: object) -> pd.Series:
    """A mask of the genes that a test finds at a false discovery rate of 5%."""
    return get.tests(tl.gene_tests(adata, between, copy=True, **options)).q_value[adata.var_names] <= 0.05


def genes() -> None:
    """False discoveries and power on simulated trees, and discoveries between random conditions on real cells."""
    for options in ({}, {"counts": True, "n_genes": 600}):
        rows = []
        for seed in range(100, 108):
            adata = rooted(tree(2, seed=seed, **options))
            tl.lineages(adata, list(adata.obs.groupby("fate").truth.idxmax()))
            for between, is_true in [(None, adata.var.kind != "flat"), ("lineages", adata.var.kind == "parting")]:
                found = discovered(adata, between)
                false_share = (found & ~is_true).sum() / max(found.sum(), 1)
                rows.append({"between": str(between), "false": false_share, "power": found[is_true].mean()})
        print(options, pd.DataFrame(rows).groupby("between").mean().round(3))

    for name in ("guo", "larry"):
        adata, root = snapshot(DATA, name)
        tl.pseudotime(adata, root=root)
        rng = np.random.default_rng(0)
        found_any = []
        for _ in range(20):
            adata.obs["random"] = rng.choice(["a", "b"], len(adata))
            found_any.append(discovered(adata, "random").any())
        print(name, "share of random conditions with any discovery:", np.mean(found_any), flush=True)


def depth() -> None:
    """Discoveries between conditions of three mice, when one is sequenced half as deeply, and power."""
    rows = []
    for relative_depth, fold_change in [(0.5, 1), (1, 1.4), (0.5, 1.4)]:
        for seed in SEEDS:
            adata = rooted(sequenced_mice(seed, relative_depth, fold_change))
            responds = adata.var.responds
            for sample_key in ("mouse", False):
                found = discovered(adata, "drug", sample_key=sample_key)
                design = {"depth": relative_depth, "fold_change": fold_change, "samples": bool(sample_key)}
                rows.append(design | {"false": found[~responds].mean(), "power": found[responds].mean()})
    print(pd.DataFrame(rows).groupby(["depth", "fold_change", "samples"]).mean().round(3))


def labels() -> None:
    """Transferring labels to held-out blood cells, and the cell cycle against imaging."""
    adata = anndata.read_h5ad(DATA / "single_cell" / "pbmc68k_reduced.h5ad")
    scores = []
    for train, test in KFold(4, shuffle=True, random_state=0).split(adata.X):
        reference = tl.embed(adata[train], copy=True)
        query = adata[test].copy()
        truth = query.obs.pop("bulk_labels")
        tl.ingest(query, reference, obs="bulk_labels")
        baselines = [make_pipeline(PCA(size, random_state=0), KNeighborsClassifier(15)) for size in (10, 30, 50)]
        best = max(model.fit(reference.X, reference.obs.bulk_labels).score(query.X, truth) for model in baselines)
        scores.append([(query.obs.bulk_labels == truth).mean(), query.obs.bulk_labels_probability.mean(), best])
    print("pbmc68k: accuracy, stated probability, and that of neighbours", np.mean(scores, 0).round(3))

    ring, _ = snapshot(DATA, "hsiao")
    tl.cell_cycle(ring)
    first_component, second_component = PCA(2).fit_transform(ring.X).T
    angles = [ring.obs.gplvm_angle, np.arctan2(first_component, second_component)]
    print("Hsiao: ours, and PCA's", [round(float(ring_agreement(angle, ring.obs.theta)), 3) for angle in angles])


def scale() -> None:
    """Time and memory on 20,000 simulated cells."""
    adata = tree(4, 20_000, seed=100, n_genes=2000, counts=True)
    adata.X = adata.X.astype(np.float32)
    for tool in ("gplvm", "palantir"):
        (answer,), cost = run_tool(tool, [from_earliest_cell(adata)])
        print(tool, cost, f"{len(answer.end_cells)} ends of 4, Spearman {correlation(answer, adata.obs.truth):.3f}")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (published, simulated, genes, depth, labels, scale)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("parts", nargs="*", default=list(parts), help=f"some of {', '.join(parts)}")
    parser.add_argument("--palantir-python", type=Path, help="an interpreter that already has Palantir")
    OPTIONS = parser.parse_args()
    warnings.simplefilter("ignore")
    for part in OPTIONS.parts:
        parts[part]()
