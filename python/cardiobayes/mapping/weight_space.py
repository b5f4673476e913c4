"""Bayesian linear regression whose weights have a spectrum as their prior.

y = B w + ε, with w ~ N(0, D²) and ε ~ N(0, s² R), D and R diagonal. In whitened weights the
posterior has precision Z = I + D BᵀR⁻¹B D / s² and mean m = Z⁻¹ b, b = D BᵀR⁻¹y / s², and

    -2 log p(y) = yᵀR⁻¹y / s² - bᵀm + log |Z| + N log s² + constant.

BᵀR⁻¹B is formed once, so learning σ, ℓ and s costs the same for any number of points.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import blas, lapack
from scipy.optimize import Bounds, minimize

from .._checks import Floats
from ..errors import ConvergenceError
from . import noise
from .hyperparameters import STEP, quadrature
from .sites import HeldOut
from .spectrum import Spectrum

REACH = 5.0  # how many prior sds σ and ℓ may move


@dataclass(frozen=True)
class Prior:
    """The last weights follow `spectrum`, with log-normal σ and ℓ. Others come before them."""

    spectrum: Spectrum
    medians: tuple[float, float]  # of σ and ℓ
    spread: float  # the sd of their logarithms
    noise_stated: bool

    @property
    def start(self) -> Floats:
        return np.log([*self.medians, 1.0])


@dataclass(frozen=True)
class Weights:
    """The posterior N(mean, root rootᵀ), at the likeliest log σ, log ℓ and log s."""

    mean: Floats
    root: Floats  # upper triangular
    prior_sd: Floats
    logs: Floats

    @property
    def noise_scale(self) -> float:
        return float(np.exp(self.logs[-1]))

    def without_first(self, count: int) -> "Weights":
        """The marginal of the others, whose root is the rest of a triangular one."""
        rest = slice(count, None)
        return Weights(self.mean[rest], self.root[rest, rest], self.prior_sd[rest], self.logs)

    def spread(self, design: NDArray[Any]) -> NDArray[Any]:
        """design @ root, in the design's precision and half the operations."""
        multiply = blas.get_blas_funcs("trmm", (design,))
        return multiply(1.0, self.root.astype(design.dtype), design.T, trans_a=True).T


class Regression:
    """`wide` holds the fixed prior sds of the weights that precede the spectrum's."""

    def __init__(
        self, design: Floats, y: Floats, variance: Floats, wide: Floats, prior: Prior
    ) -> None:
        whitened, z = design / np.sqrt(variance)[:, None], y / np.sqrt(variance)
        self._gram, self._projected, self._square = whitened.T @ whitened, z @ whitened, z @ z
        self._count, self._wide, self._prior = len(y), wide, prior
        self._design, self._y, self._variance = design, y, variance

    def learn(self, start: Floats) -> Weights:
        """Maximise the posterior of log σ, log ℓ and log s."""
        middle, reach = self._prior.start[:-1], REACH * self._prior.spread
        bounds = [
            *zip(middle - reach, middle + reach, strict=True),
            noise.bounds(self._prior.noise_stated),
        ]
        # The three are known to about these widths, so scaling by them makes the problem round.
        unit = np.array([0.3, 0.3, 1 / np.sqrt(self._count + 10)])

        def scaled(x: Floats) -> tuple[float, Floats]:
            value, gradient = self.objective(x * unit)
            return value, gradient * unit

        limits = Bounds(*np.transpose(bounds) / unit)
        found = minimize(
            scaled, start / unit, jac=True, bounds=limits, options={"gtol": 0.03, "maxfun": 60}
        )
        return self.at(found.x * unit)

    def at(self, logs: Floats) -> Weights:
        sd, _, inverse, half = self._factor(logs)
        return Weights(sd * (inverse @ half), sd[:, None] * inverse, sd, logs)

    def leave_one_out(self, weights: Weights) -> HeldOut:
        """A point of leverage h, left out, has residual r / (1 - h) and variance s²R / (1 - h)."""
        scaled, spread = self._variance * weights.noise_scale**2, weights.spread(self._design)
        rest = np.maximum(1 - np.einsum("nk,nk->n", spread, spread) / scaled, 1e-12)
        return HeldOut((self._y - self._design @ weights.mean) / rest, np.sqrt(scaled / rest))

    def averaged(self, best: Weights) -> Weights:
        """The same mean, with the spread about it averaged over the hyperparameters."""
        here = self.objective(best.logs)[1]
        steps = STEP * np.eye(len(here))
        hessian = np.array([self.objective(best.logs + step)[1] - here for step in steps]) / STEP
        points, shares = quadrature(lambda logs: self.objective(logs)[0], best.logs, hessian)
        covariance = np.zeros_like(best.root)
        for logs, share in zip(points, shares, strict=True):
            other = self.at(logs)
            square = lapack.dlauum(other.root)[0]  # the upper triangle of root rootᵀ
            covariance += share * (square + np.outer(*[other.mean - best.mean] * 2))
        # Reversed, a lower Cholesky factor is an upper root.
        return replace(best, root=_cholesky(covariance[::-1, ::-1].T).T[::-1, ::-1].copy("F"))

    def objective(self, logs: Floats) -> tuple[float, Floats]:
        """Minus the log posterior of the hyperparameters, and its gradient."""
        _, by_length, inverse, half = self._factor(logs)
        mean, learnt = inverse @ half, 1 - np.einsum("ij,ij->i", inverse, inverse)
        misfit = self._square * np.exp(-2 * logs[-1]) - half @ half
        by_variance = (learnt - mean**2)[len(self._wide) :] / 2
        by_noise = self._count - learnt.sum() - (misfit - mean @ mean)
        prior = self._prior
        away = (logs - prior.start)[:-1] / prior.spread
        noise_penalty, noise_slope = noise.penalty(logs[-1], prior.noise_stated)
        value = misfit / 2 - np.log(inverse.diagonal()).sum() + self._count * logs[-1]
        gradient = np.array([2 * by_variance.sum(), by_variance @ by_length, by_noise])
        return (
            value + away @ away / 2 + noise_penalty,
            gradient + np.r_[away / prior.spread, noise_slope],
        )

    def _factor(self, logs: Floats) -> tuple[Floats, Floats, Floats, Floats]:
        """D, d log D² / d log ℓ, U⁻¹ for Z = UᵀU, and U⁻ᵀ b."""
        log_variances, by_length = self._prior.spectrum.log_variances(logs[0], logs[1])
        sd = np.r_[self._wide, np.exp(log_variances / 2)]
        gain = sd * np.exp(-logs[-1])
        precision = self._gram * gain
        precision *= gain[:, None]
        np.fill_diagonal(precision, precision.diagonal() + 1)
        inverse = lapack.dtrtri(_cholesky(precision.T), overwrite_c=True)[0]
        return sd, by_length, inverse, (gain * np.exp(-logs[-1]) * self._projected) @ inverse


def _cholesky(matrix: Floats) -> Floats:
    """U with UᵀU = matrix, from its upper triangle, which is overwritten."""
    # This outweighs the rounding in a Gram matrix when the noise is tiny.
    np.fill_diagonal(matrix, matrix.diagonal() * (1 + 1e-13))
    upper, failed = lapack.dpotrf(matrix, overwrite_a=True)
    if failed:
        raise ConvergenceError("the fit is singular to rounding; check the units of lat and sd")
    return upper
