"""The prior of five parameter fields on an eigenbasis, and its update by linear evidence.

Each parameter's score is a field  u(x) = level + Σ w φ(x) + β p(x),  where p is the probability of
fibrosis. Whether a place is fibrotic has variance p (1 - p), so speed, which fibrosis is known to
lower, has a further patchy field of that variance. All weights are normal.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache, partial

import numpy as np
from scipy.linalg import blas, cholesky, lapack, solve_triangular
from scipy.sparse import csr_array
from scipy.special import log_ndtr

from .._checks import Floats, Ints
from .eigenbasis import Eigenbasis
from .hyperparameters import newton, quadrature
from .spectrum import Spectrum

LEVEL_SD, SMOOTHNESS = 0.85, 2.5
# The sd of speed's field, that of the others, and their length in mm. Each is log-normal. Times
# say little of the second, and Laplace's approximation understates it, so it may move least.
MEDIANS, SPREADS = (0.4, 0.4, 18.0), (0.4, 0.1, 0.3)
FIELD_SCALES = ("speed_field_sd", "other_fields_sd", "length_mm")  # their names
NOISE_SPREAD = 0.6  # of the log of each learnt scale of error
LEAST_SCALE = 0.8  # the fields can mimic a discrepancy, so a close fit does not show there is none
FIBROSIS_MEANS, FIBROSIS_SD, PATCH_LENGTH = (-1.0, 0.0, 0.0, 0.0, 0.0), 0.5, 8.0


class FieldPrior:
    """Weights run through the parameters in turn. Each uses the first of `patterns`' columns."""

    def __init__(self, basis: Eigenbasis, fibrosis: Floats | None) -> None:
        self._spectrum = Spectrum(basis.values, SMOOTHNESS)
        columns, self._fibrotic = (
            [np.ones(len(basis.on_shell)), basis.on_shell],
            fibrosis is not None,
        )
        shared = 1 + len(basis) + self._fibrotic
        if fibrosis is not None:
            columns += [fibrosis, np.sqrt(fibrosis * (1 - fibrosis))[:, None] * basis.on_shell]
        self.patterns = np.column_stack(columns)
        self.widths = np.array([self.patterns.shape[1], *[shared] * 4])
        self.mean = np.zeros(self.widths.sum())
        if self._fibrotic:
            self.mean[np.cumsum(self.widths) - self.widths + shared - 1] = FIBROSIS_MEANS

    @cached_property
    def gram(self) -> Floats:
        return self.patterns.T @ self.patterns

    def sd(self, logs: Floats) -> Floats:
        """Of each weight, given the logs of the factors on `MEDIANS`."""
        speed, others, length = np.log(MEDIANS) + logs[:3]
        modes = np.exp(self._spectrum.log_variances(0.0, length)[0] / 2)
        patches = np.exp(self._spectrum.log_variances(0.0, np.log(PATCH_LENGTH))[0] / 2)
        rows = [np.r_[LEVEL_SD, np.exp(sd) * modes, FIBROSIS_SD, patches] for sd in (speed, others)]
        return np.concatenate([rows[k > 0][:width] for k, width in enumerate(self.widths)])

    def scores(self, weights: Floats) -> Floats:
        """(nodes, 5)"""
        return np.column_stack(fields(self.patterns, self.widths, weights))

    def slopes(self, by_scores: Floats, places: csr_array) -> Floats:
        """From (..., sites, parts, 5) derivatives by the scores at `places`, whose rows run
        through each site's parts, to (..., sites, weights)."""
        patterns = (places @ self.patterns).reshape(*by_scores.shape[-3:-1], -1)
        return np.concatenate(
            [
                (by_scores[..., None, :, k] @ patterns[..., :width])[..., 0, :]
                for k, width in enumerate(self.widths)
            ],
            axis=-1,
        )


def fields(patterns: Floats, widths: Ints, weights: Floats) -> list[Floats]:
    """Each parameter's scores, (..., nodes), from (..., weights)."""
    parts = np.split(weights, np.cumsum(widths)[:-1], axis=-1)
    return [part @ patterns[:, : part.shape[-1]].T for part in parts]


@dataclass(frozen=True)
class Linear:
    """values = slopes @ weights + error, whose covariance is `fixed` plus each of `learnt` times
    a squared scale."""

    slopes: Floats
    values: Floats
    fixed: Floats
    learnt: Sequence[Floats]


@dataclass(frozen=True)
class Bounds:
    """slopes @ weights + error is above `least`, with independent errors of this sd."""

    slopes: Floats
    least: Floats
    sd: float


def _signal_parts(prior: FieldPrior, data: Linear, log_length: float) -> list[Floats]:
    """The data's covariance from fixed weights, speed's field and the other fields."""
    sd, *raised = (prior.sd(np.r_[a, log_length]) for a in ((0, 0), (1, 0), (0, 1)))
    first, second = (other != sd for other in raised)
    parts = (data.slopes[:, on] * sd[on] for on in (~first & ~second, first, second))
    return [part @ part.T for part in parts]


def _data_factor(data: Linear, signal: Callable[[float], list[Floats]], *logs: float) -> Floats:
    """The lower Cholesky factor of the data's covariance."""
    scales, total = np.exp(2 * np.r_[0, logs[:2], logs[3:]]), data.fixed.flatten()
    for scale, part in zip(scales, [*signal(logs[2]), *data.learnt], strict=True):
        total = blas.daxpy(part.ravel(), total, a=scale)  # in place
    covariance = total.reshape(len(data.fixed), -1).T  # in the order that LAPACK need not copy
    return cholesky(covariance, lower=True, overwrite_a=True, check_finite=False)


class FieldUpdate:
    """`logs` are those of the factors on `MEDIANS`, and then of the errors' scales."""

    def __init__(self, prior: FieldPrior, data: Linear) -> None:
        self._prior, self._data = prior, data
        self._gaps = data.values - data.slopes @ prior.mean
        self._spreads = np.r_[SPREADS, [NOISE_SPREAD] * len(data.learnt)]
        self.start = np.zeros(len(self._spreads))
        # Neither refers to this object, so its matrices go with it, and not at the next collection.
        signal = lru_cache(3)(partial(_signal_parts, prior, data))
        self._factored = lru_cache(1)(partial(_data_factor, data, signal))

    def _factor(self, logs: Floats) -> Floats:
        return self._factored(*logs)

    def _objective(self, logs: Floats) -> float:
        factor = self._factor(logs)
        white = solve_triangular(factor, self._gaps, lower=True, check_finite=False)
        squares = white @ white + np.sum((logs / self._spreads) ** 2)
        return float(squares / 2 + np.log(factor.diagonal()).sum())

    def learn(self, start: Floats) -> tuple[Floats, Floats]:
        """The likeliest `logs`, and the Hessian there."""
        bounds = np.outer(self._spreads, [-4, 4])
        bounds[len(MEDIANS) :, 0] = np.log(LEAST_SCALE)
        return newton(self._objective, start, bounds)

    def precision(self, logs: Floats) -> tuple[Floats, Floats]:
        """The inverse of the data's covariance, and its product with their gaps from the prior."""
        inverse = lapack.dpotri(self._factor(logs), lower=True)[0]
        inverse += np.tril(inverse, -1).T
        return inverse, inverse @ self._gaps

    def posterior(self, logs: Floats, bounds: Bounds) -> tuple[Floats, Floats]:
        """The mean and covariance of the weights. Each bound is applied by matching moments."""
        variances, factor = self._prior.sd(logs) ** 2, self._factor(logs)
        shared = solve_triangular(factor, self._data.slopes * variances, lower=True)
        mean = self._prior.mean + solve_triangular(factor, self._gaps, lower=True) @ shared
        covariance = np.diag(variances) - shared.T @ shared
        reach = bounds.slopes @ covariance
        taken = np.zeros_like(reach)
        for k, (row, least) in enumerate(zip(bounds.slopes, bounds.least, strict=True)):
            along = reach[k] - (taken @ row) @ taken
            sd = np.sqrt(row @ along + bounds.sd**2)
            # A bound that is far from being met is more likely a mistake, and its pull is capped.
            margin = max((row @ mean - least) / sd, -3.0)
            hazard = np.exp(-(margin**2) / 2 - log_ndtr(margin)) / np.sqrt(2 * np.pi)
            mean = mean + hazard * along / sd
            taken[k] = np.sqrt(hazard * (hazard + margin)) * along / sd
        return mean, covariance - taken.T @ taken

    def averaged(self, logs: Floats, hessian: Floats, bounds: Bounds) -> tuple[Floats, Floats]:
        """The mean, and a root of the covariance, over what the data leave open about `logs`."""
        points, shares = quadrature(self._objective, logs, hessian)
        mean, square = np.zeros(len(self._prior.mean)), 0.0
        for point, share in zip(points, shares, strict=True):
            centre, covariance = self.posterior(point, bounds)
            mean += share * centre
            square += share * (covariance + np.outer(centre, centre))
        jitter = np.diag(1e-9 * self._prior.sd(logs) ** 2)
        return mean, cholesky(square - np.outer(mean, mean) + jitter, lower=True)


@dataclass(frozen=True)
class FieldFit:
    """The weights are N(mean, root rootᵀ)."""

    mean: Floats
    root: Floats
    scales: dict[str, float]
    warnings: list[str]


def named_scales(logs: Floats, errors: Sequence[str]) -> dict[str, float]:
    names = [*FIELD_SCALES, *errors]
    return dict(zip(names, (np.exp(logs) * [*MEDIANS, *[1] * len(errors)]).tolist(), strict=True))
