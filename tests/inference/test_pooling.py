"""The hierarchical estimate, against closed forms and simulated populations."""

import numpy as np
import pytest
from scipy import stats

from cardiobayes.inference.pooling import Evidence, pool_evidence

BOUNDS = np.array([-6.0, 6.0])
LEVELS = (np.arange(4000) + 0.5) / 4000


def subject(measured, sd, prior_mean=0.0, prior_sd=np.inf, bounds=BOUNDS, levels=LEVELS):
    """From the exact posterior of a normal measurement under a normal prior."""
    precision = sd**-2 + prior_sd**-2
    mean, width = (measured / sd**2 + prior_mean / prior_sd**2) / precision, precision**-0.5
    draws = stats.truncnorm.ppf(levels, *(bounds - mean) / width, mean, width)
    return [Evidence.of(draws, bounds, lambda x: -(((x - prior_mean) / prior_sd) ** 2) / 2)]


@pytest.mark.parametrize("count", [8, 30, 500])
def test_sharp_measurements_give_students_law(count):
    values = np.random.default_rng(count).normal(0.4, 0.2, count)
    found = pool_evidence([subject(value, 0.004) for value in values])
    scatter, dof = count * values.var(), count - 2
    assert found.mean == pytest.approx(values.mean(), abs=0.002)
    following = stats.t(dof, scale=np.sqrt(scatter * (1 + 1 / count) / dof))
    assert found.sd == pytest.approx(following.std(), rel=0.01)
    spread = np.sqrt(scatter / stats.chi2.ppf([0.95, 0.5, 0.05], dof))
    np.testing.assert_allclose(found.spread, spread, rtol=0.02)
    centre = stats.t.ppf([0.05, 0.5, 0.95], dof, values.mean(), np.sqrt(scatter / count / dof))
    np.testing.assert_allclose(found.centre, centre, atol=0.03 * np.ptp(centre))


def test_each_subjects_prior_and_width_are_taken_out():
    """The normal hierarchy integrates in closed form, up to one sum over tau."""
    rng = np.random.default_rng(1)
    sds = rng.uniform(0.05, 0.5, 60)
    measured = rng.normal(0.4, np.hypot(0.2, sds))
    tau = np.linspace(0, 2, 2001)[:, None]
    weights = 1 / (tau**2 + sds**2)
    total = weights.sum(axis=1)
    mu = weights @ measured / total
    log = (np.log(weights) - weights * (measured - mu[:, None]) ** 2).sum(axis=1) - np.log(total)
    chance = np.exp((log - log.max()) / 2)
    mean = np.average(mu, weights=chance)
    sd = np.sqrt(np.average((mu - mean) ** 2 + tau[:, 0] ** 2 + 1 / total, weights=chance))

    subjects = [subject(x, s, -0.5, 0.8) for x, s in zip(measured, sds, strict=True)]
    found = pool_evidence(subjects)
    assert found.mean == pytest.approx(mean, abs=0.01) and found.sd == pytest.approx(sd, rel=0.04)
    medians = [np.median(own[0].edges) for own in subjects]
    assert abs(np.mean(medians) - mean) > 0.08  # so the prior had to be taken out


def test_subjects_who_only_repeat_their_priors_change_nothing():
    told = [subject(x, 0.05) for x in np.linspace(0, 0.8, 8)]
    narrow = np.array([-2.0, 2.0])
    mute = [subject(0, 1e6, -0.4, 0.6, narrow), subject(0, 1e3, bounds=narrow)] * 10
    alone, together = pool_evidence(told), pool_evidence(told + mute)
    assert together.mean == pytest.approx(alone.mean, abs=0.01)
    assert together.sd == pytest.approx(alone.sd, rel=0.03)
    assert pool_evidence(mute[1::2]).sd > np.ptp(narrow) / 2  # as good as flat


def test_several_values_of_one_subject_count_once():
    subjects = [subject(x, 0.1) for x in (0.1, 0.3, 0.4, 0.45, 0.8)]
    assert pool_evidence([17 * own for own in subjects]).sd == pytest.approx(
        pool_evidence(subjects).sd, rel=0.01
    )


def test_the_prior_of_a_small_cohort_holds_the_next_subject():
    """By its law and not by a draw of it, which leaves little Monte Carlo error."""
    rng, covered, naive = np.random.default_rng(2), [], []
    for _ in range(25):
        measured = rng.normal(0, np.hypot(0.3, 0.1), 6)
        found = pool_evidence([subject(x, 0.1, levels=rng.random(1000)) for x in measured])
        for shares, law in ((covered, (found.mean, found.sd)), (naive, stats.norm.fit(measured))):
            shares.append(np.diff(stats.norm.cdf(stats.norm.interval(0.9, *law), 0, 0.3))[0])
    assert np.mean(covered) > 0.9 > np.mean(naive)
