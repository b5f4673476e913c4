"""From a file's records to a map: which points are dropped, and why. Shared by all formats."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from .._checks import FARTHEST, Bools, Floats
from ..errors import InputError
from ..mapping.lat_map import LatMap
from .mesh_units import likely_unit

UNREADABLE = "unreadable record"
NO_POSITION = "no valid position"
NO_TIME = "no valid time"
NO_SD = "no valid sd"
EXCLUDED = "excluded by the operator or the mapping system"
OUTSIDE_WINDOW = "outside the window of interest"
LANDMARK = "landmark without a signal"
SUMMARY_ROW = "summary row"
MISSING_RECORD = "listed but absent from the export"
FAR_POSITION = "position far from all others"
FAR_TIME = "time far from all others"

# What mapping systems and people write for "no time". CARTO's -10000 is -8000 as an annotation.
SENTINELS = (-99999, -10000, -9999, -8000, -999, 999, 9999, 10000, 99999)
_SENTINEL_GAP_MS = 500.0
FAR_MM = 500.0
FAR_MS = 2000.0
_POINTS_TO_JUDGE_SIZE = 10


@dataclass(frozen=True)
class MapOptions:
    """The keywords of `read_map`."""

    name: str | None = None
    unit: str | None = None
    time_unit: str | None = None
    decimal: str | None = None
    negative_times: bool = False


class NoMapError(InputError):
    """The file is sound, and holds nothing like a map."""


class Records:
    """A map's points in mm and ms, with NaN for what is missing, as they are screened.

    A point is counted once, under the first reason that applies.

    Parameters
    ----------
    lat : in units of `ms_per_unit`, since sentinels are recognised as they were written
    faulty : records to drop before their values are looked at, by reason
    units_stated : whether lengths, and times, are in a known unit and not an assumed one
    """

    def __init__(
        self,
        positions: ArrayLike,
        lat: Floats,
        *,
        ms_per_unit: float = 1.0,
        faulty: dict[str, Bools] | None = None,
        units_stated: tuple[bool, bool] = (True, True),
    ) -> None:
        self.positions = np.asarray(positions, dtype=np.float64).reshape(-1, 3)
        self.lat = lat * ms_per_unit
        self.surface: ArrayLike | None = None
        self.sd: Floats | None = None
        self.units_stated = units_stated
        self.kept = np.ones(len(lat), dtype=bool)
        self.dropped: dict[str, int] = {}
        for reason, which in (faulty or {}).items():
            self.drop(reason, which)
        self.drop(NO_POSITION, ~np.all(np.isfinite(self.positions), axis=1))
        self.drop(NO_TIME, ~np.isfinite(self.lat))
        # On an arbitrary clock, a sentinel's value is a real time if the others surround it.
        sentinel = np.isin(lat, SENTINELS)
        if (self.kept & ~sentinel).any():
            middle = np.median(self.lat[self.kept & ~sentinel])
            sentinel &= np.abs(self.lat - middle) > _SENTINEL_GAP_MS
        self.drop(NO_TIME, sentinel)

    def drop(self, reason: str, which: Bools) -> None:
        self.count(reason, int(np.count_nonzero(which & self.kept)))
        self.kept &= ~which

    def count(self, reason: str, points: int) -> None:
        if points:
            self.dropped[reason] = self.dropped.get(reason, 0) + points

    def drop_outside_window(self, start: Floats, end: Floats) -> None:
        """Drop times outside each point's window, whose ends belong to it, if it has one."""
        self.drop(OUTSIDE_WINDOW, (start < end) & ((self.lat < start) | (self.lat > end)))

    def refuse_pace_match(self, options: MapOptions) -> None:
        """CARTO stores a pace map's match, in per cent and negated, where times would be.

        Call this before applying windows, which would hide the pattern.
        """
        values = self.lat[self.kept]
        if options.negative_times or not (values < 0).any():
            return
        possible = (values >= -100) & (values <= 0)
        if possible.all() or np.mean(possible & (values <= -50)) >= 0.9:
            raise InputError(
                f"its values (median {np.median(values):g}) lie between -100 and 0, as the "
                "percentages of a pace-match map do; if they are activation times, pass "
                "negative_times=True"
            )

    def drop_outliers(self) -> None:
        """Drop what cannot belong to the same heart and beat, once the units look right."""
        if not self.kept.any():
            return
        offsets = self.positions - np.median(self.positions[self.kept], axis=0)
        distance = np.linalg.norm(offsets, axis=1)
        delay = np.abs(self.lat - np.median(self.lat[self.kept]))
        # Medians give the diameter of a shell and the range of even times, whatever strays.
        self._check_units(2 * np.median(distance[self.kept]), 4 * np.median(delay[self.kept]))
        self.drop(FAR_POSITION, distance > FAR_MM)
        self.drop(NO_POSITION, np.any(np.abs(self.positions) > FARTHEST, axis=1))
        self.drop(FAR_TIME, delay > FAR_MS)

    def to_map(self) -> LatMap:
        kept = self.kept
        return LatMap(
            self.positions[kept],
            self.lat[kept],
            None if self.surface is None else np.asarray(self.surface)[kept],
            None if self.sd is None else self.sd[kept],
            self.dropped,
        )

    def _check_units(self, width: float, duration: float) -> None:
        enough = np.count_nonzero(self.kept) >= _POINTS_TO_JUDGE_SIZE
        length_stated, time_stated = self.units_stated
        if width > 2 * FAR_MM or (enough and 0 < width < (0.5 if length_stated else 12)):
            likely = likely_unit(width)
            remedy = (
                "correct the positions or their unit"
                if length_stated or likely is None
                else f"if they are in {likely}, pass unit={likely!r}"
            )
            raise InputError(f"its points span about {width:.3g} mm, unlike a heart; {remedy}")
        if duration > 2 * FAR_MS or (enough and not time_stated and 0 < duration < 1):
            likely = "us" if duration > FAR_MS else "s"
            remedy = (
                "correct the stated unit of time"
                if time_stated
                else f"if they are activation times in {likely}, pass time_unit={likely!r}"
            )
            raise InputError(f"its times span about {duration:.3g} ms, unlike one beat; {remedy}")


@dataclass(frozen=True)
class MapSource:
    """One map in a file, read only when it is wanted.

    One that is `by_name_only` is never chosen for the user. One with `fixed_units` is in a
    format that defines them.
    """

    name: str
    format: str
    load: Callable[[], Records]
    by_name_only: bool = False
    fixed_units: bool = True
