"""Large tables beside UMAP, the growth of time and memory, counts, and the encoder.

    GPLVM_DATA=... ./run python benchmarks/scale.py [speed] [growth] [cells] [klein] [digits]

With no names it runs them all, in about half an hour. Run nothing else beside it.
"""

import sys

import pandas as pd
from processes import measure

_JOBS = {
    "speed": ["manifold 100000 50 auto", "manifold 100000 50 minibatch", "umap 100000"],
    "growth": ["manifold 1000000 50 auto", "manifold 100000 500 auto"],
    "cells": ["cells negative_binomial", "cells gaussian"],
    "klein": ["klein negative_binomial", "klein poisson"],
    "digits": ["digits plain", "digits encoder"],
}

if __name__ == "__main__":
    for name in sys.argv[1:] or _JOBS:
        rows = {job: measure(sys.executable, "one_large_fit.py", *job.split()) for job in _JOBS[name]}
        print(pd.DataFrame(rows).T.round(4).to_string(), flush=True)
