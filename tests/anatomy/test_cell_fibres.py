import numpy as np
import pytest
from numpy.testing import assert_allclose

from cardiobayes import InputError, Mesh
from cardiobayes.anatomy.fibres import anisotropy_tensors, cell_fibres, is_placeholder
from mesh_samples import box


def test_nodal_fibres_average_as_axes_whatever_their_sign_and_length():
    rng = np.random.default_rng(0)
    points, cells = box()
    axes = rng.normal((2, 1, 0), 0.7, points.shape)
    axes /= np.linalg.norm(axes, axis=1, keepdims=True)
    mesh = Mesh(points, cells, {"f": axes * rng.choice([-20, -1, 0.01, 3], (len(points), 1))})
    expected = np.linalg.svd(axes[cells])[2][:, 0]
    assert_allclose(np.abs((cell_fibres(mesh, "f") * expected).sum(axis=1)), 1)


def test_lines_and_bath_need_no_fibre_but_tissue_does():
    points = np.vstack([np.zeros(3), np.eye(3), (0, 0, 5)])
    mesh = Mesh(points, [[(0, 1, 2), (0, 1, 3)], [(3, 4)]])
    vectors = [(0, 20, 0, 9, 9, 9), (0,) * 6, (np.nan,) * 6]
    assert_allclose(cell_fibres(mesh, vectors, bath=[0, 1, 0]), [(0, 1, 0), (1, 0, 0), (0, 0, 1)])
    with pytest.raises(InputError, match=r"\[0.0, 0.0, 0.0\] at cell 1"):
        cell_fibres(mesh, vectors)
    with pytest.raises(InputError, match="at node 2"):
        cell_fibres(mesh, np.where(np.arange(5)[:, None] == 2, np.nan, np.ones(3)))


@pytest.mark.parametrize(
    ("fibres", "cause"),
    [("fibre", r"one of \['fiber'\]"), (np.ones((7, 3)), "7 rows"), ("tag", "shape")],
)
def test_wrong_arrays(fibres, cause):
    points, cells = box()
    with pytest.raises(InputError, match=cause):
        cell_fibres(Mesh(points, cells, {"fiber": points, "tag": points[:, 0]}), fibres)


def test_placeholders():
    assert is_placeholder([(1, 1, 1), (-2, -2, -2), (0, 0, 0)])
    assert is_placeholder(np.zeros((4, 3)))
    assert not is_placeholder([(1, 0, 0), (1, 0.01, 0)])


def test_tensors_have_the_fibre_and_the_ratio_as_eigenpairs():
    fibres = np.random.default_rng(0).normal(size=(9, 3))
    tensors = anisotropy_tensors(fibres, 0.15)
    assert_allclose(np.linalg.eigvalsh(tensors), [(0.15, 0.15, 1)] * 9)
    assert_allclose(np.einsum("nij,nj->ni", tensors, fibres), fibres)
    with pytest.raises(InputError, match=r"fibres\[1\]"):
        anisotropy_tensors([(1, 0, 0), (0, 0, 0)], 0.15)
    with pytest.raises(InputError, match="above zero"):
        anisotropy_tensors(fibres, 0)
