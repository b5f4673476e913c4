"""Atrial maps with a known answer, for benchmarks, studies of accuracy and tests."""

from functools import cache
from typing import NamedTuple

import numpy as np

import cardiobayes as cb
from cardiobayes.anatomy.idealised_atrium import left_atrium
from cardiobayes.anatomy.refine import refine

from .problems import FIBERNET, SHARED

SOURCE = (0.0, -24.0, -9.0)


class Truth(NamedTuple):
    mesh: cb.Mesh
    lat: np.ndarray  # per node; NaN where unknown
    speed: np.ndarray | None = None  # per cell

    def measure(self, count, seed, sd=1.0):
        """Random nodes, and their times with Gaussian noise."""
        random = np.random.default_rng(seed)
        nodes = random.choice(np.flatnonzero(np.isfinite(self.lat)), count, replace=False)
        return nodes, self.lat[nodes] + sd * random.standard_normal(count)


def true_speed(mesh):
    x, y, z = mesh.cell_means(mesh.points).T
    slow_patch = np.exp(-(x**2 + (y - 26) ** 2 + z**2) / 200)
    return 0.7 + 0.1 * np.sin(x / 12) * np.cos(z / 15) - 0.35 * slow_patch


@cache
def paced_atrium(nodes=10_000, refinements=2):
    """One source and a smooth speed with a slow patch, solved on a finer mesh than is fitted."""
    mesh = fine = left_atrium(nodes)
    for _ in range(refinements):
        fine = refine(fine)
    source = np.linalg.norm(mesh.points - SOURCE, axis=1).argmin()
    lat = cb.Eikonal(fine).solve(true_speed(fine), [source])[: mesh.n_points]
    return Truth(mesh, lat, true_speed(mesh))


def s1s2_protocol(truth, sites=30, seed=0, sd=1.0):
    """Positions, measured times, intervals and true maps. The slow patch slows further as S2
    shortens, and its sites lose capture on the last two levels."""
    mesh, s2 = truth.mesh, np.arange(340.0, 240.0, -10.0)
    slowing = np.exp((s2.min() - s2) / 30)[:, None] * (0.1 + 0.8 * (0.8 - truth.speed))
    maps = cb.Eikonal(mesh).solve(truth.speed * (1 - slowing), [truth.lat.argmin()])
    random = np.random.default_rng(seed)
    nodes = random.choice(mesh.n_points, sites, replace=False)
    lat = maps[:, nodes] + sd * random.standard_normal((len(s2), sites))
    lat[-2:, mesh.points[nodes, 1] > 15] = np.nan
    return mesh.points[nodes], lat, s2, maps


def fibernet_atrium(ratio=4 / 9):
    """The mesh, the data set's own pacing site, and its tissue as keywords of `cb.Monodomain`."""
    mesh = cb.read_mesh(FIBERNET)
    tissue = {"fibres": "fibers", "ratio": ratio, "scar": mesh.cell_data["scar"] > 0}
    return mesh, mesh.points[5582], tissue


@cache
def public_maps():
    """Times at every node of two public atria, from another solver and from a mapping system."""
    model = cb.read_mesh(FIBERNET)
    clinical = cb.read_mesh(SHARED / "data/eam-openep2/openep_mesh_2_dense.vtk")
    arrays = {
        "FiberNet": (model, "activation_times"),
        "FiberNet with scar": (model, "activation_times_scar"),
        "OpenEP": (clinical, "LAT"),
    }
    return {name: Truth(m, m.point_data[key].astype(float)) for name, (m, key) in arrays.items()}
