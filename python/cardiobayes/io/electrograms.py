"""Electrograms from any supported file."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import get_args

from .. import _checks
from .._checks import Floats
from ..errors import InputError
from ..mapping.electrograms import Electrograms, Kind, checked_kind
from . import carto_export, carto_signals, openep, signal_arrays, signal_table, wfdb_record
from .export_files import ExportFiles, archive_files, file_text, folder_files
from .files import checked_size, reading
from .mat_file import NoVariableError
from .signal_records import SignalRecords
from .signal_table import Direction

_TEXT_SUFFIXES = (".csv", ".tsv", ".tab", ".txt")


def read_electrograms(
    path: str | os.PathLike[str],
    *,
    rate: float | None = None,
    kind: Kind | None = None,
    name: str | None = None,
    channels: Sequence[str] | None = None,
    time_runs: Direction | None = None,
) -> Electrograms:
    """Read signals for `annotate`, with any positions, references and windows that come with them.

    Parameters
    ----------
    path : a WFDB record on this machine; a CARTO export's folder, ZIP or ``*_car.txt``; an OpenEP
        or ``ts`` MATLAB file; ``.npy`` or ``.npz``; or delimited text
    rate : in Hz, for a file that does not state it
    kind : "bipolar" or "unipolar". It chooses between the signals of CARTO and OpenEP, and
        otherwise says what the signals are. By default bipolar, but unipolar for ``ts``.
    name : the map, where a CARTO export has several
    channels : the names of the channels or points to keep. By default all but surface ECG leads.
    time_runs : "down" or "across", for a table that does not show it
    """
    if "://" in str(path):
        raise InputError("only files on this machine are read; download the record first")
    if time_runs not in (None, *get_args(Direction)):
        raise InputError(f"time_runs is {time_runs!r}; give 'down' or 'across'")
    rate = None if rate is None else float(_checks.positive("rate", rate, ()))
    if channels is not None:
        channels = [channels] if isinstance(channels, str) else list(map(str, channels))
    kind = None if kind is None else checked_kind(kind)
    with reading(Path(path).absolute()):
        return _records(Path(path), rate, kind, name, time_runs).electrograms(rate, channels)


def read_positions(path: str | os.PathLike[str]) -> Floats:
    """Electrodes' positions in mm, from a table with columns x, y and z."""
    with reading(Path(path).absolute()):
        return signal_table.read_positions(file_text(Path(path)))


def _records(
    path: Path, rate: float | None, given: Kind | None, name: str | None, runs: Direction | None
) -> SignalRecords:
    kind, suffix = given or "bipolar", path.suffix.lower()

    def carto(files: ExportFiles, paths: list[str] | None = None) -> SignalRecords:
        lists = paths or files.matching(carto_export.FILE_NAMES)
        return carto_signals.read_signals(files, lists, name, kind)

    if path.is_dir():
        return carto(folder_files(path))
    header = path.with_suffix(".hea")
    if suffix in (".hea", ".dat", "") and header.is_file():
        return wfdb_record.read_signals(header, kind)
    if suffix not in (".zip", ".mat", ".npy", ".npz") or not path.is_file():
        checked_size(path)
    if suffix == ".zip":
        with archive_files(path) as files:
            return carto(files)
    if carto_export.map_stem(path.name) != path.name:
        return carto(folder_files(path.parent, 0), [path.name])
    if suffix == ".mat":
        return _matlab(path, given)
    if suffix in (".npy", ".npz"):
        return signal_arrays.read_numpy(path, kind)
    if suffix not in _TEXT_SUFFIXES:
        raise InputError(
            "signals are not read from this kind of file; give a WFDB record with its .hea, a "
            "CARTO export, or a .mat, .npy, .npz or .csv file"
        )
    text = file_text(path)
    if text.startswith("ECG_Export"):
        raise InputError("it is one point of a CARTO export; give the export's folder")
    return signal_table.read_signals(text, kind, runs, rate)


def _matlab(path: Path, kind: Kind | None) -> SignalRecords:
    try:
        return openep.read_signals(path, kind or "bipolar")
    except NoVariableError:
        pass
    try:
        return signal_arrays.read_time_series(path, kind or "unipolar")
    except NoVariableError:
        raise InputError(
            "it has neither OpenEP's struct 'userdata' nor a time series 'ts'; "
            "save other signals as .csv or .npy"
        ) from None
