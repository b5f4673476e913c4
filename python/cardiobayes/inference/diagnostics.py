"""Rank-normalised split R-hat and effective sample size (Vehtari et al. 2021).

Both take draws as (chains, draws, ...) and give one number for each trailing entry.
"""

from collections.abc import Callable
from functools import lru_cache
from statistics import NormalDist

import numpy as np
from numpy.typing import ArrayLike

from .. import _checks
from .._checks import Floats
from ..errors import InputError


def rhat(draws: ArrayLike) -> Floats:
    """The larger of the R-hats of the ranks and of the ranks of distances from the median."""

    def one(halves: Floats) -> float:
        folded = np.abs(halves - np.median(halves))
        return max(
            _scale_reduction(_normal_scores(halves)), _scale_reduction(_normal_scores(folded))
        )

    return _for_each(draws, one)


def ess(draws: ArrayLike) -> Floats:
    """The bulk effective sample size."""
    return _for_each(draws, lambda halves: _effective_size(_normal_scores(halves)))


def _for_each(draws: ArrayLike, statistic: Callable[[Floats], float]) -> Floats:
    values = _checks.finite("draws", draws)
    if values.ndim < 2 or not len(values) or values.shape[1] < 4:
        raise InputError(f"draws has shape {values.shape}; give (chains, 4 or more draws, ...)")
    half = values.shape[1] // 2
    halves = np.concatenate([values[:, :half], values[:, -half:]])
    columns = np.moveaxis(halves.reshape(len(halves), half, -1), -1, 0)
    with np.errstate(divide="ignore", invalid="ignore"):
        found = [statistic(np.ascontiguousarray(column)) for column in columns]
    return np.reshape(found, values.shape[2:])


@lru_cache(maxsize=2)
def _score_of_doubled_rank(size: int) -> Floats:
    quantile = NormalDist().inv_cdf
    return np.array([quantile((rank / 2 + 0.625) / (size + 0.25)) for rank in range(2 * size - 1)])


def _normal_scores(values: Floats) -> Floats:
    _, which, counts = np.unique(values, return_inverse=True, return_counts=True)
    doubled_ranks = 2 * np.cumsum(counts) - counts - 1  # from 0, with ties averaged
    return _score_of_doubled_rank(values.size)[doubled_ranks][which].reshape(values.shape)


def _variances(chains: Floats) -> tuple[float, float]:
    """Within chains, and the overestimate that adds the variance between them."""
    within = chains.var(axis=1, ddof=1).mean()
    return within, within * (1 - 1 / chains.shape[1]) + chains.mean(axis=1).var(ddof=1)


def _scale_reduction(chains: Floats) -> float:
    within, pooled = _variances(chains)
    return np.sqrt(pooled / within)


def _effective_size(chains: Floats) -> float:
    length = chains.shape[1]
    within, pooled = _variances(chains)
    if pooled == 0:
        return chains.size
    spectrum = np.fft.rfft(chains - chains.mean(axis=1, keepdims=True), 2 * length)
    covariance = np.fft.irfft(np.mean(np.abs(spectrum) ** 2, axis=0))[:length] / length
    correlation = 1 - (within - covariance) / pooled
    correlation[0] = 1
    # Geyer's rule: sum pairs of lags while they are positive, and never let them rise.
    count = max((length - 1) // 2, 1)
    pairs = correlation[: 2 * count].reshape(count, 2).sum(axis=1)
    last = int(np.argmax(pairs <= 0)) if (pairs <= 0).any() else count - 1
    tail = correlation[2 * last] if pairs[last] >= 0 else max(correlation[2 * last], 0)
    time = -1 + 2 * np.minimum.accumulate(pairs[:last]).sum() + tail
    return chains.size / max(time, 1 / np.log10(chains.size))
