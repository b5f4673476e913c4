"""Pooling one quantity over a cohort."""

import numpy as np

from cardiobayes.inference.pooling import Evidence, pool_evidence

from .sizes import sizes


class Pooling:
    params = sizes(100, 1000)
    param_names = ["patients"]

    def setup(self, patients):
        rng, bounds = np.random.default_rng(0), np.log([0.25, 1.5])
        draws = rng.normal(rng.normal(-0.4, 0.15, (patients, 1)), 0.03, (patients, 1000))
        self.patients = [[Evidence.of(own, bounds, np.zeros_like)] for own in draws]

    def time_pool(self, patients):
        pool_evidence(self.patients)

    def peakmem_pool(self, patients):
        pool_evidence(self.patients)
