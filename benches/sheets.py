"""Flat tissues for the monodomain solver's benchmarks, studies of accuracy and tests."""

import numpy as np
from scipy.spatial import Delaunay

import cardiobayes as cb
from cardiobayes.forward.tissue_run import TissueState


def cable(length, spacing):
    x = np.linspace(0, length, round(length / spacing) + 1)
    return cb.Mesh(np.c_[x, 0 * x], np.c_[: len(x) - 1, 1 : len(x)])


def ring(length, spacing):
    """A closed cable whose chords add up to `length`."""
    node = np.arange(count := round(length / spacing))
    angle, radius = 2 * np.pi * node / count, length / count / (2 * np.sin(np.pi / count))
    return cb.Mesh(radius * np.c_[np.cos(angle), np.sin(angle)], np.c_[node, np.roll(node, -1)])


def sheet(length, width, spacing=1.0, jitter=0.35, seed=0):
    """A square lattice whose nodes are moved by up to `jitter` spacings, then triangulated."""
    axes = (np.linspace(0, side, round(side / spacing) + 1) for side in (length, width))
    points = np.stack(np.meshgrid(*axes, indexing="ij"), axis=-1).reshape(-1, 2)
    shift = np.random.default_rng(seed).uniform(-jitter, jitter, points.shape) * spacing
    points += shift * ((points > 0) & (points < (length, width)))
    return cb.Mesh(points, Delaunay(points).simplices)


def annulus(inner, outer, spacing=1.0, jitter=0.3, seed=0):
    """Circles of nodes about the origin, moved about as in `sheet` except on the two rims."""
    random, circles = np.random.default_rng(seed), []
    for radius in np.linspace(inner, outer, round((outer - inner) / spacing) + 1):
        count = round(2 * np.pi * radius / spacing)
        shift = random.uniform(-jitter, jitter, (2, count)) * spacing * (inner < radius < outer)
        angle = 2 * np.pi * np.arange(count) / count + shift[0] / radius
        circles.append((radius + shift[1])[:, None] * np.c_[np.cos(angle), np.sin(angle)])
    triangles = Delaunay(np.vstack(circles)).simplices
    return cb.Mesh(np.vstack(circles), triangles[(triangles >= len(circles[0])).any(axis=1)])


def plane_speed(mesh, angle=0.0, margin=4.0, duration=400.0, **tissue):
    """The speed of a plane front at `angle` to the x axis, over the middle of the mesh."""
    centred = mesh.points[:, :2] - (mesh.points.max(axis=0) + mesh.points.min(axis=0))[:2] / 2
    along, across = (centred @ [np.cos(a), np.sin(a)] for a in (angle, angle + np.pi / 2))
    half = np.abs(centred[:, 0]).max() / 2
    run = cb.Monodomain(mesh, **tissue).run(cb.Stimulus(np.flatnonzero(along < -half)), duration)
    middle = (np.abs(along) < half - margin) & (np.abs(across) < half - margin)
    return 1 / np.polyfit(along[middle], run.activation[middle], 1)[0]


def circulating(mesh, duration, **tissue):
    """The upstrokes, opposite its start, of a wave sent one way round the origin."""
    x, y = mesh.points[:, :2].T
    behind = (x > 0) & (y < 0) & (y > -10)
    state = TissueState(np.where(behind, 0.3, 0.0), np.where(behind, 0.0, 1.0))
    start = cb.Stimulus(np.flatnonzero((x > 0) & (y >= 0) & (y < 3)))
    times = cb.Monodomain(mesh, **tissue).run(start, duration, state=state).activations
    return times[np.isfinite(times[:, x.argmin()]), x.argmin()]
