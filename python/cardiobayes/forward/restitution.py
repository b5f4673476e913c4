"""Restitution of velocity and action-potential duration, and the refractory period."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from .. import _checks
from .._checks import Floats
from .._native import core, thread_count
from ..errors import InputError
from .cells import DIFFUSION_STEP, PARAMETERS, Cell, checked_parameter
from .pacing import AMPLITUDE, PULSE

PACED_LENGTH = 1.0  # mm
SPEED_MARGIN = 1.1  # over the speed of a front in fully rested tissue
MOST_NODES, MOST_ROWS, MOST_INTERVALS, LONGEST_INTERVAL = 5000, 10_000_000, 1000, 5000.0


@dataclass(frozen=True)
class Restitution:
    """Responses to a premature beat, with NaN where it was not captured.

    Attributes
    ----------
    s2 : (intervals,) the coupling intervals, ms
    velocity, duration : (rows, intervals), m/s and ms
    refractory : (rows, 2), the longest interval that failed and the shortest that captured
    s1_velocity, s1_duration : (rows,), of the last beat of the drive train
    """

    s2: Floats
    velocity: Floats
    duration: Floats
    refractory: Floats
    s1_velocity: Floats
    s1_duration: Floats


def restitution(
    parameters: ArrayLike,
    s2: ArrayLike,
    *,
    s1: float = 600.0,
    beats: int = 3,
    resolution: float | None = 1.0,
    cell: str = "modified",
    v_gate: float | None = None,
    length: float = 24.0,
    probes: tuple[float, float] = (10.0, 16.0),
    spacing: float = 0.5,
    correct: bool = True,
    threads: int | None = None,
    progress: Callable[[int], None] | None = None,
) -> Restitution:
    """Pace the first millimetre of a uniform cable with an S1-S2 protocol, for each row.

    A row that does not follow every S1 is NaN throughout.

    Parameters
    ----------
    parameters : (rows, 5): diffusivity, tau_in, tau_out, tau_open, tau_close. With one row,
        (5,), the results lose their first axis.
    s2 : the coupling intervals in ms, in any order
    s1, beats : the drive train's cycle length in ms, and its number of beats
    resolution : the width in ms of the refractory bracket, whose ends are multiples of it.
        None skips the search.
    length, probes : mm. Velocity is taken between the probes, duration at the first, and
        capture means reaching the second.
    spacing, correct : the distance between nodes in mm, and whether to correct for it
    progress : called now and then with the number of rows finished
    """
    model = Cell.named(cell, v_gate, correct)
    table = _checks.floats("parameters", parameters)
    rows = _checks.finite("parameters", np.atleast_2d(table), (None, 5))
    intervals = _checks.finite("s2", np.atleast_1d(_checks.floats("s2", s2)), (None,))
    if len(rows) > MOST_ROWS or len(intervals) > MOST_INTERVALS:
        raise InputError(
            f"there are {len(rows):,} rows and {len(intervals):,} intervals; the limits are "
            f"{MOST_ROWS:,} and {MOST_INTERVALS:,}, so split the table"
        )
    for name, times in (("s1", _checks.finite("s1", s1, ())), ("s2", intervals)):
        bad = (times < 10) | (times > LONGEST_INTERVAL)
        if bad.any():
            raise InputError(
                f"{_checks.first_offender(name, times, bad)}; give an interval in ms from 10 to "
                f"{LONGEST_INTERVAL:g}"
            )
    width = 0.0 if resolution is None else float(_checks.finite("resolution", resolution, ()))
    if resolution is not None and not 0.01 <= width <= s1 / 2:
        raise InputError(f"resolution is {width}; give from 0.01 ms to half of s1, or None")
    _checks.progress(progress)
    nodes, dx, near, far = _cable(length, probes, spacing)

    diffusivity, *taus = map(checked_parameter, PARAMETERS, rows.T)
    coarseness = model.coarseness(dx**2, diffusivity, taus[0])
    rate = diffusivity / dx**2
    step = np.minimum(
        model.longest_step(coarseness, *taus[:2]),
        DIFFUSION_STEP / (4 * rate * model.diffusion_factor(coarseness)),
    )
    cables = np.column_stack([*model.coefficients(step, coarseness, *taus), rate * step, step])
    # The share of each node's stretch of cable that lies in the paced part.
    paced = np.clip(PACED_LENGTH / dx + 0.5 - np.arange(nodes), 0, 1)
    paced[0] = min(2 * PACED_LENGTH / dx, 1)
    # Lanes wait for the slowest among them, so like goes with like.
    alike = np.lexsort(
        (model.longest_duration(taus[0], taus[1], taus[3]), np.round(4 * np.log(step)))
    )
    rising = np.argsort(intervals)
    results = np.empty((len(rows), len(intervals) + 2, 2))
    results[alike[:, None], np.r_[rising, -2, -1]] = core.pace_cables(
        *(model.native(), cables[alike], nodes, near, far, _checks.whole("beats", beats, 1, 100)),
        *(s1, AMPLITUDE, PULSE, width, paced[paced > 0], intervals[rising]),
        *(thread_count(threads), progress),
    ).reshape(results.shape)
    with np.errstate(divide="ignore"):
        velocity = results[:, :-1, 0] = (far - near) * dx / results[:, :-1, 0]
    # A barely captured beat may take off between the probes, whose lag is then no transit.
    rested = np.fmax(model.front_speed(diffusivity, *taus[:2]), velocity[:, -1])
    premature = results[:, :-2, 0]
    premature[(premature < 0) | (premature > SPEED_MARGIN * rested[:, None])] = np.nan
    results = results if table.ndim == 2 else results[0]
    velocity, duration = results[..., :-1, 0], results[..., :-1, 1]
    return Restitution(
        intervals,
        velocity[..., :-1],
        duration[..., :-1],
        results[..., -1, :],
        velocity[..., -1],
        duration[..., -1],
    )


def _cable(length: float, probes: ArrayLike, spacing: float) -> tuple[int, float, int, int]:
    """The number of nodes, their spacing, and the nodes of the probes."""
    total, wanted = _checks.positive("length and spacing", (length, spacing), (2,))
    if not 3 <= total / wanted < MOST_NODES:
        raise InputError(
            f"length is {total} mm and spacing {wanted}; choose them for 4 to {MOST_NODES:,} nodes"
        )
    cells = round(total / wanted)
    places = _checks.finite("probes", probes, (2,))
    near, far = (round(place * cells / total) for place in places.clip(0, total))
    if not (places[0] > PACED_LENGTH and places[1] <= total and near < far):
        raise InputError(
            f"probes is {tuple(places.tolist())}; give two rising distances in mm, at least a "
            f"spacing apart, between {PACED_LENGTH:g} and the length, {total:g}"
        )
    return cells + 1, total / cells, near, far
