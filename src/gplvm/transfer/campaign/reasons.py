"""Why a run was suggested, and what to beware of, in words."""

from gplvm.transfer.design.batches import ChosenRun

NEGLIGIBLE = 0.01  # a probability that would be written as 0%
_NEARLY_CERTAIN = 0.95  # above this probability, the risk of the opposite is not mentioned


def describe_improvement(*, has_one_objective: bool, among_allowed_runs: bool) -> str:
    """What a run does if it improves on the others, as words to follow "chance to"."""
    if among_allowed_runs:
        return "be the best allowed run so far" if has_one_objective else "extend the front of allowed runs"
    return "be the best so far" if has_one_objective else "extend the front"


def reason_for(run: ChosenRun, improvement: str, extrapolating: list, *, is_first_of_task: bool) -> str:
    """The run's chance of the `improvement`, its risks, and the names of the factors in which it extrapolates."""
    if is_first_of_task:
        reason = "the most promising, by the other tasks"
    elif run.p_improves >= NEGLIGIBLE:
        reason = f"{run.p_improves:.0%} chance to {improvement}"
    else:
        reason = "explores"
    if run.p_works < _NEARLY_CERTAIN:
        reason += f"; {1 - run.p_works:.0%} risk of failing"
    if run.p_acceptable < _NEARLY_CERTAIN:
        reason += f"; {1 - run.p_acceptable:.0%} risk of leaving a range"
    if extrapolating:
        reason += f"; extrapolates in {', '.join(map(str, extrapolating))}"
    return reason
