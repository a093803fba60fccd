"""What the user asked of a Gaussian process model, checked, and what follows from it for a table of some size."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from gplvm.core.kernels import FAMILIES
from gplvm.core.likelihoods import LIKELIHOODS
from gplvm.core.parameters import Observations
from gplvm.data import checks
from gplvm.fitting.problem import Structure

_FIRST_DIMENSIONS = 10  # with which a fit starts by default; ARD switches off those that it does not need
_BRIEF_DIMENSIONS = 5  # likewise, for a brief fit
_FIRST_INDUCING = 50  # with which a Bayesian model starts; a wide table may grow from there
_AUTO_INDUCING = 100  # for point latents, when there are too many rows for the exact model
# The exact model factorises one N x N matrix for each set of columns with the same missing rows and noise.
# Each of these limits is the N of a single matrix that would take as long.
_AUTO_EXACT_ROWS = 1500  # above which "auto" is sparse
_MAX_EXACT_ROWS = 5000  # above which it is refused
_RACED_ROWS = 3000  # rows times starts, so that a small table gets more starts in the same time
_MIN_STARTS = 3  # one each from PCA and Isomap, and a third that suits the table
_MAX_STARTS = 8  # as many as `initialise/starts.py` has recipes for any kernel


@dataclass(frozen=True)
class Settings:
    """What kind of estimator it is, and then its arguments."""

    bayesian: bool
    methods: tuple[str, ...]  # that the estimator offers
    n_components: int | None
    kernel: str | Sequence[str]
    n_inducing: Any
    noise: str
    standardize: bool | str
    n_starts: int | None
    max_iter: int
    random_state: Any
    progress: bool
    likelihood: str
    method: str
    encoder: bool
    refits: bool  # whether to measure how far they disagree
    brief: bool = False  # a small, quick model, as a mixed table has: it takes longer to compile than to fit

    def __post_init__(self) -> None:
        circular = any(FAMILIES[name].circular for name in self.kernel_names)
        if self.bayesian:
            checks.whole_number("n_components", self.n_components, None)
            checks.whole_number("n_inducing", self.n_inducing, "auto")
        else:
            checks.whole_number("n_components", self.n_components)
            checks.whole_number("n_inducing", self.n_inducing, "auto", None)
        checks.whole_number("n_starts", self.n_starts, None)
        checks.whole_number("max_iter", self.max_iter)
        checks.one_of("noise", self.noise, ("shared", "per_column"))
        checks.one_of("likelihood", self.likelihood, LIKELIHOODS)
        checks.one_of("method", self.method, self.methods)
        if isinstance(self.standardize, str) and self.standardize != "learn":
            raise ValueError(f'standardize must be True, False or "learn", not {self.standardize!r}.')
        if self.encoder not in (True, False):
            raise ValueError(f"encoder must be True or False, not {self.encoder!r}.")
        if not self.conjugate and self.method not in ("auto", "minibatch"):
            raise ValueError(f'Counts need the minibatch bound, not method={self.method!r}. Use method="auto".')
        if self.encoder and not self.conjugate:
            raise ValueError("The encoder does not take counts. Leave it out, or normalise and log the counts.")
        if self.encoder and circular:
            raise ValueError("The encoder cannot give an angle. Leave it out, or use a kernel that is not periodic.")

    @property
    def kernel_names(self) -> list[str]:
        return checks.kernel_names(self.kernel)

    @property
    def conjugate(self) -> bool:
        """Whether the noise is normal, so that the collapsed bound applies."""
        return LIKELIHOODS[self.likelihood].conjugate

    def n_dimensions(self, shape: tuple[int, ...], at_least: int) -> int:
        """How many latent dimensions to start with."""
        if self.n_components:
            return int(self.n_components)
        n_rows, n_columns = shape
        default = _BRIEF_DIMENSIONS if self.brief else _FIRST_DIMENSIONS
        return int(max(at_least, min(default, n_rows - 1, n_columns)))

    def n_starts_for(self, n_rows: int, *, anchored: bool) -> int:
        """How many starts to race. A prior from the user makes them much alike, so it needs few."""
        if self.n_starts:
            return self.n_starts
        if anchored:
            return _MIN_STARTS
        return int(np.clip(_RACED_ROWS // n_rows, _MIN_STARTS, _MAX_STARTS))

    def structure(self, n_rows: int, n_dims: int, values: np.ndarray) -> Structure:
        """Which parameters to fit, for a table whose missing values are like those of these rows."""
        return Structure(
            bayesian=self.bayesian,
            n_inducing=self._n_inducing(n_rows, n_dims, values),
            noise_per_column=self.noise == "per_column",
            learns_scales=self.standardize == "learn",
            brief=self.brief,
        )

    def _n_inducing(self, n_rows: int, n_dims: int, values: np.ndarray) -> int | None:
        """The number of inducing points to start with, or None for the exact model."""
        if self.n_inducing not in ("auto", None):
            return min(int(self.n_inducing), n_rows)
        if self.bayesian:  # a linear mapping alone needs more inducing points than dimensions
            return min(max(_FIRST_INDUCING, 2 * n_dims), n_rows)

        per_column = self.noise == "per_column"
        n_factorisations = values.shape[1] if per_column else Observations.of(values).patterns.shape[1]
        shrink = n_factorisations ** (-1 / 3)  # since the cost of each is cubic in the rows
        if self.n_inducing == "auto" and n_rows > _AUTO_EXACT_ROWS * shrink:
            return min(_AUTO_INDUCING, n_rows)
        if n_rows > _MAX_EXACT_ROWS * shrink:
            why = ""
            if n_factorisations > 1:
                why = f" when {n_factorisations} sets of columns differ in their missing rows or noise"
            raise ValueError(
                f"The exact GPLVM takes at most {int(_MAX_EXACT_ROWS * shrink)} rows{why}, and this data has "
                f'{n_rows}. Use n_inducing="auto" for the sparse model, or BayesianGPLVM.'
            )
        return None
