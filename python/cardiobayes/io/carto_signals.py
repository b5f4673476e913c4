"""The electrograms of a CARTO 3 study export.

Each point's XML file names an ECG export, which several points may share: 2.5 s of every channel
at 1 kHz, as whole numbers with a gain. The mapping channel is named in one file or the other.
"""

import re
from collections import defaultdict
from functools import cache
from html import unescape

import numpy as np

from .._checks import Floats
from ..errors import InputError, naming
from ..mapping.electrograms import Kind, check_size, row_named
from .carto_export import PointList, element, map_stem
from .export_files import ExportFiles
from .map_records import MISSING_RECORD, UNREADABLE
from .mesh_bytes import scan
from .signal_records import SignalRecords
from .typed_numbers import numbers

RATE = 1000.0
NO_CHANNEL = "mapping channel not exported"
_HEAD_BYTES = 65_536
_CHANNEL = re.compile(r"(\S.{0,60}?)\(\d++\)")


def read_signals(
    files: ExportFiles, paths: list[str], name: str | None, kind: Kind
) -> SignalRecords:
    """`paths` are the export's lists of points, of which `name` picks one."""
    path = _chosen(files, paths, name)
    points, folder = PointList(files, path), path[: path.rfind("/") + 1]
    count = len(points.ids)
    times = np.full((count, 4), np.nan)
    wanted = defaultdict(list)

    @cache  # any number of rows can name one file
    def elements(file: str) -> list[dict[str, str]]:
        text = files.text(file) if file in files else ""
        return [element(text, tag) for tag in ("Annotations", "WOI", "ECG")]

    for point, file in enumerate(points.files):
        marks, window, ecg = elements(file)
        cells = [marks.get(f"{which}_Annotation", "") for which in ("Reference", "Map")]
        times[point] = numbers([*cells, window.get("From", ""), window.get("To", "")])
        if (export := folder + unescape(ecg.get("FileName", ""))) in files:
            wanted[export].append((point, unescape(ecg.get(f"{kind.title()}MappingChannel", ""))))

    signals, found, exported = np.empty((count, 0)), np.zeros(count, bool), np.zeros(count, bool)
    for export, users in wanted.items():
        with naming(export.removeprefix(folder)):
            channels, mapping, counts, gain = _ecg_export(files.data(export), kind)
            if not signals.size:
                check_size(count * len(counts))
                signals = np.full((count, len(counts)), np.nan)
            if len(counts) != signals.shape[1]:
                raise InputError(
                    f"it has {len(counts):,} samples, and the first has {signals.shape[1]:,}; "
                    "one is cut short, so copy the export again"
                )
        for point, channel in users:
            exported[point], found[point] = True, (channel or mapping) in channels
            if found[point]:
                signals[point] = gain * counts[:, channels.index(channel or mapping)]

    records = SignalRecords(signals, RATE, kind, points.ids, positions=points.positions)
    records.set_marks(times[:, 0], times[:, 1], times[:, 2:])
    records.drop(UNREADABLE, points.broken)
    records.drop(MISSING_RECORD, ~exported)
    records.drop(NO_CHANNEL, ~found)
    records.dropped[MISSING_RECORD] += points.absent
    return records


def _chosen(files: ExportFiles, paths: list[str], name: str | None) -> str:
    if not paths:
        raise InputError("it holds no map from CARTO (*_car.txt); give the path of a signal file")
    if name is None:
        paths = [p for p in paths if len(files.text(p, 4096).strip().splitlines()) > 1] or paths[:1]
    names = [map_stem(path).rpartition("/")[2] for path in paths]
    if name is None and len(paths) > 1:
        listing = ", ".join(map(repr, names))
        raise InputError(f"it holds several maps; choose one with name= from {listing}")
    return paths[0 if name is None else row_named(names, name, "map")]


def _ecg_export(data: bytes, kind: Kind) -> tuple[list[str], str, Floats, float]:
    """The channels, the mapping channel if it is named, counts (samples, channels), and mV each."""
    lines = data[:_HEAD_BYTES].splitlines(keepends=True)[:8]
    texts = [line.decode("utf-8-sig", errors="replace") for line in lines]
    heading = next(
        (n for n, t in enumerate(texts) if "=" not in t and _CHANNEL.match(t.lstrip())), 0
    )
    head = "".join(texts[:heading])
    stated = re.search(r"\(gain\)\s*=\s*(\S+)", head, re.IGNORECASE)
    gain = numbers([stated[1]])[0] if stated else np.nan
    if not 0 < gain < np.inf:
        raise InputError("it lacks the gain or the channels of an ECG export; export it again")
    channels = _CHANNEL.findall(texts[heading])
    rows = scan(data, sum(map(len, lines[: heading + 1])), integers=True)
    if not len(rows.widths) or (rows.widths != len(channels)).any():
        raise InputError(f"its rows do not all have {len(channels)} numbers; copy the export again")
    named = re.search(
        rf"{kind} Mapping Channel=(.{{0,100}}?)\s*(?:(?:\w{{1,20}} Mapping|Reference) Channel=|$)",
        head,
        re.IGNORECASE | re.MULTILINE,
    )
    return channels, named[1] if named else "", rows.values.reshape(-1, len(channels)), gain
