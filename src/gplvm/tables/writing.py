"""CSV files that are safe to open in a spreadsheet."""

from pathlib import Path

import pandas as pd

_FORMULA = r"[=+\-@\t\r]"


def write_csv(table: pd.DataFrame, path: Path) -> None:
    """Write a table. Text that a spreadsheet would run as a formula gets an apostrophe in front."""

    def defuse(text: pd.Series) -> pd.Series:
        return text.mask(text.str.match(_FORMULA) & pd.to_numeric(text, errors="coerce").isna(), "'" + text)

    safe = table.apply(
        lambda column: column if column.dtype.kind == "f" else defuse(column.astype(str).mask(column.isna(), ""))
    )
    safe.to_csv(path, index=False, header=defuse(pd.Series(table.columns, dtype=str)).tolist())
