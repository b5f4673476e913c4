"""The problems that the asv benchmarks and the comparison with peers share."""

import ctypes
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy.ndimage import binary_dilation

import cardiobayes as cb
from cardiobayes.anatomy.fibres import anisotropy_tensors
from cardiobayes.anatomy.helix import helical_fibres
from cardiobayes.anatomy.idealised import ENDOCARDIUM, block, left_ventricle
from cardiobayes.anatomy.surface import boundary
from cardiobayes.studies.demo import simulated_case
from cardiobayes.studies.model import ActivationModel
from cardiobayes.studies.observations import observe

SHARED = Path(__file__).resolve().parents[2] / "shared"
SHARED_CASE = SHARED / "cases/biventricular/case.toml"
FIBERNET = SHARED / "data/la-fibernet/LA_model.vtk"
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
    mesh = cb.read_mesh(FIBERNET)
    tensors = np.linalg.inv(mesh.cell_data["diff_tensors"].reshape(-1, 3, 3).astype(float))
    return mesh, tensors, np.ones(mesh.n_cells)


def _with_turning_fibres(mesh):
    angle = mesh.cell_means(mesh.points[:, 0]) / 20
    fibres = np.column_stack([np.cos(angle), np.sin(angle), 0 * angle])
    return mesh, anisotropy_tensors(fibres, 0.15), np.full(mesh.n_cells, 0.7)


def _ventricle_voxels(shape):
    """Coordinates in which the outer wall is a unit sphere, and depths from 0 inside to 1."""
    axes = (np.linspace(low, 1, n) for low, n in zip((-1, -1, 0), shape, strict=True))
    scaled = np.stack(np.meshgrid(*axes, indexing="ij"), axis=-1) / (0.85, 0.85, 0.97)
    return scaled, (np.linalg.norm(scaled, axis=-1) - 0.79) / 0.21


def ventricle_mask(shape=(150, 150, 100)):
    """The wall of half an ellipsoid, as in the paper's synthetic study."""
    depth = _ventricle_voxels(shape)[1]
    return (depth > 0) & (depth < 1)


class Study(NamedTuple):
    """A solve as a personalisation makes it, with 20 speeds and an onset's two coordinates."""

    domain: cb.Mesh | cb.Grid
    tensors: np.ndarray | None
    zones: np.ndarray
    speed: np.ndarray  # per zone
    onset: cb.Onset
    at: np.ndarray  # 500 observed nodes
    directions: dict  # the arguments of jvp

    def solver(self, diffusion=None):
        return cb.Eikonal(self.domain, self.tensors, diffusion, zones=self.zones)


def _study(domain, tensors, tissue, sites, fastest=2.4):
    """`tissue` is -1 in the cells at `sites`, whose speeds blend those of 17 centres."""
    rng = np.random.default_rng(0)
    centres = sites[rng.choice(len(sites), 17, replace=False)]
    squared = ((sites[:, None] - centres) ** 2).sum(axis=2)
    blend = np.exp(-squared / (2 * squared.min(axis=1).mean()))
    by_speed = np.zeros((22, 3 + len(sites)))
    by_speed[:3, :3], by_speed[3:20, 3:] = np.eye(3), blend.T / blend.sum(axis=1)
    by_position = np.zeros((22, 1, 3))
    by_position[20:, 0] = np.eye(3)[1:]
    speed = np.concatenate([[0.6, 0.4, 0.3], rng.uniform(0.1, fastest, 17)]) @ by_speed[:20]
    zones = tissue.copy()
    zones[tissue < 0] = 3 + np.arange(len(sites))
    nodes = np.argwhere(domain.mask) if isinstance(domain, cb.Grid) else np.arange(domain.n_points)
    directions = {"speed": np.asfortranarray(by_speed), "positions": by_position}
    onset = cb.Onset(centres[0] + 0.01)
    return Study(domain, tensors, zones, speed, onset, rng.choice(nodes, 500), directions)


def volume_study(mesh, tensors, _speed):
    """Three tissues, under a fast layer on the left endocardium."""
    skin = boundary(mesh)
    layer = skin[(mesh.point_data["surface"][skin] == ENDOCARDIUM).all(axis=1)]
    return _study(
        cb.Mesh(mesh.points, [mesh.cells, layer]),
        np.concatenate([tensors, np.broadcast_to(np.eye(3), (len(layer), 3, 3))]),
        np.concatenate([mesh.cell_data["region"].astype(int), np.full(len(layer), -1)]),
        mesh.points[layer].mean(axis=1),
    )


def surface_study(mesh, tensors, _speed):
    """A speed that varies smoothly over the whole surface."""
    return _study(mesh, tensors, np.full(mesh.n_cells, -1), mesh.cell_means(mesh.points), 1.2)


def voxel_study(shape=(150, 150, 100), fibres=False):
    """The paper's synthetic ventricle, whose inner voxels are the fast layer."""
    scaled, depth = _ventricle_voxels(shape)
    grid = cb.Grid(ventricle_mask(shape), 150 / shape[0])
    inner, tensors = grid.mask & binary_dilation(depth <= 0), None
    if fibres:
        tensors = np.tile(np.eye(3), (*shape, 1, 1))
        wall = grid.mask & ~inner
        helix = helical_fibres(scaled[wall], np.array([0, 0, 1.0]), 60 - 120 * depth[wall])
        tensors[wall] = anisotropy_tensors(helix, 0.15)
    return _study(grid, tensors, -inner.astype(int), grid.position(np.argwhere(inner)))


def allocated_bytes():
    """What malloc has handed out and not had back. Needs the GNU C library."""

    class Totals(ctypes.Structure):
        _fields_ = [(f"field{k}", ctypes.c_size_t) for k in range(10)]

    library = ctypes.CDLL(None)
    if not hasattr(library, "mallinfo2"):
        raise NotImplementedError("counting memory needs the GNU C library")
    library.mallinfo2.restype = Totals
    totals = library.mallinfo2()
    return totals.field4 + totals.field7  # in mappings of their own, and on the heap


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
