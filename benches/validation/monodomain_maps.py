"""python -m benches.validation.monodomain_maps

Interpolation of maps that the monodomain model made, with scar, which no interpolator is told of.
"""

import warnings

import numpy as np

import cardiobayes as cb
from cardiobayes.anatomy.idealised_atrium import left_atrium
from cardiobayes.forward.cells import from_design
from cardiobayes.studies.simulated_study import paced_nodes

from ..atria import SOURCE, Truth, fibernet_atrium, true_speed
from ..problems import SHARED
from .interpolation import named, trials
from .tables import header, row

SEEDS = 10


def simulated(mesh, speed, source, **options):
    design = np.c_[speed, np.tile([0.1, 9.0, 120.0, 150.0], (mesh.n_points, 1))]
    tissue = cb.Monodomain(mesh, *from_design(design).T, **options)
    lat = tissue.run(cb.Stimulus(paced_nodes(mesh, source)), 400).activation
    return Truth(mesh, np.where(np.isfinite(lat), lat, np.nan))


def truths():
    mesh = left_atrium(10_000)
    corners = mesh.cells.ravel()
    speed = np.bincount(corners, true_speed(mesh).repeat(3)) / np.bincount(corners)
    x, y, z = mesh.cell_means(mesh.points).T
    patches = (np.hypot(x + 25, z + 3) < 7) | (np.hypot(x - 8, y - 24) < 7) & (z < 10)
    line = (np.abs(y + 10) < 1) & (z > 5) & (np.abs(x) < 16)  # across the wave's way
    yield "Patches of scar", simulated(mesh, speed, SOURCE, scar=patches)
    yield "Patches and a line", simulated(mesh, speed, SOURCE, scar=patches | line)
    if SHARED.is_dir():
        mesh, pacing, options = fibernet_atrium()
        speed = np.full(mesh.n_points, 0.6)
        yield "FiberNet's fibres and scar", simulated(mesh, speed, pacing, **options)


def main():
    """Scored on the conducting nodes that were not measured. Differences are paired by trial."""
    header("Tissue", "Points", "Default (ms)", "Plain GP", "Difference", "Covered", "GP's", "Used")
    for name, truth in truths():
        basis = cb.Eigenbasis(truth.mesh)
        for count in (50, 250, 1000):
            auto, used = trials(truth, count, SEEDS, "auto", basis, held_out=True)
            gp = trials(truth, count, SEEDS, "gp", basis, held_out=True)[0]
            gap = auto[:, 0] - gp[:, 0]
            less = f"{gap.mean():+.2f} ± {gap.std(ddof=1) / SEEDS**0.5:.2f}"
            errors = (f"{found[:, 0].mean():.2f}" for found in (auto, gp))
            covered = (f"{found[:, 1].mean():.1%}" for found in (auto, gp))
            row(name, count, *errors, less, *covered, named(used))


if __name__ == "__main__":
    warnings.simplefilter("ignore", RuntimeWarning)
    main()
