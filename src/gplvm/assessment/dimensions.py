"""How many dimensions matter, and how much of the variation each accounts for."""

from typing import NamedTuple, Self

import numpy as np

from gplvm.maps.dimensions import importances
from gplvm.models.base import LatentModel

_ENOUGH = 0.95  # of what all the dimensions reproduce. It is the usual cut for principal components.


class DimensionSummary(NamedTuple):
    """Shares of the data's variation."""

    explained: np.ndarray  # (Q,), that which the first 1, 2, ... dimensions reproduce
    shares: np.ndarray  # (Q,), each dimension's part of what they all reproduce, whatever their order
    has_structure: bool = True  # or else the dimensions only copy the columns, and none of them matters

    @classmethod
    def of(cls, model: LatentModel, explained: np.ndarray) -> Self:
        return cls(explained, max(explained[-1], 0) * importances(model.map_.features, model.embedding_))

    @classmethod
    def expected(cls, model: LatentModel) -> Self:
        """The summary that a model expects of its training rows, without them."""
        return cls.of(model, model.map_.expected_explained(model.embedding_))

    @property
    def n_needed(self) -> int:
        """The fewest leading dimensions that reproduce nearly as much as all do."""
        if not self.has_structure:
            return 0
        allowed_loss = (1 - _ENOUGH) * abs(self.explained[-1])
        return int(np.argmax(self.explained >= self.explained[-1] - allowed_loss)) + 1

    def in_words(self, item: str = "column") -> str:
        """Say how many dimensions matter, and how much they reproduce. A column is called an `item`."""
        n_dims = len(self.explained)
        needed = self.n_needed
        whole = percent(self.explained[-1])
        if not self.has_structure:
            return (
                f"In this data no structure was found: no {item} can be predicted from the others, "
                "so do not read anything into the map."
            )
        if n_dims == 1:
            return f"The map's one dimension reproduces {whole} of the variation."
        if needed == n_dims:
            every = "Both" if n_dims == 2 else f"All {n_dims}"
            return f"{every} dimensions matter: they reproduce {whole} of the variation."
        leading = "1 dimension matters: it reproduces" if needed == 1 else f"{needed} dimensions matter: they reproduce"
        return f"{leading} {percent(self.explained[needed - 1])} of the variation, and all {n_dims} reproduce {whole}."


def percent(share: float) -> str:
    """Write a share as a percentage. Nearly all is never rounded up to all."""
    if share < 0.99:
        return f"{max(share, 0):.0%}"
    return f"{min(share, 0.999):.1%}"
