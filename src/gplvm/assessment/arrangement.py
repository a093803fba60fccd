"""Whether a map's arrangement is reproducible: how far a refit moves the rows, as a share of their spread."""

import numpy as np

from gplvm.models.base import LatentModel

# Rules of thumb, which decide only the wording. At the second, a refit shares three quarters of the map's variance.
_REPRODUCIBLE = 0.2
BROADLY_REPRODUCIBLE = 0.5
_WHOLE_SPREAD = 0.999  # allowing for rounding


def refit_shift(model: LatentModel, shares: np.ndarray) -> float | None:
    """Return the root mean square distance of a refit from the embedding, over that of the rows from their centre.

    Each dimension counts by its share of the variation. None if the model has not measured its refits.
    """
    if model.refit_std_ is None:
        return None
    spread = model.embedding_.std(0)
    relative_var = (model.refit_std_**2).mean(0) / np.maximum(spread**2, np.finfo(float).tiny)
    # Refits widen an error bar only up to the spread, so one that has reached it no longer shows how far they disagree.
    is_undetermined = np.median(model.embedding_std_, axis=0) >= _WHOLE_SPREAD * spread
    relative_var = np.where(is_undetermined, 1, relative_var)
    return float(np.sqrt(np.average(relative_var, weights=shares if shares.any() else None)))


def shift_in_words(shift: float, noun: str) -> str:
    """Say how reproducible the arrangement is. A row is called a `noun`."""
    moves = f"a refit moves the {noun}s by {_percent(shift)} of the map's spread."
    if shift <= _REPRODUCIBLE:
        return f"The arrangement is reproducible: {moves}"
    if shift <= BROADLY_REPRODUCIBLE:
        return f"The broad arrangement is reproducible, but not its details: {moves}"
    return f"The arrangement is not reproducible: {moves} Read nothing into the axes, or into where clusters lie."


def picture_shift_in_words(positions: np.ndarray, std: np.ndarray) -> str:
    """Say how far a refit moves the rows in a neighbour embedding, which may be far less than on the map."""
    shift = np.sqrt((std**2).mean(0).sum() / positions.var(0).sum())
    return f"In the picture (map_x and map_y), a refit moves the rows by {_percent(shift)} of its spread."


def _percent(share: float) -> str:
    return f"{share:.0%}" if share >= 0.01 else "under 1%"
