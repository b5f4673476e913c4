"""The measured points of a CARTO 3 study export.

``<map>_car.txt`` has a row per point, with its position and its time after the reference.
Windows of interest are in ``<map>_P<id>_Point_Export.xml``, and from version 6 in the rows too.
"""

import re
from functools import partial

import numpy as np

from .._checks import Floats
from ..errors import InputError
from .delimited import Table, split_lines
from .export_files import ExportFiles
from .map_records import MISSING_RECORD, UNREADABLE, MapOptions, MapSource, Records
from .typed_numbers import numbers

FILE_NAMES = r".*_car\.txt"
_VERSION = re.compile(r"\s*VERSION_(\d{1,3})_", re.IGNORECASE)
_ID, _POSITION, _LAT, _WINDOW = 2, (4, 5, 6), 12, (32, 33)
_POINT_HEAD_BYTES = 16_384  # the window comes before the long lists of impedances


def recognises(name: str, start: str) -> bool:
    return _stem(name) != name or bool(_VERSION.match(start))


def sources(files: ExportFiles, paths: list[str], options: MapOptions) -> list[MapSource]:
    return [MapSource(_stem(p), "CARTO 3", partial(_records, files, p, options)) for p in paths]


def _stem(path: str) -> str:
    return re.sub(r"_car\.txt$", "", path, flags=re.IGNORECASE)


def _records(files: ExportFiles, path: str, options: MapOptions) -> Records:
    text = files.text(path)
    first, *lines = split_lines(text)
    version = _VERSION.match(first)
    if not version:
        raise InputError(f"{path}: it does not begin with CARTO's VERSION line; export it again")
    rows = [line.split("\t" if "\t" in line else None) for line in lines]
    table = Table([], list(rows), ends_mid_line=not text.endswith(("\n", "\r")))
    if table.cut_short:
        raise InputError(f"{path}: it is truncated within a record; copy the export again")
    # A field must follow the time, or the time itself may have been cut.
    broken = [len(row) <= _LAT + 1 or row[0].strip().upper() != "P" for row in table.rows]
    records = Records(
        np.column_stack([numbers(table.column(field)) for field in _POSITION]),
        numbers(table.column(_LAT)),
        faulty={UNREADABLE: np.array(broken, dtype=bool)},
    )
    records.refuse_pace_match(options)

    stem = _stem(path)
    ids = [label.strip() for label in table.column(_ID)]
    listed = _point_files(files, stem)
    absent = len(listed.keys() - set(ids)) - records.dropped.get(UNREADABLE, 0)
    records.count(MISSING_RECORD, max(0, absent))
    window = np.full((2, len(ids)), np.nan)
    if int(version[1]) >= 6:
        window[:] = [numbers(table.column(field)) for field in _WINDOW]
    for point in np.flatnonzero(records.kept):
        name = listed.get(ids[point]) or f"{stem}_P{ids[point]}_Point_Export.xml"
        if (ends := _window(files, name)) is not None:
            window[:, point] = ends
    records.drop_outside_window(*window)
    return records


def _point_files(files: ExportFiles, stem: str) -> dict[str, str]:
    """Each point's own file by its id, as the map's list gives them."""
    from html import unescape

    index = f"{stem}_Points_Export.xml"
    if index not in files:
        return {}
    folder = stem[: stem.rfind("/") + 1]
    points = map(_attributes, re.findall(r"<Point\s[^<>]*>", files.text(index)))
    return {p["ID"]: folder + unescape(p.get("File_Name", "")) for p in points if "ID" in p}


def _window(files: ExportFiles, name: str) -> Floats | None:
    if name not in files:
        return None
    # A search is many times faster than parsing each point's file, and survives its truncation.
    element = re.search(r"<WOI\s[^<>]*>", files.text(name, _POINT_HEAD_BYTES))
    if not element:
        return None
    ends = _attributes(element[0])
    return numbers([ends.get("From", ""), ends.get("To", "")])


def _attributes(element: str) -> dict[str, str]:
    return {key: value for key, _, value in re.findall(r"\b(\w+)\s*=\s*([\"'])(.*?)\2", element)}
