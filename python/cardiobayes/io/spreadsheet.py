"""CSV in which text stays text when a spreadsheet opens it."""

import csv
import io
import re
from collections.abc import Iterable

# A spreadsheet that expects semicolons or tabs starts a cell at each, even within quotes.
_FORMULA = re.compile(r"""(^|[;\t\r\n])(?=[ "]*[-=+@－＝＋＠])""")


def csv_text(rows: Iterable[Iterable[object]]) -> str:
    """An apostrophe goes before text that could pass for a formula. None is an empty cell."""
    text = io.StringIO()
    csv.writer(text).writerows(
        [_FORMULA.sub(r"\1'", cell) if isinstance(cell, str) else cell for cell in row]
        for row in rows
    )
    return text.getvalue()
