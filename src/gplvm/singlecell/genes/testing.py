"""`tl.gene_tests`: which genes change over time, between lineages or between conditions.

Each regression (`comparisons.py`) is run on cells that the other genes have placed (`cross_fitting.py`). Where that
is not enough, a gene must pass a second test too, and keeps the larger p-value.
"""

from collections.abc import Iterable, Iterator, Sequence
from itertools import combinations
from math import ceil
from typing import Any, Literal, NamedTuple

import numpy as np
import pandas as pd
from anndata import AnnData

from gplvm.data.checks import warn
from gplvm.io.tables import listed
from gplvm.singlecell import results, saved
from gplvm.singlecell.cell_map import DEFAULT_KEYS
from gplvm.singlecell.genes import comparisons
from gplvm.singlecell.genes.comparisons import Comparison
from gplvm.singlecell.genes.conditions import Conditions, read_conditions, read_samples
from gplvm.singlecell.genes.correction import ExpressionReader
from gplvm.singlecell.genes.cross_fitting import assignments_by_fold
from gplvm.singlecell.genes.ordering import NodeAssignments, Ordering, given_ordering, tree_ordering
from gplvm.singlecell.genes.replicates import ReplicateTest
from gplvm.singlecell.genes.tables import START, GeneTests
from gplvm.singlecell.inputs import expression
from gplvm.singlecell.inputs.expression import HIGHLY_VARIABLE, InputSettings, as_names
from gplvm.singlecell.trees.fates import FateModel

_LINEAGES = "lineages"  # the value of `between` that compares them
_VALUES_AT_ONCE = 5_000_000  # cells times genes, which bounds the memory


class _Pair(NamedTuple):
    """The numbers of two lineages or conditions. A lineage that is compared with its own start has no reference."""

    group: int
    reference: int | None


class _TestPlan(NamedTuple):
    """What is to be compared."""

    fates: FateModel
    conditions: Conditions | None
    is_over_time: bool
    design: np.ndarray  # the covariates, as regressors
    log_depths: np.ndarray | None

    @property
    def names(self) -> list[str]:
        return self.fates.names if self.conditions is None else self.conditions.names

    @property
    def pairs(self) -> list[_Pair]:
        """Of two classes the earlier is the reference, since a control usually comes first."""
        numbers = range(len(self.names))
        if self.is_over_time:
            return [_Pair(number, None) for number in numbers]
        return [_Pair(later, earlier) for earlier, later in combinations(numbers, 2)]

    def comparison(self, pair: _Pair, cells: NodeAssignments) -> Comparison | None:
        """The regression for one pair, or None if it has too few cells."""
        comparison = self._without_covariates(pair, cells)
        return None if comparison is None else comparison.with_covariates(self.design, self.log_depths)

    def _without_covariates(self, pair: _Pair, cells: NodeAssignments) -> Comparison | None:
        if pair.reference is None:
            return comparisons.over_time(cells, self.fates.node_fates()[:, pair.group])
        routes = self.fates.routes()
        if self.conditions is None:
            return comparisons.between_lineages(cells, routes[:, [pair.group, pair.reference]])
        codes = self.conditions.codes
        return comparisons.between_conditions(cells, routes, codes == pair.group, codes == pair.reference)


class _Batch(NamedTuple):
    """Some genes, and the places of the cells at which to test them."""

    genes: np.ndarray  # their positions among the tested genes
    values: np.ndarray  # for the trajectory's cells
    cells: NodeAssignments


class _Results(NamedTuple):
    """(comparisons, genes) arrays, which hold NaN where there were too few cells or samples."""

    p_values: np.ndarray
    effects: np.ndarray
    parting_times: np.ndarray


def gene_tests(
    adata: AnnData,
    between: str | None = None,
    *,
    sample_key: str | Literal[False] | None = None,
    time_key: str | None = None,
    lineage_key: str | None = None,
    covariates: str | Sequence[str] = (),
    layer: str | None = None,
    use_raw: bool = False,
    mask_var: Any = HIGHLY_VARIABLE,
    key: str = DEFAULT_KEYS["pseudotime"],
    key_added: str | None = None,
    copy: bool = False,
) -> AnnData | None:
    """Test which genes change over pseudotime, between lineages, or between conditions. `get.tests` gives the table.

    Each gene is tested on cells that other genes have placed, so that it cannot confirm an order that it helped to
    make. Cells that are off the trajectory are left out, and each cell's depth of sequencing is allowed for.

    Parameters
    ----------
    adata : AnnData
    between : str, optional
        None tests for change along any lineage. "lineages" compares each pair of those from `lineages`, which share
        one trend until they part. A column of `obs` compares its classes, at the same places on the tree.
    sample_key : str or False, optional
        The column of `obs` with the replicate samples, such as mice, which are then the unit of the test. A test
        between conditions looks for such a column by default. With False, the cells are the unit.
    time_key : str, optional
        A column of `obs` with another tool's pseudotime, to use in place of that of `pseudotime`.
    lineage_key : str, optional
        With `time_key`, the column of `obs` with each cell's lineage, or NaN for the trunk that they share.
    covariates : str or list of str
        Columns of `obs` to allow for, besides those of the pseudotime.
    layer, use_raw, mask_var
        The genes to test, as in `gene_trends`.
    key : str
        The pseudotime's key in `uns`.
    key_added : str, optional
        The key of the results in `uns`, in place of "gplvm_tests".
    copy : bool
        Return a copy with the results, and leave `adata` alone.

    Returns
    -------
    None, or the copy. Sets `uns["gplvm_tests"]`.
    """
    results.require_writable(adata, copy, key_added)
    ordering = _read_ordering(adata, key, time_key, lineage_key, between)
    settings = InputSettings() if ordering.cell_map is None else ordering.cell_map.settings
    nuisance = settings._replace(covariates=(*settings.covariates, *as_names(covariates))).read_covariates(adata)
    layer = expression.layer_or_raw(adata, layer, use_raw) or settings.layer
    reader = ExpressionReader(adata, layer, ordering.cell_map)
    positions = expression.marked_genes(adata, mask_var, layer)
    genes = reader.gene_names[positions]

    obs = adata.obs.iloc[ordering.rows]
    conditions = None if between in (None, _LINEAGES) else read_conditions(obs, str(between), sample_key)
    sample_column = (sample_key or None) if conditions is None else conditions.sample_key
    samples = None if sample_column is None else read_samples(obs, sample_column)
    plan = _make_plan(ordering, between, conditions, nuisance, reader.log_depths())

    def batches(folds: Iterable[tuple[np.ndarray, NodeAssignments]]) -> Iterator[_Batch]:
        """Read the genes fold by fold, and as many at once as fit in memory."""
        for fold, assignments in folds:
            for part in np.array_split(fold, ceil(len(fold) * adata.n_obs / _VALUES_AT_ONCE)):
                values = reader.read(positions[part])[ordering.rows]
                expression.require_finite(values, obs.index, genes[part])
                yield _Batch(part, values, assignments)

    # A replicate must have the same cells for every gene. Those of a condition do, but cross-fitting moves cells
    # between times and lineages, so those replicates are tested at the cells' own places. So is another tool's order,
    # since cross-fitting would find an order in the expression even if that tool's were noise.
    cross_fitted = batches(assignments_by_fold(adata, ordering, layer, nuisance, genes))
    found = _run_tests(plan, cross_fitted, len(genes), None if conditions is None else samples)
    if ordering.cell_map is None or (conditions is None and samples is not None):
        as_placed = _run_tests(plan, batches([(np.arange(len(genes)), ordering.cells)]), len(genes), samples)
        found = as_placed._replace(p_values=np.maximum(as_placed.p_values, found.p_values))

    references = [START if pair.reference is None else plan.names[pair.reference] for pair in plan.pairs]
    tests = GeneTests(
        time_key=ordering.time_key,
        between=between,
        sample_key=sample_column,
        layer=layer,
        genes=genes.to_numpy(object),
        groups=np.array([plan.names[pair.group] for pair in plan.pairs], dtype=object),
        references=np.array(references, dtype=object),
        p_values=found.p_values,
        effects=found.effects,
        parting_times=found.parting_times,
    )
    _report_untested(tests)

    adata = results.destination(adata, copy)
    adata.uns[key_added or results.TESTS_KEY] = saved.tests_entry(tests)
    return adata if copy else None


def _read_ordering(
    adata: AnnData, key: str, time_key: str | None, lineage_key: str | None, between: str | None
) -> Ordering:
    if time_key is not None:
        ordering = given_ordering(adata, time_key, lineage_key)
    elif lineage_key is None:
        ordering = tree_ordering(adata, key, needs_lineages=between == _LINEAGES)
    else:
        raise ValueError("lineage_key names the lineages of another tool's pseudotime. Give time_key too.")
    if between == _LINEAGES and len(ordering.fates.names) < 2:
        raise ValueError(
            f"There is only one lineage, {ordering.fates.names[0]!r}, so there is none to compare it with. Test over "
            "time with between=None, or give tl.lineages the ends, or with time_key, a lineage_key."
        )
    return ordering


def _make_plan(
    ordering: Ordering,
    between: str | None,
    conditions: Conditions | None,
    covariates: pd.DataFrame | None,
    log_depths: np.ndarray | None,
) -> _TestPlan:
    """The last two arguments have a row for each cell of the AnnData."""
    rows = ordering.rows
    if covariates is not None:
        covariates = covariates.iloc[rows]
    if conditions is not None:
        covariates = conditions.without_nested(covariates, str(between))
    return _TestPlan(
        fates=ordering.fates,
        conditions=conditions,
        is_over_time=between is None,
        design=_design_matrix(covariates, len(rows)),
        log_depths=None if log_depths is None else log_depths[rows],
    )


def _run_tests(plan: _TestPlan, batches: Iterator[_Batch], n_genes: int, samples: np.ndarray | None) -> _Results:
    """Run every comparison on every batch. With each cell's sample, the p-values come from the replicates."""
    found = _Results(*np.full((3, len(plan.pairs), n_genes), np.nan))
    replicate_tests: dict[int, ReplicateTest] = {}
    for batch in batches:
        for number, pair in enumerate(plan.pairs):
            comparison = plan.comparison(pair, batch.cells)
            if comparison is None:
                continue
            result = comparison.test(batch.values)
            found.p_values[number, batch.genes] = result.p_values
            found.effects[number, batch.genes] = result.effects
            found.parting_times[number, batch.genes] = result.parting_times

            if samples is None:
                continue
            if number not in replicate_tests:
                replicate_tests[number] = ReplicateTest(
                    samples[comparison.rows], comparison.groups, comparison.null, n_genes
                )
            replicate_tests[number].add_genes(batch.genes, comparison.times, result.residuals)

    for number, replicate_test in replicate_tests.items():
        found.p_values[number] = replicate_test.p_values(is_over_time=plan.is_over_time)
    return found


def _design_matrix(covariates: pd.DataFrame | None, n_cells: int) -> np.ndarray:
    """The covariates as standardised regressors, with a dummy variable for each class but the first."""
    if covariates is None or covariates.empty:
        return np.zeros((n_cells, 0))
    design = pd.get_dummies(covariates, drop_first=True).to_numpy(float)
    return (design - design.mean(0)) / (design.std(0) + 1e-300)


def _report_untested(tests: GeneTests) -> None:
    """Warn of comparisons that had too few cells, and fail if all did."""
    is_untested = np.isnan(tests.p_values).all(1)
    if not is_untested.any():
        return
    pairs = zip(tests.groups[is_untested], tests.references[is_untested], strict=True)
    untested = listed(f"{group} against {reference}" for group, reference in pairs)
    units = "cells" if tests.sample_key is None else "cells or samples"
    if is_untested.all():
        raise ValueError(f"There are too few {units} at the same times to test {untested}. Give more {units}.")
    warn(f"There are too few {units} at the same times to test {untested}.")
