"""Linear finite elements on lines, triangles and tetrahedra in three dimensions."""

import math
from typing import TYPE_CHECKING

import numpy as np

from .._checks import Bools, Floats, Ints
from ..errors import ConvergenceError

if TYPE_CHECKING:
    from scipy.sparse import csr_array

CHUNK = 200_000  # cells assembled at a time, which bounds the memory
CACHED = 4096  # cells whose arithmetic stays in the processor's cache


def dual_edges(points: Floats, cells: Ints) -> tuple[Floats, Floats, Floats]:
    """The edges from each cell's first corner (dim, 3, cells), the gradients of its corners' hat
    functions times a determinant (dim + 1, 3, cells), and that determinant.

    It is six times a tetrahedron's signed volume, and the squared length or squared double area of
    other cells. Cells come last so that each step is one plain pass over memory.
    """
    corners = points.take(cells.T, axis=0).swapaxes(1, 2)
    edges = np.subtract(corners[1:], corners[0], order="C")
    if len(edges) == 1:
        duals, determinant = [edges[0]], np.einsum("xn,xn->n", edges[0], edges[0])
    else:
        a, b = edges[:2]
        normal = _cross(a, b)
        c = edges[2] if len(edges) == 3 else normal
        duals = [_cross(b, c), _cross(c, a), normal][: len(edges)]
        determinant = np.einsum("xn,xn->n", normal, c)
    return edges, np.array([-np.sum(duals, axis=0), *duals]), determinant


def _cross(a: Floats, b: Floats) -> Floats:
    return np.array([a[i] * b[j] - a[j] * b[i] for i, j in ((1, 2), (2, 0), (0, 1))])


def shape_gradients(points: Floats, cells: Ints) -> tuple[Floats, Floats]:
    """The gradient of each corner's hat function (cells, corners, 3), and each cell's length,
    area or volume. Both are zero on a collapsed cell."""
    gradients, sizes, dim = np.empty((*cells.shape, 3)), np.empty(len(cells)), cells.shape[1] - 1
    for start in range(0, len(cells), CACHED):
        rows = slice(start, start + CACHED)
        edges, duals, determinant = dual_edges(points, cells[rows])
        size = np.abs(determinant) if dim == 3 else np.sqrt(determinant)
        sound = size > 1e-12 * np.einsum("kxn,kxn->n", edges, edges) ** (dim / 2)
        duals *= sound / np.where(sound, determinant, 1.0)
        gradients[rows], sizes[rows] = duals.transpose(2, 0, 1), sound * size / math.factorial(dim)
    return gradients, sizes


def stiffness(points: Floats, cells: Ints, tensors: Floats | None = None) -> "csr_array":
    """The matrix of ∫ ∇u · D ∇v, where D is the identity or symmetric (cells, 3, 3) `tensors`."""
    from scipy.sparse import csr_array, diags_array

    # One entry for each edge is enough: the matrix is symmetric, and its rows sum to zero.
    (i, j), shape = np.triu_indices(cells.shape[1], 1), (len(points), len(points))
    half = csr_array(shape, dtype=np.float64)
    for start in range(0, len(cells), CHUNK):
        chunk = cells[start : start + CHUNK]
        gradients, size = shape_gradients(points, chunk)
        flux = gradients if tensors is None else gradients @ tensors[start : start + CHUNK]
        pairs = zip(i, j, strict=True)
        local = size * [np.einsum("nx,nx->n", flux[:, a], gradients[:, b]) for a, b in pairs]
        ends = chunk.T[i].ravel(), chunk.T[j].ravel()
        half = half + csr_array((local.ravel(), ends), shape=shape)
    links = half + half.T
    return csr_array(links - diags_array(links.sum(axis=1)))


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
        slopes = (fields.take(chunk, axis=0).swapaxes(1, 2) @ gradients).reshape(len(chunk), -1)
        pointers = np.arange(0, chunk.size + 1, chunk.shape[1])
        share = (size.repeat(chunk.shape[1]), chunk.ravel(), pointers)
        total += (
            csc_array(share, shape=(len(points), len(chunk))) @ np.c_[slopes, np.ones_like(size)]
        )
    return (total[:, :-1] / np.maximum(total[:, -1:], 1e-300)).reshape(len(points), -1, 3)
