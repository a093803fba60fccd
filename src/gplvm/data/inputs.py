"""Between a user's table of observed inputs and the standardised numbers that a kernel takes."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from gplvm.data.classes import encode_classes
from gplvm.data.measurements import numbers_in, require_columns


class InputCoding(NamedTuple):
    """A numeric input is standardised by its mean and standard deviation. A class is given as its number."""

    names: np.ndarray  # (K,)
    task_column: Any  # of a multi-output model's long table, and otherwise None
    mean: np.ndarray  # (K,)
    std: np.ndarray  # (K,)
    classes: tuple[np.ndarray, ...] = ()  # of each input, if any is categorical; a numeric one has none

    @classmethod
    def from_values(
        cls, names: np.ndarray, task_column: Any, values: np.ndarray, classes: tuple[np.ndarray, ...]
    ) -> "InputCoding":
        """The coding that standardises these (N, K) values, in which classes are already numbers."""
        mean = values.mean(0)
        std = values.std(0)
        varies = std > 1e-12 * np.abs(mean)
        std = np.where(varies, std, np.maximum(np.abs(mean), 1))
        categorical = np.flatnonzero([len(of_input) for of_input in classes])
        mean[categorical] = 0
        std[categorical] = 1
        return cls(names, task_column, mean, std, classes)

    @property
    def class_counts(self) -> tuple[int, ...]:
        """As `TaskKernel` takes them."""
        return tuple(map(len, self.classes))

    @property
    def categories(self) -> dict[Any, np.ndarray]:
        """The classes of each categorical input, by its name."""
        return {name: classes for name, classes in zip(self.names, self.classes, strict=False) if len(classes)}

    def select_columns(self, frame: pd.DataFrame, what: str) -> pd.DataFrame:
        """The table's inputs in order: by name, or by position if either it or the training table has no names."""
        if has_text_names(frame.columns) and has_text_names(self.names):
            require_columns(frame, list(self.names), what)
            return frame[list(self.names)]
        if frame.shape[1] != len(self.names) and self.task_column not in self.names:
            frame = frame.drop(columns=[self.task_column], errors="ignore")
        if frame.shape[1] != len(self.names) and len(frame):
            raise ValueError(
                f"{what} has {frame.shape[1]} inputs, and the model has {len(self.names)}: {list(self.names)}."
            )
        return frame

    def coded_columns(self, frame: pd.DataFrame, what: str = "X") -> pd.DataFrame:
        """The table's inputs in order, with classes as their numbers. `what` names the table in an error."""
        return encode_classes(self.select_columns(frame, what), self.classes)

    def read(self, frame: pd.DataFrame, what: str = "X") -> np.ndarray:
        """The table's inputs as an (N, K) array in the user's units. None may be missing."""
        return numbers_in(self.coded_columns(frame, what), allow_missing=False).reshape(len(frame), len(self.names))

    def standardise(self, values: np.ndarray) -> np.ndarray:
        return (values - self.mean) / self.std

    def to_user_units(self, standardised: np.ndarray) -> np.ndarray:
        return standardised * self.std + self.mean


def has_text_names(columns: Any) -> bool:
    """Whether a table's columns are named, and not only numbered as an array's are."""
    return any(isinstance(name, str) for name in columns)
