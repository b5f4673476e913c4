"""One small example of every object that the public calls give, each made when first asked for."""

from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
from benches.sheets import annulus

import cardiobayes as cb
from cardiobayes._threads import ignoring_warnings
from cardiobayes.anatomy.fibres import anisotropy_tensors
from cardiobayes.anatomy.idealised import block
from cardiobayes.anatomy.idealised_atrium import left_atrium
from cardiobayes.mapping.simulated_electrograms import simulated_beats
from cardiobayes.studies.illustrated import Illustrated

STORED = Path(__file__).parent / "studies"
CASE = STORED / "format-1" / "case.toml"
HOURS = np.linspace(0.5, 6, 5)
PARAMETERS = cb.Parameters({"rate": (0.1, 1.0), "scale": (5, 15)})
SAMPLES = {}


def sample(make):
    @cache
    def quietly():
        with ignoring_warnings("The result d|[Tt]he chains"):  # so few draws do not converge
            return make()

    SAMPLES[make.__name__] = quietly
    return quietly


def noisy(values, sd=1.0):
    return np.random.default_rng(0).normal(values, sd)


def decay(values):
    return values[:, 1:] * np.exp(-values[:, :1] * HOURS)


@sample
def sheet():
    return block((13, 13), 2.5)


@sample
def lat_map():
    points = sheet().points[::3]
    return cb.LatMap(points, noisy(np.linalg.norm(points, axis=1) / 0.7))


@sample
def simulation():
    return cb.simulate(sheet(), 0.6, [0])


@sample
def tissue_run():
    tissue = cb.Monodomain(block((12, 12), 0.4))
    return tissue.run([cb.Stimulus(np.arange(24))], duration=12, frame_every=4)


@sample
def surrogate():
    xi = np.random.default_rng(0).uniform(-1, 1, (60, 2))
    return cb.Surrogate.fit(xi, decay(xi + 2), order=3)


@sample
def table():
    return cb.LookupTable.build(decay, PARAMETERS, 512)


@sample
def shape_model():
    cohort = noisy(np.tile(sheet().points, (6, 1, 1)), 0.1)
    return cb.ShapeModel.fit([cb.Mesh(points, sheet().cells) for points in cohort])


@sample
def case():
    return cb.read_case(CASE)


@sample
def prepared():
    return cb.prepare(case())


@sample
def result():
    return cb.personalise(case(), surrogate=prepared(), refine=False, chains=2, draws=50)


@sample
def prediction():
    return cb.predict(result(), lat_map().positions[:20])


@sample
def advice():
    return cb.advise(result(), 3, per_surface=10)


@sample
def marks():
    signals = simulated_beats(50 + lat_map().lat[:12], duration=200, noise=0.02).signals
    return cb.annotate(signals, rate=1000, positions=lat_map().positions[:12], reference=20)


@sample
def marks_report():
    return cb.MarksReport(marks())


@sample
def eigenbasis():
    return cb.Eigenbasis(sheet(), 16)


@sample
def field():
    return cb.interpolate(sheet(), lat_map(), method="gp", basis=eigenbasis())


@sample
def twin():
    return cb.Twin.load(STORED / "twin-format-1.npz")


@sample
def risk():
    plans = {"nothing": [], "line": [cb.Lesion([[0, 19, 0], [0, 25, 0]])]}
    tissue = {"diffusivity": [[0.08]], "tau_close": [[35]]}
    return cb.risk(annulus(19, 25, 2.0), tissue, plans, watch=1000)


@sample
def eikonal():
    tensors = anisotropy_tensors(noisy(np.ones((sheet().n_cells, 3)), 0.2), 0.3)
    return cb.Eikonal(sheet(), tensors, cb.Diffusion())


@sample
def grid_eikonal():
    grid = cb.Grid(np.ones((9, 8, 7)), 1.5)
    return cb.Eikonal(grid, np.diag([1, 0.5, 0.3]), zones=np.indices(grid.shape)[0] // 5)


@sample
def solution():
    return eikonal().linearise(0.6, [cb.Onset((4, 5, 0))])


@sample
def monodomain():
    return cb.Monodomain(block((12, 12), 0.4), diffusivity=[[0.1], [0.2]])


@sample
def posterior():
    return cb.sample(surrogate(), surrogate()(np.zeros((1, 2)))[0], 0.01, chains=2, draws=50)


@sample
def abc():
    return cb.Abc(table())


@sample
def history():
    return cb.HistoryMatching(table(), decay, waves=1)


@sample
def calibration():
    return abc().infer(decay(np.array([[0.4, 9]]))[0], 0.3, draws=100)


@sample
def shape_posterior():
    return shape_model().posterior(sheet().points[:30], np.arange(30), sd=1.0)


@sample
def shape_activation():
    return cb.activation_over_shapes(shape_posterior(), 0.7, [0], draws=4)


@sample
def markov_field():
    return cb.interpolate(sheet(), lat_map(), method="spde")


@sample
def sparse_markov_field():
    """With so many points it is conditioned through sparse factors."""
    points = np.random.default_rng(0).uniform(0, 30, (210, 3)) * (1, 1, 0)
    return cb.interpolate(sheet(), points, noisy(points[:, 0] / 0.7), method="spde")


@sample
def wave_field():
    return cb.interpolate(sheet(), lat_map(), method="eikonal", basis=eigenbasis())


@sample
def s1s2_field():
    lat = noisy(lat_map().lat[::3] * [[1], [1.1], [1.3]])
    return cb.interpolate_s1s2(sheet(), lat_map().positions[::3], lat, [400, 300, 250], sd=1.0)


@sample
def alignment():
    mesh = left_atrium(400)
    return cb.register(mesh.points[::4] + 1, None, mesh.points, {"atrium": mesh.cells})


@sample
def result_with_fibres():
    """Its anisotropy is unknown, so that each solve borrows a solver."""
    unknown = replace(case(), fibres=np.tile([1.0, 0, 0], (32, 1)), anisotropy=(0.3, 1))
    return cb.personalise(unknown, refine=False, chains=2, draws=30)


POINTS = np.array([[5.0, 6, 0], [20, 11, 0]])
OBSERVED = decay(np.array([[0.4, 9]]))[0]


def velocities(field):
    return field.mean, field.sd, field.speed_quantiles([0.5])


# Work for the compiled parts of each sample. The others are asked only what they hold.
USES = {
    "eikonal": lambda solver: solver.solve(0.6, [cb.Onset(POINTS)], threads=2),
    "grid_eikonal": lambda solver: solver.solve([0.6, 0.3], [(0, 0, 0)]),
    "solution": lambda found: (found.jvp(1.0), *found.vjp(found.times)),
    "monodomain": lambda tissue: tissue.run(cb.Stimulus(np.arange(24)), 10, threads=2).activation,
    "surrogate": lambda fitted: cb.sample(fitted, fitted(POINTS[:1, :2] / 9)[0], 1, draws=20).draws,
    "case": lambda case: cb.simulate_case(case).times,
    "prepared": lambda prepared: prepared.surrogate(np.zeros((1, 3))),
    "result": lambda result: cb.predict(result, POINTS, onset=(9, 9, 0)).mean,
    "result_with_fibres": lambda result: cb.predict(result, POINTS, onset=(9, 9, 0)).mean,
    "abc": lambda method: method.infer(OBSERVED, 0.3, draws=50).draws,
    "history": lambda method: method.infer(OBSERVED, 0.3, draws=50).draws,
    "shape_posterior": lambda shapes: shapes.sample(2),
    "eigenbasis": lambda basis: basis.vectors,
    "field": velocities,
    "markov_field": lambda field: (field.sd, field.sample(2), field.at(POINTS)),
    "sparse_markov_field": lambda field: field.sample(2),
    "wave_field": velocities,
    "s1s2_field": lambda field: (field.mean, field.sd),
    "table": lambda table: table.values,
    "twin": lambda twin: twin.design(2),
}


def answers(name, sample):
    held = {k: v for k, v in vars(sample).items() if isinstance(v, np.ndarray) and k[0] != "_"}
    found = {"use": USES[name](sample)} if name in USES else held
    if isinstance(sample, Illustrated):
        found |= {"summary": sample.summary, "figures": sample.figure_names}
    assert found
    return found
