"""Maps in a table with named columns, from delimited text or a spreadsheet."""

from collections import defaultdict
from dataclasses import replace
from functools import partial

import numpy as np

from .._checks import Bools, Floats
from ..errors import InputError
from ..mapping.lat_map import name_key
from . import map_records as reasons
from .delimited import Row, Table
from .map_columns import ANNOTATION_RANK, MS_PER_UNIT, Column, known_unit, recognise, unit_factor
from .map_records import MapOptions, MapSource, Records
from .mesh_units import MILLIMETRES
from .spreadsheet import as_typed
from .typed_numbers import decimal_mark, numbers, reads_either_way

MAX_COLUMNS = 1000
MAX_MAPS = 1000
MAX_NAME = 100

_NEEDED = ("x", "y", "z", "lat")
_ERROR_VALUE = "#"  # as in #DIV/0!
_YES = {"true", "yes", "y", "x", "wahr", "ja", "vrai", "oui", "verdadero", "vero", "si", "sí"}
_NO = {"false", "no", "n", "falsch", "nein", "faux", "non", "falso"}


def map_options(
    name: str | None, unit: str | None, time_unit: str | None, decimal: str | None, negative: bool
) -> MapOptions:
    """The keywords of `read_map`, checked and with their units in one spelling."""

    def checked(keyword: str, value: str | None, known: dict[str, float]) -> str | None:
        if value is not None and known_unit(str(value)) not in known:
            raise InputError(f"{keyword} is {value!r}; it must be one of {', '.join(known)}")
        return value and known_unit(value)

    if decimal not in (None, ".", ","):
        raise InputError(f"decimal is {decimal!r}; it must be '.' or ','")
    units = checked("unit", unit, MILLIMETRES), checked("time_unit", time_unit, MS_PER_UNIT)
    return MapOptions(None if name is None else str(name), *units, decimal, negative)


def is_header(row: Row) -> bool:
    return len(row) >= len(_NEEDED) and not _lacks(row)


def no_header_error(rows: list[Row]) -> InputError:
    """Say what the likeliest header among these rows lacks."""
    best = min(rows, key=lambda row: len(_lacks(row)), default=[])
    if not any("".join(row).strip() for row in rows):
        return InputError("it is empty; export the map again")
    if len(_lacks(best)) < len(_NEEDED) - 1:
        found = ", ".join(repr(cell.strip()[:30]) for cell in best[:20])
        return InputError(
            f"it has no column for {' or '.join(_lacks(best))} among {found}; "
            "name the columns x, y, z and lat"
        )
    return InputError("no row names its columns; add a header with x, y, z and lat")


def table_sources(table: Table, options: MapOptions, kind: str, sheet: str = "") -> list[MapSource]:
    """A map for each column of times, and for each name in a column called ``map``."""
    columns, times = choose_columns(table_columns(table))
    parts = {"": table}
    if "map" in columns:
        rows = defaultdict(list)
        spelling: dict[str, str] = {}
        for row, label in zip(table.rows, table.column(columns["map"].index), strict=True):
            rows[spelling.setdefault(name_key(label), label.strip())].append(row)
        if len(rows) > MAX_MAPS:
            raise InputError(f"{columns['map'].title!r} names over {MAX_MAPS:,} maps; rename it")
        if rows:
            parts = {label: replace(table, rows=part) for label, part in rows.items()}
    if len(parts) * len(times) > MAX_MAPS:
        raise InputError(f"its columns of times make over {MAX_MAPS:,} maps; remove some of them")
    sources = []
    for label, part in parts.items():
        for time in times:
            words = [word for word in (sheet, label, time.title if times[1:] else "") if word]
            load = partial(_records, part, {**columns, "lat": time}, options)
            sources.append(MapSource("/".join(words) or time.title, kind, load, fixed_units=False))
    return sources


def _recognised(row: Row) -> list[Column]:
    found = (recognise(title, index) for index, title in enumerate(row[:MAX_COLUMNS]) if title)
    return [column for column in found if column]


def _lacks(row: Row) -> list[str]:
    found = {column.quantity for column in _recognised(row)}
    return [quantity for quantity in _NEEDED if quantity not in found]


def table_columns(table: Table) -> list[Column]:
    """The header's columns, with the units of a row below it, which is then taken out."""
    columns = _recognised(table.header)
    first = table.rows[0] if table.rows else []
    like_units = any(known_unit(cell) or cell.strip().startswith(tuple("([-")) for cell in first)
    if not like_units or np.isfinite(numbers(first)).any():
        return columns
    del table.rows[0]
    units = {index: known_unit(cell) or cell.strip(" -") for index, cell in enumerate(first)}
    return [replace(c, unit=c.unit or units.get(c.index) or None) for c in columns]


def choose_columns(found: list[Column]) -> tuple[dict[str, Column], list[Column]]:
    """The surest column for each quantity, and all the surest ones for time."""
    chosen: dict[str, list[Column]] = {}
    for column in sorted(found, key=lambda column: column.rank):
        rivals = chosen.setdefault(column.quantity, [])
        if not rivals or rivals[0].rank == column.rank:
            rivals.append(column)
    times = chosen.pop("lat")
    repeated = len({name_key(time.title) for time in times}) < len(times)
    for quantity, rivals in {**chosen, "lat": times if repeated else []}.items():
        if len(rivals) > 1:
            titles = " and ".join(f"{c.title!r} (column {c.index + 1})" for c in rivals)
            raise InputError(f"{titles} could each be {quantity}; rename or remove all but one")
    return {quantity: rivals[0] for quantity, rivals in chosen.items()}, times


def _records(table: Table, columns: dict[str, Column], options: MapOptions) -> Records:
    faulty = {reasons.UNREADABLE: misaligned_rows(table), reasons.SUMMARY_ROW: table.summaries()}
    time = columns["lat"]
    numeric = [*_NEEDED, "sd", "window start", "window end"]
    if time.rank == ANNOTATION_RANK:
        numeric.append("reference")
    values = column_numbers(table, [columns[q] for q in numeric if q in columns], options)
    faulty[reasons.UNREADABLE] |= np.isnan([values[q] for q in _NEEDED]).all(axis=0)
    names = _names(table, columns["surface"]) if "surface" in columns else None
    if names:
        faulty[reasons.UNREADABLE] |= np.array([len(name) > MAX_NAME for name in names])

    length = next(filter(None, (columns[axis].unit for axis in "xyz")), None)
    positions = [values[a] * unit_factor(columns[a], options.unit, length or "mm") for a in "xyz"]
    ms_per_unit = unit_factor(time, options.time_unit, "ms")
    records = Records(
        np.column_stack(positions),
        values["lat"] - values.get("reference", 0.0),
        ms_per_unit=ms_per_unit,
        faulty=faulty,
        units_stated=(bool(length or options.unit), bool(time.unit or options.time_unit)),
    )
    if time.rank == ANNOTATION_RANK:
        records.refuse_pace_match(options)

    def in_ms(quantity: str) -> Floats:
        column = columns[quantity]
        return values[quantity] * (unit_factor(column, None, "ms") if column.unit else ms_per_unit)

    for quantity, unwanted in (("include", False), ("exclude", True)):
        if quantity in columns:
            records.drop(reasons.EXCLUDED, yes_or_no(table, columns[quantity]) == unwanted)
    if "window start" in values and "window end" in values:
        records.drop_outside_window(in_ms("window start"), in_ms("window end"))
    if "sd" in values and not np.isnan(values["sd"]).all():
        records.sd = in_ms("sd")
        records.drop(reasons.NO_SD, ~(np.isfinite(records.sd) & (records.sd > 0)))
    if names:
        records.surface = [name[:MAX_NAME] for name in names]
    return records


def misaligned_rows(table: Table) -> Bools:
    """Rows whose cells may not lie under their headings."""
    width = len(table.header)
    bad = np.zeros(len(table.rows), dtype=bool)
    if table.separator in (",", " "):
        bad[:] = [len(row) > width and bool("".join(row[width:]).strip()) for row in table.rows]
        if bad.sum() > max(1, len(bad) / 2):
            raise InputError(
                f"most rows have more fields than the header's {width}, as when decimal commas "
                "are also the separator; name every column, or save it with semicolons"
            )
    if table.separator == " ":  # an empty cell leaves no trace between spaces
        bad |= np.array([*map(len, table.rows)]) < width - table.header.count("")
    if table.cut_short:
        bad[-1] = True
    return bad


def column_numbers(table: Table, columns: list[Column], options: MapOptions) -> dict[str, Floats]:
    cells = {column: table.column(column.index) for column in columns}
    marks = {column: decimal_mark(cells[column]) for column in columns}
    proven = set(marks.values()) - {None}
    usual = options.decimal or (proven.pop() if len(proven) == 1 else None)
    # Semicolons are the separator where the comma is the decimal mark.
    settled = table.separator == ";"
    values = {}
    for column, texts in cells.items():
        mark = marks[column] or usual
        if not mark and not settled and (cell := next(filter(reads_either_way, texts), None)):
            raise InputError(
                f"the comma of {cell!r} in {column.title!r} could mark decimals or thousands; "
                "pass decimal=',' or decimal='.'"
            )
        values[column.quantity] = _column_values(column, texts, mark)
    return values


def _column_values(column: Column, cells: list[str], decimal: str | None) -> Floats:
    values = numbers(cells, decimal)
    unread = np.flatnonzero(np.isnan(values))
    usual = "mm" if column.quantity in ("x", "y", "z") else "ms"
    bare = [cells[row].strip().removesuffix(column.unit or usual) for row in unread]
    values[unread] = numbers(bare, decimal)
    # A few bad cells are accidents. Many share a cause, and dropping them would bias the map.
    odd = [
        cells[row]
        for row in unread[np.isnan(values[unread])]
        if any(map(str.isdigit, cells[row])) and not cells[row].startswith(_ERROR_VALUE)
    ]
    if len(odd) > max(3, len(cells) / 5):
        raise InputError(
            f"{len(odd):,} cells of {column.title!r}, such as {odd[0][:40]!r}, are not numbers; "
            "format the column as plain numbers, with any unit in its header"
        )
    return values


def yes_or_no(table: Table, column: Column) -> Floats:
    """1 for yes, 0 for no, NaN for no answer."""
    cells = table.column(column.index)
    answers = {}
    for cell in set(cells):
        key = name_key(cell)
        value = 1.0 if key in _YES else 0.0 if key in _NO else numbers([cell])[0]
        answers[cell] = np.abs(np.sign(value))
    flags = np.array([answers[cell] for cell in cells])
    unknown = [cell for cell in cells if np.isnan(answers[cell]) and cell.strip()]
    if len(unknown) > max(3, len(cells) / 5):
        raise InputError(f"{column.title!r} holds {unknown[0][:40]!r}; fill it with 1 and 0")
    # Where only the chosen rows are ticked, a blank means no.
    return np.nan_to_num(flags) if 1 in flags and 0 not in flags else flags


def _names(table: Table, column: Column) -> list[str]:
    cells = table.column(column.index)
    clean = {}
    for cell in set(cells):
        if "\ufffd" in cell:
            raise InputError(f"the name {cell[:40]!r} is not in UTF-8; save the file as UTF-8")
        clean[cell] = " ".join(as_typed(cell.strip()).split())
    return [clean[cell] for cell in cells]
