"""One timed fit of Guo's cells, printed as JSON. `single_cell.py` runs this in each library's environment."""

import json
import os
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd


def ours(genes: np.ndarray, doublings: np.ndarray, seed: int) -> tuple[float, np.ndarray]:
    from anndata import AnnData

    from gplvm.singlecell import tl

    adata = AnnData(genes, {"time": doublings})
    began = time.perf_counter()
    tl.pseudotime(adata, "time", 2, random_state=seed)
    return time.perf_counter() - began, adata.obsm["X_gplvm_time"]


def pyro(genes: np.ndarray, doublings: np.ndarray, n_steps: int) -> tuple[float, np.ndarray]:
    """The settings of Pyro's GPLVM tutorial: 32 inducing points, a prior of width 0.1, and Adam's default training."""
    import pyro
    import torch
    from pyro.contrib import gp

    pyro.set_rng_seed(1)
    expected = torch.tensor(np.column_stack([doublings / 6, 0 * doublings])).float()
    began = time.perf_counter()
    model = gp.models.SparseGPRegression(
        torch.nn.Parameter(expected.clone()),
        torch.tensor(genes.T).float(),
        gp.kernels.RBF(2, lengthscale=torch.ones(2)),
        pyro.ops.stats.resample(expected, 32),
        noise=torch.tensor(0.01),
        jitter=1e-5,
    )
    model.X = pyro.nn.PyroSample(pyro.distributions.Normal(expected, 0.1).to_event())
    model.autoguide("X", pyro.distributions.Normal)
    gp.util.train(model, num_steps=n_steps)
    return time.perf_counter() - began, model.X_loc.detach().numpy()


if __name__ == "__main__":
    table = pd.read_csv(Path(os.environ["GPLVM_DATA"], "guo", "guo.csv")).sample(frac=1, random_state=0)
    stages, doublings = table.pop("stage").to_numpy(), np.log2(table.pop("n_cells").to_numpy())
    seconds, points = {"gplvm": ours, "pyro": pyro}[sys.argv[1]](table.to_numpy(), doublings, int(sys.argv[2]))
    nearest = np.linalg.norm((points[:, None] - points) / points.std(0), axis=2).argsort(1)[:, 1]
    print(json.dumps({"seconds": seconds, "errors": int((stages[nearest] != stages).sum())}))
