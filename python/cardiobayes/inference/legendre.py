"""Multivariate Legendre bases."""

from math import comb
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .. import _checks
from .._checks import Floats
from .._native import core, thread_count
from ..errors import InputError

MAX_ENTRIES = 200_000_000  # terms times dimensions
MAX_DEGREE = 10_000
MAX_FACTORS = 10_000_000  # dimensions times the highest degree


class Legendre:
    """All products of Legendre polynomials in `dim` variables up to a total degree of `order`.

    They are orthonormal for the uniform law on [-1, 1]^dim, and come in order of total degree.
    """

    def __init__(self, dim: int, order: int) -> None:
        dim = _checks.whole("dim", dim, 1, 100_000)
        order = _checks.whole("order", order, 0, MAX_DEGREE)
        if comb(dim + order, dim) * dim > MAX_ENTRIES:
            raise InputError(
                f"order {order} in {dim} dimensions has more than {MAX_ENTRIES // dim:,} terms; "
                "lower the order"
            )
        self._adopt(_graded_indices(dim, order))

    @classmethod
    def from_indices(cls, indices: ArrayLike) -> Self:
        """The basis of any terms, each a row of degrees."""
        degrees = _checks.indices("indices", indices, MAX_DEGREE + 1)
        if degrees.ndim != 2 or 0 in degrees.shape:
            raise InputError(f"indices has shape {degrees.shape}; it must be (terms, dim)")
        if degrees.shape[1] * int(degrees.max()) > MAX_FACTORS:
            raise InputError(
                f"degree {degrees.max()} in {degrees.shape[1]:,} dimensions is too large; "
                "lower the degree, or drop unused variables"
            )
        basis = cls.__new__(cls)
        basis._adopt(degrees.copy())
        return basis

    def _adopt(self, indices: NDArray[np.int32]) -> None:
        indices.flags.writeable = False
        self.indices = indices
        self.compiled = core.Legendre(indices)

    @property
    def dim(self) -> int:
        return self.indices.shape[1]

    def __len__(self) -> int:
        return len(self.indices)

    def __call__(self, xi: ArrayLike, threads: int | None = None) -> Floats:
        """Values, (samples, terms), at `xi`, (samples, dim)."""
        points = self.points(xi)
        values = self.compiled.values(np.atleast_2d(points), thread_count(threads))
        return values if points.ndim == 2 else values[0]

    def gradient(self, xi: ArrayLike, threads: int | None = None) -> Floats:
        """Derivatives, (samples, terms, dim)."""
        points = self.points(xi)
        slopes = self.compiled.gradients(np.atleast_2d(points), thread_count(threads))
        return slopes if points.ndim == 2 else slopes[0]

    def points(self, xi: ArrayLike) -> Floats:
        """`xi`, checked to be one point or rows of points."""
        points = _checks.finite("xi", xi)
        if points.ndim not in (1, 2) or points.shape[-1] != self.dim:
            raise InputError(f"xi has shape {points.shape}; it must be (samples, {self.dim})")
        return points

    def __repr__(self) -> str:
        return f"Legendre({self.dim} variables, {len(self):,} terms)"

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self).from_indices, (self.indices,)


def _graded_indices(dim: int, order: int) -> NDArray[np.int32]:
    # A term of one degree is a term of the degree before, times its first variable or an earlier
    # one. Each degree is sorted by first variable, so the terms that qualify are a tail.
    degrees = [np.zeros((1, dim), np.int32)]
    tails = [1] * dim
    for _ in range(order):
        block = np.concatenate([degrees[-1][-tail:] for tail in tails])
        block[np.arange(len(block)), np.repeat(np.arange(dim), tails)] += 1
        degrees.append(block)
        tails = np.cumsum(tails[::-1])[::-1].tolist()
    return np.concatenate(degrees)
