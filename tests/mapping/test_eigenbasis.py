import numpy as np
import pytest
from scipy.linalg import eigh
from scipy.sparse import block_diag, diags_array

import cardiobayes as cb
from cardiobayes.anatomy.idealised import block
from cardiobayes.anatomy.idealised_atrium import left_atrium
from cardiobayes.mapping.laplacian import laplacian
from cardiobayes.mapping.shell import Shell
from cardiobayes.mapping.sparse_factor import Factor, Pattern, lowest_eigenpairs
from surface_samples import icosphere


def check_against_dense(stiffness, mass, count):
    values, vectors = lowest_eigenpairs(stiffness, mass, count)
    scale = mass**-0.5
    dense = eigh(stiffness.toarray() * np.outer(scale, scale), eigvals_only=True)[:count]
    assert values == pytest.approx(dense, abs=1e-9 * dense[-1])
    assert np.abs(vectors.T @ (mass[:, None] * vectors) - np.eye(count)).max() < 1e-7
    residual = scale[:, None] * (stiffness @ vectors - mass[:, None] * vectors * values)
    assert np.linalg.norm(residual, axis=0).max() < 1e-6 * dense[-1]


@pytest.mark.parametrize("count", [5, 81, 256, 430])
def test_no_eigenpair_is_missed_on_an_atrium(count):
    check_against_dense(*laplacian(Shell(left_atrium(800)), 5.0), count)


def test_eigenvalues_repeated_more_often_than_a_block_is_wide():
    stiffness, mass = laplacian(Shell(icosphere(2)), 0)  # each up to five times, on each of six
    check_against_dense(block_diag([stiffness] * 6, format="csr"), np.tile(mass, 6), 200)


def test_a_thin_strip_far_from_weyls_law():
    check_against_dense(*laplacian(Shell(block((300, 3), (1.0, 0.01))), 0), 150)


def test_the_sphere_has_its_harmonics():
    values = cb.Eigenbasis(icosphere(4), 256).values
    degree = np.sqrt(np.arange(256)).astype(int)
    assert values[0] == pytest.approx(0, abs=1e-9)
    assert values[1:16] == pytest.approx((degree * (degree + 1))[1:16], rel=0.005)
    # The known error of the lumped mass on this mesh.
    assert values[degree == 15].mean() / 240 - 1 == pytest.approx(-0.082, abs=0.001)


def test_collars_lengthen_a_tube():
    around, along, radius = 60, 41, 5.0
    sheet = block((around + 1, along), (1.0, 0.5))
    turn, z = 2 * np.pi * (sheet.points[:, 0] % around) / around, sheet.points[:, 1]
    points = np.column_stack([radius * np.cos(turn), radius * np.sin(turn), z])
    tube = cb.Mesh(points, sheet.cells % (around * along))
    for collar in (0.0, 3.0):
        length = 20 + 2 * collar
        exact = (np.arange(-5, 6)[:, None] / radius) ** 2 + (np.arange(9) * np.pi / length) ** 2
        basis = cb.Eigenbasis(tube, 16, collar=collar)
        assert basis.area == pytest.approx(2 * np.pi * radius * length, rel=1e-3)
        assert basis.values == pytest.approx(np.sort(exact.ravel())[:16], rel=0.01, abs=1e-9)


def test_threads_change_nothing():
    one, three = (cb.Eigenbasis(left_atrium(900), threads=threads) for threads in (1, 3))
    assert np.array_equal(one.vectors, three.vectors)


def test_a_large_surface_gets_more_modes():
    assert len(cb.Eigenbasis(left_atrium(1200))) == 256
    large = cb.Eigenbasis(left_atrium(1200, axes=(40, 36, 32)))
    assert len(large) == round(np.pi * large.area / 12**2) > 300


def test_a_factor_agrees_with_the_dense_inverse():
    stiffness, mass = laplacian(Shell(left_atrium(300)), 5.0)
    pattern = Pattern(diags_array(mass, format="csr"), stiffness, stiffness @ stiffness)
    factor = Factor(pattern, np.array([0.01, 1.0, 0.5]))
    dense = 0.01 * np.diag(mass) + (stiffness + 0.5 * stiffness @ stiffness).toarray()
    inverse, identity = np.linalg.inv(dense), np.eye(len(mass))
    assert factor.log_determinant == pytest.approx(np.linalg.slogdet(dense)[1])
    assert np.allclose(factor.solve(identity[:, :13]), inverse[:, :13])
    assert np.allclose(factor.inverse_diagonal(), inverse.diagonal())
    assert np.allclose(factor.colour(identity) @ factor.colour(identity).T, inverse)
    with pytest.raises(cb.ConvergenceError):
        Factor(pattern, np.array([-0.01, 1.0, 0.0]))


def test_a_saved_basis_serves_only_its_own_mesh(tmp_path):
    mesh, path = left_atrium(300), tmp_path / "basis.npz"
    basis = cb.Eigenbasis(mesh, 20)
    basis.save(path)
    loaded = cb.Eigenbasis.load(path, mesh)
    assert np.array_equal(loaded.vectors, basis.vectors)
    assert np.array_equal(loaded.values, basis.values)
    assert loaded.area == basis.area
    with pytest.raises(cb.InputError, match="exists"):
        basis.save(path)

    with pytest.raises(cb.InputError, match="another mesh"):
        cb.Eigenbasis.load(path, cb.Mesh(mesh.points, mesh.cells[::-1]))
    mesh.points[7, 0] += 1e-9  # in place, after the basis was made
    with pytest.raises(cb.InputError, match="another mesh"):
        cb.Eigenbasis.load(path, mesh)
    with pytest.raises(cb.InputError, match="another mesh"):
        cb.interpolate(mesh, mesh.points, mesh.points[:, 0], basis=basis)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"format_version": 2}, "newer"),
        ({"vectors": np.zeros((3, 20))}, "shape"),
        ({"values": -np.arange(20.0)}, "damaged"),
        ({"values": np.full(20, np.nan)}, "nan"),
        ({"area": np.array([None], object)}, "cannot be read"),
    ],
)
def test_a_damaged_basis_is_refused(tmp_path, change, message):
    mesh, path = left_atrium(300), tmp_path / "basis.npz"
    cb.Eigenbasis(mesh, 20).save(path)
    with np.load(path) as archive:
        arrays = dict(archive)
    np.savez(path, **arrays | change)
    with pytest.raises(cb.InputError, match=message):
        cb.Eigenbasis.load(path, mesh)


@pytest.mark.parametrize("bad", [{"modes": 1}, {"modes": 400}, {"modes": 9.5}, {"collar": -1}])
def test_bad_arguments_are_named(bad):
    with pytest.raises(cb.InputError, match=next(iter(bad))):
        cb.Eigenbasis(left_atrium(300), **bad)


def test_sizes_past_the_limits_are_refused():
    with pytest.raises(cb.InputError, match="at most 1985 modes"):
        cb.Eigenbasis(block((260, 260)), 2048)
    with pytest.raises(cb.InputError, match="limit is 500,000"):
        cb.Eigenbasis(block((710, 710)))
