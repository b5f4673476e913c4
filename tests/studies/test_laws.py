import numpy as np
import pytest
from scipy import stats

import cardiobayes as cb
from cardiobayes.studies.laws import DELAY, SPEED, law_of

LEVELS = np.array([0.05, 0.3, 0.5, 0.8, 0.95])


@pytest.mark.parametrize(
    ("given", "kind", "power", "expected"),
    [
        ((0.2, 1.0), SPEED, 1, 0.2 + 0.8 * LEVELS),
        ((0.2, 1.0), SPEED, 2, np.sqrt(0.04 + 0.96 * LEVELS)),
        ((-10, 30), DELAY, 1, -10 + 40 * LEVELS),
        (cb.Normal(0.7, 0.1), SPEED, 1, stats.truncnorm(-4, 4, 0.7, 0.1).ppf(LEVELS)),
        (cb.Normal(0.7, 0.1, (0.6, 1)), SPEED, 2, stats.truncnorm(-1, 3, 0.7, 0.1).ppf(LEVELS)),
        (cb.Normal(5, 10), DELAY, 1, stats.truncnorm(-4, 4, 5, 10).ppf(LEVELS)),
        (cb.LogNormal(0.6, 0.4), SPEED, 1, 0.6 * np.exp(0.4 * stats.truncnorm(-3, 3).ppf(LEVELS))),
    ],
)
def test_the_sampler_draws_each_prior_as_stated(given, kind, power, expected):
    law = law_of("it", given, kind, power)
    np.testing.assert_allclose(law.quantiles(LEVELS), expected, atol=2e-3 * np.ptp(expected))
    silent = cb.Gaussian([0.0], 1.0)
    draws = cb.run_chains(cb.Surrogate([[0]], [[0.0]]), silent, law.prior, draws=3000).draws
    below = np.mean(law.value(draws.reshape(-1, 1)) < expected, axis=0)
    np.testing.assert_allclose(below, LEVELS, atol=0.03)


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ((1.0, 0.2), r"give \[lowest, highest\] in m/s"),
        ((30, 80), "at most 20"),
        ((0, 1), "above 0"),
        (cb.Normal(0.7, 0), "the sd of it"),
        (cb.Normal(0.7, 0.1, (0.8, 1)), "range around its centre"),
        (cb.LogNormal(-1, 0.3), "the median of it"),
    ],
)
def test_a_bad_prior_is_named(given, message):
    with pytest.raises(cb.InputError, match=message):
        law_of("it", given, SPEED)
