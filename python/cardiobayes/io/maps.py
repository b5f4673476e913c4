"""Activation maps from any supported file: finding the format, and choosing among its maps."""

import os
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from itertools import takewhile
from pathlib import Path

import numpy as np

from ..errors import InputError
from ..mapping.lat_map import MAX_POINTS, LatMap, name_key
from . import carto_export, ensite_precision, ensite_x, map_csv, map_xlsx, openep, vertex_times
from .export_files import ExportFiles, archive_files, file_text, folder_files, is_archive
from .files import checked_size, reading
from .map_csv import write_map
from .map_records import MapOptions, MapSource, NoMapError, Records
from .map_table import map_options

__all__ = ["MapSummary", "list_maps", "read_map", "write_map"]

_TEXT_SUFFIXES = (".csv", ".tsv", ".tab", ".txt", "")
_START_BYTES = 65_536


@dataclass(frozen=True)
class MapSummary:
    """One map in a file. `problem` is why `read_map` would refuse it, or None."""

    name: str
    format: str
    usable: int = 0
    dropped: dict[str, int] = field(default_factory=dict)
    problem: str | None = None
    lat_range: tuple[float, float] | None = None  #: of the usable points, in ms
    surfaces: dict[str, int] = field(default_factory=dict)  #: usable points on each named one


def read_map(
    path: str | os.PathLike[str],
    *,
    name: str | None = None,
    unit: str | None = None,
    time_unit: str | None = None,
    decimal: str | None = None,
    negative_times: bool = False,
) -> LatMap:
    """Read activation times from a table, a CARTO, OpenEP or EnSite export, or a mesh.

    Points without a valid time are left out, and counted by reason in the map's `dropped`.

    Parameters
    ----------
    path : a file, or an export's folder or ZIP archive
    name : the map, sheet, column or array to read, where there are several
    unit : "mm", "cm", "m" or "um", for a table or mesh that does not state it
    time_unit : "ms", "s" or "us", likewise
    decimal : "," or ".", for a table in which 1,234 could mean either
    negative_times : take values between -100 and 0 for times, although pace-match maps hold such
    """
    options = map_options(name, unit, time_unit, decimal, negative_times)
    with reading(Path(path).absolute()), _sources(Path(path), options) as sources:
        if name is not None:
            sources = [_named(sources, name)]
        outcomes = [_screen(source, options) for source in sources]
        # A map that is merely empty is no rival. One that was refused might be the one meant.
        rivals = [
            (summary, records)
            for source, (summary, records) in zip(sources, outcomes, strict=True)
            if (summary.usable or records is None) and (name is not None or not source.by_name_only)
        ]
        if len(rivals) == 1 and (records := rivals[0][1]) is not None:
            return records.to_map()
        summaries = [summary for summary, _ in outcomes]
        if len(summaries) == 1:
            raise InputError(str(summaries[0].problem))
        listing = "".join(
            f"\n  {s.name!r}: {s.problem or f'{s.usable:,} usable points'}" for s in summaries
        )
        if any(summary.usable for summary in summaries):
            raise InputError(f"it holds several maps; choose one with name={listing}")
        raise InputError(f"none of its maps can be used{listing}")


def list_maps(
    path: str | os.PathLike[str],
    *,
    unit: str | None = None,
    time_unit: str | None = None,
    decimal: str | None = None,
    negative_times: bool = False,
) -> list[MapSummary]:
    """Every map in a file, usable or not, with the keywords of `read_map`.

    A mesh or an export without maps gives an empty list. Only an unreadable file raises.
    """
    options = map_options(None, unit, time_unit, decimal, negative_times)
    with reading(Path(path).absolute()):
        try:
            with _sources(Path(path), options) as sources:
                return [_screen(source, options)[0] for source in sources]
        except NoMapError:
            return []


@contextmanager
def _sources(path: Path, options: MapOptions) -> Iterator[list[MapSource]]:
    if path.is_dir():
        yield _export_sources(folder_files(path), options)
        return
    suffix = path.suffix.lower()
    # Archives and HDF5 are read in part, so they may be of any size.
    if suffix not in (".zip", ".mat") or not path.is_file():
        checked_size(path)
    with path.open("rb") as file:
        start = file.read(512)
    if suffix in (".xls", ".xlsb", ".ods", ".numbers") or start.startswith(b"\xd0\xcf\x11\xe0"):
        raise InputError("this kind of workbook is not read; save it as .xlsx without a password")
    if suffix in (".xlsx", ".xlsm"):
        yield map_xlsx.sources(path, options)
    elif suffix == ".zip" or (is_archive(start) and not path.name.lower().endswith(".nii.gz")):
        with archive_files(path) as files:
            yield _export_sources(files, options)
    elif suffix == ".mat":
        yield openep.sources(path, options)
    elif suffix in _TEXT_SUFFIXES:
        yield _text_sources(path, options)
    else:
        from .meshes import read_mesh

        yield vertex_times.sources(read_mesh(path, unit=options.unit), options)


def _text_sources(path: Path, options: MapOptions) -> list[MapSource]:
    """A vendor's file is read with its neighbours, which hold its windows or its other parts."""
    start = file_text(path, _START_BYTES)
    if carto_export.recognises(path.name, start):
        return carto_export.sources(folder_files(path.parent, 0), [path.name], options)
    if ensite_x.recognises(start):
        return ensite_x.sources(folder_files(path.parent, 0), [path.name])
    if ensite_precision.recognises(start):
        files = folder_files(path.parent, 0)
        parts = files.matching(ensite_precision.FILE_NAMES)
        return ensite_precision.sources(
            files, parts if path.name in parts else [path.name], path.name
        )
    return map_csv.sources(file_text(path), options)


def _export_sources(files: ExportFiles, options: MapOptions) -> list[MapSource]:
    sources = [
        *carto_export.sources(files, files.matching(carto_export.FILE_NAMES), options),
        *ensite_x.sources(files, files.matching(ensite_x.FILE_NAMES)),
        *ensite_precision.sources(files, files.matching(ensite_precision.FILE_NAMES)),
    ]
    if not sources:
        raise NoMapError(
            "it holds no points from CARTO (*_car.txt) or EnSite (Map_*.csv, DxL_*.csv); "
            "export the study's maps as text, or give the path of a map file itself"
        )
    # Enclosing folders are often named after the patient, and are needed only to tell maps apart.
    levels = zip(*(source.name.split("/")[:-1] for source in sources), strict=False)
    shared = sum(len(level[0]) + 1 for level in takewhile(lambda x: len(set(x)) == 1, levels))
    return [replace(source, name=source.name[shared:]) for source in sources]


def _named(sources: list[MapSource], name: str) -> MapSource:
    """The map with this name: exactly, in any letter case, or as one part of a longer name."""
    key = name_key(name)
    for matches in (
        [s for s in sources if s.name == name],
        [s for s in sources if name_key(s.name) == key],
        [s for s in sources if key in map(name_key, s.name.split("/"))],
    ):
        if len(matches) == 1:
            return matches[0]
    names = ", ".join(repr(source.name) for source in sources)
    raise InputError(f"name={name!r} does not pick out one map; choose from {names}")


def _screen(source: MapSource, options: MapOptions) -> tuple[MapSummary, Records | None]:
    """A map's summary, and its records unless it is refused as a whole."""
    try:
        if source.fixed_units and {options.unit, options.time_unit} - {None, "mm", "ms"}:
            raise InputError(f"{source.format} defines its units; leave out unit and time_unit")
        records = source.load()
        records.drop_outliers()
        if records.kept.sum() > MAX_POINTS:
            raise InputError(f"it has {records.kept.sum():,} points; thin it to {MAX_POINTS:,}")
    except InputError as error:
        return MapSummary(source.name, source.format, problem=str(error)), None
    usable = int(records.kept.sum())
    problem = None
    if not records.dropped and not usable:
        problem = "it has no points; export a map that has some"
    elif not usable:
        reasons = "; ".join(f"{reason}: {count:,}" for reason, count in records.dropped.items())
        problem = f"it has no usable point ({reasons}); export a map with annotated points"
    summary = MapSummary(source.name, source.format, usable, records.dropped, problem)
    if usable:
        lat = records.lat[records.kept]
        summary = replace(summary, lat_range=(float(lat.min()), float(lat.max())))
    if usable and records.surface is not None:
        named = Counter(filter(None, np.asarray(records.surface)[records.kept].tolist()))
        summary = replace(summary, surfaces=dict(named))
    return summary, records
