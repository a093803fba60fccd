"""What a fitted map hands to the page. These are plain arrays, so that the page needs to know no kind of model."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from gplvm.core.kernels import Kernel
from gplvm.core.likelihoods import Gaussian
from gplvm.core.posterior import Posterior, Predictor
from gplvm.data.scaling import Columns

MOST_FILLED = 250_000  # cells of a table whose page shows its fills, to bound the time


class InputControl(NamedTuple):
    """One observed input, whose values a reader may set. Its coding is that of `data/input_space.py`."""

    name: str
    classes: Sequence[str]  # if it has any, its value is the number of one
    low: float
    high: float
    typical: float
    log_scale: float
    is_log_axis: bool
    mean: float
    std: float
    relevance: float
    dated: bool  # it is shown as the date at so many seconds since 1970
    origin: float = 0.0  # a value is shown as origin + unit * value
    unit: float = 1.0


class DecoderInputs(NamedTuple):
    """The observed inputs of a mapping, and their RBF kernel, which multiplies that of the latent points."""

    controls: Sequence[InputControl]
    lengthscales: np.ndarray  # (P,)
    centres: np.ndarray  # (M, P)


class DecoderMapping(NamedTuple):
    """One Gaussian process, from latent points to some outputs."""

    posterior: Posterior
    columns: Columns  # from the posterior's units to those of the outputs
    origin: np.ndarray | float = 0.0  # the latent point that is the posterior's zero
    count_rates: np.ndarray | None = None  # for counts, each column's mean where the mapping is zero


class ClassCode(NamedTuple):
    """A column of classes, which is coded as centred one-hot indicators."""

    first: int  # the position of its first indicator among the outputs
    centre: np.ndarray  # the mean of each indicator
    slots: np.ndarray  # each class's indicator. Rare classes share one.
    shares: np.ndarray  # each class's share of the training rows


class QuantityCode(NamedTuple):
    """A column of numbers or ordered levels, which is coded by a piecewise linear warp."""

    first: int  # its position among the outputs
    knots: np.ndarray  # of the warp, in the column's units
    heights: np.ndarray  # the coded value at each knot
    bounds: np.ndarray  # (2,), the least and the greatest value that it can take
    whole: bool  # it holds only whole numbers
    levels: np.ndarray  # if it is an ordinal, the values that it takes
    level_heights: np.ndarray  # the coded value of each level


class Decoder(NamedTuple):
    """Mappings whose outputs lie side by side. Those are the columns themselves, unless there are `codes`."""

    mappings: Sequence[DecoderMapping]  # several only with `codes`
    codes: Sequence[ClassCode | QuantityCode] = ()  # one for each of `Description.typed_columns`
    inputs: DecoderInputs | None = None  # only with a single mapping


class Variation(NamedTuple):
    """How the decoded rows change over some latent points."""

    features: np.ndarray  # (N, K), the decoded rows as numbers. What follows an axis is sought among these.
    movement: np.ndarray  # (C,), how much each column changes, by which they are ranked
    low: np.ndarray  # (C,), the range over which to draw each column
    high: np.ndarray
    feature_names: Sequence[str] = ()  # unless the features are the columns


class MeasuredValues(NamedTuple):
    """Some rows of the data. A class or a named level goes by its position among its column's labels."""

    values: np.ndarray  # (N, C)
    sides: np.ndarray | None = None  # (N, C), -1 or 1 where the true value lies below or above the one given
    sizes: np.ndarray | None = None  # (N,), for counts
    design: np.ndarray | None = None  # (N, R), the rows' covariates
    effects: np.ndarray | None = None  # (R, C), what each covariate adds to each column
    inputs: np.ndarray | None = None  # (N, K), the rows' values of `Decoder.inputs`


class CellPredictions(NamedTuple):
    """What the other cells of its row predict of each cell. Each array is (N, C), and NaN where it does not apply."""

    value: np.ndarray  # as in `MeasuredValues`. For a class, the likeliest.
    low: np.ndarray  # the ends of a quantity's band of one standard deviation each way
    high: np.ndarray
    residuals: np.ndarray  # of the measured values, in standard deviations
    probability: np.ndarray  # of the likeliest class
    measured_probability: np.ndarray  # of the class that was measured

    @classmethod
    def unknown(cls, shape: tuple[int, ...]) -> Self:
        """Arrays of NaN, to be written into."""
        return cls(*(np.full(shape, np.nan) for _ in cls._fields))


class Courses(NamedTuple):
    """How S of the subjects in a table of N rows change over time, in the user's units."""

    subject_of_row: np.ndarray  # (N,), numbered from zero
    row_times: np.ndarray  # (N,), NaN where a row has none
    time_name: str | None
    dated: bool  # times are seconds since 1970
    columns: np.ndarray  # (C,), the positions among the modelled columns of the quantities that change
    subjects: np.ndarray  # (S,)
    times: np.ndarray  # (S, T), which may run past the last visit. Without times it is one NaN for each subject.
    low: np.ndarray  # (S, T, C), the 90% interval of a further visit at each time, given all the subject's rows
    median: np.ndarray
    high: np.ndarray


def linear_posterior(loadings: np.ndarray, noise: float, prior_std: np.ndarray) -> Posterior:
    """Write the mapping (h / prior_std) @ loadings, with this noise variance, as a Gaussian process posterior.

    It has a linear kernel, a centre on each axis, and no uncertainty about its weights.
    """
    n_dims, n_columns = loadings.shape
    predictor = Predictor(
        kernel=Kernel(("linear",) * n_dims),
        likelihood=Gaussian(),
        lengthscales=prior_std,
        signal=0.0,
        noise=np.full(n_columns, noise),
        centres=np.diag(prior_std),
        weights=loadings,
    )
    return Posterior(predictor, np.zeros((1, n_dims, 0)), np.zeros((n_columns, 0)), np.zeros(n_columns, int))
