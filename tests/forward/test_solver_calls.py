"""Batches, threads, chosen outputs, and laws that hold for any input."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

import cardiobayes as cb
from cardiobayes.anatomy.idealised import block
from forward_samples import KINDS, addresses, box, distance, flat, sample, tensor

models = pytest.mark.parametrize("diffusion", [None, cb.Diffusion()])
seeds = st.integers(0, 2**32 - 1)


@models
@pytest.mark.parametrize("kind", KINDS)
def test_a_batch_is_its_members_at_any_thread_count(kind, diffusion):
    domain, anisotropy, speed, (onset, node) = sample(kind)
    rng = np.random.default_rng(0)
    speeds = speed * rng.uniform(0.5, 2, (7, *speed.shape)) * (rng.random((7, *speed.shape)) > 0.02)
    positions, starts = onset.position + rng.normal(0, 0.2, (7, 3)), rng.normal(size=(7, 2))
    fresh = [
        cb.Eikonal(domain, anisotropy, diffusion).solve(s, [cb.Onset(p), node], t)
        for s, p, t in zip(speeds, positions, starts, strict=True)
    ]
    solver = cb.Eikonal(domain, anisotropy, diffusion)
    for threads in (1, 2, 5):
        batch = solver.solve(speeds, [cb.Onset(positions), node], starts, threads=threads)
        np.testing.assert_array_equal(batch, fresh)
    chosen = solver.solve(
        speeds, [cb.Onset(positions), node], starts, at=addresses(domain, [9, 2, 9])
    )
    np.testing.assert_array_equal(chosen, flat(domain, batch)[:, [9, 2, 9]])
    assert solver.solve(speeds[:0], [node]).shape == (0, *batch.shape[1:])


@models
def test_python_threads_can_share_a_solver(diffusion):
    domain, anisotropy, speed, sources = sample("mixed")
    solver, scales = cb.Eikonal(domain, anisotropy, diffusion), np.linspace(0.5, 2, 24)
    with ThreadPoolExecutor(4) as pool:
        together = list(pool.map(lambda s: solver.linearise(s * speed, sources).times, scales))
    np.testing.assert_array_equal(together, solver.solve(np.outer(scales, speed), sources))


@models
@pytest.mark.parametrize("kind", ["mixed", "voxels"])
def test_new_anisotropy_is_as_good_as_a_new_solver(kind, diffusion):
    domain, anisotropy, speed, sources = sample(kind)
    solver = cb.Eikonal(domain, tensor([0, 1, 1], 0.5), diffusion)
    for tensors in (None, anisotropy):
        solver.solve(speed, sources)
        solver.set_anisotropy(tensors)
        fresh = cb.Eikonal(domain, tensors, diffusion)
        np.testing.assert_array_equal(solver.solve(speed, sources), fresh.solve(speed, sources))


@pytest.mark.parametrize("kind", ["mesh", "grid"])
def test_a_flat_domain_takes_tensors_of_two_dimensions(kind):
    domain, anisotropy = box(kind, (9, 8), 1.0), tensor([2, 1, 0], 0.2)
    times = [
        cb.Eikonal(domain, m).solve(1, cb.Onset((3, 4))) for m in (anisotropy, anisotropy[:2, :2])
    ]
    np.testing.assert_allclose(*times, atol=1e-5)


def test_values_outside_a_mask_are_ignored():
    grid, anisotropy, speed, sources = sample("voxels")
    expected = cb.Eikonal(grid, anisotropy).solve(speed, sources)
    anisotropy[~grid.mask], speed[~grid.mask] = np.nan, np.nan
    np.testing.assert_array_equal(cb.Eikonal(grid, anisotropy).solve(speed, sources), expected)


def _random_problem(seed):
    rng = np.random.default_rng(seed)
    mesh = block(rng.integers(2, 8, rng.integers(2, 4)), rng.uniform(0.3, 4), 0.16, seed)
    anisotropy = tensor(rng.normal(size=3), 10 ** rng.uniform(-2, 0))
    speed = 10 ** rng.uniform(-1, 0.5, mesh.n_cells)
    return rng, mesh, anisotropy, speed, rng.integers(mesh.n_points, size=2)


@given(seeds)
def test_numbering_position_and_units_do_not_matter(seed):
    rng, mesh, anisotropy, speed, sources = _random_problem(seed)
    times = cb.Eikonal(mesh, anisotropy).solve(speed, sources, [0, 1])
    order, cells = rng.permutation(mesh.n_points), rng.permutation(mesh.n_cells)
    turn, scale = Rotation.from_rotvec(rng.normal(size=3)).as_matrix(), 10 ** rng.uniform(-3, 3)
    number = np.argsort(order)
    other = cb.Mesh(scale * (mesh.points[order] @ turn.T + 1e3), number[mesh.cells[cells]])
    solver = cb.Eikonal(other, turn @ anisotropy @ turn.T)
    np.testing.assert_allclose(
        solver.solve(scale * speed[cells], number[sources], [0, 1]), times[order], 1e-4, 1e-4
    )


@given(seeds)
def test_faster_tissue_and_more_sources_delay_no_node(seed):
    rng, mesh, anisotropy, speed, sources = _random_problem(seed)
    solver = cb.Eikonal(mesh, anisotropy)
    times = solver.solve(speed, sources[:1]) * (1 + 1e-5)
    assert (solver.solve(speed * rng.uniform(1, 2, speed.shape), sources[:1]) <= times).all()
    assert (solver.solve(speed, sources, [0, rng.uniform(0, 5)]) <= times).all()


@given(seeds)
def test_times_lie_between_the_straight_line_and_any_edge(seed):
    _, mesh, anisotropy, speed, sources = _random_problem(seed)
    times = cb.Eikonal(mesh, anisotropy).solve(speed, sources[:1])
    straight = distance(mesh.points, mesh.points[sources[0]], anisotropy)
    assert (times >= straight / speed.max() * (1 - 1e-5)).all()
    for a, b in zip(mesh.cells.T, np.roll(mesh.cells.T, 1, axis=0), strict=True):
        along = distance(mesh.points[a], mesh.points[b], anisotropy) / speed
        assert (np.abs(times[a] - times[b]) <= along * (1 + 1e-5)).all()


@given(seeds)
def test_diffusion_converges_on_cells_of_unrelated_speeds(seed):
    _, mesh, anisotropy, speed, sources = _random_problem(seed)
    solution = cb.Eikonal(mesh, anisotropy, cb.Diffusion()).linearise(speed, sources, [0, 1])
    assert solution.residual <= 0.01
    np.testing.assert_allclose(solution.jvp(source_times=1.0), 1, atol=2e-3)
