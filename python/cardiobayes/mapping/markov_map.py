"""One activation map as a Gaussian Markov random field (Coveney et al. 2019)."""

from functools import partial

import numpy as np

from .._checks import Floats
from . import noise
from .fitted import Fitted
from .shell import Shell
from .sites import Sites
from .spde import ByCovariance, ByPrecision, MaternField, Precisions
from .spde_fit import Condition, Learnt

MOST_DENSE = 200  # sites up to which forming their covariance is the quicker way
MOST_ENTRIES = 2**25  # nodes times sites, for that way
MOST_HELD_OUT = 512


class MarkovMap(Fitted):
    """Its draws are continuous but have no gradient, so it gives no velocity."""

    def __init__(self, shell: Shell, sites: Sites, threads: int | None) -> None:
        self.shell, self._sites = shell, sites
        self._field = field = MaternField(shell, sites.matrix, threads)
        self._level, self._offset = np.zeros(len(sites), int), float(sites.lat.mean())
        nodes, size = len(shell.points), float(np.sqrt(field.mass.sum()))

        self._noise = sites.variance()
        self._learnt = learnt = self._problem(self._condition())
        start = learnt.start(size)
        if sites.position_sd or sites.distance.max() > 1e-3:
            self._noise = sites.variance_given(shell, learnt.kriging(start).trend(0)[0])
            self._learnt = learnt = self._problem(self._condition())
        learnt.learn(start, size)

        mean, variance = learnt.moments()
        self.mean, self._variance = self._offset + mean[0, :nodes], variance[0, :nodes]
        scale = float(np.exp(learnt.points[0, -1]))
        chosen = np.arange(0, len(sites), -(-len(sites) // MOST_HELD_OUT))
        self.held_out = learnt.kriging(learnt.points[0]).hold_out(list(chosen[:, None]), scale)
        self.unresolved = 0.0 if sites.sd is None else noise.excess(self._noise, scale)
        self.parameters = learnt.parameters() | {"noise_ms": noise.typical(self._noise, scale)}

    def _problem(self, condition: Condition) -> Learnt:
        sites = self._sites
        return Learnt(condition, sites.lat - self._offset, self._level, sites.sd is not None)

    def _condition(self) -> Condition:
        count = len(self._sites)
        if count > MOST_DENSE or count * len(self.shell.points) > MOST_ENTRIES:
            return self._by_precision()
        return partial(self._by_covariance, np.diag(self._noise))

    def _by_covariance(self, noise: Floats, kappa2: float, signal: float) -> ByCovariance:
        data = np.arange(len(noise)), self._level, noise
        return ByCovariance(self._field, kappa2, np.array([[signal]]), *data)

    def _by_precision(self) -> Condition:
        return partial(ByPrecision, Precisions(self._field, self._noise))

    @property
    def variance(self) -> Floats:
        return self._variance

    def sample(self, count: int, random: np.random.Generator) -> Floats:
        """Each draw first takes one of the hyperparameters' points."""
        points, nodes = self._learnt.points, len(self.mean)
        sparse = self._problem(self._by_precision())
        which = random.choice(len(points), count, p=self._learnt.weights)
        draws = np.empty((nodes, count))
        for number in np.unique(which):
            kriging, rows = sparse.kriging(points[number]), np.flatnonzero(which == number)
            assert isinstance(kriging.given, ByPrecision)
            mean, by_level = kriging.trend(0)
            unit = kriging.given.factor.colour(random.standard_normal((len(mean), len(rows))))
            unit += by_level * np.sqrt(kriging.mean_covariance) * random.standard_normal(len(rows))
            draws[:, rows] = (self._offset + mean[:, None] + np.exp(points[number, -1]) * unit)[
                :nodes
            ]
        return draws
