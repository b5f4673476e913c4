"""The samplers on polynomials of 22 parameters, with 500 observations."""

from time import perf_counter

import numpy as np

import cardiobayes as cb
from cardiobayes.inference.hierarchical import Group, Hierarchical, Size

from .problems import dense_polynomial
from .sizes import sizes


class Chains:
    params = ["nuts", "langevin"]
    param_names = ["sampler"]
    number, repeat, rounds, warmup_time = 1, 3, 1, 0

    def setup_cache(self):
        return dense_polynomial(terms=sizes(300, 2000)[-1])

    def _sample(self, problem, sampler):
        return cb.sample(*problem, 5.0, chains=2, draws=500, sampler=sampler, threads=1)

    def time_sample(self, problem, sampler):
        self._sample(problem, sampler)

    def track_smallest_ess_per_second(self, problem, sampler):
        start = perf_counter()
        return self._sample(problem, sampler).ess.min() / (perf_counter() - start)

    track_smallest_ess_per_second.unit = "1/s"


class Refinement:
    """A round of a personalisation: a fit to runs that crowd in the middle of their box, and chains
    on that sparse surrogate."""

    number, repeat, rounds, warmup_time = 1, 3, 1, 0

    def setup_cache(self):
        rng, runs = np.random.default_rng(0), sizes(200, 1200)[-1]
        xi = np.clip(rng.normal(0, 0.25, (runs, 22)), -1, 1)
        slopes = rng.normal(0, 1, (3, 22, 500)) / np.arange(1, 23)[:, None]
        times = 20 * np.exp(0.3 * xi @ slopes).min(axis=0)
        return xi, times, cb.Surrogate.fit(xi, times, rank=64)

    def time_fit(self, problem):
        cb.Surrogate.fit(*problem[:2], rank=64, threads=1)

    def time_sample(self, problem):
        _, times, surrogate = problem
        group = Group(times[0], 2.0, surrogate.errors, times[:0], Size(1.0, 0.5), Size())
        cb.run_chains(surrogate, Hierarchical([group]), cb.Prior(), draws=300, threads=1)
