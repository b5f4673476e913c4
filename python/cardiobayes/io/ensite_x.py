"""The measured points of an EnSite X export: ``Map_<quantity>_<polarity>.csv``.

The same points are exported once per quantity. Times come from the ``LAT`` file or, failing
that, from the sample numbers that every file has, at the rate that ``Wave_*.csv`` states.
"""

import re
from functools import partial

import numpy as np

from .._checks import Floats
from ..errors import InputError
from ..mapping.lat_map import name_key
from .delimited import Row, find_table
from .export_files import ExportFiles
from .map_records import EXCLUDED, SUMMARY_ROW, UNREADABLE, MapSource, Records
from .typed_numbers import decimal_mark, numbers

FILE_NAMES = r"Map_.+\.csv"
_HEAD_BYTES = 65_536
_NO_ADJUSTMENT = 10000  # in adjTime, for a point without a detection
_SCORES = re.compile("score|match", re.IGNORECASE)


def recognises(start: str) -> bool:
    return "data starts in row" in start.lower()


def sources(files: ExportFiles, paths: list[str]) -> list[MapSource]:
    """For each map, its files of times if it has any, and otherwise one of the others."""
    maps: dict[tuple[str, str], dict[str, str]] = {}
    for path in paths:
        start = files.text(path, _HEAD_BYTES)
        if recognises(start):
            key = (path[: path.rfind("/") + 1], _stated(start, "map name") or "map")
            maps.setdefault(key, {})[path] = _stated(start, "map type") or path.split("/")[-1]
    found = []
    for (folder, name), kinds in maps.items():
        timed = [path for path, kind in kinds.items() if "lat" in name_key(kind).split()]
        # Scores come first, so that a pace map is refused whatever else was exported with it.
        chosen = timed or sorted(kinds, key=lambda path: not _SCORES.search(kinds[path]))[:1]
        for path in chosen:
            label = folder + name + (f"/{kinds[path]}" if len(chosen) > 1 else "")
            found.append(MapSource(label, "EnSite X", partial(_records, files, path, kinds[path])))
    return found


def _stated(start: str, label: str) -> str:
    """The value after a label in the lines above the table."""
    pattern = rf'(?:^|[\r\n])[ "]*{label}[ :"]*[,;\t]?[ "]*([^,;\t"\r\n]*)'
    found = re.search(pattern, start, re.IGNORECASE)
    return found[1].strip() if found else ""


def _is_header(row: Row) -> bool:
    return {"roving x", "roving y", "roving z"} <= set(map(name_key, row[:200]))


def _records(files: ExportFiles, path: str, kind: str) -> Records:
    if _SCORES.search(kind):
        raise InputError(f"it is a pace-match map ({kind}), not times; export a LAT map")
    text = files.text(path)
    table = find_table(text, _is_header)
    if table is None:
        raise InputError(f"{path}: it has no columns 'roving x', y and z; export the map again")
    declared = numbers([_stated(text[:_HEAD_BYTES], "# mapping pts")])[0]
    if len(table.rows) < declared:
        raise InputError(
            f"{path}: it declares {declared:,.0f} points and holds {len(table.rows):,}, so it is "
            "truncated; copy the export again"
        )
    index = {name_key(title).removesuffix(" (ms)"): i for i, title in enumerate(table.header)}

    def column(name: str) -> Floats:
        if name not in index:
            return np.full(len(table.rows), np.nan)
        cells = table.column(index[name])
        return numbers(cells, decimal_mark(cells))

    if "lat" in index:
        last_needed = max(index["lat"], index.get("lat valid", 0))
        lat = np.where(column("lat valid") == 0, np.nan, column("lat"))
    else:
        last_needed = index.get("rov tick 1", 0)
        lat = (column("rov tick 1") - column("ref tick")) * 1000 / _sample_rate(files, path, kind)
    lat[column("adjtime") == _NO_ADJUSTMENT] = np.nan
    short = np.array([len(row) <= last_needed for row in table.rows], dtype=bool)
    records = Records(
        np.column_stack([column(f"roving {axis}") for axis in "xyz"]),
        lat,
        faulty={UNREADABLE: short, SUMMARY_ROW: table.summaries()},
    )
    records.drop(EXCLUDED, (column("utilized") == 0) | (column("displayed") == 0))
    records.drop_outside_window(column("left curtain"), column("right curtain"))
    return records


def _sample_rate(files: ExportFiles, path: str, kind: str) -> float:
    for wave in files.matching(r"Wave_.+\.csv"):
        if wave.rpartition("/")[0] == path.rpartition("/")[0]:
            stated = _stated(files.text(wave, _HEAD_BYTES), "sample rate")
            rate = numbers([stated.removesuffix("Hz")])[0]
            if rate > 0:
                return float(rate)
    raise InputError(
        f"it holds {kind}, not activation times, and no Wave file beside it states a sample rate; "
        "export the map as LAT"
    )
