"""Numbers and gaps as people write them. Whole columns go through Arrow, so no cell becomes a Python object."""

import re
from contextlib import suppress

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

MISSING = ["", "na", "n/a", "#n/a", "nan", "<na>", "null", "none"]
# Among numbers these are gaps too. Among words they may be labels.
PLACEHOLDERS = ["-", "--", "\u2013", "\u2014", "?", ".", "n.a.", "#na", "-nan", "nil", "missing", "\\n"]
PLACEHOLDERS += ["..", "...", "\u2026", ":", "---", "n.a", "n.d.", "n.d", "nd", "n/d"]
GAPS = MISSING + PLACEHOLDERS
MONTH = "jan(uary)?|feb(ruary)?|mar(ch)?|apr(il)?|may|june?|july?|aug(ust)?|sep(t|tember)?|oct(ober)?|(nov|dec)(ember)?"

SPACES = " \u00a0\u202f\u2009'\u2019"  # all of which group thousands
MINUS = "\u2212"
_DRESSED = rf"[-+{MINUS}($€£]*[\d.,{SPACES}]*\d[{SPACES}]*[%)€]?|[-+]?inf(inity)?"
_DATE = r"\d\d?\.\d\d?\.\d{2,4}|\d{4}\.\d\d?\.\d\d?"


def _number(mark: str, group: str) -> str:
    grouped = rf"[1-9]\d{{0,2}}([{group}{SPACES}]\d{{3}})+([{mark}]\d*)?"
    return rf"[-+{MINUS}]?((\d+[{mark}]?\d*|[{mark}]\d+)([eE][-+]?\d+)?|{grouped})"


NUMBER = {".": _number(".", ","), ",": _number(",", ".")}
EITHER = "|".join(NUMBER.values())
_EITHER = re.compile(EITHER)


def is_number(cell: str) -> bool:
    return len(cell) < 400 and bool(_EITHER.fullmatch(cell.strip()))


def is_filled(cell: str) -> bool:
    return cell.strip().lower() not in GAPS


def is_word(cell: str) -> bool:
    return is_filled(cell) and not is_number(cell)


def is_text(column: pa.ChunkedArray) -> bool:
    return pa.types.is_string(column.type)


def matches(column: pa.ChunkedArray, pattern: str) -> pa.ChunkedArray:
    return pc.match_substring_regex(column, f"^({pattern})$", ignore_case=True)


def holds(column: pa.ChunkedArray, mark: str) -> bool:
    return any(pc.any(pc.match_substring(chunk, mark)).as_py() for chunk in column.chunks)


def without(column: pa.ChunkedArray, gaps: list[str]) -> pa.ChunkedArray:
    """The trimmed text, with nulls for these spellings of a gap."""
    trimmed = pc.utf8_trim_whitespace(column)
    return pc.if_else(pc.is_in(pc.ascii_lower(trimmed), pa.array(gaps)), None, trimmed)


def plain_floats(column: pa.ChunkedArray) -> np.ndarray | None:
    """The column as floats, if it holds only nulls and numbers with decimal points."""
    with suppress(pa.ArrowInvalid):
        if len(column) > 500:
            column.slice(0, 20).cast(pa.float64(), safe=False)  # a long cast is slow to fail
        return column.cast(pa.float64(), safe=False).to_numpy()
    return None


def looks_numeric(present: pa.ChunkedArray) -> pa.ChunkedArray:
    """Which cells are meant as numbers, even if a unit or a sign stops them from being read."""
    return pc.and_not(matches(present, f"{EITHER}|{_DRESSED}"), matches(present, _DATE))


def is_mostly_numbers(column: pa.ChunkedArray, missing: list[str]) -> bool:
    if plain_floats(column) is not None:
        return True
    present = without(column, MISSING + missing).drop_null()
    pointed = pc.replace_substring(present, ",", ".")
    return plain_floats(pointed) is not None or pc.mean(looks_numeric(present)).as_py() >= 0.5


def with_points(present: pa.ChunkedArray, mark: str) -> pa.ChunkedArray:
    """Numbers with this decimal mark, written plainly. Anything else becomes null."""
    plain = pc.if_else(matches(present, NUMBER[mark]), present, None)
    if not pc.all(matches(plain, rf"[-\d{mark}e]*")).as_py():
        plain = pc.replace_substring_regex(plain, f"^[+]|[{SPACES}{',' if mark == '.' else '.'}]", "")
        plain = pc.replace_substring(plain, MINUS, "-")
    return pc.replace_substring(plain, ",", ".")


def first_proof(present: pa.ChunkedArray, mark: str) -> int:
    """The position of the first number that can be read only with this decimal mark, or -1."""
    other = "," if mark == "." else "."
    for part in (present.slice(0, 100), present) if holds(present, mark) else ():
        proofs = pc.and_not(matches(part, NUMBER[mark]), matches(part, NUMBER[other]))
        if (found := pc.index(proofs, True).as_py()) >= 0:
            return found
    return -1


def is_gap(column: pd.Series) -> pd.Series:
    return column.str.strip().str.lower().isin(MISSING)


def to_labels(column: pd.Series) -> pd.Series:
    """A column to colour by: numbers if it holds nothing else, and otherwise its text."""
    column = column.str.strip()
    numbers = pd.to_numeric(column, errors="coerce")
    return numbers if (numbers.notna() | is_gap(column)).all() else column.mask(column == "")
