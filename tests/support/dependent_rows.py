"""Tables whose six columns are independent of each other, and whose rows are not. Any skill on them is memory."""

import numpy as np
import pandas as pd

COLUMNS = list("abcdef")


def noise(n_rows=240, seed=0):
    return pd.DataFrame(np.random.default_rng(seed).normal(size=(n_rows, 6)), columns=COLUMNS)


def noise_twice(seed=0):
    return noise(120, seed).loc[np.arange(240) // 2].reset_index(drop=True)


def random_walks(n_rows=240, seed=0):
    return noise(n_rows, seed).cumsum()


def subjects(n_subjects=30, n_visits=8, seed=0):
    """Each subject's visits are adjacent, and differ by a little noise."""
    number = np.arange(n_subjects * n_visits) // n_visits
    rows = noise(n_subjects, seed).loc[number].reset_index(drop=True) + 0.15 * noise(len(number), seed + 1000)
    rows.insert(0, "subject_id", [f"S{seed}-{each:02}" for each in number])
    return rows
