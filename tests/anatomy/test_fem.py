import numpy as np
import pytest

from anatomy_samples import turned
from cardiobayes import Mesh
from cardiobayes.anatomy import fem
from cardiobayes.anatomy.idealised import block
from cardiobayes.anatomy.surface import boundary

LINE = Mesh([[0, 0], [0.5, 0], [2, 0]], [[0, 1], [2, 1]])


@pytest.mark.parametrize(
    ("mesh", "dim"),
    [(LINE, 1), (block((3, 3), jitter=0.15), 2), (block((3, 3, 3), jitter=0.15), 3)],
)
def test_linear_fields_have_exact_energy_and_gradient(mesh, dim, monkeypatch):
    monkeypatch.setattr(fem, "CHUNK", 7)
    moved, rotation = turned(mesh, dim)
    field = mesh.points @ [1.0, -2.0, 3.0]
    slope = rotation.apply(np.array([1.0, -2.0, 3.0]) * (np.arange(3) < dim))
    tensor = np.array([[2.0, 0.5, 0], [0.5, 1, 0], [0, 0, 3]])
    for tensors, metric in ((None, np.eye(3)), (np.tile(tensor, (mesh.n_cells, 1, 1)), tensor)):
        matrix = fem.stiffness(moved.points, mesh.cells, tensors)
        assert field @ matrix @ field == pytest.approx(2**dim * slope @ metric @ slope)
    assert np.allclose(fem.nodal_gradients(moved.points, mesh.cells, field[:, None]), slope)


def test_harmonic_functions_converge_at_second_order():
    errors = []
    for nodes in (7, 13):
        mesh = block((nodes,) * 3, 1 / (nodes - 1), jitter=0.1)
        exact = np.exp(mesh.points[:, :1]) * np.sin(mesh.points[:, 1:2])
        fixed = np.isin(np.arange(mesh.n_points), boundary(mesh))
        solved = fem.harmonic(fem.stiffness(mesh.points, mesh.cells), fixed, exact)
        errors.append(np.sqrt(np.mean((solved - exact)[~fixed] ** 2)))
    assert np.log2(errors[0] / errors[1]) == pytest.approx(2, abs=0.3)


def test_collapsed_cells_add_nothing():
    assert not fem.stiffness(block((2, 2)).points, np.array([[0, 1, 2, 3]])).toarray().any()
