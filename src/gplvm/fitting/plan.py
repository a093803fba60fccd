"""Choosing a fit's method from its size, and refusing at once one that would not fit in memory."""

from typing import NamedTuple

from gplvm.runtime.memory import available, gigabytes

_COMPILER = 4e8  # bytes, whatever the data
_FULL_ROWS, _FULL_ENTRIES = 10_000, 25_000_000  # up to here, "auto" fits all the rows at once
_LEAST_SAMPLE, _MOST_SAMPLE = 2000, 10_000
_ROWS_PER_INDUCING, _ROWS_PER_EFFECT = 40, 200


class Plan(NamedTuple):
    """The size of a fit, and how it goes about it."""

    n_rows: int
    n_columns: int
    n_dims: int
    n_inducing: int  # zero if exact
    n_groups: int  # of columns with the same gaps
    has_encoder: bool
    method: str
    n_effects: int  # of the covariates
    missing: float  # the share of entries, each of which the optimiser may hold as an unknown

    def settled(self) -> "Plan":
        """The plan with "auto" decided. A sample of every row is no sample."""
        large = self.has_encoder or self.n_rows > _FULL_ROWS or self.n_rows * self.n_columns > _FULL_ENTRIES
        if self.method == "subsample" or (self.method == "auto" and large):
            sampled = self._replace(method="subsample")
            return sampled if self.n_inducing and sampled.n_sampled() < self.n_rows else self._replace(method="full")
        return self._replace(method="full") if self.method == "auto" else self

    def n_sampled(self) -> int:
        """The rows of the first fit, which are all that some methods hold at once."""
        enough = max(_ROWS_PER_INDUCING * self.n_inducing, min(_ROWS_PER_EFFECT * self.n_effects, _MOST_SAMPLE))
        return self.n_rows if self.method == "full" else min(self.n_rows, max(_LEAST_SAMPLE, enough))

    def needed(self) -> float:
        """Bytes, roughly: the largest arrays of each stage, times the copies that were seen to be alive together."""
        rows, size = self.n_sampled(), self.n_inducing
        numbers = (
            (8 + 30 * self.missing) * rows * self.n_columns
            + 80 * rows * self.n_dims
            + self.n_rows * (12 * self.n_dims + 5 * self.n_effects)
        )
        numbers += 3 * rows**2 * self.has_encoder + 8 * self.n_groups * (size or rows) ** 2
        if size:
            copies = 16 if self.method == "minibatch" else 3 * (self.n_groups > 1 or self.method != "full")
            numbers += (copies * self.n_columns + 2 * min(rows, 256 if self.method == "full" else 4096)) * size**2
        return _COMPILER + 8 * numbers

    def require_room(self, *, can_sample: bool) -> None:
        """Raise an error with the estimate, and the nearest settings that would fit."""
        room = available()
        if self.needed() <= max(room, 1.25 * _COMPILER):  # a small fit is always worth a try
            return
        methods = [self.method, "subsample"] if self.method == "full" and can_sample else [self.method]
        sizes = [
            self.n_inducing,
            *(size for size in (1000, 500, 200, 100, 50, 20, 10) if size < (self.n_inducing or 200)),
        ]
        others = (self._replace(method=method, n_inducing=size).settled() for size in sizes for method in methods)
        other = next((plan for plan in others if plan.needed() <= room), None)
        cure = "Fit fewer rows or columns, or use a machine with more."
        if other:
            names = [name for name in ("method", "n_inducing") if getattr(other, name) != getattr(self, name)]
            settings = " and ".join(f"{name}={getattr(other, name)!r}" for name in names)
            cure = f"With {settings} it would need about {gigabytes(other.needed())}."
        raise ValueError(
            f"This fit of {self.n_rows:,} rows by {self.n_columns:,} columns needs about {gigabytes(self.needed())} "
            f"of memory, and {gigabytes(room)} is free. {cure}"
        )
