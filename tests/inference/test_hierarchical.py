"""The low-rank likelihood, against quadrature with its dense covariance."""

import numpy as np
import pytest
from scipy.special import softmax

import cardiobayes as cb
from cardiobayes.inference.hierarchical import Group, Hierarchical, Size

COUNT, SCALE, AMPLITUDE = 25, Size(1.2, 0.5), Size(0.7, 0.8)
RNG = np.random.default_rng(0)
SITES, SD = np.linspace(0, 1, COUNT), RNG.uniform(0.3, 0.6, COUNT)
ERRORS, PATTERNS = RNG.normal(0, 0.2, (2, COUNT)), np.cos(np.outer([3, 6, 9, 12], SITES))
CURVE = cb.Surrogate([[0], [1], [2]], [SITES, np.sin(5 * SITES), 0.3 * SITES**2])
OBSERVED = RNG.normal(CURVE([0.2]) + 4 + RNG.normal(size=4) @ PATTERNS, SD)


class Direct:
    """`CURVE` as a simulator."""

    dim, outputs = 1, COUNT

    def __call__(self, xi, threads=None):
        return CURVE(xi, 1)

    def linearise(self, xi):
        class Run:
            outputs = CURVE(xi, 1)

            def slopes(self):
                return CURVE.basis.gradient(xi).T @ CURVE.coefficients

            def pull_back(self, weights):
                return self.slopes() @ weights

        return Run()


def moments(kept=slice(None)):
    """The mean and sd of the input, the log scale, the log amplitude and the offset."""
    xi, z = np.linspace(-1, 1, 201)[1::2], np.linspace(-5, 5, 41)
    residuals, rows = (OBSERVED - CURVE(xi[:, None]))[:, kept], []
    for u in z:
        for w in z:
            s, a = (p.median * np.exp(p.log_sd * v) for p, v in ((SCALE, u), (AMPLITUDE, w)))
            covariance = s**2 * (np.diag(SD**2) + ERRORS.T @ ERRORS) + a**2 * PATTERNS.T @ PATTERNS
            precision = np.linalg.inv(covariance[kept, kept])
            total = precision.sum()
            offset = residuals @ precision.sum(axis=0) / total
            misfit = np.sum(residuals @ precision * residuals, axis=1) - total * offset**2
            log = np.linalg.slogdet(precision)[1] - np.log(total) - misfit - u**2 - w**2
            rows.append(np.broadcast_arrays(log / 2, xi, np.log(s), np.log(a), offset, 1 / total))
    log, *values, leeway = np.hstack(rows)
    mean, weight = np.array(values) @ softmax(log), softmax(log)
    variance = (np.array(values).T - mean).T ** 2 @ weight + [0, 0, 0, leeway @ weight]
    return mean, np.sqrt(variance)


def check(posterior, expected):
    found = posterior.nuisance
    draws = [posterior.draws[..., 0], *np.log([found["scale.0"], found["amplitude.0"]])]
    draws, (mean, sd) = np.array([*draws, found["offset.0"]]), expected
    assert posterior.converged
    assert np.all(np.abs(draws.mean(axis=(1, 2)) - mean) < 4 * sd / np.sqrt(posterior.ess))
    np.testing.assert_allclose(draws.std(axis=(1, 2)), sd, rtol=0.08)


@pytest.mark.parametrize(
    ("model", "sampler"), [(CURVE, "nuts"), (CURVE, "langevin"), (Direct(), "nuts")]
)
def test_the_posterior_is_that_of_the_dense_covariance(model, sampler):
    likelihood = Hierarchical([Group(OBSERVED, SD, ERRORS, PATTERNS, SCALE, AMPLITUDE)])
    check(cb.run_chains(model, likelihood, cb.Prior(), sampler=sampler), moments())


def test_a_point_that_is_not_trusted_might_as_well_be_absent():
    wrong = OBSERVED + 100 * (np.arange(COUNT) < 5)
    group = Group(wrong, SD, ERRORS, PATTERNS, SCALE, AMPLITUDE, np.arange(COUNT) >= 5)
    check(cb.run_chains(CURVE, Hierarchical([group]), cb.Prior()), moments(slice(5, None)))


def test_groups_have_their_own_offsets_and_share_the_inputs():
    slope, none = SITES - SITES.mean(), np.empty((0, COUNT))
    line = cb.Surrogate([[1]], [np.tile(slope, 2) / np.sqrt(3)])
    groups = [Group(0.1 * slope + shift, 0.2, none, none, Size(), Size()) for shift in (-7, 30)]
    posterior = cb.run_chains(line, Hierarchical(groups), cb.Prior())
    assert posterior.draws.mean() == pytest.approx(0.1, abs=0.01)
    assert posterior.draws.std() == pytest.approx(0.2 / np.sqrt(2 * slope @ slope), rel=0.07)
    offsets = [posterior.nuisance[f"offset.{k}"].mean() for k in range(2)]
    assert offsets == pytest.approx([-7, 30], abs=0.01)
