"""Surfaces and maps for the tests of interpolation."""

from functools import cache

import numpy as np
from benches.atria import paced_atrium
from scipy.spatial import ConvexHull

import cardiobayes as cb
from cardiobayes.anatomy.refine import refine
from cardiobayes.anatomy.simplices import unit


@cache
def icosphere(refinements):
    """On the unit sphere, with 10 * 4^refinements + 2 nodes."""
    golden = (1 + 5**0.5) / 2
    corners = [np.roll([0, a, b * golden], k) for a in (1, -1) for b in (1, -1) for k in range(3)]
    mesh = cb.Mesh(unit(np.array(corners)), ConvexHull(corners).simplices)
    for _ in range(refinements):
        mesh = refine(mesh)
        mesh = cb.Mesh(unit(mesh.points), mesh.cells)
    return mesh


@cache
def small_atrium():
    """A known map, and a basis for its mesh."""
    truth = paced_atrium(1500, 2)
    return truth, cb.Eigenbasis(truth.mesh, 128)


def small_field(count=120, seed=0, sd=1.0, **options):
    truth, basis = small_atrium()
    nodes, lat = truth.measure(count, seed)
    return cb.interpolate(truth.mesh, truth.mesh.points[nodes], lat, sd, basis=basis, **options)


def rms(values):
    return np.sqrt(np.mean(np.square(values)))
