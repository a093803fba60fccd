"""`BayesianGPLVM` with inputs and groups: a hidden trait, forecasts for new subjects, and the growth of its cost.

GPLVM_DATA=... ./run python benchmarks/inputs.py [trait] [forecasts] [growth]
"""

import os
import sys
from pathlib import Path

import numpy as np
import pandas as pd
from processes import measure, run_parts
from scipy.stats import spearmanr

sys.path.append(str(Path(__file__).parents[1]))
from gplvm import BayesianGPLVM
from gplvm.data.groups import group_sums
from tests.support.dose_response import trial

SEEDS = range(3)
_LABORATORY = ["bili", "chol", "albumin", "alk.phos", "ast", "platelet", "protime"]
_ECONOMY = ["pcap", "hwy", "water", "util", "pc", "gsp", "emp", "unemp"]
_TABLES = {
    "longitudinal/pbcseq": ("id", "day", _LABORATORY),
    "longitudinal/state_economies": ("state", "year", _ECONOMY),
    "bioprocess/train_runs": ("run", "day", ["VCD", "glucose", "lactate", "titer"]),
}


def trait() -> None:
    """100 subjects with 2 to 10 visits. The slope alone has the same average for every subject."""
    for columns in (["threshold", "slope", "wave", "bowl"], ["slope"]):
        for seed in SEEDS:
            data = trial(np.random.default_rng(seed).integers(2, 11, 100), seed)
            model = BayesianGPLVM(random_state=seed).fit(data.responses[columns], **data.known)
            first = data.visit == 0
            correlation = abs(spearmanr(model.embedding_[first, 0], data.trait[first]).statistic)
            print(columns, seed, f"rank correlation {correlation:.3f}, {model.n_active_} dimensions", flush=True)


def forecasts() -> None:
    """Fit two thirds of the subjects. Predict the others' later rows from their first three.

    The columns are standardised, and first logged if all their values are positive.
    """
    for name, (subject, time, columns) in _TABLES.items():
        table = pd.read_csv(Path(os.environ["GPLVM_DATA"]) / f"{name}.csv")
        values = table[columns] if (table[columns] <= 0).any(axis=None) else np.log(table[columns])
        values = (values - values.mean()) / values.std()
        scores = pd.DataFrame([_forecast_scores(values, table[time], table[subject], seed) for seed in SEEDS])
        print(name, scores.round(3), scores.mean().round(3).to_dict(), sep="\n", flush=True)


def growth() -> None:
    rows = {n: measure(sys.executable, "one_large_fit.py", "subjects", n) for n in (10_000, 40_000)}
    print(pd.DataFrame(rows).T.round(3).to_string())


def _forecast_scores(values: pd.DataFrame, time: pd.Series, subject: pd.Series, seed: int) -> dict[str, float]:
    numbers, _ = pd.factorize(subject)
    is_new = (np.random.default_rng(seed).permutation(numbers.max() + 1) % 3 == 0)[numbers]
    is_later = subject.groupby(subject).cumcount().to_numpy() >= 3
    shown = values.copy()
    shown[is_new & is_later] = np.nan

    model = BayesianGPLVM(random_state=seed).fit(values[~is_new], inputs=time[~is_new], groups=subject[~is_new])
    mean, std = model.impute(shown[is_new], True, inputs=time[is_new], groups=subject[is_new])
    times = ((time - time.mean()) / time.std()).to_numpy()
    predictions = {
        "gplvm": mean,
        "last value": shown.groupby(subject).ffill().fillna(0),
        "mixed model": shown.apply(lambda column: _mixed_model(column.to_numpy(), times, numbers, ~is_new)),
    }
    truth = values[is_new & is_later].stack().dropna()
    errors = {name: predicted.stack()[truth.index] - truth for name, predicted in predictions.items()}
    coverage = (errors["gplvm"].abs() < 1.645 * std.stack()[truth.index]).mean()
    return {name: np.sqrt((error**2).mean()) for name, error in errors.items()} | {"coverage": coverage}


def _mixed_model(y: np.ndarray, times: np.ndarray, subjects: np.ndarray, is_training: np.ndarray) -> np.ndarray:
    """Each row's prediction under a random intercept and slope (Laird and Ware, 1982), which EM fits."""
    design = np.column_stack([np.ones(len(times)), times]) * ~np.isnan(y)[:, None]
    grams = group_sums(design[:, :, None] * design[:, None], subjects)
    products = group_sums(design * np.nan_to_num(y)[:, None], subjects)
    counted = is_training & ~np.isnan(y)
    fitted = np.unique(subjects[counted])
    mean = np.zeros(2)
    covariance = np.eye(2)
    noise = 1.0
    for _ in range(200):
        precision = np.linalg.inv(covariance)
        covariances = np.linalg.inv(grams / noise + precision)
        lines = np.einsum("gij,gj->gi", covariances, products / noise + precision @ mean)
        predicted = lines[subjects, 0] + lines[subjects, 1] * times
        mean = lines[fitted].mean(0)
        covariance = np.cov(lines[fitted].T, bias=True) + covariances[fitted].mean(0)
        unexplained = ((y - predicted)[counted] ** 2).sum() + (grams * covariances)[fitted].sum()
        noise = unexplained / counted.sum()
    return predicted


if __name__ == "__main__":
    run_parts(trait, forecasts, growth)
