"""Every instruction-set level that was built gives the same answers, each in its own process."""

import os
import subprocess
import sys
from importlib.util import find_spec

import numpy as np
import pytest

import cardiobayes as cb
import every_kernel
from cardiobayes._native import LEVELS

LOWER = [
    level
    for level in LEVELS[: LEVELS.index(cb.instruction_set)]
    if find_spec(f"cardiobayes._core_{level}")
]


def posteriors():
    rng = np.random.default_rng(0)
    xi = rng.uniform(-1, 1, (200, 5))
    y = np.exp(xi @ rng.uniform(-0.3, 0.3, (5, 7)))
    surrogate, found = cb.Surrogate.fit(xi, y, order=5), []
    for sampler in ("nuts", "langevin"):
        posterior = cb.sample(surrogate, y[0], 0.1, draws=2000, sampler=sampler)
        draws = np.vstack(posterior.draws)
        found.append([draws.mean(axis=0), draws.var(axis=0) / posterior.ess])
    return np.swapaxes(found, 0, 1)


def run_at(level, *arguments):
    return subprocess.run(
        [sys.executable, *arguments],
        env=os.environ | {"CARDIOBAYES_SIMD": level},
        capture_output=True,
        text=True,
    )


@pytest.mark.parametrize("level", LOWER)
def test_a_lower_level_gives_the_same_answers(level, tmp_path):
    finished = run_at(level, every_kernel.__file__, tmp_path / "answers.npz")
    assert finished.returncode == 0, finished.stderr
    theirs = dict(np.load(tmp_path / "answers.npz"))
    assert theirs["level"] == level
    for name, ours, slack in every_kernel.answers():
        np.testing.assert_allclose(theirs[name], ours, rtol=0, atol=slack, err_msg=name)


@pytest.mark.parametrize("level", LOWER)
def test_a_lower_level_samples_the_same_posterior(level, tmp_path):
    finished = run_at(level, __file__, tmp_path / "posteriors.npy")
    assert finished.returncode == 0, finished.stderr
    (mean, variance), theirs = posteriors(), np.load(tmp_path / "posteriors.npy")
    assert np.all(np.abs(mean - theirs[0]) < 4.5 * np.sqrt(variance + theirs[1]))


def test_an_unknown_level_is_refused():
    finished = run_at("avx9", "-c", "import cardiobayes")
    assert "CARDIOBAYES_SIMD is 'avx9'; set it to one of baseline, v3, v4" in finished.stderr


if __name__ == "__main__":
    np.save(sys.argv[1], posteriors())
