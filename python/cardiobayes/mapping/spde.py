"""The Matérn field of smoothness 1 as a Gaussian Markov random field (Lindgren et al. 2011).

With K = κ²C + G, the field of variance σ² and range √8 / κ has precision K C⁻¹ K / (4π κ² σ²).
Data at N sites have covariance V = σ² A Σ Aᵀ + R, where Σ is the field's covariance at σ = 1.
Two classes apply V⁻¹: one forms V, and one factors the posterior's sparse precision.
"""

from abc import ABC, abstractmethod

import numpy as np
from scipy.linalg import LinAlgError, cho_factor, cho_solve, solve_triangular
from scipy.sparse import csr_array, diags_array

from .._checks import Floats, Ints
from ..errors import ConvergenceError, InputError
from .eigenbasis import COLLAR
from .laplacian import laplacian, padded
from .remembering import Remembering
from .shell import Shell
from .sparse_factor import Factor, Pattern

MOST_PAIRS = 2**24  # of neighbours of one node, summed over nodes: about the precision's entries


class MaternField:
    """The prior at σ = 1, seen through `rows`, which is A. Arrays include the collars' nodes."""

    def __init__(
        self, shell: Shell, rows: csr_array, threads: int | None, collar: float = COLLAR
    ) -> None:
        self.stiffness, self.mass = laplacian(shell, collar)
        self.rows, self.threads = padded(rows, rows.shape[0], len(self.mass)), threads
        self._pattern = Pattern(diags_array(self.mass, format="csr"), self.stiffness)
        self.with_sites = Remembering(self._with_sites, 1)
        self.among_sites = Remembering(self._among_sites, 8)
        self.log_determinant = Remembering(self._log_determinant)  # of K
        self.variances = Remembering(self._variances, 3)

    def operator(self, kappa2: float) -> Factor:
        return Factor(self._pattern, np.array([kappa2, 1.0]), self.threads)

    def _with_sites(self, kappa2: float) -> Floats:
        """Σ Aᵀ: the covariance of each node with each site."""
        operator = self.operator(kappa2)
        half = operator.solve(self.rows.T.toarray(order="C"))
        half *= 4 * np.pi * kappa2 * self.mass[:, None]
        return operator.solve(half)

    def _among_sites(self, kappa2: float) -> Floats:
        return self.rows @ self.with_sites(kappa2)

    def _log_determinant(self, kappa2: float) -> float:
        return self.operator(kappa2).log_determinant

    def _variances(self, kappa2: float) -> Floats:
        """K⁻¹ C K⁻¹ is minus the derivative of K⁻¹ by κ², and K is much cheaper to invert."""
        q = 1.0002  # geometric steps are exact for the constant mode, which is by far the largest
        low, high = (self.operator(kappa2 * factor).inverse_diagonal() for factor in (1 / q, q))
        return 4 * np.pi * (low - high) / (q - 1 / q)


class Conditioned(ABC):
    """The field given data, at fixed hyperparameters. It may have several correlated levels."""

    log_determinant: float  # of V

    @abstractmethod
    def solve(self, columns: Floats) -> Floats:
        """V⁻¹ columns"""

    @abstractmethod
    def spread(self, columns: Floats, level: int) -> Floats:
        """One level's covariance with the data, times V⁻¹ columns."""

    @abstractmethod
    def variance(self, level: int) -> Floats:
        """Of each node, if the data's mean is known."""


class ByCovariance(Conditioned):
    """For few data. Datum i is at `site[i]` and `level[i]`; `between` is σ² times the
    correlation of the levels."""

    def __init__(
        self,
        field: MaternField,
        kappa2: float,
        between: Floats,
        site: Ints,
        level: Ints,
        noise: Floats,
    ) -> None:
        self._field, self._kappa2, self._between = field, kappa2, between
        self._site, self._level = site, level
        covariance = field.among_sites(kappa2)[site].take(site, axis=1)
        covariance *= between[level].take(level, axis=1)
        covariance += noise
        try:
            self._factor = cho_factor(covariance.T, overwrite_a=True, check_finite=False)
        except LinAlgError:
            raise ConvergenceError("the data's covariance is singular; give a larger sd") from None
        self.log_determinant = 2 * np.log(self._factor[0].diagonal()).sum()

    def solve(self, columns: Floats) -> Floats:
        return cho_solve(self._factor, columns, check_finite=False)

    def _gather(self, level: int) -> csr_array:
        """From data to sites, weighted by each datum's covariance with this level."""
        count = len(self._site)
        entries = self._between[level, self._level], (self._site, np.arange(count))
        return csr_array(entries, shape=(self._field.rows.shape[0], count))

    def spread(self, columns: Floats, level: int) -> Floats:
        return self._field.with_sites(self._kappa2) @ (self._gather(level) @ self.solve(columns))

    def variance(self, level: int) -> Floats:
        gather, with_sites = self._gather(level), self._field.with_sites(self._kappa2)
        white = solve_triangular(self._factor[0], gather.T.toarray(), "T", check_finite=False)
        explained = with_sites @ (white.T @ white)
        prior = self._between[level, level] * self._field.variances(self._kappa2)
        return np.maximum(prior - np.einsum("ns,ns->n", explained, with_sites), 0.0)


class Precisions:
    """The parts of Q + AᵀR⁻¹A, for one level with independent noise."""

    def __init__(self, field: MaternField, variance: Floats) -> None:
        self.field, self.variance = field, variance
        stiffness, rows = field.stiffness, field.rows
        neighbours = np.diff(stiffness.indptr).astype(float)
        if neighbours @ neighbours > MOST_PAIRS:
            raise InputError(f"a node has {neighbours.max():,.0f} neighbours; remesh the surface")
        self.pattern = Pattern(
            diags_array(field.mass, format="csr"),
            stiffness,
            stiffness @ diags_array(1 / field.mass) @ stiffness,
            rows.T @ diags_array(1 / variance) @ rows,
        )


class ByPrecision(Conditioned):
    """For many data. `signal` is σ²."""

    def __init__(self, parts: Precisions, kappa2: float, signal: float) -> None:
        field, tau2 = parts.field, 1 / (4 * np.pi * kappa2 * signal)
        self._rows, self._noise = field.rows, parts.variance[:, None]
        weights = np.array([tau2 * kappa2**2, 2 * tau2 * kappa2, tau2, 1.0])
        self.factor = Factor(parts.pattern, weights, field.threads)
        of_prior = 2 * field.log_determinant(kappa2) + np.log(tau2 / field.mass).sum()
        self.log_determinant = self.factor.log_determinant - of_prior + np.log(self._noise).sum()

    def solve(self, columns: Floats) -> Floats:
        return (columns - self._rows @ self.spread(columns, 0)) / self._noise

    def spread(self, columns: Floats, level: int) -> Floats:
        return self.factor.solve(self._rows.T @ (columns / self._noise))

    def variance(self, level: int) -> Floats:
        return self.factor.inverse_diagonal()
