"""Restitution and the refractory period from the times of an S1-S2 study."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from .. import _checks
from .._checks import Bools, Floats
from ..errors import InputError


@dataclass(frozen=True)
class MeasuredRestitution:
    """The measured counterpart of `Restitution`, with NaN for what was not seen.

    Attributes
    ----------
    velocity, velocity_sd, duration : (..., intervals), m/s and ms
    refractory : (..., 2). The first is 0 if every interval captured, the second inf if none did.
    """

    s2: Floats
    velocity: Floats
    velocity_sd: Floats
    duration: Floats
    refractory: Floats


def measured_restitution(
    s2: ArrayLike,
    lat: ArrayLike,
    distance: ArrayLike,
    *,
    sd: float = 1.0,
    repolarisation: ArrayLike | None = None,
) -> MeasuredRestitution:
    """Velocity is the inverse slope of time against distance, so the stimulus's latency drops out.

    Parameters
    ----------
    s2 : (intervals,) the coupling intervals in ms, in any order
    lat : (..., intervals, electrodes) the premature beat's times; NaN or inf where it did not come
    distance : (electrodes,) or (..., electrodes), in mm along the wave's path
    sd : the noise of a time, ms
    repolarisation : times like `lat`, for the mean action-potential duration
    """
    intervals = _checks.positive("s2", s2, (None,))
    times, places = _checks.floats("lat", lat), _checks.finite("distance", distance)
    if times.ndim < 2 or times.shape[-2] != len(intervals) or not times.size:
        raise InputError(
            f"lat has shape {times.shape}; give ({len(intervals)}, electrodes), with a row for "
            "each interval, and any axes of sites before those"
        )
    if places.shape not in (times.shape[-1:], times.shape[:-2] + times.shape[-1:]):
        raise InputError(
            f"distance has shape {places.shape}; give one for each of the {times.shape[-1]} "
            "electrodes, for all sites or for each"
        )
    ends = np.full_like(times, np.nan)
    if repolarisation is not None:
        ends = _checks.floats("repolarisation", repolarisation)
        if ends.shape != times.shape:
            raise InputError(f"repolarisation has shape {ends.shape}; give lat's, {times.shape}")
    noise, seen = _checks.positive("sd", sd, ()), np.isfinite(times)
    with np.errstate(invalid="ignore", divide="ignore"):
        offset = seen * (places[..., None, :] - _mean(places[..., None, :], seen)[..., None])
        spread = (offset**2).sum(axis=-1)
        slowness = (offset * np.where(seen, times, 0)).sum(axis=-1) / spread
        velocity = np.where((slowness > 0) & (spread > 1e-12), 1 / slowness, np.nan)
        velocity_sd = velocity**2 * noise / np.sqrt(spread)
        duration = _mean(ends - times, seen & np.isfinite(ends))
    bracket = refractory_bracket(intervals, np.any(seen, axis=-1))
    return MeasuredRestitution(intervals, velocity, velocity_sd, duration, bracket)


def refractory_bracket(s2: Floats, captured: Bools) -> Floats:
    """The shortest interval that captured, and before it the longest failure below that.

    A failure above a capture is a missed beat, and says nothing of the refractory period.
    """
    high = np.where(captured, s2, np.inf).min(axis=-1)
    return np.stack([np.where(s2 < high[..., None], s2, 0).max(axis=-1), high], axis=-1)


def _mean(values: Floats, chosen: Bools) -> Floats:
    return np.where(chosen, values, 0).sum(axis=-1) / chosen.sum(axis=-1)
