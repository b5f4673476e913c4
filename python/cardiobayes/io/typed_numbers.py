"""Numbers as people and spreadsheets write them: 12,5 and 1,234.5 and −3 and (3)."""

import re
import unicodedata
from collections.abc import Sequence

import numpy as np

from .._checks import Floats

_OTHER_MARK = {".": ",", ",": "."}
# One mark before three digits: a decimal fraction in one country, thousands in another.
_EITHER_WAY = re.compile(r"[-+]?[1-9]\d{0,2}([.,])\d{3}")
_PROVES_DECIMAL = {
    mark: re.compile(
        rf"[{mark}](?:\d\d?(?![\d.,])|\d{{4}}|\d+[eE]|(?<=\d{{4}}.)\d|(?<=\b0.)\d"
        rf"|(?<=[{other}]\d{{3}}.)\d)"
    )
    for mark, other in _OTHER_MARK.items()
}
_GROUPED = re.compile(r"[-+]?[1-9]\d{0,2}([.,' ’])\d{3}(?:\1\d{3})*(?:(?!\1)[.,]\d*)?")
_NEGATIVE = re.compile(r"\((.+)\)|(.+)-")
_DASHES = str.maketrans("−–‒‐", "----")


def decimal_mark(cells: Sequence[str]) -> str | None:
    """The decimal mark, if some cells prove it and none proves the other."""
    text = "\n".join(cells)
    proven = [mark for mark, proof in _PROVES_DECIMAL.items() if proof.search(text)]
    return proven[0] if len(proven) == 1 else None


def reads_either_way(cell: str) -> bool:
    """Whether the cell is like 1,234, whose value depends on the decimal mark."""
    return "," in cell and _EITHER_WAY.fullmatch(cell.strip()) is not None


def numbers(cells: Sequence[str], decimal: str | None = None) -> Floats:
    """The cells' values, with NaN for any that is not a number.

    `decimal` settles only cells such as 1,234; without it their mark is a decimal one.
    """
    if decimal != ",":
        plain = cells
    elif any("." in cell for cell in cells):
        return np.array([_typed(cell, decimal) for cell in cells])
    else:
        plain = [cell.replace(",", ".") for cell in cells]
    values = []
    for cell, simple in zip(cells, plain, strict=True):
        try:
            values.append(float(simple))
        except ValueError:
            values.append(_typed(cell, decimal))
    return np.array(values, dtype=np.float64)


def _typed(cell: str, decimal: str | None) -> float:
    text = unicodedata.normalize("NFKC", cell).translate(_DASHES).strip().lstrip("'")
    if negative := _NEGATIVE.fullmatch(text):
        text = "-" + (negative[1] or negative[2])
    if grouped := _GROUPED.fullmatch(text):
        either = _EITHER_WAY.fullmatch(text)
        if not either or decimal == _OTHER_MARK[either[1]]:
            text = text.replace(grouped[1], "")
    try:
        return float(text.replace(",", "."))
    except ValueError:
        return np.nan
