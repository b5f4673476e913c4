"""From a file's signals to electrograms: which are dropped, and why. Shared by all formats."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from .._checks import Bools, Floats
from ..errors import InputError
from ..mapping.electrograms import LONGEST_BEAT_MS, Electrograms, Kind, row_named


@dataclass
class SignalRecords:
    """The arguments of `Electrograms`, as far as a file gives them."""

    signals: Floats
    rate: float | None
    kind: Kind
    names: list[str] | None = None
    continuous: bool | None = None  # by default, if the rows are too long for one beat
    positions: Floats | None = None
    reference: Floats | None = None
    window: Floats | None = None
    system_lat: Floats | None = None
    dropped: Counter[str] = field(default_factory=Counter)
    _reasons: list[tuple[str, Bools]] = field(default_factory=list)

    def set_marks(self, reference: Floats, mark: Floats, window: Floats) -> None:
        """A mapping system's times in ms, with the window counted from the reference."""
        known = reference >= 0  # its values for "none" are negative
        self.continuous = False
        self.reference = np.where(known, reference, np.nan) if known.any() else None
        self.system_lat = np.where(mark >= 0, mark, np.nan)
        stated = known & (window[:, 0] < window[:, 1])
        self.window = np.where(stated[:, None], reference[:, None] + window, [-np.inf, np.inf])

    def drop(self, reason: str, which: Bools) -> None:
        """A signal is counted once, under the first reason that applies."""
        self._reasons.append((reason, which))

    def electrograms(self, rate: float | None, channels: Sequence[str] | None) -> Electrograms:
        if rate is None and self.rate is None:
            raise InputError("it does not say how fast it was sampled; pass rate, in Hz")
        if rate is not None and self.rate is not None and not np.isclose(rate, self.rate, 1e-2):
            raise InputError(f"it says that its rate is {self.rate:g} Hz; leave out rate={rate:g}")
        hertz = self.rate if rate is None else rate
        assert hertz is not None
        kept, dropped = np.ones(len(self.signals), bool), self.dropped.copy()
        for reason, which in self._reasons if channels is None else ():
            dropped[reason] += int(np.count_nonzero(which & kept))
            kept &= ~which
        if not kept.any():
            reasons = "; ".join(f"{reason}: {n:,}" for reason, n in (+dropped).items())
            raise InputError(f"it has no usable signal ({reasons or 'none'}); export its signals")
        rows: Any = slice(None) if kept.all() else kept
        names = self.names
        if channels is not None:
            names = names or [str(row) for row in range(len(kept))]
            rows = [row_named(names, channel) for channel in channels]
        per_row = {
            name: values[rows]
            for name in ("positions", "reference", "window", "system_lat")
            if (values := getattr(self, name)) is not None
        }
        long = self.window is None and 1000 * self.signals.shape[1] > LONGEST_BEAT_MS * hertz
        return Electrograms(
            self.signals[rows],
            hertz,
            kind=self.kind,
            continuous=long if self.continuous is None else self.continuous,
            names=names and np.array(names, object)[rows].tolist(),
            dropped=+dropped,
            **per_row,
        )
