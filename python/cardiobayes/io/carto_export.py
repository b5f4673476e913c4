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
    return map_stem(name) != name or bool(_VERSION.match(start))


def sources(files: ExportFiles, paths: list[str], options: MapOptions) -> list[MapSource]:
    return [MapSource(map_stem(p), "CARTO 3", partial(_records, files, p, options)) for p in paths]


def map_stem(path: str) -> str:
    return re.sub(r"_car\.txt$", "", path, flags=re.IGNORECASE)


class PointList:
    """The rows of ``<map>_car.txt``, and the names of the points' own files."""

    def __init__(self, files: ExportFiles, path: str) -> None:
        text = files.text(path)
        first, *lines = split_lines(text)
        version = _VERSION.match(first)
        if not version:
            raise InputError(
                f"{path}: it does not begin with CARTO's VERSION line; export it again"
            )
        rows = [line.split("\t" if "\t" in line else None) for line in lines]
        table = Table([], list(rows), ends_mid_line=not text.endswith(("\n", "\r")))
        if table.cut_short:
            raise InputError(f"{path}: it is truncated within a record; copy the export again")
        self.table, self.version, stem = table, int(version[1]), map_stem(path)
        # A field must follow the time, or the time itself may have been cut.
        broken = [len(row) <= _LAT + 1 or row[0].strip().upper() != "P" for row in table.rows]
        self.broken = np.array(broken, dtype=bool)
        self.positions = np.column_stack([numbers(table.column(field)) for field in _POSITION])
        self.ids = [label.strip() for label in table.column(_ID)]
        listed = _point_files(files, stem)
        self.files = [listed.get(id_) or f"{stem}_P{id_}_Point_Export.xml" for id_ in self.ids]
        self.absent = max(0, len(listed.keys() - set(self.ids)) - sum(broken))


def _records(files: ExportFiles, path: str, options: MapOptions) -> Records:
    points = PointList(files, path)
    table = points.table
    records = Records(
        points.positions, numbers(table.column(_LAT)), faulty={UNREADABLE: points.broken}
    )
    records.refuse_pace_match(options)
    records.count(MISSING_RECORD, points.absent)
    window = np.full((2, len(points.ids)), np.nan)
    if points.version >= 6:
        window[:] = [numbers(table.column(field)) for field in _WINDOW]
    for point in np.flatnonzero(records.kept):
        if (ends := _window(files, points.files[point])) is not None:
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
    ends = element(files.text(name, _POINT_HEAD_BYTES), "WOI")
    return numbers([ends.get("From", ""), ends.get("To", "")]) if ends else None


def element(text: str, tag: str) -> dict[str, str]:
    """The attributes of the first such element, or none.

    A search is many times faster than parsing each point's file, and survives its truncation.
    """
    found = re.search(rf"<{tag}\s[^<>]*>", text)
    return _attributes(found[0]) if found else {}


def _attributes(element: str) -> dict[str, str]:
    return {key: value for key, _, value in re.findall(r"\b(\w+)\s*=\s*([\"'])(.*?)\2", element)}
