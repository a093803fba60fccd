"""Simulated subjects whose response to a dose depends on a hidden trait."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import expit


class Trial(NamedTuple):
    """One row for each visit, in random order."""

    responses: pd.DataFrame
    dose: pd.Series
    subject: pd.Series
    trait: np.ndarray

    @property
    def known(self):
        """The arguments that a model takes beside the responses."""
        return {"inputs": self.dose, "groups": self.subject}

    @property
    def visit(self):
        """How many rows of the same subject come before each."""
        return self.subject.groupby(self.subject).cumcount().to_numpy()


def trial(sizes, seed, noise=0.1):
    """Subjects with these numbers of visits. The trait moves a threshold, a slope and an amplitude.

    No column's average over the doses says much of it but the first's, and the last column does not depend on it.
    """
    rng = np.random.default_rng(seed)
    subject = rng.permutation(np.repeat(np.arange(len(sizes)), sizes))
    trait = rng.standard_normal(len(sizes))[subject]
    x = rng.uniform(-2, 2, len(subject))
    responses = pd.DataFrame(
        {
            "threshold": 2 * expit(2 * x - 1.4 * trait),
            "slope": trait * x / 2,
            "wave": (1 + 0.4 * trait) * np.sin(2 * x),
            "bowl": x**2 / 2,
        }
    )
    responses += noise * rng.standard_normal(responses.shape)
    return Trial(responses, pd.Series(5 * (x + 2), name="dose"), pd.Series(subject, name="subject"), trait)
