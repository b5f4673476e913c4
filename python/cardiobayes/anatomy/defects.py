"""Counts what is wrong with a mesh."""

from itertools import combinations
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._checks import Floats, Ints
from .fem import CACHED, dual_edges
from .mesh import Mesh
from .surface import components

SLIVER_DEGREES = 5.0
# Sizes below this fraction of a cell's longest edge, to the power of its dimension, are rounding.
_ZERO = 1e-12
_SCRAMBLE = 0x5851F42D4C957F2D  # an odd multiplier with well-mixed bits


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
            _shape_counts(mesh.points, cells[start : start + CACHED])
            for cells in by_corners.values()
            for start in range(0, len(cells), CACHED)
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
        "duplicate_nodes": (_repeated(mesh.points, 1) - 1).sum(),
        "duplicate_cells": sum((_repeated(cells, 1) - 1).sum() for cells in ordered),
        "zero_size_cells": zero_size,
        "inverted_cells": min(negative, positive),
        "slivers": slivers,
        "non_manifold_facets": sum(len(_repeated(rows, 2)) for rows in facets),
        "islands": components(padded).max(),
    }
    return {name: int(count) for name, count in counts.items()}


def _repeated(rows: NDArray[Any], allowed: int) -> Ints:
    """How often each row occurs, for those that do so more than `allowed` times.

    Sorting a hash is far quicker than sorting rows, and leaves few of them to compare.
    """
    hashes = np.zeros(len(rows), np.int64)
    for column in rows.T:
        hashes ^= (column + 0.0).view(np.int64) if rows.dtype.kind == "f" else column
        hashes += hashes >> 32
        hashes *= _SCRAMBLE
    rising = np.sort(hashes)
    crowded = rising[allowed:][rising[allowed:] == rising[:-allowed]]
    rows = rows[np.isin(hashes, crowded)]
    differs = np.diff(rows[np.lexsort(rows.T)], axis=0).any(axis=1)
    counts = np.diff(np.flatnonzero(np.r_[True, differs, True]))
    return counts[counts > allowed]


def _shape_counts(points: Floats, cells: Ints) -> Ints:
    """Cells of no size, of negative and positive size, and slivers."""
    edges, duals, determinant = dual_edges(points, cells)
    dim = len(edges)
    if dim == 1:
        return np.array([np.count_nonzero(determinant == 0), 0, 0, 0])
    every = [*edges, *(a - b for a, b in combinations(edges, 2))]
    longest = np.sqrt(np.max([_dot(edge, edge) for edge in every], axis=0))
    size = determinant / 6 if dim == 3 else np.sqrt(determinant) / 2
    zero = np.abs(size) <= _ZERO * longest**dim
    # The duals are square to a cell's sides, so minus the product of two is an angle's cosine.
    normals = [dual / np.sqrt(_dot(dual, dual) + 1e-300) for dual in duals]
    cosine = -np.min([_dot(a, b) for a, b in combinations(normals, 2)], axis=0)
    sliver = cosine > np.cos(np.radians(SLIVER_DEGREES))
    signs = np.sign(size[~zero]) * (dim == 3)
    return np.array([zero.sum(), (signs < 0).sum(), (signs > 0).sum(), (sliver & ~zero).sum()])


def _dot(a: Floats, b: Floats) -> Floats:
    return np.einsum("xn,xn->n", a, b)
