"""Coverage when the model is wrong: python -m benches.validation.wrong_model [PATIENTS]

The truth is solved on a mesh twice as fine, under a fast layer that the model cannot express. 5% of
the points are gross outliers, and the noise level is withheld.
"""

import sys
from dataclasses import replace

import numpy as np

import cardiobayes as cb
from cardiobayes.anatomy.idealised import left_ventricle
from cardiobayes.studies.case import PLAIN
from cardiobayes.studies.demo import simulated_case
from cardiobayes.studies.model_error import spread_out

from .patients import each, part_of, rms, speed_errors, with_map, with_outliers
from .tables import header, row


def patient(seed, spacing=4.0, points=900):
    case, truth = simulated_case(seed, left_ventricle(spacing), points=points)
    lat_map = with_outliers(case.maps[0].lat_map, 0.05, np.random.default_rng(seed))
    return with_map(case, lat_map, noise_sd=None), truth


def figures(result, truth):
    """The error of lat_mean, its band's coverage, lat_sd, and the worst speed: share and sd."""
    error, (relative, in_sd, _) = result.lat_mean - truth.lat, speed_errors(result, truth)
    covered = np.mean(np.abs(error) <= 1.645 * result.lat_sd)
    return rms(error), covered, rms(result.lat_sd), np.abs(relative).max(), np.abs(in_sd).max()


def without_scar_label(case, folds, seed):
    """Coverage of 90% bands on regions that a fit did not see, and the summary's own estimate."""
    from scipy.cluster.vq import vq

    case = replace(case, tissues={"myocardium": cb.Tissue(case.tissues["myocardium"].speed)})
    whole, surrogate, inside = case.maps[0].lat_map, cb.prepare(case, threads=1), []
    fold = vq(whole.positions, whole.positions[spread_out(whole.positions, 4 * folds)])[0] % folds
    options = {"surrogate": surrogate, "seed": seed, "threads": 1}
    for hidden in (fold == k for k in range(folds)):
        result = cb.personalise(with_map(case, part_of(whole, ~hidden)), **options)
        low, high = cb.predict(result, part_of(whole, hidden), threads=1).noise_band()
        inside += list((low <= whole.lat[hidden]) & (whole.lat[hidden] <= high))
    summary = cb.personalise(case, **options).summary
    return np.mean(inside), summary["checks"]["held_out"]["coverage_90"]


def _study(seed):
    case, truth = patient(seed)
    ours, plain = (
        figures(cb.personalise(c, seed=seed, threads=1), truth)
        for c in (case, replace(case, errors=PLAIN))
    )
    return (
        seed,
        *"{:.2f} ms|{:.0%}|{:.2f} ms|{:.1%}, {:.1f} sd".format(*ours).split("|"),
        "{0:.2f} ms; {3:.1%}, {4:.1f} sd".format(*plain),
        "{:.0%} ({:.0%})".format(*without_scar_label(case, 3, seed)),
    )


def main(patients=5):
    header(
        "Patient",
        "`lat_mean` error",
        "Band covers",
        "`lat_sd`",
        "Worst speed",
        "Plain likelihood",
        "Scar unlabelled: held out (summary)",
    )
    for cells in each(_study, range(int(patients))):
        row(*cells)


if __name__ == "__main__":
    main(*sys.argv[1:])
