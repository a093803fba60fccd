"""MultiViewGPLVM beside its peers: python benchmarks/views.py [predicting subtypes signals speed]

GPLVM_DATA names the folder of the published data sets. PEER_PYTHON names an interpreter that has mofapy2 and GPy, and
without it they are left out.
"""

import os
import subprocess
import sys
import time
import warnings
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from scipy.stats import spearmanr
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import RidgeCV
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsClassifier

from gplvm import BayesianGPLVM, MultiViewGPLVM, TableGPLVM
from gplvm.datasets import two_views

DATA, PEER = Path(os.environ["GPLVM_DATA"]) / "views", os.environ.get("PEER_PYTHON")


def tasks():
    """Each table, standardised, and the view to predict from its others."""
    cells = pd.read_csv(DATA / "citeseq_pbmc.csv.gz")
    rna = np.log1p(cells.filter(regex="^rna:").div(cells["rna_total"], axis=0) * cells["rna_total"].median())
    found = {
        "TCGA": (pd.read_csv(DATA / "breast_tcga.csv").filter(like=":").dropna(), "protein"),
        "CITE-seq": (rna.join(np.log1p(cells.filter(regex="^adt:"))), "adt"),
        "nutrimouse": (pd.read_csv(DATA / "nutrimouse.csv").filter(like=":"), "lipid"),
        "mfeat": (pd.read_csv(DATA / "mfeat.csv.gz").filter(regex="^(fou|kar):")[::3], "kar"),
    }
    return {name: (standardised(table).reset_index(drop=True), view) for name, (table, view) in found.items()}


def standardised(table):
    return ((table - table.mean()) / table.std()).loc[:, table.std() > 0]


def fitted(table, **options):
    return MultiViewGPLVM(random_state=0, progress=False, **options).fit(table)


def peer(name, table):
    """What `one_views_peer.py` finds."""
    with TemporaryDirectory() as folder:
        np.savez(f"{folder}/in.npz", values=table, views=table.columns.str.split(":").str[0].to_numpy(str))
        script = Path(__file__).with_name("one_views_peer.py")
        subprocess.run([PEER, script, name, folder], check=True, stdout=subprocess.DEVNULL)
        return dict(np.load(f"{folder}/out.npz"))


def predicting():
    """R² for a view that is hidden in 30% of the rows, against its mean in the others."""
    for name, (table, view) in tasks().items():
        target, records = table.columns.str.startswith(f"{view}:"), []
        X, Y = table.loc[:, ~target].to_numpy(), table.loc[:, target].to_numpy()
        for seed in range(5):
            hidden = np.random.default_rng(seed).permutation(len(table)) < 0.3 * len(table)
            shown, mean = table.mask(np.outer(hidden, target)), Y[~hidden].mean(0)
            filled, std = (own.to_numpy()[hidden][:, target] for own in fitted(shown).impute(shown, return_std=True))
            grid = {"alpha": np.geomspace(1e-3, 10, 5), "gamma": np.array([0.1, 0.3, 1]) / X.shape[1]}
            kernel = GridSearchCV(KernelRidge(kernel="rbf"), grid, scoring="neg_mean_squared_error")
            guesses = {"ours": filled}
            for method, model in ("ridge", RidgeCV(np.geomspace(1e-2, 1e5, 29))), ("kernel ridge", kernel):
                guesses[method] = model.fit(X[~hidden], Y[~hidden] - mean).predict(X[hidden]) + mean
            if PEER:
                guesses["MOFA+"] = peer("mofa", shown)["expected"][hidden][:, target]
            scores = {
                k: 1 - ((own - Y[hidden]) ** 2).sum() / ((mean - Y[hidden]) ** 2).sum() for k, own in guesses.items()
            }
            records.append(scores | {"coverage": np.mean(np.abs(filled - Y[hidden]) <= 1.645 * std)})
        print(name, pd.DataFrame(records).mean().round(3).to_dict(), flush=True)


def subtypes():
    tumours = pd.read_csv(DATA / "breast_tcga.csv")
    table, train, labels = standardised(tumours.filter(like=":")), tumours["split"] != "test", tumours["subtype"]
    maps = {"ours": fitted(table).embedding_} | ({"MOFA+": peer("mofa", table)["factors"]} if PEER else {})
    for name, points in maps.items():
        models = (KNeighborsClassifier(k).fit(points[train], labels[train]) for k in (1, 5, 10))
        print(
            name, "by 1, 5 and 10 neighbours:", *(f"{own.score(points[~train], labels[~train]):.3f}" for own in models)
        )


def signals():
    """A signal is assigned rightly if a dimension follows it, and explains over 5% of just the views that have it."""
    for curved in False, True:
        right = 0
        for seed in range(10):
            table = two_views(curved=curved, random_state=seed)
            model = fitted(table)
            links = np.abs(spearmanr(table.index.to_frame(), model.embedding_).statistic[:3, 3:])
            used = model.view_relevance_.to_numpy()[:, links.argmax(1)] > 0.05
            right += links.max(1).min() > 0.9 and (used == [[1, 1, 0], [1, 0, 1]]).all()
        print("curved" if curved else "linear", f"{right} of 10", flush=True)


def speed():
    table = tasks()["mfeat"][0]
    for model in MultiViewGPLVM(), TableGPLVM(), BayesianGPLVM():
        for _ in range(2):  # the second is compiled already
            start = time.perf_counter()
            model.set_params(random_state=0, progress=False).fit(table)
        print(f"{type(model).__name__}: {time.perf_counter() - start:.1f} s", flush=True)
    if PEER:
        # Normal columns are hardly warped, so both bounds are for nearly the same model.
        table = standardised(two_views(300, curved=False))
        seconds, bound = peer("mrd", table)["result"]
        fitted(table, n_components=6)
        history = fitted(table, n_components=6).history_
        reached = history[history[:, 1] >= bound, 0].min(initial=np.inf)
        print(f"GPy's MRD reaches {bound:.0f} in {seconds:.1f} s, and ours in {reached:.2f} s.")
        print(f"Ours ends at {history[-1, 1]:.0f}, after {history[-1, 0]:.1f} s.")


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    parts = {part.__name__: part for part in (predicting, subtypes, signals, speed)}
    for name in sys.argv[1:] or parts:
        parts[name]()
