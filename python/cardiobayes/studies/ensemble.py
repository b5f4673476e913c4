"""A few hundred posterior draws, each with its model error: what predictions are made from."""

from collections.abc import Callable
from dataclasses import dataclass, fields
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from .. import _checks
from .._archive import PathLike, loading_arrays, save_arrays
from .._checks import Floats, Ints
from .fitting import Fit, Fitting, evenly
from .mesh_error import MeshError
from .model import ActivationModel
from .model_error import SmoothField
from .observations import interpolate

FORMAT_VERSION = 1
MEMBERS = 200  # leaves 7% of an sd as Monte Carlo error in a mean, and 5% in an sd
MEMBERS_PER_VARIABLE = 5


@dataclass(frozen=True)
class Beat:
    """One map's fitted points, and the members' account of them."""

    lat: Floats  # (points,)
    position: Floats  # (points, 3) on the heart
    nodes: Ints  # (points, 3)
    weights: Floats
    sd: Floats  # (points,) of the noise
    outlier: Floats  # (points,) probability
    outlier_share: Floats  # ()
    noise_sd: Floats  # () of a typical point, without its projection
    with_own_sd: Floats  # (2,); see `Noise.with_own_sd`
    registration: Floats  # (4, 4) from the map's frame to the mesh's
    mesh_changes: Floats  # see `MeshError`
    solved: Floats  # (members, points) from the first onset, with the mesh's error within cells
    time_zero: Floats  # (members,)
    amplitude: Floats  # (members,) of the smooth field
    field_weights: Floats  # (members, patterns), amplitude included
    mesh_weights: Floats  # (members, fine solves)

    @property
    def mesh_error(self) -> MeshError:
        return MeshError(self.mesh_changes)


@dataclass(frozen=True)
class Ensemble:
    model: ActivationModel
    field: SmoothField
    xi: Floats  # (members, dim)
    beats: list[Beat]

    def without_field(self, beat: int) -> Floats:
        """(members, points) of a map: what the focal model says, on the map's clock."""
        own = self.beats[beat]
        error = own.mesh_error
        mean, rows = (interpolate(a, own.nodes, own.weights) for a in (error.mean, error.rows))
        return own.solved + own.time_zero[:, None] + mean + own.mesh_weights @ rows

    def fitted(self, beat: int) -> Floats:
        """The same with the smooth field."""
        own = self.beats[beat]
        return self.without_field(beat) + self.field(own.field_weights, own.position)

    def batches(self, nodes: int) -> list[Ints]:
        return _batches(np.arange(len(self.xi)), nodes)

    def save(self, path: PathLike) -> None:
        arrays: dict[str, Any] = {"fingerprint": self.model.fingerprint(), "xi": self.xi}
        arrays |= {"centres": self.field.centres, "length": self.field.length}
        for number, beat in enumerate(self.beats):
            arrays |= {f"{name}.{number}": array for name, array in vars(beat).items()}
        save_arrays(path, "ensemble", FORMAT_VERSION, arrays)

    @classmethod
    def load(cls, path: PathLike, model: ActivationModel) -> Self:
        with loading_arrays(path, "ensemble", FORMAT_VERSION) as arrays:
            if str(arrays["fingerprint"]) != model.fingerprint():
                raise ValueError(
                    "it was inferred with another mesh, surfaces, fibres, ranges, fast layer or "
                    "onsets; give the case that it came from, or personalise this one"
                )
            centres = _checks.coordinates("centres", arrays["centres"], (None, 3))
            field = SmoothField(centres, float(_checks.positive("length", arrays["length"], ())))
            xi = _checks.finite("xi", arrays["xi"], (None, model.dim))
            if len(xi) < 2 or np.abs(xi).max(initial=0) > 1 + 1e-6:
                raise ValueError("its draws are too few, or outside their ranges")
            beats = [
                _checked_beat(arrays, number, len(xi), len(model.heart.points), len(centres))
                for number in range(len(model.case.maps))
            ]
            return cls(model, field, xi, beats)


def _checked_beat(
    arrays: dict[str, NDArray[Any]], number: int, members: int, nodes: int, patterns: int
) -> Beat:
    own = {part.name: arrays[f"{part.name}.{number}"] for part in fields(Beat)}
    points = len(_checks.finite("lat", own["lat"], (None,)))
    solves = len(_checks.finite("mesh_changes", own["mesh_changes"], (None, nodes)))
    shapes = dict.fromkeys(("lat", "sd", "outlier"), (points,)) | {
        **dict.fromkeys(("position", "nodes", "weights"), (points, 3)),
        **dict.fromkeys(("outlier_share", "noise_sd"), ()),
        **dict.fromkeys(("time_zero", "amplitude"), (members,)),
        "with_own_sd": (2,),
        "registration": (4, 4),
        "mesh_changes": (solves, nodes),
        "solved": (members, points),
        "field_weights": (members, patterns),
        "mesh_weights": (members, solves),
    }
    checked: dict[str, Any] = {n: _checks.finite(n, own[n], shape) for n, shape in shapes.items()}
    _checks.positive("sd", own["sd"])
    checked["nodes"] = _checks.indices("nodes", own["nodes"], nodes)
    return Beat(**checked)


class Moments:
    """The mean and sd of rows that arrive in batches. Rows of inf give mean inf and sd NaN."""

    def __init__(self) -> None:
        self._count, self._origin, self._total, self._squares = 0, *np.zeros((3, 1))

    def add(self, rows: Floats) -> None:
        if not self._count:
            self._origin = np.nan_to_num(rows[0], posinf=0)
        rows = rows - self._origin
        self._count += len(rows)
        self._total = self._total + rows.sum(axis=0)
        self._squares = self._squares + np.einsum("ij,ij->j", rows, rows)

    @property
    def mean(self) -> Floats:
        return self._origin + self._total / self._count

    @property
    def sd(self) -> Floats:
        with np.errstate(invalid="ignore"):
            scatter = self._squares - self._total**2 / self._count
            return np.sqrt(np.maximum(scatter, 0) / (self._count - 1))


def solve_ensemble(
    fitting: Fitting, fit: Fit, progress: Callable[[int, int], None] | None
) -> tuple[Ensemble, list[dict[str, Floats]]]:
    """The ensemble, and for each map the statistics of its times at every node.

    Each member's time zero and model error are drawn given the solver's own times.
    """
    model, xi = fitting.model, fit.xi
    chosen = evenly(len(xi), max(MEMBERS, MEMBERS_PER_VARIABLE * model.dim))
    points, beats, on_nodes = model.heart.points, [], []
    nodes, done = np.arange(len(points)), 0
    groups = fitting.likelihood().groups
    for number, (group, tilt) in enumerate(zip(groups, fitting.tilts(), strict=True)):
        observations, law = fitting.maps[number], fitting.mesh_laws[number]
        mesh = MeshError(law.changes.at_nodes)
        lat, error, batches = Moments(), Moments(), []
        for rows in _batches(chosen, len(nodes)):
            times = model.times(xi[rows], nodes, fitting.threads, beat=number)
            solved, (scale, amplitude) = observations.interpolate(times), fit.sizes(number, rows)
            residuals = group.coordinates(group.observed - solved - xi[rows] @ tilt)
            latents = group.latents(residuals, scale, amplitude, fitting.rng)
            weights = law.weights(xi[rows], latents.errors)
            solved += law.within_cells(weights)
            batches.append((solved, latents.offset, amplitude, latents.patterns, weights))
            missed = fitting.field(latents.patterns, points) + weights @ mesh.rows + mesh.mean
            error.add(missed)
            lat.add(times + missed + latents.offset[:, None])
            done += len(rows)
            if progress:
                progress(done, len(chosen) * len(fitting.maps))
        on_nodes.append({"lat_mean": lat.mean, "lat_sd": lat.sd, "model_error_mean": error.mean})
        noise, registration = fitting.noise[number], observations.registration
        # A new point's time is read between nodes, so its error there adds to its noise.
        between = np.sqrt(np.mean(law.within_cells(np.vstack([b[-1] for b in batches])) ** 2))
        beats.append(
            Beat(
                observations.lat,
                observations.position,
                observations.nodes,
                observations.weights,
                noise.sd,
                noise.outlier,
                np.array(noise.outlier_share),
                np.array(np.hypot(noise.typical, between)),
                np.hypot(noise.with_own_sd, (between, 0)),
                registration.matrix if registration else np.eye(4),
                mesh.changes,
                *(np.concatenate(parts) for parts in zip(*batches, strict=True)),
            )
        )
    return Ensemble(model, fitting.field, xi[chosen], beats), on_nodes


def _batches(rows: Ints, nodes: int) -> list[Ints]:
    """Few enough at a time that their times at every node take little memory."""
    size = int(np.clip(2**24 // nodes, 8, 50))
    return np.array_split(rows, -(-len(rows) // size))
