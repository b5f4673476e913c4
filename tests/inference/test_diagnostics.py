import numpy as np
import pytest
from scipy.signal import lfilter

import cardiobayes as cb
from cardiobayes.inference.diagnostics import ess, rhat

pytestmark = pytest.mark.filterwarnings(r"ignore:\s*ArviZ is undergoing")


def autoregressive(memory, shape, seed=0):
    return lfilter([1], [1, -memory], np.random.default_rng(seed).normal(size=shape), axis=1)


CHAINS = {
    "independent": autoregressive(0, (4, 500)),
    "sticky": autoregressive(0.95, (4, 1000)),
    "antithetic": autoregressive(-0.7, (4, 500)),
    "a random walk": autoregressive(1, (3, 200)),
    "of odd length": autoregressive(0.5, (2, 333)),
    "short": autoregressive(0.3, (4, 9)),
    "shortest": autoregressive(0, (2, 4)),
    "apart": autoregressive(0.5, (4, 300)) + np.arange(4)[:, None],
    "of unequal spread": autoregressive(0.5, (4, 300)) * np.arange(1, 5)[:, None],
    "heavy-tailed": np.sinh(3 * autoregressive(0.5, (4, 300))),
    "tied": autoregressive(0.8, (4, 300)).round(),
}


@pytest.mark.parametrize("name", CHAINS)
def test_both_agree_with_arviz(name):
    import arviz

    draws = CHAINS[name]
    assert rhat(draws) == pytest.approx(float(arviz.rhat(draws)), rel=1e-9)
    assert ess(draws) == pytest.approx(float(arviz.ess(draws)), rel=1e-9)


@pytest.mark.parametrize("memory", [-0.3, 0.0, 0.8])
def test_the_effective_size_of_an_autoregression(memory):
    sizes = ess(autoregressive(memory, (4, 2000, 20)))
    assert sizes.mean() == pytest.approx(8000 * (1 - memory) / (1 + memory), rel=0.07)


def test_trailing_axes_are_separate_variables():
    draws = autoregressive(0.5, (2, 50, 3, 2))
    for statistic in (rhat, ess):
        assert statistic(draws).shape == (3, 2)
        assert statistic(draws)[2, 0] == statistic(draws[:, :, 2, 0])
        assert statistic(draws[:, :, :0]).shape == (0, 2)


def test_drifting_and_frozen_chains_do_not_pass():
    assert rhat(autoregressive(0, (1, 400)) + np.linspace(0, 3, 400)) > 1.1
    assert not rhat(np.ones((4, 100))) <= 1.01
    assert not rhat(np.ones((4, 100)) * np.arange(4)[:, None]) <= 1.01


@pytest.mark.parametrize(
    "draws", [np.zeros(10), np.zeros((4, 3)), np.zeros((0, 10)), np.full((2, 10), np.nan)]
)
def test_bad_draws_are_refused(draws):
    for statistic in (rhat, ess):
        with pytest.raises(cb.InputError, match="draws"):
            statistic(draws)
