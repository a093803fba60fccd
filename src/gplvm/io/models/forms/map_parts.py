"""The saved records of the parts of a numeric map: its units, kernel, posterior, density and inputs.

The axes are C columns, D of which vary, Q latent dimensions, N rows, M centres (the inducing points, or the latent
points of an exact model), G groups of columns with the same missing values, and R contrasts of K covariate regressors.
A model with observed inputs has INPUT of them, which its kernel takes as P coordinates.
`schema` explains `Entry` and `Record`, and `shapes` the notation of the shapes.
"""

from typing import Any, NamedTuple, Self

from gplvm.core.kernels import Kernel
from gplvm.core.likelihoods import Likelihood
from gplvm.core.posterior import Posterior, Predictor
from gplvm.data.counts import Counts
from gplvm.data.covariates import Covariates
from gplvm.data.input_space import InputSpace
from gplvm.data.inputs import InputCoding
from gplvm.data.scaling import Columns
from gplvm.io.models.schema import Entry, Record
from gplvm.maps.encoder import Encoder
from gplvm.maps.fill_calibration import Baseline, FillCalibration
from gplvm.maps.linear import Factors
from gplvm.maps.local_regression import LocalRegression
from gplvm.maps.placing.density import Density
from gplvm.maps.series.map import Timeline
from gplvm.maps.series.smoothing import ResidualProcess


class FlatPosterior(NamedTuple):
    """A `Posterior` as a file holds it: one record with its predictor's fields, and without its likelihood."""

    kernel: Kernel
    lengthscales: Any
    signal: Any
    noise: Any
    centres: Any
    weights: Any
    basis: Any
    shrinkage: Any
    group: Any

    @classmethod
    def from_posterior(cls, posterior: Posterior) -> Self:
        predictor = posterior.f
        return cls(
            kernel=predictor.kernel,
            lengthscales=predictor.lengthscales,
            signal=predictor.signal,
            noise=predictor.noise,
            centres=predictor.centres,
            weights=predictor.weights,
            basis=posterior.basis,
            shrinkage=posterior.shrinkage,
            group=posterior.group,
        )

    def to_posterior(self, likelihood: Likelihood) -> Posterior:
        if likelihood.has_noise and not (self.noise > 0).all():
            raise ValueError("a noise variance is not positive")
        if len(self.kernel.stationary) != len(self.lengthscales):
            raise ValueError("its parts disagree on the number of dimensions")
        predictor = Predictor(
            kernel=self.kernel,
            likelihood=likelihood,
            lengthscales=self.lengthscales,
            signal=self.signal,
            noise=self.noise,
            centres=self.centres,
            weights=self.weights,
        )
        return Posterior(predictor, self.basis, self.shrinkage, self.group)


# Records

COLUMNS = Record(
    "Columns",
    Columns,
    [
        Entry("mean", "C"),
        Entry("scale", ">0 C"),
        Entry("varying", "bool C"),
        Entry("unit", ">0"),
    ],
)
COUNTS = Record(
    "Counts",
    Counts,
    [
        Entry("rates", "C"),
        Entry("unit", ">0"),
        Entry("given"),
        Entry("equal"),
    ],
)
COVARIATES = Record(
    "Covariates",
    Covariates,
    [
        Entry("names", "text K"),
        Entry("classes", "text K"),
        Entry("centre", "K"),
        Entry("mixing", "K R"),
        Entry("effects", "R C"),
    ],
)
FACTORS = Record(
    "Factors",
    Factors,
    [
        Entry("offset", "D"),
        Entry("loadings", "Q D"),
        Entry("noise", ">0"),
    ],
)
KERNEL = Record(
    "Kernel",
    Kernel,
    [
        Entry("families"),
        Entry("as_mixture"),
    ],
)
POSTERIOR = Record(
    "Posterior",
    FlatPosterior,
    [
        Entry("kernel"),
        Entry("lengthscales", ">0 Q"),
        Entry("signal", "#D"),
        Entry("noise", "D"),
        Entry("centres", "M Q"),
        Entry("weights", "M D"),
        Entry("basis", "G M rank"),
        Entry("shrinkage", "D rank"),
        Entry("group", "<G D"),
    ],
)
DENSITY = Record(
    "Density",
    Density,
    [
        Entry("weights", ">0 cell"),
        Entry("means", "cell Q"),
        Entry("covariances", "cell Q Q"),
        Entry("anchors", "anchor Q"),
        Entry("owner", "<cell anchor", attribute="cell_of_anchor"),
    ],
)
ENCODER = Record(
    "Encoder",
    Encoder,
    [
        Entry("stretch", "D"),
        Entry("centres", "k D"),
        Entry("width", ">0"),
        Entry("axes", "D l"),
        Entry("weights", "feature Q"),
    ],
)
TIMELINE = Record(
    "Timeline",
    Timeline,
    [
        Entry("rates", "2 Q"),
        Entry("clock", "N 2"),
        Entry("values", "any N D"),
        Entry("precision", "N Q"),
        Entry("centre", "N Q"),
        Entry("moment", "float", attribute="lag", optional=True),
    ],
)
RESIDUALS = Record(
    "Residuals",
    ResidualProcess,
    [
        Entry("var", "D"),
        Entry("rates", "2 D"),
        Entry("white", "D"),
        Entry("effective_noise", ">0 D"),
    ],
)
INPUT_CODING = Record(
    "InputCoding",
    InputCoding,
    [
        Entry("names", "text INPUT"),
        Entry("task_column", optional=True),
        Entry("mean", "INPUT"),
        Entry("std", ">0 INPUT"),
        Entry("classes"),
    ],
)
INPUT_SPACE = Record(
    "InputSpace",
    InputSpace,
    [
        Entry("coding"),
        Entry("log_scales", "INPUT"),
        Entry("dated", "bool INPUT"),
        Entry("low", "INPUT"),
        Entry("high", "INPUT"),
        Entry("typical", "INPUT"),
        Entry("examples", "example INPUT"),
    ],
)
LOCAL_REGRESSION = Record(
    "LocalRegression",
    LocalRegression,
    [
        Entry("weights", ">0 k"),
        Entry("centres", "k D"),
        Entry("scales", "k D D"),
    ],
)
BASELINE = Record(
    "Baseline",
    Baseline,
    [
        Entry("centre", "D"),
        Entry("weights", "D"),
        Entry("std_factors", ">0 D"),
    ],
)
FILL_CALIBRATION = Record(
    "FillCalibration",
    FillCalibration,
    [
        Entry("std_factors", ">0 D"),
        Entry("regression", optional=True),
        Entry("baseline", optional=True),
    ],
)
GAUSSIAN_PROCESS_RECORDS = [
    COLUMNS,
    COUNTS,
    COVARIATES,
    KERNEL,
    POSTERIOR,
    DENSITY,
    ENCODER,
    INPUT_CODING,
    INPUT_SPACE,
    LOCAL_REGRESSION,
    BASELINE,
    FILL_CALIBRATION,
]
