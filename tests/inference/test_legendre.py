import pickle
from itertools import product
from math import comb

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from numpy.polynomial import legendre

import cardiobayes as cb

# Long and short runs of products, one variable, and the constant alone.
SIZES = [(22, 3), (3, 7), (1, 60), (4, 0), (40, 1)]


def by_numpy(indices, xi, derivative=None):
    """Products of NumPy's polynomials, differentiated in one variable if that is given."""
    values = np.ones((len(xi), len(indices)))
    series = np.diag(np.sqrt(2 * np.arange(indices.max() + 1) + 1))
    for variable, degrees in enumerate(indices.T):
        factors = legendre.legder(series, int(variable == derivative))
        values *= legendre.legval(xi[:, variable], factors).T[:, degrees]
    return values


def assert_matches_numpy(basis):
    xi = np.random.default_rng(0).uniform(-1, 1, (9, basis.dim))
    xi[:3] = [[-1], [0], [1]]
    np.testing.assert_allclose(basis(xi), by_numpy(basis.indices, xi), rtol=1e-11, atol=1e-11)
    slopes = np.dstack([by_numpy(basis.indices, xi, variable) for variable in range(basis.dim)])
    np.testing.assert_allclose(basis.gradient(xi), slopes, rtol=1e-10, atol=1e-10)


@pytest.mark.parametrize(("dim", "order"), SIZES)
def test_values_and_gradients_match_numpy(dim, order):
    assert_matches_numpy(cb.Legendre(dim, order))


@given(arrays(int, st.tuples(st.integers(1, 30), st.integers(1, 5)), elements=st.integers(0, 6)))
def test_any_terms_in_any_order_match_numpy(indices):
    assert_matches_numpy(cb.Legendre.from_indices(indices))


def test_a_shuffled_or_thinned_basis_matches_numpy():
    indices = cb.Legendre(22, 3).indices
    for chosen in (np.random.default_rng(0).permutation(indices), indices[1:], indices[::-1]):
        assert_matches_numpy(cb.Legendre.from_indices(chosen))


@pytest.mark.parametrize(("dim", "order"), [(1, 40), (2, 9), (4, 4)])
def test_the_basis_is_orthonormal(dim, order):
    nodes, weights = legendre.leggauss(order + 1)
    values = cb.Legendre(dim, order)(list(product(nodes, repeat=dim)))
    mass = np.prod(list(product(weights / 2, repeat=dim)), axis=1)
    np.testing.assert_allclose(values.T * mass @ values, np.eye(values.shape[1]), atol=1e-12)


@pytest.mark.parametrize(("dim", "order"), [*SIZES, (22, 4)])
def test_every_term_comes_once_in_order_of_degree(dim, order):
    indices = cb.Legendre(dim, order).indices
    assert len(indices) == len(np.unique(indices, axis=0)) == comb(dim + order, dim)
    degrees = indices.sum(axis=1)
    assert indices.min() == 0 and degrees.max() == order and np.all(np.diff(degrees) >= 0)


def test_threads_change_nothing():
    basis, xi = cb.Legendre(10, 4), np.random.default_rng(0).uniform(-1, 1, (1100, 10))
    np.testing.assert_array_equal(basis(xi, threads=1), basis(xi, threads=3))
    np.testing.assert_allclose(basis(xi, threads=3), by_numpy(basis.indices, xi), atol=1e-11)
    np.testing.assert_array_equal(basis.gradient(xi[:600], 1), basis.gradient(xi[:600], 3))


def test_one_point_no_points_and_strided_points():
    basis, xi = cb.Legendre(3, 2), np.random.default_rng(0).uniform(-1, 1, (3, 8)).T[::2]
    np.testing.assert_allclose(basis(xi), by_numpy(basis.indices, xi))
    np.testing.assert_array_equal(basis(xi[1]), basis(xi)[1])
    np.testing.assert_array_equal(basis.gradient(xi[1]), basis.gradient(xi)[1])
    assert basis(xi[:0]).shape == (0, 10)


def test_it_pickles_and_keeps_its_own_indices():
    indices = np.array([[0, 2], [3, 1]], np.int32)
    basis = cb.Legendre.from_indices(indices)
    indices[:] = 0
    copy = pickle.loads(pickle.dumps(basis))
    assert copy([1, 1]) == pytest.approx([5**0.5, 21**0.5])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: cb.Legendre(0, 2), "dim is 0"),
        (lambda: cb.Legendre(2, -1), "order is -1"),
        (lambda: cb.Legendre(2, 2.5), "whole number"),
        (lambda: cb.Legendre(100, 10), "lower the order"),
        (lambda: cb.Legendre.from_indices([[0, -1]]), r"indices\[0, 1\] is -1"),
        (lambda: cb.Legendre.from_indices([[0.5]]), "whole"),
        (lambda: cb.Legendre.from_indices([0, 1]), r"must be \(terms, dim\)"),
        (lambda: cb.Legendre.from_indices(np.zeros((3, 0))), r"must be \(terms, dim\)"),
        (lambda: cb.Legendre.from_indices(np.full((1, 300_000), 9999)), "lower the degree"),
        (lambda: cb.Legendre(2, 2)(np.zeros((4, 3))), r"must be \(samples, 2\)"),
        (lambda: cb.Legendre(2, 2).gradient([[0, np.nan]]), r"xi\[0, 1\] is nan"),
        (lambda: cb.Legendre(2, 2)([0, 0], threads=0), "threads is 0"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(cb.InputError, match=message):
        call()
