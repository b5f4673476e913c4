"""Polynomial stand-ins for a simulator."""

from collections.abc import Mapping
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from .. import _checks
from .._archive import PathLike, loading_arrays, save_arrays
from .._checks import Floats
from ..errors import InputError
from .legendre import Legendre
from .sparse_fit import fit_expansion

FORMAT_VERSION = 1


class Sobol(NamedTuple):
    """Shares of each output's variance under the uniform law, (dim, outputs)."""

    first: Floats  # due to one variable alone
    total: Floats  # due to it and all its interactions


class Surrogate:
    """A Legendre expansion of many outputs over [-1, 1]^dim.

    Parameters
    ----------
    indices : (terms, dim) degrees
    coefficients : (terms, outputs), or (terms, rank) with `modes`
    modes : (rank, outputs), for outputs that are stored as mixtures of a few patterns
    errors : (runs, outputs), simulator minus surrogate on runs that it was not fitted to
    """

    def __init__(
        self,
        indices: ArrayLike,
        coefficients: ArrayLike,
        *,
        modes: ArrayLike | None = None,
        errors: ArrayLike | None = None,
    ) -> None:
        self.basis = Legendre.from_indices(indices)
        table = _checks.floats("coefficients", coefficients)
        self.weights = _checks.finite(
            "coefficients", table[:, None] if table.ndim == 1 else table, (len(self.basis), None)
        )
        self.modes = (
            None if modes is None else _checks.finite("modes", modes, (self.weights.shape[1], None))
        )
        if self.outputs == 0:
            raise InputError("coefficients has no columns; give one for each output")
        self.errors = (
            None if errors is None else _checks.finite("errors", errors, (None, self.outputs))
        )
        if self.errors is not None and not len(self.errors):
            raise InputError("errors has no rows; give one for each held-out run, or None")

    @classmethod
    def fit(
        cls,
        xi: ArrayLike,
        y: ArrayLike,
        order: int = 4,
        *,
        rank: int | None = None,
        validation: float | ArrayLike = 0.15,
        seed: int = 0,
        threads: int | None = None,
    ) -> Self:
        """Fit runs of any simulator by compressed sensing. There may be far fewer runs than terms.

        Parameters
        ----------
        xi : (runs, dim) inputs in [-1, 1]
        y : (runs, outputs)
        order : the highest total degree
        rank : fit only this many principal components of the outputs
        validation : the share of runs, or their row numbers, held out to choose each output's
            tolerance and to measure `errors`. The surrogate is then refitted with them.
        """
        indices, weights, modes, errors = fit_expansion(
            xi, y, order, rank, validation, seed, threads
        )
        return cls(indices, weights, modes=modes, errors=errors)

    @property
    def indices(self) -> _checks.Ints:
        return self.basis.indices

    @property
    def coefficients(self) -> Floats:
        """(terms, outputs)"""
        return self._mixed(self.weights)

    @property
    def dim(self) -> int:
        return self.basis.dim

    @property
    def outputs(self) -> int:
        return (self.weights if self.modes is None else self.modes).shape[1]

    @property
    def validation_error(self) -> Floats | None:
        """Each output's RMS error on held-out runs; None if the coefficients were given."""
        return None if self.errors is None else np.sqrt(np.mean(self.errors**2, axis=0))

    def __call__(self, xi: ArrayLike, threads: int | None = None) -> Floats:
        """The outputs, (samples, outputs), at `xi`, (samples, dim)."""
        points = self.basis.points(xi)
        if points.ndim == 1:
            return self(points[None], threads)[0]
        scores = np.empty((len(points), self.weights.shape[1]))
        rows = min(1024, 1 + 2**21 // len(self.basis))  # so that the basis matrix stays small
        for first in range(0, len(points), rows):
            chunk = slice(first, first + rows)
            np.matmul(self.basis(points[chunk], threads), self.weights, out=scores[chunk])
        return self._mixed(scores)

    def sobol(self) -> Sobol:
        """Sobol indices, which are sums of squared coefficients. Constant outputs get zeros."""
        terms, repeats = np.unique(self.indices, axis=0, return_inverse=True)
        merged = np.zeros((len(terms), self.weights.shape[1]))
        np.add.at(merged, repeats.ravel(), self.weights)

        def variance(chosen: _checks.Bools) -> Floats:
            part = merged[chosen]
            if self.modes is None:
                return np.sum(part**2, axis=0)
            return np.sum(self.modes * (part.T @ part @ self.modes), axis=0)

        involves = terms.T > 0
        whole = variance(involves.sum(axis=0) > 0)
        whole[whole <= 0] = np.inf
        alone = involves & (involves.sum(axis=0) == 1)
        first, total = (np.array([variance(row) for row in rows]) for rows in (alone, involves))
        return Sobol(first / whole, total / whole)

    def arrays(self) -> dict[str, Any]:
        """What `from_arrays` rebuilds this surrogate from."""
        optional = {"modes": self.modes, "errors": self.errors}
        return {"indices": self.indices, "coefficients": self.weights} | {
            name: array for name, array in optional.items() if array is not None
        }

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Any]) -> Self:
        return cls(
            arrays["indices"],
            arrays["coefficients"],
            modes=arrays.get("modes"),
            errors=arrays.get("errors"),
        )

    def save(self, path: PathLike, *, overwrite: bool = True) -> None:
        """Write a NumPy archive under exactly this name. Later releases will open it."""
        save_arrays(path, "surrogate", FORMAT_VERSION, self.arrays(), overwrite)

    @classmethod
    def load(cls, path: PathLike) -> Self:
        """Read what `save` wrote."""
        with loading_arrays(path, "surrogate", FORMAT_VERSION) as arrays:
            return cls.from_arrays(arrays)

    def _mixed(self, scores: Floats) -> Floats:
        return scores if self.modes is None else scores @ self.modes

    def __repr__(self) -> str:
        text = f"Surrogate({self.dim} inputs, {len(self.basis):,} terms, {self.outputs:,} outputs"
        if self.errors is not None:
            text += f", held-out RMS error {np.sqrt(np.mean(self.errors**2)):.3g}"
        return text + ")"
