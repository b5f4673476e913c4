"""A line of block, such as an ablation line, as the cells that it stops from conducting."""

from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from .. import _checks
from .._checks import Bools, Floats, Ints
from ..anatomy.grid import Grid
from ..anatomy.projection import Projector
from ..anatomy.simplices import unit
from ..anatomy.surface import area_vectors
from ..errors import InputError
from .model import ActivationModel

if TYPE_CHECKING:
    from scipy.spatial import KDTree

THICKEST_WALL = 25.0  # mm
FARTHEST = 15.0  # mm from a point of the path to its surface
AT_RIM = 0.35  # at a rim, the cosine between a line and the mean normal at its end exceeds this
MOST_SAMPLES = 5_000_000


@dataclass(frozen=True, eq=False)
class Block:
    """Every cell that the line touches stops conducting, so no wave leaks through.

    Parameters
    ----------
    path : (n, 3) positions, joined by straight lines that are then projected on the surface
    surface : the case's surface that it is drawn on; by default the nearest
    width : in mm, beyond the cells that it touches
    depth : in mm below the surface; by default through the wall. On a mesh of triangles, other
        layers this near are cut too.
    """

    path: ArrayLike
    surface: str | None = None
    width: float = 0.0
    depth: float | None = None


def blocked_cells(model: ActivationModel, block: Block | ArrayLike | list[Block]) -> Bools:
    """For each of the medium's cells, from lines or from booleans for the heart's cells."""
    lines = [block] if isinstance(block, Block) else block
    if isinstance(lines, list | tuple) and all(isinstance(line, Block) for line in lines):
        nothing = np.zeros(len(model.medium.zones), bool)
        return np.any([nothing, *(_Cutter(model).cut(line) for line in lines)], axis=0)
    domain, chosen = model.heart.domain, np.empty(0, bool)
    with suppress(ValueError):  # a ragged list
        chosen = np.asarray(block)
    shape = domain.shape if isinstance(domain, Grid) else (domain.n_cells,)
    if chosen.dtype != bool or chosen.shape != shape:
        raise InputError(f"block must be a cb.Block, a list of them, or booleans of shape {shape}")
    if isinstance(domain, Grid):
        return chosen[domain.mask]
    if not model.layer:
        return chosen
    return np.r_[chosen, np.isin(model.layer.triangles, domain.nodes_of(chosen)).all(axis=1)]


class _Cutter:
    """Each cell is stood for by the ball round its middle that holds it."""

    def __init__(self, model: ActivationModel) -> None:
        self._heart, domain = model.heart, model.medium.domain
        if isinstance(domain, Grid):
            self._middles = domain.points
            self._radii = np.full(len(self._middles), np.linalg.norm(domain.spacing) / 2)
            self._solid = domain.mask.ndim == 3
            return
        middles, radii = [], []
        for cells in domain.blocks:
            middles.append(sum(domain.points[corner] for corner in cells.T) / cells.shape[1])
            reach = [np.linalg.norm(domain.points[c] - middles[-1], axis=1) for c in cells.T]
            radii.append(np.max(reach, axis=0))
        self._middles, self._radii = np.vstack(middles), np.concatenate(radii)
        self._solid = domain.cells.shape[1] == 4

    def cut(self, line: Block) -> Bools:
        from scipy.spatial import KDTree

        width = float(_checks.finite("the block's width", line.width, ()))
        if width < 0:
            raise InputError(f"the block's width is {width:g}; give 0 or more")
        step = float(np.median(self._radii)) / 2
        samples = self._sheet(line, step)
        reach = self._radii + width / 2 + step / 2
        return KDTree(samples).query(self._middles, distance_upper_bound=reach.max())[0] <= reach

    def _sheet(self, line: Block, step: float) -> Floats:
        """Points at most `step` apart along the line, and from there into the wall."""
        heart, path = self._heart, _checks.finite("the block's path", line.path, (None, 3))
        if not len(path):
            raise InputError("the block's path is empty; give its positions")
        faces = heart.surface(line.surface, "the block") if line.surface else heart.boundary
        project = Projector(heart.points, faces)
        landed = project(path)
        if landed.distance.max() > FARTHEST:
            raise InputError(
                f"point {landed.distance.argmax()} of the block's path is "
                f"{landed.distance.max():.0f} mm from the surface; give positions on it, in mm"
            )
        # A chord's projection can jump, so it is drawn again between the points that it gives.
        for _ in range(3):
            landed = project(_subdivided(landed.position, step))
        surface = _subdivided(landed.position, step)
        if not self._solid and line.depth is None:
            return surface

        depth = THICKEST_WALL if line.depth is None else line.depth
        depth = float(_checks.positive("the block's depth", depth, ()))
        depths = np.arange(0, min(depth, np.ptp(heart.points, axis=0).max()) + step, step)
        if len(surface) * len(depths) > MOST_SAMPLES:
            raise InputError("the block's path is too long; give fewer points")
        rows = np.arange(len(surface))
        along = unit(surface[np.minimum(rows + 4, rows[-1])] - surface[np.maximum(rows - 4, 0)])
        # Where the line runs into a rim, the rim's own faces say nothing of the way through.
        near = self._normals_near(surface, faces)
        facing = np.einsum("nkx,nx->nk", unit(near), along)
        normal = np.sum(near * (1 - facing[..., None] ** 2) ** 2, axis=1)
        normal = unit(normal - along * np.sum(normal * along, axis=1, keepdims=True))

        ends, onward = np.array([0, -1]), along[[0, -1]] * [[-1], [1]]
        outward = unit(self._normals_near(surface[ends], heart.boundary).sum(axis=1))
        at_rim = self._solid & (np.abs(np.sum(outward * onward, axis=1)) > AT_RIM)

        sheets = [surface]
        for side in (-1, 1):  # a named surface may face either way
            sheets.append(self._rays(surface, side * normal, depths))
            for end, way in zip(ends[at_rim], onward[at_rim], strict=True):  # a rim may lean away
                edge = self._rays(surface[[end]], side * normal[[end]], depths)
                reach = depths[: len(edge) + 4]
                sheets.append(self._rays(edge, np.tile(way, (len(edge), 1)), reach))
        return np.vstack(sheets)

    def _normals_near(self, points: Floats, faces: Ints) -> Floats:
        """(points, several, 3) area vectors, to average: a voxel's faces show only the axes."""
        from scipy.spatial import KDTree

        nodes = self._heart.points
        near = KDTree(nodes[faces].mean(axis=1)).query(points, min(24, len(faces)))[1]
        return area_vectors(nodes, faces[near.ravel()]).reshape(len(points), -1, 3)

    def _rays(self, starts: Floats, directions: Floats, lengths: Floats) -> Floats:
        """Points along each ray. In a solid, a ray ends where it leaves the tissue."""
        rays = starts[:, None] + lengths[:, None] * directions[:, None]
        if not self._solid:
            return rays.reshape(-1, 3)
        gap, cell = self._cells.query(rays)
        return rays[np.cumprod(gap <= 1.1 * self._radii[cell], axis=1) > 0]

    @cached_property
    def _cells(self) -> "KDTree":
        from scipy.spatial import KDTree

        return KDTree(self._middles)


def _subdivided(path: Floats, step: float) -> Floats:
    pieces = [
        np.linspace(a, b, int(np.linalg.norm(b - a) // step) + 1, False) for a, b in pairwise(path)
    ]
    return np.vstack([*pieces, path[-1:]])
