"""One small example of every object that the public calls give, each made when first asked for."""

import warnings
from functools import cache
from pathlib import Path

import numpy as np
from benches.sheets import annulus

import cardiobayes as cb
from cardiobayes.anatomy.idealised import block
from cardiobayes.anatomy.idealised_atrium import left_atrium
from cardiobayes.mapping.simulated_electrograms import simulated_beats

STORED = Path(__file__).parent / "studies"
CASE = STORED / "format-1" / "case.toml"
HOURS = np.linspace(0.5, 6, 5)
PARAMETERS = cb.Parameters({"rate": (0.1, 1.0), "scale": (5, 15)})
SAMPLES = {}


def sample(make):
    @cache
    def quietly():
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # so few draws do not converge
            return make()

    quietly.__wrapped__ = make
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
def atrium():
    return left_atrium(400)
