"""One fit of MOFA+ or of GPy's MRD, in the peers' own environment, for `views.py`."""

import sys
import time

import numpy as np


def mofa(views):
    from mofapy2.run.entry_point import entry_point

    model = entry_point()
    model.set_data_options(center_groups=True)
    model.set_data_matrix([[view.copy()] for view in views], likelihoods=["gaussian"] * len(views))
    model.set_model_options(factors=15, spikeslab_weights=True, ard_weights=True)
    model.set_train_options(convergence_mode="fast", dropR2=0.001, seed=0, quiet=True)
    model.build()
    model.run()
    factors, weights = model.model.nodes["Z"].getExpectation(), model.model.nodes["W"].getExpectation()
    expected = [factors @ own.T + np.nanmean(view, 0) for own, view in zip(weights, views, strict=True)]
    return {"factors": factors, "expected": np.hstack(expected)}


def mrd(views):
    import GPy

    start, kernels = time.perf_counter(), [GPy.kern.RBF(6, ARD=True) for _ in views]
    model = GPy.models.MRD(views, 6, num_inducing=50, kernel=kernels, normalizer=False)
    model.optimize(max_iters=1000)
    return {"result": [time.perf_counter() - start, np.squeeze(model.log_likelihood())]}


if __name__ == "__main__":
    name, folder = sys.argv[1:]
    given = np.load(f"{folder}/in.npz")
    views = [given["values"][:, given["views"] == view] for view in dict.fromkeys(given["views"])]
    np.savez(f"{folder}/out.npz", **{"mofa": mofa, "mrd": mrd}[name](views))
