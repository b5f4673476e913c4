"""Inputs that no kernel was tuned on: turned, bent and irregular meshes, numbered at random."""

import fcntl
import pickle
import shutil
from functools import wraps
from pathlib import Path

import numpy as np
from scipy.spatial.transform import Rotation

import cardiobayes as cb
from cardiobayes.anatomy.idealised import left_ventricle
from cardiobayes.anatomy.idealised_atrium import left_atrium
from cardiobayes.forward.cells import from_design
from cardiobayes.mapping.simulated_electrograms import simulated_beats
from cardiobayes.studies.demo import simulated_case
from cardiobayes.studies.demo_atrium import smooth_noise
from cardiobayes.studies.simulated_study import paced_nodes, s1s2_times

from ..calibration import decays

CACHE = Path.home() / ".cache/cardiobayes-scaling"
TURN = Rotation.from_rotvec([0.3, -0.2, 0.5]).as_matrix()
PACING = TURN @ (0.0, -24.0, -9.0)
S2 = np.linspace(380, 220, 9)
CASE = """
[mesh]
file = "heart.vtu"
fibres = "fibre"
[surfaces]
epicardium = {{ array = "surface", values = [2] }}
endocardium = {{ array = "surface", values = [3] }}
[tissue.myocardium]
speed = [0.25, 1.0]
[tissue.border]
cells = {{ array = "region", values = [1] }}
speed = [0.25, 1.0]
[tissue.scar]
cells = {{ array = "region", values = [2] }}
speed = [0.15, 0.5]
[fast_layer]
surface = "endocardium"
[[map]]
file = "map.csv"
onset = {{ surface = "epicardium", centre = {}, radius = 20 }}
"""
SMALL_CASE = """
mesh = {{ file = "atrium.vtu" }}
surfaces = {{ wall = "all" }}
tissue.muscle.speed = [0.3, 1.2]
map = [{{ file = "{}.csv", onset = {{ position = {} }} }}]
"""


def stored(make):
    """`make(folder, *sizes)` runs once; later calls, in any process, get what it returned."""

    @wraps(make)
    def load(*sizes):
        folder = CACHE / "-".join(map(str, (make.__name__, *sizes)))
        value = folder / "value.pickle"
        CACHE.mkdir(parents=True, exist_ok=True)
        with folder.with_suffix(".lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not value.exists():
                shutil.rmtree(folder, ignore_errors=True)
                folder.mkdir()
                value.write_bytes(pickle.dumps(make(folder, *sizes)))
            return pickle.loads(value.read_bytes())

    return load


def random():
    return np.random.default_rng(0)


def _disordered(mesh, points):
    rng = random()
    nodes, cells = rng.permutation(mesh.n_points), rng.permutation(mesh.n_cells)
    return cb.Mesh(
        points[nodes] @ TURN.T,
        np.argsort(nodes)[mesh.cells[cells]],
        {name: values[nodes] for name, values in mesh.point_data.items()},
        {name: values[cells] for name, values in mesh.cell_data.items()},
    )


@stored
def ventricle(_, cells):
    shape = {"axes": (36, 44, 70), "wall": 11.0, "base": 10.0}
    per_layer = left_ventricle(4.0, **shape).n_cells / 3
    spacings = np.geomspace(0.5, 8, 2000)
    counts = per_layer * (4 / spacings) ** 2 * np.ceil(11 / spacings)
    spacing = spacings[np.abs(counts - cells).argmin()]
    mesh = left_ventricle(spacing, **shape)
    shift = random().uniform(-0.12, 0.12, mesh.points.shape) * spacing
    points = mesh.points + shift * (mesh.point_data["surface"] == 0)[:, None]
    points[:, 0] += points[:, 2] ** 2 / 500
    mesh.cell_data["fibre"] = mesh.cell_data["fibre"] @ TURN.T
    return _disordered(mesh, points)


@stored
def surfaces(_, cells):
    return cb.label_ventricles(ventricle(cells))


def points_on(points, triangles, count):
    rng = random()
    corners = points[rng.choice(triangles, count)]
    return np.einsum("nk,nkx->nx", rng.dirichlet(np.ones(3), count), corners)


@stored
def mesh_files(folder, cells):
    from ..mesh_files import write_carp

    cb.write_mesh(folder / "heart.vtu", ventricle(cells))
    write_carp(folder / "heart", ventricle(cells))
    return folder


@stored
def case_file(folder, cells, points):
    case, _ = simulated_case(0, ventricle(cells), points=points)
    cb.write_mesh(folder / "heart.vtu", case.mesh)
    cb.write_map(folder / "map.csv", case.maps[0].lat_map)
    (folder / "case.toml").write_text(CASE.format(np.ravel(case.maps[0].onset.centre).tolist()))
    return folder / "case.toml"


@stored
def result(folder, cells):
    """A case file, and the folder of a rough posterior for it."""
    case = case_file(cells, 1000)
    cb.personalise(case, refine=False, draws=200).save(folder / "result", report=False)
    return case, folder / "result"


@stored
def atrium(_, nodes):
    mesh = left_atrium(nodes, axes=(35, 24, 27), sleeves=0.25, appendage=0.3)
    shift = random().uniform(-0.2, 0.2, mesh.points.shape) * 90 / np.sqrt(nodes)
    normal = mesh.point_data.pop("direction")
    shift -= normal * np.sum(shift * normal, axis=1, keepdims=True)
    return _disordered(mesh, mesh.points + shift)


@stored
def atrial_map(folder, nodes, points):
    """The map, and the folder that holds it and its mesh."""
    mesh, rng = atrium(nodes), random()
    speed = 0.7 * np.exp(0.2 * smooth_noise(mesh.cell_means(mesh.points), 15.0, 1, rng)[0])
    lat = cb.Eikonal(mesh).solve(speed, paced_nodes(mesh, PACING))
    *position, lat = points_on(np.c_[mesh.points, lat], mesh.cells, points).T
    lat_map = cb.LatMap(np.transpose(position), rng.normal(lat + 10, 1.0), sd=1.0)
    cb.write_mesh(folder / "atrium.vtu", mesh)
    cb.write_map(folder / "map.csv", lat_map)
    return lat_map, folder


@stored
def patients(folder, count):
    """A folder of small cases: atria that are paced at a known site, each with its own speed."""
    mesh, rng = atrium(1000), random()
    site = paced_nodes(mesh, PACING)[:1]
    cb.write_mesh(folder / "atrium.vtu", mesh)
    for number, speed in enumerate(rng.uniform(0.6, 0.9, count)):
        lat = rng.normal(cb.Eikonal(mesh).solve(speed, site) + 10, 2.0)
        cb.write_map(folder / f"{number}.csv", cb.LatMap(mesh.points[:100], lat[:100]))
        text = SMALL_CASE.format(number, mesh.points[site[0]].tolist())
        (folder / f"{number}.toml").write_text(text)
    return folder


@stored
def cohort_results(folder, count):
    cb.cohort(patients(count), folder / "study", report=False, threads=1)
    return folder / "study"


@stored
def eigenbasis(_, nodes):
    return cb.Eigenbasis(atrium(nodes))


@stored
def _s1s2(_):
    """Times at every node of a coarse atrium, which serve for sites on any other."""
    mesh = atrium(2500)
    tissue = cb.Monodomain(mesh, *from_design([0.8, 0.12, 9, 130, 170]))
    return mesh.points, s1s2_times(tissue, paced_nodes(mesh, PACING), S2)


@stored
def paced_study(folder, sites):
    """The study, and its table."""
    points, times = _s1s2()
    levels, lat = np.r_[600, S2], random().normal(times[:, :sites], 1.0)
    rows = np.c_[np.tile(points[:sites], (len(levels), 1)), levels.repeat(sites), lat.ravel()]
    lines = (",".join(f"{value:.2f}" for value in row).replace("inf", "lost") for row in rows)
    (folder / "times.csv").write_text("\n".join(["x,y,z,s2,lat", *lines]))
    return cb.PacedMap(PACING, points[:sites], levels, lat, 1.0), folder / "times.csv"


@stored
def prepared_twin(folder, nodes):
    cb.write_mesh(folder / "atrium.vtu", atrium(nodes))
    cb.prepare_twin(cb.read_mesh(folder / "atrium.vtu"), folder / "prepared")
    return folder / "atrium.vtu", folder / "prepared"


@stored
def twin(folder, nodes):
    path, before = prepared_twin(nodes)
    mesh = cb.read_mesh(path)
    cb.calibrate(mesh, paced_study(30)[0], cb.prepare_twin(mesh, before)).save(folder / "twin")
    return folder / "twin"


@stored
def plan_file(folder):
    (folder / "plans.toml").write_text("[plan.nothing]")
    return folder / "plans.toml"


def shapes(subjects, nodes):
    points, rng = atrium(nodes).points, random()
    bumps = np.cos(points @ rng.normal(0, 0.05, (subjects, 3, 3)))
    return points * rng.normal(1, 0.1, (subjects, 1, 3)) + bumps


@stored
def shape_model(_, nodes):
    return cb.ShapeModel.fit(shapes(40, nodes), atrium(nodes).cells, modes=15)


def beats(count):
    some = simulated_beats(random().uniform(60, 140, 500)).signals
    return np.tile(some, (count // len(some), 1))


@stored
def electrogram_files(folder, count):
    signals, positions = beats(count), random().uniform(-30, 30, (count, 3))
    np.savez(folder / "beats.npz", signals=signals, rate=1000.0, positions=positions)
    header = ",".join(["x,y,z", *(f"s{k}" for k in range(signals.shape[1]))])
    np.savetxt(folder / "beats.csv", np.c_[positions, signals], "%.4f", ",", "\n", header, "", "")
    return folder


def runs(count, outputs):
    """Of a simulator of 12 inputs with kinks, as where two waves meet."""
    rng = random()
    slopes = rng.normal(0, 1, (2, 12, outputs)) / np.arange(1, 13)[:, None]
    xi = rng.uniform(-1, 1, (count, 12))
    return xi, 20 * np.exp(0.3 * xi @ slopes).min(axis=0)


@stored
def surrogate(_, outputs):
    """A surrogate, and its outputs at some point with noise of 1."""
    xi, y = runs(301, outputs)
    return cb.Surrogate.fit(xi[1:], y[1:], 3), random().normal(y[0], 1.0)


def table(count):
    return cb.LookupTable.build(decays, cb.Parameters(dict.fromkeys("abcde", (0.5, 2.0))), count)
