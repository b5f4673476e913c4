"""Checks a map's arrays, and places its points on a shell."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from .. import _checks
from .._checks import Floats
from ..errors import InputError
from ..mapping.lat_map import MAX_POINTS
from ..mapping.shell import Shell
from ..mapping.sites import Sites
from .observations import FAR

FEWEST_POINTS = 5
MAX_DISTANCE = 10.0  # mm
LEAST_SD = 0.02  # ms; less would leave the fit singular to rounding
LONGEST = 5000.0  # ms
SLOWEST, FASTEST = 0.02, 20.0  # m/s across the whole map, beyond which a unit is likely wrong


@dataclass(frozen=True)
class Measured:
    """A user's arrays, in which NaN means missing."""

    positions: Floats
    lat: Floats
    sd: Floats | None


@dataclass(frozen=True)
class Placed:
    sites: Sites
    dropped: dict[str, int]
    warnings: list[str]


def checked_positions(positions: ArrayLike, name: str = "positions") -> Floats:
    places = _checks.floats(name, positions)
    if places.ndim != 2 or places.shape[1] not in (2, 3):
        raise InputError(f"{name} has shape {places.shape}; give (n, 3) coordinates in mm")
    if len(places) > MAX_POINTS:
        raise InputError(f"{name} has {len(places):,} rows, and the limit is {MAX_POINTS:,}")
    return np.pad(places, ((0, 0), (0, 3 - places.shape[1])))


def with_gaps(name: str, values: ArrayLike) -> Floats:
    """Real numbers, with NaN for any that a masked array hides."""
    array = _checks.floats(name, values)
    return np.where(values.mask, np.nan, array) if isinstance(values, np.ma.MaskedArray) else array


def checked_sd(sd: ArrayLike) -> Floats:
    values = with_gaps("sd", sd)
    if (bad := (values < 0) | (np.isfinite(values) & (values > LONGEST))).any():
        raise InputError(
            f"{_checks.first_offender('sd', values, bad)}; give from 0 to {LONGEST:g} ms, or NaN "
            "to leave the point out"
        )
    return np.maximum(values, LEAST_SD)


def measured(positions: ArrayLike, lat: ArrayLike, sd: ArrayLike | None) -> Measured:
    places, times = checked_positions(positions), with_gaps("lat", lat)
    if times.shape != (len(places),):
        raise InputError(f"lat has shape {times.shape}; give one per position ({len(places)})")
    if sd is None:
        return Measured(places, times, None)
    return Measured(places, times, _checks.one_each("sd", checked_sd(sd), len(places), "position"))


def place(
    shell: Shell, given: Measured, position_sd: float, max_distance: float, threads: int | None
) -> Placed:
    """Points with a missing value, or too far from the surface, are dropped and counted."""
    if not 0 <= _checks.finite("position_sd", position_sd, ()) <= 100:
        raise InputError(f"position_sd is {position_sd}; it must lie between 0 and 100 mm")
    max_distance = float(_checks.positive("max_distance", max_distance, ()))
    rows, dropped = np.arange(len(given.lat)), {}
    for reason, usable in (
        ("no time", np.isfinite(given.lat)),
        ("no position", np.abs(given.positions).max(axis=1) < 1e9),
        ("no sd", np.isfinite(given.lat if given.sd is None else given.sd)),
    ):
        dropped[reason], rows = np.count_nonzero(~usable[rows]), rows[usable[rows]]
    landed = shell.project(given.positions[rows], threads)
    near = landed.distance <= max_distance
    if 2 * near.sum() < len(rows):
        raise InputError(
            f"half of the points are over {np.median(landed.distance):.1f} mm from the surface; "
            "check that map and mesh share their unit and frame, or raise max_distance"
        )
    dropped[f"over {max_distance:g} mm from the surface"], rows = np.sum(~near), rows[near]
    counts = {reason: int(count) for reason, count in dropped.items() if count}
    if len(rows) < FEWEST_POINTS:
        reasons = "".join(f", besides {n:,} dropped ({reason})" for reason, n in counts.items())
        raise InputError(
            f"the map has {len(rows)} usable points{reasons}; give at least {FEWEST_POINTS}"
        )
    sites = Sites(
        rows,
        given.lat[rows],
        None if given.sd is None else given.sd[rows],
        landed.position[near],
        landed.distance[near],
        landed.cell[near],
        shell.rows(landed.nodes[near], landed.weights[near]),
        float(position_sd),
    )
    return Placed(sites, counts, _doubts(shell, sites))


def check_span(lat: Floats) -> None:
    if lat.max() > lat.min() + LONGEST:
        raise InputError(
            f"the times run from {lat.min():g} to {lat.max():g} ms, which is no single beat; give "
            "them in ms from each beat's reference, with NaN for any that are missing"
        )


def _doubts(shell: Shell, sites: Sites) -> list[str]:
    check_span(sites.lat)
    doubts = []
    span, extent = np.ptp(sites.lat), np.linalg.norm(np.ptp(sites.position, axis=0))
    if not SLOWEST * span <= extent <= FASTEST * span:
        doubts.append(f"the times span {span:.3g} ms over {extent:.3g} mm; check their units")
    if (median := np.median(sites.distance)) > FAR:
        doubts.append(f"half of the points are over {median:.1f} mm from the surface")
    if bare := len(np.setdiff1d(shell.piece, shell.piece[shell.triangles[sites.cell, 0]])):
        doubts.append(f"no point lies on {bare} of the surface's pieces, whose times are a guess")
    return doubts
