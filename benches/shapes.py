"""Shape models of 40 idealised atria."""

import numpy as np

import cardiobayes as cb
from cardiobayes.studies.shape_activation import activation_over_shapes

from .sizes import sizes
from .validation.shapes import atria


class Shapes:
    params = sizes(1000, 25_000)
    param_names = ["nodes"]
    timeout = 300

    def setup(self, nodes):
        self.shapes, self.cells = atria(41, nodes, seed=0)
        self.model = cb.ShapeModel.fit(self.shapes[1:], self.cells, modes=15)

    def time_fit(self, nodes):
        cb.ShapeModel.fit(self.shapes[1:], self.cells, modes=15)

    def time_posterior_and_sd(self, nodes):
        np.mean(self.model.posterior(self.shapes[0], sd=1.0).sd)

    def time_50_activations(self, nodes):
        activation_over_shapes(self.model, 0.7, [0], draws=50, threads=1)
