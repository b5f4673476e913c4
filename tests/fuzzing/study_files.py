"""Small valid cases, plans and stored objects."""

from functools import cache
from hashlib import sha256
from pathlib import Path

import numpy as np

import cardiobayes as cb
from cardiobayes.anatomy.idealised import left_ventricle
from cardiobayes.forward.tissue_run import TissueState
from cardiobayes.io.documents import document_text
from map_samples import CORNERS, LAT, POSITIONS, TRIANGLES, delimited

from .mesh_files import saved

TESTS = Path(__file__).parents[1]
FORMAT_1 = TESTS / "studies/format-1"
CASE = """format_version = 1
[mesh]
file = "heart.msh"
unit = "mm"
fibres = [1, 0, 0]
anisotropy = { median = 0.2, log_sd = 0.3 }
[surfaces]
epicardium = { array = "surface", values = [2] }
endocardium = { array = "surface", values = [3] }
listed = "nodes.vtx"
whole = "all"
[tissue.healthy]
speed = [0.3, 1.0]
[tissue.scar]
cells = { array = "region", values = [2] }
speed = { mean = 0.3, sd = 0.05, range = [0.1, 0.5] }
[fast_layer]
surface = "endocardium"
centres = [[0, 0, -60], [20, 0, -20]]
width = 20
exclude = ["scar"]
[[map]]
file = "map.csv"
noise_sd = 1.0
time_unit = "ms"
decimal = "."
onset = [{ surface = "epicardium", centre = [-34, 0, -35], radius = 15 }, { position = [0, 0, -70], delay = 5 }]
registration = { landmarks = { map = [[0, 0, 0], [50, 0, 0], [0, 50, 0]], mesh = [[1, 0, 0], [51, 0, 0], [1, 50, 0]] } }
[[map]]
file = "map.csv"
onset = { surface = "whole" }
registration = { matrix = [[1, 0, 0, 0], [0, 1, 0, 0], [0, 0, 1, 5], [0, 0, 0, 1]], icp = false }
[diffusion]
c0 = 2.5
[prior]
uniform_in = "D"
[errors]
length = 20
"""  # noqa: E501
PLANS = """format_version = 1
scar = { file = "heart.msh", array = "region", unit = "mm" }
[costs]
macro = 8000
functional = 8000
fibrillation = 12000
[plan.nothing]
[plan.veins]
patch = [{ file = "heart.msh", array = "surface" }]
[plan.roof]
extends = "veins"
cost = 500
line = [{ name = "roof", path = [[60.0, 0, 0], [0, 60, 0]], width = 2.0 }, { path = [0, 3] }]
"""
SURFACE = cb.Mesh(CORNERS, TRIANGLES)


@cache
def beside():
    """The files that the case and the plans name. They have parsers of their own."""
    import meshio

    heart = left_ventricle(10.0)
    arrays = {"surface": heart.point_data["surface"]}, {"region": [heart.cell_data["region"]]}
    mesh = meshio.Mesh(heart.points, [("tetra", heart.cells)], *arrays)
    return saved(lambda folder: mesh.write(folder / "heart.msh", "gmsh22")) | {
        "map.csv": delimited([["x", "y", "z", "lat"], *np.c_[POSITIONS, LAT]]),
        "nodes.vtx": delimited(np.arange(heart.n_points)[:, None]),
    }


@cache
def sheet():
    return cb.read_mesh(FORMAT_1 / "sheet.vtu")


def stored(*names):
    return [{Path(name).name: (TESTS / name).read_bytes() for name in names}]


def _archive(thing):
    return [saved(lambda folder: thing.save(folder / "a.npz"))]


def _document(name, kind, **content):
    return {name: document_text(kind, 1, content)}


def cohort_index():
    return [_document("cohort.json", "cohort", options={"seed": 0}, ids=["a"], tables=["0"])]


def cohort_record():
    summary = b'{"converged": true}'
    content = {"inputs": "0", "options": {"seed": 0}, "arithmetic": "0", "evidence": {}}
    record = _document(
        "record.json", "cohort record", summary=sha256(summary).hexdigest(), **content
    )
    return [record | {"summary.json": summary}]


def population():
    own = {"median": 0.6, "log_sd": 0.2, "range": [0.2, 1.5], "patients": 9}
    own |= {"typical": [0.5, 0.6, 0.7], "log_sd_between": [0.1, 0.2, 0.3]}
    return [_document("a.json", "population", parameters={"speed.muscle": own})]


def shape_model():
    cohort = CORNERS + np.random.default_rng(0).normal(size=(6, 4, 3))
    return _archive(cb.ShapeModel.fit(cohort, cells=TRIANGLES))


def eigenbasis():
    return _archive(cb.Eigenbasis(sheet(), 16))


def tissue_state():
    return _archive(TissueState(np.zeros(4), np.ones(4), 5.0, np.zeros(4, bool)))
