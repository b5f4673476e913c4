"""CSV in which text stays text when a spreadsheet opens it."""

import csv
import io
import re
from collections.abc import Iterable

# A spreadsheet that expects semicolons or tabs starts a cell at each, even within quotes.
_CELL_START, _FORMULA = r"(^|[;\t\r\n])", r"""(?=[ "']*[-=+@－＝＋＠])"""


def _as_text(name: str) -> str:
    return re.sub(_CELL_START + _FORMULA, r"\1'", name)


def as_typed(cell: str) -> str:
    """Without the apostrophes that `csv_text` adds."""
    return re.sub(f"{_CELL_START}'{_FORMULA}", r"\1", cell)


def csv_text(rows: Iterable[Iterable[object]]) -> str:
    """An apostrophe goes before text that could pass for a formula. None is an empty cell."""
    text = io.StringIO()
    csv.writer(text).writerows(
        [_as_text(cell) if isinstance(cell, str) else cell for cell in row] for row in rows
    )
    return text.getvalue()
