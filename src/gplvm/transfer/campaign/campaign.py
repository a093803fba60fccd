"""The description of a campaign, and the questions that it answers from a sheet of runs.

For each batch it fits a model of each response afresh. The first runs are a space-filling design, and later ones
maximise the expected improvement.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from gplvm.data import checks
from gplvm.data.columns.classes import text_of
from gplvm.data.measurements import frame_of, require_columns
from gplvm.models.base import draw_seed
from gplvm.multitask.posterior import TaskPrediction
from gplvm.multitask.predictor import TaskPredictor
from gplvm.transfer.campaign.checking import Check, check_campaign
from gplvm.transfer.campaign.fitter import MIN_RESULTS, SurrogateFitter
from gplvm.transfer.campaign.reasons import NEGLIGIBLE, describe_improvement, reason_for
from gplvm.transfer.campaign.sheet import SheetRuns, read_points, read_sheet
from gplvm.transfer.campaign.surrogates import Surrogate, fit_surrogate
from gplvm.transfer.design.batches import BatchOptimiser
from gplvm.transfer.design.constraints import constraint_of
from gplvm.transfer.design.extrapolation import extrapolating_factors
from gplvm.transfer.design.factors import CategoricalFactor, Factor, factor_of
from gplvm.transfer.design.failures import FailureModel
from gplvm.transfer.design.goals import goal_of, is_acceptable, is_pareto_optimal, objectives_among
from gplvm.transfer.design.region import FeasibleRegion
from gplvm.transfer.design.responses import FinishedRuns, PlannedRuns
from gplvm.transfer.design.space import SearchSpace
from gplvm.transfer.design.space_filling import space_filling_batch

# Expected improvement looks only one batch ahead, though a run also informs the later ones. An untried class may hold
# anything, and a front must be covered, so there the search multiplies the standard deviations by more than one.
_WIDE_SEARCH = (1.4,)
# Numeric factors have far too many corners to try, and a trend leads to better runs. So for one objective only every
# fifth run explores, and the others stay near the best predictions (De Ath et al., 2021).
_GREEDY_SEARCH = (1.4, 0.4, 0.4, 0.4, 0.4)


class Campaign:
    """Chooses experiments from a sheet of every run so far. It keeps no other state.

    In the sheet, a result is a number, a percentage, a limit such as `<0.2`, `failed`, or blank. A run with no result
    is pending. Past runs may lie outside the ranges. A result that may be a typing error gets a warning.

    Parameters
    ----------
    factors : dict
        For each column that can be set: a list of classes or levels, a tuple `(low, high)`, or a dict that has `values`
        or a `range`, with any of `step`, `whole=True` and `log=True`. With `per_batch=True`, a factor is the same for
        all the runs of a batch, as the temperature of a plate is.
    goals : dict
        For each response: "max", "min", a target, a tuple `(low, high)` to keep within, or a dict that has any of
        `aim`, `within`, and the `limits` that it cannot pass, such as (0, 100). An end may be None.
    task_column, task : optional
        The column that names each run's product, and the one to improve. The other products' runs inform it.
    constraints : list of dict
        `{"sum": ["a", "b"], "equals": 1}`, with `at_least` or `at_most` instead, or a dict of weights as the sum; and
        `{"forbid": {"solvent": ["water"], "temperature": (100, None)}}`.
    random_state : int, RandomState or None
        The same integer and sheet give the same suggestions.
    descriptors : dict of DataFrame, optional
        For a category or the task column: known numbers about each class, indexed by its name.

    Examples
    --------
    >>> campaign = Campaign({"ligand": ["A", "B", "C"], "pH": (5, 9)}, {"yield": "max"})
    >>> sorted(campaign.suggest(None, n=3).ligand)
    ['A', 'B', 'C']
    """

    def __init__(
        self,
        factors: Mapping,
        goals: Mapping,
        task_column: Any = None,
        task: Any = None,
        constraints: Sequence[Mapping] = (),
        random_state: Any = 0,
        *,
        descriptors: Mapping[Any, pd.DataFrame] | None = None,
    ) -> None:
        for name, given in {"factors": factors, "goals": goals}.items():
            if not isinstance(given, Mapping) or not given:
                raise ValueError(f"{name} is {given!r}. Describe at least one, under the name of its column.")
        if (task_column is None) != (task is None):
            raise ValueError("Give both task_column and the task to improve, or neither.")
        self.task_column = task_column
        self.task = task
        self._target = "" if task is None else text_of(task)  # as the sheet's tasks are read
        self.factors_ = [factor_of(name, given) for name, given in factors.items()]
        self.goals_ = [goal_of(name, given) for name, given in goals.items()]
        self.columns_ = self._sheet_columns()
        self._seed = int(draw_seed(random_state))
        self._fitter = SurrogateFitter(self.factors_, task_column, descriptors, self._seed)
        self._region = _feasible_region(self.factors_, constraints)

    def suggest(
        self,
        sheet: pd.DataFrame | None,
        n: int = 4,
        *,
        candidates: Any = None,
        repeats: bool = False,
        fixed: Mapping | None = None,
    ) -> pd.DataFrame:
        """The next runs, as rows to add to the sheet.

        Parameters
        ----------
        sheet : DataFrame or None
            Every run so far, of all tasks. It may be empty, and its other columns are not read.
        n : int
            Each run allows for those that are pending, and for those above it.
        candidates : DataFrame, optional
            Choose only among these settings of the factors.
        repeats : bool
            Whether a finished run may be suggested again. One that failed or lacks a result never is.
        fixed : dict, optional
            The value that some factors must have in all of these runs, such as the only solvent in stock today.

        Returns
        -------
        DataFrame
            The task and the factors, blank results, each response's `_predicted` and `_predicted_std`, and a `reason`.
            That names any factor in which the run extrapolates from all that has been measured.
        """
        checks.whole_number("n", n)
        runs = self._read(sheet)
        target_runs = runs.take(runs.tasks == self._target)
        rng = np.random.default_rng([self._seed, runs.n_runs])
        excluded = target_runs.points[target_runs.failed | target_runs.unfinished] if repeats else target_runs.points
        region = self._region.fixing(self._fixed_settings(fixed))
        space = SearchSpace(region, self._candidate_points(candidates, rng), excluded, n, rng)
        if len(space.pool) < n:
            cure = "Ask for fewer or widen" if repeats else "Ask for fewer, allow repeats, or widen"
            with_fixed = f" with {dict(fixed)}" if fixed else ""
            raise ValueError(f"Only {len(space.pool)} runs are left to try{with_fixed}. {cure} the factors.")

        fitter = self._fitter.covering(runs.points)
        models = self._fit_responses(fitter, runs)
        failures = self._failure_model(fitter, runs, space.pool)
        awaited = self._awaited_responses(runs, models)
        batch_is_mostly_initial = runs.n_runs + n / 2 <= self._initial_design_size()
        if awaited or batch_is_mostly_initial:
            points = space_filling_batch(space, target_runs.points, failures, n)
            reason = "spreads the runs evenly"
            if models and awaited:
                reason += f", until {awaited[0]} has {MIN_RESULTS} results that differ"
            return self._new_rows(points, [reason] * n, models)

        # If no run has worked, the failed ones count as pending, since runs just beside them would do no better.
        none_worked = (target_runs.failed | target_runs.pending).all()
        pending = target_runs.points if none_worked else target_runs.points[target_runs.pending]
        finished = target_runs.take(~target_runs.pending & ~target_runs.failed)
        to_beat = self._runs_to_beat(finished)
        batch = self._optimiser(to_beat, models, failures, rng).choose(space, PlannedRuns.of_target(pending), n)
        if max(run.p_acceptable for run in batch) < NEGLIGIBLE:
            checks.warn("No run is likely to keep every response within its range. These come closest. Widen a range.")
        points = np.array([run.point for run in batch])
        measured = runs.points[~runs.pending & ~runs.failed]
        extrapolating = extrapolating_factors(self.factors_, measured, points)
        improvement = describe_improvement(
            has_one_objective=self._has_one_objective, among_allowed_runs=to_beat.n_runs < finished.n_runs
        )
        reasons = [
            reason_for(run, improvement, extrapolating[k], is_first_of_task=target_runs.n_runs + k == 0)
            for k, run in enumerate(batch)
        ]
        return self._new_rows(points, reasons, models)

    def check(self, sheet: pd.DataFrame | None, *, other_tasks: bool = True) -> Check:
        """Predict each run from models that lack it, and say whether the other tasks help, and which factors matter.

        The result has tables of the `runs`, the `tasks`, the `factors` and their `effects`, and a `verdict` in words.
        Without `other_tasks`, only the runs of the task to improve are held out, which is quicker.
        """
        index = pd.Index([]) if sheet is None else sheet.index
        runs = self._read(sheet)
        runs = runs.take(~runs.pending)  # so that adding a batch does not change the folds
        fitter = self._fitter.covering(runs.points)
        return check_campaign(fitter, runs, self.goals_, self._target, index, self._seed, other_tasks=other_tasks)

    def best(self, sheet: pd.DataFrame | None, n: int = 5) -> pd.DataFrame:
        """The sheet's rows for the task's best `n` runs, or with several aims, for its whole Pareto front.

        They are compared as measured, and only if they have every result, within any range.
        """
        checks.whole_number("n", n)
        runs = self._read(sheet)
        is_eligible = (runs.tasks == self._target) & ~runs.failed & is_acceptable(self.goals_, runs.comparable_results)
        runs = runs.take(is_eligible)
        utilities = [self.goals_[k].utility(runs.comparable_results[:, k]) for k in objectives_among(self.goals_)]
        order = np.argsort(-utilities[0], kind="stable")
        if len(utilities) == 1:
            order = order[:n]
        else:
            on_front = is_pareto_optimal(np.column_stack(utilities))
            order = order[on_front[order]]
        if sheet is None:
            sheet = pd.DataFrame(columns=self.columns_)
        return sheet.iloc[runs.rows[order]]

    @property
    def _has_one_objective(self) -> bool:
        return len(objectives_among(self.goals_)) == 1

    def _sheet_columns(self) -> list:
        """The columns of the rows that `suggest` returns. No name may occur twice."""
        columns = [] if self.task_column is None else [self.task_column]
        columns += [factor.name for factor in self.factors_]
        columns += [goal.name for goal in self.goals_]
        columns += [name for goal in self.goals_ for name in goal.prediction_columns]
        columns.append("reason")
        for position, name in enumerate(columns):
            if name in columns[:position]:
                raise ValueError(f"The column {name!r} has two roles. Give one of them another name.")
        return columns

    def _read(self, sheet: pd.DataFrame | None) -> SheetRuns:
        """The sheet's runs, with a warning for each result that may be a typing error."""
        runs = read_sheet(sheet, self.factors_, self.goals_, self.task_column, self._target)
        for run, k in np.argwhere(runs.queried):
            assert sheet is not None
            checks.warn(
                f"Row {sheet.index[runs.rows[run]]}, column {self.goals_[k].name!r} holds {runs.results[run, k]:g}, "
                "far from the other results, so it is at most a hint to the model. Correct it if it is a typing error. "
                "If it is right, give the goal `limits` that hold it."
            )
        return runs

    def _fixed_settings(self, fixed: Mapping | None) -> dict[int, float]:
        """The values of the fixed factors, by their positions."""
        names = [factor.name for factor in self.factors_]
        settings = {}
        for name, given in (fixed or {}).items():
            if name not in names:
                raise ValueError(f"{name!r} cannot be fixed, since it is no factor. Choose from {names}.")
            factor = self.factors_[names.index(name)]
            (value,) = factor.read(pd.Series([given], dtype=object))
            if np.isnan(value):
                raise ValueError(f"{name!r} cannot be fixed at {given!r}. Give {factor.allowed}, or widen that factor.")
            settings[names.index(name)] = value
        return settings

    def _candidate_points(self, candidates: Any, rng: np.random.Generator) -> np.ndarray | None:
        """The user's candidates in a random order, if there are any."""
        if candidates is None:
            return None
        table = frame_of(candidates)
        require_columns(table, [factor.name for factor in self.factors_], "candidates")
        return rng.permutation(read_points(table, self.factors_))

    def _fit_responses(self, fitter: SurrogateFitter, runs: SheetRuns) -> dict[int, Surrogate]:
        """A model of each response that has enough results, by the position of its goal."""
        models = {k: fit_surrogate(fitter, runs, self.goals_, k, self._target) for k in range(len(self.goals_))}
        return {k: model for k, model in models.items() if model is not None}

    def _failure_model(self, fitter: SurrogateFitter, runs: SheetRuns, pool: np.ndarray) -> FailureModel:
        success = fitter.fit_success(runs, self._target)
        if success is None:
            return FailureModel()
        predictor = TaskPredictor(success, self._target)

        def predict(points: np.ndarray) -> TaskPrediction:
            return predictor.predict(fitter.standardise(points), rough=True)

        return FailureModel.of(predict, ((runs.tasks == self._target) & ~runs.pending).sum(), pool)

    def _initial_design_size(self) -> int:
        """About how many runs fill the space first. A search that starts sooner may settle on the first good class."""
        class_counts = [len(factor.classes) for factor in self.factors_ if isinstance(factor, CategoricalFactor)]
        return min(max(class_counts, default=0), 2 * len(self.factors_))

    def _awaited_responses(self, runs: SheetRuns, models: dict[int, Surrogate]) -> list:
        """The names of the responses that have no model yet, and without which the search cannot start."""
        objectives = objectives_among(self.goals_)
        no_objective_has_a_model = not any(k in models for k in objectives)
        awaited = []
        for k, goal in enumerate(self.goals_):
            if k in models:
                continue
            values = runs.comparable_results[~np.isnan(runs.results[:, k]), k]
            # An objective whose many results are all equal can be left out, as long as another one can be followed.
            is_needed_objective = k in objectives and (len(values) < MIN_RESULTS or no_objective_has_a_model)
            is_never_acceptable = len(values) > 0 and (goal.violation(values) > 0).all()
            if is_needed_objective or is_never_acceptable:
                awaited.append(goal.name)
        return awaited

    def _runs_to_beat(self, finished: SheetRuns) -> SheetRuns:
        """The finished runs that are still allowed, or all if none is.

        An old run beyond today's ranges may be out of reach, and a search that had to beat it would only explore.
        """
        is_allowed = self._region.is_still_allowed(finished.points)
        return finished.take(is_allowed) if is_allowed.any() else finished

    def _optimiser(
        self, to_beat: SheetRuns, models: dict[int, Surrogate], failures: FailureModel, rng: np.random.Generator
    ) -> BatchOptimiser:
        responses = [model.response(self.goals_[k], self._target) for k, model in models.items()]
        trusted = np.where(to_beat.is_trusted, to_beat.results, np.nan)
        results = np.column_stack([model.warp.forward(trusted[:, k]) for k, model in models.items()])
        is_greedy = self._has_one_objective and not self._region.is_categorical.any()
        return BatchOptimiser(
            responses,
            FinishedRuns(to_beat.points, results),
            rng,
            failures=failures,
            exploration_factors=_GREEDY_SEARCH if is_greedy else _WIDE_SEARCH,
        )

    def _new_rows(self, points: np.ndarray, reasons: list[str], models: dict[int, Surrogate]) -> pd.DataFrame:
        """The rows to add to the sheet, with the prediction of each response that has a model."""
        table = self._region.to_table(points).assign(reason=reasons)
        for k, model in models.items():
            goal = self.goals_[k]
            mean, std = model.predict(points, np.full(len(points), self._target, object))
            mean_column, std_column = goal.prediction_columns
            table[mean_column] = mean.clip(*goal.limits)
            table[std_column] = std
        if self.task_column is not None:
            table[self.task_column] = self.task
        return table.reindex(columns=self.columns_)


def _feasible_region(factors: Sequence[Factor], constraints: Sequence[Mapping]) -> FeasibleRegion:
    """Read the constraints. If they leave no run, the error names the first that is one too many."""
    listed = [constraints] if isinstance(constraints, Mapping | str) else constraints
    rules = [constraint_of(given, factors, f"Constraint {number}") for number, given in enumerate(listed, 1)]
    for number, given in enumerate(listed, 1):
        if not len(FeasibleRegion(factors, rules[:number]).sample(np.random.default_rng(0))):
            company = ", with those before it" if number > 1 else ""
            raise ValueError(f"No run meets constraint {number}, {given}{company}. Loosen it, or widen the factors.")
    return FeasibleRegion(factors, rules)
