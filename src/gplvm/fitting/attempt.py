"""One start on its way to an optimum, whatever the model."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self

import jax
import numpy as np

from gplvm.core.arrays import Array
from gplvm.fitting.lbfgs import Ascent

NOISE_FLOOR = 1e-6  # as a share of the data's variance; noiseless data would otherwise have no optimum
_TOLERANCE = 1e-4  # nats per observed entry


@jax.tree_util.register_static
@dataclass(frozen=True)
class Layout:
    """Where each field of a named tuple lies in one vector."""

    kind: Any
    shapes: tuple[tuple[int, ...], ...]

    def split(self, x: Array) -> Any:
        ends = np.cumsum([0, *(int(np.prod(shape)) for shape in self.shapes)])
        return self.kind(*(x[a:b].reshape(shape) for a, b, shape in zip(ends, ends[1:], self.shapes, strict=False)))

    def join(self, parts: tuple) -> np.ndarray:
        return np.concatenate([part.ravel() for part in map(np.broadcast_to, parts, self.shapes)])


class Attempt(ABC):
    """Climbs from the unconstrained parameters `raw`, a little at a time. `report` hears of every evaluation."""

    def __init__(self, raw: tuple, n_entries: float, report: Callable[[float], None]) -> None:
        self._layout, self._report = Layout(type(raw), tuple(np.shape(part) for part in raw)), report
        join = self._layout.join
        self._fixed = join(self._step_sizes(join(raw))) == 0
        self._ascent = Ascent(
            self._evaluate, lambda x: join(self._step_sizes(x)) + self._fixed, join(raw), _TOLERANCE * n_entries
        )

    @abstractmethod
    def _value_and_gradient(self, x: np.ndarray) -> tuple[Array, np.ndarray]:
        """The objective at a vector of unconstrained parameters."""

    @abstractmethod
    def _step_sizes(self, x: np.ndarray) -> tuple:
        """For each field, rough inverse square roots of the curvature. Zero holds a parameter where it started."""

    @property
    def value(self) -> float:
        """The objective, or minus infinity if it could not be evaluated."""
        return self._ascent.value

    @property
    def evaluations(self) -> int:
        return self._ascent.evaluations

    @property
    def converged(self) -> bool:
        return bool(self._ascent.stopped)

    @property
    def state(self) -> list:
        return self._ascent.state

    def resume(self, state: list) -> Self:
        self._ascent.state = state
        return self

    def advance(self, evaluations: int, *, hold_noise: bool = False, pause: Callable[[], None] = lambda: None) -> Self:
        held = np.zeros(len(self._ascent.x), bool)
        parts = self._layout.split(held)
        parts.noise[...] = parts.scales[...] = hold_noise
        self._ascent.run(evaluations, held | self._fixed, pause)
        return self

    def _evaluate(self, x: np.ndarray) -> tuple[float, np.ndarray]:
        value, gradient = self._value_and_gradient(x)
        finite = float(value) if np.isfinite(value) and np.isfinite(gradient).all() else -np.inf
        self._report(finite)
        return finite, gradient
