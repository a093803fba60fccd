"""A table as it was read. Columns stay as the file holds them until they are asked for as numbers or as text."""

import warnings
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from gplvm.tables import notation, numbers
from gplvm.tables.names import IDENTIFIER, listed
from gplvm.tables.sentinels import warn_of_sentinels


class Parsed(NamedTuple):
    """A column as numbers. A value that lies beyond a limit is given as that limit."""

    values: np.ndarray
    stray: int | None = None  # the position of the first cell that is neither a number nor a gap
    sides: np.ndarray = np.zeros(0)  # as `notation.Quantities` has them, or none if the numbers are plain
    unit: tuple[str, str] = ("", "")

    @property
    def censored(self) -> np.ndarray:
        return np.flatnonzero(self.sides)


@dataclass
class Table:
    """Named columns of text or numbers. `index` has each observation's row, or if transposed its column."""

    path: Path
    columns: dict[str, pa.ChunkedArray]
    index: pd.Index
    indexes: set[str] = field(default_factory=set)  # what the file itself marks as naming the rows
    labels: set[str] = field(default_factory=set)  # and as describing them
    header_rows: range = range(1, 2)
    rows: dict[str, int] = field(default_factory=dict)  # of each name, if transposed
    separator: str | None = None
    decimal: str | None = None
    guessed_encoding: str | None = None  # unless it is Unicode, which shows itself
    missing: list[str] = field(default_factory=list)  # the user's own spellings of a gap, in lower case
    categories: dict[str, tuple[list[str], bool]] = field(default_factory=dict)  # and whether they are ordered

    def __iter__(self) -> Iterator[str]:
        return iter(self.columns)

    def __contains__(self, name: object) -> bool:
        return name in self.columns

    def __len__(self) -> int:
        return len(self.index)

    def place(self, position: int) -> str:
        return f"column {_letters(self.index[position])}" if self.rows else f"row {self.index[position]}"

    def cell(self, name: str, position: int) -> str:
        """Where a spreadsheet shows this cell, and what it holds."""
        place = f"Row {self.index[position]}, column {name!r}"
        if self.rows:
            place = f"Row {self.rows[name]} ({name!r}), {self.place(position)}"
        return f"{place} holds {self.columns[name][position].as_py()!r}"

    def is_numeric(self, name: str) -> bool:
        """Whether a column is meant as numbers, even if a few words stop it from being read."""
        column = self.columns[name]
        if not numbers.is_text(column):
            return True
        return numbers.is_mostly_numbers(column, self.missing) or notation.is_all_quantities(column, self.missing)

    def has_unit(self, name: str) -> bool:
        column = self.columns[name]
        return numbers.is_text(column) and numbers.plain_floats(column) is None and any(self.parsed(name).unit)

    def numbers(self, names: Iterable[str], cure: str = "") -> pd.DataFrame:
        """These columns as floats, with NaN in the gaps. Anything else is an error that names the cell."""
        names, censored = list(names), {}
        values = np.empty((len(self), len(names)), order="F")
        for j, name in enumerate(names):
            parsed = self.checked(name, cure)
            values[:, j] = parsed.values
            if len(parsed.censored):
                censored[name] = self.cell(name, parsed.censored[0])
        if censored:
            warnings.warn(
                f"{next(iter(censored.values()))}. The limit itself is used for such cells, in: {listed(censored)}. "
                "`gplvm fit --model table` and `gplvm fill` take them as values beyond the limit.",
                stacklevel=2,
            )
        warn_of_sentinels(dict(zip(names, values.T, strict=True)))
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
                column = self._with_points(name)
            texts[name] = column.to_numpy()
        return pd.DataFrame(texts, self.index)

    def classes(self, names: Iterable[str]) -> pd.DataFrame:
        """These columns as text to group or colour by: trimmed, and empty where --missing names the cell."""
        texts = self.text(names)
        for name in texts:
            cells = texts[name].str.strip()
            stated = self._is_stated_gap(pd.to_numeric(cells, errors="coerce").to_numpy(float))
            texts[name] = cells.mask(cells.str.lower().isin(self.missing) | stated, "")
        return texts

    def written(self, name: str, values: pd.Series) -> pd.Series:
        """Numbers as text, in this column's unit."""
        before, after = self.parsed(name).unit if name in self else ("", "")
        return values.map(lambda value: f"{'-' * int(value < 0)}{before}{abs(value)}{after}")

    def checked(self, name: str, cure: str = "") -> Parsed:
        parsed = self.parsed(name)
        if parsed.stray is None:
            return parsed
        mark = self.decimal or (self._mark if numbers.is_text(self.columns[name]) else None) or "."
        raise ValueError(
            f"{self.cell(name, parsed.stray)}, which is not a finite number like the others. Write one such as "
            f"{f'1234{mark}5'.join(parsed.unit)}. If it is a gap, empty the cell or name it with --missing{cure}."
        )

    def parsed(self, name: str) -> Parsed:
        column = self.columns[name]
        if not numbers.is_text(column):
            values = column.cast(pa.float64(), safe=False).to_numpy()
            parsed = Parsed(values, _first(np.isinf(values) & ~self._is_stated_gap(values)))
        elif self._has_points and (values := numbers.plain_floats(column)) is not None and np.isfinite(values).all():
            parsed = Parsed(values)
        elif (parsed := self._floats(name, present := self._present(name))).stray is not None:
            digits, sides, unit = notation.quantities(present)
            parsed = self._floats(name, digits)._replace(sides=sides, unit=unit)
        if not self.missing:
            return parsed
        stated = self._is_stated_gap(parsed.values)
        stated[parsed.censored] = False
        return parsed._replace(values=np.where(stated, np.nan, parsed.values))

    def _floats(self, name: str, present: pa.ChunkedArray) -> Parsed:
        mark = self._mark_for(name, present)
        values = numbers.plain_floats(present) if mark == "." else None
        if mark == "," and not numbers.holds(present, "."):
            values = numbers.plain_floats(pc.replace_substring(present, ",", "."))
        values = numbers.with_points(present, mark).cast(pa.float64()).to_numpy() if values is None else values
        return Parsed(values, _first(present.is_valid().to_numpy() & ~np.isfinite(values)))

    def _is_stated_gap(self, values: np.ndarray) -> np.ndarray:
        """--missing -999 also names -999.0, and -99.9 what single precision makes of it."""
        if not self.missing:
            return np.zeros(len(values), bool)
        stated = pd.to_numeric(pd.Series([own.replace(",", ".") for own in self.missing], dtype=object), "coerce")
        return np.isin(values, np.r_[stated.to_numpy(float), stated.to_numpy(np.float32)])

    def _with_points(self, name: str) -> pa.ChunkedArray:
        """A column of numbers with decimal points, and any other as it is. Units and limits stay."""
        column, present = self.columns[name], self._present(name)
        if not (self._needs_mark(present) and self._mark):
            return column
        plain = numbers.with_points(present, self._mark)
        if plain.null_count == present.null_count:
            return pc.coalesce(plain, column)
        if self._mark == "," and notation.is_all_quantities(column, self.missing):
            return pc.replace_substring(pc.replace_substring_regex(column, r"(\d)\.(\d{3})", r"\1\2"), ",", ".")
        return column

    @property
    def _has_points(self) -> bool:
        """Whether 1.234 is taken at face value. Between semicolons or tabs, it may be 1234."""
        return self.decimal is None and self.separator in (",", " ", None)

    def _present(self, name: str) -> pa.ChunkedArray:
        return numbers.without(self.columns[name], numbers.GAPS + self.missing)

    def _needs_mark(self, present: pa.ChunkedArray) -> bool:
        return numbers.holds(present, ",") or (not self._has_points and numbers.holds(present, "."))

    def _mark_for(self, name: str, present: pa.ChunkedArray) -> str:
        if not self._needs_mark(present):
            return "."
        if self._mark:
            return self._mark
        with_commas = present.filter(pc.match_substring(present, ","))
        if (
            not self.separator and numbers.first_proof(with_commas, ".") >= 0
        ):  # as in 1,234.5, which no typed cell gives
            return "."
        marked = pc.match_substring_regex(present, "," if self._has_points else "[.,]")
        position = pc.index(pc.and_(marked, numbers.matches(present, numbers.EITHER)), True).as_py()
        if position < 0 or self.path.suffix.lower() == ".parquet" or self.path.is_dir():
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
                present = self._present(name)
                if (position := numbers.first_proof(present, mark)) < 0 and self.is_numeric(name):
                    present = notation.quantities(present).digits
                    position = numbers.first_proof(present, mark)
                if position < 0 and mark == "." and self._has_points:
                    position = pc.index(numbers.matches(present, r"-?\d+\.\d+"), True).as_py()
                if position >= 0 and self.is_numeric(name):
                    proofs[mark] = self.cell(name, position)
        return proofs


def _first(marked: np.ndarray) -> int | None:
    return int(marked.argmax()) if marked.any() else None


def _letters(number: int) -> str:
    return _letters((number - 1) // 26) + chr(ord("A") + (number - 1) % 26) if number else ""
