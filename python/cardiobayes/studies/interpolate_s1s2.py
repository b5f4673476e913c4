"""Activation maps for every coupling interval of an S1-S2 protocol, from one set of sites."""

import warnings

import numpy as np
from numpy.typing import ArrayLike

from .. import _checks
from .._blas import serial_blas
from .._checks import Floats
from ..anatomy.mesh import Mesh
from ..errors import InputError
from ..mapping.markov_levels import MarkovLevels
from ..mapping.shell import Shell
from . import placing
from .interpolate import check_spde_size
from .s1s2_field import S1S2Field
from .surface_result import full_summary

MOST_LEVELS, MOST_DATA = 64, 2000
MOST_ENTRIES = 2**26  # nodes times sites


def interpolate_s1s2(
    mesh: Mesh,
    positions: ArrayLike,
    lat: ArrayLike,
    s2: ArrayLike,
    sd: ArrayLike | None = None,
    *,
    rho: float | None = None,
    position_sd: float = 0.0,
    max_distance: float = placing.MAX_DISTANCE,
    threads: int | None = None,
) -> S1S2Field:
    """A Markov random field for each level of S2, each linked to the next by an AR(1) process.

    Parameters
    ----------
    positions : (sites, 3) in mm
    lat : (levels, sites) in ms from each level's own stimulus; NaN where capture was lost
    s2 : (levels,) coupling intervals in ms, in any order and at any spacing
    sd : the noise in ms, as one number, (sites,) or (levels, sites). Without it, it is learnt.
    rho : the correlation of levels one median step apart, from 0 to below 1. By default learnt.
    position_sd, max_distance : as for `interpolate`
    """
    places, intervals = placing.checked_positions(positions), _intervals(s2)
    times, shape = placing.with_gaps("lat", lat), (len(intervals), len(places))
    if times.shape != shape:
        raise InputError(f"lat has shape {times.shape}; give (levels, sites), which is {shape}")
    noise = np.ones(()) if sd is None else placing.checked_sd(sd)
    if noise.shape not in ((), shape[1:], shape):
        raise InputError(f"sd has shape {noise.shape}; give one number, {shape[1:]} or {shape}")
    if rho is not None and not 0 <= _checks.finite("rho", rho, ()) < 1:
        raise InputError(f"rho is {rho}; give from 0 to below 1, or None to learn it")
    captured = np.isfinite(times) & np.isfinite(noise)
    if captured.sum() > MOST_DATA:
        raise InputError(
            f"there are {captured.sum():,} times, and the limit is {MOST_DATA:,}; interpolate "
            "fewer levels together, or each alone with cb.interpolate"
        )

    shell = Shell(mesh)
    check_spde_size(shell)
    first = np.where(captured.any(axis=0), times[captured.argmax(axis=0), range(shape[1])], np.nan)
    given = placing.Measured(places, first, None)
    placed = placing.place(shell, given, position_sd, max_distance, threads)
    sites = placed.sites
    if len(sites) * len(shell.points) > MOST_ENTRIES:
        raise InputError(
            f"{len(sites):,} sites on {len(shell.points):,} nodes are too many; decimate the "
            f"surface to {MOST_ENTRIES // len(sites):,} nodes"
        )
    times = np.where(captured, times, np.nan)[:, sites.rows]
    placing.check_span(times[np.isfinite(times)])
    counts = np.isfinite(times).sum(axis=1)
    if np.sum(counts >= placing.FEWEST_POINTS) < 2:
        raise InputError(
            f"the levels have {counts.tolist()} times; at least two levels need "
            f"{placing.FEWEST_POINTS} each"
        )
    own = None if sd is None else np.broadcast_to(noise, shape)[:, sites.rows]
    with serial_blas():
        fit = MarkovLevels(shell, sites, intervals, times, own, rho, threads)

    silent = intervals[np.isnan(times).all(axis=1)]
    doubts = placed.warnings + [
        f"no site captured at S2 = {s:g} ms, so it has no map" for s in silent
    ]
    for doubt in doubts:
        warnings.warn(doubt, RuntimeWarning, stacklevel=2)
    findings = {
        "method": "spde",
        "s2_ms": intervals.tolist(),
        "parameters": fit.parameters,
        "cross_validation": {by: scores.summary() for by, scores in fit.held_out.items()},
        "unresolved_sd_ms": float(np.sqrt(fit.unresolved)),
        "points": len(sites),
        "lost_capture": int(np.isnan(times).sum()),
        "dropped": placed.dropped,
        "warnings": doubts,
    }
    return S1S2Field(full_summary(findings, shell), fit, sites, intervals, times, shape[1])


def _intervals(s2: ArrayLike) -> Floats:
    intervals = _checks.positive("s2", s2, (None,)).copy()
    if not 2 <= len(intervals) <= MOST_LEVELS:
        raise InputError(
            f"s2 has {len(intervals)} levels; give from 2 to {MOST_LEVELS}, or use cb.interpolate"
        )
    if len(np.unique(intervals)) < len(intervals):
        raise InputError("s2 repeats a level; give repeated measurements as further sites")
    return intervals
