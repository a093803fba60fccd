"""`ProcessModel` on DataHow's runs, beside a Gaussian process from the design settings to each day's states.

python benchmarks/process_models.py RUNS:SEEDS... [--swapped]

Each argument, such as 8:3, fits to that many training runs, drawn with that many seeds. `--swapped` exchanges the
training and the test runs.
"""

import sys
from pathlib import Path

import pandas as pd
from reactions import DATA

sys.path.insert(0, str(Path(__file__).parents[1]))
from tests.support.experiments import published_process_scores

if __name__ == "__main__":
    sets = ("test", "train") if "--swapped" in sys.argv else ("train", "test")
    for argument in sys.argv[1:]:
        if argument != "--swapped":
            n_runs, n_seeds = map(int, argument.split(":"))
            trials = pd.DataFrame([published_process_scores(DATA, n_runs, seed, sets=sets) for seed in range(n_seeds)])
            print(f"{n_runs} runs", trials.agg(["mean", "min", "max"]).round(4).to_string(), sep="\n", flush=True)
