"""Preparing a mesh and a map. Spacings of 4, 2 and 1 mm give 13, 85 and 680 thousand cells."""

import numpy as np
from scipy.spatial.transform import Rotation

from cardiobayes.anatomy.aha import aha_segments
from cardiobayes.anatomy.idealised import left_ventricle
from cardiobayes.anatomy.labelling import label_ventricles
from cardiobayes.anatomy.patch import SurfacePatch
from cardiobayes.anatomy.projection import Projector
from cardiobayes.anatomy.refine import refine
from cardiobayes.anatomy.registration import register
from cardiobayes.anatomy.rule_based import rule_based_fibres
from cardiobayes.anatomy.surface import boundary

from .sizes import sizes


def _sites(points, triangles, count, rng):
    corners = points[rng.choice(triangles, count)]
    return np.einsum("nk,nkx->nx", rng.dirichlet(np.ones(3), count), corners)


class Preparation:
    params = sizes(4.0, 2.0, 1.0)
    param_names = ["spacing"]

    def setup(self, spacing):
        self.mesh = left_ventricle(spacing)
        self.surfaces = label_ventricles(self.mesh)
        self.cup = self.mesh.points, self.surfaces["endocardium"]
        rng = np.random.default_rng(0)
        self.sites = rng.normal(_sites(*self.cup, 20_000, rng), 2.0)

    def time_left_ventricle(self, spacing):
        left_ventricle(spacing)

    def time_refine(self, spacing):
        refine(self.mesh)

    def time_boundary(self, spacing):
        boundary(self.mesh)

    def time_project(self, spacing):
        Projector(*self.cup)(self.sites, threads=1)

    def time_label(self, spacing):
        label_ventricles(self.mesh)

    def time_fibres(self, spacing):
        rule_based_fibres(self.mesh, self.surfaces)

    def time_aha(self, spacing):
        aha_segments(*self.cup, septum=(-1, 0, 0))

    def time_patch(self, spacing):
        SurfacePatch(*self.cup, (-28, 0, -25), 20)

    def time_whole_patch(self, spacing):
        SurfacePatch(*self.cup)


class Registration:
    """1,000 points on part of a bent endocardium, with 1 mm of noise and 15% outliers, turned by
    30° and shifted by 15 mm."""

    def setup(self):
        mesh = left_ventricle(2.0, axes=(36, 44, 75))
        x, y, z = mesh.points.T
        self.points = np.column_stack([x + y * y / 80 + z * z / 400, y + x * z / 200, z])
        self.surfaces = label_ventricles(mesh)
        cup = self.surfaces["endocardium"]
        self.shell = cup[(x + y)[cup[:, 0]] < 25]

    def error(self, seed):
        rng = np.random.default_rng(seed)
        sites = _sites(self.points, self.shell, 1000, rng)
        noise = rng.normal(0, np.where(rng.random((1000, 1)) < 0.15, 15.0, 1.0), (1000, 3))
        axis, shift = Rotation.random(2, random_state=seed).apply([0, 0, 1])
        turn = Rotation.from_rotvec(30 * axis, degrees=True)
        moved = turn.apply(sites + noise) + 15 * shift
        found = register(moved, "endocardium", self.points, self.surfaces, threads=1)
        miss = found.positions - turn.apply(noise) @ found.matrix[:3, :3].T - sites
        return np.sqrt((miss**2).sum(axis=1).mean())

    def time_register(self):
        self.error(0)

    def track_worst_error(self):
        return max(map(self.error, range(sizes(2, 10)[-1])))

    track_worst_error.unit = "mm"
