"""Limited-memory BFGS with a diagonal preconditioner that follows the parameters.

SciPy's version can be preconditioned only by restarting it, which loses its memory, and it
cannot be paused while other starts catch up.
"""

from collections import deque
from collections.abc import Callable
from itertools import chain

import numpy as np

_MEMORY = 10
_REFRESH = 10  # iterations between updates of the step sizes
_BACKTRACKS = 15
_WINDOW = 25  # iterations over which progress is judged


class Ascent:
    """A maximisation that can be run a little at a time.

    `evaluate` gives the objective and its gradient. `step_sizes` gives rough inverse square roots of
    the curvature in each coordinate. It has converged when a window of iterations gains under `tolerance`.
    """

    def __init__(
        self,
        evaluate: Callable[[np.ndarray], tuple[float, np.ndarray]],
        step_sizes: Callable[[np.ndarray], np.ndarray],
        start: np.ndarray,
        tolerance: float,
    ) -> None:
        self._evaluate, self._step_sizes, self._tolerance = evaluate, step_sizes, tolerance
        self.x = start
        self.value, self._gradient = evaluate(start)
        self.evaluations = 1
        self.stopped = not np.isfinite(self.value)
        self._pairs: deque[tuple[np.ndarray, np.ndarray, float]] = deque(maxlen=_MEMORY)
        self._values: deque[float] = deque(maxlen=_WINDOW)
        self._correction, self._moving = np.ones_like(start), np.ones(len(start), bool)

    @property
    def state(self) -> list:
        """All that `run` goes on from, as a flat list of numbers and arrays."""
        position = [self.x, self.value, self._gradient, self.evaluations, self.stopped]
        return [*position, np.array(self._values), self._correction, self._moving, *chain(*self._pairs)]

    @state.setter
    def state(self, state: list) -> None:
        self.x, value, self._gradient, evaluations, stopped, values, self._correction, self._moving, *pairs = state
        self.value, self.evaluations, self.stopped = float(value), int(evaluations), bool(stopped)
        self._values = deque(values, _WINDOW)
        self._pairs = deque(zip(pairs[::3], pairs[1::3], pairs[2::3], strict=True), _MEMORY)

    def run(self, evaluations: int, hold: np.ndarray | None = None, pause: Callable[[], None] = lambda: None) -> None:
        """Go on for about this many evaluations. Coordinates in the mask `hold` stay where they are.

        `pause` is called whenever a new run from the `state` would take the same steps as this one.
        """
        limit, iteration = self.evaluations + evaluations, 0
        moving = np.ones(len(self.x), bool) if hold is None else ~hold
        if (moving != self._moving).any():
            self._values.clear()
            self._moving, self.stopped = moving, not np.isfinite(self.value)
        while self.evaluations < limit and not self.stopped:
            if iteration % _REFRESH == 0:
                pause()
                prior_guess = self._step_sizes(self.x) ** 2
            iteration += 1
            if not self._step(prior_guess, moving):
                self.stopped = not self._pairs
                self._pairs.clear()
            self._values.append(self.value)
            self.stopped |= len(self._values) == _WINDOW and self.value - self._values[0] < self._tolerance

    def _step(self, prior_guess: np.ndarray, moving: np.ndarray) -> bool:
        """One backtracking line search. False if it found nothing better."""
        direction = self._direction(prior_guess * self._correction * moving)
        slope, length = direction @ self._gradient, 1.0
        for _ in range(_BACKTRACKS if slope > 0 else 0):
            step = length * direction
            value, gradient = self._evaluate(self.x + step)
            self.evaluations += 1
            if value >= self.value + 1e-4 * length * slope:
                self._remember(step, (self._gradient - gradient) * moving, prior_guess)
                self.x, self.value, self._gradient = self.x + step, value, gradient
                return True
            shortfall = self.value + length * slope - value  # the top of the parabola through what is known
            length *= float(np.clip(length * slope / (2 * shortfall), 0.1, 0.5))
        return False

    def _direction(self, diagonal: np.ndarray) -> np.ndarray:
        """The two-loop recursion."""
        direction, weights = self._gradient.copy(), []
        if not self._pairs:
            return diagonal * direction / np.sqrt(direction @ (diagonal * direction) + 1e-300)
        for step, change, curvature in reversed(self._pairs):
            weights.append(step @ direction / curvature)
            direction -= weights[-1] * change
        _, change, curvature = self._pairs[-1]
        direction *= diagonal * (curvature / (change @ (diagonal * change)))
        for step, change, curvature in self._pairs:
            direction += (weights.pop() - change @ direction / curvature) * step
        return direction

    def _remember(self, step: np.ndarray, change: np.ndarray, prior_guess: np.ndarray) -> None:
        """Keep the pair, and correct the preconditioner by the diagonal of BFGS (Gilbert and Lemaréchal, 1989)."""
        curvature = step @ change
        a, b = step**2 / (prior_guess * self._correction), change**2 * prior_guess * self._correction
        if curvature <= 1e-10 * np.sqrt(a.sum() * b.sum()):
            return
        self._pairs.append((step, change, curvature))
        self._correction *= curvature / np.maximum(b.sum() * (1 - a / a.sum()) + b, 1e-3 * b.sum())
        self._correction /= self._correction.mean()
