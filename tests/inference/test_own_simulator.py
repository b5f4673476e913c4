import runpy
from pathlib import Path

import numpy as np

ROOT = Path(__file__).resolve().parents[2]


def test_the_example_finds_the_posterior_of_the_simulator_itself():
    example = runpy.run_path(ROOT / "examples/own_simulator.py")
    posterior, draws = example["posterior"], example["draws"]
    assert posterior.converged

    axes = np.linspace(example["LOW"], example["HIGH"], 61).T
    grid = np.reshape(np.meshgrid(*axes), (3, -1, 1))
    residuals = (example["simulate"](grid) - example["observed"]) / example["NOISE_SD"]
    mass = np.exp(-np.sum(residuals**2, axis=1) / 2)
    mean = np.average(grid[..., 0], axis=1, weights=mass)
    sd = np.sqrt(np.diag(np.cov(grid[..., 0], aweights=mass, ddof=0)))
    error = 5 * sd / np.sqrt(posterior.ess)
    np.testing.assert_array_less(np.abs(draws.mean(axis=0) - mean), error)
    np.testing.assert_array_less(np.abs(draws.std(axis=0) - sd), error)
