"""Surfaces as (n, 3) arrays of a mesh's node numbers."""

import numpy as np
from numpy.typing import NDArray

from .._checks import Floats, Ints
from .._native import core
from ..errors import InputError
from .mesh import Mesh


def boundary(mesh: Mesh) -> NDArray[np.int32]:
    """The outward triangles of a volume mesh, or the triangles of a surface mesh."""
    cells = mesh.cells
    if cells.shape[1] == 2:
        raise InputError("the mesh has only lines, so it has no surface")
    if cells.shape[1] == 3:
        return cells
    return np.ascontiguousarray(core.boundary_faces(mesh.points, cells)[:, :3])


def area_vectors(points: Floats, triangles: Ints) -> Floats:
    """Each triangle's normal, as long as its area."""
    a, b, c = points[triangles.T]
    return np.cross(b - a, c - a) / 2


def areas(points: Floats, triangles: Ints) -> Floats:
    return np.linalg.norm(area_vectors(points, triangles), axis=1)


def edges(triangles: Ints) -> tuple[Ints, Ints]:
    """The distinct edges (n, 2), lower node first, and how many triangles share each."""
    ends = np.sort(triangles[:, [0, 1, 1, 2, 2, 0]].reshape(-1, 2), axis=1).astype(np.int64)
    keys, counts = np.unique(ends[:, 0] << 32 | ends[:, 1], return_counts=True)
    return np.column_stack([keys >> 32, keys & 0xFFFFFFFF]), counts


def components(cells: Ints) -> Ints:
    """A label for each cell, shared by those that are joined through nodes."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    nodes = int(cells.max()) + 1
    first, others = np.repeat(cells[:, 0], cells.shape[1] - 1), cells[:, 1:].ravel()
    graph = coo_array((np.ones(len(first), bool), (first, others)), shape=(nodes, nodes))
    labels = connected_components(graph, directed=False)[1][cells[:, 0]]
    return np.unique(labels, return_inverse=True)[1]
