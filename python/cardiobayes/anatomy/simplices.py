"""Arithmetic on lines, triangles and tetrahedra that several algorithms share."""

import numpy as np
from numpy.typing import ArrayLike

from .. import _checks
from .._checks import Floats, Ints
from ..errors import InputError


def checked_triangles(name: str, triangles: ArrayLike, nodes: int) -> Ints:
    """A user's surface as (n, 3) node numbers, with at least one triangle."""
    array = _checks.indices(name, triangles, nodes)
    if not array.size:
        raise InputError(f"{name} has no triangles; check the labels that select it")
    if array.shape[1:] != (3,):
        raise InputError(f"{name} has shape {array.shape}; give triangles as (n, 3) node numbers")
    return array


def unit(vectors: Floats) -> Floats:
    """Vectors along the last axis scaled to length one; zero vectors stay zero."""
    length = np.sqrt(np.einsum("...x,...x->...", vectors, vectors))
    return vectors / np.where(length > 0, length, 1.0)[..., None]


def edge_keys(first: Ints, second: Ints) -> Ints:
    """One sortable number per edge, the same in either direction."""
    return np.minimum(first, second).astype(np.int64) << 32 | np.maximum(first, second)


def edge_ends(keys: Ints) -> tuple[Ints, Ints]:
    """The lower and the higher node of each of `edge_keys`."""
    return keys >> 32, keys & 0xFFFFFFFF


def connected(count: int, first: Ints, second: Ints) -> Ints:
    """A label for each of `count` items, shared by those that the pairs link."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    graph = coo_array((np.ones(len(first), bool), (first, second)), shape=(count, count))
    return connected_components(graph, directed=False)[1]


def signed_volumes(points: Floats, tetrahedra: Ints) -> Floats:
    origin = points[tetrahedra[:, 0]]
    a, b, c = (points[tetrahedra[:, k]] - origin for k in (1, 2, 3))
    return np.einsum("nx,nx->n", np.cross(a, b), c) / 6
