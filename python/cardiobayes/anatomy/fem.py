"""Linear finite elements on lines, triangles and tetrahedra in three dimensions."""

import math
from typing import TYPE_CHECKING

import numpy as np

from .._checks import Bools, Floats, Ints
from ..errors import ConvergenceError

if TYPE_CHECKING:
    from scipy.sparse import csr_array

CHUNK = 200_000  # cells assembled at a time, which bounds the memory


def shape_gradients(points: Floats, cells: Ints) -> tuple[Floats, Floats]:
    """The gradient of each corner's hat function (cells, corners, 3), and each cell's length,
    area or volume. Both are zero on a collapsed cell."""
    edges = points[cells[:, 1:]] - points[cells[:, :1]]
    dim = edges.shape[1]
    # The gradients are the basis dual to the edges, within their span: dual / determinant.
    if dim == 1:
        dual, determinant = edges, (edges**2).sum(axis=(1, 2))
    else:
        a, b = edges[:, 0], edges[:, 1]
        normal = np.cross(a, b)
        c = edges[:, 2] if dim == 3 else normal
        dual = np.stack([np.cross(b, c), np.cross(c, a), normal][:dim], axis=1)
        determinant = np.einsum("nx,nx->n", normal, c)
    size = np.abs(determinant) if dim == 3 else np.sqrt(determinant)
    sound = size > 1e-12 * np.einsum("nkx,nkx->n", edges, edges) ** (dim / 2)
    gradients = dual * (sound / np.where(sound, determinant, 1.0))[:, None, None]
    first = -gradients.sum(axis=1, keepdims=True)
    return np.concatenate([first, gradients], axis=1), sound * size / math.factorial(dim)


def stiffness(points: Floats, cells: Ints, tensors: Floats | None = None) -> "csr_array":
    """The matrix of ∫ ∇u · D ∇v, where D is the identity or (cells, 3, 3) `tensors`."""
    from scipy.sparse import csr_array

    corners, shape = cells.shape[1], (len(points), len(points))
    matrix = csr_array(shape, dtype=np.float64)
    for start in range(0, len(cells), CHUNK):
        chunk = cells[start : start + CHUNK]
        gradients, size = shape_gradients(points, chunk)
        flux = gradients if tensors is None else gradients @ tensors[start : start + CHUNK]
        local = size[:, None, None] * flux @ gradients.swapaxes(1, 2)
        rows, columns = np.repeat(chunk, corners, axis=1), np.tile(chunk, corners)
        matrix = matrix + csr_array((local.ravel(), (rows.ravel(), columns.ravel())), shape=shape)
    return matrix


def harmonic(matrix: "csr_array", fixed: Bools, values: Floats, tolerance: float = 1e-7) -> Floats:
    """Solve Laplace's equation for each column of `values` (nodes, fields), keeping the `fixed`
    rows. Nodes that no fixed node reaches get zero.

    Conjugate gradients need about as many steps as there are cells between the fixed nodes,
    which across a heart's wall are few.
    """
    from scipy.sparse import diags_array
    from scipy.sparse.linalg import cg

    solution = values * fixed[:, None]
    free = np.flatnonzero(~fixed & (matrix.diagonal() > 0))
    rows = matrix[free]
    inner = rows[:, free]
    jacobi = diags_array(1 / inner.diagonal())
    for field in solution.T if len(free) else ():
        field[free], failed = cg(inner, -(rows @ field), rtol=tolerance, maxiter=5000, M=jacobi)
        if failed:
            raise ConvergenceError(
                "Laplace's equation did not converge; check the mesh for slivers"
            )
    return solution


def nodal_gradients(points: Floats, cells: Ints, fields: Floats) -> Floats:
    """The gradients (nodes, fields, 3) of `fields` (nodes, fields), averaged by size over the
    cells at each node."""
    from scipy.sparse import csc_array

    total = np.zeros((len(points), 3 * fields.shape[1] + 1))
    for start in range(0, len(cells), CHUNK):
        chunk = cells[start : start + CHUNK]
        gradients, size = shape_gradients(points, chunk)
        slopes = (fields[chunk].swapaxes(1, 2) @ gradients).reshape(len(chunk), -1)
        pointers = np.arange(0, chunk.size + 1, chunk.shape[1])
        share = (size.repeat(chunk.shape[1]), chunk.ravel(), pointers)
        total += (
            csc_array(share, shape=(len(points), len(chunk))) @ np.c_[slopes, np.ones_like(size)]
        )
    return (total[:, :-1] / np.maximum(total[:, -1:], 1e-300)).reshape(len(points), -1, 3)
