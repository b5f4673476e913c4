"""Activation times that a result predicts: at any points, from another site, or with a block."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from .. import _checks
from .._blas import serial_blas
from .._checks import Floats
from .._saving import PathLike, replacing
from ..errors import InputError, naming
from ..forward.sources import Onset
from ..io.columns import write_columns
from ..mapping.lat_map import LatMap
from .block import Block, blocked_cells
from .case import Case
from .fitting import evenly
from .medium import Medium
from .mesh_error import FINE_SOLVES, MeshError, affordable_refinement, fine_changes
from .noise import MS_PER_MM, band_in_sd
from .places import Places, Points
from .progress import Progress, stage
from .reporting_charts import bands
from .result import Result
from .saved import Opened, model_of

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MOST_VALUES = 250_000_000  # members times places: 2 GB for each of two arrays
UNCHANGED = 0.5  # ms; where a block moves a time by less, the map's own model error still holds


@dataclass(frozen=True, repr=False, eq=False)
class Prediction:
    """Times in ms, with ``inf`` where no wave arrives. Each band is (2, points), low then high."""

    positions: Floats  # on or in the heart
    draws: Floats  # (members, points) of the true times, so with the model's error
    parameter_draws: Floats  # the same with the model's error held at its mean
    noise_sd: Floats  # of a measurement at each point
    outlier_share: float
    measured: Floats | None  # if the points came from a map
    clock_shift: float = 0.0  # that was taken from its times, to count them from a new stimulus

    @property
    def reached(self) -> Floats:
        """The probability that a wave arrives."""
        return np.isfinite(self.draws).mean(axis=0)

    @cached_property
    def mean(self) -> Floats:
        """Given that a wave arrives, and inf where it more likely does not."""
        arrivals = np.isfinite(self.draws)
        total = np.sum(self.draws, axis=0, where=arrivals)
        return np.where(self.reached > 0.5, total / np.maximum(arrivals.sum(axis=0), 1), np.inf)

    @cached_property
    def sd(self) -> Floats:
        """Likewise, with NaN."""
        sd, likely = np.full(len(self.positions), np.nan), self.reached > 0.5
        draws = self.draws if likely.all() else self.draws[:, likely]
        sd[likely] = draws.std(axis=0, ddof=1, where=np.isfinite(draws))
        return sd

    def parameter_band(self, level: float = 0.9) -> Floats:
        """From the uncertainty of the speeds, onsets and time zero alone."""
        return _central(self.parameter_draws, level)

    def band(self, level: float = 0.9) -> Floats:
        """Holds the true time."""
        return _central(self.draws, level)

    def noise_band(self, level: float = 0.9) -> Floats:
        """Holds a new measurement, mis-annotated ones included."""
        half = band_in_sd(_level(level), self.outlier_share) * np.hypot(self.sd, self.noise_sd)
        return self.mean + np.outer([-1, 1], np.nan_to_num(half))

    def columns(self) -> dict[str, Floats]:
        found = dict(zip("xyz", self.positions.T, strict=True))
        found |= {"lat_mean": self.mean, "lat_sd": self.sd}
        named = {"parameter_": self.parameter_band(), "": self.band(), "noise_": self.noise_band()}
        for name, (low, high) in named.items():
            found |= {f"{name}q05": low, f"{name}q95": high}
        found["reached"] = self.reached
        return found if self.measured is None else found | {"measured": self.measured}

    def save(self, path: PathLike, *, overwrite: bool = False) -> None:
        """Write `columns` as CSV."""
        write_table(path, self.columns(), overwrite)

    def figure(self) -> "Figure":
        """The points in order of predicted time, within their bands."""
        from ..report.figures import chart_figure

        chart = bands(
            self.mean, self.parameter_band(), self.band(), self.noise_band(), self.measured
        )
        return chart_figure(chart)

    def __repr__(self) -> str:
        reached = np.isfinite(self.mean)
        text = f"{reached.sum():,} of {len(reached):,} points are reached"
        if not reached.any():
            return text
        mean, sd = self.mean[reached], self.sd[reached]
        text += f", from {mean.min():.1f} to {mean.max():.1f} ms, with an sd of "
        text += f"{np.sqrt(np.mean(sd**2)):.1f} ms RMS"
        if self.measured is not None:
            (low, high), measured = self.noise_band()[:, reached], self.measured[reached]
            inside = np.mean((low <= measured) & (measured <= high))
            text += (
                f"\nThe measured times differ by {np.sqrt(np.mean((measured - mean) ** 2)):.1f} ms "
                f"RMS, and {inside:.0%} lie in the 90% band"
            )
        if self.clock_shift:
            text += f", taking the stimulus to be at {self.clock_shift:.1f} ms on the map's clock"
        return text


@serial_blas()
def predict(
    result: Result | PathLike,
    points: Points | None = None,
    *,
    case: Case | PathLike | None = None,
    surface: str | None = None,
    onset: ArrayLike | Onset | Sequence[Onset] | None = None,
    block: Block | list[Block] | ArrayLike | None = None,
    map: int = 1,
    seed: int = 0,
    threads: int | None = None,
    progress: Progress | None = None,
) -> Prediction:
    """Solve for a few hundred posterior draws.

    Parameters
    ----------
    result : a `Result`, or the folder in which one was saved
    points : (n, 3) positions in the mesh's frame; or a `LatMap` or its file, in the frame of the
        fitted map. By default every node.
    case : the case of a saved result, or its file
    surface : the case's surface on which the points lie, unless they name their own
    onset : pace from this position, these (n, 3) positions or these `Onset`s instead. Times are
        then from the stimulus, not on the map's clock.
    block : a `Block`, a list of them, or true for each cell that no longer conducts
    map : the number of the map whose beat, clock, frame and noise are meant
    """
    model = model_of(result, case)
    ensemble, heart = Opened(result, model).ensemble(), model.heart
    number = _checks.whole("map", map, 1, len(ensemble.beats)) - 1
    beat, xi, rng = ensemble.beats[number], ensemble.xi, np.random.default_rng(_checks.seed(seed))
    if points is None:
        places = Places.at_nodes(heart, np.arange(len(heart.points)))
    else:
        places = Places.of(
            heart, points, surface or _own_surface(model.case, points, number), beat.registration
        )
    if len(xi) * len(places.position) > MOST_VALUES:
        raise InputError(f"that is over {MOST_VALUES // len(xi):,} points; ask for fewer at a time")
    medium = None if block is None else model.medium.blocked(blocked_cells(model, block))
    sources, nodes = number if onset is None else _onsets(onset), np.unique(places.nodes)
    meshes = [beat.mesh_error] if onset is None else []
    if (onset is not None or block is not None) and len(beat.mesh_changes):
        # Another beat has another mesh error, of which the map has shown how much to believe. A
        # block only adds to that of the map's own beat, so it leaves alone what it cannot affect.
        chosen = xi[evenly(len(xi), FINE_SOLVES)]

        def changes(within: Medium) -> Floats:
            if (fine := affordable_refinement(within)) is None:
                return np.empty((0, len(heart.points)))
            with naming("onset"):
                return fine_changes(model, within, fine, chosen, sources, threads).at_nodes

        known = changes(model.medium) if onset is None else 0
        meshes.append(MeshError(changes(medium or model.medium) - known))
    meshes = [MeshError(places.read(mesh.changes)) for mesh in meshes]
    mesh_errors = [(mesh, mesh.carried_over(beat.mesh_weights)) for mesh in meshes]
    mean_error = np.zeros(len(places.position))
    for mesh, weights in mesh_errors:
        mean_error += mesh.mean + weights.mean(axis=0) @ mesh.rows
    if onset is None:
        mean_error += ensemble.field(beat.field_weights.mean(axis=0)[None], places.position)[0]

    draws, held = np.empty((2, len(xi), len(places.position)))
    report = stage(progress, "Predicting")
    for rows in ensemble.batches(len(nodes)):
        with naming("onset"):
            times = places.read(
                model.times(xi[rows], nodes, threads, beat=sources, medium=medium), nodes
            )
        # What the model misses of a beat that was never mapped is unknown, but for its size.
        error = np.zeros(times.shape)
        if onset is not None or block is not None:
            unknown = (
                rng.standard_normal(beat.field_weights[rows].shape) * beat.amplitude[rows, None]
            )
            error = ensemble.field(unknown, places.position)
        if onset is None:
            if block is not None:
                with np.errstate(invalid="ignore"):
                    before = places.read(model.times(xi[rows], nodes, threads, beat=number), nodes)
                    error *= ~(np.abs(times - before) < UNCHANGED)
            error += ensemble.field(beat.field_weights[rows], places.position)
            times += beat.time_zero[rows, None]
        held[rows] = times + mean_error
        draws[rows] = times + error + sum(m.mean + w[rows] @ m.rows for m, w in mesh_errors)
        if report:
            report(int(rows[-1]) + 1, len(xi))
    if np.isinf(draws).all():
        everywhere = np.arange(len(heart.points))
        if np.isinf(model.times(xi[:8], everywhere, threads, beat=sources, medium=medium)).all():
            raise InputError("no wave leaves the onset; move it onto tissue that conducts")
    floor, factor = beat.with_own_sd
    noise = beat.noise_sd if places.sd is None else np.hypot(floor, factor * places.sd)
    noise = np.hypot(noise, MS_PER_MM * places.distance)
    found = Prediction(
        places.position, draws, held, noise, float(beat.outlier_share), places.measured
    )
    reached = np.isfinite(found.mean)
    if onset is None or places.measured is None or not reached.any():
        return found
    shift = float(np.median((places.measured - found.mean)[reached]))
    return replace(found, measured=places.measured - shift, clock_shift=shift)


def write_table(path: PathLike, columns: dict[str, Any], overwrite: bool) -> None:
    target = Path(path)
    if target.suffix.lower() != ".csv":
        raise InputError(f"cannot write {target.name}; end its name in .csv")
    with replacing(target, overwrite) as file:
        write_columns(file, [columns])


def _own_surface(case: Case, points: Points, number: int) -> str | None:
    """A map's points that name no surface lie where the fitted map's did."""
    is_map = isinstance(points, LatMap | str | os.PathLike)
    return case.maps[number].surface if is_map else None


def _onsets(onset: Any) -> list[Onset]:
    listed = [onset] if isinstance(onset, Onset) else onset
    if not (
        isinstance(listed, list | tuple) and listed and all(isinstance(o, Onset) for o in listed)
    ):
        listed = [Onset(position) for position in np.atleast_2d(_checks.floats("onset", onset))]
    return [
        Onset(_checks.finite("onset", o.position, (3,)), _checks.finite("its time", o.time, ()))
        for o in listed
    ]


def _level(level: float) -> float:
    if not 0 < _checks.finite("level", level, ()) < 1:
        raise InputError(f"level is {level}; give a probability, such as 0.9")
    return level


def _central(draws: Floats, level: float) -> Floats:
    tail = (1 - _level(level)) / 2
    return np.quantile(draws, [tail, 1 - tail], axis=0, method="inverted_cdf")
