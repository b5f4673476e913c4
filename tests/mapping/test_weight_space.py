import numpy as np
import pytest
from scipy.integrate import quad
from scipy.special import gamma, kv, ndtri
from scipy.stats import multivariate_normal, rice

import cardiobayes as cb
from cardiobayes.anatomy.fem import shape_gradients
from cardiobayes.anatomy.idealised import block
from cardiobayes.anatomy.idealised_atrium import left_atrium
from cardiobayes.mapping import noise
from cardiobayes.mapping.blend import share_of_second
from cardiobayes.mapping.gradients import Gradients
from cardiobayes.mapping.hyperparameters import newton, quadrature
from cardiobayes.mapping.shell import Shell
from cardiobayes.mapping.sites import HeldOut
from cardiobayes.mapping.spectrum import Spectrum
from cardiobayes.mapping.weight_space import Prior, Regression

LOGS = np.log([1.7, 3.0, 1.3])


@pytest.mark.parametrize("nu", [1.5, 2.5, np.inf])
def test_a_spectrum_integrates_to_the_variances_of_field_and_slope(nu):
    def density(value):
        return np.exp(Spectrum(np.array([value]), nu).log_variances(*LOGS[:2])[0][0]) / (4 * np.pi)

    assert quad(density, 0, np.inf)[0] == pytest.approx(1.7**2)
    of_slope = quad(lambda value: value * density(value) / 2, 0, np.inf)[0]
    assert of_slope == pytest.approx(1.7**2 / (1 - 1 / nu) / 3**2)
    assert quad(density, 0.4, np.inf)[0] == pytest.approx(
        Spectrum(np.array([0.4]), nu).tail(1.7, 3)
    )


@pytest.mark.parametrize("nu", [1.5, np.inf])
def test_the_basis_gives_the_matern_kernel_on_a_sheet(nu):
    sheet, middle = block((41, 41)), 20 * 41 + 20
    basis = cb.Eigenbasis(sheet, 256)
    variances = np.exp(Spectrum(basis.values, nu).log_variances(0.0, np.log(6))[0])
    x = np.linalg.norm(sheet.points - sheet.points[middle], axis=1) / 6 + 1e-9
    if np.isinf(nu):
        kernel = np.exp(-(x**2) / 2)
    else:
        kernel = 2 ** (1 - nu) / gamma(nu) * (3**0.5 * x) ** nu * kv(nu, 3**0.5 * x)
    assert np.abs(basis.vectors @ (variances * basis.vectors[middle]) - kernel).max() < 0.025


@pytest.fixture(params=[1.5, np.inf])
def problem(request):
    """A regression, and the same as a dense Gaussian process."""
    random = np.random.default_rng(0)
    design, y = random.standard_normal((25, 12)), 5 * random.standard_normal(25)
    variance, spectrum = random.uniform(0.5, 2, 25), Spectrum(np.arange(10) / 9, request.param)
    prior = Prior(spectrum, (1.0, 2.0), 0.8, True)

    def dense(logs):
        weights = np.diag(np.r_[9.0, 16.0, np.exp(spectrum.log_variances(*logs[:2])[0])])
        return weights, design @ weights @ design.T + np.diag(variance * np.exp(2 * logs[2]))

    def objective(logs):
        away = (logs - prior.start)[:2] / 0.8
        data = multivariate_normal(cov=dense(logs)[1]).logpdf(y)
        return away @ away / 2 + noise.penalty(logs[2], True)[0] - data

    return Regression(design, y, variance, np.array([3.0, 4.0]), prior), design, y, dense, objective


def test_weights_agree_with_the_dense_process(problem):
    regression, design, y, dense, _ = problem
    weights, (prior, data) = regression.at(LOGS), dense(LOGS)
    gain = prior @ design.T @ np.linalg.inv(data)
    assert np.allclose(weights.mean, gain @ y)
    assert np.allclose(weights.root @ weights.root.T, prior - gain @ design @ prior)

    held_out, rest = regression.leave_one_out(weights), np.arange(1, 25)
    from_rest = np.linalg.solve(data[1:, 1:], data[rest, 0])
    assert held_out.residual[0] == pytest.approx(y[0] - from_rest @ y[rest])
    assert held_out.sd[0] ** 2 == pytest.approx(data[0, 0] - from_rest @ data[rest, 0])


def test_the_evidence_and_its_gradient(problem):
    regression, *_, objective = problem
    value, gradient = regression.objective(LOGS)
    change = value - regression.objective(LOGS / 2)[0]
    assert change == pytest.approx(objective(LOGS) - objective(LOGS / 2))
    slopes = [(objective(LOGS + step) - objective(LOGS - step)) / 2e-5 for step in 1e-5 * np.eye(3)]
    assert gradient == pytest.approx(slopes, rel=1e-5)


def test_averaging_matches_a_grid_over_the_hyperparameters(problem):
    regression, *_ = problem
    best = regression.learn(LOGS)
    axes = np.linspace(-1, 1, 9)[:, None] * [2.2, 2.2, 0.7] + best.logs
    grid = np.reshape(np.meshgrid(*axes.T), (3, -1)).T
    mass = np.exp([-regression.objective(logs)[0] for logs in grid])
    each = [regression.at(logs) for logs in grid]
    exact = mass @ [(w.root**2).sum(axis=1) + (w.mean - best.mean) ** 2 for w in each] / mass.sum()
    averaged, fixed = ((w.root**2).sum(axis=1) for w in (regression.averaged(best), best))
    assert np.abs(averaged - exact).sum() < 0.5 * np.abs(fixed - exact).sum()


def test_newton_and_quadrature_are_exact_for_a_normal_law():
    law = multivariate_normal([1.0, -2.0], [[0.5, 0.3], [0.3, 0.4]])
    mode, hessian = newton(lambda x: -law.logpdf(x), np.zeros(2), np.array([[-9.0, 9.0]] * 2))
    points, weights = quadrature(lambda x: -law.logpdf(x), mode, hessian)
    assert np.allclose(mode, law.mean)
    assert np.allclose(np.cov(points.T, aweights=weights, ddof=0), law.cov)


def speed_quantiles(mean, covariance, probabilities):
    law = Gradients(np.zeros((2, 1, 3)), np.c_[mean].astype(float), np.c_[covariance])
    return law.speed_quantiles(np.array(probabilities))[0]


def test_an_isotropic_gradient_gives_rices_quantiles():
    found = speed_quantiles([0.6, 0.8], [0.04, 0, 0.04], [0.025, 0.5, 0.975])
    assert found == pytest.approx([0.7098, 0.9805, 1.5793], rel=1e-3)
    levels = np.linspace(0.01, 0.99, 99)
    for ratio in (0.0, 0.5, 1.0, 2.0, 3.0, 100.0):
        found = speed_quantiles([ratio, 0], [1.0, 0, 1.0], levels)
        assert found == pytest.approx(1 / rice(ratio).ppf(1 - levels), rel=0.025)


def test_quantiles_of_any_gradient_have_their_probability():
    random, levels = np.random.default_rng(0), np.array([0.025, 0.25, 0.5, 0.75, 0.975])
    white = random.standard_normal((2, 50_000))
    for _ in range(100):
        root = random.standard_normal((2, 2)) * 10 ** random.uniform(-2, 0.5, 2)
        mean = random.standard_normal(2)
        speeds = 1 / np.hypot(*(mean[:, None] + root @ white))
        found = speed_quantiles(mean, (root @ root.T).ravel()[[0, 1, 3]], levels)
        scores = ndtri(np.mean(speeds[:, None] < found, axis=0))
        assert np.abs(scores - ndtri(levels)).max() < 0.15
    assert speed_quantiles([2.0, 0], [0.0, 0, 0], [0.01, 0.99]) == pytest.approx(0.5)


def test_the_gradients_law_follows_the_hat_functions():
    shell, random = Shell(left_atrium(300)), np.random.default_rng(0)
    fields = random.standard_normal((len(shell.points), 20)).astype(np.float32)
    law = Gradients.of(shell, fields[:, 0].astype(float), fields[:, 1:].copy(), None)
    hats = shape_gradients(shell.points, shell.triangles)[0]
    exact = np.einsum("nkx,nkf->fnx", hats, fields[shell.triangles])
    x, y = np.einsum("fnx,anx->afn", exact[1:], law.axes)
    assert np.allclose(law.mean, exact[0])
    assert np.allclose(law.covariance, np.sum([x * x, x * y, y * y], axis=1), atol=1e-5)


def test_models_are_mixed_only_where_that_helps():
    one, other = np.random.default_rng(0).standard_normal((2, 400))
    good, bad = HeldOut(one, np.ones(400)), HeldOut(3 * one + other, np.full(400, 3.2))
    assert (share_of_second(good, bad), share_of_second(bad, good)) == (0, 1)
    sd = np.tile([0.5, 2.0], 200)  # each is poor at half of the points
    halves = HeldOut(sd * one, np.ones(400)), HeldOut(sd[::-1] * other, np.ones(400))
    assert share_of_second(*halves) == pytest.approx(0.5, abs=0.1)


def test_one_wild_point_does_not_choose_the_model():
    one, other = np.random.default_rng(0).standard_normal((2, 400))
    wild = 200 * np.eye(400)[0]  # least squares would give the second no weight at all
    share = share_of_second(HeldOut(one, np.ones(400)), HeldOut(other + wild, 1 + wild))
    assert 0.3 < share < 0.5
