"""Both samplers against closed forms and quadrature.

The Monte Carlo error comes from the scatter of many independent chains, so it does not rest on our
own estimate of the effective sample size.
"""

import numpy as np
import pytest
from numpy.polynomial.legendre import leggauss
from scipy import stats

import cardiobayes as cb
from cardiobayes._native import core

CHAINS = 24
SIGMAS = 5.5  # Student's t with 23 degrees passes this once in 70,000 times


@pytest.fixture(params=["nuts", "langevin"])
def options(request):
    draws = {"nuts": 500, "langevin": 2000}[request.param]
    return {"sampler": request.param, "chains": CHAINS, "draws": draws, "warmup": 200}


def polynomial(function, dim=2, order=2):
    """The surrogate that equals a polynomial function of rows of points."""
    basis = cb.Legendre(dim, order)
    xi = np.random.default_rng(0).uniform(-1, 1, (4 * len(basis), dim))
    return cb.Surrogate(basis.indices, np.linalg.lstsq(basis(xi), function(xi))[0])


def quadrature(log_density, *ranges, nodes=200):
    """Points of a box, and their shares of a density."""
    unit, weights = leggauss(nodes)
    axes = [np.interp(unit, (-1, 1), ends) for ends in ranges]
    points = np.stack(np.meshgrid(*axes, indexing="ij"), axis=-1).reshape(-1, len(axes))
    log = log_density(points)
    mass = np.exp(log - log.max()) * np.prod(np.meshgrid(*[weights] * len(axes)), axis=0).ravel()
    return points, mass / mass.sum()


def assert_expectation(values, expected):
    """`values` is (chains, draws, ...). The run must also be long enough to mean something."""
    error = values.mean(axis=1).std(axis=0, ddof=1) / np.sqrt(len(values))
    np.testing.assert_array_less(np.abs(values.mean(axis=(0, 1)) - expected), SIGMAS * error)
    np.testing.assert_array_less(error, 0.05 * values.std(axis=(0, 1)))


def assert_moments(draws, mean, covariance):
    assert_expectation(draws, mean)
    assert_expectation((draws - mean)[..., None] * (draws - mean)[..., None, :], covariance)


def assert_law(draws, points, mass):
    assert_moments(draws, mass @ points, np.cov(points.T, aweights=mass, ddof=0))


def assert_law_on_the_square(draws, log_density):
    assert_law(draws, *quadrature(log_density, (-1, 1), (-1, 1)))


def squares(residuals):
    return np.sum(residuals**2, axis=1)


def test_a_correlated_gaussian_of_very_unequal_scales(options):
    rng = np.random.default_rng(0)
    matrix = (rng.normal(size=(6, 20)) + 4 * rng.normal(size=20)) * np.logspace(0, 2, 6)[:, None]
    sd = rng.uniform(0.05, 0.2, 20)
    observed = rng.normal(rng.uniform(-0.5, 0.5, 6) @ matrix + 3, sd)
    covariance = np.linalg.inv(matrix / sd**2 @ matrix.T)
    mean = covariance @ (matrix / sd**2 @ (observed - 3))
    assert np.all(np.abs(mean) + 6 * np.sqrt(np.diag(covariance)) < 1)  # the bounds play no part
    posterior = cb.sample(polynomial(lambda xi: xi @ matrix + 3, 6, 1), observed, sd, **options)
    assert_moments(posterior.draws, mean, covariance)


def test_truncation_at_the_bounds(options):
    # On a bound, pressed far into one, cut by both, and not observed at all.
    observed, sd = np.array([1.0, -1.5, 0.3]), np.array([0.2, 0.05, 1.0])
    draws = cb.sample(polynomial(lambda xi: xi[:, :3], 4, 1), observed, sd, **options).draws
    law = stats.truncnorm((-1 - observed) / sd, (1 - observed) / sd, observed, sd)
    assert np.abs(draws).max() <= 1
    assert_moments(draws, np.append(law.mean(), 0), np.diag(np.append(law.var(), 1 / 3)))
    for level in (0.05, 0.95):
        assert_expectation(draws < np.append(law.ppf(level), 2 * level - 1), level)


def test_a_curved_ridge(options):
    def model(xi):
        return np.column_stack([xi[:, 1] - 1.5 * xi[:, 0] ** 2, xi[:, 0]])

    observed, sd = [-0.6, 0.1], [0.06, 0.4]
    if options["sampler"] == "nuts":
        options["draws"] = 20_000  # no fixed mass matrix suits both arms, so it crosses slowly
    draws = cb.sample(polynomial(model), observed, sd, **options).draws
    assert_law_on_the_square(draws, lambda xi: -squares((model(xi) - observed) / sd) / 2)


def test_two_modes_get_their_own_weights(options):
    def model(xi):
        return np.column_stack([xi[:, 0] ** 2, xi[:, 0], xi[:, 1] - xi[:, 0] / 2])

    observed, sd = [0.36, 0.3, 0.1], [0.03, 0.6, 0.1]
    draws = cb.sample(polynomial(model), observed, sd, **options).draws
    xi, mass = quadrature(lambda xi: -squares((model(xi) - observed) / sd) / 2, (-1, 1), (-1, 1))
    assert mass @ (np.abs(xi[:, 0]) < 0.2) < 1e-20  # no chain walks from one to the other
    assert_expectation(draws[..., 0] > 0, mass @ (xi[:, 0] > 0))
    assert_law(draws, xi, mass)


@pytest.mark.parametrize(("offset", "scale"), [(True, False), (False, True), (True, True)])
def test_an_unknown_offset_and_scale(options, offset, scale):
    rng = np.random.default_rng(0)
    linear, curved, sd = rng.normal(1, 1, 16), rng.normal(0, 1, 16), rng.uniform(0.3, 0.9, 16)

    def model(xi):
        return xi[:, :1] * linear + xi[:, :1] ** 2 * curved

    observed = rng.normal(model(np.array([[0.3]]))[0] + 5 * offset, 1.5 * sd)

    def log_density(points):  # of xi, the offset, and the logarithm of the scale
        shift = points[:, 1:2] if offset else 0
        log_scale = points[:, -1] if scale else 0
        misfit = squares((model(points) + shift - observed) / sd)
        return -misfit / 2 * np.exp(-2 * log_scale) - len(observed) * log_scale

    likelihood = cb.Gaussian(observed, sd, infer_offset=offset, infer_scale=scale)
    posterior = cb.run_chains(polynomial(model, 1), likelihood, cb.Prior(), **options)
    found, ranges = [posterior.draws], [(-1, 1)]
    if offset:
        found.append(posterior.nuisance["offset"]), ranges.append((2, 8))
    if scale:
        found.append(np.log(posterior.nuisance["scale"])), ranges.append((-1, 2))
    assert_law(np.dstack(found), *quadrature(log_density, *ranges, nodes=60))


def test_correlated_error_and_modes(options):
    rng = np.random.default_rng(0)
    modes, errors, observed = rng.normal(size=(2, 9)), rng.normal(size=(5, 9)), rng.normal(size=9)
    surrogate = cb.Surrogate([[1, 0], [1, 1]], np.diag([3**-0.5, 1 / 3]), modes=modes)
    likelihood = cb.Gaussian(observed, 0.7, errors=errors)
    noise = stats.multivariate_normal(observed, 0.7**2 * np.eye(9) + errors.T @ errors / 5)
    draws = cb.run_chains(surrogate, likelihood, cb.Prior(), **options).draws
    assert_law_on_the_square(draws, lambda xi: noise.logpdf(np.cumprod(xi, axis=1) @ modes))


def test_student_t_with_outliers(options):
    rng = np.random.default_rng(0)
    matrix, sd = rng.normal(size=(2, 12)), rng.uniform(0.2, 0.5, 12)
    observed = rng.normal([0.3, -0.2] @ matrix + 1, sd) + 8 * (np.arange(12) < 2)
    surrogate, likelihood = polynomial(lambda xi: xi @ matrix + 1), cb.StudentT(observed, sd, 3)
    assert_law_on_the_square(
        cb.run_chains(surrogate, likelihood, cb.Prior(), **options).draws,
        lambda xi: stats.t.logpdf(observed, 3, xi @ matrix + 1, sd).sum(axis=1),
    )


@pytest.mark.parametrize(
    ("prior", "log_prior"),
    [
        (cb.Prior(tilt=[3, -0.5]), lambda xi: xi @ [3, -0.5]),
        (
            cb.Prior.normal([0.8, -0.2], [0.3, 0.1]),
            lambda xi: -squares((xi - [0.8, -0.2]) / [0.3, 0.1]) / 2,
        ),
        (
            cb.Prior.normal(0.1, 0.2).within([0.3, -0.1], [0.5, 0.2]),
            lambda xi: -squares(([0.3, -0.1] + xi * [0.5, 0.2] - 0.1) / 0.2) / 2,
        ),
    ],
    ids=["tilted", "normal", "on a smaller box"],
)
def test_priors(options, prior, log_prior):
    surrogate = polynomial(lambda xi: xi.sum(axis=1))
    draws = cb.run_chains(surrogate, cb.Gaussian(0.2, 0.5), prior, **options).draws
    assert_law_on_the_square(draws, lambda xi: log_prior(xi) - 2 * (xi.sum(axis=1) - 0.2) ** 2)


@pytest.mark.parametrize("scale", [False, True])
def test_a_model_large_enough_to_be_steered_by_a_cheaper_one(options, scale, monkeypatch):
    basis, rng = cb.Legendre(2, 24), np.random.default_rng(0)
    sizes = 0.2 / (1 + basis.indices.sum(axis=1, keepdims=True)) ** 2.5
    coefficients = rng.normal(size=(len(basis), 320)) * sizes * 4
    observed = rng.normal(basis([0.2, -0.3]) @ coefficients)
    guides, chains = [], core.Chains
    monkeypatch.setattr(core, "Chains", lambda *parts: guides.append(parts[1]) or chains(*parts))

    surrogate = cb.Surrogate(basis.indices, coefficients)
    options["draws"] //= 2
    likelihood = cb.Gaussian(observed, 1.0, infer_scale=scale)
    draws = cb.run_chains(surrogate, likelihood, cb.Prior(), **options).draws
    assert guides[-1] is not None

    def log_density(xi):
        misfit = squares(basis(xi) @ coefficients - observed)
        return -len(observed) / 2 * np.log(misfit) if scale else -misfit / 2

    assert_law(draws, *quadrature(log_density, (-1, 1), (-1, 1), nodes=80))
