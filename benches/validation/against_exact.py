"""The default route, and the paper's recipe, beside sampling on the solver itself.

python -m benches.validation.against_exact [PATIENTS]
"""

import sys
from time import process_time

import numpy as np

import cardiobayes as cb
from cardiobayes.anatomy.idealised import left_ventricle
from cardiobayes.studies.demo import simulated_case
from cardiobayes.studies.fitting import Fitting
from cardiobayes.studies.model import ActivationModel

from .patients import each
from .tables import header, row


def papers_recipe(case, seed):
    """1,000 runs over the prior, order 4, and a Gaussian likelihood that ignores the error."""
    model = ActivationModel(case)
    fitting = Fitting(model, seed, 1, None)
    xi = np.random.default_rng(seed).uniform(-1, 1, (1000, model.dim))
    surrogate = cb.Surrogate.fit(xi, fitting.times(xi), order=4, threads=1)
    likelihood = cb.Gaussian(fitting.maps[0].lat, fitting.noise[0].sd, infer_offset=True)
    posterior = cb.run_chains(surrogate, likelihood, model.prior, seed=seed, threads=1)
    values = model.values(np.vstack(posterior.draws), model.names)
    return dict(zip(model.names, values.T, strict=True)) | {
        "time_zero": posterior.nuisance["offset"]
    }


def differences(draws, exact):
    """The largest shift of a mean in exact sd, and the least and greatest ratio of sd."""
    shifts = [
        abs(own.mean() - exact[name].mean()) / exact[name].std() for name, own in draws.items()
    ]
    ratios = [own.std() / exact[name].std() for name, own in draws.items()]
    return max(shifts), min(ratios), max(ratios)


def _patient(seed):
    case, seconds = simulated_case(seed, left_ventricle(4.0), points=500)[0], []
    results = []
    for exact in (False, True):
        start = process_time()
        results.append(cb.personalise(case, exact=exact, seed=seed, threads=1))
        seconds.append(process_time() - start)
    compared = [
        differences(d, results[1].draws) for d in (results[0].draws, papers_recipe(case, seed))
    ]
    return (
        seed,
        *(text for c in compared for text in (f"{c[0]:.2f}", f"{c[1]:.2f} to {c[2]:.2f}")),
        "{:.0f}, {:.0f}".format(*seconds),
        all(result.converged for result in results),
    )


def main(patients=5):
    header(
        "Patient",
        "Default: shift",
        "sd ratio",
        "Paper's: shift",
        "sd ratio",
        "CPU s: default, exact",
        "Converged",
    )
    for cells in each(_patient, range(int(patients))):
        row(*cells)


if __name__ == "__main__":
    main(*sys.argv[1:])
