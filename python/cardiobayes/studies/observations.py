"""A map's points, placed on the heart's surfaces."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from .. import _checks
from .._checks import Floats, Ints
from ..anatomy.projection import Projector
from ..anatomy.registration import Registration, register
from ..errors import InputError, naming
from ..mapping.lat_map import LatMap
from .case import Alignment, Recording
from .heart import Heart

FAR, TOO_FAR = 4.0, 15.0  # mm, for the median projection distance
FEWEST_POINTS = 3


@dataclass(frozen=True)
class Observations:
    """The points that are fitted."""

    rows: Ints  # in the map
    lat: Floats
    surface: NDArray[np.str_]
    position: Floats  # after projection
    distance: Floats
    nodes: Ints  # (points, 3) of the triangle that each landed on
    weights: Floats  # (points, 3)
    own_sd: Floats | None
    dropped: dict[str, int]
    registration: Registration | None
    warnings: list[str]

    def interpolate(self, values: Floats, nodes: Ints | None = None) -> Floats:
        """(..., points) from values whose last axis runs over the sorted `nodes`, or over all."""
        columns = self.nodes if nodes is None else nodes.searchsorted(self.nodes)
        return interpolate(values, columns, self.weights)


def interpolate(values: Floats, columns: Ints, weights: Floats) -> Floats:
    """Weighted sums of (points, corners) columns of the last axis."""
    total = np.zeros((*values.shape[:-1], len(columns)))
    for corner, weight in zip(columns.T, weights.T, strict=True):
        used = weight != 0  # or an unreached corner that does not count would give NaN
        total += np.where(used, values[..., corner], 0) * weight
    return total


def land(
    heart: Heart, positions: Floats, names: NDArray[np.str_], threads: int | None
) -> tuple[Floats, Ints, Floats, Floats]:
    """Each position's foot on its surface, the nodes and weights of that, and its distance."""
    count = len(positions)
    nodes, weights = np.empty((count, 3), np.int32), np.empty((count, 3))
    feet, distance = np.empty((count, 3)), np.empty(count)
    # A point that names no surface may lie on one that the case did not name either.
    surfaces = heart.surfaces | {"": np.vstack([heart.boundary, *heart.surfaces.values()])}
    for name in np.unique(names):
        rows = names == name
        landed = Projector(heart.points, surfaces[name])(positions[rows], threads)
        nodes[rows], weights[rows] = landed.nodes, landed.weights
        feet[rows], distance[rows] = landed.position, landed.distance
    return feet, nodes, weights, distance


def observe(
    heart: Heart, recording: Recording, reached: Ints, seed: int, threads: int | None
) -> Observations:
    """Register and project a map. Points that land off the `reached` nodes are dropped."""
    lat_map = recording.lat_map
    if not isinstance(lat_map, LatMap):
        raise InputError(f"the map is {type(lat_map).__name__}; give a cb.LatMap; see cb.read_map")
    if recording.noise_sd is not None:
        _checks.positive("noise_sd", recording.noise_sd, ())
    names = heart.surface_names(lat_map.surface, recording.surface, "the map")
    surfaces = heart.surfaces or {"surface": heart.boundary}

    positions, registration, warnings = lat_map.positions, None, []
    if not isinstance(recording.alignment, Alignment | None):
        raise InputError("the map's alignment must be None or, say, cb.Alignment(icp=True)")
    if recording.alignment:
        with naming("the map's registration"):
            registration = register(
                positions,
                names,
                heart.points,
                surfaces,
                **vars(recording.alignment),
                seed=seed,
                threads=threads,
            )
        positions, warnings = registration.positions, list(registration.warnings)

    feet, nodes, weights, distance = land(heart, positions, names, threads)
    if np.median(distance) > FAR:
        problem = (
            f"half of the map's points are over {np.median(distance):.1f} mm from their surface; "
            'check the units and surface names, or set registration = "icp" for the map'
        )
        if np.median(distance) > TOO_FAR:
            raise InputError(problem)
        warnings.append(problem)

    # Copies of a record would pass for proof that there is no noise.
    records = np.column_stack([lat_map.positions, lat_map.lat]).round(3) + 0.0
    kept = np.sort(np.unique(records, axis=0, return_index=True)[1])
    count, dropped = len(kept), dict(lat_map.dropped)
    if count < len(lat_map):
        dropped["same position and time as another"] = len(lat_map) - count
    kept = kept[np.isin(nodes[kept], reached).all(axis=1)]
    if len(kept) < count:
        dropped["on tissue that no wave reaches"] = count - len(kept)
    if len(kept) < max(FEWEST_POINTS, count / 2):
        raise InputError(
            f"{len(kept)} of the map's {count} distinct points lie where the onset can reach; "
            f"at least {FEWEST_POINTS}, and half of them, must. Check the onset and blocked tissue"
        )
    return Observations(
        kept,
        lat_map.lat[kept],
        names[kept],
        feet[kept],
        distance[kept],
        nodes[kept],
        weights[kept],
        None if lat_map.sd is None else lat_map.sd[kept],
        dropped,
        registration,
        warnings,
    )
