"""Annotated beats as a folder of files, and as figures."""

import csv
import json
import warnings
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from .. import __version__
from .._archive import PathLike, replacing
from .._native import instruction_set
from ..errors import InputError
from ..io.map_csv import write_map
from ..io.map_table import FORMULA
from ..mapping.lat_map import LatMap
from ..mapping.marks import Marks
from ..report.content import Section
from ..report.page import page
from . import reporting_marks
from .result import _explaining, claim_folder

if TYPE_CHECKING:
    from matplotlib.figure import Figure

FILES = ("annotations.csv", "map.csv", "summary.json", "report.html")


def save_marks(
    marks: Marks, folder: PathLike, *, overwrite: bool = False, report: bool = True
) -> list[Path]:
    """Write every beat, a summary, a report and, if the signals have positions, a map."""
    target = claim_folder(folder, overwrite, FILES)
    lat_map = _map_if_any(marks)
    with _explaining(target):
        with replacing(target / "annotations.csv") as path:
            _write_table(path, marks)
        for stale in FILES[1:]:
            (target / stale).unlink(missing_ok=True)
        if lat_map is not None:
            with replacing(target / "map.csv") as path:
                write_map(path, lat_map)
        with replacing(target / "summary.json") as path:
            path.write_text(json.dumps(_summary(marks, lat_map), indent=1) + "\n", encoding="utf-8")
        if report:
            text = page(reporting_marks.describe(marks, lat_map))
            with replacing(target / "report.html") as path:
                path.write_text(text, encoding="utf-8", errors="replace")
    return [target / name for name in FILES if (target / name).exists()]


def marks_figure(marks: Marks, which: str | int = "beats") -> "Figure":
    """One beat by its number, or a figure of the report by its name. It needs no display.

    The names are "beats", "flagged", "uncertainty", "recording", "comparison" and "map", as far as
    these marks have them.
    """
    from ..report.figures import figure

    if not isinstance(which, str):
        section = Section("", "", charts=[reporting_marks.beat_chart(marks, which)])
        return figure(section, reporting_marks.NO_SHAPE)
    report = reporting_marks.describe(marks, _map_if_any(marks) if which == "map" else None)
    if which not in report.sections:
        names = ", ".join(report.sections)
        raise InputError(f"these marks have no figure {which!r}; choose from {names}")
    return figure(report.sections[which], report.shape)


def _map_if_any(marks: Marks) -> LatMap | None:
    if marks.source.positions is None:
        return None
    try:
        return marks.to_map()
    except InputError as error:
        warnings.warn(f"there is no map: {error}", RuntimeWarning, stacklevel=3)
        return None


def _write_table(path: Path, marks: Marks) -> None:
    names = [marks.source.name(row) for row in range(len(marks.source))]
    names = [f"'{name}" if FORMULA.match(name.lstrip()) else name for name in names]
    columns: dict[str, list[Any]] = {"signal": [names[row] for row in marks.row.tolist()]}
    for name in ("lat", "sd", "sd_noise", "t25", "t75", "second_lat", "reference"):
        columns[f"{name}_ms"] = _cells(getattr(marks, name), ".3f")
    columns |= {name: _cells(getattr(marks, name), ".4g") for name in ("amplitude", "noise", "snr")}
    for name in ("clipped_samples", "double", "truncated", "no_signal", "unreadable"):
        columns[name] = getattr(marks, name).astype(int).tolist()
    with path.open("w", encoding="utf-8", errors="replace", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(columns)
        writer.writerows(zip(*columns.values(), strict=True))


def _cells(values: Any, form: str) -> list[str]:
    """NaN, the one value that differs from itself, is an empty cell."""
    return [format(value, form) if value == value else "" for value in values.tolist()]


def _summary(marks: Marks, lat_map: LatMap | None) -> dict[str, Any]:
    source, sd = marks.source, marks.sd[np.isfinite(marks.sd)]
    summary = {
        "format_version": 1,
        "kind": source.kind,
        "rate_hz": source.rate,
        "signals": len(source),
        "not_read": source.dropped,
        "beats": len(marks),
        "timed": len(sd),
        "median_sd_ms": float(np.median(sd)) if len(sd) else None,
        "flags": {name: int(which.sum()) for name, which in marks.flags.items()},
        "map": None if lat_map is None else {"points": len(lat_map), "dropped": lat_map.dropped},
        "options": marks.options,
        "versions": {"cardiobayes": __version__, "numpy": np.__version__},
        "instruction_set": instruction_set,
    }
    if source.continuous:
        summary["channels"] = reporting_marks.channel_rows(marks)
    return summary
