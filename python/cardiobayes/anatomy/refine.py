"""Uniform refinement: every edge is halved."""

from itertools import combinations
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._checks import Floats, Ints
from ..errors import InputError
from .mesh import MAX_CELLS, Mesh
from .simplices import edge_ends, edge_keys
from .surface import boundary

# Children as columns of [corners, midpoints], the edges being in the order 01, 02, (03,) 12, ...
# Each child is oriented as its parent.
_LINE = [[0, 2], [2, 1]]
_TRIANGLE = [[0, 3, 4], [3, 1, 5], [4, 5, 2], [3, 5, 4]]
_TIPS = [[0, 4, 5, 6], [4, 1, 7, 8], [5, 7, 2, 9], [6, 8, 9, 3]]
# The octahedron between the tips is cut along one of three diagonals: 4-9, 5-8 or 6-7.
_TETRAHEDRON = np.array(
    [
        [*_TIPS, [4, 9, 5, 6], [4, 9, 6, 8], [4, 9, 8, 7], [4, 9, 7, 5]],
        [*_TIPS, [5, 8, 6, 4], [5, 8, 9, 6], [5, 8, 7, 9], [5, 8, 4, 7]],
        [*_TIPS, [6, 7, 4, 5], [6, 7, 5, 9], [6, 7, 9, 8], [6, 7, 8, 4]],
    ]
)


def refine(mesh: Mesh) -> Mesh:
    """Split tetrahedra in eight, triangles in four and lines in two.

    The old nodes keep their numbers. A cell's children are consecutive and inherit its data, as
    do a facet's. Real point arrays are interpolated linearly. Other point arrays are labels: a
    boundary face whose corners share a label has children whose corners share it too.
    """
    children = np.concatenate([np.full(len(b), 2 ** (b.shape[1] - 1)) for b in mesh.blocks])
    if children.sum() > MAX_CELLS:
        raise InputError(
            f"refining would give {children.sum():,} cells, and the limit is {MAX_CELLS:,}; "
            "start from a coarser mesh"
        )
    parents = [*mesh.blocks, mesh.facets]
    keys = [_cell_edges(cells) for cells in parents]
    edges, numbers = np.unique(np.concatenate([k.ravel() for k in keys]), return_inverse=True)
    midpoints = np.split(mesh.n_points + numbers, np.cumsum([k.size for k in keys[:-1]]))
    points = _interpolated(mesh.points, edges)
    *blocks, facets = (
        _split(points, np.hstack([cells, middle.reshape(key.shape)], dtype=np.int32))
        for cells, middle, key in zip(parents, midpoints, keys, strict=True)
    )
    return Mesh(
        points,
        blocks,
        _point_data(mesh, edges),
        {name: np.repeat(values, children, axis=0) for name, values in mesh.cell_data.items()},
        facets=facets,
        facet_data={name: np.repeat(values, 4, axis=0) for name, values in mesh.facet_data.items()},
    )


def between_corners(mesh: Mesh, triangles: Ints, weights: Floats) -> tuple[Ints, Floats]:
    """What `refine`'s new nodes add to a field at points within (n, 3) triangles of the mesh.

    For the side opposite each corner, it gives the node at its middle and that node's weight. The
    field gains the weight times how far the node is from the mean of the side's ends.
    """
    edges = np.unique(np.concatenate([_cell_edges(c).ravel() for c in (*mesh.blocks, mesh.facets)]))
    sides = edge_keys(np.roll(triangles, 1, axis=1), np.roll(triangles, 2, axis=1))
    numbers = np.minimum(edges.searchsorted(sides), len(edges) - 1)
    nearer_end = np.minimum(np.roll(weights, 1, axis=1), np.roll(weights, 2, axis=1))
    hats = 2 * np.maximum(np.minimum(nearer_end, 0.5 - weights), 0)
    return mesh.n_points + numbers, hats * (edges[numbers] == sides)


def _cell_edges(cells: Ints) -> Ints:
    first, second = np.transpose(list(combinations(range(cells.shape[1]), 2)))
    return edge_keys(cells[:, first], cells[:, second])


def _split(points: Floats, nodes: Ints) -> Ints:
    """The children of cells given as rows of corners and midpoints."""
    if nodes.shape[1] == 3:
        return nodes[:, _LINE].reshape(-1, 2)
    if nodes.shape[1] == 6:
        return nodes[:, _TRIANGLE].reshape(-1, 3)
    # The shortest diagonal keeps shapes from degrading under repeated refinement.
    diagonals = np.linalg.norm(points[nodes[:, [4, 5, 6]]] - points[nodes[:, [9, 8, 7]]], axis=2)
    shortest = diagonals.argmin(axis=1)
    children = np.empty((len(nodes), 8, 4), np.int32)
    for choice, pattern in enumerate(_TETRAHEDRON):
        children[shortest == choice] = nodes[shortest == choice][:, pattern]
    return children.reshape(-1, 4)


def _interpolated(values: NDArray[Any], edges: Ints) -> NDArray[Any]:
    low, high = edge_ends(edges)
    return np.concatenate([values, (values[low] + values[high]) / 2])


def _point_data(mesh: Mesh, edges: Ints) -> dict[str, NDArray[Any]]:
    on_surface, buried = np.ones(mesh.n_points, bool), np.zeros(len(edges), bool)
    has_labels = any(values.dtype.kind not in "fc" for values in mesh.point_data.values())
    if has_labels and mesh.cells.shape[1] == 4:
        faces = boundary(mesh)
        on_surface = np.isin(np.arange(mesh.n_points), faces)
        buried = np.isin(edges, _cell_edges(mesh.cells)) & ~np.isin(edges, _cell_edges(faces))
    low, high = edge_ends(edges)

    arrays = {}
    for name, values in mesh.point_data.items():
        if values.dtype.kind in "fc":
            arrays[name] = _interpolated(values, edges)
            continue
        # Between two labels the rarer wins, so that a narrow surface (the base) keeps its
        # width and a wide one does not creep over the rim.
        label = np.unique(values, axis=0 if values.ndim > 1 else None, return_inverse=True)[1]
        label = label.ravel()
        frequency = np.bincount(label, on_surface)[label]
        donor = np.where(frequency[low] <= frequency[high], low, high)
        # If one label means "inside", it also goes to edges that cross the wall.
        inside = np.flatnonzero(~on_surface)
        if len(inside) and (label[inside] == label[inside[0]]).all():
            donor[buried] = inside[0]
        arrays[name] = np.concatenate([values, values[donor]])
    return arrays
