"""Twenty chosen points against twenty random ones: python -m benches.validation.next_points [N]

A sparse map is personalised, then again with each set of further points. The gain is the fall in
half the log determinant of the posterior's covariance.
"""

import sys

import numpy as np

import cardiobayes as cb
from cardiobayes.anatomy.idealised import left_ventricle
from cardiobayes.studies.demo import simulated_case

from .patients import each, part_of, with_map
from .tables import header, row


def gains(case, start, seed, count=20, random_sets=3):
    """The predicted gain of the chosen points, their true gain, and that of each random set."""
    whole, surrogate = case.maps[0].lat_map, cb.prepare(case, threads=1)

    def fitted(more):
        rows = np.r_[np.arange(start), start + more]
        mapped = with_map(case, part_of(whole, rows))
        return cb.personalise(mapped, surrogate=surrogate, seed=seed, threads=1)

    def bits(result):
        draws = [result.draws[name].ravel() for name in result.model.names]
        return np.linalg.slogdet(np.cov(draws))[1] / (2 * np.log(2))

    first, rng = fitted(np.arange(0)), np.random.default_rng(seed)
    advice = cb.advise(first, count, candidates=part_of(whole, slice(start, None)), threads=1)
    sets = [advice.chosen] + [
        rng.choice(len(whole) - start, count, False) for _ in range(random_sets)
    ]
    return advice.chosen_gain.sum(), *(bits(first) - bits(fitted(more)) for more in sets)


def _patient(seed):
    return gains(simulated_case(seed, left_ventricle(5.0), points=1500)[0], 100, seed)


def main(patients=5):
    header("Patient", "Chosen: predicted bits", "Gained", "Three random sets gained")
    for seed, (predicted, chosen, *random) in enumerate(each(_patient, range(int(patients)))):
        row(seed, f"{predicted:.1f}", f"{chosen:.1f}", ", ".join(f"{g:.1f}" for g in random))


if __name__ == "__main__":
    main(*sys.argv[1:])
