"""From a root to fates by one tool, on the cells in .npz files. `trajectories.py` runs this."""

import json
import resource
import sys
import warnings
from pathlib import Path
from time import perf_counter, process_time

import numpy as np
import pandas as pd
from anndata import AnnData


def gplvm(adata: AnnData, root: str, seed: int) -> tuple:
    from gplvm.singlecell import tl

    tl.pseudotime(adata, root=root, random_state=seed)
    tl.lineages(adata)
    return adata.obs.gplvm_pseudotime, adata.obs.gplvm_pseudotime_std, adata.obsm["gplvm_fates"]


def palantir(adata: AnnData, root: str, seed: int) -> tuple:
    """As in its tutorial. If it finds no end, it gives no fates."""
    import palantir
    import scanpy as sc

    sc.pp.pca(adata, min(50, adata.n_vars - 1))
    palantir.utils.run_diffusion_maps(adata, n_components=5, seed=seed)
    palantir.utils.determine_multiscale_space(adata)
    result = palantir.core.run_palantir(adata, root, num_waypoints=500, n_jobs=1, seed=seed)
    return result.pseudotime[adata.obs_names], np.nan * result.pseudotime, result.branch_probs


def dpt(adata: AnnData, root: str, seed: int) -> tuple:
    import scanpy as sc

    sc.pp.scale(adata)
    sc.pp.pca(adata, min(30, adata.n_vars - 1))
    sc.pp.neighbors(adata, 15, random_state=seed)
    sc.tl.diffmap(adata)
    adata.uns["iroot"] = int(root)
    sc.tl.dpt(adata)
    return adata.obs.dpt_pseudotime, np.nan * adata.obs.dpt_pseudotime, pd.DataFrame(index=adata.obs_names)


def peak_megabytes() -> float:
    """On Linux, getrusage would count the peak of the process that started this one."""
    if sys.platform != "linux":
        return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
    return int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]) / 2**10


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    tool, *files = sys.argv[1:]
    for file in files:
        with np.load(file) as given:
            adata, root, seed = AnnData(given["X"]), str(given["root"]), int(given["seed"])
        began = perf_counter(), process_time()
        time, std, fates = globals()[tool](adata, root, seed)
        cost = {"seconds": perf_counter() - began[0], "cpu": process_time() - began[1]}
        ends, fates = fates.columns.astype(int), fates.reindex(adata.obs_names)
        np.savez(f"{file}.{tool}.npz", time=time, std=std, fates=fates.to_numpy(float), ends=ends)
    print(json.dumps(cost | {"megabytes": peak_megabytes()}))
