"""Small patients whose times are known in closed form."""

from functools import cache

import numpy as np

import cardiobayes as cb
from cardiobayes.anatomy.idealised import block

SPEED, ONSET, TIME_ZERO = 0.7, np.array([22.0, 35.0, 0]), -12.0


@cache
def sheet(nodes=41):
    """60 mm square."""
    return block((nodes, nodes), 60 / (nodes - 1))


def scattered(count, seed=0):
    return np.random.default_rng(seed).uniform(1, 59, (count, 3)) * (1, 1, 0)


def radial(positions, onset=ONSET, speed=SPEED, ratio=1.0):
    """The times of a wave in a uniform sheet whose fibres run along x."""
    return np.linalg.norm((positions - onset) / (1, np.sqrt(ratio), 1), axis=-1) / speed


def measured(positions, times, noise=1.0, seed=0):
    return cb.LatMap(positions, np.random.default_rng([seed, 5]).normal(times, noise))


def region(centre=(25, 30, 0), radius=15, **more):
    return cb.OnsetRegion("sheet", centre, radius, **more)


def sheet_case(*maps, mesh=None, speed=(0.3, 1.2), **more):
    """By default, with one noisy map of `radial`."""
    mesh, sites = mesh or sheet(), scattered(150)
    maps = maps or [cb.Recording(measured(sites, radial(sites) + TIME_ZERO), region())]
    return cb.Case(mesh, {"muscle": cb.Tissue(speed)}, maps, {"sheet": mesh.cells}, **more)


@cache
def sheet_result():
    return cb.personalise(sheet_case())


def in_sd(result, name, truth):
    found = result.parameters[name]
    return abs(found["mean"] - truth) / found["sd"]
