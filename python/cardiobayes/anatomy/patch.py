"""Two continuous coordinates on a curved piece of surface."""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from .. import _checks
from .._checks import Floats, Ints
from ..errors import InputError
from .disc import flatten
from .idealised import block
from .projection import Projector
from .simplices import checked_triangles

WORKING_NODES = 49  # along each side of the square while its area is evened out
SMOOTHING = 0.06  # sd of the filter on the area density, in the square's coordinates
TOLERANCE = 0.01  # RMS of the filtered log density at which to stop
MAX_STEPS = 60
WORST_AREA_ERROR = 0.25
TABLE_SPACING = 0.5  # mm; the table has 129 nodes a side, or 257 if they would be further apart


class SurfacePatch:
    """A smooth, one-to-one, equal-area map from the square [-1, 1]² onto part of a surface.

    A uniform prior on the square is therefore uniform on the patch.

    Parameters
    ----------
    points, triangles : the mesh's nodes, and the surface as (n, 3) node numbers
    centre, radius : the patch is the connected piece of surface within this ball that is nearest
        its centre. Without them it is the whole surface, which must have a rim.

    Attributes
    ----------
    table : (n, n, 3) positions at ``u, v = linspace(-1, 1, n)``; the map is bilinear between them
    area : of the patch, mm²
    area_error : RMS relative difference in area between the images of 8 × 8 equal squares
    """

    def __init__(
        self,
        points: ArrayLike,
        triangles: ArrayLike,
        centre: ArrayLike | None = None,
        radius: float | None = None,
    ) -> None:
        nodes = _checks.finite("points", points, (None, 3))
        surface = checked_triangles("the patch's surface", triangles, len(nodes))
        disc = flatten(nodes, surface, _ball(nodes, surface, centre, radius))

        def lift(square: Floats) -> Floats:
            # This map of the square onto the disc is smooth, and singular only at the corners.
            flat = square * np.sqrt(1 - square[..., ::-1] ** 2 / 2)
            return disc(flat.reshape(-1, 2)).reshape(*square.shape[:2], 3)

        self.area = disc.area
        size = 129 if np.sqrt(self.area) <= 128 * TABLE_SPACING else 257
        axis = np.linspace(-1.0, 1.0, size)
        self.table = lift(_resample(_equal_area_warp(lift), axis, axis, grid=True))
        shares = _cell_areas(self.table).reshape(8, size // 8, 8, -1).sum(axis=(1, 3))
        self.area_error = float(shares.std() / shares.mean())
        # Chords across a staircase of voxels can lose up to 1 - 1/√3 of its area; more than
        # that means a part was missed.
        if not (self.area_error <= WORST_AREA_ERROR and shares.sum() > self.area / np.sqrt(3)):
            raise InputError(
                "the patch is too long, narrow or tangled to be covered evenly by two "
                "coordinates; give a centre and a radius that take in less of the surface"
            )

    def __call__(self, uv: ArrayLike) -> Floats:
        """The positions (n, 3) of points (n, 2) of the square."""
        s, t, (a, b, c, d) = self._cells(uv)
        return (1 - s) * (a + t * (b - a)) + s * (c + t * (d - c))

    def jacobian(self, uv: ArrayLike) -> Floats:
        """The derivatives (n, 3, 2) of the positions."""
        s, t, (a, b, c, d) = self._cells(uv)
        twist = a - b - c + d
        return np.stack([c - a + t * twist, b - a + s * twist], axis=2) * (len(self.table) - 1) / 2

    def coordinates(self, positions: ArrayLike) -> Floats:
        """The points (n, 2) of the square whose images are nearest to `positions` (n, 3)."""
        found = Projector(self.table.reshape(-1, 3), block(self.table.shape[:2]).cells)(positions)
        index = np.stack(np.divmod(found.nodes, len(self.table)), axis=2)
        uv = np.einsum("nk,nkx->nx", found.weights, index) * 2 / (len(self.table) - 1) - 1
        return uv.clip(-1, 1)

    def _cells(self, uv: ArrayLike) -> tuple[Floats, Floats, list[Floats]]:
        """Coordinates within the table's cells, and the four corners of each."""
        square = _checks.finite("uv", uv, (None, 2))
        outside = np.abs(square) > 1 + 1e-9
        if outside.any():
            raise InputError(
                f"{_checks.first_offender('uv', square, outside)}; coordinates run from -1 to 1"
            )
        scaled = (square + 1) * (len(self.table) - 1) / 2
        cell = np.minimum(scaled.astype(int), len(self.table) - 2)
        within, (i, j) = scaled - cell, cell.T
        corners = [self.table[i + di, j + dj] for di in (0, 1) for dj in (0, 1)]
        return within[:, :1], within[:, 1:], corners


def _ball(
    points: Floats, triangles: Ints, centre: ArrayLike | None, radius: float | None
) -> tuple[Floats, float] | None:
    if centre is None and radius is None:
        return None
    if centre is None or radius is None:
        raise InputError("give the patch both a centre and a radius, or neither")
    middle = _checks.finite("centre", centre, (3,))
    radius = float(_checks.positive("radius", radius, ()))
    gap = Projector(points, triangles)(middle[None], threads=1).distance[0]
    if gap >= radius * (1 - 1e-9):
        raise InputError(
            f"the patch is empty: its centre {middle.tolist()} is {gap:.3g} mm from the surface "
            f"and its radius is {radius:g} mm; move the centre or enlarge the radius"
        )
    return middle, radius


def _cell_areas(table: Floats) -> Floats:
    diagonals = table[1:, 1:] - table[:-1, :-1], table[1:, :-1] - table[:-1, 1:]
    return np.linalg.norm(np.cross(*diagonals), axis=2) / 2


def _resample(warp: Floats, u: Floats, v: Floats, grid: bool = False) -> Floats:
    from scipy.interpolate import RectBivariateSpline

    axis = np.linspace(-1.0, 1.0, len(warp))
    parts = [RectBivariateSpline(axis, axis, warp[..., k])(u, v, grid=grid) for k in (0, 1)]
    return np.stack(parts, axis=2).clip(-1, 1)


def _equal_area_warp(lift: Callable[[Floats], Floats]) -> Floats:
    """A map of the square onto itself, on a grid, after which `lift` has even area.

    Composing with ``identity + ∇ψ`` adds about Δψ to the log of the area density ρ, so each step
    solves Δψ = -log ρ, up to a constant (Moser's flow). A gradient is the least motion that does
    this. In a cosine series the equation is diagonal, the sides slide along themselves, and a
    Gaussian filter keeps the roughness of single facets out of the warp.
    """
    axis = np.linspace(-1.0, 1.0, WORKING_NODES)
    identity = np.stack(np.meshgrid(axis, axis, indexing="ij"), axis=2)
    cells = WORKING_NODES - 1
    wave = np.pi / 2 * np.arange(cells)
    analysis = np.cos(np.outer(wave, (axis[1:] + axis[:-1]) / 2 + 1)) * 2 / cells
    analysis[0] /= 2
    cosines, slopes = np.cos(np.outer(axis + 1, wave)), -wave * np.sin(np.outer(axis + 1, wave))
    wave_squared = wave[:, None] ** 2 + wave**2
    gaussian = np.exp(-wave_squared * SMOOTHING**2 / 2)
    wave_squared[0, 0], gaussian[0, 0] = 1.0, 0.0

    warp = identity
    for _ in range(MAX_STEPS):
        density = _cell_areas(lift(warp))
        # The floor stops cells with next to no area from steering the whole step.
        series = gaussian * (analysis @ np.log(density / density.mean() + 0.05) @ analysis.T)
        if np.sqrt(np.mean((cosines @ series @ cosines.T) ** 2)) < TOLERANCE:
            break
        potential = series / wave_squared
        motion = np.stack([slopes @ potential @ cosines.T, cosines @ potential @ slopes.T], axis=2)
        # A motion whose gradient is below one cannot fold the square.
        strain = np.sqrt(np.square(np.gradient(motion, axis, axis, axis=(0, 1))).sum(axis=(0, 3)))
        moved = identity + motion * min(1.0, 0.5 / strain.max())
        warp = _resample(warp, moved[..., 0], moved[..., 1])
    return warp
