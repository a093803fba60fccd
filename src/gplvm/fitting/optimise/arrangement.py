"""A problem as a compiled function takes it: padded to a usual size, and perhaps relaxed as in `relaxations.py`.

A program is compiled for fixed shapes, so padding lets tables of nearly the same size share one. A padded row is in no
pattern and a padded column has no entries, so neither adds anything to the objective.
"""

import jax
import numpy as np

from gplvm.core.arrays import Array
from gplvm.core.parameters import Latents, Observations, Parameters, Projection, stack_views
from gplvm.core.priors.neighbours import Neighbours
from gplvm.fitting.initialise.classical import pca
from gplvm.fitting.optimise.relaxations import (
    MAX_GROUPS,
    N_RUNS,
    can_tie,
    slots_in_runs,
    usable_components,
    with_few_groups,
)
from gplvm.fitting.problem import BackConstraint, Problem
from gplvm.runtime.compiling import resident
from gplvm.runtime.padding import bucket, padded

# Multiplications in an evaluation, above which a relaxed objective saves more time than it takes to compile.
_WORTH_TYING = 250_000
_WORTH_REGROUPING = 1_000_000


class Arrangement:
    """`pad` and `unpad` take parameters between the problem's shapes and those of `data`, `prior` and `constraint`.

    A wide table is replaced by its principal components, if the problem has enough of them to span it. Views are padded
    to one width, and stacked.

    With `may_relax`, the objective may be a far cheaper one that is near the problem's own, in any of three ways.
    The components are `truncated` to the leading ones. Columns form a few groups that share their linear algebra, and
    a missing value that a group does not share is `filled` by one of the `unknowns`. Similar rows have their variances
    `tied`, unless some lack a whole group and so are far less certain.

    `n_rows` leaves room for that many rows, so that part of a table can share the compiled program of the whole.
    Rows count as similar by their values, or by a `rough_embedding` if that is given.
    """

    def __init__(
        self,
        problem: Problem,
        *,
        may_relax: bool = False,
        n_rows: int | None = None,
        rough_embedding: np.ndarray | None = None,
    ) -> None:
        self.problem = problem
        n_real_rows = len(problem.values)
        n_rows = n_rows or n_real_rows

        components = usable_components(problem, may_truncate=may_relax)
        table = components.scores if components else problem.values
        self._axes = components.axes if components else None
        self.truncated = components is not None and not components.spans(problem.values)

        data = Observations.of(table)
        self.tied = False
        if may_relax and problem.size.n_inducing:
            data, self.tied = _relax(problem, data, ~np.isnan(table), n_rows)
        self.unknowns = np.isnan(table) & (data.patterns > 0)[:, data.group]
        self.filled = bool(self.unknowns.any())

        self.n_padded_rows = _padded_height(problem, n_rows)
        self._n_padded_columns = _padded_width(problem, max(problem.view_widths, default=table.shape[1]))
        self._slots = np.arange(n_real_rows)  # where each of the problem's rows lies among the padded ones
        if self.tied:
            self._slots = slots_in_runs(_similarity_scores(problem, data, rough_embedding), self.n_padded_rows)

        if problem.view_widths:
            data = stack_views([self._pad_data(Observations.of(view)) for view in problem.views])
        else:
            data = self._pad_data(data)._replace(design=self.pad_rows(problem.design))
        if components:
            n_columns = float(problem.values.shape[1])
            data = data._replace(projection=Projection(n_columns, components.discarded(problem.values)))
        self.data = resident(data)
        # Padding takes the prior of the last row, so that a series does not go back in time.
        row_of_slot = self.pad_rows(np.arange(n_real_rows), filler=n_real_rows - 1)
        self.prior = resident(problem.prior.rows(row_of_slot))
        self.constraint = self._pad_constraint(problem.constraint) if problem.constraint else None

    @property
    def relaxed(self) -> bool:
        return self.tied or self.filled or self.truncated

    @property
    def run_lengths(self) -> np.ndarray:
        """How many real rows each run of tied rows has."""
        return np.bincount(self._slots * N_RUNS // self.n_padded_rows)

    def pad_rows(self, array: Array, filler: float = 0) -> np.ndarray:
        result = np.full((self.n_padded_rows, *array.shape[1:]), filler, array.dtype)
        result[self._slots] = array
        return result

    def pad_columns(self, array: Array, filler: float = 0) -> np.ndarray:
        return padded(array, self._n_padded_columns, filler, axis=-1)

    def pad(self, p: Parameters) -> Parameters:
        """Padding is zero, or one for a positive parameter. A run's variance is the mean of its rows'."""
        if self._axes is not None and p.mapping.effects is not None:
            p = p._replace(mapping=p.mapping._replace(effects=p.mapping.effects @ self._axes.T))
        return self._pad_parameters(p, positive_filler=1)

    def pad_step_sizes(self, sizes: Parameters) -> Parameters:
        """Padding gets steps of zero, which hold it still. With shared noise, every effect has the same step."""
        if self._axes is not None and sizes.mapping.effects is not None:
            sizes = sizes._replace(mapping=sizes.mapping._replace(effects=sizes.mapping.effects[:, : len(self._axes)]))
        return self._pad_parameters(sizes, positive_filler=0)

    def unpad(self, p: Parameters) -> Parameters:
        """The inverse of `pad`."""
        n_columns = self.problem.values.shape[1]
        by_column = (p.mapping.noise, p.mapping.effects, p.mapping.scales)
        noise, effects, scales = jax.tree.map(lambda part: part[..., :n_columns], by_column)
        if self._axes is not None and effects is not None:
            effects = effects[:, : len(self._axes)] @ self._axes
        mapping = p.mapping._replace(noise=noise, effects=effects, scales=scales)
        fills = None if p.fills is None else p.fills[self._slots, :n_columns]
        return p._replace(latents=self.unpad_latents(p.latents), mapping=mapping, fills=fills)

    def unpad_rows(self, array: Array) -> Array:
        return array[self._slots]

    def unpad_latents(self, latents: Latents) -> Latents:
        """A mean and a variance for each of the problem's rows. A tied row gets the variance of its run."""
        mean = self.unpad_rows(latents.mean)
        if latents.var is None:
            return Latents(mean)
        run_of_row = self._slots * len(latents.var) // self.n_padded_rows
        return Latents(mean, latents.var[run_of_row])

    def _pad_parameters(self, p: Parameters, positive_filler: float) -> Parameters:
        mean, var = p.latents
        if var is not None and self.tied:
            var = self.pad_rows(var).reshape(N_RUNS, -1, var.shape[1]).sum(1) / self.run_lengths[:, None]
        elif var is not None:
            var = self.pad_rows(var, positive_filler)
        mapping = p.mapping
        if self.problem.structure.noise_per_column:
            mapping = mapping._replace(noise=self.pad_columns(mapping.noise, positive_filler))
        if mapping.effects is not None:
            mapping = mapping._replace(effects=self.pad_columns(mapping.effects))
        if mapping.scales is not None:
            mapping = mapping._replace(scales=self.pad_columns(mapping.scales, positive_filler))
        fills = self.pad_columns(self.pad_rows(self.unknowns * p.fills)) if self.filled else None
        return p._replace(latents=Latents(self.pad_rows(mean), var), mapping=mapping, fills=fills)

    def _pad_data(self, data: Observations) -> Observations:
        n_groups = data.patterns.shape[1]
        if self.problem.size.n_inducing and n_groups >= 8:  # in an exact model, one more group costs too much
            n_groups = bucket(n_groups, 8)
        return Observations(
            values=self.pad_columns(self.pad_rows(data.values)),
            patterns=padded(self.pad_rows(data.patterns), n_groups, axis=1),
            group=self.pad_columns(data.group),
            counts=self.pad_columns(data.counts),
        )

    def _pad_constraint(self, constraint: BackConstraint) -> BackConstraint:
        others, affinity = constraint.neighbours
        neighbours = Neighbours(self.pad_rows(self._slots[others]), self.pad_rows(affinity))
        return constraint._replace(basis=self.pad_rows(constraint.basis), neighbours=neighbours)


def _relax(problem: Problem, data: Observations, observed: np.ndarray, n_rows: int) -> tuple[Observations, bool]:
    """The data in fewer groups if that pays, and whether to tie the variances of similar rows."""
    n_inducing = problem.size.n_inducing
    worth_tying = problem.structure.brief or n_rows * n_inducing**2 > _WORTH_TYING
    may_tie = worth_tying and can_tie(problem)
    n_patterns = data.patterns.shape[1]
    if n_patterns == 1 or problem.view_widths:  # each view has a single pattern
        return data, may_tie
    coarse = with_few_groups(data, observed)
    if may_tie and coarse.patterns.shape[1] == 1:
        return coarse, True
    worth_regrouping = n_patterns >= 2 * MAX_GROUPS and n_patterns * n_inducing**3 > _WORTH_REGROUPING
    return (coarse if worth_regrouping else data), False


def _similarity_scores(problem: Problem, data: Observations, rough_embedding: np.ndarray | None) -> np.ndarray:
    """A few coordinates in which rows that are near each other should have about the same variances."""
    if rough_embedding is not None:
        # Rows that lack the same views are about equally certain, so that counts for more than their place.
        present = np.column_stack([~np.isnan(view[:, 0]) for view in problem.views])
        return pca(np.hstack([rough_embedding, 10 * present]), N_RUNS)
    scores = problem.components.scores[:, :N_RUNS] if problem.components else pca(np.asarray(data.values), N_RUNS)
    if not problem.grouped:
        return scores
    # The rows of a group stay together. Its size says more about its variance than its place does.
    sizes = problem.group_sizes[:, None]
    centres = problem.prior.group_totals(scores) / sizes
    return np.hstack([centres, 10 * scores[:, 0].std() * np.log(sizes)])


def _padded_height(problem: Problem, n_rows: int) -> int:
    if not problem.size.n_inducing:
        return bucket(n_rows, 32)  # the exact likelihood's cost is cubic in its rows
    return bucket(n_rows, 512 if problem.structure.brief else 64)


def _padded_width(problem: Problem, n_columns: int) -> int:
    if not problem.size.n_inducing and problem.structure.noise_per_column:
        return n_columns  # the exact likelihood would pay its cubic cost again for each padded column
    return bucket(n_columns, 32 if problem.structure.brief else 8)
