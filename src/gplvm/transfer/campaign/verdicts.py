"""What held-out errors show, in words. Anything that a paired test does not support is "cannot tell"."""

import numpy as np
import pandas as pd
from scipy.special import ndtr
from scipy.stats import rankdata

from gplvm.multitask.posterior import Z_90
from gplvm.transfer.campaign.fitter import MIN_RESULTS

CANNOT_TELL = "cannot tell"
MATTERS = "matters"
_MATTERS_LITTLE = "matters little"
_P_VALUE = 0.05  # one-sided; every claim needs two such tests, so chance alone passes far less often
_LIKELIHOOD_RATIO = 1 / _P_VALUE  # which, by Markov's inequality, chance passes no more often
_USEFUL_ERROR_RATIO = 0.9  # a model whose error is above this share of the mean's knows little
_SMALL_EFFECT = 0.05  # as a share of the results' variance
_GOOD_ERROR_RATIO = 0.5  # a model with more of the mean's error has left room for an effect that it missed


def rmse(table: pd.DataFrame, column: str) -> float:
    return float(((table[column] - table["measured"]) ** 2).mean() ** 0.5)


def coverage(table: pd.DataFrame) -> float:
    """The share of the results that lie within their 90% intervals."""
    return float(((table["predicted"] - table["measured"]).abs() <= Z_90 * table["predicted_std"]).mean())


def is_clearly_better(table: pd.DataFrame, column: str, other: str) -> bool:
    """Whether one column of predictions has smaller errors than another, by Wilcoxon's signed-rank test."""
    gains = ((table[other] - table["measured"]).abs() - (table[column] - table["measured"]).abs()).dropna()
    gains = gains[gains != 0]
    if len(gains) <= MIN_RESULTS:  # even if all agreed, that would be no surprise
        return False
    ranks = rankdata(gains.abs())
    z = (np.sign(gains) @ ranks - 1) / np.sqrt(ranks @ ranks)  # with a continuity correction
    return bool(ndtr(-z) < _P_VALUE)


def beats_the_mean(table: pd.DataFrame, column: str) -> bool:
    """Whether some predictions are clearly better than the mean's: by their ranks, or by a normal likelihood ratio.

    Ranks are not misled by a cliff, but need more runs.
    """
    is_likelier = rmse(table, "mean") > rmse(table, column) * _LIKELIHOOD_RATIO ** (1 / max(len(table), 1))
    return (len(table) > MIN_RESULTS and is_likelier) or is_clearly_better(table, column, "mean")


def response_verdict(table: pd.DataFrame, target: str) -> str:
    """What one response's held-out runs say of the model of the target task."""
    of_target = table[table["task"] == target]
    has_other_tasks = "alone" in table
    if len(of_target) < MIN_RESULTS or (has_other_tasks and of_target["alone"].count() < MIN_RESULTS):
        words = f"{CANNOT_TELL}, since there are too few results to judge. Check again with six or more that differ."
        if "as_new" in table and table["as_new"].notna().any():
            words += f" A task that is left out has an RMSE of {rmse(table, 'as_new'):.3g}."
        return words

    error = rmse(of_target, "predicted")
    error_of_mean = rmse(of_target, "mean")
    words = f"held-out runs have an RMSE of {error:.3g}, against {error_of_mean:.3g} for their mean"
    if beats_the_mean(of_target, "predicted"):
        words += "."
    elif error > _USEFUL_ERROR_RATIO * error_of_mean:
        words += ", so the model knows little yet."
    else:
        words += f", but so few runs {CANNOT_TELL} that from chance."
    words += f" 90% intervals cover {coverage(of_target):.0%} of {len(of_target)}."
    if has_other_tasks:
        words += f" {_transfer_verdict(of_target[of_target['alone'].notna()])}"
    return words


def factor_verdict(table: pd.DataFrame, without_factor: pd.Series, expected_share: float) -> str:
    """Whether a factor matters, from the target's held-out runs and their predictions without it.

    `expected_share` is the posterior mean of its total effect, as a share of the variance of the results.
    """
    if not beats_the_mean(table, "predicted"):
        return CANNOT_TELL
    is_small = expected_share < _SMALL_EFFECT
    if is_small and rmse(table, "predicted") < _GOOD_ERROR_RATIO * rmse(table, "mean"):
        return _MATTERS_LITTLE
    if not is_small and is_clearly_better(table.assign(without=without_factor), "predicted", "without"):
        return MATTERS
    return CANNOT_TELL


def _transfer_verdict(table: pd.DataFrame) -> str:
    """Whether the other tasks help. The better model must also beat the mean, or both are only fitting noise."""
    if is_clearly_better(table, "predicted", "alone") and beats_the_mean(table, "predicted"):
        finding = "The other tasks help"
    elif is_clearly_better(table, "alone", "predicted") and beats_the_mean(table, "alone"):
        finding = "The other tasks mislead, so leave them out of the sheet"
    else:
        finding = f"These runs {CANNOT_TELL} whether the other tasks are of use"
    return f"{finding}: without them the RMSE is {rmse(table, 'alone'):.3g}."
