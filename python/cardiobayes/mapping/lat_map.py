"""Measured activation maps."""

from collections.abc import Mapping

import numpy as np
from numpy.typing import ArrayLike

from .. import _checks
from ..errors import InputError

MAX_POINTS = 500_000


class LatMap:
    """Local activation times (ms, on any one clock) at catheter positions (mm).

    Parameters
    ----------
    positions : (n, 3)
    lat : (n,)
    surface : the name of the surface that all points, or each, were taken on; "" if unknown
    sd : the noise of all points, or of each, in ms
    dropped : for each reason, how many records of the source were left out
    """

    def __init__(
        self,
        positions: ArrayLike,
        lat: ArrayLike,
        surface: ArrayLike | None = None,
        sd: ArrayLike | None = None,
        dropped: Mapping[str, int] | None = None,
    ) -> None:
        self.positions = _checks.finite("positions", positions, (None, 3))
        count = len(self.positions)
        if not 0 < count <= MAX_POINTS:
            raise InputError(f"the map has {count:,} points; it needs from 1 to {MAX_POINTS:,}")
        self.lat = _checks.finite("lat", lat, (count,))
        names = np.asarray("" if surface is None else surface, dtype=str)
        if names.shape not in ((), (count,)):
            raise InputError(f"surface has shape {names.shape}; give one name, or one per point")
        self.surface = np.broadcast_to(names, (count,))
        self.sd = (
            None
            if sd is None
            else _checks.one_each("sd", _checks.positive("sd", sd), count, "point")
        )
        self.dropped = dict(dropped or {})

    def __len__(self) -> int:
        return len(self.lat)

    def __repr__(self) -> str:
        return f"LatMap({len(self):,} points, {sum(self.dropped.values()):,} dropped)"
