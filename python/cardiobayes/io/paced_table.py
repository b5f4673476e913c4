"""An S1-S2 study as delimited text, with a row for each site and coupling interval."""

import re
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .. import _checks
from .._archive import PathLike
from .._checks import Floats, Ints
from ..errors import InputError
from ..mapping.lat_map import name_key
from ..mapping.paced_map import PacedMap
from .delimited import Table, find_table
from .export_files import file_text
from .files import checked_size, reading
from .map_columns import Column, recognise, unit_factor
from .map_records import MapOptions
from .map_table import (
    MAX_NAME,
    choose_columns,
    column_numbers,
    is_header,
    map_options,
    misaligned_rows,
    table_columns,
    yes_or_no,
)

MOST_BYTES, MOST_ROWS, MOST_PAIRS = 5_000_000, 5000, 1_000_000
PACING = ("pacing x", "pacing y", "pacing z")
# The names of the columns that a plain map lacks.
_NAMES = {
    "s2": "s1[ -]?s2( interval)?|s2( interval)?|coupling( interval)?|interval|ci",
    **{name: f"(pacing|pace|stim|stimulus)( site)? ?{name[-1]}" for name in PACING},
    "erp low": "(erp|refractory) ?(low|min)",
    "erp high": "(erp|refractory) ?(high|max)",
    "apd": "apd(90)?|ari",
}
_SITE = {"site", "site id", "site name", "electrode"}
_LOST = {"lost", "inf", "block", "blocked", "no capture"}
_UNKNOWN = {"", "nan", "na", "n/a", "#n/a", "-", "none", "null"}


def read_paced_maps(
    path: PathLike,
    pacing: ArrayLike | None = None,
    *,
    unit: str | None = None,
    time_unit: str | None = None,
    decimal: str | None = None,
) -> list[PacedMap]:
    """A map for each pacing site, from the columns x, y, z, s2 and lat.

    A time that reads "lost" did not arrive, and an empty one is unknown. Optional columns are site,
    sd, pacing_x, pacing_y, pacing_z, erp_low, erp_high, apd, and include or exclude.

    Parameters
    ----------
    pacing : (3,) in mm, for a table without those columns
    unit, time_unit, decimal : as for `read_map`
    """
    file = Path(path)
    options = map_options(None, unit, time_unit, decimal, False)
    with reading(file):
        table = _table(file)
        columns = _columns(table)
        table = _included(table, columns)
        values = _numbers(table, columns, options)
        if (pacing is None) != (PACING[0] in values):
            raise InputError(
                "give the pacing site once: as pacing (--pacing X,Y,Z), or in the columns "
                "pacing_x, pacing_y and pacing_z"
            )
        if pacing is not None:
            site = _checks.finite("pacing", pacing, (3,))
            values |= dict(zip(PACING, np.tile(site, (len(table.rows), 1)).T, strict=True))
        sources = _checks.coordinates("pacing", np.column_stack([values[n] for n in PACING]))
        labels = [k for k, title in enumerate(table.header) if name_key(title) in _SITE]
        positions = _checks.coordinates("positions", np.column_stack([values[a] for a in "xyz"]))
        sites: NDArray[Any] = positions.round(3)
        if labels:
            sites = _words(table, labels[0])
            if (sites == "").any():
                raise InputError("a row has no site; name it on every row, or remove that column")
        source = _grouped(sources.round(3))
        return [
            _map({name: column[rows] for name, column in values.items()}, _grouped(sites[rows]))
            for rows in (source == k for k in range(source.max() + 1))
        ]


def _table(file: Path) -> Table:
    if checked_size(file) > MOST_BYTES:
        raise InputError(f"it is over {MOST_BYTES / 1e6:g} MB; give at most {MOST_ROWS:,} rows")
    text = file_text(file)
    if text.startswith(("\ufffd\ufffd", "PK\x03\x04")):
        raise InputError("it is a workbook, or not UTF-8; save it as CSV UTF-8")
    table = find_table(text, is_header)
    if table is None:
        raise InputError("no row names all of x, y, z, s2 and lat; add a header, or the column")
    if not 0 < len(table.rows) <= MOST_ROWS:
        raise InputError(f"it has {len(table.rows):,} rows; give from 1 to {MOST_ROWS:,}")
    return table


def _columns(table: Table) -> dict[str, Column]:
    """The further columns pose as a length or a time, so that their units are read alike."""
    posing, own = replace(table, header=(header := list(table.header))), {}
    for index, title in enumerate(table.header):
        for name, pattern in _NAMES.items():
            if match := re.fullmatch(rf"(?:{pattern})\b(?P<unit>.*)", name_key(title)):
                alias = ("x" if name in PACING else "t") + match["unit"]
                if (column := recognise(alias)) and column.quantity in ("x", "lat"):
                    header[index], own[index] = alias, name
    found = [
        replace(c, quantity=own.get(c.index, c.quantity), title=table.header[c.index].strip())
        for c in table_columns(posing)
    ]
    table.rows = posing.rows  # less any row of units
    names = {column.quantity for column in found}
    needed = ["s2", "lat", *(PACING if names & set(PACING) else ())]
    if lacking := [name for name in needed if name not in names]:
        raise InputError(f"it has no column for {lacking[0]}; add one of that name")
    columns, times = choose_columns(found)
    if times[1:]:
        raise InputError(f"{times[0].title!r} and {times[1].title!r} could each be lat; remove one")
    return columns | {"lat": times[0]}


def _included(table: Table, columns: dict[str, Column]) -> Table:
    kept = ~table.summaries()
    if (bad := misaligned_rows(table) & kept).any():
        raise InputError(f"the row {_quoted(table, bad)} does not fit the header; correct it")
    for name, unwanted in (("include", False), ("exclude", True)):
        if name in columns:
            kept &= yes_or_no(table, columns[name]) != unwanted
    header = [name_key(title) for title in table.header]
    rows = [row for row, keep in zip(table.rows, kept, strict=True) if keep]
    rows = [row for row in rows if [name_key(cell) for cell in row] != header]
    if not rows:
        raise InputError("it has no rows that are included; add the measurements")
    return replace(table, rows=rows)


def _numbers(table: Table, columns: dict[str, Column], options: MapOptions) -> dict[str, Floats]:
    """In mm and ms. Each of so few measurements matters, so none is dropped as unreadable."""
    lengths, needed = (*"xyz", *PACING), (*"xyz", *PACING, "s2")
    wanted = {n: c for n, c in columns.items() if n in (*"xyz", "lat", "sd", *_NAMES)}
    values = column_numbers(table, list(wanted.values()), options)
    length = next(filter(None, (columns[axis].unit for axis in "xyz")), "mm")
    for name, column in wanted.items():
        words = _words(table, column.index)
        lost = np.isin(words, list(_LOST)) & (name == "lat")
        unknown = np.isin(words, list(_UNKNOWN)) & (name not in needed)
        if (bad := ~np.isfinite(values[name]) & ~lost & ~unknown).any():
            remedy = "give a number" + ", 'lost', or nothing" * (name == "lat")
            raise InputError(f"{column.title!r} is unreadable in {_quoted(table, bad)}; {remedy}")
        if name in lengths:
            factor = unit_factor(replace(column, quantity="x"), options.unit, length)
        else:
            given = options.time_unit if name == "lat" or not column.unit else None
            factor = unit_factor(column, given, (name == "sd" and columns["lat"].unit) or "ms")
        values[name] = np.where(lost, np.inf, values[name] * factor)
    return values


def _map(values: dict[str, Floats], site: Ints) -> PacedMap:
    level = _grouped(values["s2"].round(3))
    sites, levels = site.max() + 1, level.max() + 1
    if sites * levels > MOST_PAIRS:
        raise InputError(
            f"it has {levels:,} different intervals at {sites:,} sites; give each level of the "
            "protocol one value of s2"
        )

    def means(name: str, group: Ints, count: int) -> Floats:
        """Of the rows that have a number; repeated beats are averaged."""
        column = values.get(name, np.full(len(group), np.nan))
        known = np.isfinite(column)
        number = np.bincount(group[known], minlength=count)
        return np.bincount(group[known], column[known], count) / np.where(number, number, np.nan)

    lat, sd = (means(name, level * sites + site, levels * sites) for name in ("lat", "sd"))
    lost = (level * sites + site)[np.isinf(values["lat"])]
    lat[lost] = np.where(np.isnan(lat[lost]), np.inf, lat[lost])
    return PacedMap(
        [values[name][0] for name in PACING],
        np.column_stack([means(axis, site, sites) for axis in "xyz"]),
        means("s2", level, levels),
        lat.reshape(levels, sites),
        None if np.isnan(sd).all() else sd.reshape(levels, sites),
        refractory=np.column_stack([means(f"erp {end}", site, sites) for end in ("low", "high")]),
        duration=means("apd", site, sites),
    )


def _words(table: Table, index: int) -> NDArray[np.str_]:
    """Cut short, since NumPy gives every cell the room of the longest."""
    return np.array([name_key(cell)[:MAX_NAME] for cell in table.column(index)])


def _grouped(keys: NDArray[Any]) -> Ints:
    """A number for each distinct row, in order of first appearance."""
    first, group = np.unique(keys, axis=0, return_index=True, return_inverse=True)[1:]
    return np.argsort(np.argsort(first))[group.ravel()]


def _quoted(table: Table, bad: _checks.Bools) -> str:
    return repr((table.separator or ",").join(table.rows[int(np.argmax(bad))])[:80])
