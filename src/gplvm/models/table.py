"""The estimator for a table as it is: mixed columns, mixed units and dirty cells.

Each quantity is warped, and each class is coded as indicators. A Bayesian GPLVM is fitted to those coded columns, with
Student-t mixtures for its residuals, and for repeated measures a Gaussian process over time. See `residuals/`.
"""

from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from gplvm.data import checks
from gplvm.fitting.fit import Fit
from gplvm.models.base import LatentModel, draw_seed, read_rows
from gplvm.residuals.columns import frames
from gplvm.residuals.columns.roles import assign_roles
from gplvm.residuals.fit import check_width, fit_table
from gplvm.residuals.maps.subjects import SubjectMap
from gplvm.residuals.maps.table import TableMap
from gplvm.residuals.subjects.embedding import SubjectRows
from gplvm.residuals.subjects.fit import fit_subject_model
from gplvm.residuals.subjects.table import SubjectTable
from gplvm.residuals.subjects.traits import with_subjects
from gplvm.residuals.subjects.visits import read_visits
from gplvm.residuals.synthetic.given import check_given
from gplvm.residuals.synthetic.schedules import Schedules


class TableGPLVM(LatentModel):
    """A map of any table, which fills missing values, predicts any column from the rest, and generates rows.

    It takes numbers in any units and of any skew, counts, ordinal scores, yes/no and classes. NaN and None are
    missing, and text such as "<0.05" is a value beyond a limit. The map's residuals are modelled as correlated, so
    the model is never much worse than a linear one.

    Parameters
    ----------
    n_components : int or None
        The number of latent dimensions. None tries up to 5, and drops those that the data does not need. Above 64
        columns, counting one for each class, it goes on to as many as 40 while that predicts held-out rows better.
    kinds : dict, optional
        For any column whose kind is guessed wrongly: "number", "count", "ordinal" or "class", or the list of an
        ordinal's levels in order.
    group_column : optional
        The name of the column that says whose each row is, such as a patient's id. The map is then one of subjects,
        and samples are whole subjects. Without it, an id that repeats is still used to fill each subject's cells.
    time_column : optional
        The name of the column that says when each row was measured, in numbers, dates or durations. Cells are then
        filled along each subject's own course. Without subjects, the rows are one series.
    random_state : int, RandomState or None
        The same integer gives the same fit.
    progress : bool
        Show a progress bar on a terminal or in a notebook, if the fit takes a while.

    Attributes
    ----------
    kinds_ : dict
        The kind of each column that is modelled.
    set_aside_ : list
        The other columns: the group, the time, and those that hold identifiers, dates or free text.
    rules_ : list of str
        The nested classes, sums, orderings and rounding that every training row obeys. Fills, completions and samples
        obey them too.
    suspect_cells_ : DataFrame
        The `row`, `column` and `value` of each cell that was taken for a gross error, and left out of the fit.
    embedding_, embedding_std_ : ndarray of shape (n_rows, n_dimensions)
        Each row's place on the map. A step of 1 along any dimension moves the standardised data by about 1, so plain
        distances suit nearest neighbours and k-means.
    posterior_std_, relevance_, n_active_, elbo_, noise_variance_, history_, method_, n_iter_, converged_
        As in `BayesianGPLVM`, for the map of the warped and coded columns.

    Examples
    --------
    >>> import gplvm
    >>> table = gplvm.datasets.harvest()
    >>> model = TableGPLVM(random_state=0).fit(table)
    >>> model.kinds_["variety"], model.kinds_["weight_g"]
    ('class', 'number')
    >>> bool(model.impute(table).isna().any(axis=None))
    False
    """

    map_: TableMap

    def __init__(
        self,
        n_components: int | None = None,
        *,
        kinds: Mapping[Any, str | Sequence[Any]] | None = None,
        group_column: Any = None,
        time_column: Any = None,
        random_state: Any = None,
        progress: bool = True,
    ) -> None:
        self.n_components = n_components
        self.kinds = kinds
        self.group_column = group_column
        self.time_column = time_column
        self.random_state = random_state
        self.progress = progress

    def fit(self, X: Any, y: None = None) -> Self:  # noqa: ARG002 - scikit-learn passes y
        """Fit the model to a DataFrame or an array."""
        checks.whole_number("n_components", self.n_components, None)
        self._forget_fit()
        frame = frames.as_frame(self, X, fitting=True)
        seed = draw_seed(self.random_state)
        check_width(frame.shape[1])

        roles = assign_roles(frame, self.kinds, self.group_column, self.time_column)
        visits = read_visits(frame, roles.subjects, roles.time)
        subjects = None if roles.subjects is None else visits.subjects
        table, fit, gross_errors, without_fold, by_row = fit_table(
            roles.fields,
            roles.cells,
            self.n_components,
            seed,
            progress=self.progress,
            refits=self._measures_refits and self.group_column is None,
            subjects=subjects,
            maps_every_row=self.group_column is None,
        )
        self.suspect_cells_ = frames.report_suspects(roles.fields, frame, gross_errors | roles.sentinels)
        self.kinds_ = {field.name: field.kind for field in table.fields}
        self.set_aside_ = frames.set_aside_names(roles.fields, frame)

        rng = np.random.default_rng(seed)
        subject_model = None
        schedules = None
        if roles.subjects is not None:
            table = with_subjects(table, roles.subjects, visits.subjects, roles.cells)
        if roles.subjects is not None or roles.time is not None:
            subject_model = fit_subject_model(table, without_fold, roles.cells, visits, rng)
        if self.group_column is not None:  # the map of rows has laid the mixtures' centres, and is no longer needed
            subject_rows = SubjectRows.of(SubjectTable(table, subject_model, visits), roles.cells)
            fit = subject_rows.fit_map(self.n_components, seed, progress=self.progress, refits=self._measures_refits)
            schedules = Schedules.of(frame[self.group_column], visits, rng)

        self._keep_fit(fit)
        kind: type[TableMap] = TableMap if schedules is None else SubjectMap
        self.map_ = kind(
            coded_map=fit.map,
            table=table,
            by_row=by_row if roles.time is None else None,
            time=roles.time,
            subject_model=subject_model,
            schedules=schedules,
            set_aside=tuple(self.set_aside_),
            from_array=not isinstance(X, pd.DataFrame),
        )
        return self

    @property
    def rules_(self) -> list[str]:
        """The rules that every training row obeys, in words."""
        check_is_fitted(self)
        return self.map_.table.describe_rules()

    def inverse_transform(self, H: ArrayLike) -> Any:  # type: ignore[override]
        """The typical row at each latent point, in the types of the training table."""
        return super().inverse_transform(H)

    def impute(self, X: Any, return_std: bool = False) -> Any:
        """Fill the missing values in rows. Every other cell comes back untouched.

        A number is filled with its expected value, and a class with the likeliest, as far as the model's `rules_`
        allow. Counts are whole. An ordinal gets one of its levels, unless it is a column of floats whose kind was
        guessed: that gets its expected score, which is more accurate. To have levels there too, name its kind in
        `kinds`.

        A subject's cells are filled from its other rows in `X`, since the model remembers no subject. To forecast,
        add rows that have only a subject and a time to that subject's known rows.

        Parameters
        ----------
        X : DataFrame or array-like
        return_std : bool
            Also return a table of standard deviations, which are zero for cells that were given. For a class it holds
            the probability that the class is wrong, and for an ordinal with named levels it counts in levels.

        Returns
        -------
        DataFrame or ndarray, or two of them
        """
        return super().impute(X, return_std)

    def conditional(self, X: Any, column: Any, *, quantiles: Sequence[float] = (0.05, 0.5, 0.95)) -> pd.DataFrame:
        """The distribution of one column in each row, given the row's other cells, and its subject's other rows.

        Returns
        -------
        DataFrame
            With a column for each quantile, or if `column` holds classes, with the probability of each.
        """
        check_is_fitted(self)
        rows = read_rows(self, frames.with_optional_columns(self, X, [[column], *self.map_.optional_columns]))
        index = frames.field_index(self.map_.fields, column)
        levels = checks.probabilities("quantiles", quantiles)
        distribution = self.map_.predictor(rows).conditional(rows.cells, index, levels)
        return frames.distribution_frame(self.map_.fields[index], distribution, levels, rows.frame.index)

    def completions(self, X: Any, n: int = 20, *, random_state: Any = None) -> list:
        """`n` copies of a table, with random draws for missing values. For multiple imputation, pool their analyses."""
        checks.whole_number("n", n)
        rows = read_rows(self, X)
        rng = np.random.default_rng(draw_seed(random_state))
        draws = self.map_.predictor(rows).completions(rows.cells, n, rng)
        return [self.map_.with_values(rows, values) for values in draws]

    def sample(self, n: int = 1, random_state: Any = None, *, given: Mapping[Any, Any] | None = None) -> Any:
        """Generate `n` new rows, or with a `group_column`, all the rows of `n` new subjects.

        They have the types of the training table, and keep `rules_`. They copy no training row or subject, and hold no
        class that fewer than three subjects have. New subjects get new ids, and times of their own. Other columns that
        were set aside are left out.

        Parameters
        ----------
        n : int
        random_state : int, RandomState or None
        given : dict, optional
            A value for some of the columns, which every row then has. The other cells are drawn given those. It
            warns if they lie outside the training data. Given a time, each subject has one row.
        """
        check_is_fitted(self)
        checks.whole_number("n", n)
        rng = np.random.default_rng(draw_seed(random_state))
        return self.map_.sample(n, check_given(given), len(self.embedding_), rng)

    def score_samples(self, X: Any) -> np.ndarray:
        """A score for each row, which is low if the row is unusual.

        It is the log density of the cells that the row has, in the data's units. A row that lies far from all the
        training rows loses more, even if it keeps their correlations.
        """
        rows = read_rows(self, X)
        return self.map_.log_density(rows)

    def score(self, X: Any, y: None = None) -> float:  # noqa: ARG002 - scikit-learn passes y
        """The mean of `score_samples`."""
        return float(self.score_samples(X).mean())

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.string = True
        return tags

    def _keep_fit(self, fit: Fit) -> None:
        """Set the attributes that describe the fit of the coded columns' map."""
        self.embedding_ = fit.embedding
        self.embedding_std_ = np.sqrt(fit.embedding_var)
        self._add_refits(fit.solution.refits)
        self.relevance_ = fit.relevance
        self.n_active_ = fit.n_active
        self.elbo_ = fit.elbo
        self.noise_variance_ = float(fit.map.posterior.f.noise[0] * fit.map.units.columns.unit**2)
        self.history_ = fit.history
        self.method_ = fit.training.method
        self.n_iter_ = fit.solution.evaluations
        self.converged_ = fit.solution.converged

    def _summary(self) -> dict[str, Any]:
        return super()._summary() | {
            "n_active": self.n_active_,
            "noise_variance": self.noise_variance_,
            "method": self.method_,
            "kinds": self.kinds_,
            "rules": self.rules_,
            "suspect_cells": self.suspect_cells_.to_dict("records"),
        }
