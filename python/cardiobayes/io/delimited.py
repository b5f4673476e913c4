"""Rows of delimited text, whichever separator the file was saved with."""

import csv
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from .._checks import Bools
from ..errors import InputError
from ..mapping.lat_map import MAX_POINTS, name_key

HEADER_ROWS = 200
MAX_ROWS = 1_100_000  # a spreadsheet may save all its 1,048,576 rows, however few are filled
_LONGEST_HEADER = 100_000
_SUMMARY = re.compile(r"(total|sum|mean|average|median|min(imum)?|max(imum)?|sd|std|count):?")
_NOT_RECORDS = {"", "EOF", "```"}  # with the ends of EnSite's tables and of pasted Markdown

Row = Sequence[str]


@dataclass
class Table:
    """A header and the filled rows below it."""

    header: Row
    rows: list[Row]
    separator: str = ""
    ends_mid_line: bool = False

    def __post_init__(self) -> None:
        self.rows = [row for row in self.rows if "".join(row).strip() not in _NOT_RECORDS]

    def column(self, index: int) -> list[str]:
        return [row[index] if index < len(row) else "" for row in self.rows]

    def summaries(self) -> Bools:
        """Rows of totals or means, which have numbers where a point would."""
        labels = self.column(0)
        found = {x for x in set(labels) if x[:1].isalpha() and _SUMMARY.fullmatch(name_key(x))}
        return np.array([label in found for label in labels], dtype=bool)

    @property
    def cut_short(self) -> bool:
        """Whether the text stops inside its last row."""
        return (
            self.ends_mid_line
            and len(self.rows) > 1
            and len(self.rows[-1]) < min(map(len, self.rows[:-1]))
        )


def check_rows(count: int) -> None:
    if count > MAX_ROWS:
        raise InputError(f"it has over {MAX_ROWS:,} rows; thin the map to {MAX_POINTS:,} points")


def split_lines(text: str) -> list[str]:
    """Lines by any of the three line ends, and not by the rarer breaks of `str.splitlines`."""
    text = text.replace("\r\n", "\n").replace("\r", "\n")
    check_rows(text.count("\n"))
    return text.split("\n")


def split_row(line: str, separator: str) -> Row:
    try:
        return next(_reader([line], separator))
    except csv.Error:  # a field of over 128 kB
        return ["?"]


def find_table(text: str, is_header: Callable[[Row], bool]) -> Table | None:
    """The table under the first row that is a header when split by some separator."""
    lines = split_lines(text.replace("\0", ""))
    # Spaces come last, since a title's words can be those of a header.
    return _find_table(lines, "\t;,|", is_header) or _find_table(lines, " ", is_header)


def _find_table(
    lines: list[str], separators: str, is_header: Callable[[Row], bool]
) -> Table | None:
    for number, line in enumerate(lines[:HEADER_ROWS]):
        # A header cell may be wrapped over two lines, as a name above its unit.
        end = number + 1
        while line.count('"') % 2 and end < min(len(lines), number + 20):
            line, end = f"{line} {lines[end]}", end + 1
        if line.count('"') % 2:
            line, end = lines[number], number + 1
        for separator in separators:
            names = line[:_LONGEST_HEADER]
            if separator == " ":
                # A comment sign or a bracketed unit is not a column of its own.
                names = re.sub(r"(?<! ) +(?=[(\[])", "", names.lstrip("#% "))
            if is_header(header := split_row(names, separator)):
                rows = _split_rows(lines[end:], separator)
                return Table(header, rows, separator, ends_mid_line=bool(lines[-1]))
    return None


def _split_rows(lines: list[str], separator: str) -> list[Row]:
    try:
        rows: list[Row] = list(_reader((f"{line}\n" for line in lines), separator))
        # Quoted text may span lines, but a stray quote must not swallow the records after it.
        if len(rows) == len(lines) or not any(
            cell.count(separator) >= 3 for row in rows for cell in row
        ):
            return rows
    except csv.Error:
        pass
    return [split_row(line, separator) for line in lines]


def _reader(lines: Iterable[str], separator: str) -> Iterator[list[str]]:
    return csv.reader(lines, delimiter=separator, skipinitialspace=True)
