"""Where to map next: points and surfaces, ranked by what they would tell of the parameters.

The gain of measurements y is the mutual information between y and the speeds and onsets,

    (log det cov(y) - log det cov(y | parameters)) / 2,

in the linear Gaussian likeness of the posterior. The second term holds the time zero and the
model's error, so a point that would only reveal those gains nothing.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .. import _checks
from .._archive import PathLike
from .._blas import serial_blas
from .._checks import Floats, Ints
from ..errors import InputError
from ..mapping.lat_map import name_key
from .case import Case
from .linearised import Linearised, Rows
from .model_error import spread_out
from .places import Places, Points
from .prediction import write_table
from .progress import Progress, stage
from .result import Result
from .saved import Opened, model_of

CANDIDATES, MOST_CANDIDATES = 2000, 50_000  # on each surface by default; in all
MOST_CHOSEN = 2000
BITS = 0.5 / np.log(2)


@dataclass(frozen=True, repr=False, eq=False)
class Advice:
    """Gains are in bits. One bit halves the volume of the parameters' credible region."""

    candidates: Floats  # (n, 3) on the heart, in the mesh's frame
    candidate_surface: NDArray[np.str_]
    gain: Floats  # (n,) of each candidate alone
    chosen: Ints  # rows of the candidates, best first, each the best given those before it
    chosen_gain: Floats  # of each, given those before it
    # Best first: "gain_bits" of mapping a surface evenly, and each parameter's "sd_ratio" after it.
    surfaces: dict[str, dict[str, Any]]

    @property
    def points(self) -> Floats:
        return self.candidates[self.chosen]

    def save(self, path: PathLike, *, overwrite: bool = False) -> None:
        """Write the chosen points as CSV."""
        columns = {"rank": np.arange(len(self.chosen)) + 1, "candidate": self.chosen}
        columns |= dict(zip("xyz", self.points.T, strict=True))
        write_table(path, columns | {"gain_bits": self.chosen_gain}, overwrite)

    def __repr__(self) -> str:
        lines = []
        for name, worth in self.surfaces.items():
            ratios = worth["sd_ratio"]
            best = sorted(ratios, key=lambda n: (n.startswith("fast_layer."), ratios[n]))[:3]
            lines.append(
                f"{worth['points']} points over {name!r} would give {worth['gain_bits']:.1f} bits, "
                f"and multiply the sd of {', '.join(f'{n} by {ratios[n]:.2f}' for n in best)}"
            )
        lines.append(
            f"These {len(self.chosen)} points would give {self.chosen_gain.sum():.1f} bits:"
        )
        for row, gain in zip(self.chosen, self.chosen_gain, strict=True):
            place = "({:.1f}, {:.1f}, {:.1f})".format(*self.candidates[row])
            surface = str(self.candidate_surface[row])
            lines.append(f"  {place}{f' on {surface!r}' if surface else ''}: {gain:.2f}")
        return "\n".join(lines)


@serial_blas()
def advise(
    result: Result | PathLike,
    count: int = 20,
    *,
    case: Case | PathLike | None = None,
    surfaces: list[str] | None = None,
    candidates: Points | None = None,
    per_surface: int = 100,
    map: int = 1,
    threads: int | None = None,
    progress: Progress | None = None,
) -> Advice:
    """Choose further points for a map, and rank whole surfaces.

    Parameters
    ----------
    result, case, map : as for `predict`
    count : how many points to choose
    surfaces : those that the catheter can reach; by default all of the case's but "base"
    candidates : the points to choose among, as for `predict`; by default nodes of those surfaces
    per_surface : the evenly spread points by which a surface is judged
    """
    model = model_of(result, case)
    ensemble, heart = Opened(result, model).ensemble(), model.heart
    number = _checks.whole("map", map, 1, len(ensemble.beats)) - 1
    count = _checks.whole("count", count, 1, MOST_CHOSEN)
    per_surface = _checks.whole("per_surface", per_surface, 1, CANDIDATES)
    # A ventricle's base is where the mesh was cut off, and no catheter reaches it.
    faces = {name: own for name, own in heart.surfaces.items() if name_key(name) != "base"}
    beat, faces = ensemble.beats[number], faces or {"surface": heart.boundary}
    if surfaces:
        wanted = [surfaces] if isinstance(surfaces, str) else surfaces
        faces = {heart.surface_name(name, "surfaces"): heart.surface(name, "") for name in wanted}

    pools = {}
    for name, triangles in faces.items():
        nodes = np.unique(triangles)
        pools[name] = Places.at_nodes(heart, nodes[spread_out(heart.points[nodes], CANDIDATES)])
    if candidates is not None:
        pools[""] = Places.of(heart, candidates, None, beat.registration)
        if len(pools[""].position) > MOST_CANDIDATES:
            raise InputError(f"there are over {MOST_CANDIDATES:,} candidates; give fewer")
    nodes = np.unique(np.concatenate([places.nodes.ravel() for places in pools.values()]))
    times = model.times(ensemble.xi, nodes, threads, stage(progress, "Solving"), beat=number)

    linear, rows, reached = Linearised(ensemble), {}, {}
    for name, places in pools.items():
        solved = places.read(times, nodes)
        reached[name] = np.flatnonzero(np.isfinite(solved).all(axis=0))
        rows[name] = linear.rows(
            number,
            np.nan_to_num(solved, posinf=0),
            places.nodes,
            places.weights,
            places.position,
            float(beat.noise_sd),
        )
    worth = {
        name: _worth(linear.precision, rows[name][reached[name][:per_surface]], model.names)
        for name in faces
    }
    among = list(faces) if candidates is None else [""]
    pool = Rows.joined([rows[name] for name in among])
    live = np.concatenate([np.isin(np.arange(len(rows[n].level)), reached[n]) for n in among])
    if not live.any():
        raise InputError("the wave reaches none of the candidates; choose others")
    return Advice(
        np.vstack([pools[name].position for name in among]),
        np.concatenate([np.full(len(pools[name].position), name) for name in among]),
        *_greedy(linear.precision, pool, live, model.dim, count),
        dict(sorted(worth.items(), key=lambda item: -item[1]["gain_bits"])),
    )


def _worth(precision: Floats, rows: Rows, names: list[str]) -> dict[str, Any]:
    dim = len(names)
    before, after = (
        np.linalg.inv(p)[:dim, :dim] for p in (precision, precision + rows.information())
    )
    ratios = np.sqrt(after.diagonal() / before.diagonal())
    return {
        "points": len(rows.level),
        "gain_bits": float(BITS * (np.linalg.slogdet(before)[1] - np.linalg.slogdet(after)[1])),
        "sd_ratio": dict(zip(names, ratios.tolist(), strict=True)),
    }


def _greedy(
    precision: Floats, rows: Rows, live: _checks.Bools, dim: int, count: int
) -> tuple[Floats, Ints, Floats]:
    """Each candidate's gain alone, then the chosen rows and their gains in turn."""
    free = _Measurements(precision, rows.slopes, rows.variance)
    given = _Measurements(precision[dim:, dim:], rows.slopes[:, dim:], rows.variance)

    def gains() -> Floats:
        return BITS * np.log(free.variance / given.variance)

    chosen: list[int] = []
    alone, gained, left = gains() * live, [], live.copy()
    while len(chosen) < count and left.any():
        best = int(np.where(left, gains(), -np.inf).argmax())
        chosen.append(best)
        gained.append(gains()[best])
        left[best] = False
        free.take(best)
        given.take(best)
    return alone, np.array(chosen), np.array(gained)


class _Measurements:
    """The variances of candidate measurements, as some of them are taken."""

    def __init__(self, precision: Floats, slopes: Floats, noise: Floats) -> None:
        self._slopes, self._covariance = slopes, np.linalg.inv(precision)
        self.variance = noise + np.sum(slopes @ self._covariance * slopes, axis=1)

    def take(self, row: int) -> None:
        update = self._covariance @ self._slopes[row] / np.sqrt(self.variance[row])
        self._covariance = self._covariance - np.outer(update, update)
        self.variance = self.variance - (self._slopes @ update) ** 2
