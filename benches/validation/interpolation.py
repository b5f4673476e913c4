"""python -m benches.validation.interpolation [paced] [public] [two_sources] [block] [s1s2] [large]

How accurate interpolated maps are, and whether their intervals cover the truth.
"""

import resource
import time
from collections import Counter

import numpy as np
from scipy.interpolate import RBFInterpolator

import cardiobayes as cb
from cardiobayes.anatomy.fem import shape_gradients

from ..atria import Truth, paced_atrium, public_maps, s1s2_protocol, true_speed
from ..problems import SHARED
from .tables import header, row, run_named

SMOOTHINGS = np.geomspace(0.1, 1000, 9)


def errors(truth, field, nodes=slice(None)):
    """RMS error of time and the share that its 95% intervals cover; then the median relative
    error of speed and the same share, over every cell, with none masked."""
    error, sd = (field.mean - truth.lat)[nodes], field.sd[nodes]
    found = [np.sqrt(np.mean(error**2)), np.mean(np.abs(error) <= 1.96 * sd), np.nan, np.nan]
    if truth.speed is not None and field.has_velocity:
        low, middle, high = field.speed_quantiles([0.025, 0.5, 0.975], masked=False)
        found[2] = np.median(np.abs(middle / truth.speed - 1))
        found[3] = np.mean((low <= truth.speed) & (truth.speed <= high))
    return found


def trials(truth, count, seeds, method, basis, held_out=False):
    """`errors` for each of some random sets of points with 1 ms of noise, and the methods used."""
    rows, chosen = [], Counter()
    for seed in range(seeds):
        nodes, lat = truth.measure(count, seed)
        points = truth.mesh.points[nodes]
        field = cb.interpolate(truth.mesh, points, lat, 1.0, method=method, basis=basis)
        rows.append(errors(truth, field, others(truth, nodes) if held_out else slice(None)))
        chosen[field.method] += 1
    return np.array(rows), chosen


def others(truth, nodes):
    return np.setdiff1d(np.flatnonzero(np.isfinite(truth.lat)), nodes)


def spline_errors(truth, count, seeds):
    """A thin-plate spline's, with the smoothing that suits each trial's held-out truth best."""
    best = []
    for seed in range(seeds):
        nodes, lat = truth.measure(count, seed)
        points, rest = truth.mesh.points, others(truth, nodes)
        splines = (RBFInterpolator(points[nodes], lat, smoothing=s) for s in SMOOTHINGS)
        best.append(min(np.mean((f(points[rest]) - truth.lat[rest]) ** 2) for f in splines))
    return np.sqrt(best)


def named(chosen):
    return ", ".join(f"{name} {count}" for name, count in chosen.most_common())


def against_truth(truth, plan):
    basis = cb.Eigenbasis(truth.mesh)
    header(
        "Points", "Method", "Time: RMS (ms)", "Covered", "Speed: median error", "Covered", "Used"
    )
    for count, method, seeds in plan:
        found, chosen = trials(truth, count, seeds, method, basis)
        rms, *shares = found.mean(axis=0)
        row(count, method, f"{rms:.2f}", *(f"{share:.1%}" for share in shares), named(chosen))


def paced():
    seeds = {"auto": 20, "gp": 20, "spde": 3}
    against_truth(paced_atrium(), [(n, *each) for n in (50, 250, 1000) for each in seeds.items()])


def two_sources():
    """A second wave, 30 ms later, on the far wall."""
    mesh = paced_atrium().mesh
    onsets = [cb.Onset((0.0, -24.0, -9.0)), cb.Onset((-22.0, 17.0, -6.0), 30.0)]
    truth = Truth(mesh, cb.Eikonal(mesh).solve(true_speed(mesh), onsets), true_speed(mesh))
    against_truth(truth, [(n, method, 10) for n in (50, 250) for method in ("auto", "gp")])


def block():
    """Tissue that neither model describes: fibres, curvature and a line of block."""
    mesh = paced_atrium().mesh
    x, y, z = mesh.cell_means(mesh.points).T
    speed = np.where((np.abs(x - 12) < 0.8) & (z > 8) & (np.abs(y) < 18), 0.05, true_speed(mesh))
    solver = cb.Eikonal(mesh, np.diag([1.0, 0.5, 0.7]), cb.Diffusion())
    truth = Truth(mesh, solver.solve(speed, [cb.Onset((-20.0, -20.0, 0.0))]))
    slopes = np.einsum(
        "nk,nkx->nx", truth.lat[mesh.cells], shape_gradients(mesh.points, mesh.cells)[0]
    )
    truth = truth._replace(speed=1 / np.linalg.norm(slopes, axis=1))
    against_truth(truth, [(n, method, 5) for n in (250, 1000) for method in ("auto", "gp")])


def public(seeds=30):
    """The difference from the spline is paired by trial, and comes with its standard error."""
    if not SHARED.is_dir():
        print("\nThe public maps are not in ../shared/data")
        return
    header("Map", "Method", "Held-out RMS (ms)", "Less the spline's", "Covered", "Used")
    for name, truth in public_maps().items():
        basis, spline = cb.Eigenbasis(truth.mesh), spline_errors(truth, 250, seeds)
        row(name, "thin-plate spline", f"{spline.mean():.2f}", "", "", "")
        for method in ("auto", "gp"):
            found, chosen = trials(truth, 250, seeds, method, basis, held_out=True)
            (rms, covered), gap = found[:, :2].mean(axis=0), found[:, 0] - spline
            less = f"{gap.mean():+.2f} ± {gap.std(ddof=1) / seeds**0.5:.2f}"
            row(name, method, f"{rms:.2f}", less, f"{covered:.1%}", named(chosen))


def s1s2(seeds=10):
    truth = paced_atrium(4000)
    header("Link", "All nodes: RMS (ms)", "Covered", "Lost captures: RMS (ms)", "ρ")
    for name, rho in (("learnt", None), ("none", 0.0)):
        found = []
        for seed in range(seeds):
            positions, lat, s2, maps = s1s2_protocol(truth, seed=seed)
            field = cb.interpolate_s1s2(truth.mesh, positions, lat, s2, 1.0, rho=rho)
            error = field.mean - maps
            lost = (field.sites.matrix @ error.T).T[np.isnan(lat)]
            covered = np.mean(np.abs(error) <= 1.96 * field.sd)
            found.append([np.mean(error**2) ** 0.5, covered, np.mean(lost**2) ** 0.5, field.rho])
        rms, covered, lost, link = np.mean(found, axis=0)
        row(name, f"{rms:.2f}", f"{covered:.1%}", f"{lost:.2f}", f"{link:.4f}")


def large():
    """Run it alone for the memory to be its own."""
    truth, start = paced_atrium(100_000, 0), time.process_time()
    [(rms, covered, *_)], chosen = trials(truth, 20_000, 1, "auto", None)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
    header("Nodes", "Points", "RMS (ms)", "Covered", "Used", "CPU (s)", "Peak memory (GB)")
    took = time.process_time() - start
    figures = f"{rms:.2f}", f"{covered:.1%}", named(chosen), f"{took:.1f}", f"{peak:.2f}"
    row(f"{truth.mesh.n_points:,}", "20,000", *figures)


if __name__ == "__main__":
    run_named(paced, two_sources, block, public, s1s2, large)
