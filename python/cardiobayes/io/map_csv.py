"""Maps as delimited text: CSV, TSV and their regional forms."""

import re

from .._saving import PathLike, replacing
from ..errors import InputError
from ..mapping.lat_map import LatMap
from .delimited import HEADER_ROWS, find_table
from .map_records import MapOptions, MapSource
from .map_table import is_header, no_header_error, table_sources
from .spreadsheet import csv_text


def sources(text: str, options: MapOptions) -> list[MapSource]:
    if text.startswith("\ufffd\ufffd"):
        raise InputError("it is UTF-16 or binary; save it as CSV UTF-8")
    table = find_table(text, is_header)
    if table is None:
        lines = text[:100_000].replace("\0", "").splitlines()[:HEADER_ROWS]
        raise no_header_error([re.split("[\t;,|]", line) for line in lines])
    return table_sources(table, options, "table")


def write_map(path: PathLike, lat_map: LatMap, *, overwrite: bool = True) -> None:
    """Write a map as CSV, in mm and ms, with every digit needed to read it back exactly."""
    columns = dict(zip("xyz", lat_map.positions.T.tolist(), strict=True))
    columns["lat"] = lat_map.lat.tolist()
    if (lat_map.surface != "").any():
        columns["surface"] = lat_map.surface.tolist()
    if lat_map.sd is not None:
        columns["sd"] = lat_map.sd.tolist()
    with replacing(path, overwrite) as new:
        text = csv_text([columns, *zip(*columns.values(), strict=True)])
        new.write_bytes(text.encode(errors="replace"))
