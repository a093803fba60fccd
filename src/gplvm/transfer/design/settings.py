"""Checks on the parts of a campaign's description. Each error names the setting."""

from collections.abc import Collection, Mapping
from numbers import Real
from typing import Any

import numpy as np

from gplvm.transfer.ranges import read_interval


def is_number(value: Any) -> bool:
    """Whether it is a finite real number, and no boolean."""
    return isinstance(value, Real) and not isinstance(value, bool) and bool(np.isfinite(float(value)))


def require_known_keys(given: Mapping, known: Collection[str], what: str) -> None:
    """Raise an error if a setting is misspelt. `what` names its owner."""
    for key in given:
        if key not in known:
            raise ValueError(f"{what} has the unknown setting {key!r}. Choose from: {', '.join(known)}.")


def read_range(given: Any, what: str) -> tuple[float, float]:
    """Two numbers in order, of which either may be None or infinite. None in place of both is no limit."""
    if given is None:
        return -np.inf, np.inf
    if isinstance(given, str):  # which must not pass for a pair of digits
        given = [given]
    return read_interval(given, what)
