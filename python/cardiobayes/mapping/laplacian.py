"""The Laplacian of a shell whose rims are carried on by collars.

A free rim has zero flux, which would force every isochrone to meet it at a right angle and double
the prior variance there. A collar moves that condition away from the tissue. It is the product of
the rim and an interval, so it needs no place in space and fits a rim of any shape.
"""

import numpy as np
from scipy.sparse import coo_array, csr_array

from .._checks import Floats
from ..anatomy import fem
from ..anatomy.simplices import connected
from ..anatomy.surface import areas, edges
from .shell import Shell

ROWS = 4


def padded(matrix: csr_array, rows: int, columns: int) -> csr_array:
    """With zeros for the collars' nodes."""
    pointers = np.pad(matrix.indptr, (0, rows - matrix.shape[0]), "edge")
    return csr_array((matrix.data, matrix.indices, pointers), shape=(rows, columns), copy=True)


def laplacian(shell: Shell, collar: float) -> tuple[csr_array, Floats]:
    """The stiffness matrix and the lumped mass. The collars' nodes follow the shell's.

    A collar is `collar` mm long, or a quarter of its rim's length if that is less.
    """
    points, triangles, count = shell.points, shell.triangles, len(shell.points)
    stiffness = fem.stiffness(points, triangles)
    mass = np.bincount(triangles.ravel(), areas(points, triangles).repeat(3) / 3).astype(float)
    pairs, shared = edges(triangles)
    pairs = pairs[shared == 1]
    if collar == 0 or not len(pairs):
        return stiffness, mass

    rim, ends = np.unique(pairs, return_inverse=True)
    a, b = ends.reshape(-1, 2).T
    width = np.linalg.norm(points[rim[a]] - points[rim[b]], axis=1)
    loop = connected(len(rim), a, b)[a]
    height = np.minimum(collar, np.bincount(loop, width) / 4)[loop] / ROWS
    layers = np.vstack([rim, count + np.arange(ROWS * len(rim)).reshape(ROWS, -1)])
    # Each rectangle is two right triangles, whose shared side has no weight.
    corners = np.stack([layers[:-1, a], layers[:-1, b], layers[1:, b], layers[1:, a]])
    ratios = np.array([height / width, width / height] * 2)[:, None] / 2
    weight = np.broadcast_to(ratios, corners.shape).ravel()
    one, other, size = corners.ravel(), np.roll(corners, -1, axis=0).ravel(), layers.max() + 1
    entries = np.r_[weight, weight, -weight, -weight]
    places = np.r_[one, other, one, other], np.r_[one, other, other, one]
    share = np.broadcast_to(width * height / 4, corners.shape).ravel()
    return (
        csr_array(padded(stiffness, size, size) + coo_array((entries, places), shape=(size, size))),
        np.pad(mass, (0, size - count)) + np.bincount(one, share),
    )
