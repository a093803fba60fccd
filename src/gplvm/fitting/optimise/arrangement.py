"""A problem as a compiled function takes it: padded to a usual size, and for a relaxed bound, sorted into runs."""

import jax
import numpy as np

from gplvm.core.arrays import Array
from gplvm.core.parameters import Latents, Observations, Parameters
from gplvm.core.priors.independent import Independent
from gplvm.core.priors.neighbours import Neighbours
from gplvm.fitting.initialise.layouts import pca
from gplvm.fitting.problem import Problem
from gplvm.runtime.compiling import resident
from gplvm.runtime.padding import bucket, padded

_RUNS = 8  # of rows that share their variances; one is too few to rank the starts, and twenty are no better
_MOST_GROUPS, _WORTH_A_GROUP = 4, 0.2  # one more must account for this share of how the columns' gaps differ
# Multiplications in an evaluation, above which a relaxed objective saves more time than it takes to compile.
_WORTH_TYING, _WORTH_REGROUPING = 250_000, 1_000_000


class Arrangement:
    """`pad` and `unpad` take parameters between the problem's shapes and those of `data`, `prior` and `constraint`.

    With `may_relax`, the objective may be a far cheaper one that is near the problem's own, in either of two ways.
    Columns form a few groups that share their linear algebra, and a gap that a group does not share is `filled` by an
    unknown. Similar rows have their variances `tied`, unless some lack a whole group and so are far less sure.
    """

    def __init__(self, problem: Problem, *, may_relax: bool = False) -> None:
        self.problem, (n_rows, n_columns), size = problem, problem.values.shape, problem.structure.n_inducing or 0
        data, seen, exact = Observations.of(problem.values, problem.design), ~np.isnan(problem.values), not size
        n_patterns = data.patterns.shape[1]
        coarse = _with_few_groups(data, seen) if may_relax and size and n_patterns > 1 else data
        brief = problem.structure.brief
        worth_tying = brief or n_rows * size**2 > _WORTH_TYING
        self.tied = may_relax and coarse.patterns.shape[1] == 1 and worth_tying and _can_tie(problem)
        if self.tied or (n_patterns >= 2 * _MOST_GROUPS and n_patterns * size**3 > _WORTH_REGROUPING):
            data = coarse
        self._gaps = ~seen & (data.patterns > 0)[:, data.group]
        self.filled = bool(self._gaps.any())
        # The exact likelihood's cost is cubic in its rows, and is paid again for each column that has its own noise.
        self._n_rows = bucket(n_rows, 32 if exact else 512 if brief else 64)
        unpadded = exact and problem.structure.noise_per_column
        self._n_columns = n_columns if unpadded else bucket(n_columns, 32 if brief else 8)
        self._slots = _in_runs(np.asarray(data.values), self._n_rows) if self.tied else np.arange(n_rows)
        self._source = np.full(self._n_rows, n_rows - 1)  # so that padding does not go back in time
        self._source[self._slots] = np.arange(n_rows)
        n_groups = data.patterns.shape[1]
        patterns = padded(self.rows(data.patterns), n_groups if exact or n_groups < 8 else bucket(n_groups, 8), axis=1)
        values, group, counts = map(self.columns, (self.rows(data.values), data.group, data.counts))
        self.data = resident(Observations(values, patterns, group, counts, self.rows(problem.design)))
        self.prior, self.constraint = resident(problem.prior.rows(self._source)), problem.constraint
        if self.constraint:
            basis, (index, affinity), _ = self.constraint
            neighbours = Neighbours(self.rows(self._slots[index]), self.rows(affinity))
            self.constraint = self.constraint._replace(basis=self.rows(basis), neighbours=neighbours)

    def rows(self, array: Array, filler: float = 0) -> np.ndarray:
        result = np.full((self._n_rows, *array.shape[1:]), filler, array.dtype)
        result[self._slots] = array
        return result

    def columns(self, array: Array, filler: float = 0) -> np.ndarray:
        return padded(array, self._n_columns, filler, axis=-1)

    def pad(self, p: Parameters, positive: float = 1) -> Parameters:
        """Padding is zero, or for a positive parameter `positive`. A run's variance is the mean of its rows'."""
        (mean, var), (*_, noise, effects, scales) = p.latents, p.mapping
        if var is not None and self.tied:
            var = self.rows(var).reshape(_RUNS, -1, var.shape[1]).sum(1) / self.run_lengths[:, None]
        elif var is not None:
            var = self.rows(var, positive)
        mapping = p.mapping._replace(
            noise=self.columns(noise, positive) if self.problem.structure.noise_per_column else noise,
            effects=None if effects is None else self.columns(effects),
            scales=None if scales is None else self.columns(scales, positive),
        )
        fills = self.columns(self.rows(self._gaps * p.fills)) if self.filled else None
        return p._replace(latents=Latents(self.rows(mean), var), mapping=mapping, fills=fills)

    def unpad(self, p: Parameters) -> Parameters:
        n_columns, by_column = self.problem.values.shape[1], (p.mapping.noise, p.mapping.effects, p.mapping.scales)
        noise, effects, scales = jax.tree.map(lambda part: part[..., :n_columns], by_column)
        mapping = p.mapping._replace(noise=noise, effects=effects, scales=scales)
        fills = None if p.fills is None else p.fills[self._slots, :n_columns]
        return p._replace(latents=self.own_rows(p.latents), mapping=mapping, fills=fills)

    def own_rows(self, latents: Latents) -> Latents:
        mean, var = latents
        return Latents(mean[self._slots], None if var is None else var[self._slots * len(var) // self._n_rows])

    @property
    def run_lengths(self) -> np.ndarray:
        return np.bincount(self._slots * _RUNS // self._n_rows)


def _can_tie(problem: Problem) -> bool:
    """Whether the bound has a quick form for rows that share their variances, and the prior would have them do so."""
    alike = isinstance(problem.prior, Independent) and not np.ptp(problem.prior.var, axis=0).any()
    return problem.structure.bayesian and problem.kernel.is_rbf and alike and len(problem.values) >= _RUNS**2


def _with_few_groups(data: Observations, seen: np.ndarray) -> Observations:
    """Columns whose gaps lie in much the same rows form a group. Scattered gaps leave them all in one."""

    def shares(group: np.ndarray) -> np.ndarray:
        return np.column_stack([seen[:, group == number].mean(1) for number in range(group.max() + 1)])

    def misfit(group: np.ndarray) -> np.ndarray:
        return np.bincount(group, ((seen - shares(group)[:, group]) ** 2).sum(0))

    group = np.zeros(seen.shape[1], int)
    while group.max() + 1 < _MOST_GROUPS and misfit(group).any():
        worst, finer = np.flatnonzero(group == misfit(group).argmax()), group.copy()
        finer[worst[pca(1.0 * seen[:, worst].T, 1)[:, 0] > 0]] = group.max() + 1
        by_chance = 1 / (len(group) - group.max() - 1)
        if misfit(finer).sum() > max(1 - _WORTH_A_GROUP - by_chance, 0.1) * misfit(group).sum():
            break
        group = finer
    return data._replace(patterns=shares(group), group=group)


def _in_runs(values: np.ndarray, size: int) -> np.ndarray:
    """A slot for each row, such that each run holds a compact part of the data: halved across its widest direction."""
    scores, parts, slots = pca(values, _RUNS), [np.arange(len(values))], np.zeros(len(values), int)
    while len(parts) < _RUNS:
        parts = [half for rows in parts for half in np.array_split(rows[pca(scores[rows], 1)[:, 0].argsort()], 2)]
    for number, rows in enumerate(parts):
        slots[rows] = number * size // _RUNS + np.arange(len(rows))
    return slots
