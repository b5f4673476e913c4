"""Left atria that need no file: an ellipsoid with four pulmonary veins and a mitral valve."""

import math

import numpy as np
from numpy.typing import ArrayLike

from .. import _checks
from .._checks import Floats
from ..errors import InputError
from .mesh import Mesh
from .simplices import unit
from .surface import area_vectors

WALL, VALVE, FIRST_VEIN = range(3)  # values of the point array `rim`; the veins are 2 to 5
FEWEST_NODES, MOST_NODES = 200, 2_000_000

# Directions from the centre: the valve, then the veins.
_OPENINGS = unit(
    np.array([[0, 0, -1], *([x, y, 0.5] for x in (0.75, -0.75) for y in (0.45, -0.45))])
)
_APPENDAGE = unit(np.array([0.7, -0.7, -0.25]))
_BULGE_WIDTH = 0.08  # in 1 - cos(angle)


def left_atrium(
    nodes: int = 4000,
    *,
    axes: ArrayLike = (32.0, 26.0, 24.0),
    sleeves: ArrayLike = 0.18,
    appendage: float = 0.0,
    valve_angle: float = 0.55,
    vein_angle: float = 0.22,
) -> Mesh:
    """A surface of outward triangles about the origin, with the valve towards -z.

    It is a unit sphere with five caps cut out, pushed outwards round the veins and stretched.
    Atria with the same `nodes` and angles share their triangles, so varying the other arguments
    gives a cohort in correspondence. The point array ``rim`` is 0 on the wall, 1 on the valve's
    rim and 2 to 5 on the veins'; ``direction`` is each node's place on the unit sphere.

    Parameters
    ----------
    nodes : about how many the mesh has
    axes : the ellipsoid's semi-axes, mm
    sleeves : how far all veins, or each of the four, stand out, as a fraction of the radius
    appendage : the same for a closed pouch on the side wall
    valve_angle, vein_angle : the angular radii of the openings on the sphere, in radians
    """
    nodes = _checks.whole("nodes", nodes, FEWEST_NODES, MOST_NODES)
    semi_axes = _checks.positive("axes", axes, (3,))
    bulges = np.r_[
        _checks.one_each("sleeves", _checks.finite("sleeves", sleeves), 4, "vein"),
        _checks.finite("appendage", appendage, ()),
    ]
    if not -0.5 <= bulges.min() <= bulges.max() <= 2:
        raise InputError(f"sleeves and appendage are {bulges}; each must lie between -0.5 and 2")
    valve, vein = _checks.finite("valve_angle and vein_angle", (valve_angle, vein_angle), (2,))
    if not (0.05 <= valve <= 1.2 and 0.05 <= vein <= 0.35):
        raise InputError(
            f"valve_angle is {valve} and vein_angle {vein}; the first must lie between 0.05 and "
            "1.2, the second between 0.05 and 0.35"
        )
    directions, rim = _sphere_nodes(nodes, np.array([valve, *[vein] * 4]))

    from scipy.spatial import ConvexHull

    # On a sphere the hull is the Delaunay mesh, and it spans each opening with its rim's nodes.
    triangles = ConvexHull(directions).simplices
    labels = rim[triangles]
    triangles = triangles[(labels[:, 0] == WALL) | (labels != labels[:, :1]).any(axis=1)]
    facing = np.einsum("nx,nx->n", area_vectors(directions, triangles), directions[triangles[:, 0]])
    triangles = np.where(facing[:, None] < 0, triangles[:, ::-1], triangles)

    nearness = np.exp((directions @ np.vstack([_OPENINGS[1:], _APPENDAGE]).T - 1) / _BULGE_WIDTH)
    points = directions * (1 + nearness @ bulges)[:, None] * semi_axes
    return Mesh(points, triangles, {"rim": rim, "direction": directions})


def _sphere_nodes(nodes: int, angles: Floats) -> tuple[Floats, _checks.Ints]:
    """Fibonacci points outside the caps, then a ring round each cap, with their `rim` labels."""
    count = round(nodes / (1 - (1 - np.cos(angles)).sum() / 2))
    step = math.sqrt(4 * math.pi / count)
    z = 1 - (2 * np.arange(count) + 1) / count
    turn = math.pi * (3 - math.sqrt(5)) * np.arange(count)
    wall = np.column_stack(
        [np.sqrt(1 - z * z) * np.cos(turn), np.sqrt(1 - z * z) * np.sin(turn), z]
    )
    parts = [wall[(wall @ _OPENINGS.T < np.cos(angles + step / 2)).all(axis=1)]]
    for centre, angle in zip(_OPENINGS, angles, strict=True):
        across = unit(np.cross(centre, [1.0, 0.0, 0.0]))
        around = max(6, round(2 * math.pi * math.sin(angle) / step))
        phase = 2 * math.pi * np.arange(around)[:, None] / around
        ring = np.cos(phase) * across + np.sin(phase) * np.cross(centre, across)
        parts.append(math.cos(angle) * centre + math.sin(angle) * ring)
    return np.vstack(parts), np.repeat(np.arange(6, dtype=np.int32), [len(p) for p in parts])
