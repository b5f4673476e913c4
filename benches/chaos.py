"""The Legendre basis and compressed sensing, on the 22-parameter model of a ventricle."""

import numpy as np

import cardiobayes as cb

from .problems import training_runs
from .sizes import sizes


class Basis:
    """1,000 points and 14,950 terms."""

    def setup(self):
        self.basis = cb.Legendre(22, 4)
        self.xi = np.random.default_rng(0).uniform(-1, 1, (1000, 22))

    def time_construct(self):
        cb.Legendre(22, 4)

    def time_values(self):
        self.basis(self.xi, threads=1)

    def time_gradients_at_50_points(self):
        self.basis.gradient(self.xi[:50], threads=1)


class SparseFit:
    """500 outputs at order 4."""

    params = (sizes(200, 1000), [None, 40])
    param_names = ["runs", "rank"]
    number, repeat, rounds, warmup_time = 1, 3, 1, 0

    def setup_cache(self):
        return training_runs(runs=sizes(400, 1300)[-1])[:2]

    def _fit(self, data, runs, rank):
        xi, times = data
        return cb.Surrogate.fit(xi[:runs], times[:runs], 4, rank=rank, threads=1)

    def time_fit(self, data, runs, rank):
        self._fit(data, runs, rank)

    def track_error_on_new_runs(self, data, runs, rank):
        xi, times = data
        return np.sqrt(np.mean((self._fit(data, runs, rank)(xi[runs:]) - times[runs:]) ** 2))

    track_error_on_new_runs.unit = "ms"
