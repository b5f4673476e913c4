"""Annotated beats as a folder of files, and as figures."""

import warnings
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from ..errors import InputError
from ..io.map_csv import write_map
from ..io.spreadsheet import csv_text
from ..mapping.lat_map import LatMap
from ..mapping.marks import Marks
from ..report.content import Report
from . import reporting_marks
from .illustrated import Illustrated, made_with

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class MarksReport(Illustrated):
    """The files, the page and the figures of what `annotate` found."""

    FILES = ("annotations.csv", "map.csv", "summary.json", "report.html")

    def __init__(self, marks: Marks) -> None:
        if not isinstance(marks, Marks):
            raise InputError("marks must be what annotate returned")
        self.marks = marks

    @cached_property
    def summary(self) -> dict[str, Any]:  # type: ignore[override]
        return _summary(self.marks, self._map)

    def _write_numbers(self, folder: Path) -> None:
        _write_table(folder / "annotations.csv", self.marks)
        if self._map is not None:
            write_map(folder / "map.csv", self._map)

    def beat_figure(self, beat: int) -> "Figure":
        """One beat's samples, fit and time. It needs no display."""
        from ..report.figures import chart_figure

        return chart_figure(reporting_marks.beat_chart(self.marks, beat))

    def _describe(self) -> Report:
        return reporting_marks.describe(self.marks, self._map)

    @cached_property
    def _map(self) -> LatMap | None:
        if self.marks.source.positions is None:
            return None
        try:
            return self.marks.to_map()
        except InputError as error:
            warnings.warn(f"there is no map: {error}", RuntimeWarning, stacklevel=4)
            return None


def _write_table(path: Path, marks: Marks) -> None:
    names = [marks.source.name(row) for row in range(len(marks.source))]
    columns: dict[str, list[Any]] = {"signal": [names[row] for row in marks.row.tolist()]}
    for name in ("lat", "sd", "sd_noise", "t25", "t75", "second_lat", "reference"):
        columns[f"{name}_ms"] = _cells(getattr(marks, name), ".3f")
    columns |= {name: _cells(getattr(marks, name), ".4g") for name in ("amplitude", "noise", "snr")}
    for name in ("clipped_samples", "double", "truncated", "no_signal", "unreadable"):
        columns[name] = getattr(marks, name).astype(int).tolist()
    rows = [columns, *zip(*columns.values(), strict=True)]
    path.write_bytes(csv_text(rows).encode(errors="replace"))


def _cells(values: Any, form: str) -> list[float | None]:
    """Rounded. NaN, the one value that differs from itself, is an empty cell."""
    return [float(format(value, form)) if value == value else None for value in values.tolist()]


def _summary(marks: Marks, lat_map: LatMap | None) -> dict[str, Any]:
    source, sd = marks.source, marks.sd[np.isfinite(marks.sd)]
    summary: dict[str, Any] = {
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
        **made_with(),
    }
    if source.continuous:
        summary["channels"] = reporting_marks.channel_rows(marks)
    return summary
