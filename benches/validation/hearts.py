"""Speeds on several hearts and noise seeds: python -m benches.validation.hearts [SEEDS]"""

import sys
from itertools import product

import numpy as np

import cardiobayes as cb
from cardiobayes.anatomy.idealised import left_ventricle
from cardiobayes.studies.demo import simulated_case

from ..problems import SHARED_CASE
from .patients import each, rms, speed_errors
from .tables import header, row

SHAPES = {
    "demo, 3 mm": {"spacing": 3.0},
    "dilated, 4 mm": {"spacing": 4.0, "axes": (48, 44, 80), "wall": 8, "scar_radius": 24},
    "small and thick, 3 mm": {"spacing": 3.0, "axes": (34, 34, 65), "wall": 13},
}


def _patient(job):
    heart, seed = job
    if heart in SHAPES:
        case, truth = simulated_case(seed, left_ventricle(**SHAPES[heart]))
    else:
        case, truth = simulated_case(seed, cb.read_mesh(SHARED_CASE.with_name("heart.vtu")))
    result = cb.personalise(case, seed=seed, threads=1)
    relative, in_sd, sd = np.abs(speed_errors(result, truth))
    missed = np.sum((relative > 0.05) & (in_sd > 3))
    onset = np.linalg.norm(result.onset - truth.onset)
    return (
        relative.max(),
        in_sd.max(),
        sd.max(),
        onset,
        rms(result.lat_mean - truth.lat),
        missed,
        result.converged,
    )


def main(seeds=5):
    hearts = [*SHAPES, *["biventricular"] * SHARED_CASE.exists()]
    found = np.array(list(each(_patient, product(hearts, range(int(seeds))))))
    header(
        "Heart",
        "Worst speed",
        "Largest sd",
        "Onset",
        "`lat_mean`",
        "Beyond 5% and 3 sd",
        "Converged",
    )
    for heart, own in zip(hearts, np.split(found, len(hearts)), strict=True):
        worst, total = own.max(axis=0), own.sum(axis=0)
        row(
            heart,
            f"{worst[0]:.1%}, {worst[1]:.1f} sd",
            f"{worst[2]:.1%}",
            f"≤ {worst[3]:.1f} mm",
            f"≤ {worst[4]:.2f} ms",
            f"{total[5]:.0f} of {3 * len(own)}",
            f"{total[6]:.0f} of {len(own)}",
        )


if __name__ == "__main__":
    main(*sys.argv[1:])
