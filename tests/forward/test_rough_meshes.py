"""The defects of real meshes, each against the same tissue without it."""

import numpy as np
import pytest
from scipy.spatial import Delaunay

import cardiobayes as cb
from cardiobayes.anatomy.idealised import block
from forward_samples import addresses, box, centres, distance, flat, tensor

models = pytest.mark.parametrize("diffusion", [None, cb.Diffusion(tolerance=1e-3)])
shapes = pytest.mark.parametrize("shape", [(24, 24), (10, 10, 10)])
FIBRES = tensor([1, 0.5, 0], 0.2)


def _times(mesh, diffusion, sources=(0,)):
    solution = cb.Eikonal(mesh, FIBRES, diffusion).linearise(0.7, sources)
    reached = np.isfinite(solution.times)
    # A later start delays every node that is reached by as much, whatever the cells.
    np.testing.assert_allclose(solution.jvp(source_times=1.0), reached, atol=1e-3)
    assert np.isfinite(solution.vjp(np.ones(mesh.n_points)).speed).all()
    return solution.times


@models
@shapes
def test_inverted_cells_conduct_like_any_other(shape, diffusion):
    mesh = block(shape, 1.0, 0.15)
    shuffled = cb.Mesh(mesh.points, np.random.default_rng(0).permuted(mesh.cells, axis=1))
    np.testing.assert_allclose(_times(shuffled, diffusion), _times(mesh, diffusion), atol=3e-3)


@models
@shapes
def test_cells_of_no_size_change_nothing(shape, diffusion):
    mesh = block(shape, 1.0, 0.15)
    repeated_corner, one_node = mesh.cells[::3].copy(), mesh.cells[::5].copy()
    repeated_corner[:, 0], one_node[:] = repeated_corner[:, 1], one_node[:, :1]
    padded = cb.Mesh(mesh.points, np.vstack([repeated_corner, mesh.cells, one_node]))
    np.testing.assert_allclose(_times(padded, diffusion), _times(mesh, diffusion), atol=3e-3)


@models
@shapes
@pytest.mark.parametrize("length", [0, 1e-6, 1e-3, 0.03])
def test_collapsed_edges_leave_the_other_nodes_much_as_they_were(shape, length, diffusion):
    mesh = block(shape, 1.0, 0.15)
    inner = ((mesh.points > 2) & (mesh.points < shape[0] - 2))[:, : len(shape)].all(axis=1)
    candidates = mesh.cells[inner[mesh.cells].all(axis=1)]
    moved, fixed = candidates[:: len(candidates) // 12, :2].T
    points = mesh.points.copy()
    points[moved] = points[fixed] + length * (points[moved] - points[fixed])
    times = _times(cb.Mesh(points, mesh.cells), diffusion)
    # With diffusion a path of no length is one-way, so its ends can come apart a little.
    slack = 0.05 if diffusion else 1e-4
    np.testing.assert_allclose(times[moved], times[fixed], atol=6 * length + slack)
    change = np.delete(times - _times(mesh, diffusion), moved)
    assert np.abs(change).mean() < 0.1  # a node that froze at its plain time would make this 0.5


@models
@pytest.mark.parametrize("dim", [2, 3])
def test_a_plane_wave_is_exact_on_slivers(dim, diffusion):
    rng = np.random.default_rng(0)
    points = block((9,) * dim, 2.0).points[:, :dim]
    # Lattice points are nearly on common spheres, so the tetrahedra between them include slivers.
    points = points + rng.normal(0, 1e-3, points.shape) * ((points > 0) & (points < 16))
    if dim == 2:
        points = np.vstack([points, points[(points[:, 0] < 16) & (points[:, 0] > 0)] + [1e-3, 0]])
    cells = Delaunay(points).simplices
    assert (np.abs(np.linalg.det(np.diff(points[cells], axis=1))) < 0.02).mean() > 0.05
    inflow = np.flatnonzero(points[:, 0] == 0)
    times = cb.Eikonal(cb.Mesh(points, cells), None, diffusion).solve(0.7, inflow)
    # With diffusion the far wall adds a layer, and the softening of slivers a small error.
    inside = points[:, 0] < 15
    error = (times - points[:, 0] / 0.7)[inside if diffusion else ...]
    assert np.abs(error).max() < (0.3 if diffusion else 5e-3)


@models
@pytest.mark.parametrize("dim", [2, 3])
def test_a_mesh_of_random_points_is_solved(dim, diffusion):
    points = np.random.default_rng(0).uniform(0, 30, (2000, dim))
    mesh = cb.Mesh(points, Delaunay(points).simplices)
    times, exact = _times(mesh, diffusion), distance(mesh.points, mesh.points[0], FIBRES) / 0.7
    assert np.median(np.abs(times[1:] / exact[1:] - 1)) < (0.08 if dim == 2 else 0.25)
    assert diffusion or (times > exact - 1e-3).all()


@models
def test_three_sheets_that_share_an_edge_all_conduct(diffusion):
    page = block((12, 6), 1.0)
    x, y, _ = page.points.T
    points = [np.column_stack([x * np.cos(turn), y, x * np.sin(turn)]) for turn in (0, 2, 4)]
    cells = [np.where(x[page.cells] == 0, page.cells, page.cells + k * len(x)) for k in range(3)]
    book = cb.Mesh(np.vstack(points), np.vstack(cells))
    times = cb.Eikonal(book, None, diffusion).solve(0.5, np.flatnonzero(x == 11)).reshape(3, -1)
    np.testing.assert_allclose(
        times[1:, x > 0], [(11 + x[x > 0]) / 0.5] * 2, atol=0.3 if diffusion else 1e-4
    )


@models
@shapes
def test_islands_and_unused_nodes_are_never_reached(shape, diffusion):
    mesh = block(shape, 1.0, 0.15)
    n = mesh.n_points
    points = np.vstack([mesh.points, mesh.points + 0.01, [[3, 3, 0], [1e4, 0, 0]]])
    rough = cb.Mesh(points, np.vstack([mesh.cells, mesh.cells + n]))
    times = _times(rough, diffusion)
    np.testing.assert_allclose(times[:n], _times(mesh, diffusion), atol=3e-3)
    assert np.isposinf(times[n:]).all()
    alone = _times(rough, diffusion, [2 * n])
    assert alone[2 * n] == 0
    assert np.isinf(alone).sum() == 2 * n + 1


@models
@pytest.mark.parametrize("kind", ["mesh", "grid"])
@pytest.mark.parametrize("shape", [(31, 6), (31, 5, 4)])
def test_a_plane_wave_crosses_a_contrast_of_1000_to_1(kind, shape, diffusion):
    domain = box(kind, shape, 1.0, jitter=0)
    x = centres(domain)[..., 0]
    speed = np.where((x > 10) & (x <= 20), 0.002, 2.0)
    x = domain.points[:, 0]
    times = cb.Eikonal(domain, None, diffusion).solve(speed, addresses(domain, x == 0))
    slow = np.clip(x - 10, 0, 10)
    exact = slow / 0.002 + (x - slow) / 2
    # With diffusion, slow tissue must supply the current that starts the fast tissue after it.
    np.testing.assert_allclose(
        flat(domain, times), exact, 0.05 if diffusion else 1e-6, 0.2 * bool(diffusion)
    )


@models
def test_a_real_surface_with_slivers_and_an_island(shared, diffusion):
    mesh = cb.read_mesh(shared / "data/eam-openep2/openep_mesh_2_dense.vtk")
    times = _times(mesh, diffusion, [100])
    reached = np.isfinite(times)
    assert 0.9 < reached.mean() < 1
    assert (reached[mesh.cells].all(axis=1) == reached[mesh.cells].any(axis=1)).all()
    assert (times > distance(mesh.points, mesh.points[100], FIBRES) / 0.7 - 1e-3).all()


def test_a_node_of_very_many_cells():
    turn = np.linspace(0, 2 * np.pi, 500, endpoint=False)
    points = np.vstack([10 * np.column_stack([np.cos(turn), np.sin(turn)]), [0, 0]])
    rim = np.arange(500)
    fan = cb.Mesh(points, np.column_stack([rim, np.roll(rim, 1), 0 * rim + 500]))
    np.testing.assert_allclose(cb.Eikonal(fan).solve(0.5, [500])[:500], 20, rtol=1e-5)
    assert cb.Eikonal(fan, None, cb.Diffusion()).solve(0.5, rim)[500] == pytest.approx(20, abs=1)
