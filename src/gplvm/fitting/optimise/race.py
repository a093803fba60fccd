"""Racing several starts, to find the one that is worth finishing."""

from collections.abc import Callable, Sequence
from typing import TypeVar

import numpy as np

from gplvm.fitting.optimise.attempt import Attempt
from gplvm.fitting.optimise.lbfgs import Patience
from gplvm.runtime.progress import Monitor
from gplvm.runtime.threads import in_parallel

A = TypeVar("A", bound=Attempt)

# Evaluations in each leg of the race. The noise is held low in the first, or the model would
# explain everything as noise before the latent points had a chance to move.
_HELD, _OPENING, _PACED, _FINAL = 50, 40, 40, 60
_FINALISTS = 2
_SETTLED = Patience(10, 1e-3)  # a leg ends early at this pace, which could not change the order
_OUTLOOK = 1.5  # the best start is often still behind, so count in this multiple of its latest gain


def race(starts: Sequence[Callable[[], A]], cap: int, monitor: Monitor) -> A:
    """The most promising attempt, unfinished. No leg takes more than `cap` evaluations."""

    def promise(attempt: A, first: int) -> float:
        before = attempt.advance(min(first, cap), _SETTLED).value
        after = attempt.advance(min(_PACED, cap), _SETTLED).value
        return after + _OUTLOOK * (after - before) if np.isfinite(after) else -np.inf

    def heat(begin: Callable[[], A]) -> tuple[float, A] | None:
        try:
            attempt = begin()
        except np.linalg.LinAlgError:  # one recipe's failure must not lose the others
            return None
        return promise(attempt.advance(min(_HELD, cap), _SETTLED, hold_noise=True), _OPENING), attempt

    monitor.stage("Racing starts", len(starts) * (_HELD + _OPENING + _PACED) + _FINALISTS * _FINAL)
    heats = [each for each in in_parallel(heat, starts) if each and np.isfinite(each[1].value)]
    if not heats:
        raise ValueError("No start gave a finite objective. Try standardize=True, or more starts.")
    finalists = [attempt for _, attempt in sorted(heats, key=lambda pair: -pair[0])[:_FINALISTS]]
    winner = finalists[np.argmax(in_parallel(lambda attempt: promise(attempt, _FINAL - _PACED), finalists))]
    # A start that fell far behind gains quickly, and looks promising only because of that.
    leader = max((attempt for _, attempt in heats), key=lambda attempt: attempt.value)
    if winner is not leader and winner.advance(min(_FINAL, cap), _SETTLED).value < leader.value:
        return leader
    return winner
