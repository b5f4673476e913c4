"""What the sampler evaluates in the solver's place, and the linear terms that are added to it."""

from dataclasses import dataclass

import numpy as np

from .._checks import Floats
from ..inference.legendre import Legendre
from ..inference.simulator import Linearised, Simulator
from ..inference.surrogate import Surrogate


@dataclass(frozen=True)
class StandIn:
    """The times at all maps' points, over a box within the prior's, in its own coordinates."""

    times: Surrogate | Simulator
    centre: Floats | float = 0.0
    half_width: Floats | float = 1.0

    @property
    def errors(self) -> Floats:
        """(runs, points) on runs that it was not fitted to."""
        errors = self.times.errors if isinstance(self.times, Surrogate) else None
        return np.empty((0, self.times.outputs)) if errors is None else errors

    def outward(self, local: Floats) -> Floats:
        return np.clip(self.centre + self.half_width * local, -1, 1)

    def inward(self, xi: Floats) -> Floats:
        return (xi - self.centre) / self.half_width

    def tilted(self, tilt: Floats) -> Surrogate | Simulator:
        """`times` plus ``xi @ tilt``, for xi in the prior's box."""
        moving = np.flatnonzero(tilt.any(axis=1))
        if not len(moving):
            return self.times
        level = self.outward(np.zeros(len(tilt))) @ tilt
        slopes = (tilt.T * self.half_width).T
        if not isinstance(self.times, Surrogate):
            return _Tilted(self.times, level, slopes)
        each = np.eye(len(tilt), dtype=np.int32)[moving]
        terms = Legendre.from_indices(np.vstack([0 * each[:1], each]))
        # The orthonormal polynomial of degree one is √3 x.
        return with_terms(self.times, terms, np.vstack([level, slopes[moving] / np.sqrt(3)]))


def with_terms(surrogate: Surrogate, terms: Legendre, patterns: Floats) -> Surrogate:
    """A surrogate that has modes, plus ``terms(xi) @ patterns``."""
    assert surrogate.modes is not None
    count, rank = surrogate.weights.shape
    weights = np.zeros((count + len(terms), rank + len(terms)))
    weights[:count, :rank], weights[count:, rank:] = surrogate.weights, np.eye(len(terms))
    return Surrogate(
        np.vstack([surrogate.indices, terms.indices]),
        weights,
        modes=np.vstack([surrogate.modes, patterns]),
        errors=surrogate.errors,
    )


class _Tilted:
    def __init__(self, simulator: Simulator, level: Floats, slopes: Floats) -> None:
        self.dim, self.outputs = simulator.dim, simulator.outputs
        self._simulator, self._level, self._slopes = simulator, level, slopes

    def __call__(self, xi: Floats, threads: int | None = None) -> Floats:
        return self._simulator(xi, threads) + self._level + xi @ self._slopes

    def linearise(self, xi: Floats) -> Linearised:
        run = self._simulator.linearise(xi)
        return _TiltedRun(run.outputs + self._level + xi @ self._slopes, run, self._slopes)


@dataclass
class _TiltedRun:
    outputs: Floats
    run: Linearised
    tilt: Floats

    def pull_back(self, weights: Floats) -> Floats:
        return self.run.pull_back(weights) + self.tilt @ weights

    def slopes(self) -> Floats:
        return self.run.slopes() + self.tilt
