"""Shape models of 40 idealised atria."""

import numpy as np

import cardiobayes as cb
from cardiobayes.anatomy.idealised_atrium import left_atrium
from cardiobayes.studies.shape_activation import activation_over_shapes

from .sizes import sizes


class Shapes:
    params = sizes(1000, 10_000)
    param_names = ["nodes"]

    def setup(self, nodes):
        atrium, rng = left_atrium(nodes), np.random.default_rng(0)
        bumps = np.cos(atrium.points @ rng.normal(0, 0.05, (41, 3, 3)))
        self.shapes, self.cells = (
            atrium.points * rng.normal(1, 0.1, (41, 1, 3)) + bumps,
            atrium.cells,
        )
        self.model = cb.ShapeModel.fit(self.shapes[1:], self.cells, modes=15)

    def time_fit(self, nodes):
        cb.ShapeModel.fit(self.shapes[1:], self.cells, modes=15)

    def time_posterior_and_sd(self, nodes):
        np.mean(self.model.posterior(self.shapes[0], sd=1.0).sd)

    def time_20_activations(self, nodes):
        activation_over_shapes(self.model, 0.7, [0], draws=20, threads=1)
