"""The left ventricle's long axis, from its endocardium alone."""

from dataclasses import dataclass

import numpy as np

from .._checks import Floats, Ints
from ..errors import InputError
from . import topology
from .simplices import unit
from .surface import areas


@dataclass(frozen=True)
class LongAxis:
    apex: Floats
    base: Floats  # the centre of the endocardium's rim
    base_normal: Floats  # of the rim's mean plane, pointing away from the apex

    @property
    def direction(self) -> Floats:
        """The unit vector from apex to base."""
        return unit(self.base - self.apex)

    def height(self, positions: Floats) -> Floats:
        """0 at the apex and 1 on the plane of the base, even where that is oblique."""
        above = (positions - self.apex) @ self.direction
        below = (self.base - positions) @ self.base_normal / (self.direction @ self.base_normal)
        return above / np.maximum(above + below, 1e-12)

    def radial(self, positions: Floats) -> Floats:
        """From the axis to each position, at right angles."""
        arms = positions - self.apex
        return arms - (arms @ self.direction)[..., None] * self.direction


def long_axis(points: Floats, endocardium: Ints) -> LongAxis:
    """From the part of the surface furthest from its widest opening, to that opening's centre."""
    triangles = topology.oriented(endocardium)
    openings, middles = topology.openings(points, triangles)
    widths, area = np.linalg.norm(openings, axis=1), areas(points, triangles)
    # A hemisphere's opening is half its area, and a flat sheet's is all of it.
    if not 0.005 * area.sum() < widths.max(initial=0) < 0.7 * area.sum():
        raise InputError(
            "the endocardium is not a cup that is open at the base, so it has no long axis; "
            "check the labels that select it"
        )
    base = middles[widths.argmax()]

    centres = points[triangles].mean(axis=1)
    reach = np.linalg.norm(centres - base, axis=1)
    tip = np.average(centres, axis=0, weights=area * (reach / reach.max() - 0.9).clip(0))
    direction = unit(base - tip)
    length = ((base - points[np.unique(triangles)]) @ direction).max()
    normal = unit(openings[widths.argmax()])
    return LongAxis(base - length * direction, base, normal * np.sign(normal @ direction))
