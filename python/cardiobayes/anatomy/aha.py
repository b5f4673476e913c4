"""The American Heart Association's 17 segments, on the left ventricle's endocardium."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from .. import _checks
from .._checks import Floats, Ints
from ..errors import InputError
from .long_axis import LongAxis, long_axis
from .simplices import checked_triangles, unit
from .surface import areas

_SIXTHS = "anterior anteroseptal inferoseptal inferior inferolateral anterolateral"
NAMES = (
    *(f"{ring} {wall}" for ring in ("basal", "mid") for wall in _SIXTHS.split()),
    *(f"apical {wall}" for wall in ("anterior", "septal", "inferior", "lateral")),
    "apex",
)
# The standard's apex is muscle beyond the cavity. On the endocardium it is this share of the
# long axis, which makes it about as large as the other segments.
APICAL_CAP = 0.1


@dataclass(frozen=True)
class Segments:
    segment: Ints  # (triangles,) from 1 to 17; `NAMES[segment - 1]` spells it
    centres: Ints  # (17,) the node nearest the middle of each segment, in order


def aha_segments(
    points: ArrayLike,
    endocardium: ArrayLike,
    right_endocardium: ArrayLike | None = None,
    *,
    septum: ArrayLike | None = None,
) -> Segments:
    """Divide the endocardium, (n, 3) node numbers, into the 17 segments.

    The middle of the septum lies towards the right ventricle, or in the direction `septum` from
    the cavity if that is given. Anterior and inferior follow for a heart that is not mirrored.
    """
    nodes = _checks.finite("points", points, (None, 3))
    triangles = checked_triangles("endocardium", endocardium, len(nodes))
    axis = long_axis(nodes, triangles)
    septal = _septal(nodes, axis, right_endocardium, septum)

    middles = nodes[triangles].mean(axis=1)
    radial, height = axis.radial(middles), axis.height(middles)
    # Turns from mid-septum, by way of the inferior wall.
    turn = np.arctan2(radial @ np.cross(septal, axis.direction), radial @ septal) / (2 * np.pi)
    sixth, quarter = (np.floor(6 * turn) + 2) % 6, np.floor(4 * turn + 1.5) % 4
    segment = np.select(
        [height > 2 / 3, height > 1 / 3, height > APICAL_CAP],
        [1 + sixth, 7 + sixth, 13 + quarter],
        17,
    ).astype(np.int32)

    area, centres = areas(nodes, triangles), np.empty(17, np.int32)
    for number, name in enumerate(NAMES):
        own = segment == number + 1
        candidates = np.setdiff1d(triangles[own], centres[:number])
        if not (len(candidates) and area[own].sum() > 0):
            raise InputError(
                f"no part of the endocardium lies in segment {number + 1} ({name}); "
                "check that the surface is whole, or refine the mesh"
            )
        middle = np.average(middles[own], axis=0, weights=area[own])
        # The mean of a curved segment lies in the cavity. Push it out to the wall's radius.
        if name != "apex":
            radius = np.average(np.linalg.norm(radial[own], axis=1), weights=area[own])
            middle += radius * unit(axis.radial(middle)) - axis.radial(middle)
        centres[number] = candidates[np.linalg.norm(nodes[candidates] - middle, axis=1).argmin()]
    return Segments(segment, centres)


def _septal(
    points: Floats, axis: LongAxis, right_endocardium: ArrayLike | None, septum: ArrayLike | None
) -> Floats:
    """The unit vector from the axis to the middle of the septum."""
    if septum is not None:
        towards = axis.radial(axis.apex + unit(_checks.finite("septum", septum, (3,))))
        problem = "septum is zero or along the long axis; point it from the cavity to the septum"
    elif right_endocardium is not None:
        right = checked_triangles("right_endocardium", right_endocardium, len(points))
        middles = points[right].mean(axis=1)
        radial = axis.radial(middles)
        # Area over radius measures the angle that the right ventricle takes up round the axis.
        weights = areas(points, right) / (np.linalg.norm(radial, axis=1) + 1e-12)
        weights *= axis.height(middles) > 1 / 3
        towards = weights @ unit(radial) / max(weights.sum(), 1e-300)
        problem = "right_endocardium is not to one side of the left; check it, or give septum"
    else:
        raise InputError(
            "without a right ventricle nothing shows where the septum is; give septum, "
            "a direction from the cavity towards it"
        )
    if np.linalg.norm(towards) < 0.1:
        raise InputError(problem)
    return unit(towards)
