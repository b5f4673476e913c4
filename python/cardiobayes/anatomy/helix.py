"""Fibres that wind round a wall, at an angle that changes with depth."""

import numpy as np

from .._checks import Floats
from .simplices import unit

ENDOCARDIAL_ANGLE = 60.0
EPICARDIAL_ANGLE = -60.0


def helical_fibres(outward: Floats, baseward: Floats, degrees: Floats) -> Floats:
    """Unit vectors in the plane of the wall, `degrees` above the circumferential direction.

    `outward` is the wall's normal, and `baseward` any direction from apex to base. A positive
    angle is a right-handed helix, as at the endocardium of a normal heart.
    """
    outward = unit(outward)
    around = np.cross(baseward, outward)
    # At the very apex the two directions coincide, and every tangent is as good as another.
    apex = np.flatnonzero(~around.any(axis=1))
    around[apex] = np.cross(np.eye(3)[np.abs(outward[apex]).argmin(axis=1)], outward[apex])
    around = unit(around)
    angle = np.radians(degrees)[:, None]
    return np.cos(angle) * around + np.sin(angle) * np.cross(outward, around)
