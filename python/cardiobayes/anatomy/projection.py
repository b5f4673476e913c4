"""Nearest points on a surface, or in any set of cells."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .. import _checks
from .._checks import Floats
from .._compiled import Compiled
from .._native import core, thread_count
from .mesh import Mesh


@dataclass(frozen=True)
class Projection:
    """Where each of n positions landed."""

    cell: NDArray[np.int32]  # (n,) row of the cells that were searched
    nodes: NDArray[np.int32]  # (n, corners) that cell's nodes
    weights: Floats  # (n, corners) barycentric
    position: Floats  # (n, 3)
    distance: Floats  # (n,) mm


class Projector:
    """Projects positions on one block of lines, triangles or tetrahedra. Prepare once."""

    def __init__(self, points: ArrayLike, cells: ArrayLike) -> None:
        mesh = Mesh(points, cells)
        self._points, self._cells = mesh.points.copy(), mesh.cells.copy()
        self._tree = Compiled(_tree, self._points, self._cells)

    def __call__(self, positions: ArrayLike, threads: int | None = None) -> Projection:
        queries = _checks.finite("positions", positions, (None, 3))
        cell, weights = self._tree().nearest(queries, thread_count(threads))
        nodes = self._cells[cell]
        weights = weights[:, : nodes.shape[1]]
        feet = np.einsum("nk,nkx->nx", weights, self._points[nodes])
        return Projection(cell, nodes, weights, feet, np.linalg.norm(feet - queries, axis=1))


def _tree(points: Floats, cells: NDArray[np.int32]) -> core.SimplexTree:
    return core.SimplexTree(points, cells)
