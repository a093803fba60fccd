"""One timed fit of a large table, or of counts or digits, printed as JSON. `scale.py` and `inputs.py` run this."""

import json
import os
import sys
from pathlib import Path
from time import perf_counter, process_time

import numpy as np
from processes import peak_megabytes
from scipy.stats import spearmanr

sys.path.append(str(Path(__file__).parents[1]))
from gplvm import BayesianGPLVM, project
from tests.support import dose_response, large_tables
from tests.support.common import neighbour_errors, rmse


def timed(function, *arguments, **options) -> dict:
    began = perf_counter()
    function(*arguments, **options)
    return {"seconds": perf_counter() - began, "megabytes": peak_megabytes()}


def manifold(n_rows: str, n_columns: str, method: str) -> dict:
    Y = large_tables.manifold(int(n_rows), int(n_columns))
    model = BayesianGPLVM(method=method, random_state=0)
    cost = timed(lambda: project(model.fit(Y)))
    return cost | {"bound": model.elbo_ / Y.size, "error": large_tables.error_in_noise(model), "dims": model.n_active_}


def subjects(n_subjects: str) -> dict:
    """Ten visits each, at known doses."""
    data = dose_response.trial(np.full(int(n_subjects), 10), seed=0)
    model = BayesianGPLVM(random_state=0)
    began = process_time()
    cost = timed(model.fit, data.responses, **data.known)
    correlation = abs(spearmanr(model.embedding_[:, 0], data.trait).statistic)
    return cost | {"cpu_seconds": process_time() - began, "correlation": correlation, "dims": model.n_active_}


def umap(n_rows: str) -> dict:
    from umap import UMAP

    return timed(UMAP(init="pca", low_memory=False, compatibility_layout=False).fit, large_tables.manifold(int(n_rows)))


def cells(likelihood: str) -> dict:
    from anndata import AnnData
    from sklearn.model_selection import cross_val_score
    from sklearn.neighbors import KNeighborsRegressor

    from gplvm.singlecell import tl
    from gplvm.singlecell.inputs import files

    counts, places, _ = large_tables.sparse_counts(50_000, 2000)
    adata = AnnData(counts)
    if likelihood == "gaussian":
        adata.X = files.log_normalized(adata, None).astype("float32")
    cost = timed(tl.embed, adata, likelihood=likelihood)
    explained = cross_val_score(KNeighborsRegressor(15), adata.obsm["X_gplvm"], places).mean()
    return cost | {"explained": explained, "dims": adata.obsm["X_gplvm"].shape[1]}


def klein(likelihood: str) -> dict:
    train, new = large_tables.klein(Path(os.environ["GPLVM_DATA"]))
    model = BayesianGPLVM(likelihood=likelihood, random_state=0)
    cost = timed(model.fit, train)
    names = "log_probability", "deviance", "means_log_probability", "means_deviance"
    return cost | dict(zip(names, np.ravel(large_tables.held_out(model, train, new)), strict=True))


def digits(kind: str) -> dict:
    from sklearn.datasets import load_digits

    Y, labels = load_digits(return_X_y=True)
    model = BayesianGPLVM(2, encoder=kind == "encoder", random_state=0)
    cost = timed(model.fit, Y)
    return cost | {
        "errors": neighbour_errors(model.embedding_, labels),
        "rmse": rmse(model.inverse_transform(model.embedding_), Y),
        "transform_seconds": min(timed(model.transform, Y)["seconds"] for _ in range(3)),
    }


if __name__ == "__main__":
    jobs = {job.__name__: job for job in (manifold, subjects, umap, cells, klein, digits)}
    name, *arguments = sys.argv[1:]
    print(json.dumps(jobs[name](*arguments)))
