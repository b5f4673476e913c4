"""Electrograms, and their electrodes' positions, as delimited text."""

import re
from contextlib import suppress
from typing import Literal

import numpy as np

from .. import _checks
from .._checks import Floats
from ..errors import InputError
from ..mapping.electrograms import FEWEST_SAMPLES, HIGHEST_RATE, LOWEST_RATE, Kind
from ..mapping.lat_map import name_key
from .delimited import HEADER_ROWS, MAX_ROWS, Row, Table, find_table, split_lines, split_row
from .map_columns import MS_PER_UNIT, Column, recognise, unit_factor
from .map_table import MAX_COLUMNS, table_columns
from .signal_records import SignalRecords
from .typed_numbers import decimal_mark, numbers, reads_either_way

Direction = Literal["down", "across"]

_COUNTER = re.compile(r"(unnamed: 0|#|n|no|index|row|id|samples?|frames?)?")
_NUMBER_IN_TITLE = re.compile(r"\d+(?:[.,]\d+)?")
_NO_VALUE = {"", "nan", "na", "n/a", "#n/a", "null"}


class _PlainTable(Table):
    """One whose body is all plain numbers. `rows` holds only the first of them."""

    values: Floats


def read_signals(
    text: str, kind: Kind, time_runs: Direction | None, rate: float | None
) -> SignalRecords:
    """Time runs down if there is a column for it, and across if there are columns x, y and z."""
    table = _table(text)
    known = {column.quantity: column for column in table_columns(table)}
    if not table.rows:
        raise InputError("it has a header alone; export the signals again")
    time = known.get("lat") if "lat" in known and known["lat"].title[0] in "tT" else None
    placed = known.keys() >= set("xyz")
    width = len(table.header or table.rows[0])
    if time_runs is None and not (time or placed or min(width, len(table.rows)) < FEWEST_SAMPLES):
        raise InputError(
            "it does not show which way time runs; pass time_runs='down' for a signal in each "
            "column, or time_runs='across' for one in each row"
        )
    if time_runs == "across" or (
        not time_runs and width >= FEWEST_SAMPLES and (placed or not time)
    ):
        records = SignalRecords(_values(table, _sample_columns(table, width)).T, None, kind)
        records.positions = _positions(table, known) if placed else None
        return records

    titles = [" ".join(title.split()) for title in table.header]
    columns = [
        index
        for index in range(width)
        if not (titles and _COUNTER.fullmatch(name_key(titles[index])))
        and not (time and index == time.index)
        and not _is_words(table.column(index)[:: 1 + len(table.rows) // 200])
    ]
    if not columns:
        raise InputError("it has no column of signals; give each a name in the header")
    hertz = _rate(_values(table, [time.index])[0], time, rate) if time else None
    names = [titles[index] for index in columns] if titles else None
    return SignalRecords(_values(table, columns), hertz, kind, names)


def read_positions(text: str) -> Floats:
    """Columns x, y and z, in mm unless they name their unit."""
    table = find_table(text, lambda row: _quantities(row) >= set("xyz"))
    known = {column.quantity: column for column in table_columns(table)} if table else {}
    if table is None or not table.rows:
        raise InputError("it has no rows under columns x, y and z; give those, a row per signal")
    _check_widths(table)
    return _positions(table, known)


def _quantities(row: Row) -> set[str]:
    return {column.quantity for title in row[:MAX_COLUMNS] if (column := recognise(title))}


def _positions(table: Table, known: dict[str, Column]) -> Floats:
    axes = [known[axis] for axis in "xyz"]
    unit = next(filter(None, (axis.unit for axis in axes)), "mm")
    positions = _values(table, [a.index for a in axes]).T
    positions = positions * [unit_factor(axis, None, unit) for axis in axes]
    _checks.coordinates("positions", np.where(np.isnan(positions), 0, positions))
    return positions


def _table(text: str) -> Table:
    """The rows from the first that is mostly numbers, under the widest line just above them."""
    if text.startswith("\ufffd\ufffd") or "\0" in text[:1000]:
        raise InputError("it is UTF-16 or binary; save it as CSV UTF-8")
    if text.count("\n") > MAX_ROWS:
        raise InputError(f"it has over {MAX_ROWS:,} rows; split it, or save it as .npy or WFDB")
    lines = [line for line in split_lines(text) if line.strip('\t;,| "')]
    middle = lines[(2 * len(lines)) // 3] if lines else ""
    separator = next((mark for mark in "\t;|," if mark in middle), " ")
    rows = [split_row(line.strip(" "), separator) for line in lines[:HEADER_ROWS]]
    start = next((n for n, row in enumerate(rows) if _is_numbers(row)), None)
    if start is None:
        raise InputError("it has no rows of numbers; export the signals again")
    # Columns that are headed by their own numbers, as a data frame's are.
    counted = [cell.strip() for cell in rows[start] if cell.strip()][-FEWEST_SAMPLES:]
    if (np.diff(numbers(counted)) == 1).all() and len(counted) == FEWEST_SAMPLES:
        start += 1
    above = rows[max(start - 2, 0) : start]
    if len(above) == 2 and sum(map(bool, above[0])) < max(sum(map(bool, above[1])), 2):
        del above[0]  # a title; otherwise the second is a row of units
    if start == len(lines):
        raise InputError("it has a header alone; export the signals again")
    head = above[0] if above else [], above[1:] + rows[start:], separator
    with suppress(ValueError):  # several times quicker than cell by cell
        plain = _PlainTable(*head)
        delimiter = separator.strip(" ") or None
        plain.values = np.loadtxt(lines[start:], delimiter=delimiter, comments=None, ndmin=2)
        if plain.values.shape[1] == len(plain.header or rows[start]):
            return plain
    table = Table(*head)
    table.rows += [split_row(line.strip(" "), separator) for line in lines[HEADER_ROWS:]]
    _check_widths(table)
    return table


def _is_numbers(row: Row) -> bool:
    filled = [cell for cell in row if name_key(cell) not in _NO_VALUE]
    return 2 * np.isfinite(numbers(filled)).sum() > len(filled)


def _is_words(cells: Row) -> bool:
    """An empty column is not: it is a channel that recorded nothing."""
    return bool(np.isnan(numbers(cells)).all()) and not set(map(name_key, cells)) <= _NO_VALUE


def _check_widths(table: Table) -> None:
    width = len(table.header or table.rows[0])
    fewest = width - table.header.count("")
    for row in table.rows:
        if "".join(row[width:]).strip() or len(row) < fewest:
            raise InputError(
                f"the row {table.separator.join(row)[:40]!r} has {len(row)} fields, and the first "
                f"has {width}; complete or remove it, and do not let one mark both separate "
                "fields and show decimals"
            )
    if table.summaries().any():
        raise InputError("it has a row of totals or means; remove that")


def _sample_columns(table: Table, width: int) -> list[int]:
    if not table.header:
        return list(range(width))
    numbered = {n: m[0] for n, t in enumerate(table.header) if (m := _NUMBER_IN_TITLE.search(t))}
    places = numbers([*numbered.values()])
    steps = np.diff(np.sort(places))
    # Columns in another order, as after sorting by name, are put back only if none can be a stray.
    if len(places) < FEWEST_SAMPLES or not (
        (np.diff(places) > 0).all() or (steps[0] > 0 and np.allclose(steps, steps[0]))
    ):
        raise InputError("its samples' columns must be numbered in order, as s0, s1, s2 and so on")
    return [column for _, column in sorted(zip(places, numbered, strict=True))]


def _values(table: Table, columns: list[int]) -> Floats:
    """(columns, rows), with NaN for empty cells."""
    if isinstance(table, _PlainTable):
        return table.values.T[columns]
    cells = [cell for index in columns for cell in table.column(index)]
    mark = decimal_mark(cells[:: 1 + len(cells) // 10_000])
    if not mark and table.separator != ";" and (cell := next(filter(reads_either_way, cells), "")):
        raise InputError(f"the comma of {cell!r} could mark decimals or thousands; use points")
    values = numbers(cells, mark)
    for at in np.flatnonzero(np.isnan(values)):
        if name_key(cells[at]) not in _NO_VALUE:
            column, row = divmod(int(at), len(table.rows))
            raise InputError(
                f"{cells[at][:40]!r}, in column {columns[column] + 1} and row {row + 1} of the "
                "numbers, is not a number; correct it, or leave the cell empty"
            )
    return values.reshape(len(columns), -1)


def _rate(times: Floats, column: Column, given: float | None) -> float | None:
    """Without a unit, only one of s, ms and us gives a rate that can be annotated."""
    if not np.isfinite(times).all():
        raise InputError(f"{column.title!r} has no value in some rows; fill them in")
    step = (times[-1] - times[0]) / max(len(times) - 1, 1)
    even = np.abs(np.diff(times) - step) < step / 2
    if not (step > 0 and even.all()):
        where = f" after {times[even.argmin()]:g}" if len(even) else ""
        raise InputError(
            f"{column.title!r} does not rise in even steps{where}; give every sample in order, "
            "with empty cells for missing values"
        )
    if column.unit == "samples" or (column.unit is None and given is not None):
        return None
    factors = [unit_factor(column, None, "ms")] if column.unit else MS_PER_UNIT.values()
    rates = [float(f"{1000 / (step * factor):.9g}") for factor in factors]
    return next((hertz for hertz in rates if LOWEST_RATE <= hertz <= HIGHEST_RATE), rates[0])
