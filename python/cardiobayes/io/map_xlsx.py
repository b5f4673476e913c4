"""Maps in the sheets of an Excel workbook."""

from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import Any

from .._threads import ignoring_warnings
from ..errors import InputError
from .delimited import HEADER_ROWS, MAX_ROWS, Row, Table, check_rows
from .export_files import MAX_FILE_BYTES, check_size, checked_zip
from .map_records import MapOptions, MapSource
from .map_table import MAX_COLUMNS, is_header, no_header_error, table_sources


def sources(path: Path, options: MapOptions) -> list[MapSource]:
    """The maps of every sheet that has the columns for one."""
    import openpyxl

    with checked_zip(path) as archive:
        check_size("it", sum(member.file_size for member in archive.infolist()), MAX_FILE_BYTES)
    found: list[MapSource] = []
    other_rows: list[Row] = []
    # It warns of styles and extensions that it does not keep.
    with path.open("rb") as file, ignoring_warnings(module="openpyxl"):
        with _parsing():
            sheets = openpyxl.load_workbook(file, read_only=True, data_only=True).worksheets
        for sheet in sheets:
            if table := _table(sheet, other_rows):
                found += table_sources(table, options, "xlsx", sheet.title)
    if not found:
        raise no_header_error(other_rows)
    return found


@contextmanager
def _parsing() -> Iterator[None]:
    """Round openpyxl's own work alone, since it passes on whatever its parsers raise."""
    try:
        yield
    except Exception as error:
        raise InputError(f"the workbook is damaged ({error}); save it again") from None


def _values(sheet: Any) -> Iterator[Any]:
    with _parsing():
        sheet.reset_dimensions()  # some writers declare a wrong size, which would cut rows off
        yield from sheet.values


def _table(sheet: Any, other_rows: list[Row]) -> Table | None:
    rows = ([_text(value) for value in row[:MAX_COLUMNS]] for row in _values(sheet))
    for header in islice(rows, HEADER_ROWS):
        if is_header(header):
            body: list[Row] = [row[: len(header)] for row in islice(rows, MAX_ROWS + 1)]
            check_rows(len(body))
            return Table(header, body)
        other_rows.append(header)
    return None


def _text(value: Any) -> str:
    if isinstance(value, float):
        # The exponent keeps a true number from being read as a group of thousands.
        return f"{value:.16e}"
    return "" if value is None else str(value)
