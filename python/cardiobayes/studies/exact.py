"""The solver itself as the sampler's forward model: the reference for the surrogate's route."""

from functools import cached_property

import numpy as np

from .._checks import Floats
from ..forward.sources import Onset
from .fitting import Fitting
from .stand_in import StandIn

NUDGE = 1e-6  # of xi, for the slopes of speeds, delays and positions, which are nearly straight
RATIO_NUDGE = 0.01  # relative; the solver has no derivative for the anisotropy


def solver_stand_in(fitting: Fitting) -> StandIn:
    """Short runs first estimate what the likelihood takes as given."""
    stand_in = StandIn(SolverTimes(fitting))
    for run in range(3 if fitting.learns_noise else 2 * fitting.model.case.errors.mesh):
        fit = fitting.sample(stand_in, "Locating the posterior", draws=50, warmup=50)
        fitting.learn(fit)
        if run == fitting.learns_noise:
            fitting.measure_mesh_error(fit)
    return stand_in


class SolverTimes:
    """The times at all maps' points, as an `inference.simulator.Simulator`."""

    def __init__(self, fitting: Fitting) -> None:
        self.fitting, self.dim = fitting, fitting.model.dim
        self.outputs = sum(len(points.lat) for points in fitting.maps)
        self.sites = [fitting.model.medium.sites(points.nodes.ravel()) for points in fitting.maps]

    def __call__(self, xi: Floats, threads: int | None = None) -> Floats:
        return self.fitting.times(xi)

    def linearise(self, xi: Floats) -> "_Run":
        return _Run(self, xi)


class _Run:
    def __init__(self, owner: SolverTimes, xi: Floats) -> None:
        model = owner.fitting.model
        self._maps = list(zip(owner.fitting.maps, owner.sites, strict=True))
        # Row 0 is the point, and each other row nudges one variable towards the middle.
        steps = np.where(xi > 0, -NUDGE, NUDGE)
        nudged = np.vstack([xi, xi + np.diag(steps)])

        def slopes(rows: Floats) -> Floats:
            return ((rows[1:] - rows[0]).T / steps).T

        speeds, ratios = model.zone_speeds(model.speeds(nudged)), model.ratios(nudged)
        self._by_speed, self._by_source, beats = slopes(speeds), [], []
        for beat in range(len(self._maps)):
            sources = model.sources(nudged, beat)
            times = np.stack([source.time for source in sources], axis=1)
            positions = np.stack([source.position for source in sources], axis=1)
            self._by_source.append((slopes(times), slopes(positions)))
            beats.append([Onset(*pair) for pair in zip(positions[0], times[0], strict=True)])

        self._slopes = None
        with model.medium.solver(ratios[0]) as solver:
            self._solutions = [solver.linearise(speeds[0], onsets) for onsets in beats]
            at_sites = [
                solution.times[tuple(sites.T) if sites.ndim > 1 else sites]
                for solution, (_, sites) in zip(self._solutions, self._maps, strict=True)
            ]
            self.outputs = self._at_points(at_sites)
            if model.medium.ratio is None:  # the solver will not keep this anisotropy
                self._slopes = self.slopes()
        if self._slopes is not None:
            with model.medium.solver(ratios[0] * (1 - RATIO_NUDGE)) as solver:
                at_sites = [
                    solver.solve(speeds[0], onsets, at=sites, threads=1)
                    for onsets, (_, sites) in zip(beats, self._maps, strict=True)
                ]
            by_ratio = (self.outputs - self._at_points(at_sites)) / (ratios[0] * RATIO_NUDGE)
            self._slopes += np.outer(slopes(ratios), by_ratio)

    def pull_back(self, weights: Floats) -> Floats:
        if self._slopes is not None:
            return self._slopes @ weights
        total = np.zeros(len(self._by_speed))
        for solution, (points, sites), (by_time, by_position) in self._beats:
            own, weights = np.split(weights, [len(points.lat)])
            if not np.isfinite(own).all():  # an onset on blocked tissue has no density
                return total
            gradient = solution.vjp((own[:, None] * points.weights).ravel(), at=sites)
            total += self._by_speed @ gradient.speed + by_time @ gradient.source_times
            total += np.tensordot(by_position, gradient.positions)
        return total

    def slopes(self) -> Floats:
        if self._slopes is not None:
            return self._slopes
        return self._at_points(
            [
                solution.jvp(self._by_speed, *by_source, at=sites)
                for solution, (_, sites), by_source in self._beats
            ]
        )

    @cached_property
    def _beats(self) -> list:
        return list(zip(self._solutions, self._maps, self._by_source, strict=True))

    def _at_points(self, at_sites: list[Floats]) -> Floats:
        return np.concatenate(
            [
                np.sum(values.reshape(*values.shape[:-1], -1, 3) * points.weights, axis=-1)
                for values, (points, _) in zip(at_sites, self._maps, strict=True)
            ],
            axis=-1,
        )
