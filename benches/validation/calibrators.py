"""python -m benches.validation.calibrators [FOLDER]

ABC, history matching and the neural posterior on the cable simulator, over fresh draws from the
prior. The table and the network are kept in FOLDER if one is given.
"""

import sys

import numpy as np
from scipy.stats import norm

import cardiobayes as cb
from cardiobayes.anatomy.idealised_atrium import left_atrium
from cardiobayes.mapping.site_by_site import usual_noise

from .tables import header, row, stage, timed

DRAWS, MATCHED, MISSING = 400, 40, 0.2


def main(folder=None):
    mesh, methods = left_atrium(600), {}
    header("Prepared", "CPU (s)")
    for name in ("abc", "history", "network"):
        prepared = stage(name, lambda name=name: cb.prepare_twin(mesh, folder, method=name))
        methods[name] = prepared.calibrator
    parameters, noise = methods["abc"].parameters, usual_noise(prepared.drive)
    random = np.random.default_rng(0)
    truths = parameters.values(random.standard_normal((DRAWS, 5)))
    observed = random.normal(prepared.drive(truths), noise)
    observed[random.random(observed.shape) < MISSING] = np.nan
    prior = np.diff(parameters.values(norm.ppf([[0.05] * 5, [0.95] * 5])), axis=0)[0]

    header("Method", "Draws", "Covered", *parameters.names, "Truth in the set", "ms each")
    for name, method in methods.items():
        count = MATCHED if name == "history" else DRAWS
        results, took = timed(
            lambda m=method, n=count: [
                m.infer(y, noise, seed=k) for k, y in enumerate(observed[:n])
            ]
        )
        low, high = np.swapaxes([result.interval(0.9) for result in results], 0, 1)
        covered = (low <= truths[:count]) & (truths[:count] <= high)
        widths = np.mean(high - low, axis=0) / prior
        each = (f"{c:.0%}, {w:.2f}" for c, w in zip(covered.mean(axis=0), widths, strict=True))
        kept = ""
        if name == "history":
            inside = [r.contains(t[None])[0] for r, t in zip(results, truths, strict=False)]
            kept = f"{np.mean(inside):.0%}"
        row(name, count, f"{covered.mean():.1%}", *each, kept, f"{1000 * took / count:.1f}")
    print("\nFor each parameter: the share covered, and the interval's width over the prior's.")


if __name__ == "__main__":
    main(*sys.argv[1:])
