"""Measured activation maps."""

import unicodedata
from collections import Counter
from collections.abc import Mapping

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .. import _checks
from ..errors import InputError

MAX_POINTS = 500_000


class LatMap:
    """Local activation times (ms, on any one clock) at catheter positions (mm).

    Parameters
    ----------
    positions : (n, 3)
    lat : (n,)
    surface : the name of the surface that all points, or each, were taken on; "" if unknown.
        Names that differ only in letter case or spacing take their commonest spelling.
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
        self.surface = np.broadcast_to(_one_spelling(names), (count,))
        self.sd = (
            None
            if sd is None
            else _checks.one_each("sd", _checks.positive("sd", sd), count, "point")
        )
        self.dropped = dict(dropped or {})

    def on(self, surface: str) -> _checks.Bools:
        """Which points were taken on the named surface, in any letter case."""
        names, which = np.unique(self.surface, return_inverse=True)
        return np.array([name_key(name) == name_key(surface) for name in names])[which]

    def __len__(self) -> int:
        return len(self.lat)

    def __repr__(self) -> str:
        return f"LatMap({len(self):,} points, {sum(self.dropped.values()):,} dropped)"


def name_key(name: str) -> str:
    """What two typed names share if a reader would call them the same."""
    words = unicodedata.normalize("NFKC", name).casefold().replace("_", " ").split()
    return " ".join(words).rstrip(".")


def _one_spelling(names: NDArray[np.str_]) -> NDArray[np.str_]:
    typed = names.ravel().tolist()
    by_key: dict[str, str] = {}
    spelling = {
        name: by_key.setdefault(name_key(name), unicodedata.normalize("NFC", name).strip())
        for name, _ in Counter(typed).most_common()
    }
    return np.array([spelling[name] for name in typed]).reshape(names.shape)
