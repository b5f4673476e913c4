"""Tables as CSV."""

import csv
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from .map_table import FORMULA


def write_columns(path: Path, tables: Sequence[Mapping[str, ArrayLike]]) -> None:
    """Tables of numbers with the same columns, one under another."""
    rows = np.vstack([np.column_stack(list(table.values())) for table in tables])
    np.savetxt(path, rows.round(4), "%.12g", ",", header=",".join(tables[0]), comments="")


def write_cells(path: Path, columns: Mapping[str, Sequence[object]]) -> None:
    """Each cell as it is, so pass users' names through `as_text`."""
    with path.open("w", encoding="utf-8", errors="replace", newline="") as file:
        csv.writer(file).writerows([columns, *zip(*columns.values(), strict=True)])


def as_text(name: str) -> str:
    """With an apostrophe before what a spreadsheet would take for a formula."""
    return f"'{name}" if FORMULA.match(name.lstrip()) else name
