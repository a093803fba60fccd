"""A fit in plain words."""

from collections.abc import Sequence
from typing import Any

import numpy as np

_NAMES = {
    "BayesianGPLVM": "Bayesian GPLVM",
    "DynamicalGPLVM": "GPLVM with dynamics",
    "PCA": "principal component analysis",
    "PPCA": "probabilistic PCA",
}


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def lead(model: Any, noun: str, item: str) -> str:
    (n_rows, n_dims), name = model.embedding_.shape, type(model).__name__
    return (
        f"{counted(n_rows, noun)} of {counted(model.n_features_in_, item)}, "
        f"mapped into {counted(n_dims, 'dimension')} by a {_NAMES.get(name, name)}."
    )


def facts(model: Any, fitted: np.ndarray, noun: str) -> list[str]:
    """`fitted` holds what the model expects for some of its rows."""
    n_dims, n_tried = model.embedding_.shape[1], len(model.relevance_)
    found = [f"The data needed {n_dims} of the {n_tried} dimensions that were tried."] if n_dims < n_tried else []
    if n_dims > 2:
        found.append(
            f"The first two dimensions carry {min(model.relevance_[:2].sum(), 0.999):.1%} of the relevance. "
            f"Two {noun}s that look close may still differ in another."
        )
    if model.map_.units.counts:
        found.append(f"Counts, both generated and measured, are scaled to a {noun} of average size.")
    else:
        signal, noise = (fitted / model.scale_).var(0).sum(), ((model.noise_std_ / model.scale_) ** 2).sum()
        share = min(signal / (signal + noise), 0.999)
        found.append(f"The model puts {share:.1%} of the variation down to the map, and the rest down to noise.")
    if covariates := model.map_.units.covariates.columns:
        found.append(f"These were kept out of the map, and held at their average: {', '.join(covariates)}.")
    return [*found, "Error bars span one standard deviation. Those of generated values include the noise."]


def omissions(scene: dict[str, Any], decoder: dict[str, Any], noun: str, item: str) -> list[str]:
    """What was left out to keep the page small."""
    found = []
    if len(scene["rows"]) < scene["total"]:
        found.append(f"The page holds a random {counted(len(scene['rows']), noun)}. Search and lasso see only those.")
    if len(decoder["columns"]) < decoder["varying"].sum():
        found.append(f"The probe shows the {counted(len(decoder['columns']), item)} that vary most.")
    return found


def progress(model: Any, warnings: Sequence[str]) -> dict[str, Any]:
    """The course of the fit, and what the reader should know about it."""
    seconds, best = model.history_.T
    names = {"elbo_": "evidence lower bound", "log_likelihood_": "log likelihood"}
    objective = next((name for attribute, name in names.items() if hasattr(model, attribute)), "objective")
    ending = "until it stopped improving" if model.converged_ else "to its limit of steps (max_iter)"
    return {
        "history": {
            "seconds": seconds[np.isfinite(best)],
            "best": best[np.isfinite(best)],
            "caption": f"The {objective}: higher is better. The fit ran for {seconds[-1]:,.1f} s, {ending}.",
        },
        "warnings": [str(text) for text in warnings],
    }
