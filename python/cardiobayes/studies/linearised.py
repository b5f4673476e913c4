"""A linear Gaussian likeness of the posterior, in which points can be removed or added at once.

Times are regressed on the parameters over the ensemble. The unknowns are the parameters, then for
each map its time zero, mesh error and smooth field, all scaled to a standard normal prior.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from .._checks import Floats, Ints
from .ensemble import Ensemble
from .observations import interpolate

TIME_ZERO_SD = 1e3  # ms about the ensemble's, which stands for a flat prior


@dataclass(frozen=True)
class Rows:
    """Measurements as ``level + slopes @ unknowns``, with independent noise."""

    level: Floats  # (n,)
    slopes: Floats  # (n, unknowns)
    variance: Floats  # (n,), with what the regression leaves

    @classmethod
    def joined(cls, parts: list[Self]) -> Self:
        return cls(*map(np.concatenate, zip(*(vars(rows).values() for rows in parts), strict=True)))

    def __getitem__(self, chosen: Ints | np.ndarray) -> Self:
        return type(self)(self.level[chosen], self.slopes[chosen], self.variance[chosen])

    def information(self, trust: Floats | float = 1.0) -> Floats:
        return self.slopes.T * (trust / self.variance) @ self.slopes


class Linearised:
    def __init__(self, ensemble: Ensemble) -> None:
        self._ensemble, model = ensemble, ensemble.model
        prior = model.prior.quantiles((np.arange(200)[:, None] + 0.5) / 200, model.dim)
        scaled = (ensemble.xi - prior.mean(axis=0)) / prior.std(axis=0)
        self._regressors = np.column_stack([np.ones(len(scaled)), scaled])
        self._regress = np.linalg.pinv(self._regressors, 1e-9)
        beats = ensemble.beats
        widths = [1 + len(b.mesh_changes) + b.field_weights.shape[1] for b in beats]
        self._starts = np.cumsum([model.dim, *widths])

        each = [
            self.rows(k, b.solved, b.nodes, b.weights, b.position, b.sd)
            for k, b in enumerate(beats)
        ]
        self.measured = Rows.joined(each)
        self.lat = np.concatenate([beat.lat for beat in beats])
        self.trust = 1 - np.concatenate([beat.outlier for beat in beats])
        self.precision = np.eye(self._starts[-1]) + self.measured.information(self.trust)

    def rows(
        self,
        number: int,
        solved: Floats,
        nodes: Ints,
        weights: Floats,
        positions: Floats,
        sd: Floats | float,
    ) -> Rows:
        """Points of a map's beat, given the members' times there."""
        beat, count = self._ensemble.beats[number], len(positions)
        fit, mesh = self._regress @ solved, beat.mesh_error
        slopes = np.zeros((count, self._starts[-1]))
        slopes[:, : self._starts[0]] = fit[1:].T
        slopes[:, self._starts[number] : self._starts[number + 1]] = np.vstack(
            [
                np.full(count, TIME_ZERO_SD),
                interpolate(mesh.rows, nodes, weights),
                np.sqrt(np.mean(beat.amplitude**2)) * self._ensemble.field.patterns(positions),
            ]
        ).T
        level = fit[0] + beat.time_zero.mean() + interpolate(mesh.mean, nodes, weights)
        return Rows(level, slopes, sd**2 + np.var(solved - self._regressors @ fit, axis=0))

    def held_out(self, hidden: np.ndarray) -> tuple[Floats, Floats]:
        """The mean and variance of those measurements, given only the others."""
        rows, kept = self.measured[hidden], self.trust * ~hidden / self.measured.variance
        covariance = np.linalg.inv(self.precision - rows.information(self.trust[hidden]))
        mean = covariance @ (kept * (self.lat - self.measured.level) @ self.measured.slopes)
        spread = np.sum(rows.slopes @ covariance * rows.slopes, axis=1)
        return rows.level + rows.slopes @ mean, rows.variance + spread
