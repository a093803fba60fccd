"""The map of subjects: a Bayesian GPLVM whose groups are the subjects, and whose one observed input is the time."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from gplvm.data.groups import first_rows
from gplvm.data.units import PerRow
from gplvm.fitting.fit import Fit
from gplvm.maps.gaussian_process import ProcessMap
from gplvm.residuals import table_map
from gplvm.residuals.columns.fields import TableCells
from gplvm.residuals.subjects.table import SubjectTable
from gplvm.residuals.subjects.visits import TimeAxis, Visits


def elapsed_shares(axis: TimeAxis, visits: Visits) -> np.ndarray:
    """The map's input: the time elapsed at each visit, over the axis's span. One without a time is a typical visit."""
    elapsed = pd.Series(axis.elapsed(visits) / axis.span)
    typical = elapsed.groupby(visits.subjects).transform("median").fillna(0.5)
    return elapsed.fillna(typical).to_numpy()


class SubjectRows(NamedTuple):
    """A table as the map takes it: coded, weighted, and imputed by each subject's process.

    A visit at which nothing was measured says nothing of its subject. It is left out, if the subject has another.
    """

    rows: np.ndarray  # (n,), those that are kept
    values: np.ndarray  # (n, D)
    variances: np.ndarray  # (n, D), the least that the column has in any of the subject's rows
    per_row: PerRow  # their groups and inputs
    source: np.ndarray  # (N,), for each row of the table, one of these n that has its subject

    @classmethod
    def of(cls, predictor: SubjectTable, cells: TableCells) -> "SubjectRows":
        assert predictor.model is not None
        process = predictor.model.process
        visits = predictor.visits
        weights = predictor.table.column_weights
        mean, var = predictor.coded_moments(cells)
        least_var = pd.DataFrame(var).groupby(visits.subjects).transform("min").to_numpy()

        is_kept = (var[:, ~process.is_trait] == 0).any(1)
        has_no_values = np.bincount(visits.subjects, is_kept) == 0
        is_kept[visits.first_rows()[has_no_values[visits.subjects]]] = True
        inputs = None if process.axis is None else elapsed_shares(process.axis, visits)[is_kept, None]
        groups = visits.subjects[is_kept]
        return cls(
            rows=np.flatnonzero(is_kept),
            values=mean[is_kept] * weights,
            variances=least_var[is_kept] * weights**2,
            per_row=PerRow(inputs=inputs, groups=groups),
            source=first_rows(groups)[visits.subjects],
        )

    def fit_map(self, n_components: int | None, seed: int, *, progress: bool, refits: bool) -> Fit:
        """Fit the map. Its embedding has all the rows of the table."""
        fit = table_map.fit_table_map(
            self.values, self.variances, n_components, seed, progress=progress, refits=refits, per_row=self.per_row
        )
        solution = fit.solution
        if solution.refits:
            solution = solution._replace(refits=solution.refits.among(self.rows))
        return fit._replace(
            embedding=fit.embedding[self.source], embedding_var=fit.embedding_var[self.source], solution=solution
        )

    def embed(self, fitted: ProcessMap) -> tuple[np.ndarray, np.ndarray]:
        """The mean and variance of the latent point of each row's subject."""
        mean, var = table_map.embed(fitted, self.values, self.variances, self.per_row)
        return mean[self.source], var[self.source]
