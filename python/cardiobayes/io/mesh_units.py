"""Units of length, and whether a size is plausible for a heart."""

import math
import warnings

import numpy as np

from ..anatomy.grid import Grid
from ..anatomy.mesh import Mesh
from ..errors import InputError
from ..mapping.lat_map import name_key

MILLIMETRES = {"um": 1e-3, "mm": 1.0, "cm": 10.0, "m": 1000.0}

# The longest side of the bounding box, in mm. A human heart in cm looks like a mouse's in mm,
# so sizes below SMALLEST_HEART need their unit stated.
SMALLEST_SAMPLE = 1.0
SMALLEST_HEART = 25.0
TYPICAL_HEART = 100.0
LARGEST_HEART = 500.0


def unit_name(unit: str) -> str:
    """The key of `MILLIMETRES` for a unit as typed."""
    name = name_key(str(unit)).replace("μ", "u")  # the key has mu for the micro sign
    if name not in MILLIMETRES:
        raise InputError(f"unit is {unit!r}; it must be one of {', '.join(MILLIMETRES)}")
    return name


def longest_side(anatomy: Mesh | Grid) -> float:
    """The longest side of the box round the tissue."""
    if isinstance(anatomy, Mesh):
        return max(float(np.ptp(column)) for column in anatomy.points.T)
    axes = set(range(anatomy.mask.ndim))
    filled = [np.flatnonzero(anatomy.mask.any(axis=tuple(axes - {axis}))) for axis in axes]
    return float(max((np.ptp(f) + 1) * h for f, h in zip(filled, anatomy.spacing, strict=True)))


def likely_unit(size: float) -> str | None:
    """The unit that brings `size` nearest to a human heart's, if any brings it near."""
    fitting = [u for u, mm in MILLIMETRES.items() if SMALLEST_SAMPLE <= size * mm <= LARGEST_HEART]
    return min(
        fitting, key=lambda u: abs(math.log(size * MILLIMETRES[u] / TYPICAL_HEART)), default=None
    )


def check_size(size: float, unit: str, stated: bool) -> None:
    """Refuse a `size` that no heart has in `unit`, whether `stated` or the format's own."""
    millimetres = size * MILLIMETRES[unit]
    if SMALLEST_HEART <= millimetres <= LARGEST_HEART:
        return
    likely = likely_unit(size)
    found = f"read in {unit} it is {millimetres:.4g} mm across"
    if likely is None:
        raise InputError(
            f"{found}, and no unit makes that a heart's size; scale it to millimetres, or remove "
            "what lies far from the heart"
        )
    advice = (
        f"its unit is probably {likely} ({size * MILLIMETRES[likely]:.4g} mm across), "
        f'so give unit="{likely}"'
    )
    small = SMALLEST_SAMPLE <= millimetres < SMALLEST_HEART
    if small and stated:
        if likely != unit:
            warnings.warn(f"The mesh is small: {found}. If it is human, {advice}.", stacklevel=4)
        return
    if small and likely == unit:
        advice = f'if it is a small heart or a sample, confirm that with unit="{unit}"'
    elif small:
        advice += f', or unit="{unit}" for a small heart or a sample'
    raise InputError(f"{found}, which is not plausible for a human heart; {advice}")


def to_millimetres(anatomy: Mesh | Grid, unit: str) -> None:
    """Rescale in place."""
    factor = MILLIMETRES[unit]
    if isinstance(anatomy, Grid):
        anatomy.spacing, anatomy.origin = anatomy.spacing * factor, anatomy.origin * factor
    elif factor != 1:
        anatomy.points = anatomy.points * factor
