"""What an S1-S2 study measures from one pacing site."""

import numpy as np
from numpy.typing import ArrayLike

from .. import _checks
from .._checks import Floats
from ..errors import InputError

SHORTEST, LONGEST = 50.0, 5000.0  # ms, of intervals and durations


class PacedMap:
    """Activation times at some sites, for beats at several coupling intervals.

    Parameters
    ----------
    pacing : (3,) where the stimuli were given, mm
    positions : (sites, 3) in mm
    s2 : (levels,) coupling intervals in ms. A beat of the drive train has the drive's own.
    lat : (levels, sites) in ms from each level's stimulus: ``inf`` where the beat was seen not to
        arrive, which is evidence, and NaN where nothing is known
    sd : the noise of the times in ms: one number, (sites,) or (levels, sites). By default learnt.
    refractory : (sites, 2) from pacing at each site itself: the longest interval that failed and
        the shortest that captured. Either may be NaN.
    duration : (sites,) of the action potential in the drive train, ms, or NaN
    """

    def __init__(
        self,
        pacing: ArrayLike,
        positions: ArrayLike,
        s2: ArrayLike,
        lat: ArrayLike,
        sd: ArrayLike | None = None,
        *,
        refractory: ArrayLike | None = None,
        duration: ArrayLike | None = None,
    ) -> None:
        self.pacing = _checks.finite("pacing", pacing, (3,))
        self.positions = _checks.finite("positions", positions, (None, 3))
        self.s2 = _intervals("s2", _checks.finite("s2", s2, (None,)), None)
        shape = levels, sites = len(self.s2), len(self.positions)
        if len(np.unique(self.s2)) < levels:
            raise InputError("s2 repeats a level; give repeated measurements as further sites")
        self.lat = _gapped(lat)
        if self.lat.shape != shape or not self.lat.size:
            raise InputError(f"lat has shape {self.lat.shape}; give (levels, sites), here {shape}")
        if (odd := (self.lat < -20) | (np.isfinite(self.lat) & (self.lat > 1000))).any():
            raise InputError(
                f"{_checks.first_offender('lat', self.lat, odd)}; give times in ms from that "
                "beat's own stimulus, inf for lost capture and NaN for no measurement"
            )
        self.sd = None if sd is None else self._noise(_gapped(sd))
        bracket = _gapped(refractory, (sites, 2))
        bracket[(bracket == 0) | (bracket == np.inf)] = np.nan  # an open end
        self.refractory = _intervals("refractory", bracket, (sites, 2))
        self.duration = _intervals("duration", _gapped(duration, (sites,)), (sites,))
        if (turned := self.refractory[:, 0] > self.refractory[:, 1]).any():
            raise InputError(
                f"{_checks.first_offender('refractory', self.refractory, turned)}; give the "
                "interval that failed first, and then the longer one that captured"
            )

    def _noise(self, sd: Floats) -> Floats:
        if sd.shape not in ((), self.lat.shape[1:], self.lat.shape):
            raise InputError(f"sd has shape {sd.shape}; give one number, one per site or per time")
        if (blank := np.isfinite(self.lat) & np.isnan(sd)).any():
            level, site = np.argwhere(blank)[0]
            raise InputError(
                f"the time at {self.positions[site].tolist()} for an S2 of {self.s2[level]:g} ms "
                "has no sd; give every time one, or none"
            )
        return _checks.positive("sd", np.where(np.isfinite(self.lat), sd, 1.0))

    def __repr__(self) -> str:
        counts = f"{np.isfinite(self.lat).sum():,} times, {np.isinf(self.lat).sum():,} lost"
        return f"PacedMap({len(self.positions)} sites, {len(self.s2)} intervals, {counts})"


def _gapped(values: ArrayLike | None, shape: tuple[int, ...] = ()) -> Floats:
    if values is None:
        return np.full(shape, np.nan)
    hidden = values.mask if isinstance(values, np.ma.MaskedArray) else False
    return np.where(hidden, np.nan, _checks.floats("the measurements", values))


def _intervals(name: str, values: Floats, shape: tuple[int, ...] | None) -> Floats:
    if shape not in (None, values.shape):
        raise InputError(f"{name} has shape {values.shape}; it must have shape {shape}")
    if (odd := (values < SHORTEST) | (values > LONGEST)).any():
        raise InputError(
            f"{_checks.first_offender(name, values, odd)}; give ms from {SHORTEST:g} to {LONGEST:g}"
        )
    return values
