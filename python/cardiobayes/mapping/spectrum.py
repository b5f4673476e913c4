"""Matérn and squared-exponential priors as variances of a Laplacian's eigenfunctions.

On a surface the Matérn field of variance σ², length ℓ and smoothness ν has
S(λ) = 2π σ² ℓ² (1 + ℓ² λ / 2ν)^-(ν + 1), which tends to 2π σ² ℓ² exp(-ℓ² λ / 2) as ν grows.
"""

from dataclasses import dataclass

import numpy as np

from .._checks import Floats


@dataclass(frozen=True)
class Spectrum:
    eigenvalues: Floats
    smoothness: float  # inf for the squared exponential

    def log_variances(self, log_sd: float, log_length: float) -> tuple[Floats, Floats]:
        """log S of each mode, and its derivative by log ℓ."""
        x, nu = np.exp(2 * log_length) * self.eigenvalues / 2, self.smoothness
        flat = np.log(2 * np.pi) + 2 * (log_sd + log_length)
        if np.isinf(nu):
            # The floor keeps subnormal numbers, which are slow, out of the linear algebra.
            return flat - np.minimum(x, 100), 2 - 2 * x * (x < 100)
        return flat - (nu + 1) * np.log1p(x / nu), 2 - 2 * (nu + 1) * x / (nu + x)

    def tail(self, sd: float, length: float) -> float:
        """The variance of the modes beyond the last: ∫ S dλ / 4π."""
        x, nu = length**2 * self.eigenvalues[-1] / 2, self.smoothness
        return float(sd**2 * np.exp(-x if np.isinf(nu) else -nu * np.log1p(x / nu)))
