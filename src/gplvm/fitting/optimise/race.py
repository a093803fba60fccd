"""Racing several starts, to find the one that is worth finishing. It is successive halving, with two rounds.

Every start runs a heat, and the two most promising run a final. The best start is often still behind, so an attempt is
ranked by its objective, extrapolated from its latest gain.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar

import numpy as np

from gplvm.fitting.optimise.attempt import Attempt
from gplvm.fitting.optimise.lbfgs import Patience
from gplvm.runtime.progress import Monitor
from gplvm.runtime.threads import in_parallel

A = TypeVar("A", bound=Attempt)

# Evaluations in each leg of the race.
NOISE_HELD = 50  # or the model would explain everything as noise before the latent points had a chance to move
_OPENING = 40  # in which the noise settles
_MEASURED = 40  # the end of a heat or of the final, over which the gain is taken
_FINAL = 60  # including its measured leg
_FINALISTS = 2
SETTLED = Patience(10, 1e-3)  # a leg ends early at this pace, which could not change the order
_EXTRAPOLATION = 1.5  # times the measured gain, which is what an attempt is taken to have still to come


@dataclass(frozen=True)
class _Heat(Generic[A]):
    attempt: A
    projected_value: float


def planned_evaluations(n_starts: int) -> int:
    """How many evaluations a race takes, unless some of its legs end early."""
    return n_starts * (NOISE_HELD + _OPENING + _MEASURED) + min(n_starts, _FINALISTS) * _FINAL


def race(starts: Sequence[Callable[[], A]], cap: int, monitor: Monitor) -> A:
    """The most promising attempt, unfinished. No leg takes more than `cap` evaluations."""

    def run_leg(attempt: A, evaluations: int, *, hold_noise: bool = False) -> float:
        return attempt.advance(min(evaluations, cap), SETTLED, hold_noise=hold_noise).value

    def run_and_project(attempt: A, unmeasured: int) -> float:
        before = run_leg(attempt, unmeasured)
        after = run_leg(attempt, _MEASURED)
        return after + _EXTRAPOLATION * (after - before) if np.isfinite(after) else -np.inf

    def run_heat(begin: Callable[[], A]) -> _Heat[A] | None:
        try:
            attempt = begin()
        except np.linalg.LinAlgError:  # one recipe's failure must not lose the others
            return None
        run_leg(attempt, NOISE_HELD, hold_noise=True)
        return _Heat(attempt, run_and_project(attempt, _OPENING))

    monitor.stage("Racing starts", planned_evaluations(len(starts)))
    heats = [heat for heat in in_parallel(run_heat, starts) if heat and np.isfinite(heat.attempt.value)]
    if not heats:
        raise ValueError("No start gave a finite objective. Try standardize=True, or more starts.")
    ranked = sorted(heats, key=lambda heat: -heat.projected_value)
    finalists = [heat.attempt for heat in ranked[:_FINALISTS]]
    projected_values = in_parallel(lambda attempt: run_and_project(attempt, _FINAL - _MEASURED), finalists)
    winner = finalists[np.argmax(projected_values)]

    # A start that fell far behind gains quickly, and looks promising only because of that. So it must catch up.
    leader = max((heat.attempt for heat in heats), key=lambda attempt: attempt.value)
    if winner is not leader and run_leg(winner, _FINAL) < leader.value:
        return leader
    return winner
