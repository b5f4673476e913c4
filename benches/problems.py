"""The problems that the asv benchmarks and the comparison with peers share."""

from functools import cache
from pathlib import Path

import numpy as np

import cardiobayes as cb
from cardiobayes.anatomy.fibres import anisotropy_tensors
from cardiobayes.anatomy.idealised import block, left_ventricle
from cardiobayes.anatomy.surface import boundary
from cardiobayes.studies.demo import simulated_case
from cardiobayes.studies.model import ActivationModel
from cardiobayes.studies.observations import observe

SHARED = Path(__file__).resolve().parents[2] / "shared"
SHARED_CASE = SHARED / "cases/biventricular/case.toml"
SPEEDS = np.array([0.8, 0.4, 0.3])


def ventricle(spacing):
    """A mesh, its tensors and its speeds."""
    return _with_tissue(left_ventricle(spacing))


def biventricular():
    return _with_tissue(cb.read_mesh(SHARED_CASE.with_name("heart.vtu")))


def _with_tissue(mesh):
    tensors = anisotropy_tensors(mesh.cell_data["fibre"], 0.15)
    return mesh, tensors, SPEEDS[mesh.cell_data["region"]]


def slab(shape):
    """An irregular block or sheet whose fibres turn along it, with nodes numbered at random."""
    regular = block(shape, 1.0, jitter=0.15)
    order = np.random.default_rng(0).permutation(regular.n_points)
    mesh = cb.Mesh(regular.points[order], np.argsort(order)[regular.cells])
    return _with_turning_fibres(mesh)


def shell(spacing):
    """The closed surface of a ventricle."""
    solid = left_ventricle(spacing)
    nodes, triangles = np.unique(boundary(solid), return_inverse=True)
    return _with_turning_fibres(cb.Mesh(solid.points[nodes], triangles.reshape(-1, 3)))


def atrium():
    mesh = cb.read_mesh(SHARED / "data/la-fibernet/LA_model.vtk")
    tensors = np.linalg.inv(mesh.cell_data["diff_tensors"].reshape(-1, 3, 3).astype(float))
    return mesh, tensors, np.ones(mesh.n_cells)


def _with_turning_fibres(mesh):
    angle = mesh.cell_means(mesh.points[:, 0]) / 20
    fibres = np.column_stack([np.cos(angle), np.sin(angle), 0 * angle])
    return mesh, anisotropy_tensors(fibres, 0.15), np.full(mesh.n_cells, 0.7)


def ventricle_mask(shape=(150, 150, 100)):
    """The wall of half an ellipsoid, as in the paper's synthetic study."""
    x, y, z = np.meshgrid(
        *(np.linspace(low, 1, n) for low, n in zip((-1, -1, 0), shape, strict=True)),
        indexing="ij",
        sparse=True,
    )
    radius = np.sqrt((x / 0.85) ** 2 + (y / 0.85) ** 2 + (z / 0.97) ** 2)
    return (radius < 1) & (radius > 0.79)


@cache
def training_runs(spacing=4.0, runs=1300, points=500):
    """Inputs and times of the paper's 22-parameter model, and a noisy map of another beat."""
    case, _ = simulated_case(0, left_ventricle(spacing), points=points)
    model = ActivationModel(case)
    nodes = np.arange(case.mesh.n_points)
    observations = observe(model.heart, case.maps[0], nodes, 0, None)
    rng = np.random.default_rng(1)
    xi = rng.uniform(-1, 1, (runs + 1, model.dim))
    xi[-1] *= 0.6
    times = observations.interpolate(model.times(xi, nodes), nodes)
    return xi[:-1], times[:-1], times[-1] + rng.normal(0, 5.0, points)


@cache
def dense_polynomial(spacing=4.0, terms=2000, points=500):
    """A ridge fit on the terms of most weight, with every coefficient in use, and its map."""
    xi, times, observed = training_runs(spacing, points=points)
    full = cb.Legendre(xi.shape[1], 4)
    linear = np.linalg.lstsq(xi, times - times.mean(axis=0))[0]
    reach = np.sqrt(np.linalg.norm(linear, axis=1) / np.linalg.norm(linear)) / 2
    weight = np.prod(reach**full.indices, axis=1)
    kept = np.sort(np.argsort(-weight)[:terms])
    design = full(xi)[:, kept]
    penalty = np.diag((0.05 / weight[kept]) ** 2)
    coefficients = np.linalg.solve(design.T @ design + penalty, design.T @ times)
    return cb.Surrogate(full.indices[kept], coefficients), observed
