"""Recorded electrograms, with what is known of where and when they were taken."""

from collections.abc import Mapping, Sequence
from typing import Literal, get_args

import numpy as np
from numpy.typing import ArrayLike

from .. import _checks
from .._checks import Floats
from ..errors import InputError
from .lat_map import name_key

Kind = Literal["bipolar", "unipolar"]

MAX_VALUES = 500_000_000
MAX_SIGNALS = 2_000_000
FEWEST_SAMPLES = 8
LOWEST_RATE, HIGHEST_RATE = 200.0, 20_000.0
LONGEST_BEAT_MS = 5000.0


class Electrograms:
    """Signals of equal length. Times are in ms from sample 0, and NaN is a missing value.

    Parameters
    ----------
    signals : (rows, samples) or (samples,), in any unit
    rate : samples per second
    kind : "bipolar" or "unipolar"
    continuous : whether each row is a long recording of many beats, and not one beat
    names : a label for each row; its number by default
    positions : (rows, 3) in mm
    reference : the time that a map counts from, for all rows or for each
    window : the times (start, end) between which to look, for all rows or for each
    system_lat : the mapping system's own mark in each row, for comparison
    dropped : for each reason, how many records of the source were left out
    """

    def __init__(
        self,
        signals: ArrayLike,
        rate: float,
        *,
        kind: Kind = "bipolar",
        continuous: bool = False,
        names: Sequence[str] | None = None,
        positions: ArrayLike | None = None,
        reference: ArrayLike | None = None,
        window: ArrayLike | None = None,
        system_lat: ArrayLike | None = None,
        dropped: Mapping[str, int] | None = None,
    ) -> None:
        check_size(getattr(signals, "size", 0))
        if isinstance(signals, np.ma.MaskedArray):
            signals = np.ma.filled(signals.astype(float), np.nan)
        self.signals = np.atleast_2d(_checks.floats("signals", signals))
        rows = len(self.signals)
        if self.signals.ndim != 2 or not rows or self.signals.shape[1] < FEWEST_SAMPLES:
            raise InputError(
                f"signals has shape {self.signals.shape}; give (beats, samples), with time along "
                f"each row and at least {FEWEST_SAMPLES} samples"
            )
        if rows > MAX_SIGNALS:
            raise InputError(f"there are {rows:,} signals; give at most {MAX_SIGNALS:,} at a time")
        self.rate = float(_checks.finite("rate", rate, ()))
        if not LOWEST_RATE <= self.rate <= HIGHEST_RATE:
            raise InputError(
                f"rate is {self.rate:g}; give it in Hz, from {LOWEST_RATE:g} to {HIGHEST_RATE:g}, "
                "and resample a signal that is outside that range"
            )
        self.kind, self.continuous = checked_kind(kind), bool(continuous)
        self.names = None if names is None else [str(name) for name in names]
        if self.names is not None and len(self.names) != rows:
            raise InputError(f"there are {len(self.names):,} names; give one per signal ({rows:,})")
        self.positions = None if positions is None else _checks.floats("positions", positions)
        if self.positions is not None and self.positions.shape != (rows, 3):
            raise InputError(
                f"positions has shape {self.positions.shape}; give one per signal, ({rows}, 3)"
            )
        self.reference = _times("reference", reference, rows)
        self.system_lat = _times("system_lat", system_lat, rows)
        self.window = None if window is None else _windows(window, rows)
        self.dropped = dict(dropped or {})

    @property
    def duration(self) -> float:
        """Of each row, in ms."""
        return 1000 * self.signals.shape[1] / self.rate

    def name(self, row: int) -> str:
        return str(row) if self.names is None else self.names[row]

    def __len__(self) -> int:
        return len(self.signals)

    def __repr__(self) -> str:
        what = "recordings" if self.continuous else "beats"
        return (
            f"Electrograms({len(self):,} {self.kind} {what} of {self.duration:,.0f} ms "
            f"at {self.rate:g} Hz)"
        )


def check_size(values: int) -> None:
    if values > MAX_VALUES:
        raise InputError(
            f"the signals hold {values:,} samples, and the limit is {MAX_VALUES:,}; "
            "take fewer channels or a shorter time"
        )


def checked_kind(kind: Kind) -> Kind:
    if kind not in get_args(Kind):
        raise InputError(f"kind is {kind!r}; give 'bipolar' or 'unipolar'")
    return kind


def row_named(names: Sequence[str], wanted: str, item: str = "channel") -> int:
    """The one row with this name, in any letter case."""
    rows = [row for row, name in enumerate(names) if name_key(name) == name_key(wanted)]
    if len(rows) != 1:
        known = ", ".join(repr(name[:40]) for name in names[:30]) + (", ..." if names[30:] else "")
        raise InputError(f"{wanted!r} does not pick out one {item}; choose from {known}")
    return rows[0]


def _times(name: str, values: ArrayLike | None, rows: int) -> Floats | None:
    if values is None:
        return None
    return _checks.one_each(name, _checks.floats(name, values), rows, "signal")


def _windows(window: ArrayLike, rows: int) -> Floats:
    ends = _checks.floats("window", window)
    if ends.shape not in ((2,), (rows, 2)):
        raise InputError(
            f"window has shape {ends.shape}; give (start, end) in ms, or that for each signal"
        )
    ends = np.broadcast_to(ends, (rows, 2))
    if (wrong := ~(ends[:, 0] < ends[:, 1])).any():
        row = int(wrong.argmax())
        raise InputError(
            f"the window of signal {row} is {ends[row].tolist()}; its start must be before its end"
        )
    return ends
