"""Sparse symmetric matrices: Cholesky factors and the lowest eigenpairs."""

import numpy as np
from scipy.linalg import eigh
from scipy.sparse import csr_array, diags_array, eye_array

from .._blas import serial_blas
from .._checks import Floats, Ints
from .._compiled import Compiled
from .._native import core, thread_count
from ..errors import ConvergenceError, InputError

SMALL = 600  # rows up to which a dense eigensolver is as quick
_REMEDY = "remesh the surface without needle-like triangles"


class Pattern:
    """The entries that any of some symmetric matrices has, ordered once for elimination.

    `values[k]` are the entries of the k-th matrix, so that sums of matrices are sums of rows.
    """

    def __init__(self, *matrices: csr_array) -> None:
        self.size = matrices[0].shape[0]
        union = sum((abs(m) + abs(m.T) for m in matrices), eye_array(self.size, format="csr"))
        self.ordering = Compiled(_ordering, union.indptr, union.indices)
        rows = np.repeat(np.arange(self.size), np.diff(union.indptr))
        self.values = np.array([csr_array(m)[rows, union.indices] for m in matrices])


class Factor:
    """The Cholesky factor of a positive definite sum of a pattern's matrices."""

    def __init__(self, pattern: Pattern, weights: Floats, threads: int | None = None) -> None:
        self._size, self._threads = pattern.size, threads
        self._factor = Compiled(_factor, pattern, np.array(weights))
        if not self._factor().is_definite():
            raise ConvergenceError(f"a precision matrix is singular to rounding; {_REMEDY}")
        self.log_determinant: float = self._factor().log_determinant()

    def solve(self, columns: Floats) -> Floats:
        return self._factor().solve(self._checked(columns), thread_count(self._threads))

    def colour(self, white: Floats) -> Floats:
        """Turn columns of white noise into draws with this precision."""
        return self._factor().colour(self._checked(white), thread_count(self._threads))

    def inverse_diagonal(self) -> Floats:
        return self._factor().inverse_diagonal(self._size)[0]

    def _checked(self, columns: Floats) -> Floats:
        if columns.ndim != 2 or len(columns) != self._size:
            raise ValueError(f"columns has shape {columns.shape}, not ({self._size}, k)")
        return columns


def _ordering(row_start: Ints, columns: Ints) -> core.Ordering:
    try:
        return core.Ordering(row_start, columns)
    except ValueError:
        raise InputError(
            "the triangles are joined too densely to factor in a gigabyte; check that they "
            "form a surface, or decimate it"
        ) from None


def _factor(pattern: Pattern, weights: Floats) -> core.Ldlt:
    return core.Ldlt(pattern.ordering(), weights @ pattern.values)


def lowest_eigenpairs(
    stiffness: csr_array, mass: Floats, count: int, threads: int | None = None
) -> tuple[Floats, Floats]:
    """Solve G φ = λ C φ with φᵀ C φ = 1, for a surface's stiffness G and diagonal mass C."""
    scale = 1 / np.sqrt(mass)
    matrix = csr_array(diags_array(scale) @ stiffness @ diags_array(scale))
    if len(mass) <= max(SMALL, 2 * count):
        with serial_blas():
            values, vectors = eigh(matrix.toarray(), subset_by_index=(0, count - 1))
    else:
        pattern, spacing = Pattern(matrix), 4 * np.pi / mass.sum()  # Weyl's law
        resolved, values, vectors = core.lowest_eigenpairs(
            pattern.ordering(), pattern.values[0], count, spacing, thread_count(threads)
        )
        if not resolved:
            raise ConvergenceError(f"the surface's eigenfunctions did not converge; {_REMEDY}")
    vectors *= scale[:, None]
    return np.maximum(values, 0.0), vectors
