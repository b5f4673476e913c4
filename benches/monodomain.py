"""The monodomain solver, the restitution table and a risk study."""

import numpy as np

import cardiobayes as cb
from cardiobayes.anatomy.idealised_atrium import left_atrium
from cardiobayes.forward.cells import from_design
from cardiobayes.forward.restitution import restitution

from .sheets import annulus
from .sizes import sizes


class Beat:
    params = [sizes(2000, 10_000, 50_000), [1, 16]]
    param_names = ["nodes", "members"]

    def setup(self, nodes, members):
        self.mesh, self.diffusivity = left_atrium(nodes), np.linspace(0.1, 0.2, members)[:, None]
        self.tissue = cb.Monodomain(self.mesh, self.diffusivity)
        self.stimulus = cb.Stimulus(np.flatnonzero(self.mesh.points[:, 1] < -25))

    def time_prepare(self, nodes, members):
        cb.Monodomain(self.mesh, self.diffusivity)

    def time_200_ms(self, nodes, members):
        self.tissue.run(self.stimulus, 200, threads=1)


class RestitutionTable:
    params = [sizes(32, 1024)]
    param_names = ["rows"]

    def setup(self, rows):
        ranges = [0.1, 0.01, 1, 65, 120], [1.5, 0.3, 30, 215, 270]
        self.rows = from_design(np.random.default_rng(0).uniform(*ranges, (rows, 5)))

    def time_ten_intervals(self, rows):
        restitution(self.rows, np.linspace(200, 500, 10), threads=1)


class Risk:
    params = [sizes(2, 50)]
    param_names = ["draws"]

    def setup(self, draws):
        self.mesh = annulus(19, 28)
        self.tissue = {"diffusivity": np.linspace(0.05, 0.2, draws)[:, None], "tau_close": 40}

    def time_two_plans(self, draws):
        plans = {"nothing": [], "line": [cb.Lesion([[0, 19, 0], [0, 28, 0]])]}
        cb.risk(self.mesh, self.tissue, plans, threads=1)
