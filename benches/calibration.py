"""The three ways to calibrate on a cheap simulator, and the calibration of a twin."""

import numpy as np

import cardiobayes as cb
from cardiobayes.anatomy.idealised_atrium import left_atrium
from cardiobayes.forward.cells import from_design
from cardiobayes.studies.simulated_study import paced_nodes, s1s2_times

from .sizes import sizes

TIMES = np.linspace(0.1, 3, 16)


def decays(values):
    a, b, c, d, e = values.T[..., None]
    return a * np.exp(-b * TIMES) + c * np.sin(d * TIMES) + e


class Calibrators:
    number, repeat, rounds, warmup_time = 1, 3, 1, 0

    def setup(self):
        parameters = cb.Parameters(dict.fromkeys("abcde", (0.5, 2.0)))
        self.table = cb.LookupTable.build(decays, parameters, sizes(1024, 65_536)[-1])
        self.observed = decays(np.ones(5))

    def time_abc(self):
        cb.Abc(self.table).infer(self.observed, 0.05)

    def time_history_matching(self):
        cb.HistoryMatching(self.table, decays, waves=2).infer(self.observed, 0.05)


class Twin:
    number, repeat, rounds, warmup_time = 1, 3, 1, 0

    def time_calibrate(self, study):
        cb.calibrate(*study).sample(100)

    def peakmem_calibrate(self, study):
        cb.calibrate(*study)

    def setup_cache(self):
        mesh, pacing = left_atrium(sizes(800, 10_000)[-1]), np.array([0.0, -24, -9])
        s2 = np.linspace(340, 180, sizes(3, 10)[-1])
        tissue = cb.Monodomain(mesh, *from_design([0.7, 0.1, 9, 130, 160]))
        sites = np.random.default_rng(0).choice(mesh.n_points, 30, replace=False)
        lat = s1s2_times(tissue, paced_nodes(mesh, pacing), s2)[:, sites]
        study = cb.PacedMap(pacing, mesh.points[sites], np.r_[600, s2], lat, 1.0)
        return mesh, study, cb.prepare_twin(mesh, modes=sizes(16, 128)[-1])
