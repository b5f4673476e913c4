"""What the network is shown: the measurements, and a first guess from a linear fit.

The guess is the posterior N(m, (UᵀU)⁻¹) of the best linear simulator, with what that leaves
unexplained as extra noise. It allows for any pattern of gaps and any noise, so the network has only
to learn how U (θ - m) departs from a standard normal law.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from .._checks import Floats


@dataclass(frozen=True)
class Encoder:
    """Arrays have outputs along their last axis."""

    centre: Floats
    spread: Floats
    slopes: Floats  # (parameters, outputs)
    unexplained: Floats  # variances
    noise_sd: Floats
    noise_range: Floats  # one number

    @classmethod
    def fit(cls, scores: Floats, outputs: Floats, noise_sd: Floats, noise_range: float) -> Self:
        design = np.c_[np.ones(len(scores)), scores]
        lines, variances = np.zeros((design.shape[1], len(noise_sd))), np.zeros((2, len(noise_sd)))
        for k, column in enumerate(outputs.T):
            if (on := np.isfinite(column)).any():
                lines[:, k] = np.linalg.lstsq(design[on], column[on])[0]
                variances[:, k] = column[on].var(), (column[on] - design[on] @ lines[:, k]).var()
        spread = np.sqrt(variances[0] + noise_sd**2)
        return cls(lines[0], spread, lines[1:], variances[1], noise_sd, np.array(noise_range))

    def sd(self, noise: Floats) -> Floats:
        """Noise is counted from -1, the least that is trained for, to 1, the most."""
        return self.noise_sd * np.exp(np.log(self.noise_range) * noise)

    def __call__(self, values: Floats, noise: Floats) -> tuple[Floats, Floats, Floats]:
        """Inputs, m and U for (n, outputs) values, with NaN for those that are missing."""
        measured, dim = ~np.isnan(values), len(self.slopes)
        offsets = np.where(measured, values - self.centre, 0)
        weights = measured / (self.sd(noise) ** 2 + self.unexplained)
        products = (self.slopes[:, None] * self.slopes).reshape(dim * dim, -1)
        precision = np.eye(dim) + (weights @ products.T).reshape(-1, dim, dim)
        mean = np.linalg.solve(precision, ((weights * offsets) @ self.slopes.T)[..., None])[..., 0]
        inputs = np.hstack([offsets / self.spread, ~measured, noise * measured, mean])
        return inputs, np.asarray(mean), np.asarray(np.linalg.cholesky(precision)).swapaxes(1, 2)
