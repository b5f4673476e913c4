import numpy as np
import pytest

import cardiobayes as cb


def rms(values, axis=None):
    return np.sqrt(np.mean(values**2, axis=axis))


def uniform(runs, dim, seed=0):
    return np.random.default_rng(seed).uniform(-1, 1, (runs, dim))


def kinked(xi, outputs=30):
    """No polynomial fits this, and each output is a different function."""
    return np.abs(xi @ np.random.default_rng(1).normal(size=(xi.shape[1], outputs)) + 0.5)


def planted(basis, count, magnitudes, outputs=4):
    """Coefficients on terms drawn at random, most of which are of the highest degree."""
    rng = np.random.default_rng(2)
    coefficients = np.zeros((len(basis), outputs))
    for column in coefficients.T:
        sizes = 10 ** rng.uniform(*magnitudes, count) * rng.choice([-1, 1], count)
        column[rng.choice(len(basis), count, replace=False)] = sizes
    return coefficients


def on_all_terms(surrogate, basis):
    row_of = {tuple(term): row for row, term in enumerate(basis.indices.tolist())}
    coefficients = np.zeros((len(basis), surrogate.outputs))
    coefficients[[row_of[tuple(term)] for term in surrogate.indices]] = surrogate.coefficients
    return coefficients


@pytest.mark.parametrize(
    ("dim", "order", "runs", "count"), [(22, 4, 600, 15), (10, 4, 300, 15), (4, 8, 250, 8)]
)
@pytest.mark.parametrize("kind", ["alike", "over three decades", "behind a trend"])
def test_a_planted_expansion_is_recovered_from_fewer_runs_than_terms(dim, order, runs, count, kind):
    basis, xi = cb.Legendre(dim, order), uniform(runs, dim)
    truth = planted(basis, count, (-3, 0) if kind == "over three decades" else (-0.3, 0.3))
    if kind == "behind a trend":
        truth[1] = 30
    surrogate = cb.Surrogate.fit(xi, basis(xi) @ truth, order)
    np.testing.assert_allclose(on_all_terms(surrogate, basis), truth, atol=1e-10)
    assert surrogate.validation_error.max() < 1e-10


def test_with_noise_it_comes_close_to_knowing_the_terms():
    basis, xi, count, sd = cb.Legendre(10, 4), uniform(400, 10), 12, 0.05
    truth = planted(basis, count, (-0.3, 0.3), outputs=20)
    y = np.random.default_rng(3).normal(basis(xi) @ truth, sd)
    miss = on_all_terms(cb.Surrogate.fit(xi, y), basis) - truth
    # Least squares on the right terms errs by sd sqrt(count / runs); finding them costs the rest.
    bound = sd * np.sqrt(count / len(xi) * np.log(len(basis)))
    assert rms(np.linalg.norm(miss, axis=0)) < bound


def test_a_smooth_function_converges_to_its_known_series():
    # exp(a x) has the coefficients sqrt(2n + 1) i_n(a), in modified spherical Bessel functions.
    from scipy.special import spherical_in

    rates, basis, xi = np.array([0.9, 0.5, 0.2]), cb.Legendre(3, 8), uniform(400, 3)
    series = np.sqrt(2 * basis.indices + 1) * spherical_in(basis.indices, rates)
    found = on_all_terms(cb.Surrogate.fit(xi, np.exp(xi @ rates), 8), basis)
    np.testing.assert_allclose(found[:, 0], series.prod(axis=1), atol=1e-5)


@pytest.mark.parametrize("rank", [None, 8])
def test_the_held_out_error_foretells_the_error_on_new_runs(rank):
    fresh, stated, actual = uniform(3000, 6, seed=99), [], []
    for seed in range(8):
        xi = uniform(400, 6, seed)
        surrogate = cb.Surrogate.fit(xi, kinked(xi), 5, rank=rank, seed=seed)
        stated.append(np.mean(surrogate.validation_error**2))
        actual.append(np.mean((surrogate(fresh) - kinked(fresh)) ** 2))
    # The refit has a sixth more runs, which lowers the error; the choice of tolerance flatters it.
    assert 0.9 < np.sqrt(np.mean(stated) / np.mean(actual)) < 1.25


def test_noise_is_not_mistaken_for_signal():
    xi, y = uniform(200, 8), np.random.default_rng(1).normal(size=(200, 60))
    surrogate = cb.Surrogate.fit(xi, y)
    assert rms(surrogate.errors) == pytest.approx(1, abs=0.1)
    assert rms(surrogate(uniform(500, 8, seed=1))) < 0.3


@pytest.mark.parametrize("rank", [None, 2])
def test_errors_are_simulator_minus_surrogate_on_the_rows_held_out(rank):
    xi, rows = uniform(120, 3), [5, 17, 60, 61, 119]
    y = xi @ np.arange(12.0).reshape(3, 4)
    shifts = np.outer([1, -2, 3, -4, 5], [1e-2, 0, 0, 2e-2])
    y[rows] += shifts
    errors = cb.Surrogate.fit(xi, y, 2, rank=rank, validation=rows).errors
    np.testing.assert_allclose(errors, shifts, atol=1e-2)
    assert np.all(errors[:, 3] * shifts[:, 3] > 0)


@pytest.mark.parametrize("outputs", [20, 300])  # fewer and more than the runs
def test_outputs_of_low_rank_lose_nothing_to_compression(outputs):
    basis, xi, fresh = cb.Legendre(4, 2), uniform(100, 4), uniform(20, 4, seed=1)
    rng = np.random.default_rng(1)
    truth = rng.normal(size=(len(basis), 3)) @ rng.normal(size=(3, outputs))
    truth[0] = rng.normal(100, 1, outputs)
    surrogate = cb.Surrogate.fit(xi, basis(xi) @ truth, 3, rank=3)
    np.testing.assert_allclose(surrogate(fresh), basis(fresh) @ truth, atol=1e-9)


def test_more_outputs_than_one_batch_keep_their_order():
    xi, slopes = uniform(30, 2), np.arange(1100.0)
    surrogate = cb.Surrogate.fit(xi, np.outer(xi[:, 0], slopes), 1)
    np.testing.assert_allclose(surrogate([1, 0]), slopes, atol=1e-9)


@pytest.mark.parametrize(("scale", "offset"), [(1e-200, 0), (1e90, 0), (1, 1e6)])
def test_units_do_not_matter(scale, offset):
    xi = uniform(80, 2)
    y = xi[:, 0] * xi[:, 1] ** 2
    found = (cb.Surrogate.fit(xi, scale * y + offset)(xi)[:, 0] - offset) / scale
    np.testing.assert_allclose(found, y, atol=1e-4)


@pytest.mark.parametrize("rank", [None, 5])
def test_constant_outputs_get_the_constant_alone(rank):
    surrogate = cb.Surrogate.fit(uniform(50, 3), np.tile([0.1, 0.0, -7e5], (50, 1)), rank=rank)
    assert surrogate.indices.tolist() == [[0, 0, 0]]
    np.testing.assert_allclose(surrogate.coefficients, [[0.1, 0.0, -7e5]], atol=1e-15)


def test_degenerate_designs_still_fit_their_runs():
    xi = uniform(60, 4)
    xi[:, 1], xi[:, 2], xi[30:] = 0, xi[:, 0], xi[:30] * [1, 0, 0, 1]
    y = xi[:, 0] + xi[:, 3] ** 2
    np.testing.assert_allclose(cb.Surrogate.fit(xi, y, 3)(xi)[:, 0], y, atol=1e-4)
    assert cb.Surrogate.fit(xi, y, 0)(xi[0]) == pytest.approx(y.mean(), rel=1e-5)
    assert cb.Surrogate.fit(np.zeros((5, 2)), np.arange(5))([0, 0]) == pytest.approx(2, abs=1e-5)


@pytest.mark.parametrize("rank", [None, 6])
def test_threads_change_nothing_and_the_input_is_left_alone(rank):
    xi = uniform(200, 8)
    y = kinked(xi)
    one, three = (cb.Surrogate.fit(xi, y, rank=rank, threads=n).arrays() for n in (1, 3))
    np.testing.assert_equal(one, three)
    np.testing.assert_equal((xi, y), (uniform(200, 8), kinked(xi)))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"xi": 3 * uniform(20, 2)}, r"scale it to \[-1, 1\]"),
        ({"xi": np.zeros(20)}, "xi has shape"),
        ({"y": np.zeros(19)}, r"must have shape \(20, n\)"),
        ({"y": np.zeros((20, 0))}, "of an output"),
        ({"y": [0] * 19 + [np.inf]}, r"y\[19, 0\] is inf"),
        ({"y": [0] * 19 + [1e300]}, "drop that run"),
        ({"xi": uniform(4, 2), "y": np.zeros(4)}, "5 runs or more"),
        ({"xi": uniform(50_000, 2), "y": np.zeros(50_000), "order": 300}, "over 8 GB"),
        ({"order": -1}, "order is -1"),
        ({"rank": 0}, "rank is 0"),
        ({"seed": -1}, "seed is -1"),
        ({"validation": 0}, "above zero"),
        ({"validation": 0.8}, "holds out 16 of 20"),
        ({"validation": 1e308}, "holds out 20 of 20"),
        ({"validation": []}, "holds out 0 of 20"),
        ({"validation": [3, 20]}, r"validation\[1\] is 20"),
        ({"validation": [[1], [2, 3]]}, "validation must be an array"),
    ],
)
def test_bad_input_is_named(change, message):
    with pytest.raises(cb.InputError, match=message):
        cb.Surrogate.fit(**{"xi": uniform(20, 2), "y": np.zeros(20)} | change)
