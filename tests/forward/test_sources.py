"""Timed sources, blocks, and onsets off the nodes."""

import numpy as np
import pytest

import cardiobayes as cb
from cardiobayes.anatomy.idealised import block
from cardiobayes.anatomy.projection import Projector
from forward_samples import addresses, box, centres, distance, flat, layered_ventricle, tensor

both = pytest.mark.parametrize("kind", ["mesh", "grid"])


def _ripple(along, times):
    """The lines cross about five cells, and a quartic cannot follow a ripple on their scale."""
    trend = np.polynomial.legendre.legvander(along, 4)
    return np.sqrt(np.mean((times - trend @ np.linalg.lstsq(trend, times)[0]) ** 2))


@both
@pytest.mark.parametrize("start", [0, -500, 1e7])
def test_timed_sources_fire_unless_the_wave_is_there_first(kind, start):
    domain = box(kind, (41, 3), 1.0, jitter=0)
    x = domain.points[:, 0]
    when = {0: 3.0, 10: 100.0, 40: 0.0}
    chosen = np.isin(x, list(when))
    starts = start + np.array([when[int(place)] for place in x[chosen]])
    times = cb.Eikonal(domain).solve(0.5, addresses(domain, chosen), starts)
    np.testing.assert_allclose(
        flat(domain, times) - start, np.minimum(3 + 2 * x, 80 - 2 * x), 0, 1e-4
    )


def test_a_repeated_source_fires_at_its_earliest():
    assert cb.Eikonal(block((4, 4))).solve(1.0, [5, 5, 5], [7, 2, 9])[5] == 2


@both
@pytest.mark.parametrize("diffusion", [None, cb.Diffusion()])
@pytest.mark.parametrize("shape", [(21, 12), (21, 8, 5)])
def test_zero_speed_blocks_even_an_onset_beside_it(kind, shape, diffusion):
    domain = box(kind, shape, 1.0, jitter=0)
    x = centres(domain)[..., 0]
    speed = np.where((x >= 10) & (x < 11), 0, 0.6)
    solver = cb.Eikonal(domain, tensor([1, 1, 0], 0.2), diffusion)
    times = flat(domain, solver.solve(speed, cb.Onset((9.3, 4.2, 0))))
    assert np.isposinf(times[domain.points[:, 0] >= 11]).all()
    assert np.isfinite(times[domain.points[:, 0] < 10]).all()


@both
@pytest.mark.parametrize("diffusion", [None, cb.Diffusion()])
def test_an_onset_inside_a_block_starts_no_wave(kind, diffusion):
    domain = box(kind, (12, 12), 1.0)
    speed = np.where(centres(domain)[..., 0] < 6, 0, 0.6)
    solution = cb.Eikonal(domain, None, diffusion).linearise(speed, cb.Onset((2.2, 5.1, 0)))
    assert np.isposinf(solution.times).all()
    assert not solution.jvp(speed).any()
    assert not solution.vjp(np.ones_like(solution.times)).speed.any()


@both
@pytest.mark.parametrize("diffusion", [None, cb.Diffusion()])
def test_nothing_leaks_across_the_gap_of_a_hairpin(kind, diffusion):
    domain = box(kind, (31, 9, 4), 1.0, jitter=0)
    x, y, _ = np.moveaxis(centres(domain), -1, 0)
    kept = ~((y >= 4) & (y < 5) & (x < 26))
    domain = cb.Grid(kept) if kind == "grid" else cb.Mesh(domain.points, domain.cells[kept])
    onset = cb.Onset((3.2, 2.9, 1.4), radius=8.0)
    times = flat(domain, cb.Eikonal(domain, None, diffusion).solve(1.0, onset))
    x, y, _ = domain.points.T
    opposite = (y >= 5) & (x < 26)
    assert (times[opposite] > (26 - 3.2) + (25 - x[opposite])).all()


def test_voxels_that_share_only_an_edge_do_not_conduct():
    i, j = np.indices((12, 12))
    times = cb.Eikonal(cb.Grid(i != j), tensor([1, -1, 0], 0.05), cb.Diffusion()).solve(
        1.0, cb.Onset((6.2, 4.9, 0))
    )
    assert np.isinf(times[i < j]).all()
    assert np.isfinite(times[i > j]).all()


@both
def test_an_onset_is_exact_near_itself_in_uniform_tissue(kind):
    domain, anisotropy = box(kind, (13, 13, 13), 1.0), tensor([1, 2, 3], 0.15)
    position = [6.3, 5.8, 6.1]
    onset = cb.Onset(position, time=4.0, radius=6.0)
    times = flat(domain, cb.Eikonal(domain, anisotropy).solve(0.6, onset, 1.5))
    near = distance(domain.points, position) < 3
    exact = 5.5 + distance(domain.points, position, anisotropy) / 0.6
    np.testing.assert_allclose(times[near], exact[near], atol=1e-4)


@pytest.mark.parametrize("diffusion", [None, cb.Diffusion()])
@pytest.mark.parametrize("where", ["in the wall", "on the fast layer", "on bare endocardium"])
def test_times_hardly_ripple_as_an_onset_moves_over_a_4_mm_mesh(where, diffusion):
    mesh, tensors = layered_ventricle(4.0)
    layer = mesh.blocks[1]
    speed = np.repeat([0.6, 2.0 * (where == "on the fast layer")], [len(mesh.cells), len(layer)])
    along = np.linspace(-1, 1, 61)
    line = np.array([-31.0, 1.0, -27.0]) + along[:, None] * [0, 8, 6]
    if where != "in the wall":
        line = Projector(mesh.points, layer)(line).position
    far = np.flatnonzero(distance(mesh.points, line[30]) > 25)
    times = cb.Eikonal(mesh, tensors, diffusion).solve(speed, cb.Onset(line), at=far)
    assert np.ptp(times, axis=0).mean() > 3
    assert _ripple(along, times) < 0.3


@pytest.mark.parametrize("anisotropy", [None, tensor([1, 0.6, 0.3], 0.15)])
def test_times_hardly_ripple_as_an_onset_moves_over_voxels(anisotropy):
    grid, along = cb.Grid(np.ones((24, 16, 10))), np.linspace(-1, 1, 41)
    line = np.array([6.1, 7.3, 4.4]) + along[:, None] * [1, 2, 0.7]
    far = np.argwhere(grid.mask)[grid.points[:, 0] > 14]
    times = cb.Eikonal(grid, anisotropy).solve(0.6, cb.Onset(line), at=far)
    assert _ripple(along, times) < 0.1


def test_onsets_are_found_anywhere_in_a_mesh_that_is_searched_in_parts():
    mesh = block((280, 280), 1.0, jitter=0.15)
    assert mesh.n_cells > 2 * 2**16
    spots = np.random.default_rng(0).choice(mesh.n_cells, 12)
    positions, corners = mesh.points[mesh.cells[spots]].mean(axis=1), mesh.cells[spots, 0]
    times = cb.Eikonal(mesh).solve(1.0, cb.Onset(positions), at=corners)
    exact = np.linalg.norm(mesh.points[corners] - positions, axis=1)
    np.testing.assert_allclose(times.diagonal(), exact, atol=1e-5)


def test_an_onset_is_placed_in_the_frame_of_a_turned_grid():
    axes = np.array([[0, 0, 1.0], [0.6, -0.8, 0], [0.8, 0.6, 0]])
    grid = cb.Grid(np.ones((9, 10, 11)), (1.0, 0.8, 1.2), origin=(50, -20, 7), axes=axes)
    position, anisotropy = grid.position([4.2, 4.6, 5.1]), tensor([1, 0, 2], 0.2)
    times = cb.Eikonal(grid, anisotropy).solve(1.0, cb.Onset(position, radius=30.0))
    np.testing.assert_allclose(
        times.ravel(), distance(grid.points, position, anisotropy), atol=1e-3
    )
