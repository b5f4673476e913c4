"""Surfaces as (n, 3) arrays of a mesh's node numbers."""

import numpy as np
from numpy.typing import NDArray

from .._checks import Floats, Ints
from .._native import core
from ..errors import InputError
from .mesh import Mesh
from .simplices import connected, edge_ends, edge_keys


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
    keys, counts = np.unique(edge_keys(triangles, triangles[:, [1, 2, 0]]), return_counts=True)
    return np.column_stack(edge_ends(keys)), counts


def components(cells: Ints) -> Ints:
    """A label for each cell, shared by those that are joined through nodes."""
    first, others = np.repeat(cells[:, 0], cells.shape[1] - 1), cells[:, 1:].ravel()
    labels = connected(int(cells.max()) + 1, first, others)[cells[:, 0]]
    return np.unique(labels, return_inverse=True)[1]
