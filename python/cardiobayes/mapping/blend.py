"""Choosing between two fits by cross-validation, or mixing them if that predicts better."""

import numpy as np
from scipy.special import ndtr

from .._checks import Floats
from .fitted import SmoothFitted
from .gradients import Gradients
from .sites import HeldOut

SHARES = np.linspace(0, 1, 21)
WORTHWHILE = 4.0  # the total log density that a mixture must gain
AGREED = 1 / 3  # the furthest that the errors' weight may then be from the choice
EVEN_VARIANCE = 1 / 12  # of a weight that is uniform on [0, 1]
SCORES = np.arange(-4.0, 5.0)  # at which each part's law of speed is tabulated


def share_of_second(first: HeldOut, second: HeldOut) -> float:
    """0 or 1, for the fit that gives points left out the higher density, if no mixture does
    clearly better and their errors agree with that choice. Otherwise the errors' own weight.

    Density alone would forgive a fit its large errors wherever it admits to them, and the mean map
    would inherit those.
    """
    one, other = first.log_densities, second.log_densities
    top = np.maximum(one, other)
    mixed = np.outer(1 - SHARES, np.exp(one - top)) + np.outer(SHARES, np.exp(other - top))
    scores = np.log(mixed + 1e-300).sum(axis=1)
    winner, share = float(scores[-1] > scores[0]), _by_errors(first.residual, second.residual)
    if scores.max() < scores[[0, -1]].max() + WORTHWHILE and abs(share - winner) < AGREED:
        return winner
    return round(share, 2)


def _by_errors(first: Floats, second: Floats) -> float:
    """The least-squares weight, shrunk towards a half by its jackknife variance.

    Beside a line of block two or three points decide that weight, and an even mixture is safer.
    """
    step = first - second
    along, square = first * step, step * step
    each = (along.sum() - along) / np.maximum(square.sum() - square, 1e-12)
    trust = EVEN_VARIANCE / (EVEN_VARIANCE + (len(step) - 1) * each.var())
    return float(np.clip(0.5 + trust * (each.mean() - 0.5), 0, 1))


class Blend(SmoothFitted):
    """The truth follows `second` with probability `share`, and otherwise `first`."""

    def __init__(self, first: SmoothFitted, second: SmoothFitted, share: float) -> None:
        self._parts, self._share = (first, second), share
        self.shell, self.threads, self.parameters = first.shell, first.threads, {}
        self.mean = self._mix(first.mean, second.mean)
        self.unresolved = (1 - share) * first.unresolved + share * second.unresolved
        a, b = first.held_out, second.held_out
        variance = self._mix(a.sd**2, b.sd**2) + self._between(a.residual, b.residual) ** 2
        self.held_out = HeldOut(self._mix(a.residual, b.residual), np.sqrt(variance))

    def _mix(self, first: Floats, second: Floats) -> Floats:
        return (1 - self._share) * first + self._share * second

    def _between(self, first: Floats, second: Floats) -> Floats:
        """Its square is the variance that the parts' disagreement adds."""
        return np.sqrt(self._share * (1 - self._share)) * (second - first)

    def _find_moments(self) -> tuple[Floats, Gradients]:
        first, second = self._parts
        variance = self._mix(first.variance, second.variance)
        gradients = first.gradients.mixed(second.gradients, self._share)
        return variance + self._between(first.mean, second.mean) ** 2, gradients

    def sample(self, count: int, random: np.random.Generator) -> Floats:
        from_second = random.random(count) < self._share
        draws = np.empty((len(self.mean), count))
        for part, chosen in zip(self._parts, (~from_second, from_second), strict=True):
            draws[:, chosen] = part.sample(int(chosen.sum()), random)
        return draws

    def speed_quantiles(self, probabilities: Floats) -> Floats:
        """A mixture's quantile lies between those of its parts, and is found by bisection."""
        low, high = np.sort([np.log(p.speed_quantiles(probabilities)) for p in self._parts], 0)
        tables = [np.log(part.speed_quantiles(ndtr(SCORES))) for part in self._parts]
        for _ in range(12):
            middle = (low + high) / 2
            below = self._mix(*(_probability(table, middle) for table in tables)) < probabilities
            low, high = np.where(below, middle, low), np.where(below, high, middle)
        return np.exp((low + high) / 2)


def _probability(table: Floats, values: Floats) -> Floats:
    """Of being below each of a row of `values`, from that row's quantiles at the SCORES."""
    above = sum(values > table[:, [knot]] for knot in range(1, len(SCORES) - 1))
    at = above + len(SCORES) * np.arange(len(table))[:, None]
    left, right = table.take(at), table.take(at + 1)
    return ndtr(SCORES[0] + above + (values - left) / np.maximum(right - left, 1e-12))
