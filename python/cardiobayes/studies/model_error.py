"""What the model leaves out: a smooth random field of time over the heart."""

import numpy as np

from .. import _checks
from .._checks import Floats, Ints
from ..anatomy.correlation import correlation
from ..inference.hierarchical import Size
from .model import ActivationModel

RANK = 160
AMPLITUDE = Size(1.5, 1.0)  # the prior of the field's sd: 0.2 to 11 ms with 95% probability
LENGTH_OVER_RADIUS = 0.5


def spread_out(points: Floats, count: int) -> Ints:
    """The rows that farthest-point sampling picks. Fewer, if fewer points differ."""
    rows = np.arange(0, len(points), 1 + len(points) // 20_000)
    pool = points[rows]
    chosen: list[int] = []
    gap = np.sum((pool - pool.mean(axis=0)) ** 2, axis=1) + 1e9
    while len(chosen) < count and gap.max() > 1e-6:
        chosen.append(int(gap.argmax()))
        gap = np.minimum(gap, np.sum((pool - pool[chosen[-1]]) ** 2, axis=1))
    return rows[chosen]


class SmoothField:
    """A Matérn 3/2 process of unit variance, as far as its values at `centres` determine it.

    The field is ``w @ patterns(positions)``, for standard normal w.
    """

    def __init__(self, centres: Floats, length: float) -> None:
        self.centres, self.length = centres, length
        among = self._kernel(centres) + 1e-6 * np.eye(len(centres))
        self._whitening = np.linalg.inv(np.linalg.cholesky(among))

    @classmethod
    def over(cls, model: ActivationModel, nodes: Ints) -> "SmoothField":
        """With no patterns if the case leaves the field out."""
        points, errors = model.heart.points[nodes], model.case.errors
        length = errors.length
        if length is None:
            length = LENGTH_OVER_RADIUS * np.sqrt(points.var(axis=0).sum())
        centres = points[spread_out(points, RANK * errors.correlated)]
        return cls(centres, float(_checks.positive("errors.length", length, ())))

    def patterns(self, positions: Floats) -> Floats:
        return self._whitening @ self._kernel(positions)

    def __call__(self, w: Floats, positions: Floats) -> Floats:
        """(draws, positions) for (draws, patterns)."""
        on_centres = w @ self._whitening
        chunks = np.array_split(positions, 1 + len(positions) // 2048)
        return np.hstack([on_centres @ self._kernel(chunk) for chunk in chunks])

    def _kernel(self, positions: Floats) -> Floats:
        from scipy.spatial.distance import cdist

        return correlation(cdist(self.centres, positions), self.length)
