"""The part of a user's mesh that a field can live on, and the way back to the user's numbering."""

from functools import cached_property
from hashlib import sha256
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from .._checks import Floats, Ints
from ..anatomy.mesh import Mesh
from ..anatomy.projection import Projector
from ..anatomy.simplices import connected, unit
from ..anatomy.surface import areas, boundary, components
from ..anatomy.topology import side_ends
from ..errors import InputError

MOST_NODES = 500_000
USUAL_SLOWNESS = 1 / 0.7  # ms/mm, until a fit says better
LEAST_PIECE = 0.02  # of the largest piece's area
COINCIDENT = 1e-4  # of the median edge
FLAT = 1e-5  # a triangle's height over its longest side


def surface_of(mesh: Mesh) -> Mesh:
    """A copy of a mesh's triangles, or of a volume's boundary, on all of its nodes."""
    if not isinstance(mesh, Mesh):
        raise InputError(f"the mesh is a {type(mesh).__name__}; give a cb.Mesh of triangles")
    triangles = boundary(Mesh(mesh.points, mesh.blocks))  # they may have been edited since
    return Mesh(mesh.points.copy(), triangles.copy())


class Shell:
    """A surface without the defects that finite elements cannot bear.

    Nodes at one place are welded if they share an edge or lie on different pieces; so a slit
    that was cut on purpose stays open. Repeated triangles, those without area and tiny islands
    are left out. Edges of three or more triangles stay, and join them all.

    Attributes
    ----------
    surface : the user's nodes and triangles
    points, triangles : what is left of them
    cells : the row in `surface` of each triangle that is left
    piece : a label for each of `points`, shared by those that are joined
    repairs : counts of what was changed
    """

    def __init__(self, mesh: Mesh) -> None:
        self.surface = surface = surface_of(mesh)
        points = surface.points
        count = np.count_nonzero(np.bincount(surface.cells.ravel()))
        if count > MOST_NODES:
            raise InputError(
                f"the surface has {count:,} nodes, and the limit is {MOST_NODES:,}; decimate it"
            )
        if np.abs(points).max() > 1e6:
            raise InputError("the mesh has coordinates beyond 1e6; give them in millimetres")
        self._leader = _welded(points, surface.cells)
        triangles = self._leader[surface.cells]
        area = areas(points, triangles)
        sound = np.flatnonzero(2 * area > FLAT * _sides(points, triangles).max(axis=1) ** 2)
        if not len(sound):
            raise InputError("none of the mesh's triangles has any area; check its points")
        distinct = sound[_first_of_each(np.sort(triangles[sound], axis=1))]
        label = components(triangles[distinct])
        sizes = np.bincount(label, area[distinct])
        large = sizes >= LEAST_PIECE * sizes.max()
        if large.sum() > 1 / LEAST_PIECE:
            raise InputError(
                f"the surface falls into {len(sizes):,} separate pieces of like size; merge the "
                "nodes that its triangles should share"
            )
        self.cells = distinct[large[label]]
        self._nodes, local = np.unique(triangles[self.cells], return_inverse=True)
        self.points, self.triangles = points[self._nodes], local.reshape(-1, 3).astype(np.int32)
        self.piece = np.empty(len(self.points), np.intp)
        self.piece[self.triangles] = (np.cumsum(large) - 1)[label[large[label]], None]
        repairs: dict[str, Any] = {
            "nodes welded": np.count_nonzero(self._leader != np.arange(len(points))),
            "triangles without area": len(triangles) - len(sound),
            "repeated triangles": len(sound) - len(distinct),
            "tiny islands": np.count_nonzero(~large),
        }
        self.repairs = {name: int(count) for name, count in repairs.items() if count}

    @cached_property
    def fingerprint(self) -> str:
        digest = sha256()
        for array in (self.surface.points, self.surface.cells, self._nodes, self.triangles):
            digest.update(f"{array.shape}".encode() + array.astype("<f8").tobytes())
        return digest.hexdigest()

    def check_joined(self) -> None:
        """For simulations on the user's own nodes, whose waves would stop at a seam."""
        pieces = components(self.surface.cells[self.cells]).max() + 1
        if pieces > self.piece.max() + 1:
            raise InputError(
                f"the surface is in {pieces:,} pieces that meet at duplicated nodes, which no wave "
                "crosses; merge coincident nodes first, as ParaView's Clean filter does"
            )

    def is_of(self, mesh: Mesh) -> bool:
        other, own = surface_of(mesh), self.surface
        return np.array_equal(other.points, own.points) and np.array_equal(other.cells, own.cells)

    @cached_property
    def planes(self) -> tuple[Floats, Floats]:
        """Orthonormal axes (2, triangles, 3) in each triangle a b c, and rows p, q and r such that
        a linear field's gradient is (p (b - a), q (b - a) + r (c - a)) along those."""
        a, b, c = self.points[self.triangles.T]
        first, base = unit(b - a), np.linalg.norm(b - a, axis=1)
        foot = np.einsum("nx,nx->n", c - a, first)
        across = c - a - foot[:, None] * first
        height = np.linalg.norm(across, axis=1)
        slopes = np.array([1 / base, -foot / (base * height), 1 / height])
        return np.array([first, across / height[:, None]]), slopes

    @cached_property
    def project(self) -> Projector:
        return Projector(self.points, self.triangles)

    def rows(self, nodes: Ints, weights: Floats) -> csr_array:
        """The matrix that interpolates nodal values at (n, 3) corners with those weights."""
        pointers = np.arange(0, nodes.size + 1, 3)
        shape = len(nodes), len(self.points)
        return csr_array((weights.ravel(), nodes.ravel(), pointers), shape=shape, copy=True)

    def cell_means(self) -> csr_array:
        """The matrix from nodal values to their mean on each triangle."""
        return self.rows(self.triangles, np.full(self.triangles.shape, 1 / 3))

    @cached_property
    def _way_back(self) -> tuple[csr_array, Floats]:
        count = self.surface.n_points
        place = np.full(count, -1)
        place[self._nodes] = np.arange(len(self._nodes))
        place = place[self._leader]
        nodes, weights = np.maximum(place, 0).repeat(3).reshape(-1, 3), np.zeros((count, 3))
        weights[:, 0], gap = np.where(place < 0, np.nan, 1.0), np.zeros(count)
        cells = self.surface.cells
        if len(stray := np.unique(cells[place[cells] < 0])):
            landed = self.project(self.surface.points[stray], threads=1)
            nodes[stray], weights[stray], gap[stray] = landed.nodes, landed.weights, landed.distance
        return self.rows(nodes, weights), gap

    def on_nodes(self, values: Floats) -> Floats:
        """Values along the first axis, at the user's nodes. A node that was left out takes the
        value of the nearest place, or NaN if it is in no triangle."""
        return self._way_back[0] @ values

    def sd_on_nodes(self, variance: Floats) -> Floats:
        """A node that takes its time from elsewhere is less sure by the time to get there."""
        return np.sqrt(self.on_nodes(variance).T + (USUAL_SLOWNESS * self._way_back[1]) ** 2).T

    def on_cells(self, values: Floats) -> Floats:
        """Values along the first axis, at the user's triangles; NaN at those left out."""
        spread = np.full((self.surface.n_cells, *values.shape[1:]), np.nan)
        spread[self.cells] = values
        return spread


def _sides(points: Floats, triangles: Ints) -> Floats:
    start, end = side_ends(triangles)
    steps = points[end] - points[start]
    return np.sqrt(np.einsum("nx,nx->n", steps, steps)).reshape(-1, 3)


def _first_of_each(rows: Floats | Ints) -> Ints:
    return np.flatnonzero(_first_alike(rows) == np.arange(len(rows)))


def _first_alike(rows: Floats | Ints) -> Ints:
    """For each row, the first that equals it."""
    order = np.lexsort(rows.T)
    opens = np.r_[True, (np.diff(rows[order], axis=0) != 0).any(axis=1)]
    first = np.empty(len(rows), np.intp)
    first[order] = order[opens][np.cumsum(opens) - 1]
    return first


def _welded(points: Floats, triangles: Ints) -> Ints:
    """The node that each one merges into."""
    start, end = side_ends(triangles)
    lengths = _sides(points, triangles).ravel()
    short = lengths <= COINCIDENT * np.median(lengths)
    piece, twin = connected(len(points), start, end), _first_alike(points)
    # Where copies lie on several pieces all of them are welded, whichever comes first.
    apart = np.flatnonzero(np.isin(twin, twin[piece != piece[twin]]))
    group = connected(len(points), np.r_[start[short], apart], np.r_[end[short], twin[apart]])
    return np.unique(group, return_index=True)[1][group]
