"""Tables of numbers as CSV."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike


def write_columns(path: Path, tables: Sequence[Mapping[str, ArrayLike]]) -> None:
    """Tables with the same columns, one under another."""
    rows = np.vstack([np.column_stack(list(table.values())) for table in tables])
    np.savetxt(path, rows.round(4), "%.12g", ",", header=",".join(tables[0]), comments="")
