"""What the model leaves out: a smooth random field of time over the heart, and its mesh's error."""

from collections.abc import Callable, Sequence

import numpy as np

from .. import _checks
from .._checks import Floats, Ints
from ..anatomy.grid import Grid
from ..forward.sources import Onset
from ..inference.hierarchical import Size
from .medium import Medium
from .model import ActivationModel

RANK = 160
AMPLITUDE = Size(1.5, 1.0)  # the prior of the field's sd: 0.2 to 11 ms with 95% probability
LENGTH_OVER_RADIUS = 0.5
FINE_SOLVES = 8
MOST_FINE_CELLS = 4_000_000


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

        scaled = cdist(self.centres, positions) * (np.sqrt(3) / self.length)
        return (1 + scaled) * np.exp(-scaled)


class MeshError:
    """The change of a beat's times on halving the spacing, at several draws of the parameters.

    The error is taken as ``mean + u @ rows`` for standard normal u: the mean change, give or take
    as much again. That spans the mesh being right and the limit of a first-order method, which is
    twice the change (the approximation-error approach; Arridge et al. 2006).
    """

    def __init__(self, changes: Floats) -> None:
        self.changes = changes  # (solves, nodes), with no solves if it was not measured
        count = max(len(changes), 1)
        self.mean, self.rows = changes.sum(axis=0) / count, changes / np.sqrt(count)

    @classmethod
    def none(cls, model: ActivationModel) -> "MeshError":
        return cls(np.empty((0, len(model.heart.points))))


def measure_mesh_error(
    model: ActivationModel,
    xi: Floats,
    beats: Sequence[int | Sequence[Onset]],
    threads: int | None,
    progress: Callable[[int, int], None] | None = None,
    medium: Medium | None = None,
) -> list[MeshError]:
    """For each of those beats. It is not measured where the finer mesh would be too large."""
    domain, medium = model.medium.domain, medium or model.medium
    axes = domain.mask.ndim if isinstance(domain, Grid) else domain.cells.shape[1] - 1
    if 2**axes * len(medium.zones) > MOST_FINE_CELLS:
        return [MeshError.none(model) for _ in beats]
    fine, nodes, found = medium.refined(), np.arange(len(model.heart.points)), []
    for beat in beats:
        coarse = model.times(xi, nodes, threads, beat=beat, medium=medium)
        with np.errstate(invalid="ignore"):
            changes = model.times(xi, nodes, threads, progress, beat=beat, medium=fine) - coarse
        found.append(MeshError(np.where(np.isfinite(changes), changes, 0)))
    return found
