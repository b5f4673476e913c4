"""Small personalisations, one for each kind of heart that a report must cope with."""

from dataclasses import replace
from functools import cache

import numpy as np

import cardiobayes as cb
from cardiobayes.anatomy.idealised import block, left_ventricle
from cardiobayes.studies.demo import simulated_case
from cardiobayes.studies.heart import whole_surface

MARKUP = '<img src=x onerror="window.hacked=1"><b>&amp;'
CLOSING = "</script>" + MARKUP  # a tissue's name may not hold a slash
FORMULA = r"=$\broken{$ %{x}"
KINDS = ("ventricle", "sheet", "image", "volume")


@cache
def result_of(kind):
    case, options = dict(zip(KINDS, (_ventricle, _sheet, _image, _volume), strict=True))[kind]()
    return cb.personalise(case, refine=False, threads=1, **options)


def _ventricle():
    """Tetrahedra, a fast layer, an unknown onset, and too few draws to converge."""
    case, _ = simulated_case(mesh=left_ventricle(7.0), points=150)
    return replace(case, fast_layer=cb.FastLayer("endocardium", centres=3)), {"draws": 40}


def _sheet():
    """Triangles and lines, awkward names, a fixed speed, a block, and inferred noise."""
    sheet = block((16, 12), 3.0)
    lines = np.column_stack([np.arange(8), np.arange(1, 9)]) * 12 + 3
    mesh = cb.Mesh(sheet.points, [sheet.cells, lines])
    x = mesh.cell_means(mesh.points[:, 0])
    wire = np.arange(mesh.n_cells) >= len(sheet.cells)
    tissues = {
        MARKUP: cb.Tissue((0.3, 1.0)),
        FORMULA: cb.Tissue(2.0, wire),
        "block": cb.Tissue(0, x > 36),
    }
    times = cb.Eikonal(mesh).solve(np.where(wire, 2.0, 0.6), [0])
    lat_map = _noisy(mesh.points[::2], times[::2], {CLOSING: 3})
    recording = cb.Recording(lat_map, mesh.points[0])
    return cb.Case(mesh, tissues, [recording], {CLOSING + FORMULA: sheet.cells}, prior="D"), {}


def _image():
    """Pixels, a registered map, and noise that is understated."""
    grid = cb.Grid(np.ones((20, 14)), 2.0)
    times = cb.Eikonal(grid).solve(0.5, [(3, 3)]).ravel()
    shift = np.eye(4)
    shift[2, 3] = -6
    lat_map = _noisy(np.add(grid.points[::3], (0, 0, 6)), times[::3])
    recording = cb.Recording(lat_map, grid.position((3, 3)), 0.3, alignment=cb.Alignment(shift))
    errors = cb.ErrorModel(correlated=False)  # which would take up the noise of so few points
    return cb.Case(grid, {"tissue": cb.Tissue((0.3, 1.0))}, [recording], errors=errors), {}


def _volume():
    """Voxels, a fast layer on one face, and a scar that is hidden within the wall."""
    grid = cb.Grid(np.ones((14, 11, 9)), 3.0)
    scar = np.zeros(grid.shape, bool)
    scar[4:10, 3:8, 3:6] = True
    faces = whole_surface(grid)
    floor = faces[(grid.points[faces, 2] == 0).all(axis=1)]
    speed = np.where(scar, 0.2, 0.6)
    speed[..., 0] = 2.0
    nodes = np.unique(faces)[::4]
    times = cb.Eikonal(grid).solve(speed, [(0, 5, 4)]).ravel()
    recording = cb.Recording(_noisy(grid.points[nodes], times[nodes]), grid.position((0, 5, 4)), 1)
    tissues = {"wall": cb.Tissue((0.3, 1.0)), "scar": cb.Tissue(0.2, scar)}
    layer = cb.FastLayer("floor", (0.3, 3.0), centres=2)
    return cb.Case(grid, tissues, [recording], {"floor": floor}, fast_layer=layer), {}


def _noisy(positions, times, dropped=None):
    return cb.LatMap(positions, np.random.default_rng(0).normal(times, 1.0), dropped=dropped)
