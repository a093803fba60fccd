"""Why a run was suggested, and what to beware of, in words."""

from gplvm.transfer.design.batches import ChosenRun

NEGLIGIBLE = 0.01  # a probability that would be written as 0%
_NEARLY_CERTAIN = 0.95  # above this probability, the risk of the opposite is not mentioned


def reason_for(run: ChosenRun, *, has_one_objective: bool, is_first_of_task: bool) -> str:
    """The run's chance of improving on those before it, if there are any, and its risks."""
    if is_first_of_task:
        reason = "the most promising, by the other tasks"
    elif run.p_improves >= NEGLIGIBLE:
        reason = f"{run.p_improves:.0%} chance to {'be the best so far' if has_one_objective else 'extend the front'}"
    else:
        reason = "explores"
    if run.p_works < _NEARLY_CERTAIN:
        reason += f"; {1 - run.p_works:.0%} risk of failing"
    if run.p_acceptable < _NEARLY_CERTAIN:
        reason += f"; {1 - run.p_acceptable:.0%} risk of leaving a range"
    return reason


def with_extrapolation(reason: str, names: list) -> str:
    """The reason, with a mark if the run lies beyond all measurements in the factors with these names."""
    return f"{reason}; extrapolates in {', '.join(map(str, names))}" if names else reason
