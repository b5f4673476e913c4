"""Counts what is wrong with a mesh."""

from itertools import combinations
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._checks import Floats, Ints
from .mesh import Mesh
from .simplices import signed_volumes, unit
from .surface import area_vectors, areas, components

SLIVER_DEGREES = 5.0
# Sizes below this fraction of a cell's longest edge, to the power of its dimension, are rounding.
_ZERO = 1e-12
_BATCH = 16384


def mesh_defects(mesh: Mesh) -> dict[str, int]:
    """How many there are of each defect; a clean mesh has zero of all.

    unused_nodes : in no conducting cell, so no wave reaches them
    duplicate_nodes, duplicate_cells : repeats of an earlier position, or set of corners
    zero_size_cells : without volume, area or length
    inverted_cells : tetrahedra that turn the other way from most
    slivers : other cells with an angle below 5°, between faces for a tetrahedron
    non_manifold_facets : faces of more than two tetrahedra, edges of more than two triangles
    islands : pieces beyond the first that share no node with the rest
    """
    by_corners = {
        corners: np.concatenate([block for block in mesh.blocks if block.shape[1] == corners])
        for corners in {block.shape[1] for block in mesh.blocks}
    }
    ordered = [np.sort(cells, axis=1) for cells in by_corners.values()]
    # Padded with their last node, all cells fit in one array and stay joined as they were.
    padded = np.concatenate([np.pad(c, ((0, 0), (0, 4 - c.shape[1])), "edge") for c in ordered])
    zero_size, negative, positive, slivers = sum(
        (
            _shape_counts(mesh.points, cells[start : start + _BATCH])
            for cells in by_corners.values()
            for start in range(0, len(cells), _BATCH)
        ),
        np.zeros(4, int),
    )
    facets = [
        np.concatenate([c[:, f] for f in combinations(range(c.shape[1]), c.shape[1] - 1)])
        for c in ordered
        if c.shape[1] > 2
    ]
    counts = {
        "unused_nodes": mesh.n_points - np.count_nonzero(np.bincount(padded.ravel())),
        "duplicate_nodes": (_multiplicities(mesh.points) - 1).sum(),
        "duplicate_cells": sum((_multiplicities(cells) - 1).sum() for cells in ordered),
        "zero_size_cells": zero_size,
        "inverted_cells": min(negative, positive),
        "slivers": slivers,
        "non_manifold_facets": sum((_multiplicities(rows) > 2).sum() for rows in facets),
        "islands": components(padded).max(),
    }
    return {name: int(count) for name, count in counts.items()}


def _multiplicities(rows: NDArray[Any]) -> Ints:
    """How often each distinct row occurs; several times faster than `numpy.unique` by axis."""
    columns = list(rows.T)
    if rows.dtype.kind == "i":  # two node numbers to a key halve the sorting
        pairs = zip(columns[::2], [*columns[1::2], 0], strict=False)
        columns = [first.astype(np.int64) << 32 | second for first, second in pairs]
    order = np.lexsort(columns[::-1])
    differs = np.any([np.diff(column[order]) != 0 for column in columns], axis=0)
    return np.diff(np.flatnonzero(np.concatenate([[True], differs, [True]])))


def _shape_counts(points: Floats, cells: Ints) -> Ints:
    """Cells of no size, of negative and positive size, and slivers."""
    corners = cells.shape[1]
    ends = np.array(list(combinations(range(corners), 2)))
    edges = points[cells[:, ends[:, 1]]] - points[cells[:, ends[:, 0]]]
    longest = np.sqrt(np.einsum("nex,nex->ne", edges, edges).max(axis=1))
    if corners == 2:
        return np.array([np.count_nonzero(longest == 0), 0, 0, 0])
    # The cosine of an angle is minus the dot product of two of these: a tetrahedron's outward
    # normals, or a triangle's sides taken in turn.
    if corners == 4:
        size = signed_volumes(points, cells)
        faces = [(1, 2, 3), (0, 3, 2), (0, 1, 3), (0, 2, 1)]
        sides = unit(np.stack([area_vectors(points, cells[:, f]) for f in faces], axis=1))
    else:
        size = areas(points, cells)
        sides = unit(edges * [[1], [-1], [1]])
    cosines = -np.einsum("nex,nex->ne", sides[:, ends[:, 0]], sides[:, ends[:, 1]])
    zero = np.abs(size) <= _ZERO * longest ** (corners - 1)
    sliver = cosines.max(axis=1) > np.cos(np.radians(SLIVER_DEGREES))
    signs = np.sign(size[~zero]) * (corners == 4)
    return np.array([zero.sum(), (signs < 0).sum(), (signs > 0).sum(), (sliver & ~zero).sum()])
