"""Gaussian-process emulators with a linear mean and a Matérn 5/2 kernel.

Outputs that exist on the same runs share one correlation matrix K, so they cost one factorisation.
Each has its own trend and variance. With those integrated out, for n runs, q outputs and trend
terms H (n, p), the length scales and the nugget minimise

    q log |K| + q log |HᵀK⁻¹H| + (n - p) Σ log yᵀPy,    P = K⁻¹ - K⁻¹H (HᵀK⁻¹H)⁻¹ HᵀK⁻¹.
"""

import numpy as np
from scipy.linalg import cho_factor, cho_solve, solve_triangular
from scipy.optimize import minimize
from scipy.spatial.distance import cdist

from .._checks import Floats

LENGTHS, NUGGETS = (0.3, 300.0), (1e-7, 10.0)  # lengths are in sds of the inputs
WORST = 2.0


def fewest_runs(dim: int) -> int:
    return 2 * dim + 8


class Emulator:
    """From (runs, dim) inputs and (runs, outputs), with NaN where an output does not exist."""

    def __init__(self, inputs: Floats, outputs: Floats) -> None:
        self.outputs = outputs.shape[1]
        patterns, group = np.unique(np.isfinite(outputs).T, axis=0, return_inverse=True)
        self._groups = [
            (columns := np.flatnonzero(group == k), _Process(inputs[on], outputs[on][:, columns]))
            for k, on in enumerate(patterns)
            if on.sum() >= fewest_runs(inputs.shape[1])
        ]

    def __call__(self, inputs: Floats) -> tuple[Floats, Floats]:
        """Means and variances, (points, outputs). An output with too few runs has variance inf."""
        mean = np.zeros((len(inputs), self.outputs))
        variance = np.full_like(mean, np.inf)
        for columns, process in self._groups:
            mean[:, columns], variance[:, columns] = process(inputs)
        return mean, variance


class _Process:
    _variance: Floats  # of each output about its trend

    def __init__(self, inputs: Floats, outputs: Floats) -> None:
        self._centre, self._unit = inputs.mean(axis=0), inputs.std(axis=0) + 1e-12
        self._x = (inputs - self._centre) / self._unit
        self._level, self._size = outputs.mean(axis=0), outputs.std(axis=0) + 1e-300
        self._y, dim = (outputs - self._level) / self._size, inputs.shape[1]
        start = np.log([*[1.5 * np.sqrt(dim)] * dim, 1e-3])
        bounds = np.log([*[LENGTHS] * dim, NUGGETS]).tolist()
        best = minimize(self._fit, start, jac=True, bounds=bounds, options={"maxfun": 25})
        self._fit(best.x)

        # Errors have heavier tails than the process, and one large error can rule out the truth.
        # So the variances grow until no run, left out in turn, is more than WORST sds away.
        left_out = self._weights**2 / self._projector.diagonal()[:, None]
        self._variance = np.maximum(self._variance, left_out.max(axis=0) / WORST**2)

    def _fit(self, logs: Floats) -> tuple[float, Floats]:
        """Condition on the runs; give the objective for each datum, and its gradient."""
        (count, outputs), x = self._y.shape, self._x
        self._lengths, self._nugget = np.exp(logs[:-1]), np.exp(logs[-1])
        (kernel, steepness), trend = self._kernel(x), _trend(x)
        factor = cho_factor(kernel + self._nugget * np.eye(count), lower=True)[0]
        self._whitener = solve_triangular(factor, np.eye(count), lower=True)
        inverse = self._whitener.T @ self._whitener
        self._solved_trend = inverse @ trend
        small = cho_factor(trend.T @ self._solved_trend + 1e-10 * np.eye(trend.shape[1]))
        self._trend_covariance = cho_solve(small, np.eye(trend.shape[1]))
        estimator = self._trend_covariance @ self._solved_trend.T
        self._projector = inverse - self._solved_trend @ estimator
        self._slopes, self._weights = estimator @ self._y, self._projector @ self._y
        freedom = count - trend.shape[1]
        self._variance = np.abs(np.sum(self._y * self._weights, axis=0)) / freedom + 1e-10

        volume = 2 * (np.log(factor.diagonal()).sum() + np.log(small[0].diagonal()).sum())
        value = volume + freedom * np.log(self._variance).mean()
        by_kernel = self._projector - (self._weights / self._variance) @ self._weights.T / outputs
        pull, z = by_kernel * steepness, x / self._lengths
        by_length = 2 * (pull.sum(axis=0) @ z**2 - np.sum(z * (pull @ z), axis=0))
        return value / count, np.r_[by_length, self._nugget * by_kernel.trace()] / count

    def _kernel(self, x: Floats) -> tuple[Floats, Floats]:
        """Correlations with the runs, and minus twice their slope by the squared distance."""
        r = np.minimum(np.sqrt(5) * cdist(x / self._lengths, self._x / self._lengths), 100)
        decay = np.exp(-r)
        return (1 + r + r * r / 3) * decay, 5 / 3 * (1 + r) * decay

    def __call__(self, inputs: Floats) -> tuple[Floats, Floats]:
        x = (inputs - self._centre) / self._unit
        near, trend = self._kernel(x)[0], _trend(x)
        known, unmatched = near @ self._whitener.T, trend - near @ self._solved_trend
        share = np.maximum(1 - np.einsum("nk,nk->n", known, known), 0) + self._nugget
        share += np.einsum("nk,nk->n", unmatched @ self._trend_covariance, unmatched)
        mean = self._level + self._size * (trend @ self._slopes + near @ self._weights)
        return mean, np.outer(share, self._variance * self._size**2)


def _trend(x: Floats) -> Floats:
    return np.c_[np.ones(len(x)), x]
