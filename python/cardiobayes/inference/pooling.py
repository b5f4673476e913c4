"""From several subjects' posteriors of one quantity to a prior for the next subject.

Subject i has x_i ~ N(mu, tau^2), cut off at the range that its own analysis allowed. Its likelihood
L_i is its posterior over the prior that it was inferred with, so

    p(mu, tau | all data)  ~  prod_i  int L_i(x) N(x | mu, tau) dx / int_range N(x | mu, tau) dx,

under flat priors on mu, within the ranges, and on tau, up to their width. A subject whose data say
nothing has a flat L_i and drops out. The next subject's law is N(mu, tau) averaged over that
posterior: with n sharp measurements and a wide range, Student's t with n - 2 degrees of freedom.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.optimize import minimize
from scipy.special import ndtr

from .._checks import Floats

FEWEST = 3  # with fewer, nothing but the range bounds tau
LEVELS = ndtr(np.linspace(-3, 3, 25))  # of the draws, at the edges of a likelihood's bins
CELLS, MEANS, SPREADS, ZOOMS = 250, 61, 41, 4
LEAST_SPREAD = 1e-3  # of the range


@dataclass(frozen=True)
class Evidence:
    """A likelihood that is constant between `edges`, and zero from there to `bounds`."""

    bounds: Floats
    edges: Floats
    heights: Floats

    @classmethod
    def of(cls, draws: Floats, bounds: Floats, log_prior: Callable[[Floats], Floats]) -> Self:
        inner = np.quantile(draws, LEVELS)
        # The tails go on past the last draws, and under a flat likelihood reach the bounds.
        ends = 2 * draws.min() - inner[3], 2 * draws.max() - inner[-4]
        edges = np.unique(np.clip(np.r_[ends, inner], *bounds))
        widths = np.diff(edges)
        density = log_prior(edges[:-1, None] + widths[:, None] * (np.arange(8) + 0.5) / 8)
        prior = np.exp(np.maximum(density - density.max(), -100)).mean(axis=1) * widths
        heights = np.histogram(np.clip(draws, *bounds), edges)[0] / prior
        return cls(bounds, edges, heights / heights.max())


@dataclass(frozen=True)
class Pooled:
    """`mean` and `sd` are of the normal law, cut off at `bounds`, that is nearest the next
    subject's. `centre` and `spread` are the 5%, 50% and 95% points of mu and tau."""

    mean: float
    sd: float
    bounds: tuple[float, float]
    centre: Floats
    spread: Floats


def pool_evidence(subjects: Sequence[Sequence[Evidence]]) -> Pooled:
    """A subject may have several values of the quantity. Being alike, they count as one."""
    parts = [part for subject in subjects for part in subject]
    weights = np.array([1 / len(subject) for subject in subjects for _ in subject])
    low, high = min(p.bounds[0] for p in parts), max(p.bounds[1] for p in parts)
    even = np.linspace(0, 1, CELLS)
    crowded = np.quantile(np.concatenate([p.edges for p in parts]), even)
    edges = np.unique(np.r_[np.linspace(low, high, CELLS), crowded].round(9))
    likelihoods = np.column_stack([_averaged(edges, p.edges, p.heights) for p in parts])
    allowed = np.column_stack([_averaged(edges, p.bounds, np.ones(1)) for p in parts])

    # The grid closes in on the posterior. Its mu is fine at the middle, as a small tau needs.
    middle, scale = float(np.median(crowded)), (high - low) / 50
    limits = LEAST_SPREAD * (high - low), high - low
    for _ in range(ZOOMS):
        first, last = np.arcsinh((np.array([low, high]) - middle) / scale)
        mu = middle + scale * np.sinh(np.linspace(first, last, MEANS))
        tau = np.geomspace(*limits, SPREADS)
        masses = _normal_masses(edges, mu[None, :, None], tau[:, None, None])
        log = np.array(
            [np.log((m @ likelihoods + 1e-200) / (m @ allowed + 1e-100)) @ weights for m in masses]
        )
        posterior = np.exp(log - log.max()) * np.outer(_shares(tau), _shares(mu))
        posterior /= posterior.sum()
        of_mu, of_tau = posterior.sum(axis=0), posterior.sum(axis=1)
        middle = of_mu @ mu
        scale = max(np.sqrt(of_mu @ (mu - middle) ** 2), _shares(mu)[of_mu.argmax()]) / 2
        kept = np.flatnonzero(of_tau > 1e-7)
        limits = tau[max(kept[0] - 1, 0)], tau[min(kept[-1] + 1, SPREADS - 1)]

    following = np.tensordot(posterior / masses.sum(axis=2), masses)
    mean, sd = _nearest_normal(edges, following)
    return Pooled(mean, sd, (low, high), _interval(mu, of_mu), _interval(tau, of_tau))


def _averaged(cells: Floats, edges: Floats, heights: Floats) -> Floats:
    """A step function's mean over each cell."""
    integral = np.r_[0, np.cumsum(heights * np.diff(edges))]
    return np.maximum(np.diff(np.interp(cells, edges, integral)), 0) / np.diff(cells)


def _normal_masses(edges: Floats, mean: Floats, sd: Floats) -> Floats:
    """Of each cell, from the nearer tail, where the distribution function keeps its digits."""
    z = (edges - mean) / sd
    tail = ndtr(-np.abs(z))
    before, after = tail[..., :-1], tail[..., 1:]
    holds_mean = (z[..., :-1] < 0) & (z[..., 1:] > 0)
    return np.where(holds_mean, 1 - before - after, np.abs(after - before))


def _shares(grid: Floats) -> Floats:
    """The trapezoidal rule's weights."""
    return np.convolve(np.diff(grid), [0.5, 0.5])


def _interval(grid: Floats, masses: Floats) -> Floats:
    return np.interp([0.05, 0.5, 0.95], np.cumsum(masses) - masses / 2, grid)


def _nearest_normal(edges: Floats, masses: Floats) -> tuple[float, float]:
    """By Kullback-Leibler divergence, which matches the mean and variance within the bounds."""
    x, widths = (edges[1:] + edges[:-1]) / 2, np.diff(edges)
    mean = masses @ x
    sd = np.sqrt(masses @ ((x - mean) ** 2 + widths**2 / 12))

    def divergence(trial: Floats) -> float:
        own = _normal_masses(edges, mean + sd * trial[0], sd * np.exp(trial[1]))
        return float(-masses @ np.log(own / own.sum() + 1e-300))

    inside = (edges[[0, -1]] - mean) / sd * 0.999
    shift, stretch = minimize(divergence, np.zeros(2), bounds=[tuple(inside), (-1, 3)]).x
    return float(mean + sd * shift), float(sd * np.exp(stretch))
