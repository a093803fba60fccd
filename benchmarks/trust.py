"""Whether the summary of `gplvm fit` holds for new subjects and later rows, and whether it names wrong cells.

GPLVM_DATA=... ./run python benchmarks/trust.py [dependent] [cells]
"""

import json
import os
import sys
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd
from sklearn import datasets
from typer.testing import CliRunner

import gplvm
from gplvm.assessment.result import main_figures
from gplvm.cli import app

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))
from tests.support import dependent_rows
from tests.support.wrong_cells import named_by_regression, plant

DATA = Path(os.environ["GPLVM_DATA"])
PLANTED_SHARE = 0.04  # of the rows
LEAST_PLANTED = 15
MOST_ROWS = 1000


def fit_by_command(table: pd.DataFrame) -> tuple[dict, pd.DataFrame, Any]:
    """Return the summary, the table of rows and the model that `gplvm fit` writes, with its default settings."""
    with TemporaryDirectory() as name:
        folder = Path(name)
        table.to_csv(folder / "table.csv", index=False)
        result = CliRunner().invoke(app, ["fit", str(folder / "table.csv"), "-o", name])
        if result.exit_code:
            raise RuntimeError(result.output) from result.exception
        summary = json.loads((folder / "summary.json").read_text())
        return summary, pd.read_csv(folder / "embedding.csv"), gplvm.load(folder / "model.gplvm")


def by_subject(table: pd.DataFrame, key: str) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Split the subjects at random into two thirds and a third."""
    subjects = np.random.default_rng(1).permutation(table[key].unique())
    is_fitted = table[key].isin(subjects[: 2 * len(subjects) // 3])
    return table[is_fitted], table[~is_fitted]


def by_time(table: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Split off the last fifth of the rows."""
    return table[: 4 * len(table) // 5], table[4 * len(table) // 5 :]


def dependent_tables() -> Iterator[tuple[str, pd.DataFrame, pd.DataFrame]]:
    """Yield each table's name, its training rows, and rows of new subjects or of later times."""
    yield "30 subjects of noise", dependent_rows.subjects(), dependent_rows.subjects(seed=1)
    yield "noise, each row twice", dependent_rows.noise_twice(), dependent_rows.noise(seed=1)
    walks = dependent_rows.random_walks()
    futures = [walks.iloc[-1] + dependent_rows.random_walks(60, seed) for seed in range(1, 21)]
    yield "random walks, with 20 futures", walks, pd.concat(futures, ignore_index=True)
    yield "pbcseq", *by_subject(pd.read_csv(DATA / "longitudinal" / "pbcseq.csv"), "id")
    yield "state economies", *by_subject(pd.read_csv(DATA / "longitudinal" / "state_economies.csv"), "state")
    yield "bioprocess", *(pd.read_csv(DATA / "bioprocess" / f"{name}_runs.csv") for name in ("train", "test"))
    yield "air temperature", *by_time(pd.read_csv(DATA / "multi_output" / "air_temperature.csv").iloc[::6, 1:])


def reported_and_real(training: pd.DataFrame, new: pd.DataFrame) -> dict:
    summary, _, model = fit_by_command(training)
    real = main_figures(gplvm.assess(model, new))
    return {
        "model": summary["model"],
        "held out together": ", ".join(summary["held_out_together"]),
        "skill": summary["skill"],
        "real skill": real["skill"],
        "coverage": summary["coverage"],
        "real coverage": real["coverage"],
    }


def tables_of_numbers() -> Iterator[tuple[str, np.ndarray]]:
    yield "oil", pd.read_csv(DATA / "oil" / "oil_validation.csv").iloc[:, :12].to_numpy()
    for name in ("wine", "breast_cancer", "diabetes"):
        yield name, getattr(datasets, f"load_{name}")().data
    for name in ("ionosphere", "vowels"):
        table = pd.read_csv(DATA / "outliers" / f"odds_{name}.csv")
        yield name, table[table.anomaly == 0].drop(columns="anomaly").to_numpy()[:MOST_ROWS]
    yield "penguins", pd.read_csv(DATA / "tables" / "penguins.csv").select_dtypes(float).dropna().to_numpy()


def wrong_cells(values: np.ndarray) -> dict:
    """Plant cells that are two standard deviations off, and fit the table with them in it."""
    planted, rows, columns = plant(values, max(int(PLANTED_SHARE * len(values)), LEAST_PLANTED))
    names = np.array([f"x{j}" for j in range(values.shape[1])])
    summary, scores, _ = fit_by_command(pd.DataFrame(planted, columns=names))
    return {
        "model": summary["model"],
        "planted": len(rows),
        "named": (scores.worst_column[rows] == names[columns]).sum(),
        "named by regression": (named_by_regression(planted)[rows] == columns).sum(),
        "flagged": scores.foreign[rows].sum(),
    }


if __name__ == "__main__":
    wanted = sys.argv[1:] or ["dependent", "cells"]
    if "dependent" in wanted:
        results = {name: reported_and_real(training, new) for name, training, new in dependent_tables()}
        print(pd.DataFrame.from_dict(results, orient="index").round(2).to_string())
    if "cells" in wanted:
        results = {name: wrong_cells(values) for name, values in tables_of_numbers()}
        print(pd.DataFrame.from_dict(results, orient="index").to_string())
