"""Limited-memory BFGS with a diagonal preconditioner that follows the parameters.

SciPy's version can be preconditioned only by restarting it, which loses its memory, and it
cannot be paused while other starts catch up.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from scipy.linalg.blas import dtrsv

MEMORY = 10  # pairs of a step and its change in gradient
_REFRESH = 10  # iterations between updates of the step sizes
_BACKTRACKS = 15
_LONGEST_WINDOW = 100  # of any `Patience`


class Patience(NamedTuple):
    """A climb has converged when this many iterations together gain less than this much."""

    iterations: int
    gain: float


class LBFGS:
    """A maximisation that can be run a little at a time.

    `evaluate` gives the objective and its gradient. `step_sizes` gives rough inverse square roots of
    the curvature in each coordinate.
    """

    def __init__(
        self,
        evaluate: Callable[[np.ndarray], tuple[float, np.ndarray]],
        step_sizes: Callable[[np.ndarray], np.ndarray],
        start: np.ndarray,
    ) -> None:
        self._evaluate, self._step_sizes = evaluate, step_sizes
        self.x, (self.value, self.gradient) = start, evaluate(start)
        self.evaluations, self.stopped, self.recent = 1, not np.isfinite(self.value), np.zeros(0)
        self.correction, self.moving = np.ones_like(start), np.ones(len(start), bool)
        # `order` lists the rows that are in use, oldest first. `products` is steps @ changes.T.
        self.steps, self.changes = np.zeros((2, MEMORY, len(start)))
        self.products, self.order = np.zeros((MEMORY, MEMORY)), np.zeros(0, int)

    @property
    def state(self) -> dict[str, Any]:
        """All that `run` goes on from."""
        return {name: value for name, value in vars(self).items() if not name.startswith("_")}

    @state.setter
    def state(self, state: dict[str, Any]) -> None:
        vars(self).update({name: np.asarray(value)[()] for name, value in state.items()})

    def run(
        self,
        evaluations: int,
        patience: Patience,
        hold: np.ndarray | None = None,
        pause: Callable[[], None] = lambda: None,
    ) -> None:
        """Go on for about this many evaluations. Coordinates in the mask `hold` stay where they are.

        `pause` is called whenever a new run from the state would take the same steps as this one.
        """
        limit, iteration = self.evaluations + evaluations, 0
        moving = np.ones(len(self.x), bool) if hold is None else ~hold
        if (moving != self.moving).any():
            self.recent, self.moving, self.stopped = np.zeros(0), moving, not np.isfinite(self.value)
        while self.evaluations < limit and not self.converged(patience):
            if iteration % _REFRESH == 0:
                pause()
                guess = self._step_sizes(self.x) ** 2
            iteration += 1
            if not self._step(guess * self.correction):
                self.stopped, self.order = not len(self.order), self.order[:0]
            self.recent = np.append(self.recent, self.value)[-_LONGEST_WINDOW:]

    def converged(self, patience: Patience) -> bool:
        window, least = patience
        return bool(self.stopped or (len(self.recent) >= window and self.value - self.recent[-window] < least))

    def _step(self, diagonal: np.ndarray) -> bool:
        """One backtracking line search. False if it found nothing better."""
        direction = self._direction(diagonal * self.moving)
        slope, length = direction @ self.gradient, 1.0
        for _ in range(_BACKTRACKS if slope > 0 else 0):
            step = length * direction
            value, gradient = self._evaluate(x := self.x + step)
            self.evaluations += 1
            if value >= self.value + 1e-4 * length * slope:
                self._remember(step, (self.gradient - gradient) * self.moving, diagonal)
                self.x, self.value, self.gradient = x, value, gradient
                return True
            shortfall = self.value + length * slope - value  # the top of the parabola through what is known
            length *= min(max(length * slope / (2 * shortfall), 0.1), 0.5)
        return False

    def _direction(self, diagonal: np.ndarray) -> np.ndarray:
        """The two-loop recursion, with each loop as one triangular system (Byrd, Nocedal and Schnabel, 1994)."""
        gradient, order, weights = self.gradient, self.order, np.zeros(MEMORY)
        if not len(order):
            return diagonal * gradient / np.sqrt(gradient @ (diagonal * gradient) + 1e-300)
        upper, change = self.products[order][:, order], self.changes[order[-1]]
        weights[order] = dtrsv(upper, (self.steps @ gradient)[order])
        direction = gradient - weights @ self.changes
        direction *= diagonal
        direction *= upper[-1, -1] / (change @ (diagonal * change))
        weights[order] = dtrsv(upper, upper.diagonal() * weights[order] - (self.changes @ direction)[order], trans=1)
        return direction + weights @ self.steps

    def _remember(self, step: np.ndarray, change: np.ndarray, diagonal: np.ndarray) -> None:
        """Keep the pair, and correct the preconditioner by the diagonal of BFGS (Gilbert and Lemaréchal, 1989)."""
        curvature, a, b = step @ change, step**2 / diagonal, change**2 * diagonal
        a_sum, b_sum = a.sum(), b.sum()
        if curvature <= 1e-10 * np.sqrt(a_sum * b_sum):
            return
        row = self.order[0] if len(self.order) == MEMORY else len(self.order)
        self.steps[row], self.changes[row], self.order = step, change, np.append(self.order, row)[-MEMORY:]
        self.products[:, row] = self.steps @ change
        correction = self.correction / np.maximum(1 - a / a_sum + b / b_sum, 1e-3)
        self.correction = correction / correction.mean()
