"""The two synthetic experiments of Konukoglu et al. (2011, section 5), with their figures.

An idealised left ventricle on a 150 × 150 × 100 grid, with the diffusion term and an endocardium of
17 unknown conductivities, is mapped at 500 points with 5 ms of noise. The onset is known in the
first experiment (18 parameters) and not in the second (20). The paper gives ranges and pictures of
its truth but not its numbers, so the shape and the truth here are our own, within those ranges.

    python examples/paper_synthetic.py out --seeds 5
"""

import argparse
from dataclasses import replace
from pathlib import Path
from time import perf_counter

import numpy as np

import cardiobayes as cb
from cardiobayes.anatomy.voxel_surface import voxel_boundary

OUTER, WALL = np.array([55.0, 55.0, 95.0]), 10.0  # semi-axes and thickness, mm
SEPTUM = np.array([-49.0, 0.0, -40.0])  # the middle of the disc where the onset may be
OFF_CENTRE = np.array([-49.0, 15.0, -30.0])  # where it is in the second experiment
NOISE = 5.0


def ventricle(spacing):
    """The case without its map, and the voxels that a catheter can reach."""
    box = cb.Grid(np.ones(np.ceil(np.divide((150, 150, 100), spacing)).astype(int)), spacing)
    origin = np.array([-74.5, -74.5, -99.0])
    xyz = (box.points + origin).reshape(*box.shape, 3)
    outside = np.linalg.norm(xyz / OUTER, axis=3) > 1
    cavity = np.linalg.norm(xyz / (OUTER - WALL), axis=3) < 1
    grid = cb.Grid(~outside & ~cavity, spacing, origin)
    surfaces = {"endo": voxel_boundary(grid, cavity), "epi": voxel_boundary(grid, outside)}
    case = cb.Case(
        grid,
        {"muscle": cb.Tissue((0.25, 0.75))},
        [cb.Recording(None, SEPTUM)],
        surfaces,
        fast_layer=cb.FastLayer("endo", (0.08, 2.4), centres=17),
        prior="D",
        diffusion=cb.Diffusion(c0=2.5, tau=1.0),
    )
    epi = np.unique(surfaces["epi"])
    return case, np.unique(surfaces["endo"]), epi[grid.points[epi, 0] > 0]


def true_times(case, onset):
    """Two centres are scar, and the rest range up to Purkinje speeds."""
    layer = np.random.default_rng(0).permutation(np.r_[0.1, 0.1, np.linspace(0.8, 2.4, 15)])
    speeds = {"muscle": 0.6} | {f"fast_layer.{k + 1}": speed for k, speed in enumerate(layer)}
    return cb.simulate_case(case, speeds, cb.Onset(onset)).times[case.mesh.mask]


def experiment(number, spacing, seeds, folder):
    """For each seed: RMS errors at the points and everywhere, the onset's error, and seconds."""
    case, endo, epi = ventricle(spacing)
    onset = SEPTUM if number == 1 else OFF_CENTRE
    prior = SEPTUM if number == 1 else cb.OnsetRegion("epi", SEPTUM, 30.0)
    truth, case = true_times(case, onset), replace(case, maps=[cb.Recording(None, prior)])
    start = perf_counter()
    surrogate = cb.prepare(case)
    preparing = perf_counter() - start
    for seed in range(seeds):
        rng = np.random.default_rng(seed)
        voxels = np.r_[rng.choice(endo, 200, False), rng.choice(epi, 300, False)]
        names = ["endo"] * 200 + ["epi"] * 300
        lat_map = cb.LatMap(case.mesh.points[voxels], rng.normal(truth[voxels], NOISE), names)
        start = perf_counter()
        mapped = replace(case, maps=[cb.Recording(lat_map, prior, NOISE)])
        result = cb.personalise(mapped, surrogate=surrogate, seed=seed)
        seconds = preparing + perf_counter() - start
        if seed == 0:
            result.save_figures(folder / f"experiment_{number}", overwrite=True)
        error = result.lat_mean[case.mesh.mask] - truth
        muscle = result.parameters["speed.muscle"]
        yield (
            np.sqrt(np.mean(error[voxels] ** 2)),
            np.sqrt(np.mean(error**2)),
            np.linalg.norm(result.onset - onset),
            muscle["mean"],
            muscle["sd"],
            seconds,
            result.converged,
        )


def main(folder, spacing=1.0, seeds=1, experiments=(1, 2)):
    line = (
        "{:.2f} ms RMS at the points, {:.2f} everywhere; onset {:.1f} mm off; "
        "muscle {:.3f} ± {:.3f} m/s (truth 0.6); {:.0f} s; converged {:.0%}"
    )
    means = {}
    for number in experiments:
        rows = []
        for seed, row in enumerate(experiment(number, spacing, seeds, Path(folder))):
            rows.append(row)
            print(f"Experiment {number}, seed {seed}: {line.format(*row)}", flush=True)
        means[number] = np.mean(rows, axis=0)
        print(f"Experiment {number}, mean: {line.format(*means[number])}", flush=True)
    return means


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.split("\n")[0])
    parser.add_argument("folder", help="for the figures")
    parser.add_argument("--spacing", type=float, default=1.0, help="of the voxels, in mm")
    parser.add_argument("--seeds", type=int, default=1, help="of the noise")
    parser.add_argument("--experiments", type=int, nargs="+", choices=(1, 2), default=(1, 2))
    main(**vars(parser.parse_args()))
