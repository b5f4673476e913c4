"""Learning a Markov random field from data on one or several levels, each with a free mean.

The hyperparameters are the logarithms of the range, of σ / s, of any further ones, and last of the
noise scale s. So s only multiplies V, and costs nothing to change.
"""

from collections.abc import Callable, Iterator

import numpy as np

from .._checks import Floats, Ints
from . import noise
from .hyperparameters import newton, quadrature
from .remembering import Remembering
from .sites import HeldOut
from .spde import Conditioned

# Penalised-complexity priors: a range under SHORT, and a σ over LARGE times the data's sd, each
# have probability 5%.
SHORT, LARGE, RARE = 10.0, 3.0, -np.log(0.05)
LINK, LINK_SPREAD = 10.0, 2.0  # the log-normal prior of a further hyperparameter

Condition = Callable[..., Conditioned]  # from κ², (σ / s)² and any further hyperparameters


def kappa2(log_range: float) -> float:
    return float(8 * np.exp(-2 * log_range))


class Kriging:
    """At fixed hyperparameters and s = 1, with the levels' means integrated out."""

    def __init__(self, given: Conditioned, y: Floats, level: Ints) -> None:
        self.given, self._y = given, y
        self._design = np.eye(level.max() + 1)[level]
        solved = given.solve(np.column_stack([self._design, y]))
        self._solved = solved[:, :-1]
        self.mean_covariance = np.linalg.inv(self._design.T @ self._solved)
        self.means = self.mean_covariance @ (y @ self._solved)
        self.pull = solved[:, -1] - self._solved @ self.means  # V⁻¹ (y - means)
        self.misfit = float((y - self.means[level]) @ self.pull)
        self.log_determinant = given.log_determinant - np.linalg.slogdet(self.mean_covariance)[1]

    def trend(self, level: int) -> tuple[Floats, Floats]:
        """Each node's mean, and its derivatives by the levels' means."""
        residual = self._y - self._design @ self.means
        spread = self.given.spread(np.column_stack([residual, self._design]), level)
        return self.means[level] + spread[:, 0], np.eye(len(self.means))[level] - spread[:, 1:]

    def moments(self, level: int) -> tuple[Floats, Floats]:
        mean, by_means = self.trend(level)
        from_means = np.einsum("nk,nk->n", by_means @ self.mean_covariance, by_means)
        return mean, self.given.variance(level) + from_means

    def hold_out(self, groups: list[Ints], scale: float) -> HeldOut:
        """Leave out each group of data in turn. With P the precision of the data, a group's
        residuals are P[g, g]⁻¹ (P y)[g], of covariance P[g, g]⁻¹.

        A group that holds a whole level says nothing of that level's mean. The pseudo-inverse then
        gives residuals about their own mean.
        """
        residual, variance = np.full((2, len(self._y)), np.nan)
        for start in range(0, len(groups), 64):
            batch = groups[start : start + 64]
            rows = np.concatenate(batch)
            units = np.zeros((len(self._y), len(rows)))
            units[rows, np.arange(len(rows))] = 1
            inverse, solved = self.given.solve(units)[rows], self._solved[rows]
            precision = inverse - solved @ self.mean_covariance @ solved.T
            for group, end in zip(batch, np.cumsum([len(g) for g in batch]), strict=True):
                own = slice(end - len(group), end)
                values, axes = np.linalg.eigh(precision[own, own])
                kept = values > 1e-9 * inverse[own, own].max()
                covariance = axes[:, kept] / values[kept] @ axes[:, kept].T
                residual[group], variance[group] = (
                    covariance @ self.pull[group],
                    covariance.diagonal(),
                )
        variance[variance < 1e-12] = np.nan  # a level's only datum
        return HeldOut(np.where(np.isnan(variance), np.nan, residual), scale * np.sqrt(variance))


class Learnt:
    """The hyperparameters' posterior, as `points` with `weights`. The first is the mode."""

    def __init__(self, condition: Condition, y: Floats, level: Ints, stated: bool) -> None:
        self._condition, self._y, self._level, self._stated = condition, y, level, stated
        centred = y - (np.bincount(level, y) / np.bincount(level))[level]
        self._spread = max(float(centred.std()), 1.0)
        self._terms = Remembering(self._find_terms)

    def start(self, size: float, further: int = 0) -> Floats:
        """A guess for a surface of this size, in mm."""
        return np.log([2.5 * size, 1.5 * self._spread, *[LINK] * further, 1.0])

    def learn(self, start: Floats, size: float) -> None:
        further = [(-3.0, 8.0)] * (len(start) - 3)
        bounds = np.array(
            [np.log([size / 100, size * 30]), (-6, 10), *further, noise.bounds(self._stated)]
        )
        self.points, self.weights = quadrature(
            self.objective, *newton(self.objective, start, bounds)
        )

    def kriging(self, logs: Floats) -> Kriging:
        given = self._condition(kappa2(logs[0]), np.exp(2 * logs[1]), *np.exp(logs[2:-1]))
        return Kriging(given, self._y, self._level)

    def _find_terms(self, *logs: float) -> tuple[float, float]:
        kriging = self.kriging(np.array([*logs, 0.0]))
        return kriging.log_determinant, kriging.misfit

    def objective(self, logs: Floats) -> float:
        """Minus the log posterior."""
        (log_determinant, misfit), log_scale = self._terms(*logs[:-1]), logs[-1]
        freedom, log_sd = len(self._y) - self._level.max() - 1, logs[1] + log_scale
        data = (log_determinant + misfit * np.exp(-2 * log_scale)) / 2 + freedom * log_scale
        of_range = RARE * SHORT * np.exp(-logs[0]) + logs[0]
        of_sd = RARE * np.exp(log_sd) / (LARGE * self._spread) - log_sd
        of_links = (((logs[2:-1] - np.log(LINK)) / LINK_SPREAD) ** 2).sum() / 2
        return float(data + of_range + of_sd + of_links + noise.penalty(log_scale, self._stated)[0])

    def distinct(self) -> Iterator[tuple[Kriging, Floats, Floats]]:
        """Each kriging once, with the weights and the noise scales of the points that share it."""
        keys, which = np.unique(self.points[:, :-1], axis=0, return_inverse=True)
        for number, key in enumerate(keys):
            rows = which.ravel() == number
            yield self.kriging(np.r_[key, 0]), self.weights[rows], np.exp(self.points[rows, -1])

    def moments(self) -> tuple[Floats, Floats]:
        """The (levels, nodes) mean and variance, averaged over the hyperparameters."""
        first, second = np.zeros(()), np.zeros(())
        for kriging, weights, scales in self.distinct():
            each = [kriging.moments(level) for level in range(len(kriging.means))]
            mean, variance = np.swapaxes(each, 0, 1)
            first = first + weights.sum() * mean
            second = second + weights.sum() * mean**2 + weights @ scales**2 * variance
        return first, np.maximum(second - first**2, 0.0)

    def parameters(self) -> dict[str, float]:
        length, ratio, *_, scale = np.exp(self.points[0]).tolist()
        return {"sd_ms": ratio * scale, "range_mm": length}
