"""The fitted map: the one value that a fit makes, and that estimators, applications, pages and files all hold."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, fields
from typing import Any

import jax
import numpy as np

from gplvm.core.posterior import Posterior
from gplvm.data.source import Source
from gplvm.data.units import Batch, PerRow, Units
from gplvm.inference.placement import Placement, predict


@dataclass(frozen=True, eq=False)
class FittedMap(ABC):
    """It never changes, so any number of threads may use it. Its arrays are read-only copies.

    Each kind of map gives the abstract members, in the engine's units. The rest are in the user's.
    """

    units: Units
    posterior: Posterior
    origin: np.ndarray  # (Q,), the user's latent point at the engine's zero

    @abstractmethod
    def place(self, rows: Batch) -> Placement:
        """The posterior of each row."""

    @abstractmethod
    def embed(self, rows: Batch) -> tuple[np.ndarray, np.ndarray]:
        """The mean and variance of each row's latent point."""

    @abstractmethod
    def draw(self, n: int, rng: np.random.RandomState) -> np.ndarray:
        """Latent points from the map's density."""

    def embed_mean(self, rows: Batch) -> np.ndarray:
        return self.embed(rows)[0]

    def predict(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The mean and variance of each varying column's entries at each latent point, for a row of average size."""
        (mean, var), counts, f = predict(self.posterior, points), self.units.counts, self.posterior.f
        offset = np.log(counts.rates[self.units.columns.varying]) if counts else 0
        first, second = f.likelihood.moments(f.noise, mean + offset, var)
        return np.asarray(first), np.asarray(second)

    def transform(self, source: Source, per_row: PerRow, *, with_std: bool) -> Any:
        batches = self.units.batches(source, per_row)
        if not with_std:
            return np.vstack([self.embed_mean(rows) for rows in batches]) + self.origin
        mean, var = map(np.vstack, zip(*map(self.embed, batches), strict=True))
        return mean + self.origin, np.sqrt(var)

    def decode(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The mean and standard deviation of every column."""
        mean, var = self.predict(points - self.origin)
        return self.units.columns.mean_to_user(mean), self.units.columns.std_to_user(var)

    def impute(self, source: Source, per_row: PerRow) -> tuple[Any, Any]:
        gappy = (rows.take(np.isnan(rows.given).any(1)) for rows in self.units.batches(source, per_row))
        return self.units.completed(source, ((rows, *self.place(rows)[2:4]) for rows in gappy if len(rows.given)))

    def log_densities(self, source: Source, per_row: PerRow) -> np.ndarray:
        batches, columns = self.units.batches(source, per_row), self.units.columns
        return np.hstack([self.place(rows).log_density + columns.log_jacobian(rows.values) for rows in batches])

    def sample(self, n: int, rng: np.random.RandomState) -> np.ndarray:
        return self.units.columns.mean_to_user(self.posterior.f.likelihood.draw(*self.predict(self.draw(n, rng)), rng))

    def __post_init__(self) -> None:
        self.__setstate__(self.__getstate__())

    def __getstate__(self) -> dict[str, Any]:
        """Without what it has worked out for itself and kept."""
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(read_only(state))

    def __eq__(self, other: object) -> bool:
        if type(other) is not type(self):
            return NotImplemented
        ours, theirs = (jax.tree.flatten(each.__getstate__()) for each in (self, other))
        return ours[1:] == theirs[1:] and all(map(_same, ours[0], theirs[0]))


def read_only(tree: Any) -> Any:
    """The same tree, with copies of its arrays that cannot be written to."""

    def locked(leaf: Any) -> Any:
        if isinstance(leaf, np.ndarray):
            leaf = leaf.copy()
            leaf.flags.writeable = False
        return leaf

    return jax.tree.map(locked, tree)


def _same(a: Any, b: Any) -> bool:
    return np.array_equal(a, b, equal_nan=np.asarray(a).dtype.kind == "f")
