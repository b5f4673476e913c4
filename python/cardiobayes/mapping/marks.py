"""Annotated beats, and the map that they make."""

from collections import Counter
from dataclasses import dataclass
from typing import Any

import numpy as np

from .. import _checks
from .._checks import Bools, Floats, Ints
from .._native import core
from ..errors import InputError
from .electrograms import Electrograms
from .lat_map import LatMap

NO_SIGNAL = "no signal"
UNREADABLE = "mostly clipped or missing"
TRUNCATED = "cut by the window"
DOUBLE = "double potential"
CLIPPED = "clipped"
MAD_TO_SD = 1.4826


@dataclass(frozen=True, repr=False, eq=False)
class Marks:
    """What `annotate` returns: an entry per beat, with times in ms from its row's sample 0.

    A beat without a time has NaN for `lat` and `sd`.
    """

    lat: Floats
    sd: Floats  # from the deflection's length, the noise, and any second potential
    sd_noise: Floats  # the part that is due to noise, clipping and missing samples
    t25: Floats
    t75: Floats
    bracket: Floats  # (beats, 2)
    second_lat: Floats  # the other potential of a double, or NaN
    amplitude: Floats  # peak to peak, with clipped peaks restored
    noise: Floats  # the fitted sd, in the signal's unit
    kernel_sd: Floats  # of the fitted Gaussian process
    kernel_length: Floats
    snr: Floats
    clipped_samples: Ints
    truncated: Bools
    unreadable: Bools
    row: Ints  # of the signals
    reference: Floats  # what a map counts from
    source: Electrograms
    samples: Ints  # (beats, 2): the window's first sample, and the one after its last
    options: dict[str, Any]  # the keywords of `annotate` that shaped the marks
    settings: tuple[Any, ...]  # the same for the kernel

    @property
    def no_signal(self) -> Bools:
        return np.isnan(self.lat) & ~self.unreadable

    @property
    def double(self) -> Bools:
        return np.isfinite(self.second_lat)

    @property
    def clipped(self) -> Bools:
        return self.clipped_samples > 0

    @property
    def flags(self) -> dict[str, Bools]:
        return {
            NO_SIGNAL: self.no_signal,
            UNREADABLE: self.unreadable,
            TRUNCATED: self.truncated,
            DOUBLE: self.double,
            CLIPPED: self.clipped,
        }

    def signal(self, beat: int) -> tuple[Floats, Floats]:
        """The times and the values of a beat's window."""
        first, end = self.samples[_checks.whole("beat", beat, 0, len(self) - 1)]
        times = np.arange(first, end) * (1000 / self.source.rate)
        return times, self.source.signals[self.row[beat], first:end]

    def smoothed(self, beat: int) -> tuple[Floats, Floats, Floats]:
        """Times across a beat's bracket, and the posterior's mean and sd. Empty without a mark."""
        settings = core.ElectrogramSettings(*self.settings)
        time, mean, sd = core.trace_beat(self.signal(beat)[1], settings)
        return (time + self.samples[beat, 0]) * (1000 / self.source.rate), mean, sd

    def cycle_lengths(self, row: int) -> Floats:
        """The times between successive marks in one row of a continuous recording."""
        lat = self.lat[self.beats_of(row)]
        return np.diff(lat[np.isfinite(lat)])

    def beats_of(self, row: int) -> slice:
        row = _checks.whole("row", row, 0, len(self.source) - 1)
        return slice(*np.searchsorted(self.row, [row, row + 1]).tolist())

    def to_map(self, *, doubles: bool = True, truncated: bool = False) -> LatMap:
        """The times after the reference, with their sd, for `interpolate` and `personalise`.

        A channel of a continuous recording gives one point: the median of its beats, with their
        scatter added to its sd.

        Parameters
        ----------
        doubles : keep double potentials, whose sd spans both deflections
        truncated : keep deflections that the window cuts, whose times are biased
        """
        source = self.source
        if source.positions is None:
            raise InputError("the signals have no positions; pass positions to annotate")
        if source.continuous and self.options["reference_channel"] is None:
            raise InputError("the beats have no common clock; pass reference, a channel's name")
        faults = {
            NO_SIGNAL: self.no_signal,
            UNREADABLE: self.unreadable,
            TRUNCATED: self.truncated & (not truncated),
            DOUBLE: self.double & (not doubles),
            "no reference time": ~np.isfinite(self.reference),
            "no valid position": ~np.all(np.isfinite(source.positions[self.row]), axis=1),
        }
        kept, dropped = np.ones(len(self), bool), Counter(source.dropped)
        for reason, which in faults.items():
            dropped[reason] += int(np.count_nonzero(which & kept))
            kept &= ~which
        if not kept.any():
            reasons = "; ".join(f"{reason}: {n:,}" for reason, n in (+dropped).items())
            raise InputError(f"no beat can go in a map ({reasons}); check the window and the kind")
        rows, lat, sd = self.row[kept], (self.lat - self.reference)[kept], self.sd[kept]
        if source.continuous:
            rows, starts = np.unique(rows, return_index=True)
            lat, sd = np.transpose(
                list(map(_pooled, *(np.split(v, starts[1:]) for v in (lat, sd))))
            )
            dropped = Counter(source.dropped) + Counter({"no usable beat": len(source) - len(rows)})
        return LatMap(source.positions[rows], lat, sd=sd, dropped=+dropped)

    def __len__(self) -> int:
        return len(self.lat)

    def __repr__(self) -> str:
        timed = np.isfinite(self.lat)
        parts = [f"{timed.sum():,} of {len(self):,} beats timed"]
        if timed.any():
            parts.append(f"median sd {np.median(self.sd[timed]):.1f} ms")
        parts += [f"{name}: {which.sum():,}" for name, which in self.flags.items() if which.any()]
        return f"Marks({', '.join(parts)})"


def robust_sd(values: Floats) -> float:
    """The sd of a Gaussian with the same median deviation from the median."""
    return MAD_TO_SD * float(np.median(np.abs(values - np.median(values))))


def _pooled(lat: Floats, sd: Floats) -> tuple[float, float]:
    """A deflection's length is the same in every beat, so its sd does not average away."""
    return float(np.median(lat)), float(np.hypot(np.median(sd), robust_sd(lat)))
