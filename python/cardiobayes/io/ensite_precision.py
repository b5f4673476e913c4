"""The measured points of an EnSite Precision export: ``DxL_<k>.csv``.

The table is transposed, with a labelled row per field and a column per point, and one map can
fill several files. Times are absolute, in seconds.
"""

import re
from collections import defaultdict
from functools import partial

import numpy as np

from .._checks import Floats
from ..errors import InputError
from ..mapping.lat_map import name_key
from .delimited import split_lines, split_row
from .export_files import ExportFiles
from .map_records import EXCLUDED, MapSource, Records
from .typed_numbers import decimal_mark, numbers

FILE_NAMES = r"DxL_\d+\.csv"
_NEEDED = ("pt number", "roving x", "roving y", "roving z", "ref lat", "rov lat")
_FLAGS = ("utilized", "displayed")
_HEAD_BYTES = 65_536
_PART = re.compile(r"file (\d{1,9}) of (\d{1,9}) for map\W*([^\r\n]*)", re.IGNORECASE)
_FIRST_ROW = re.compile(r"^[ \"]*pt\snumber[ :\"]*([,;\t])", re.IGNORECASE | re.MULTILINE)


def recognises(start: str) -> bool:
    return bool(re.match(r"(?is)(?>.*?begin\sdata).*(pt\snumber|roving\sx:)", start))


def sources(files: ExportFiles, paths: list[str], wanted: str | None = None) -> list[MapSource]:
    """The maps in these files, or only the one that the file `wanted` is part of."""
    maps: dict[str, list[str]] = defaultdict(list)
    parts = {}
    for path in sorted(paths, key=lambda path: (len(path), path)):
        part = _PART.search(files.text(path, _HEAD_BYTES))
        name = path[: path.rfind("/") + 1] + ((part and part[3].strip(' ,;\t"')) or "DxL")
        maps[name].append(path)
        parts[name] = int(part[2]) if part else 1
    return [
        MapSource(name, "EnSite Precision", partial(_records, files, members, parts[name]))
        for name, members in maps.items()
        if wanted is None or wanted in members
    ]


def _records(files: ExportFiles, paths: list[str], parts: int) -> Records:
    if len(paths) < parts:
        raise InputError(
            f"the map fills {parts} DxL files and only {len(paths)} are here; put all in one folder"
        )
    tables = [_fields(files, path) for path in paths]
    field = {name: np.concatenate([table[name] for table in tables]) for name in tables[0]}
    labels = np.concatenate([np.unique(table["pt number"]) for table in tables])
    labels = labels[np.isfinite(labels)]
    if len(paths) > parts and len(np.unique(labels)) < len(labels):
        raise InputError(
            "its DxL files repeat point numbers, so they hold several maps; "
            "give each map's files a folder of their own"
        )
    records = Records(
        np.column_stack([field[f"roving {axis}"] for axis in "xyz"]),
        # Rounding to the microsecond removes what is lost in subtracting two large times.
        np.round(1000 * (field["rov lat"] - field["ref lat"]), 3),
    )
    for flag in _FLAGS:
        records.drop(EXCLUDED, field[flag] == 0)
    return records


def _fields(files: ExportFiles, path: str) -> dict[str, Floats]:
    text = "\n".join(split_lines(files.text(path)))
    first = _FIRST_ROW.search(text)
    if not first:
        raise InputError(f"{path}: it has no row 'pt number'; export the map again")
    rows: dict[str, list[str]] = {}
    # A last line without its line end may be cut anywhere.
    for line in text[first.start() :].split("\n")[:-1]:
        label = name_key(line.partition(first[1])[0].strip(' ":'))
        if label.startswith("sample rate"):  # the signals follow
            break
        if label in _NEEDED + _FLAGS:
            rows.setdefault(label, list(split_row(line, first[1])[1:]))
    count = len(rows.get("pt number", []))
    while count and not rows["pt number"][count - 1].strip():
        count -= 1
    for label in _NEEDED:
        if label not in rows or len(rows[label]) < count:
            raise InputError(f"{path}: row {label!r} is absent or truncated; export it again")
    cells = {label: (rows.get(label, []) + [""] * count)[:count] for label in _NEEDED + _FLAGS}
    return {label: numbers(row, decimal_mark(row)) for label, row in cells.items()}
