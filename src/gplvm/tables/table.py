"""A table as it was read. Columns stay as the file holds them until they are asked for as numbers or as text."""

from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from gplvm.tables import numbers
from gplvm.tables.names import IDENTIFIER

_GAPS = numbers.MISSING + numbers.PLACEHOLDERS


@dataclass
class Table:
    """Named columns of text or numbers. `index` has each observation's row, or if transposed its column."""

    path: Path
    columns: dict[str, pa.ChunkedArray]
    index: pd.Index
    indexes: set[str] = field(default_factory=set)  # what the file itself marks as naming the rows
    labels: set[str] = field(default_factory=set)  # and as describing them
    header_row: int = 1
    rows: dict[str, int] = field(default_factory=dict)  # of each name, if transposed
    separator: str | None = None
    decimal: str | None = None

    def __iter__(self) -> Iterator[str]:
        return iter(self.columns)

    def __contains__(self, name: object) -> bool:
        return name in self.columns

    def __len__(self) -> int:
        return len(self.index)

    def cell(self, name: str, position: int) -> str:
        """Where a spreadsheet shows this cell, and what it holds."""
        place = f"Row {self.index[position]}, column {name!r}"
        if self.rows:
            place = f"Row {self.rows[name]} ({name!r}), column {_letters(self.index[position])}"
        return f"{place} holds {self.columns[name][position].as_py()!r}"

    def numbers(self, names: Iterable[str], cure: str = "") -> pd.DataFrame:
        """These columns as floats, with NaN in the gaps. Anything else is an error that names the cell."""
        names = list(names)
        values = np.empty((len(self), len(names)), order="F")
        for j, name in enumerate(names):
            values[:, j] = self._floats(name, cure)
        return pd.DataFrame(values, self.index, names, copy=False)

    def text(self, names: Iterable[str], numeric: Collection[str] = ()) -> pd.DataFrame:
        """These columns as text, to be carried to a comma-separated file, where numbers have decimal points.

        Unless it is `numeric`, a quoted "1,2" among commas may be a list, and so stays as it is.
        """
        texts = {}
        for name in names:
            column = self.columns[name]
            if not numbers.is_text(column):
                values = column.to_pandas(integer_object_nulls=True)
                texts[name] = values.astype(str).mask(values.isna(), "").to_numpy()
                continue
            if name in numeric or not (self._has_points or IDENTIFIER.fullmatch(name)):
                present = numbers.without(column, _GAPS)
                if self._needs_mark(present) and self._mark:
                    plain = numbers.with_points(present, self._mark)
                    column = pc.coalesce(plain, column) if plain.null_count == present.null_count else column
            texts[name] = column.to_numpy()
        return pd.DataFrame(texts, self.index)

    def _floats(self, name: str, cure: str) -> np.ndarray:
        column = self.columns[name]
        if numbers.is_text(column):
            values = numbers.plain_floats(column) if self._has_points else None
            if values is not None and np.isfinite(values).all():
                return values
            present = numbers.without(column, _GAPS)
            mark = self._mark_for(name, present)
            values = numbers.plain_floats(present) if mark == "." else None
            if mark == "," and not numbers.holds(present, "."):
                values = numbers.plain_floats(pc.replace_substring(present, ",", "."))
            values = numbers.with_points(present, mark).cast(pa.float64()).to_numpy() if values is None else values
            stray = present.is_valid().to_numpy() & ~np.isfinite(values)
        else:
            values, mark = column.cast(pa.float64(), safe=False).to_numpy(), "."
            stray = np.isinf(values)
        if stray.any():
            raise ValueError(
                f"{self.cell(name, int(stray.argmax()))}, which is not a finite number. Write a plain number such as "
                f"1234{self.decimal or mark}5, or leave the cell empty if it is missing{cure}."
            )
        return values

    @property
    def _has_points(self) -> bool:
        """Whether 1.234 is taken at face value. Between semicolons or tabs, it may be 1234."""
        return self.decimal is None and self.separator in (",", " ", None)

    def _needs_mark(self, present: pa.ChunkedArray) -> bool:
        return numbers.holds(present, ",") or (not self._has_points and numbers.holds(present, "."))

    def _mark_for(self, name: str, present: pa.ChunkedArray) -> str:
        if not self._needs_mark(present):
            return "."
        if self._mark:
            return self._mark
        marked = pc.match_substring_regex(present, "," if self._has_points else "[.,]")
        position = pc.index(pc.and_(marked, numbers.matches(present, "|".join(numbers.NUMBER.values()))), True).as_py()
        if position < 0 or self.path.suffix.lower() == ".parquet":
            return "."  # whatever has a comma is then a stray
        doubt = f"{self.cell(name, position)}, and nothing in {self.path} shows which mark is the decimal one"
        if len(self._proofs) == 2:
            doubt = f"{self.path} mixes decimal marks. {self._proofs[',']}. {self._proofs['.']}"
        raise ValueError(f"{doubt}. Give --decimal , or --decimal . to say which it is.")

    @property
    def _mark(self) -> str | None:
        return self.decimal or (next(iter(self._proofs)) if len(self._proofs) == 1 else None)

    @cached_property
    def _proofs(self) -> dict[str, str]:
        """For each decimal mark, a cell that shows that the file uses it. Typed cells show nothing about text ones."""
        proofs: dict[str, str] = {}
        for name, column in self.columns.items() if self.separator else ():
            for mark in ".,":
                if mark in proofs or IDENTIFIER.fullmatch(name) or not numbers.holds(column, mark):
                    continue
                present = numbers.without(column, _GAPS)
                position = numbers.first_proof(present, mark)
                if position < 0 and mark == "." and self._has_points:
                    position = pc.index(numbers.matches(present, r"-?\d+\.\d+"), True).as_py()
                if position >= 0 and numbers.is_mostly_numbers(column):
                    proofs[mark] = self.cell(name, position)
        return proofs


def _letters(number: int) -> str:
    return _letters((number - 1) // 26) + chr(ord("A") + (number - 1) % 26) if number else ""
