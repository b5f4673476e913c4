"""The plain march against solutions that are known exactly."""

import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.sparse import coo_array
from scipy.sparse.csgraph import dijkstra

import cardiobayes as cb
from cardiobayes.anatomy.idealised import block
from cardiobayes.anatomy.surface import boundary
from forward_samples import addresses, box, centres, distance, flat, tensor


def _order(spacings, errors):
    return np.polyfit(np.log(spacings), np.log(errors), 1)[0]


@pytest.mark.parametrize("ratio", [1, 0.15, 0.01])
@pytest.mark.parametrize("dim", [2, 3])
@pytest.mark.parametrize("kind", ["mesh", "grid"])
def test_an_elliptic_wave_converges_at_first_order(kind, dim, ratio):
    anisotropy = None if ratio == 1 else tensor([1, 0.6, 0.3 * (dim == 3)], ratio)
    counts, errors = np.array([40, 80, 160] if dim == 2 else [12, 20, 32]), []
    for count in counts:
        domain = box(kind, (count + 1,) * dim, np.array([20, 16, 24][:dim]) / count)
        exact = distance(domain.points, [-30, -15, -20 * (dim == 3)], anisotropy) / 0.6
        # Rays from a centre outside the box enter it through the faces at the origin.
        inflow = (domain.points[:, :dim] == 0).any(axis=1)
        times = cb.Eikonal(domain, anisotropy).solve(0.6, addresses(domain, inflow), exact[inflow])
        errors.append(np.abs(flat(domain, times) - exact).max() / exact.max())
    assert _order(1 / counts, errors) > 0.8
    assert errors[-1] < 0.02


@pytest.mark.parametrize("dim", [2, 3])
@pytest.mark.parametrize("kind", ["mesh", "grid"])
def test_an_oblique_plane_wave_is_exact(kind, dim):
    domain = box(kind, (14,) * dim, [1.0, 0.7, 1.3][:dim])
    anisotropy = tensor([1, 0.5, 0.4 * (dim == 3)], 0.1)
    normal = np.array([0.3, 1, 0.6 * (dim == 3)])
    exact = domain.points @ normal / np.sqrt(normal @ anisotropy @ normal) / 0.8
    inflow = (domain.points[:, :dim] == 0).any(axis=1)
    times = cb.Eikonal(domain, anisotropy).solve(0.8, addresses(domain, inflow), exact[inflow])
    assert np.abs(flat(domain, times) - exact).max() < 1e-3


@pytest.mark.parametrize("kind", ["mesh", "grid"])
def test_rays_bend_in_a_gradient_of_speed(kind):
    counts, errors = np.array([30, 60, 120]), []
    for count in counts:
        domain = box(kind, (count + 1,) * 2, 30 / count)
        speed, gradient = 0.3 + 0.03 * centres(domain)[..., 1], 0.03
        here = 0.3 + gradient * domain.points[:, 1]
        straight = distance(domain.points, [0, 0, 0])
        exact = np.arccosh(1 + (gradient * straight) ** 2 / (2 * 0.3 * here)) / gradient
        near = straight < 4
        times = cb.Eikonal(domain).solve(speed, addresses(domain, near), exact[near])
        errors.append(np.abs(flat(domain, times) - exact).mean())
    assert _order(1 / counts, errors) > 0.8
    assert errors[-1] < 0.5


def test_a_wave_goes_round_the_corner_of_a_mask():
    counts, errors = np.array([40, 80, 160]), []
    anisotropy = tensor([1, -1, 0], 0.3)
    for count in counts:
        i, j = np.indices((count + 1, 2 * count + 1))
        grid = cb.Grid((2 * i <= count) | (j >= count), (20 / count, 10 / count))
        source, corner = np.array([8, 2, 0]), np.array([10, 10, 0])
        hidden = np.cross(corner - source, grid.points - source)[:, 2] < 0
        hidden &= grid.points[:, 0] > 10
        detour = distance(grid.points, corner, anisotropy)
        detour += distance(corner[None], source, anisotropy)
        exact = np.where(hidden, detour, distance(grid.points, source, anisotropy))
        times = cb.Eikonal(grid, anisotropy).solve(1.0, cb.Onset(source, radius=1.9))
        assert np.isinf(times[~grid.mask]).all()
        errors.append(np.abs(times[grid.mask] - exact)[hidden].mean())
    assert _order(1 / counts, errors) > 0.65  # the corner is a point source: h log(1 / h)
    assert errors[-1] < 0.4


def test_geodesics_on_a_cylinder():
    counts, errors = np.array([20, 40, 80]), []
    for count in counts:
        sheet = block((count + 1,) * 2, 25 / count, 0.15)
        angle, height = sheet.points[:, 0] / 6, sheet.points[:, 1]
        rolled = np.column_stack([6 * np.cos(angle), 6 * np.sin(angle), height])
        exact = distance(sheet.points, [0, 0, 0])
        near = np.flatnonzero(exact < 5)
        times = cb.Eikonal(cb.Mesh(rolled, sheet.cells)).solve(1.0, near, exact[near])
        errors.append(np.abs(times - exact).mean())
    assert _order(1 / counts, errors) > 0.8


@pytest.mark.parametrize("kind", ["triangles on tetrahedra", "lines on triangles", "pixels"])
def test_a_head_wave_runs_along_a_fast_layer(kind):
    slow, fast, depth = 0.5, 2.0, 4.0
    if kind == "pixels":
        domain = cb.Grid(np.ones((301, 81)), 0.1)
        speed = np.where(centres(domain)[..., 1] == 0, fast, slow)
    else:
        solid = block((121, 33, 2) if "tetrahedra" in kind else (121, 33), 0.25)
        floor = np.flatnonzero(solid.points[:, 1] == 0)
        if "tetrahedra" in kind:
            layer = boundary(solid)[np.isin(boundary(solid), floor).all(axis=1)]
        else:
            layer = np.column_stack([floor[:-1], floor[1:]])
        domain = cb.Mesh(solid.points, [solid.cells, layer])
        speed = np.repeat([slow, fast], [solid.n_cells, len(layer)])
    times = flat(domain, cb.Eikonal(domain).solve(speed, cb.Onset((0, depth, 0), radius=3.0)))
    x, y, _ = domain.points.T
    head = x / fast + (y + depth) * np.sqrt(slow**-2 - fast**-2)
    ahead = head < distance(domain.points, [0, depth, 0]) / slow - 2
    assert ahead.mean() > 0.5
    assert np.abs(times - head)[ahead].max() < 0.25


def test_a_network_of_lines_gives_shortest_paths():
    rng = np.random.default_rng(0)
    points = rng.uniform(0, 50, (400, 3))
    lines = np.unique(np.sort(rng.integers(400, size=(700, 2)), axis=1), axis=0)
    lines = lines[lines[:, 0] < lines[:, 1]]
    speed = 10 ** rng.uniform(-1, 0.5, len(lines))
    cost = np.linalg.norm(np.subtract(*points[lines.T]), axis=1) / speed
    exact = dijkstra(coo_array((cost, lines.T), (400, 400)), directed=False, indices=lines[0, 0])
    assert np.isinf(exact).any()
    times = cb.Eikonal(cb.Mesh(points, lines)).solve(speed, [lines[0, 0]])
    np.testing.assert_allclose(times, exact, rtol=1e-5)


def test_a_purkinje_tree_fires_the_muscle_and_is_fired_by_it():
    muscle = block((15, 15, 4), 1.5, 0.1)
    root, fork, junctions = muscle.n_points, muscle.n_points + 1, [3, muscle.n_points - 1]
    points = np.vstack([muscle.points, [10, 10, 30], [12, 9, 12]])
    tree = np.array([[root, fork], *([fork, end] for end in junctions)])
    trunk, *branches = np.linalg.norm(np.subtract(*points[tree.T]), axis=1) / 4
    solver = cb.Eikonal(cb.Mesh(points, [muscle.cells, tree]))
    speed = np.repeat([0.5, 4], [muscle.n_cells, 3])
    alone = cb.Eikonal(muscle).solve(0.5, junctions, trunk + np.array(branches))
    np.testing.assert_allclose(solver.solve(speed, [root])[:root], alone, atol=1e-4)
    backwards = solver.solve(speed, junctions[:1], at=[root, junctions[1]])
    np.testing.assert_allclose(backwards, [branches[0] + trunk, sum(branches)], rtol=1e-5)


def test_one_obtuse_cell_gives_the_minimum_over_its_face():
    rng = np.random.default_rng(0)
    for _ in range(40):
        points = rng.normal(size=(4, 3)) * [3, 1, 0.3]
        anisotropy = tensor(rng.normal(size=3), 0.1)
        # Times from a plane wave that is too fast for one corner to overtake another.
        known = points[:3] @ rng.uniform(-0.55, 0.55, 3)

        def arrival(w, points=points, known=known, anisotropy=anisotropy):
            return w @ known + distance(points[3:], w @ points[:3], anisotropy)[0]

        simplex = {"type": "eq", "fun": lambda w: w.sum() - 1}
        best = minimize(
            arrival, np.ones(3) / 3, bounds=[(0, 1)] * 3, constraints=simplex, tol=1e-12
        )
        solver = cb.Eikonal(cb.Mesh(points, [[0, 1, 2, 3]]), anisotropy)
        assert solver.solve(1.0, [0, 1, 2], known)[3] == pytest.approx(best.fun, abs=1e-3)
