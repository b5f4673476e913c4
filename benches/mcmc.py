"""Both samplers on a dense polynomial of the 22-parameter model, with 500 observations."""

from time import perf_counter

import cardiobayes as cb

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
