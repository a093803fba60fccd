"""Numbers such as -999, which stand for a gap in many files and would wreck a fit."""

import warnings
from collections import defaultdict
from collections.abc import Mapping

import numpy as np

from gplvm.tables.names import listed

_NINES = [10**digits - 1 + part for digits in range(2, 10) for part in (0, 0.9, 0.99)]
_USUAL = {-9, -32768, 65535, *_NINES, *(-value for value in _NINES)}


def warn_of_sentinels(columns: Mapping[str, np.ndarray]) -> None:
    found = defaultdict(list)
    for name, values in columns.items():
        for end in {round(float(np.fmin.reduce(values)), 2), round(float(np.fmax.reduce(values)), 2)} & _USUAL:
            if _stands_apart(end, values):
                found[f"{end:.12g}"].append(repr(name))
    for value, names in found.items():
        warnings.warn(
            f"{value} lies far from the other values in column{'s' * (len(names) > 1)} {listed(names)}, and is used "
            f"as a measurement. If it marks a gap, give --missing {value}.",
            stacklevel=3,
        )


def _stands_apart(end: float, values: np.ndarray) -> bool:
    values = values[np.isfinite(values)].round(2)
    rest = values[abs(values) != abs(end)]
    if not len(rest) or (-99 < end < 100 and (values == end).sum() < 2):  # one 99 may be chance
        return False
    distance = max(end - rest.max(), rest.min() - end)
    return bool(distance > np.ptp(rest) or (end <= -99 and rest.min() >= 0))
