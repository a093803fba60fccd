"""The observed inputs of a latent model: from the user's K columns to the P coordinates that its kernel takes.

A number is one standardised coordinate. One that is skewed to the right, as a dilution series is, first goes through
arcsinh(x / scale), which is a logarithm that allows zero. A class is an indicator for each of its values, and each of
those has its own lengthscale. A class that the fit did not see has none of them set.
"""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from gplvm.data.classes import classes_in
from gplvm.data.input_table import as_days, input_table, is_dated, require_complete
from gplvm.data.inputs import InputCoding, has_text_names
from gplvm.data.measurements import as_names

SECONDS_PER_DAY = 86_400
_MOST_COORDINATES = 100  # beyond which the inducing points could not cover them
_SKEWED = 1.0  # the usual limit of moderate skewness
_LOG_SCALES = 20  # that are tried, between an input's least and greatest positive values
_LOG_AXIS = 50  # an input's greatest value over its log scale, beyond which it is drawn on that scale too
_EXAMPLES = 8  # rows of inputs that stand for all, where something is averaged over them


class InputSpace(NamedTuple):
    """What a fit has learnt of its inputs. Their values are (N, K), in the user's units, with classes numbered."""

    coding: InputCoding  # which standardises the numbers after their transform
    log_scales: np.ndarray  # (K,), the scale in arcsinh(x / scale), or zero for an input that is taken as it is
    dated: np.ndarray  # (K,), whether it held dates, which count in days since 1970
    low: np.ndarray  # (K,), of the training rows
    high: np.ndarray  # (K,)
    typical: np.ndarray  # (K,), each number's median and each class's mode
    examples: np.ndarray  # (E, K), spread evenly through the training rows

    @classmethod
    def of(cls, inputs: Any, n_rows: int) -> "InputSpace":
        """Learn the coding of the training rows' inputs, which may be None."""
        table = pd.DataFrame(index=range(n_rows)) if inputs is None else input_table(inputs, n_rows)
        require_complete(table)
        dated = np.array([is_dated(column) for _, column in table.items()], bool)
        for name, column in table.items():
            is_categorical = isinstance(column.dtype, pd.CategoricalDtype)
            table[name] = column.cat.remove_unused_categories() if is_categorical else as_days(column)
        names = as_names(table.columns)
        classes = classes_in(table, {}) or (as_names([]),) * len(names)
        values = InputCoding(names, None, np.zeros(len(names)), np.ones(len(names)), classes).read(table, "inputs")

        log_scales = np.zeros(len(names))
        typical = np.quantile(values, 0.5, axis=0, method="lower") if len(names) else np.zeros(0)
        for position, column in enumerate(values.T):
            if len(classes[position]):
                typical[position] = np.bincount(column.astype(int)).argmax()
            elif not dated[position]:
                log_scales[position] = _log_scale(column)
        coding = InputCoding.from_values(names, None, _transformed(values, log_scales), classes)
        space = cls(coding, log_scales, dated, values.min(0), values.max(0), typical, _examples(values))
        space._require_few_coordinates(n_rows)
        return space

    @property
    def names(self) -> list:
        return list(self.coding.names)

    @property
    def labels(self) -> list[str]:
        """What to call each input for a reader."""
        return [name if isinstance(name, str) else f"input {number}" for number, name in enumerate(self.names, 1)]

    @property
    def has_log_axis(self) -> np.ndarray:
        """(K,): whether the input spans orders of magnitude."""
        return (self.log_scales > 0) & (self.high > _LOG_AXIS * self.log_scales)

    @property
    def input_of_coordinate(self) -> np.ndarray:
        """(P,): the position of the input from which each coordinate comes."""
        widths = np.maximum(np.array(self.coding.class_counts, int), 1)
        return np.repeat(np.arange(len(widths)), widths)

    def read(self, inputs: Any, n_rows: int) -> np.ndarray:
        """Check some rows' inputs, and return their values. One row of inputs stands for every row."""
        if not self.names:
            return np.zeros((n_rows, 0))
        if inputs is None:
            what = f"the inputs {self.names}" if has_text_names(self.names) else "inputs"
            raise ValueError(f"The model was fitted with {what}. Give these rows' values as inputs=.")
        table = self.coding.select_columns(input_table(inputs, n_rows, may_be_one=True), "inputs")
        table = table.set_axis(self.names, axis=1).copy()
        require_complete(table)
        for position, (name, column) in enumerate(table.items()):
            if not len(self.coding.classes[position]):
                self._require_same_kind(position, column)
                table[name] = as_days(column)
        return np.broadcast_to(self.coding.read(table, "inputs"), (n_rows, len(self.names)))

    def coordinates(self, values: np.ndarray) -> np.ndarray:
        """The (N, P) coordinates of inputs with these values."""
        standardised = self.coding.standardise(_transformed(values, self.log_scales))
        parts = [np.zeros((len(values), 0))]
        for column, n_classes in zip(standardised.T, self.coding.class_counts, strict=True):
            parts.append(column[:, None] == np.arange(n_classes) if n_classes else column[:, None])
        return np.hstack(parts)

    def grid(self, position: int, n_points: int) -> np.ndarray:
        """Values over one numeric input's range, which are evenly spaced on its axis."""
        low = self.low[position]
        high = self.high[position]
        if not self.has_log_axis[position]:
            return np.linspace(low, high, n_points)
        scale = self.log_scales[position]
        return scale * np.sinh(np.linspace(np.arcsinh(low / scale), np.arcsinh(high / scale), n_points))

    def _require_same_kind(self, position: int, column: pd.Series) -> None:
        """A date counts in days since 1970, which would be far from any number that the user meant."""
        if is_dated(column) != self.dated[position]:
            kind = "dates" if self.dated[position] else "numbers"
            raise ValueError(
                f"Input {self.names[position]!r} held {kind} in the fit, and now holds {column.tolist()[0]!r}. "
                f"Give it {kind}."
            )

    def _require_few_coordinates(self, n_rows: int) -> None:
        counts = np.array(self.coding.class_counts, int)
        if counts.max(initial=0) > min(_MOST_COORDINATES, max(n_rows // 2, 2)):
            raise ValueError(
                f"Input {self.names[counts.argmax()]!r} has {counts.max()} classes in {n_rows} rows, which is too many "
                "to learn. If it names subjects, give it as groups. If it holds measurements, give them as numbers."
            )
        if len(self.input_of_coordinate) > _MOST_COORDINATES:
            raise ValueError(
                f"The inputs have {len(self.input_of_coordinate)} numbers and classes in all, and a model takes at "
                f"most {_MOST_COORDINATES}. Give those whose effect is linear as covariates."
            )


def _transformed(values: np.ndarray, log_scales: np.ndarray) -> np.ndarray:
    is_logged = log_scales > 0
    return np.where(is_logged, np.arcsinh(values / np.where(is_logged, log_scales, 1)), values)


def _log_scale(column: np.ndarray) -> float:
    """The scale that leaves a skewed, non-negative input least skewed. Zero for any other input.

    A stationary kernel has one lengthscale, which could not both resolve the low doses and span the high ones.
    """
    positive = column[column > 0]
    if column.min() < 0 or len(np.unique(column)) < 3 or _skewness(column) <= _SKEWED:
        return 0.0
    scales = np.geomspace(positive.min(), positive.max(), _LOG_SCALES)
    return min(scales, key=lambda scale: abs(_skewness(np.arcsinh(column / scale))))


def _skewness(column: np.ndarray) -> float:
    return float((((column - column.mean()) / column.std()) ** 3).mean())


def _examples(values: np.ndarray) -> np.ndarray:
    """A systematic sample of the rows, sorted by their inputs."""
    if not values.shape[1]:
        return np.zeros((1, 0))
    ranks = (2 * np.arange(_EXAMPLES) + 1) * len(values) // (2 * _EXAMPLES)
    return values[np.lexsort(values.T[::-1])[ranks]]
