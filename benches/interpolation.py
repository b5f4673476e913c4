"""Maps on an atrium: each sparse kernel, each model, and the whole job."""

import tempfile
from pathlib import Path

import numpy as np
from scipy.sparse import diags_array

import cardiobayes as cb
from cardiobayes.cli import main
from cardiobayes.mapping.gradients import Gradients
from cardiobayes.mapping.laplacian import laplacian
from cardiobayes.mapping.shell import Shell
from cardiobayes.mapping.sparse_factor import Factor, Pattern

from .atria import paced_atrium, s1s2_protocol
from .sizes import sizes

LEVELS = np.array([0.05, 0.5, 0.95])


class SparseKernels:
    params = sizes(2500, 25_000)
    param_names = ["nodes"]

    def setup(self, nodes):
        self.truth = paced_atrium(nodes, 0)
        self.shell = Shell(self.truth.mesh)
        stiffness, mass = laplacian(self.shell, 0)
        self.pattern = Pattern(diags_array(mass, format="csr"), stiffness, stiffness @ stiffness)
        self.factor = Factor(self.pattern, np.ones(3), 1)
        self.columns = np.random.default_rng(0).standard_normal((len(mass), 64))

    def time_factor(self, nodes):
        Factor(self.pattern, np.ones(3), 1)

    def time_64_solves(self, nodes):
        self.factor.solve(self.columns)

    def time_inverse_diagonal(self, nodes):
        self.factor.inverse_diagonal()

    def time_eigenbasis(self, nodes):
        cb.Eigenbasis(self.truth.mesh, 256, threads=1)

    def time_speed_quantiles(self, nodes):
        root = self.columns.astype(np.float32) / 100
        Gradients.of(self.shell, self.truth.lat, root, 1).speed_quantiles(LEVELS, 1)


class Interpolation:
    params = ["gp", "auto", "spde"]
    param_names = ["method"]

    def setup(self, method):
        truth = paced_atrium(sizes(2500, 10_000)[-1], 0)
        nodes, lat = truth.measure(1000, 0)
        self.given = truth.mesh, truth.mesh.points[nodes], lat, 1.0
        self.basis = None if method == "spde" else cb.Eigenbasis(truth.mesh)
        self.interpolate = cb.interpolate

    def time_fit_to_1000_points(self, method):
        field = self.interpolate(*self.given, method=method, basis=self.basis, threads=1)
        return field.sd, field.has_velocity and field.speed_quantiles(LEVELS)


class WholeMapping:
    def setup(self):
        self.truth = truth = paced_atrium(sizes(2500, 10_000)[-1], 0)
        self.scratch = tempfile.TemporaryDirectory()
        self.files = [str(Path(self.scratch.name, n)) for n in ("atrium.vtu", "map.csv", "out")]
        nodes, lat = truth.measure(1000, 0)
        cb.write_mesh(self.files[0], truth.mesh)
        cb.write_map(self.files[1], cb.LatMap(truth.mesh.points[nodes], lat + 10, sd=1.0))
        self.protocol = s1s2_protocol(truth)[:3]

    def teardown(self):
        self.scratch.cleanup()

    def time_command(self):
        mesh, lat_map, folder = self.files
        if main(["interpolate", mesh, lat_map, "-o", folder, "--overwrite", "--threads", "1"]):
            raise RuntimeError("the command failed")

    def time_s1s2(self):
        cb.interpolate_s1s2(self.truth.mesh, *self.protocol, 1.0, threads=1)
